"""Statistics of each temperature sensor against its station's peers, in blocks of hours: the input of the audit.

Only dark hours count, since sun and shade make roads differ by far more than any drift. The terms used here:

peers
    The nearest other stations.
departure
    A sensor's value minus the trimmed mean of its peers' values.
contrast
    A station's road temperature minus its air temperature.
paired sensor
    The sensor of the same station that weather moves in the same direction: the air sensor for a road or dew point
    sensor, and the road sensor for the air sensor.

Unless a comment gives a source, the constants are empirical. They were chosen on the Lithuanian network and on
simulated mountains (docs/sensor-health.md).
"""

from collections.abc import Sequence
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from roadice.models.domain.arrays import HOUR, Floats, Indices, Mask
from roadice.models.domain.geo import compute_distances_km, get_coordinates
from roadice.models.domain.readings import SURFACE_TEMPS, Quantity
from roadice.models.domain.station import Station
from roadice.models.physics.solar import compute_elevation_sine
from roadice.models.quality.checks import CleanedReadings, QualityFlag

AUDIT_BLOCK_S = 3 * HOUR
TEMPERATURE_SENSORS = (*tuple(Quantity)[SURFACE_TEMPS], Quantity.AIR_TEMP_C, Quantity.DEW_POINT_C)
_INPUT_QUANTITIES = (*TEMPERATURE_SENSORS, Quantity.WIND_SPEED_MS)
# Indices into _INPUT_QUANTITIES.
AIR_COLUMN = _INPUT_QUANTITIES.index(Quantity.AIR_TEMP_C)
_DEW_COLUMN = _INPUT_QUANTITIES.index(Quantity.DEW_POINT_C)
_WIND_COLUMN = _INPUT_QUANTITIES.index(Quantity.WIND_SPEED_MS)
_ROAD_SENSOR_COUNT = AIR_COLUMN
_ROAD_COLUMNS = slice(_ROAD_SENSOR_COUNT)

MAX_PEER_COUNT, MIN_PEER_COUNT, MAX_PEER_DISTANCE_KM = 8, 3, 150
# Indexed by flag. A value that is only inconsistent with other sensors is kept, so that it can open an outage that
# also covers the daylight hours.
_IS_DISCARDED = np.isin(
    np.arange(max(QualityFlag) + 1),
    (QualityFlag.SUSPECT, QualityFlag.RANGE, QualityFlag.SPIKE, QualityFlag.STUCK, QualityFlag.ECHO),
)
_MAX_DARK_ELEVATION_SINE = 0.05  # about 3° of solar elevation


def expand_to_sensors(*, road: float, air: float, dew: float) -> list[float]:
    """Repeat the road's value of a parameter for each road sensor.

    Parameters
    ----------
    road, air, dew
        The parameter's value for a road, an air and a dew point sensor, in any one unit.

    Returns
    -------
    list of float
        One value for each of TEMPERATURE_SENSORS.
    """
    return [*[road] * _ROAD_SENSOR_COUNT, air, dew]


# The typical and the largest ratio of a sensor's departure to its paired sensor's, when weather causes both.
# The ground damps a road's response, so a road moves by less than the air, and the air by up to twice the road.
TYPICAL_RESPONSE = np.array(expand_to_sensors(road=0.5, air=0, dew=0.5), dtype=np.float32)
MAX_RESPONSE = np.array(expand_to_sensors(road=1, air=2, dew=1), dtype=np.float32)

# An hour's weight is _WEIGHT_SCALE / (_MIN_SPREAD_C + spread)², which is about 1 in a typical hour in flat country.
_WEIGHT_SCALE, _MIN_SPREAD_C = 0.5, 0.3
_DEFAULT_SPREAD_C = 0.7  # with too few peers to measure it
# The unexplained departure of an outlier. A dry layer of air moves the dew point alone.
_OUTLIER_LIMITS_C = np.array(expand_to_sensors(road=7, air=7, dew=10), dtype=np.float32)
_UNPAIRED_OUTLIER_LIMIT_C = 12
_OUTLIER_LIMIT_SPREADS = 6  # in multiples of the spread of the peers: about 4 standard deviations
_INLIER_LIMIT_C = 4

# In a well-mixed hour the peers' contrasts are small and similar, so sites differ least.
_MAX_MIXED_CONTRAST_C, _MAX_MIXED_SPREAD_C = 3, 0.7
_MIN_MIXED_WIND_MS = 1  # in less wind a station may lie in a local cold pool
_LAPSE_RATE_C_PER_M = 0.0065  # of the International Standard Atmosphere


class Statistic(IntEnum):
    """A sum over a block's dark hours, so that blocks add up to longer periods. Temperatures are in °C."""

    HOURS = 0
    # Weighted by how well the peers agree. A name with two terms is the sum of their product.
    WEIGHT = 1
    CONTRAST = 2  # at the peers; the departures of bridges and hollows grow with it
    CONTRAST_SQUARED = 3
    DEPARTURE = 4
    DEPARTURE_SQUARED = 5
    DEPARTURE_CONTRAST = 6
    PAIRED = 7  # the paired sensor's departure; 0 where it has none
    PAIRED_SQUARED = 8
    PAIRED_CONTRAST = 9
    PAIRED_DEPARTURE = 10
    PAIRED_WEIGHT = 11  # of the hours in which the paired sensor has a departure
    # Unweighted.
    OUTLIER_HOURS = 12
    INLIER_HOURS = 13
    UNEXPLAINED = 14  # the part of the departure that the paired sensor does not explain
    UNEXPLAINED_SQUARED = 15
    SPREAD = 16  # the trimmed mean absolute deviation of the peers
    # Unweighted, over well-mixed hours, for road sensors only.
    MIXED_HOURS = 17
    MIXED_EXCESS = 18  # the sensor's contrast minus the peers'
    MIXED_DEPARTURE = 19  # corrected for height, where heights are known


def compute_hourly_means(cleaned: CleanedReadings, start: int, end: int) -> Floats:
    """Compute one station's hourly mean temperatures and wind speed.

    Parameters
    ----------
    cleaned
        The station's readings and flags.
    start, end
        In seconds since 1970, a whole number of hours apart. Each hour excludes its start and includes its end.

    Returns
    -------
    Floats
        Shape [hour, TEMPERATURE_SENSORS and wind speed], in °C and m/s. NaN for an hour without a value.
    """
    column_count = len(_INPUT_QUANTITIES)
    rows = slice(*cleaned.raw.times.searchsorted([start, end], side="right"))
    is_discarded = _IS_DISCARDED[cleaned.flags[rows, _INPUT_QUANTITIES]]
    values = np.where(is_discarded, np.nan, cleaned.raw.values[rows, _INPUT_QUANTITIES])
    is_known = ~np.isnan(values)
    hour_indices = (cleaned.raw.times[rows, None] - start - 1) // HOUR
    cell_indices = (hour_indices * column_count + np.arange(column_count))[is_known]
    cell_count = (end - start) // HOUR * column_count
    counts = np.bincount(cell_indices, minlength=cell_count)
    means = np.bincount(cell_indices, values[is_known], cell_count) / np.where(counts, counts, np.nan)
    return np.asarray(means.reshape(-1, column_count), dtype=np.float32)


def find_nearest_peers(
    stations: Sequence[Station], max_count: int = MAX_PEER_COUNT, max_distance_km: float = MAX_PEER_DISTANCE_KM
) -> Indices:
    """Find each station's peers: up to `max_count` nearest stations within `max_distance_km`.

    Parameters
    ----------
    stations
        The network. A station with `has_position=False` has no peers and is no station's peer.
    max_count, max_distance_km
        By default, those of the quality checks.

    Returns
    -------
    Indices
        Shape [station, max_count]: indices into `stations`, nearest first, padded with ``len(stations)``.
    """
    latitudes, longitudes = get_coordinates(stations)
    peers = np.full((len(stations), max_count), len(stations), dtype=np.intp)
    for index, station in enumerate(stations):
        distances_km = compute_distances_km(station, latitudes, longitudes)
        distances_km[index] = np.inf
        candidates = np.flatnonzero((distances_km <= max_distance_km) & station.has_position)
        nearest = candidates[np.argsort(distances_km[candidates], kind="stable")[:max_count]]
        peers[index, : len(nearest)] = nearest
    return peers


def gather_peers[T: np.generic](values: NDArray[T], peers: Indices, fill_value: float = np.nan) -> NDArray[T]:
    """Look up each station's peers in an array.

    Parameters
    ----------
    values
        Shape [station, ...], in any unit.
    peers
        Shape [station, peer], from `find_nearest_peers`.
    fill_value
        The result for the padding in `peers`.

    Returns
    -------
    NDArray
        Shape [station, peer, ...].
    """
    return np.concatenate([values, np.full_like(values[:1], fill_value)])[peers]


def subtract_explained_departure[F: np.floating](departure_c: NDArray[F], max_explained_c: NDArray[F]) -> NDArray[F]:
    """Remove the part of a departure that the paired sensor's departure explains.

    A valley or a summit moves all of a station's sensors in one direction, whereas a fault moves one sensor.

    Parameters
    ----------
    departure_c
        Any shape, in °C.
    max_explained_c
        The same shape, in °C: the largest departure that is explained, with its sign. NaN explains nothing.

    Returns
    -------
    NDArray
        The same shape, in °C: the signed distance of `departure_c` from the interval from 0 to `max_explained_c`.
    """
    return np.asarray(departure_c - departure_c.clip(np.fmin(max_explained_c, 0), np.fmax(max_explained_c, 0)))


def compute_neighbour_statistics(
    stations: Sequence[Station], peers: Indices, hourly_means: Floats, start: int
) -> Floats:
    """Compare each station's temperature sensors with its peers'.

    Parameters
    ----------
    stations
        The stations, in the order of the rows of `peers` and `hourly_means`.
    peers
        Shape [station, peer], from `find_nearest_peers`.
    hourly_means
        Shape [station, hour, TEMPERATURE_SENSORS and wind speed], in °C and m/s: each station's
        `compute_hourly_means`, over a whole number of blocks.
    start
        The start of the first hour, in seconds since 1970.

    Returns
    -------
    Floats
        Shape [block, station, TEMPERATURE_SENSORS, Statistic].
    """
    temps_c, is_calm = hourly_means[..., :_WIND_COLUMN], hourly_means[..., _WIND_COLUMN, None] < _MIN_MIXED_WIND_MS
    road_c, air_c = np.fmin.reduce(temps_c[..., _ROAD_COLUMNS], axis=-1), temps_c[..., AIR_COLUMN]
    peer_road_c, road_spread_c = _summarise_peers(road_c, peers)
    peer_air_c, air_spread_c = _summarise_peers(air_c, peers)
    peer_dew_c, dew_spread_c = _summarise_peers(temps_c[..., _DEW_COLUMN], peers)
    contrast_c, contrast_spread_c = _summarise_peers(road_c - air_c, peers)
    departure_c = temps_c - _stack_sensors(peer_road_c, peer_air_c, peer_dew_c)
    paired_c = _stack_sensors(air_c - peer_air_c, road_c - peer_road_c, air_c - peer_air_c)
    # Where the air is stratified, so is its moisture.
    terrain_spread_c = _stack_sensors(contrast_spread_c, air_spread_c, np.maximum(air_spread_c, dew_spread_c))

    # Without peers, two road sensors and the air sensor still form a majority against one of them.
    own_road_c = _compute_trimmed_mean(temps_c[..., :_DEW_COLUMN].transpose(0, 2, 1))
    expected_c = _stack_sensors(np.where(np.isnan(peer_road_c), own_road_c, peer_road_c), peer_air_c, peer_dew_c)
    unexplained_c = subtract_explained_departure(temps_c - expected_c, MAX_RESPONSE * paired_c)
    unpaired_spread_c = _stack_sensors(road_spread_c, air_spread_c, dew_spread_c)
    outlier_limit_c = np.where(
        np.isnan(paired_c),
        np.maximum(_UNPAIRED_OUTLIER_LIMIT_C, _OUTLIER_LIMIT_SPREADS * unpaired_spread_c),
        np.maximum(_OUTLIER_LIMITS_C, _OUTLIER_LIMIT_SPREADS * terrain_spread_c),
    )
    is_outlier, is_inlier = np.abs(unexplained_c) > outlier_limit_c, np.abs(unexplained_c) < _INLIER_LIMIT_C
    is_air_outlier = is_outlier[..., AIR_COLUMN]
    paired_c[_stack_sensors(is_air_outlier, is_outlier[..., _ROAD_COLUMNS].any(axis=-1), is_air_outlier)] = np.nan
    is_paired = ~np.isnan(paired_c)

    is_dark = _find_dark_hours(stations, start, temps_c.shape[1])[..., None]
    is_counted = is_dark & ~np.isnan(departure_c)
    # Under cloud and wind all stations agree, so such hours are the most informative.
    spread_c = _stack_sensors(contrast_spread_c, air_spread_c, dew_spread_c)
    weight = is_counted * (_WEIGHT_SCALE / (_MIN_SPREAD_C + spread_c) ** 2)

    are_peers_mixed = (np.abs(contrast_c) < _MAX_MIXED_CONTRAST_C) & (contrast_spread_c < _MAX_MIXED_SPREAD_C)
    is_mixed = is_counted & is_paired & ~is_calm & are_peers_mixed[..., None]
    is_mixed[..., AIR_COLUMN:] = False
    excess_c = temps_c - (air_c + contrast_c)[..., None]
    lapse_c = _LAPSE_RATE_C_PER_M * np.array([station.height_m for station in stations], dtype=np.float32)[:, None]
    corrected_c = temps_c + (lapse_c - _compute_trimmed_mean(gather_peers(road_c + lapse_c, peers)))[..., None]
    corrected_c = np.where(np.isnan(corrected_c), departure_c, corrected_c)

    contrast_c = np.nan_to_num(contrast_c)[..., None]
    departure_c, paired_c = np.nan_to_num(departure_c), np.nan_to_num(paired_c)
    unexplained_c = np.where(is_counted, unexplained_c, 0)
    hourly_terms = {
        Statistic.HOURS: is_counted,
        Statistic.WEIGHT: weight,
        Statistic.CONTRAST: weight * contrast_c,
        Statistic.CONTRAST_SQUARED: weight * contrast_c**2,
        Statistic.DEPARTURE: weight * departure_c,
        Statistic.DEPARTURE_SQUARED: weight * departure_c**2,
        Statistic.DEPARTURE_CONTRAST: weight * departure_c * contrast_c,
        Statistic.PAIRED: weight * paired_c,
        Statistic.PAIRED_SQUARED: weight * paired_c**2,
        Statistic.PAIRED_CONTRAST: weight * paired_c * contrast_c,
        Statistic.PAIRED_DEPARTURE: weight * paired_c * departure_c,
        Statistic.PAIRED_WEIGHT: weight * is_paired,
        Statistic.OUTLIER_HOURS: is_dark & is_outlier,
        Statistic.INLIER_HOURS: is_dark & is_inlier,
        Statistic.UNEXPLAINED: unexplained_c,
        Statistic.UNEXPLAINED_SQUARED: unexplained_c**2,
        Statistic.SPREAD: is_counted * terrain_spread_c,
        Statistic.MIXED_HOURS: is_mixed,
        Statistic.MIXED_EXCESS: np.where(is_mixed, excess_c, 0),
        Statistic.MIXED_DEPARTURE: np.where(is_mixed, corrected_c, 0),
    }
    block_hours = AUDIT_BLOCK_S // HOUR
    block_count = temps_c.shape[1] // block_hours
    sums = np.zeros((len(Statistic), len(stations), block_count, len(TEMPERATURE_SENSORS)), dtype=np.float32)
    for statistic, term in hourly_terms.items():
        for hour in range(block_hours):
            sums[statistic] += term[:, hour::block_hours]
    return sums.transpose(2, 1, 3, 0)


def _find_dark_hours(stations: Sequence[Station], start: int, hour_count: int) -> Mask:
    """Return, as [station, hour], whether it is dark in the middle of each hour from the timestamp `start`."""
    midpoints = start + HOUR // 2 + HOUR * np.arange(hour_count)
    sines = [compute_elevation_sine(midpoints, station.latitude, station.longitude) for station in stations]
    return np.array(sines) < _MAX_DARK_ELEVATION_SINE


def _summarise_peers(values_c: Floats, peers: Indices) -> tuple[Floats, Floats]:
    """Return the trimmed mean of `values_c` [station, hour] over each station's peers, and their spread around it."""
    peer_values_c = gather_peers(values_c, peers)
    mean_c = _compute_trimmed_mean(peer_values_c)
    spread_c = _compute_trimmed_mean(np.abs(peer_values_c - mean_c[:, None]))
    return mean_c, np.nan_to_num(spread_c, nan=_DEFAULT_SPREAD_C)


def _stack_sensors[T: np.generic](road: NDArray[T], air: NDArray[T], dew: NDArray[T]) -> NDArray[T]:
    """Stack arrays of shape [station, hour] to [station, hour, TEMPERATURE_SENSORS]."""
    return np.stack([*[road] * _ROAD_SENSOR_COUNT, air, dew], axis=-1)


def _compute_trimmed_mean(values: Floats) -> Floats:
    """Return the mean of the middle half along axis 1, ignoring NaN; NaN from fewer than MIN_PEER_COUNT values."""
    sorted_values = np.sort(values, axis=1)
    count = (~np.isnan(sorted_values)).sum(axis=1, keepdims=True)
    rank, trim_count = np.arange(values.shape[1])[:, None], (count + 1) // 4
    is_kept = (rank >= trim_count) & (rank < count - trim_count)
    kept_count = np.where(count >= MIN_PEER_COUNT, count - 2 * trim_count, np.nan)[:, 0]
    return np.asarray(np.where(is_kept, sorted_values, 0).sum(axis=1) / kept_count, dtype=np.float32)
