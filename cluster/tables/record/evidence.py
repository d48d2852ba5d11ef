"""The forecasts behind alert transitions, and the lookup of a past forecast."""

from collections.abc import Iterable

from roadice.cluster.store.interface import Store, Transaction
from roadice.cluster.store.table import Table
from roadice.cluster.tables.forecasts import FORECASTS, load_hourly_forecasts
from roadice.models.domain.arrays import DAY, MINUTE
from roadice.models.domain.forecast import Forecast
from roadice.models.domain.horizon import DEFAULT_HORIZON

MAX_FORECAST_AGE_S = DEFAULT_HORIZON.end_min * MINUTE


def store_evidence(transaction: Transaction, forecasts: Iterable[Forecast]) -> None:
    """Store the forecasts that caused a transition permanently. The hourly history omits some, and expires."""
    for forecast in forecasts:
        _get_evidence_table(forecast.station_id, forecast.issued_at // DAY).put(
            transaction, str(forecast.issued_at), forecast
        )


def find_forecast_at(store: Store, station_id: str, timestamp: int) -> Forecast | None:
    """Return the latest stored forecast that was issued within MAX_FORECAST_AGE_S before `timestamp`."""
    start = timestamp - MAX_FORECAST_AGE_S
    candidates = [
        *load_hourly_forecasts(store, station_id, start, timestamp),
        *FORECASTS.get_many(store, [station_id]).values(),
    ]
    for day in {start // DAY, timestamp // DAY}:
        candidates += _get_evidence_table(station_id, day).get_all(store).values()
    return max(
        (forecast for forecast in reversed(candidates) if start <= forecast.issued_at <= timestamp),
        key=lambda forecast: forecast.issued_at,
        default=None,
    )


def _get_evidence_table(station_id: str, day: int) -> Table[Forecast]:
    return Table(f"evidence/{station_id}/{day}", FORECASTS.encode, FORECASTS.decode)
