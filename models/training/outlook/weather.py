"""The weather of the training cases: the archived runs where there were any, and otherwise a stand-in.

An agency starts with no archive of forecasts. The stand-in is what the nearest other stations went on to measure,
which differs from a station's own weather about as much as a forecast does, with errors of timing and size added that
grow with the lead ("perfect prognosis"). It has no cloud. The errors' sizes are judgements.
"""

from collections.abc import Sequence

import numpy as np

from roadice.models.domain.arrays import DAY, HOUR, Floats, Indices, Mask, Timestamps
from roadice.models.domain.station import Station
from roadice.models.domain.weather import WeatherVariable
from roadice.models.features.signals import Signal, Signals, compute_precip_rate_mm_h
from roadice.models.outlook.weather_axis import LONG_HOUR_COUNT, WeatherSeries, count_covered_hours
from roadice.models.physics.timeline import OFFSETS_S, PAST_HOURS
from roadice.models.quality.neighbour_statistics import find_nearest_peers
from roadice.models.training.data_source import TrainingDataSource
from roadice.models.weather.sampling import Positions
from roadice.models.weather.timeline import WeatherTimeline

PEER_COUNT = 4
_MAX_PEER_DISTANCE_KM = 100
_MEASURED_VARIABLES = np.array(
    [
        WeatherVariable.AIR_TEMP_C,
        WeatherVariable.DEW_POINT_C,
        WeatherVariable.WIND_SPEED_M_S,
        WeatherVariable.PRECIPITATION_MM_H,
    ]
)
_TYPICAL_RATE_MM_H = 0.5  # for a sensor that gives only the type
_HOUR_OFFSETS = OFFSETS_S[:-1] // HOUR  # those of a PointWeather
_LEADS_H = np.maximum(_HOUR_OFFSETS, 0)
_TIMING_ERROR_H, _TEMP_ERROR_C = (1 + _LEADS_H / 24) * (_LEADS_H > 0), 1.3 * _LEADS_H / LONG_HOUR_COUNT
_LOG_AMOUNT_ERROR = 0.5
_ARCHIVE_CHUNK_S = 7 * DAY  # of runs that are held in memory at once


def average_hourly_weather(signals: Signals, start: int, hour_count: int) -> Floats:
    """Average a station's weather over the hour that ends at each whole hour.

    Parameters
    ----------
    signals : Signals
    start : int
        The first whole hour, in epoch seconds.
    hour_count : int

    Returns
    -------
    ndarray of float16, shape (measured variable, hour)
    """
    values = signals.values
    is_falling = np.fmax(values[Signal.RAINING], values[Signal.SNOWING])
    rate_mm_h = compute_precip_rate_mm_h(values[Signal.PRECIP_RATE])
    rate_mm_h = np.where(np.isnan(rate_mm_h), _TYPICAL_RATE_MM_H * is_falling, rate_mm_h)
    series = np.array([values[Signal.AIR], values[Signal.DEW], values[Signal.WIND], rate_mm_h], dtype=np.float64)
    edges = signals.times.searchsorted(start + HOUR * np.arange(-1, hour_count), side="right") - 1
    sums, counts = (np.diff(part.cumsum(axis=1)[:, edges]) for part in (np.nan_to_num(series), ~np.isnan(series)))
    return np.where(counts > 0, sums / np.maximum(counts, 1), np.nan).astype(np.float16)


def find_stand_in_peers(stations: Sequence[Station]) -> list[Indices]:
    """Find each station's nearest other stations, or the station itself if it has none within reach.

    Parameters
    ----------
    stations : sequence of Station

    Returns
    -------
    list of ndarray of int
        For each station, at most `PEER_COUNT` indices into `stations`.
    """
    peers = [row[row < len(stations)] for row in find_nearest_peers(stations, PEER_COUNT, _MAX_PEER_DISTANCE_KM)]
    return [row if len(row) else np.array([index]) for index, row in enumerate(peers)]


def build_stand_in_weather(peer_weather: Floats, start: int, timestamps: Timestamps, seed: int) -> WeatherSeries:
    """Imitate the weather runs of some issue times.

    Parameters
    ----------
    peer_weather : ndarray, shape (peer, measured variable, hour)
        From `average_hourly_weather`.
    start : int
        Its first hour.
    timestamps : ndarray of int, shape (case,)
    seed : int

    Returns
    -------
    WeatherSeries
    """
    is_known = ~np.isnan(peer_weather)
    sums = np.nansum(peer_weather, axis=0, dtype=np.float32)
    mean = np.where(is_known.any(axis=0), sums / np.maximum(is_known.sum(axis=0), 1), np.nan)
    mean = np.pad(mean, ((0, 0), (1, 1)), constant_values=np.nan)
    hours = (timestamps[:, None] - start) // HOUR + _HOUR_OFFSETS + 1
    timing, amount, temperature = np.random.default_rng(seed).normal(size=(3, len(timestamps), 1))
    values = np.full((len(timestamps), len(WeatherVariable), len(_HOUR_OFFSETS)), np.nan, dtype=np.float32)
    values[:, _MEASURED_VARIABLES] = mean.take(hours, axis=1, mode="clip").swapaxes(0, 1)
    shifted_hours = hours + np.rint(timing * _TIMING_ERROR_H).astype(np.intp)
    precipitation = mean[-1].take(shifted_hours, mode="clip")
    values[:, WeatherVariable.PRECIPITATION_MM_H] = precipitation * np.exp(_LOG_AMOUNT_ERROR * amount)
    values[:, : WeatherVariable.DEW_POINT_C + 1] += (temperature * _TEMP_ERROR_C)[:, None]
    return WeatherSeries((timestamps // HOUR - PAST_HOURS) * HOUR, values)


def load_archived_weather(
    data_source: TrainingDataSource, station_indices: Indices, timestamps: Timestamps
) -> tuple[WeatherSeries, Mask]:
    """Look up the runs that were available to each case.

    Parameters
    ----------
    data_source : TrainingDataSource
    station_indices, timestamps : ndarray of int, shape (case,)

    Returns
    -------
    weather : WeatherSeries
    is_covered : ndarray of bool, shape (case,)
    """
    values = np.full((len(timestamps), len(WeatherVariable), len(_HOUR_OFFSETS)), np.nan, dtype=np.float32)
    if data_source.load_weather:
        timeline, loaded_until = WeatherTimeline([], Positions.from_stations(data_source.stations), PAST_HOURS), 0
        for timestamp in np.unique(timestamps).tolist():
            if timestamp > loaded_until:
                loaded_until = timestamp + _ARCHIVE_CHUNK_S
                timeline.replace_runs(data_source.load_weather(timestamp, loaded_until))
            rows = timestamps == timestamp
            values[rows] = timeline.get_weather(timestamp).values[station_indices[rows]]
    weather = WeatherSeries((timestamps // HOUR - PAST_HOURS) * HOUR, values)
    return weather, count_covered_hours(weather, timestamps) > 0
