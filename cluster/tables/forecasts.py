"""Each station's latest forecast, summary and scorecard, by station id, and its hourly forecast history."""

from collections.abc import Sequence

import numpy as np

from roadice.cluster.store.interface import Store, Transaction
from roadice.cluster.store.table import Table
from roadice.models.domain.arrays import HOUR, Doubles
from roadice.models.domain.forecast import STALE_AFTER_MIN, Forecast
from roadice.models.scorecard import Scorecard
from roadice.models.transfer.donor_health import is_unhealthy_donor

HISTORY_KIND_PREFIX = "record/"  # and the station id; the key is the hour since the epoch
RING_HOUR_COUNT = 90 * 24  # formats 1 and 2 used the hour modulo this as the key; retention converts those
MAX_PROBED_HOUR_COUNT = 400 * 24  # for a longer period, reading all of the station's records is faster

FORECASTS = Table("forecast", Forecast.to_bytes, Forecast.from_bytes)
SUMMARIES: Table[Doubles] = Table("summary", lambda summary: summary.tobytes(), np.frombuffer)
SCORECARDS = Table("scorecard", lambda card: card.to_json().encode(), Scorecard.from_json)


def put_hourly_forecast(transaction: Transaction, station_id: str, issued_at: int, forecast: bytes) -> None:
    """Store an encoded forecast as the entry of its hour."""
    transaction.writes[HISTORY_KIND_PREFIX + station_id, str(issued_at // HOUR)] = forecast


def load_hourly_forecasts(store: Store, station_id: str, start: int, end: int) -> Sequence[Forecast]:
    """Return the first forecast of each clock hour from `start` to `end` that is still retained."""
    kind, hours = HISTORY_KIND_PREFIX + station_id, range(start // HOUR, end // HOUR + 1)
    if len(hours) > MAX_PROBED_HOUR_COUNT:
        records = store.get_changes([kind]).records
    else:
        records = store.get([(kind, str(hour)) for hour in (*{hour % RING_HOUR_COUNT for hour in hours}, *hours)])
    forecasts_by_hour = {forecast.issued_at // HOUR: forecast for _, forecast in FORECASTS.decode_records(records)}
    return [forecasts_by_hour[hour] for hour in sorted(forecasts_by_hour) if hour in hours]


def find_unhealthy_stations(store: Store, now: int, stale_after_min: int = STALE_AFTER_MIN) -> set[str]:
    """Return the ids of the stations whose latest forecast disqualifies them as donors."""
    return {
        station_id
        for station_id, forecast in FORECASTS.get_all(store).items()
        if is_unhealthy_donor(
            has_recent_surface_temp=now < forecast.get_expiry_time(stale_after_min) and not forecast.estimated,
            faulty_quantities=(quantity for quantity, _ in forecast.sensors_out),
        )
    }
