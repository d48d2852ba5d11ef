"""Conversion of risks and risk filters to and from protobuf messages.

Every station's risk is converted in each forecast round, so nested messages are filled in place: passing one to a
constructor would build it and then copy it.
"""

from roadice.errors import InvalidError
from roadice.gateway.rpc.converters.common import enum_to_proto, float_to_proto, sensor_faults_to_proto
from roadice.gateway.rpc.converters.stations import station_to_proto
from roadice.gateway.state.hourly_forecast import build_hourly_series
from roadice.gateway.state.risk_filter import BoundingBox, RiskFilter
from roadice.gateway.state.risk_snapshot import StationRisk
from roadice.gateway.state.risk_summary import RiskSummary
from roadice.models.domain.arrays import MINUTE
from roadice.models.domain.forecast import Forecast, Onset
from roadice.models.domain.readings import SurfaceState
from roadice.models.domain.risk_level import Level
from roadice.protos import readings_pb2, stations_pb2
from roadice.protos import risk_pb2 as pb

_NUMBERS_BY_LEVEL = {level: enum_to_proto(pb.Level, level) for level in Level}
_NUMBERS_BY_STATE: dict[SurfaceState | None, readings_pb2.SurfaceState.ValueType] = {
    state: enum_to_proto(readings_pb2.SurfaceState, state) or readings_pb2.SURFACE_STATE_UNSPECIFIED
    for state in (None, *SurfaceState)
}
_LEVELS_BY_NUMBER = {number: level for level, number in _NUMBERS_BY_LEVEL.items()}


def compute_data_age_min(observed_at: int, now: int) -> int:
    return max(0, now - observed_at) // MINUTE


def risk_filter_from_proto(message: pb.RiskFilter) -> RiskFilter:
    area = message.area
    return RiskFilter(
        roads=tuple(message.roads),
        area=BoundingBox(area.south, area.west, area.north, area.east) if message.HasField("area") else None,
        min_level=_level_from_proto(message.min_level or pb.LEVEL_CLEAR),
        levels=tuple(map(_level_from_proto, message.levels)),
    )


def risk_to_proto(risk: StationRisk) -> pb.StationRisk:
    """Convert `risk`, leaving `data_age_min` unset."""
    message = pb.StationRisk(
        station=station_to_proto(risk.station),
        level=_NUMBERS_BY_LEVEL[risk.level],
        health=enum_to_proto(stations_pb2.Health, risk.health),
    )
    if forecast := risk.forecast:
        message.basis = enum_to_proto(stations_pb2.Basis, forecast.basis)
        message.model_version = forecast.model_version
        message.issued_at.seconds = forecast.issued_at
        if forecast.observed_at is not None:
            message.observed_at.seconds = forecast.observed_at
        if forecast.sensors_out:
            message.sensors_out.extend(sensor_faults_to_proto(forecast))
    if risk.expires_at is not None:
        message.expires_at.seconds = risk.expires_at
    if summary := risk.summary:
        message.outlook.CopyFrom(_build_outlook(summary))
        set_time_dependent_fields(message, risk.level, summary)
    return message


def set_time_dependent_fields(message: pb.StationRisk, level: Level, summary: RiskSummary) -> None:
    """Set the fields that change between two minutes of one unexpired forecast, except `data_age_min`."""
    message.level, message.rule = _NUMBERS_BY_LEVEL[level], summary.rule or ""
    outlook = message.outlook
    outlook.slippery_2h = float_to_proto(summary.slippery_2h)
    outlook.slippery_6h = float_to_proto(summary.slippery_6h)
    outlook.slippery_12h = float_to_proto(summary.slippery_12h)
    outlook.hourly_level[:] = [_NUMBERS_BY_LEVEL[hourly_level] for hourly_level in summary.hourly_level]
    if summary.ice:
        _set_onset(outlook.ice, summary.ice)
    if summary.slippery:
        _set_onset(outlook.slippery, summary.slippery)


def steps_to_proto(forecast: Forecast) -> list[pb.StationForecast.Step]:
    """Return one step for each lead of the forecast's own horizon."""
    rows = zip(
        forecast.horizon.leads_min, *forecast.surface_temp_c.tolist(), *forecast.probability.tolist(), strict=True
    )
    return [
        pb.StationForecast.Step(
            lead_min=lead_min,
            surface_temp_p10_c=p10_c,
            surface_temp_c=median_c,
            surface_temp_p90_c=p90_c,
            freeze=freeze,
            ice=ice,
            slippery=slippery,
        )
        for lead_min, p10_c, median_c, p90_c, freeze, ice, slippery in rows
    ]


def hourly_forecast_to_proto(risk: StationRisk) -> pb.HourlyForecast | None:
    """Return None if the level is UNKNOWN."""
    series = build_hourly_series(risk)
    if series is None:
        return None
    message = pb.HourlyForecast(surface_state=[_NUMBERS_BY_STATE[state] for state in series.surface_state])
    message.start.seconds = series.start
    for name, values in series.values.items():
        getattr(message, name).extend(values)
    if run := series.weather_run:
        message.weather_run.source, message.weather_run.simulated = run.source, run.simulated
        message.weather_run.run_at.seconds = run.run_at
    return message


def _build_outlook(summary: RiskSummary) -> pb.Outlook:
    """Return an outlook with the fields that do not depend on the current time."""
    conditions = summary.conditions
    outlook = pb.Outlook(
        surface_temp_c=summary.surface_temp_c,
        estimated=summary.estimated,
        surface_state=enum_to_proto(readings_pb2.SurfaceState, conditions.surface_state),
        air_temp_c=conditions.air_temp_c,
        dew_point_c=conditions.dew_point_c,
        precipitation=enum_to_proto(readings_pb2.Precipitation, conditions.precipitation),
        lowest_surface_temp_c=float_to_proto(summary.lowest_surface_temp_c),
        cause=enum_to_proto(pb.Cause, summary.cause),
        ice_derived=summary.ice_derived,
        ice_12h=summary.ice_12h,
        horizon_min=summary.forecast.horizon.end_min,
    )
    if summary.later_likely_at is not None:
        outlook.later_likely_at.seconds = summary.later_likely_at
    if summary.likely_at is not None:
        outlook.likely_at.seconds = summary.likely_at
    if summary.freezing_at is not None:
        outlook.freezing_at.seconds = summary.freezing_at
    return outlook


def _set_onset(message: pb.Onset, onset: Onset) -> None:
    message.median_min = onset.median_min
    message.earliest_min = onset.earliest_min
    message.latest_min = onset.latest_min


def _level_from_proto(number: int) -> Level:
    if number not in _LEVELS_BY_NUMBER:
        raise InvalidError(f"level={number} is not a valid Level")
    return _LEVELS_BY_NUMBER[number]
