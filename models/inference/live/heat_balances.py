"""Run each road's heat balance once an hour, and again when its weather, its state or its temperature requires.

A heat balance has hourly steps and costs a third of an update. So it starts from the beginning of the clock hour, or
from a later change of the road's state, and later forecasts shift it to the latest road temperature. It follows from
the stored readings alone, so a rebuilt station issues the same forecasts.
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from roadice.models.domain.arrays import FORWARD_FILL_LIMIT_S, HOUR, concatenate_rows
from roadice.models.domain.weather import PointWeather
from roadice.models.features.model_input import ModelInput
from roadice.models.features.signals import Signal, Signals
from roadice.models.inference.live.snapshot import CachedHeatBalance, HeatBalanceKey, StationSnapshot
from roadice.models.outlook.conditions import MAX_ANCHOR_AGE_S, sample_conditions
from roadice.models.outlook.physical_forecast import HeatBalanceSeries, Series, compute_heat_balance_series
from roadice.models.outlook.weather_axis import WeatherSeries
from roadice.models.physics.site import locate_stations
from roadice.models.physics.timeline import LEAD_H, RecentConditions

MAX_DEPARTURE_C = 1  # of the road from the cached heat balance, for that to be used
_DEPARTURE_DECAY = np.exp(-np.maximum(LEAD_H - 1, 0) / 8).astype(np.float32)  # by hour from the anchor (empirical)


class SensedRoad(NamedTuple):
    """A station's road as one sensor reports it, or as the coldest one does."""

    snapshot: StationSnapshot
    signal: Signal  # of its temperature, in the snapshot's lag features
    signals: Signals
    inputs: ModelInput  # one row
    weather: PointWeather | None  # None if the run is not used


def get_heat_balances(roads: Sequence[SensedRoad], now: int) -> list[HeatBalanceSeries]:
    """Return each road's heat balance, and update `heat_balances` in its snapshot.

    Parameters
    ----------
    roads : sequence of SensedRoad
        Of one structure. Either all have a weather run of one length, or none has.
    now : int
        The issue time, in epoch seconds.

    Returns
    -------
    list of HeatBalanceSeries
        Each has one row.
    """
    keys = {index: _build_key(road, now) for index, road in enumerate(roads) if not road.inputs.is_estimated[0]}
    if outdated := [(roads[index], key) for index, key in keys.items() if key != _get_cached_key(roads[index])]:
        _cache_heat_balances(*zip(*outdated, strict=True))
    reused = [_shift_cached_series(road, now) if index in keys else None for index, road in enumerate(roads)]
    pending = [road for road, series in zip(roads, reused, strict=True) if not series]
    conditions = [
        sample_conditions(road.signals, road.inputs, np.array([now]), road.snapshot.treatments) for road in pending
    ]
    computed = iter(_run_heat_balances(pending, conditions) if pending else ())
    return [series or next(computed) for series in reused]


def _build_key(road: SensedRoad, now: int) -> HeatBalanceKey:
    hour_start, times, weather = now // HOUR * HOUR, road.signals.times, road.weather
    rows = slice(*times.searchsorted([hour_start - FORWARD_FILL_LIMIT_S, now], side="right").tolist())
    states = zip(times[rows].tolist(), road.signals.values[Signal.STATE, rows].tolist(), strict=True)
    known_states = [(0, math.nan), *((time, state) for time, state in states if not math.isnan(state))]
    changes = [time for (_, previous), (time, state) in pairwise(known_states) if state != previous]
    changes += [time for run in road.snapshot.treatments for time in (run.start, run.end + 1) if time <= now]
    weather_key = (weather.start, weather.values.tobytes()) if weather else None
    return HeatBalanceKey(max([hour_start, *changes]), road.snapshot.model.site_physics, weather_key)


def _get_cached_key(road: SensedRoad) -> HeatBalanceKey | None:
    cached = road.snapshot.heat_balances.get(road.signal)
    return cached.key if cached else None


def _cache_heat_balances(roads: Sequence[SensedRoad], keys: Sequence[HeatBalanceKey]) -> None:
    conditions = [
        sample_conditions(road.signals, None, np.array([key.start]), road.snapshot.treatments)
        for road, key in zip(roads, keys, strict=True)
    ]
    for road, key, series in zip(roads, keys, _run_heat_balances(roads, conditions), strict=True):
        road.snapshot.heat_balances[road.signal] = CachedHeatBalance(key, series)


def _shift_cached_series(road: SensedRoad, now: int) -> HeatBalanceSeries | None:
    """Return the cached heat balance at the latest road temperature, or None if it is too old or too far from that."""
    series = road.snapshot.heat_balances[road.signal].series
    anchor = int(series.anchor[0])
    elapsed_h = (int(road.snapshot.lag_features.last_value_times[0, road.signal]) - anchor) / HOUR
    if now - anchor > MAX_ANCHOR_AGE_S or elapsed_h < 0:
        return None
    hour, fraction = divmod(elapsed_h, 1)
    earlier_c, later_c = series.values[0, Series.SURFACE_TEMP_C, int(hour) : int(hour) + 2].tolist()
    departure_c = float(road.inputs.surface_c[0]) - (earlier_c + fraction * (later_c - earlier_c))
    if not abs(departure_c) <= MAX_DEPARTURE_C:
        return None
    values = series.values.copy()
    values[0, Series.SURFACE_TEMP_C] += departure_c * _DEPARTURE_DECAY[: values.shape[2]]
    return HeatBalanceSeries(series.anchor, values, series.width_factor, series.sun_strength)


def _run_heat_balances(roads: Sequence[SensedRoad], conditions: Sequence[RecentConditions]) -> list[HeatBalanceSeries]:
    """Run the roads as one batch. The results share no memory, so keeping one does not keep the batch."""
    snapshots, points = [road.snapshot for road in roads], [road.weather for road in roads if road.weather]
    physics = [snapshot.model.site_physics for snapshot in snapshots]
    series = compute_heat_balance_series(
        locate_stations([snapshot.station for snapshot in snapshots]),
        physics[0] if len(physics) == 1 else np.array(physics).T[..., None],
        concatenate_rows(conditions),
        WeatherSeries.from_points(points) if points else None,
    )
    return [HeatBalanceSeries._make(array[row : row + 1].copy() for array in series) for row in range(len(roads))]
