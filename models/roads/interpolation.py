"""Estimates the temperature and the probabilities between stations, by robust regression kriging.

Each batch cross-validates the stations against each other. The residuals give the lapse rate, the difference between
bridges and roads, each station's reliability and the width of the interval, so all four follow the present weather.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from roadice.models.domain.arrays import Doubles, Floats, Mask
from roadice.models.domain.forecast import Event
from roadice.models.domain.station import Station, Structure
from roadice.models.roads.alignment import get_station_points
from roadice.models.roads.corrections import shift_probabilities
from roadice.models.roads.kriging import NearestStations, Weights, find_neighbours
from roadice.models.roads.station_fields import MEDIAN_INDEX, PointFields

# Fitted to withheld stations in Lithuania, 22 November 2021 to 9 January 2022.
TEMPERATURE_NUGGET_KM = 40
PROBABILITY_NUGGET_KM = 100
_OUTLIER_PENALTY = 0.5  # the growth of a station's nugget with its squared, standardised residual
_PROBABILITY_OUTLIER_PENALTY = 3  # the same, with the squared residual of its probability of a slippery road
_FORECAST_SPREAD_FACTOR = 0.95  # a mean of forecasts errs less than one does
_PRIOR_HALF_WIDTH_C_PER_ROOT_KM = 0.1  # of the 80% interval of the interpolation's error
_PRIOR_STATION_COUNT = 5  # a network with fewer stations than this relies mainly on that prior
# Assumptions, which the network's own stations override where they differ in height or structure. The order is that
# of `_compute_differences`: °C per km of height, and °C of a bridge deck relative to the road.
_PRIOR_COEFFICIENTS = np.array([-5.0, -1.0])
_PRIOR_COEFFICIENT_SDS = np.array([3.0, 0.7])
_MAX_BRIDGE_WARMING_C = 3
_OFFSET_RELATIVE_SD = 0.5  # a surveyed offset holds on a clear, calm night, and is smaller otherwise
_RESIDUAL_SD_C = 0.8
_TEMPERATURE_TEST_LEADS_MIN, _PROBABILITY_TEST_LEAD_MIN = (0, 60, 120), 360  # at which outliers are found
_MAD_TO_SD = 1.48
_MIN_RESIDUAL_SD_C = 0.2
_HALF_WIDTH_SDS = 1.2816  # of an 80% interval


@dataclass(frozen=True, eq=False)
class Sites:
    """What distinguishes some stations or sections from their surroundings."""

    points: Doubles  # [site, 3]
    height_m: Doubles  # NaN if unknown
    is_bridge: Mask
    offset_c: Doubles

    def select_rows(self, rows: slice) -> Sites:
        """Return some of the sites.

        Parameters
        ----------
        rows : slice

        Returns
        -------
        Sites
        """
        return Sites(*(values[rows] for values in vars(self).values()))


@dataclass(frozen=True, eq=False)
class Estimate:
    """The result of `Interpolator.estimate_fields`."""

    fields: PointFields
    weights: Weights  # those of the probabilities
    shift_c: Floats  # [target, lead]: the correction for height, structure and offset that the probabilities have had


def describe_stations(stations: Sequence[Station]) -> Sites:
    """Return the sites of stations, without offsets.

    Parameters
    ----------
    stations : sequence of Station
        Each has a position.

    Returns
    -------
    Sites
    """
    heights_m = np.array([station.height_m for station in stations], dtype=np.float64)
    is_bridge = np.array([station.structure is Structure.BRIDGE for station in stations], dtype=bool)
    return Sites(get_station_points(stations), heights_m, is_bridge, np.zeros(len(stations)))


class Interpolator:
    """Estimates the stations' fields at other positions, after cross-validating the stations once.

    Parameters
    ----------
    stations : Sites
        At least one.
    fields : PointFields
        At the stations. The first lead is the present.
    max_distance_km : float
        A target is NaN if every station is further away. Stations within twice this distance get weight.
    wetness : ndarray, shape (station, lead), optional
        The result of `corrections.compute_wetness`. Unknown by default.
    """

    def __init__(
        self, stations: Sites, fields: PointFields, max_distance_km: float, wetness: Floats | None = None
    ) -> None:
        self._stations, self._fields, self._max_distance_km = stations, fields, max_distance_km
        self._wetness = np.full_like(fields.probability[:, 0], np.nan) if wetness is None else wetness
        self._tree = KDTree(stations.points)
        neighbourhood = find_neighbours(self._tree, None, 2 * max_distance_km)
        self._fit = _cross_validate(stations, fields, neighbourhood)
        self._probability_nugget_factors = _penalise_outliers(fields, neighbourhood)

    def estimate_fields(self, targets: Sites) -> Estimate:
        """Estimate the fields at some positions.

        Parameters
        ----------
        targets : Sites

        Returns
        -------
        Estimate
        """
        stations, fields, fit = self._stations, self._fields, self._fit
        neighbourhood = find_neighbours(self._tree, targets.points, 2 * self._max_distance_km)
        is_in_range = neighbourhood.distances_km[:, :1] <= self._max_distance_km

        def solve_weights(nugget_km: float, nugget_factors: Doubles) -> Weights:
            weights = neighbourhood.solve_weights(nugget_km, nugget_factors).blend_local_stations()
            return replace(weights, values=weights.values * is_in_range)

        temperature_weights = solve_weights(TEMPERATURE_NUGGET_KM, fit.nugget_factors)
        surface_temp_c = _estimate_temperature(stations, fields.surface_temp_c, targets, temperature_weights, fit)
        weights = solve_weights(PROBABILITY_NUGGET_KM, self._probability_nugget_factors)
        probability, hourly_probability = map(weights.compute_mean, (fields.probability, fields.hourly_probability))
        result = PointFields(surface_temp_c, probability, hourly_probability, fields.leads_min)
        shift_c = fit.compute_shift_c(_compute_differences(stations, targets, weights))
        shift_probabilities(result, shift_c, weights.compute_mean(self._wetness))
        return Estimate(result, weights, shift_c)


@dataclass(frozen=True, eq=False)
class _NetworkFit:
    coefficients: Doubles  # [2, lead]
    coefficient_sds: Doubles  # [2, lead]
    nugget_factors: Doubles  # [station]
    half_width_c_per_root_km: Doubles  # [lead]

    def compute_shift_c(self, differences: Doubles) -> Floats:
        shift_c = differences[:, :2] @ self.coefficients + differences[:, 2:]
        return shift_c.astype(np.float32)


def _compute_differences(stations: Sites, targets: Sites, weights: Weights) -> Doubles:
    """Return [target, 3]: height in km, being a bridge, and offset, each minus the neighbours' mean; 0 if unknown."""
    station_values, target_values = (
        np.column_stack([sites.height_m / 1000, sites.is_bridge, sites.offset_c]) for sites in (stations, targets)
    )
    return np.nan_to_num(target_values - weights.compute_mean(station_values.astype(np.float32)))


def _penalise_outliers(fields: PointFields, neighbourhood: NearestStations) -> Doubles:
    """Return nugget factors that limit the range of a station whose probability is unlike its neighbours'."""
    probability = fields.probability[:, Event.SLIPPERY, np.abs(fields.leads_min - _PROBABILITY_TEST_LEAD_MIN).argmin()]
    residuals = probability - neighbourhood.solve_weights(PROBABILITY_NUGGET_KM).compute_mean(probability)
    return 1 + _PROBABILITY_OUTLIER_PENALTY * np.nan_to_num(residuals).astype(np.float64) ** 2


def _cross_validate(stations: Sites, fields: PointFields, neighbourhood: NearestStations) -> _NetworkFit:
    medians_c, weights = fields.surface_temp_c[:, MEDIAN_INDEX], neighbourhood.solve_weights(TEMPERATURE_NUGGET_KM)
    differences = _compute_differences(stations, stations, weights)
    covariates = differences[:, :2]
    residuals_c = medians_c - weights.compute_mean(medians_c) - differences[:, 2:]
    residuals_c -= (covariates @ _PRIOR_COEFFICIENTS)[:, None]
    is_known = ~np.isnan(residuals_c)

    # Bayesian linear regression for each lead.
    precision = np.einsum("sl,si,sj->lij", is_known, covariates, covariates) / _RESIDUAL_SD_C**2
    covariance = np.linalg.inv(precision + np.diag(_PRIOR_COEFFICIENT_SDS**-2))
    updates = np.matvec(covariance, np.nan_to_num(residuals_c).T @ covariates / _RESIDUAL_SD_C**2).T
    residuals_c -= covariates @ updates
    coefficients = _PRIOR_COEFFICIENTS[:, None] + updates
    coefficients[1] = coefficients[1].clip(max=_MAX_BRIDGE_WARMING_C)
    # Each bridge and each slope differs from the mean one, however well that is known.
    coefficient_sds = np.sqrt(covariance.diagonal(axis1=1, axis2=2) + (_PRIOR_COEFFICIENT_SDS / 2) ** 2).T

    # Sorting puts NaN last, so that each lead's quantile is found at its own count.
    counts = is_known.sum(axis=0)
    scaled = np.sort(np.abs(residuals_c) / np.sqrt(weights.variance_km)[:, None], axis=0)
    observed = np.nan_to_num(scaled[(0.8 * counts).astype(np.intp), np.arange(len(counts))])
    variance = counts * observed**2 + _PRIOR_STATION_COUNT * _PRIOR_HALF_WIDTH_C_PER_ROOT_KM**2
    half_width = np.sqrt(variance / (counts + _PRIOR_STATION_COUNT))

    errors_c = np.abs(residuals_c[:, np.isin(fields.leads_min, _TEMPERATURE_TEST_LEADS_MIN)].mean(axis=1))
    nugget_factors = np.ones(len(errors_c))
    if (has_error := ~np.isnan(errors_c)).any():
        sd_c = max(_MAD_TO_SD * float(np.median(errors_c[has_error])), _MIN_RESIDUAL_SD_C)
        nugget_factors[has_error] = (1 + _OUTLIER_PENALTY * (errors_c[has_error] / sd_c) ** 2) / (1 + _OUTLIER_PENALTY)
    return _NetworkFit(coefficients, coefficient_sds, nugget_factors, half_width)


def _estimate_temperature(
    stations: Sites, surface_temp_c: Floats, targets: Sites, weights: Weights, fit: _NetworkFit
) -> Floats:
    """Return the quantiles. The interval combines the errors of the forecasts, the interpolation and the shift."""
    quantiles_c = weights.compute_mean(surface_temp_c)
    differences = _compute_differences(stations, targets, weights)
    shift_variance = differences[:, :2] ** 2 @ fit.coefficient_sds**2 + (_OFFSET_RELATIVE_SD * differences[:, 2:]) ** 2
    added = np.outer(weights.variance_km, fit.half_width_c_per_root_km**2) + _HALF_WIDTH_SDS**2 * shift_variance
    own_share = weights.values.max(axis=1, keepdims=True)
    spread_factor = _FORECAST_SPREAD_FACTOR + (1 - _FORECAST_SPREAD_FACTOR) * own_share**2
    medians_c = quantiles_c[:, MEDIAN_INDEX].copy()
    for index, sign in ((0, -1), (-1, 1)):
        spread_c = spread_factor * (quantiles_c[:, index] - medians_c)
        quantiles_c[:, index] = medians_c + sign * np.sqrt(spread_c**2 + added)
    quantiles_c += fit.compute_shift_c(differences)[:, None]
    return quantiles_c
