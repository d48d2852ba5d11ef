"""Turn one row of a batch's arrays into a station's `Forecast`, with its conditions, cause and provenance."""

import math
from typing import NamedTuple

import numpy as np

from roadice.models.domain.arrays import MINUTE, Floats
from roadice.models.domain.forecast import Cause, Conditions, Event, Forecast
from roadice.models.domain.horizon import DEFAULT_HORIZON, get_horizon
from roadice.models.domain.hourly_outlook import HourlyOutlook
from roadice.models.domain.readings import (
    Precipitation,
    Quantity,
    SurfaceState,
)
from roadice.models.domain.risk_level import LEVEL_WINDOW_INDEX, Level
from roadice.models.domain.station import Fault
from roadice.models.features.lag_features import LagFeatures
from roadice.models.features.model_input import (
    ModelInput,
)
from roadice.models.features.neighbour_summary import SummaryField
from roadice.models.features.signals import (
    ROAD_SENSOR_SIGNALS,
    Signal,
)
from roadice.models.inference.event_rules import infer_cause
from roadice.models.inference.forecast_step import CompletedForecasts
from roadice.models.inference.live.snapshot import StationSnapshot
from roadice.models.outlook.weather_axis import SHORT_HOUR_COUNT

_MIN_CAUSE_PROBABILITY = 0.02  # a forecast names a cause from this probability of a slippery road (empirical)
_MIN_NEARBY_SNOWFALL = 0.15  # the neighbours' mean snowfall indicator from which snow is a cause (empirical)
# Forecast snow, or rain on a road that is this surely frozen, is the cause from this amount in 12 hours (empirical).
_MIN_CAUSE_PRECIPITATION_MM, _MIN_FROZEN_PROBABILITY = 0.2, 0.8
_NO_CORRECTION = np.array([[0], [1]], dtype=np.float32)
_CONDITION_SIGNALS = np.array([Signal.SURFACE, Signal.STATE, Signal.AIR, Signal.DEW, Signal.PRECIP_TYPE])


class ForecastBatch(NamedTuple):
    """The inputs and the results of some stations' forecasts, with a row for each station."""

    inputs: ModelInput
    raw_probability: Floats | None  # [row, Event], from `select_raw_probability`; None from the fallback
    completed: CompletedForecasts


def assemble_forecast(snapshot: StationSnapshot, now: int, hour_count: int, batch: ForecastBatch, row: int) -> Forecast:
    """Build a station's forecast.

    Parameters
    ----------
    snapshot : StationSnapshot
    now : int
        The issue time, in epoch seconds.
    hour_count : int
        The hours that the weather run covers; 0 if none was used.
    batch : ForecastBatch
    row : int
        The station's row in `batch`.

    Returns
    -------
    Forecast
        Its arrays share no memory with `batch`, so keeping it does not keep the batch.
    """
    lag_features, policy, (prediction, floors, hourly) = snapshot.lag_features, snapshot.policy, batch.completed
    horizon = get_horizon(hour_count)
    surface_temp_c = prediction.surface_temp_c[row, :, : len(horizon)].copy()
    probability = prediction.probability[row, :, : len(horizon)].copy()
    outlook = HourlyOutlook(*(values[row, ..., : horizon.end_min // 60].copy() for values in hourly))
    correction = _NO_CORRECTION.repeat(len(horizon), axis=1)
    correction[:, : len(DEFAULT_HORIZON)] = prediction.correction[row]
    raw_probability = [] if batch.raw_probability is None else batch.raw_probability[row].tolist()

    surface_now_c, min_level = float(prediction.surface_now_c[row]), Level(int(floors.level[row]))
    has_temperature, is_estimated = not math.isnan(surface_now_c), math.isnan(batch.inputs.surface_c[row])
    # A temperature that is fresh but absent from the model's input was rejected by the neighbour check.
    measured_values = lag_features.current_values[0]
    is_fresh = lag_features.last_value_times[0] >= now - policy.stale_after_min * MINUTE
    accepted_values = np.where(is_fresh, batch.inputs.current_values[row], measured_values)
    faults = dict.fromkeys(_find_rejected_sensors(measured_values, accepted_values), Fault.NEIGHBOURS)
    conditions = _build_conditions(accepted_values)
    return Forecast(
        station_id=snapshot.station.id,
        issued_at=now,
        observed_at=_find_observation_time(lag_features, probability, has_temperature, is_estimated, min_level),
        model_version=snapshot.model.version,
        basis=snapshot.model.basis,
        conditions=conditions,
        surface_now_c=round(surface_now_c, 2) if has_temperature else None,
        surface_temp_c=surface_temp_c,
        probability=probability,
        correction=correction,
        estimated=is_estimated and has_temperature,
        ice_derived=bool(prediction.ice_derived[row]),
        cause=_find_cause(surface_temp_c, probability, outlook, conditions, snapshot.context),
        sensors_out=tuple(sorted({**faults, **snapshot.faults}.items())),
        raw_probability=tuple(round(value, 5) for value in raw_probability),
        min_level=min_level,
        rule=policy.rule_names[floors.rule_index[row]],
        horizon=horizon,
        weather_run=snapshot.weather.run if snapshot.weather and hour_count else None,
        hourly=outlook,
    )


def _find_observation_time(
    lag_features: LagFeatures, probability: Floats, has_temperature: bool, is_estimated: bool, min_level: Level
) -> int | None:
    """Return the time of the reading that the forecast rests on and expires with, or None without a reading."""
    last_value_times = lag_features.last_value_times[0]
    if has_temperature:
        observed_at = last_value_times[Signal.AIR if is_estimated else Signal.SURFACE]
    elif min_level is Level.RED:  # a safety rule that needs no temperature
        observed_at = lag_features.reading_times[0]
    elif probability[Event.SLIPPERY, 0] == 1:
        observed_at = last_value_times[Signal.STATE]
    else:
        observed_at = last_value_times[: Signal.AIR + 1].max()
    return int(observed_at) if observed_at > 0 else None


def _find_cause(
    surface_temp_c: Floats, probability: Floats, hourly: HourlyOutlook, conditions: Conditions, context: Floats
) -> Cause | None:
    """Return the likely cause of a slippery road within 12 hours, or None if one is improbable or unknown."""
    if not probability[Event.SLIPPERY, LEVEL_WINDOW_INDEX] >= _MIN_CAUSE_PROBABILITY:
        return None
    min_surface_temp_c = float(surface_temp_c[1, : LEVEL_WINDOW_INDEX + 1].min())
    frozen = hourly.probability[Event.FREEZE, :SHORT_HOUR_COUNT]
    if hourly.rain_mm[:SHORT_HOUR_COUNT] @ (frozen > _MIN_FROZEN_PROBABILITY) > _MIN_CAUSE_PRECIPITATION_MM:
        return Cause.FREEZING_RAIN
    expects_snow = bool(hourly.snow_mm[:SHORT_HOUR_COUNT].sum() > _MIN_CAUSE_PRECIPITATION_MM)
    return infer_cause(
        conditions, min_surface_temp_c, expects_snow or context[SummaryField.SNOWING] > _MIN_NEARBY_SNOWFALL
    )


def _find_rejected_sensors(measured_values: Floats, accepted_values: Floats) -> list[Quantity]:
    """Return the sensors whose temperatures are in `measured_values` but not in `accepted_values`, both [Signal]."""
    is_rejected = np.isnan(accepted_values) & ~np.isnan(measured_values)
    if not np.count_nonzero(is_rejected):
        return []
    is_rejected_road_sensor = is_rejected[Signal.SURFACE] & ~np.isnan(measured_values[ROAD_SENSOR_SIGNALS])
    road_sensors = [Quantity(index) for index in np.flatnonzero(is_rejected_road_sensor).tolist()]
    return [*road_sensors, Quantity.AIR_TEMP_C] if is_rejected[Signal.AIR] else road_sensors


def _build_conditions(values: Floats) -> Conditions:
    """Return the conditions in `values`, which is [Signal] with NaN for unknown."""
    surface_temp_c, state, air_temp_c, dew_point_c, precipitation = (
        None if math.isnan(value) else round(value, 2) for value in values[_CONDITION_SIGNALS].tolist()
    )
    return Conditions(
        surface_temp_c,
        None if state is None else SurfaceState(int(state)),
        air_temp_c,
        dew_point_c,
        None if precipitation is None else Precipitation(int(precipitation)),
    )
