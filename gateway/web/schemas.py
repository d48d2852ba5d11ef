"""Risks, readings and scores as JSON. Enums are encoded by name, times are UTC, and an unknown value is null.

The field names are the public JSON keys and CSV columns, and must not be renamed.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from enum import Enum

import numpy as np

from roadice.gateway.notifications.payloads import to_datetime
from roadice.gateway.services.history import HistoryPage
from roadice.gateway.services.scorecards import list_onset_scores, list_temperature_scores
from roadice.gateway.state.risk_snapshot import StationRisk
from roadice.gateway.state.risk_summary import OnsetWindow, RiskSummary, round_value
from roadice.models.decisions.alert_rules import get_road_key, normalise_road_key
from roadice.models.domain.arrays import MINUTE
from roadice.models.domain.forecast import Basis, Cause, Event
from roadice.models.domain.health import Health
from roadice.models.domain.readings import SURFACE_STATES, Precipitation, Quantity, SurfaceState
from roadice.models.domain.risk_level import Level
from roadice.models.domain.station import Fault, Structure
from roadice.models.domain.weather import WeatherRunId
from roadice.models.quality.checks import QualityFlag
from roadice.models.scorecard import Scorecard

_CODE_TYPES: dict[Quantity, type[SurfaceState | Precipitation]] = {
    Quantity.PRECIP_TYPE: Precipitation,
    **dict.fromkeys(list(Quantity)[SURFACE_STATES], SurfaceState),
}


@dataclass(frozen=True)
class OnsetWindowPayload:
    """The 10th, 50th and 90th percentile of an event's onset time, given that it occurs within 12 hours."""

    earliest: datetime
    median: datetime
    latest: datetime


@dataclass(frozen=True)
class ForecastWeatherRunPayload:
    """The run of a weather model on which a forecast is based."""

    source: str
    run_at: datetime
    simulated: bool


@dataclass(frozen=True)
class OutlookPayload:
    """`likely_at` and `freezing_at` are when the probabilities of a slippery and a frozen road reach the threshold.

    `likely_at` is the issue time if a safety rule requires RED. The 2, 6 and 12 hours count from now, and
    `hourly_level` runs from 1 to 12 hours from now. The other hourly lists run from 1 to 12 hours after the issue time.
    Probabilities are cumulative. Without `likely_at`, `later_likely_at` is the start of the first hour beyond 12 whose
    own probability reaches the threshold. `horizon_min` is 720 without a fresh `weather_run`, and up to 2880 with one.
    """

    surface_temp_c: float | None
    estimated: bool
    surface_state: str | None
    air_temp_c: float | None
    dew_point_c: float | None
    precipitation: str | None
    lowest_surface_temp_c: float | None
    slippery_2h: float | None
    slippery_6h: float | None
    slippery_12h: float | None
    ice_12h: float | None
    likely_at: datetime | None
    freezing_at: datetime | None
    ice: OnsetWindowPayload | None
    slippery: OnsetWindowPayload | None
    cause: Cause | None
    ice_derived: bool
    hourly_surface_temp_c: list[float | None]
    hourly_slippery: list[float | None]
    hourly_level: list[str]
    later_likely_at: datetime | None
    horizon_min: int
    weather_run: ForecastWeatherRunPayload | None


@dataclass(frozen=True)
class RiskPayload:
    """`level` is RED, ORANGE, UNKNOWN, YELLOW or CLEAR, and `outlook` is null exactly when it is UNKNOWN.

    A client that caches this response must show UNKNOWN from `expires_at` on. `route` is what alerts are grouped by:
    the road, or for a station without one, # and its id. `rule` is the safety rule that requires this level, if any.
    `latitude` and `longitude` are null where `has_position` is false. `route_key` is equal for all spellings of a road.
    """

    id: str
    name: str
    road: str
    route: str
    kilometre: float | None
    latitude: float | None
    longitude: float | None
    height_m: float | None
    structure: Structure
    level: str
    health: Health
    sensors_out: dict[str, Fault]
    basis: Basis | None
    model_version: int | None
    issued_at: datetime | None
    observed_at: datetime | None
    expires_at: datetime | None
    outlook: OutlookPayload | None
    has_position: bool
    rule: str | None
    route_key: str
    is_portal: bool
    direction: str
    depot: str


@dataclass(frozen=True)
class ForecastStepPayload:
    """The forecast at one lead time. `freeze`, `ice` and `slippery` are cumulative probabilities."""

    at: datetime
    lead_min: int
    surface_temp_p10_c: float | None
    surface_temp_c: float | None
    surface_temp_p90_c: float | None
    freeze: float | None
    ice: float | None
    slippery: float | None


@dataclass(frozen=True)
class ReadingPayload:
    """`values` are as received. `flags` gives the reason for each that quality control rejected."""

    at: datetime
    values: dict[str, float | str]
    flags: dict[str, str]


@dataclass(frozen=True)
class ScorePayload:
    """The scores of the last 7 days at one lead time. `band_share` is the coverage of the prediction interval.

    `slippery_expected` and `slippery_observed` are the expected and observed numbers of onsets.
    """

    lead_min: int
    cases: int
    mae_c: float | None
    persistence_mae_c: float | None
    band_share: float | None
    slippery_expected: float | None
    slippery_observed: int


@dataclass(frozen=True)
class RoadPayload:
    """The extremes over a road's stations in the next 12 hours, excluding those without a forecast (`unseen_ids`).

    `rules` are the safety rules that require `level` at one of its stations.
    """

    road: str
    level: str
    stations: int
    unseen_ids: list[str]
    lowest_surface_temp_c: float | None
    coldest_id: str | None
    freezing_at: datetime | None
    likely_at: datetime | None
    ice_12h: float | None
    slippery_12h: float | None
    response_min: int
    rules: list[str]


def build_risk_payload(risk: StationRisk) -> RiskPayload:
    station, forecast, summary = risk.station, risk.forecast, risk.summary
    return RiskPayload(
        id=station.id,
        name=station.name,
        road=station.road,
        route=get_road_key(station),
        kilometre=station.kilometre,
        latitude=station.latitude if station.has_position else None,
        longitude=station.longitude if station.has_position else None,
        height_m=station.height_m,
        structure=station.structure,
        level=risk.level.name,
        health=risk.health,
        sensors_out={quantity.name.lower(): fault for quantity, fault in forecast.sensors_out} if forecast else {},
        basis=forecast.basis if forecast else None,
        model_version=forecast.model_version if forecast else None,
        issued_at=to_datetime(forecast.issued_at if forecast else None),
        observed_at=to_datetime(forecast.observed_at if forecast else None),
        expires_at=to_datetime(risk.expires_at),
        outlook=_build_outlook_payload(summary) if summary else None,
        has_position=station.has_position,
        rule=summary.rule if summary else None,
        route_key=normalise_road_key(get_road_key(station)),
        is_portal=bool(station.is_portal),
        direction=station.direction,
        depot=station.depot,
    )


def build_step_payloads(risk: StationRisk) -> list[ForecastStepPayload]:
    """Return one step for each lead time of the forecast's horizon, or none if the level is UNKNOWN."""
    forecast = risk.forecast
    if forecast is None or risk.summary is None:
        return []
    series = *forecast.surface_temp_c.tolist(), *forecast.probability.tolist()  # in the order of the payload's fields
    return [
        ForecastStepPayload(to_datetime(forecast.issued_at + lead_min * MINUTE), lead_min, *map(round_value, values))
        for lead_min, *values in zip(forecast.horizon.leads_min, *series, strict=True)
    ]


def build_reading_payloads(page: HistoryPage) -> list[ReadingPayload]:
    raw, flags = page.cleaned.raw, page.cleaned.flags
    readings = [ReadingPayload(to_datetime(timestamp), {}, {}) for timestamp in raw.times.tolist()]
    for quantity in Quantity:
        name, code_type = quantity.name.lower(), _CODE_TYPES.get(quantity)
        rows = np.flatnonzero(~np.isnan(raw.values[:, quantity]))
        values = raw.values[rows, quantity].astype(float).round(3).tolist()
        for row, value, flag in zip(rows.tolist(), values, flags[rows, quantity].tolist(), strict=True):
            readings[row].values[name] = code_type(int(value)).name.lower() if code_type else value
            if flag:
                readings[row].flags[name] = QualityFlag(flag).name.lower()
    return readings


def build_score_payloads(scorecard: Scorecard) -> list[ScorePayload]:
    scores = zip(list_temperature_scores(scorecard), list_onset_scores(scorecard, Event.SLIPPERY), strict=True)
    return [
        ScorePayload(
            lead_min=temperature.lead_min,
            cases=temperature.case_count,
            mae_c=round_value(temperature.mae_c),
            persistence_mae_c=round_value(temperature.persistence_mae_c),
            band_share=round_value(temperature.interval_coverage),
            slippery_expected=round_value(onset.expected_count),
            slippery_observed=onset.observed_count,
        )
        for temperature, onset in scores
    ]


def build_road_payload(road: str, risks: list[RiskPayload], response_min: int) -> RoadPayload:
    outlooks = [risk.outlook for risk in risks if risk.outlook]
    lowest_temps = [
        (risk.outlook.lowest_surface_temp_c, risk.id)
        for risk in risks
        if risk.outlook and risk.outlook.lowest_surface_temp_c is not None
    ]
    lowest_temp_c, coldest_id = min(lowest_temps, default=(None, None))
    level = max(Level[risk.level] for risk in risks).name
    return RoadPayload(
        road=road,
        level=level,
        stations=len(risks),
        unseen_ids=[risk.id for risk in risks if not risk.outlook],
        lowest_surface_temp_c=lowest_temp_c,
        coldest_id=coldest_id,
        freezing_at=min(_drop_missing(outlook.freezing_at for outlook in outlooks), default=None),
        likely_at=min(_drop_missing(outlook.likely_at for outlook in outlooks), default=None),
        ice_12h=max(_drop_missing(outlook.ice_12h for outlook in outlooks), default=None),
        slippery_12h=max(_drop_missing(outlook.slippery_12h for outlook in outlooks), default=None),
        response_min=response_min,
        rules=list(dict.fromkeys(risk.rule for risk in risks if risk.rule and risk.level == level)),
    )


def _drop_missing[T](values: Iterable[T | None]) -> list[T]:
    return [value for value in values if value is not None]


def _build_outlook_payload(summary: RiskSummary) -> OutlookPayload:
    conditions = summary.conditions
    return OutlookPayload(
        surface_temp_c=summary.surface_temp_c,
        estimated=summary.estimated,
        surface_state=format_code(conditions.surface_state),
        air_temp_c=conditions.air_temp_c,
        dew_point_c=conditions.dew_point_c,
        precipitation=format_code(conditions.precipitation),
        lowest_surface_temp_c=summary.lowest_surface_temp_c,
        slippery_2h=summary.slippery_2h,
        slippery_6h=summary.slippery_6h,
        slippery_12h=summary.slippery_12h,
        ice_12h=summary.ice_12h,
        likely_at=to_datetime(summary.likely_at),
        freezing_at=to_datetime(summary.freezing_at),
        ice=_build_window_payload(summary.ice_window),
        slippery=_build_window_payload(summary.slippery_window),
        cause=summary.cause,
        ice_derived=summary.ice_derived,
        hourly_surface_temp_c=summary.hourly_surface_temp_c,
        hourly_slippery=summary.hourly_slippery,
        hourly_level=[level.name for level in summary.hourly_level],
        later_likely_at=to_datetime(summary.later_likely_at),
        horizon_min=summary.forecast.horizon.end_min,
        weather_run=build_weather_run_payload(summary.forecast.weather_run),
    )


def build_weather_run_payload(run: WeatherRunId | None) -> ForecastWeatherRunPayload | None:
    return None if run is None else ForecastWeatherRunPayload(run.source, to_datetime(run.run_at), run.simulated)


def _build_window_payload(window: OnsetWindow | None) -> OnsetWindowPayload | None:
    return window and OnsetWindowPayload(
        to_datetime(window.earliest), to_datetime(window.median), to_datetime(window.latest)
    )


def format_code(code: Enum | None) -> str | None:
    return None if code is None else code.name.lower()
