"""The routes for one station: its current and archived forecasts, its readings and its scores."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Response

from roadice.cluster.tables.model_registry import MODEL_VERSIONS
from roadice.cluster.tables.readings import READING_RANGES, load_readings
from roadice.cluster.tables.stations import RETIRED_STATIONS, STATIONS
from roadice.errors import InvalidError, NotFoundError
from roadice.gateway.notifications.payloads import format_timestamp, to_datetime
from roadice.gateway.record.look_back import load_past_risk
from roadice.gateway.services.history import MAX_PAGE_SIZE, HistoryPage, read_history
from roadice.gateway.services.scorecards import get_scorecard
from roadice.gateway.state.sensor_activity import SENSOR_WINDOW_S, list_sensor_activity
from roadice.gateway.web.dependencies import DatetimeQuery, GatewayDependency, StationIdQuery, to_epoch_seconds
from roadice.gateway.web.hourly_payloads import HourlyForecastPayload, build_hourly_payload
from roadice.gateway.web.responses import CsvResponse, create_csv_response, create_json_response
from roadice.gateway.web.schemas import (
    ForecastStepPayload,
    ReadingPayload,
    RiskPayload,
    ScorePayload,
    build_reading_payloads,
    build_risk_payload,
    build_score_payloads,
    build_step_payloads,
)
from roadice.models.domain.horizon import DEFAULT_HORIZON
from roadice.models.domain.readings import Quantity

router = APIRouter(tags=["stations"])


@dataclass(frozen=True)
class DonorPayload:
    """A station from which site parameters were transferred, and its weight in their average."""

    station_id: str
    weight: float


@dataclass(frozen=True)
class StationForecastPayload:
    """`steps` extend to `horizon_min`, and are empty if the level is UNKNOWN. A past forecast has no donors.

    `threshold` and `stale_after_min` are those of `as_of`. For a past time, `served_at` is when this forecast was first
    served, and `exact` is false if it had to be reconstructed from an hourly archive.
    """

    as_of: datetime
    exercise: bool
    risk: RiskPayload
    horizon_min: int
    steps: list[ForecastStepPayload]
    donors: list[DonorPayload]
    site_physics: dict[str, float] | None  # absorptivity, sky_view and inertia; null without a model, or in the past
    model_trained_at: datetime | None
    hourly: HourlyForecastPayload | None
    threshold: float
    stale_after_min: int
    exact: bool
    served_at: datetime | None


@dataclass(frozen=True)
class SensorActivityPayload:
    """A sensor is overdue if it has sent no further value by `due_by`, which follows from its usual interval."""

    quantity: str
    last_at: datetime
    due_by: datetime


@dataclass(frozen=True)
class HistoryPayload:
    """`next_start` is the `start` of the next page, or null on the last page."""

    readings: list[ReadingPayload]
    next_start: datetime | None


@router.get("/forecast", name="forecast", response_model=StationForecastPayload)
def get_forecast(gateway: GatewayDependency, station_id: StationIdQuery, at: DatetimeQuery = None) -> Response:
    """Return a station's forecast. With `at`, return what was served at that time."""
    cache, timestamp, past = gateway.cache, to_epoch_seconds(at), None
    if timestamp is None:
        if station_id in cache[RETIRED_STATIONS] and station_id not in cache[STATIONS]:
            name = cache[RETIRED_STATIONS][station_id].name or station_id
            message = f"station {station_id!r} is retired; pass `at` for an earlier forecast"
            raise NotFoundError(message, code="station_retired", values={"name": name})
        risk = cache.get_risk_snapshot().get_station_risk(station_id)
        site_parameters = gateway.get_site_parameters(risk.station)
    else:
        past = load_past_risk(gateway.store, gateway.settings, station_id, timestamp, cache.get_current_time())
        risk, site_parameters = past.risk, None
    donors = site_parameters.donors if site_parameters else ()
    settings = past.settings if past else gateway.settings
    model_version = risk.forecast and cache[MODEL_VERSIONS].get(str(risk.forecast.model_version))
    payload = StationForecastPayload(
        as_of=to_datetime(timestamp or cache.get_current_time()),
        exercise=gateway.settings.is_simulation,
        risk=build_risk_payload(risk),
        horizon_min=(risk.forecast.horizon if risk.forecast else DEFAULT_HORIZON).end_min,
        steps=build_step_payloads(risk),
        donors=[DonorPayload(donor.station_id, donor.weight) for donor in donors],
        site_physics=site_parameters.physics._asdict() if site_parameters else None,
        model_trained_at=to_datetime(model_version.card.trained_at) if model_version else None,
        hourly=build_hourly_payload(risk),
        threshold=settings.threshold,
        stale_after_min=settings.stale_after_min,
        exact=past.is_exact if past else True,
        served_at=to_datetime(past.served_at if past else None),
    )
    return create_json_response(payload)


@router.get("/sensors", name="sensors", response_model=list[SensorActivityPayload])
def list_sensors(gateway: GatewayDependency, station_id: StationIdQuery) -> Response:
    """Return each sensor that reported in the 30 days up to a station's latest reading, and when it is next due."""
    time_range = gateway.cache[READING_RANGES].get(station_id)
    if time_range is None:
        gateway.cache.get_risk_snapshot().get_station_risk(station_id)  # raises NotFoundError for an unknown id
        return create_json_response([])
    now = gateway.cache.get_current_time()
    end = min(now, time_range.last_timestamp)
    readings = load_readings(gateway.store, station_id, end - SENSOR_WINDOW_S, end)
    sensors = [
        SensorActivityPayload(sensor.quantity.name.lower(), to_datetime(sensor.last_at), to_datetime(sensor.due_by))
        for sensor in list_sensor_activity(readings)
    ]
    return create_json_response(sensors)


def _read_history_page(
    gateway: GatewayDependency,
    station_id: StationIdQuery,
    start: DatetimeQuery = None,
    end: DatetimeQuery = None,
    limit: Annotated[int, Query(ge=1, le=MAX_PAGE_SIZE)] = MAX_PAGE_SIZE,
) -> HistoryPage:
    return read_history(gateway.store, station_id, to_epoch_seconds(start), to_epoch_seconds(end), limit)


RequestedHistoryPage = Annotated[HistoryPage, Depends(_read_history_page)]


@router.get("/history", name="history", response_model=HistoryPayload)
def get_history(page: RequestedHistoryPage) -> Response:
    """Return a station's readings, by default those of the 24 hours up to its latest."""
    return create_json_response(HistoryPayload(build_reading_payloads(page), to_datetime(page.next_start)))


@router.get("/history.csv", name="history_as_csv", response_class=CsvResponse)
def export_history_csv(gateway: GatewayDependency, page: RequestedHistoryPage) -> Response:
    """Return a station's readings as CSV. A range with more than `limit` readings is rejected, not truncated."""
    if page.next_start is not None:
        raise InvalidError(f"too many readings for one file; set end earlier than {format_timestamp(page.next_start)}")
    readings = build_reading_payloads(page)
    measured_names = {name for reading in readings for name in reading.values}
    columns = ["time", *(name for quantity in Quantity if (name := quantity.name.lower()) in measured_names), "flags"]
    rows = ({"time": reading.at, "flags": reading.flags, **reading.values} for reading in readings)
    return create_csv_response("readings", columns, rows, gateway.cache.zone)


@router.get("/scorecard", name="scores", response_model=list[ScorePayload])
def get_scores(gateway: GatewayDependency, station: str | None = None) -> Response:
    """Return the verification scores of the last 7 days, for one station or by default for the network."""
    return create_json_response(build_score_payloads(get_scorecard(gateway.cache, station)))
