"""Look back: what a gateway served for a station at a past time."""

from dataclasses import dataclass

from roadice.cluster.settings import Settings
from roadice.cluster.store.interface import Store
from roadice.cluster.tables.imports.station_edits import RENAMED_STATIONS
from roadice.cluster.tables.record.evidence import find_forecast_at
from roadice.cluster.tables.record.history import SETTINGS_HISTORY, SETTINGS_KEY, STATION_HISTORY, find_version
from roadice.cluster.tables.record.served_forecasts import find_served_forecast, list_archived_hours
from roadice.cluster.tables.stations import RETIRED_STATIONS, STATIONS
from roadice.errors import InvalidError, NotFoundError
from roadice.gateway.notifications.payloads import format_timestamp
from roadice.gateway.state.risk_snapshot import StationRisk, compute_station_risk
from roadice.models.domain.arrays import HOUR
from roadice.models.domain.forecast import Forecast
from roadice.models.domain.station import Station

LEVEL_SETTINGS = ("threshold", "stale_after_min")  # those on which a served risk depends


@dataclass(frozen=True)
class PastRisk:
    """A station's risk as it was served at the end of one second."""

    risk: StationRisk
    settings: Settings  # the current ones, with the LEVEL_SETTINGS of that time
    served_at: int | None  # since when the forecast had been served; None if there was none, or if that is unknown
    is_exact: bool  # false for a time that the archive does not cover: the forecast is then the nearest that was kept


def load_past_risk(store: Store, settings: Settings, station_id: str, timestamp: int, now: int) -> PastRisk:
    """Return the risk that was served for `station_id` at `timestamp`.

    Raises:
        InvalidError: `timestamp` is later than `now`.
        NotFoundError: The station was not registered then, or the time precedes the archive and no forecast was kept.
    """
    if timestamp > now:
        message = f"at={format_timestamp(timestamp)} is later than the current time {format_timestamp(now)}"
        raise InvalidError(message, code="look_back_future")
    station = _load_past_station(store, station_id, timestamp)
    station_id = station.id  # it may have been renamed since
    version = find_version(SETTINGS_HISTORY.get(store, SETTINGS_KEY) or (), timestamp)
    if version:
        settings = settings.model_copy(update={name: version.values[name] for name in LEVEL_SETTINGS})
    if served := find_served_forecast(store, station_id, timestamp):
        forecast = Forecast.from_bytes(served.data) if served.data else None
        served_at, is_exact = served.served_at if forecast else None, version is not None
    elif version and _is_awaiting_first_forecast(store, station_id, timestamp):
        forecast, served_at, is_exact = None, None, True
    elif forecast := find_forecast_at(store, station_id, timestamp):
        served_at, is_exact = None, False
    else:
        raise NotFoundError(
            f"station {station_id} has no archived forecast from the 12 hours before {format_timestamp(timestamp)}",
            code="look_back_no_forecast",
        )
    return PastRisk(compute_station_risk(station, forecast, timestamp, settings), settings, served_at, is_exact)


def _load_past_station(store: Store, station_id: str, timestamp: int) -> Station:
    if history := STATION_HISTORY.get(store, station_id):
        former_histories = STATION_HISTORY.get_many(store, reversed(RENAMED_STATIONS.get(store, station_id) or ()))
        for versions in (history, *former_histories.values()):
            if (version := find_version(versions, timestamp)) and version.station:
                return version.station
        message = (
            f"station {station_id} has no archived forecast: it was not registered at {format_timestamp(timestamp)}"
        )
        raise NotFoundError(message, code="look_back_unregistered")
    if station := STATIONS.get(store, station_id) or RETIRED_STATIONS.get(store, station_id):
        return station
    raise NotFoundError(
        f"there is no station {station_id[:80]!r}", code="unknown_station", values={"id": station_id[:80]}
    )


def _is_awaiting_first_forecast(store: Store, station_id: str, timestamp: int) -> bool:
    """Return whether the archive proves that a station without an entry had no forecast at `timestamp`."""
    history, hours = STATION_HISTORY.get(store, station_id), list_archived_hours(store)
    return bool(history and hours and hours[0] <= history[0].valid_from // HOUR <= timestamp // HOUR)
