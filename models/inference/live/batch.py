"""Forecast many stations in the same array operations, since for one station their overhead exceeds the arithmetic."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from itertools import batched, chain

import numpy as np

from roadice.models.domain.arrays import Timestamps, concatenate_rows
from roadice.models.domain.forecast import Forecast
from roadice.models.features.model_input import (
    ModelInput,
    build_model_input,
    build_sensor_input,
    find_concurrent_sensors,
)
from roadice.models.features.signals import Signal, select_road_sensor
from roadice.models.inference.bias_correction import select_raw_probability
from roadice.models.inference.forecast_step import ForecastCases, RoadSample, complete_forecasts
from roadice.models.inference.learnt_forecaster import LearntForecaster
from roadice.models.inference.live.assembly import ForecastBatch, assemble_forecast
from roadice.models.inference.live.heat_balances import SensedRoad, get_heat_balances
from roadice.models.inference.live.snapshot import StationSnapshot
from roadice.models.outlook.hazard_features import gather_evidence
from roadice.models.outlook.weather_axis import WeatherSeries, count_covered_hours
from roadice.models.physics.site import locate_stations

_MAX_BATCH_SIZE = 256  # keeps the arrays within a few megabytes


def compute_forecasts(snapshots: Sequence[StationSnapshot], now: int) -> list[Forecast]:
    """Compute each station's forecast.

    Parameters
    ----------
    snapshots : sequence of StationSnapshot
    now : int
        The issue time, in epoch seconds.

    Returns
    -------
    list of Forecast
        In the order of `snapshots`.
    """
    forecasts: dict[int, Forecast] = {}
    for indices in _group_indices(snapshots, _get_batch_key):
        forecasts.update(zip(indices, _forecast_group([snapshots[index] for index in indices], now), strict=True))
    return [forecasts[index] for index in range(len(snapshots))]


def _group_indices[T](items: Sequence[T], get_key: Callable[[T], Hashable]) -> list[tuple[int, ...]]:
    """Return the indices of the `items` with equal keys, in groups of at most _MAX_BATCH_SIZE."""
    if len(items) == 1:
        return [(0,)]
    indices_by_key = defaultdict(list)
    for index, item in enumerate(items):
        indices_by_key[get_key(item)].append(index)
    return [group for indices in indices_by_key.values() for group in batched(indices, _MAX_BATCH_SIZE, strict=False)]


def _get_batch_key(snapshot: StationSnapshot) -> tuple[object, ...]:
    model, weather = snapshot.model, snapshot.weather
    shared_model = model.global_model if isinstance(model, LearntForecaster) else model
    return shared_model, snapshot.policy, snapshot.station.structure, weather.values.shape if weather else None


def _forecast_group(snapshots: Sequence[StationSnapshot], now: int) -> list[Forecast]:
    """Forecast stations that have the same `_get_batch_key`."""
    timestamps = np.array([now] * len(snapshots))
    inputs = build_model_input(
        locate_stations([snapshot.station for snapshot in snapshots]),
        concatenate_rows([snapshot.lag_features for snapshot in snapshots]),
        np.array([snapshot.context for snapshot in snapshots]),
        timestamps,
        snapshots[0].policy.stale_after_min,
    )
    hour_counts = [0] * len(snapshots)
    if points := [snapshot.weather for snapshot in snapshots if snapshot.weather]:
        covered_hours = count_covered_hours(WeatherSeries.from_points(points), timestamps)
        hour_counts = (covered_hours * ~np.isnan(inputs.reference_temp_c)).tolist()
    station_inputs = [inputs] if len(inputs) == 1 else [inputs[row : row + 1] for row in range(len(inputs))]
    roads = [_list_roads(*row, now) for row in zip(snapshots, station_inputs, hour_counts, strict=True)]

    forecasts: dict[int, Forecast] = {}
    for indices in _group_indices(roads, lambda part: (part[0].weather is None, len(part))):
        batch = _complete_batch([roads[index] for index in indices], timestamps[: len(indices)])
        for row, index in enumerate(indices):
            forecasts[index] = assemble_forecast(snapshots[index], now, hour_counts[index], batch, row)
    return [forecasts[index] for index in range(len(snapshots))]


def _list_roads(snapshot: StationSnapshot, inputs: ModelInput, hour_count: int, now: int) -> list[SensedRoad]:
    """Return the road as the coldest sensor reports it, and then as each does if there are several."""
    station, signals, weather = snapshot.station, snapshot.signals, snapshot.weather if hour_count else None
    roads = [SensedRoad(snapshot, Signal.SURFACE, signals, inputs, weather)]
    for index in find_concurrent_sensors(inputs):
        sensor_input = build_sensor_input(
            station, signals, index, snapshot.context[None], np.array([now]), snapshot.policy.stale_after_min
        )
        signal = Signal(Signal.SURFACE_1 + index)
        roads.append(SensedRoad(snapshot, signal, select_road_sensor(signals, index), sensor_input, weather))
    return roads


def _complete_batch(station_roads: Sequence[Sequence[SensedRoad]], timestamps: Timestamps) -> ForecastBatch:
    """Forecast stations that all have a weather run or none, and equally many road sensors."""
    snapshots, roads = [part[0].snapshot for part in station_roads], list(chain(*station_roads))
    samples = [
        RoadSample(road.inputs, series, gather_evidence(road.signals, road.inputs, timestamps[:1]))
        for road, series in zip(roads, get_heat_balances(roads, int(timestamps[0])), strict=True)
    ]
    road_count = len(station_roads[0])
    sample, *sensor_samples = (concatenate_rows(samples[index::road_count]) for index in range(road_count))
    cases = ForecastCases([snapshot.station for snapshot in snapshots], timestamps, sample, sensor_samples)
    model, errors = snapshots[0].model, snapshots[0].errors
    errors = errors and concatenate_rows([snapshot.errors for snapshot in snapshots])
    if len(snapshots) > 1 and isinstance(model, LearntForecaster):
        sites = [snapshot.model.site for snapshot in snapshots if isinstance(snapshot.model, LearntForecaster)]
        model = replace(model, row_sites=sites)
    raw = model.predict_raw(sample.inputs)
    completed = complete_forecasts(cases, model, snapshots[0].policy, raw, errors)
    return ForecastBatch(sample.inputs, None if raw.probability is None else select_raw_probability(raw), completed)
