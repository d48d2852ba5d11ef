"""Aggregate the summaries of the surrounding stations into each station's context vector.

All constants are empirical. Stored models were trained on these kernels, so changing one invalidates those models.
"""

from collections.abc import Sequence

import numpy as np

from roadice.models.domain.arrays import Doubles, Floats, Indices
from roadice.models.domain.geo import compute_offsets_km, get_coordinates
from roadice.models.domain.station import Station
from roadice.models.features.neighbour_summary import ADVECTED_FIELD_COUNT, SummaryField, select_fresh_fields
from roadice.models.quality.neighbour_statistics import MAX_PEER_COUNT, MAX_PEER_DISTANCE_KM, MIN_PEER_COUNT

_MAX_NEIGHBOUR_DISTANCE_KM = 300
# In a dense network a station uses its nearest neighbours and a sample of the rest, so that the cost stays linear.
_NEAREST_NEIGHBOUR_COUNT, _SAMPLED_NEIGHBOUR_COUNT = 48, 48

# Two radial kernels give the local and the regional mean.
RADIAL_KERNEL_COUNT = 2
_LOCAL_SCALE_KM, _REGIONAL_SCALE_KM = 20, 110
# A sector kernel is a von Mises function of the bearing times a Gaussian of the logarithm of the distance.
_SECTOR_RADII_KM = (45, 130)
_SECTOR_BEARINGS_RAD = np.radians(np.arange(0, 360, 60))
_SECTOR_CONCENTRATION = 2.5
_SECTOR_LOG_WIDTH = 0.5  # twice the Gaussian's variance
_SECTOR_DISTANCE_OFFSET_KM = 1  # keeps the logarithm finite for stations at one position
_SECTOR_PRIOR_WEIGHT = 0.3  # shrinks a sector with few stations toward the local mean
_SECTOR_UNIT_VECTORS = np.stack([np.sin(_SECTOR_BEARINGS_RAD), np.cos(_SECTOR_BEARINGS_RAD)]).astype(np.float32)
_KERNEL_COUNT = RADIAL_KERNEL_COUNT + len(_SECTOR_RADII_KM) * len(_SECTOR_BEARINGS_RAD)
_WIND_SOFTENING_MS = 1  # added to the speed that normalises the wind vector, so that it shrinks to 0 in a calm
_LEFT_ROTATION_SIGNS = np.array([-1, 1], dtype=np.float32)

# The layout of a context vector. It starts with the local and then the regional mean of each SummaryField.
RADIAL_COLUMNS = slice(0, RADIAL_KERNEL_COUNT * len(SummaryField))
# Then come the advected fields upwind (near and far), downwind, and to the wind's left minus its right. Directions are
# relative to the wind, because with compass directions a model overfits the tracks of the few fronts in its data.
_DIRECTION_COUNT = 4
DIRECTIONAL_COLUMNS = slice(RADIAL_COLUMNS.stop, RADIAL_COLUMNS.stop + _DIRECTION_COUNT * ADVECTED_FIELD_COUNT)
# Last come the median and the median absolute deviation of these fields over the station's peers.
_MEDIAN_FIELDS = np.array([SummaryField.AIR, SummaryField.SURFACE, SummaryField.SURFACE_OVER_AIR])
MEDIAN_COLUMNS = slice(DIRECTIONAL_COLUMNS.stop, DIRECTIONAL_COLUMNS.stop + len(_MEDIAN_FIELDS))
MEDIAN_SURFACE_OVER_AIR_COLUMN = MEDIAN_COLUMNS.stop - 1
SPREAD_COLUMNS = slice(MEDIAN_COLUMNS.stop, MEDIAN_COLUMNS.stop + len(_MEDIAN_FIELDS))
CONTEXT_SIZE = SPREAD_COLUMNS.stop

# A temperature or wind field is clipped to the range of the station's peers plus the first margin, and dropped beyond
# the second, in °C or m/s. So one faulty sensor cannot outweigh the healthy ones. Signs of a hazard are never limited.
_CLIP_MARGIN, _DROP_MARGIN = 1.5, 4
_HAZARD_FIELDS = (
    *range(SummaryField.RAINING, SummaryField.HAZE + 1),
    *range(SummaryField.PRECIP_RATE, SummaryField.WIND),
)
_LIMITED_FIELDS = np.array([field for field in SummaryField if field not in _HAZARD_FIELDS])
# Where no peer has a field, a difference may show any cooling, but no more warming than the margin.
_ABSOLUTE_FIELDS = (SummaryField.AIR, SummaryField.DEW, SummaryField.SURFACE)
_DEFAULT_PEER_MAXIMA = np.where(np.isin(_LIMITED_FIELDS, _ABSOLUTE_FIELDS), np.nan, 0).astype(np.float32)
_BATCH_STATION_COUNT = 256  # amortises NumPy's overhead, and bounds the memory


class Neighbourhood:
    """The spatial weights with which each station averages the summaries of the others.

    Parameters
    ----------
    stations
        The network, in the order of every station axis. A station with `has_position=False` has no neighbours and is
        no station's neighbour.
    """

    def __init__(self, stations: Sequence[Station]) -> None:
        latitudes, longitudes = get_coordinates(stations)
        max_count = min(len(stations), _NEAREST_NEIGHBOUR_COUNT + _SAMPLED_NEIGHBOUR_COUNT)
        self._neighbours = np.zeros((len(stations), max_count), dtype=np.intp)
        self._weights = np.zeros((len(stations), _KERNEL_COUNT, max_count), dtype=np.float32)
        self._peers = np.full((len(stations), MAX_PEER_COUNT), len(stations))  # padded with the index of an empty row
        for index, station in enumerate(stations):
            if not station.has_position:
                continue
            east_km, north_km = compute_offsets_km(station, latitudes, longitudes)
            distances_km = np.hypot(east_km, north_km)
            distances_km[index] = np.inf
            neighbours = np.flatnonzero(distances_km <= _MAX_NEIGHBOUR_DISTANCE_KM)
            neighbours = neighbours[
                np.lexsort((longitudes[neighbours], latitudes[neighbours], distances_km[neighbours]))
            ]
            nearest = neighbours[:MAX_PEER_COUNT]
            peers = nearest[distances_km[nearest] <= MAX_PEER_DISTANCE_KM]
            self._peers[index, : len(peers)] = peers
            if len(neighbours) > max_count:
                sampled = np.linspace(_NEAREST_NEIGHBOUR_COUNT, len(neighbours) - 1, _SAMPLED_NEIGHBOUR_COUNT)
                neighbours = neighbours[np.r_[:_NEAREST_NEIGHBOUR_COUNT, sampled.astype(np.intp)]]
            self._neighbours[index, : len(neighbours)] = neighbours
            self._weights[index, :, : len(neighbours)] = _compute_kernels(east_km[neighbours], north_km[neighbours])

    def compute_current_context(
        self, summaries: Doubles, now: int, station_indices: Sequence[int] | Indices | None = None
    ) -> Floats:
        """Compute the context of stations at one timestamp.

        Parameters
        ----------
        summaries
            Shape [station, SUMMARY_SIZE]: the latest summary of every station, NaN where there is none.
        now
            In seconds since 1970.
        station_indices
            The stations to compute. None selects all.

        Returns
        -------
        Floats
            Shape [selected station, CONTEXT_SIZE]. NaN where too few neighbours have a fresh value.
        """
        fields = self.limit_outliers(select_fresh_fields(summaries[:, None], np.array([now])))
        indices = np.arange(len(summaries)) if station_indices is None else np.asarray(station_indices, dtype=np.intp)
        batches = np.split(indices, range(_BATCH_STATION_COUNT, len(indices), _BATCH_STATION_COUNT))
        return np.concatenate([self.compute_context_series(fields, batch)[:, 0] for batch in batches])

    def limit_outliers(self, fields: Floats) -> Floats:
        """Clip or drop each station's fields where they lie outside the range of its peers'.

        Parameters
        ----------
        fields
            Shape [station, time, SummaryField], from `select_fresh_fields`.

        Returns
        -------
        Floats
            Shape [station + 1, time, 2 * SummaryField]: each value or 0, then 1 where it is known and 0 where not.
            Nothing is known in the last row, which serves the padding of the peer indices.
        """
        fields = np.concatenate([fields, np.full((1, *fields.shape[1:]), np.nan, dtype=np.float32)])
        padded_values = fields[..., _LIMITED_FIELDS]
        values = padded_values[:-1]
        peer_min, peer_max = np.full_like(values, np.nan), np.full_like(values, np.nan)
        peer_count = np.zeros(values.shape, dtype=np.int8)
        for peer_indices in self._peers.T:
            peer_values = padded_values[peer_indices]
            peer_count += ~np.isnan(peer_values)
            np.fmin(peer_min, peer_values, out=peer_min)
            np.fmax(peer_max, peer_values, out=peer_max)
        is_dropped = (values < peer_min - _DROP_MARGIN) | (values > peer_max + _DROP_MARGIN)
        is_dropped &= peer_count >= MIN_PEER_COUNT
        upper_limit = np.where(np.isnan(peer_max), _DEFAULT_PEER_MAXIMA, peer_max) + _CLIP_MARGIN
        clipped = np.fmin(np.fmax(values, peer_min - _CLIP_MARGIN), upper_limit)
        fields[:-1, :, _LIMITED_FIELDS] = np.where(is_dropped | np.isnan(values), np.nan, clipped)
        is_known = ~np.isnan(fields)
        return np.concatenate([np.where(is_known, fields, 0), is_known], axis=-1, dtype=np.float32)

    def compute_context_series(self, fields: Floats, station_indices: Sequence[int] | Indices) -> Floats:
        """Compute the context of stations at several timestamps.

        Parameters
        ----------
        fields
            Shape [station + 1, time, 2 * SummaryField], from `limit_outliers`.
        station_indices
            The stations to compute.

        Returns
        -------
        Floats
            Shape [selected station, time, CONTEXT_SIZE]. NaN where too few neighbours have a fresh value.
        """
        time_count, field_count = fields.shape[1], len(SummaryField)
        neighbours, weights = self._neighbours[station_indices], self._weights[station_indices]
        neighbour_fields = fields[neighbours].reshape(*neighbours.shape, time_count * 2 * field_count)
        sums = (weights @ neighbour_fields).reshape(*weights.shape[:2], time_count, 2, field_count)
        value_sums, weight_sums = sums[..., 0, :], sums[..., 1, :]

        radial_weights = weight_sums[:, :RADIAL_KERNEL_COUNT]
        means = value_sums[:, :RADIAL_KERNEL_COUNT] / np.where(radial_weights > 0, radial_weights, np.nan)
        local_means, regional_means = means[:, 0], means[:, 1]

        sector_sums = value_sums[:, RADIAL_KERNEL_COUNT:, :, :ADVECTED_FIELD_COUNT]
        sector_weights = weight_sums[:, RADIAL_KERNEL_COUNT:, :, :ADVECTED_FIELD_COUNT]
        anomaly_sums = sector_sums - sector_weights * local_means[:, None, :, :ADVECTED_FIELD_COUNT]
        wind_ms = np.nan_to_num(regional_means[..., SummaryField.WIND_EAST : SummaryField.WIND_NORTH + 1])
        directional = _project_onto_wind(anomaly_sums / (sector_weights + _SECTOR_PRIOR_WEIGHT), wind_ms)

        peer_fields = fields[self._peers[station_indices]].transpose(0, 2, 3, 1)
        peer_values = np.where(
            peer_fields[:, :, field_count + _MEDIAN_FIELDS], peer_fields[:, :, _MEDIAN_FIELDS], np.nan
        )
        medians = _compute_median(peer_values)
        spreads = _compute_median(np.abs(peer_values - medians[..., None]))
        return np.concatenate([local_means, regional_means, directional, medians, spreads], axis=-1)


def _project_onto_wind(sector_anomalies: Floats, wind_ms: Floats) -> Floats:
    """Return [station, time, DIRECTIONAL_COLUMNS].

    `sector_anomalies` is [station, sector, time, advected field]: each sector's mean minus the local mean.
    `wind_ms` is [station, time, east and north].
    """
    bearing_count = len(_SECTOR_BEARINGS_RAD)
    near = sector_anomalies[:, :bearing_count].transpose(0, 2, 1, 3)
    far = sector_anomalies[:, bearing_count:].transpose(0, 2, 1, 3)
    direction = wind_ms / (np.hypot(wind_ms[..., :1], wind_ms[..., 1:]) + _WIND_SOFTENING_MS)
    along = direction @ _SECTOR_UNIT_VECTORS
    across = (direction[..., ::-1] * _LEFT_ROTATION_SIGNS) @ _SECTOR_UNIT_VECTORS
    upwind = np.maximum(-along, 0)[..., None, :]
    downwind_and_across = np.stack([np.maximum(along, 0), across], axis=-2)
    projections = np.concatenate([upwind @ near, upwind @ far, downwind_and_across @ (near + far)], axis=-2)
    return projections.reshape(*wind_ms.shape[:2], _DIRECTION_COUNT * ADVECTED_FIELD_COUNT)


def _compute_median(values: Floats) -> Floats:
    """Return the median along the last axis, ignoring NaN; NaN from fewer than MIN_PEER_COUNT values."""
    count = (~np.isnan(values)).sum(axis=-1, keepdims=True)
    middle_ranks = np.concatenate([(count - 1) // 2, count // 2], axis=-1)
    middle_values = np.take_along_axis(np.sort(values), middle_ranks, axis=-1)
    return np.where(count[..., 0] >= MIN_PEER_COUNT, middle_values.mean(axis=-1), np.float32(np.nan))


def _compute_kernels(east_km: Doubles, north_km: Doubles) -> Doubles:
    """Return the weights [kernel, neighbour] of neighbours at these offsets: the radial kernels, then the sectors."""
    distances_km = np.hypot(east_km, north_km)
    angles_rad = np.arctan2(east_km, north_km) - _SECTOR_BEARINGS_RAD[:, None]
    angular_weights = np.exp(_SECTOR_CONCENTRATION * (np.cos(angles_rad) - 1))
    log_ratios = [np.log((distances_km + _SECTOR_DISTANCE_OFFSET_KM) / radius_km) for radius_km in _SECTOR_RADII_KM]
    sector_weights = [angular_weights * np.exp(-(log_ratio**2) / _SECTOR_LOG_WIDTH) for log_ratio in log_ratios]
    local_weights = 1 / (1 + (distances_km / _LOCAL_SCALE_KM) ** 2) ** 2
    regional_weights = np.exp(-((distances_km / _REGIONAL_SCALE_KM) ** 2))
    return np.vstack([local_weights, regional_weights, *sector_weights])
