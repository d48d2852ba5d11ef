"""Compare each temperature sensor's recent departure from its peers with that of its own baseline period.

A shift is a fault only if it exceeds what each of three things explains: the station's other sensors, the sensor's
own scatter in the baseline, and the shifts at its peers. All constants are empirical. They were chosen on the
Lithuanian network and on simulated mountains (docs/sensor-health.md). `neighbour_statistics` defines the terms.
"""

from dataclasses import dataclass

import numpy as np

from roadice.models.domain.arrays import DAY, HOUR, Doubles, Floats, Mask
from roadice.models.quality.neighbour_statistics import (
    AIR_COLUMN,
    AUDIT_BLOCK_S,
    MAX_RESPONSE,
    TYPICAL_RESPONSE,
    Statistic,
    expand_to_sensors,
    subtract_explained_departure,
)
from roadice.models.quality.sensor_layout import SensorLayout

RECENT_BLOCK_COUNT = 36 * HOUR // AUDIT_BLOCK_S
_GAP_BLOCK_COUNT = 36 * HOUR // AUDIT_BLOCK_S  # keeps the beginning of a drift out of the baseline
_BASELINE_BLOCK_COUNT = 18 * DAY // AUDIT_BLOCK_S
WINDOW_BLOCK_COUNT = _BASELINE_BLOCK_COUNT + _GAP_BLOCK_COUNT + RECENT_BLOCK_COUNT
_MIN_RECENT_HOURS, _MIN_BASELINE_HOURS = 8, 40

_MIN_DRIFT_C, _MAX_RECOVERED_SHIFT_C = 1.2, 1.0
_MIN_COLD_DRIFT_C, _MAX_RECOVERED_COLD_SHIFT_C = 3, 2.5  # for a road that reads too cold, which errs on the safe side
# The sensor's own change, beyond what its paired sensor explains, must reach both of these.
_MIN_OWN_SHIFT_C, _MIN_OWN_SHIFT_RATIO = 1, 0.5

# The shift must exceed these multiples of, in turn: the standard deviation of both periods, that of the baseline, the
# recent spread of the peers, and the shift that two peers reach. Cold air pools locally, so its limits are wider.
_MIN_POOLED_SDS = np.array(expand_to_sensors(road=1.6, air=2, dew=2))
_MIN_BASELINE_SDS = np.array(expand_to_sensors(road=3, air=4, dew=4))
_MIN_PEER_SPREADS = np.array(expand_to_sensors(road=3, air=3, dew=4))
_MIN_SHARED_RATIOS = np.array(expand_to_sensors(road=2, air=3, dew=3))
_MIN_VARIANCE_C2 = 0.4  # added to the pooled variance, since a calm baseline understates it
_CONTRAST_CHANGE_VARIANCE_RATIO = 0.1  # of the squared change in the peers' contrast, also added to it
_WEATHER_SPELL_HOURS = 40  # dark hours in one spell of weather; a baseline of few spells understates the scatter
_MAX_SCATTER_FACTOR = 1.6  # the baseline's scatter raises the limit from the peers' spread by at most this factor

MIN_DECISIVE_HOURS = 2  # in one block: as an outlier to open an outage, or as an inlier to end it
_MIN_OUTLIER_SDS = 5  # in standard deviations of the baseline's single hours
_RIDGE_PENALTY = 10  # in weighted hours times °C²; it shrinks each slope to its prior
_MIN_PAIRED_WEIGHT_RATIO = 0.9  # of a period's weight, for the paired sensor to serve as a regressor


@dataclass(frozen=True)
class DriftResult:
    """The result of `measure_drift`. Each attribute has shape [sensor], and is NaN or False with too few hours.

    Attributes
    ----------
    baseline_bias_c, recent_bias_c
        The departure minus TYPICAL_RESPONSE times the paired sensor's, in each period, in °C.
    shift_c
        The recent departure minus what the baseline predicts for the recent weather, in °C.
    has_drifted
        The shift is a fault.
    is_outlier
        The last block is far from the peers, also relative to the sensor's own scatter.
    """

    baseline_bias_c: Doubles
    recent_bias_c: Doubles
    shift_c: Doubles
    has_drifted: Mask
    is_outlier: Mask

    def has_recovered(self, sensor_index: int, baseline_bias_c: float, *, is_road: bool) -> bool:
        """Decide whether a sensor that drifted has returned to its earlier bias.

        Parameters
        ----------
        sensor_index
            The sensor's index on the flat axis.
        baseline_bias_c
            The bias in °C that the outage recorded, for when the outage has outlasted the baseline period.
        is_road
            Whether it is a road sensor.

        Returns
        -------
        bool
            True if the outage can end.
        """
        recent_bias_c, shift_c = self.recent_bias_c[sensor_index], self.shift_c[sensor_index]
        if not np.isnan(shift_c):
            max_cold_shift_c = _MAX_RECOVERED_COLD_SHIFT_C if is_road else _MAX_RECOVERED_SHIFT_C
            return bool(-max_cold_shift_c < shift_c < _MAX_RECOVERED_SHIFT_C)
        # After weeks, a sensor that reads colder than before but agrees with its peers errs on the safe side, and was
        # as likely repaired as broken. One that reads warmer could hide ice, so its outage continues.
        is_safely_colder = -_MIN_DRIFT_C < recent_bias_c < baseline_bias_c
        return bool(is_safely_colder or abs(recent_bias_c - baseline_bias_c) < _MAX_RECOVERED_SHIFT_C)


def measure_drift(window: Floats, is_usable: Mask, is_in_outage: Mask, layout: SensorLayout) -> DriftResult:
    """Test every sensor for a drift and for a gross error.

    Parameters
    ----------
    window
        Shape [WINDOW_BLOCK_COUNT, sensor, Statistic], ending with the current block.
    is_usable
        Shape [WINDOW_BLOCK_COUNT, sensor]: False for blocks that a fault or a renewal makes unrepresentative.
    is_in_outage
        Shape [sensor]: True where an outage is open.
    layout
        Each sensor's type, paired sensor and peers.

    Returns
    -------
    DriftResult
        Each sensor's biases, shift and test results.
    """
    baseline = _PeriodMoments(window[:_BASELINE_BLOCK_COUNT], is_usable[:_BASELINE_BLOCK_COUNT], _MIN_BASELINE_HOURS)
    recent = _PeriodMoments(window[-RECENT_BLOCK_COUNT:], is_usable[-RECENT_BLOCK_COUNT:], _MIN_RECENT_HOURS)
    columns = layout.columns
    contrast_change_c, paired_change_c = recent.contrast_c - baseline.contrast_c, recent.paired_c - baseline.paired_c
    departure_change_c = recent.departure_c - baseline.departure_c

    is_healthy = is_usable.all(axis=0) & ~is_in_outage
    is_paired_healthy = layout.get_paired_values(is_healthy.astype(np.float64)) == 1
    # The road is no regressor for the air: where they diverge and either could be wrong, a road error matters more.
    uses_paired = is_paired_healthy & baseline.is_paired & recent.is_paired & (columns != AIR_COLUMN)
    contrast_slope, paired_slope = baseline.fit_slopes(TYPICAL_RESPONSE[columns], uses_paired)
    contrast_effect_c = contrast_slope * contrast_change_c
    shift_c = departure_change_c - contrast_effect_c - paired_slope * paired_change_c
    magnitude_c, sign = np.abs(shift_c), np.sign(shift_c)

    # A bias from weather fluctuates, whereas a drift is steady.
    baseline_variance = baseline.compute_residual_variance(contrast_slope, paired_slope)
    variance = _MIN_VARIANCE_C2 + baseline_variance + recent.compute_residual_variance(contrast_slope, paired_slope)
    # In a sudden cold spell the regression extrapolates beyond the baseline's weather.
    variance += _CONTRAST_CHANGE_VARIANCE_RATIO * contrast_change_c**2
    baseline_sd_c = np.sqrt(baseline_variance * (1 + _WEATHER_SPELL_HOURS / baseline.hour_count))
    spread_limit_c = _MIN_PEER_SPREADS[columns] * recent.spread_c
    limits_c = [
        _MIN_POOLED_SDS[columns] * np.sqrt(variance),
        # While the peers agree closely, scatter in the baseline is more likely the start of the drift itself.
        np.minimum(_MIN_BASELINE_SDS[columns] * baseline_sd_c, _MAX_SCATTER_FACTOR * spread_limit_c),
        spread_limit_c,
        _compute_shared_limit_c(shift_c, is_in_outage, layout),
    ]
    is_significant = magnitude_c > np.maximum.reduce(limits_c)
    is_significant &= np.minimum(magnitude_c, np.abs(shift_c + contrast_effect_c)) > _MIN_DRIFT_C

    # The sensor itself must have changed, and by more than its paired sensor's change explains.
    explained_c = MAX_RESPONSE[columns] * layout.get_paired_values(np.where(is_in_outage, np.nan, departure_change_c))
    own_shift_c = np.minimum(
        sign * subtract_explained_departure(departure_change_c, explained_c),
        sign * (departure_change_c - contrast_effect_c),
    )
    is_significant &= own_shift_c > np.maximum(_MIN_OWN_SHIFT_C, _MIN_OWN_SHIFT_RATIO * magnitude_c)

    baseline_bias_c = baseline.departure_c - TYPICAL_RESPONSE[columns] * baseline.paired_c
    recent_bias_c = recent.departure_c - TYPICAL_RESPONSE[columns] * recent.paired_c
    # A road sensor that falls to its peers' level was as likely repaired as broken.
    is_harmless = layout.is_road & (shift_c < 0)
    is_harmless &= (magnitude_c < _MIN_COLD_DRIFT_C) | (np.abs(recent_bias_c) < _MIN_DRIFT_C)
    has_new_data = window[-1, :, Statistic.HOURS] > 0  # old blocks that leave the window during a gap open no outage
    return DriftResult(
        baseline_bias_c,
        recent_bias_c,
        shift_c,
        has_drifted=is_significant & ~is_harmless & has_new_data,
        is_outlier=is_usable[-1] & _detect_outliers(window[-1], baseline.unexplained_sd_c, is_in_outage, layout),
    )


def sum_usable_blocks(blocks: Floats, is_usable: Mask) -> Doubles:
    """Sum each sensor's statistics over its usable blocks.

    Parameters
    ----------
    blocks
        Shape [block, sensor, statistic].
    is_usable
        Shape [block, sensor]: False for the blocks to exclude.

    Returns
    -------
    Doubles
        Shape [statistic, sensor].
    """
    sums = blocks.sum(axis=0).astype(np.float64)
    has_exclusions = ~is_usable.all(axis=0)
    sums[has_exclusions] = (blocks[:, has_exclusions] * is_usable[:, has_exclusions, None]).sum(axis=0)
    return np.asarray(sums.T)


def _detect_outliers(block: Floats, baseline_sd_c: Doubles, is_in_outage: Mask, layout: SensorLayout) -> Mask:
    """Return, as [sensor], which sensors have a gross error in `block` [sensor, Statistic]."""
    hour_count = block[:, Statistic.HOURS]
    unexplained_c = block[:, Statistic.UNEXPLAINED] / np.where(hour_count > 0, hour_count, np.nan)
    is_outlier = (block[:, Statistic.OUTLIER_HOURS] >= MIN_DECISIVE_HOURS) & (block[:, Statistic.INLIER_HOURS] == 0)
    # The comparisons are negated so that a limit of NaN excuses nothing.
    is_outlier &= ~(np.abs(unexplained_c) < _MIN_OUTLIER_SDS * baseline_sd_c)
    is_outlier &= ~(np.abs(unexplained_c) < _compute_shared_limit_c(unexplained_c, is_in_outage, layout))
    return np.asarray(is_outlier)


def _compute_shared_limit_c(values_c: Floats | Doubles, is_in_outage: Mask, layout: SensorLayout) -> Doubles:
    """Return the magnitude up to which `values_c` [sensor] counts as weather, because healthy peers share it."""
    shared_c = layout.compute_shared_magnitude(np.where(is_in_outage, np.nan, values_c))
    return np.asarray(_MIN_SHARED_RATIOS[layout.columns] * shared_c)


class _PeriodMoments:
    """Each sensor's weighted means and covariances over a period's usable blocks. NaN with under `min_hours`."""

    def __init__(self, blocks: Floats, is_usable: Mask, min_hours: int) -> None:
        sums = sum_usable_blocks(blocks, is_usable)
        has_enough_hours = sums[Statistic.HOURS] >= min_hours
        self.weight: Doubles = np.where(has_enough_hours, sums[Statistic.WEIGHT], np.nan)
        means: Doubles = sums / self.weight
        self.departure_c = means[Statistic.DEPARTURE]
        self.contrast_c = means[Statistic.CONTRAST]
        self.paired_c = means[Statistic.PAIRED]
        self.is_paired: Mask = means[Statistic.PAIRED_WEIGHT] >= _MIN_PAIRED_WEIGHT_RATIO
        self.departure_variance = means[Statistic.DEPARTURE_SQUARED] - self.departure_c**2
        self.contrast_variance = means[Statistic.CONTRAST_SQUARED] - self.contrast_c**2
        self.paired_variance = means[Statistic.PAIRED_SQUARED] - self.paired_c**2
        self.departure_contrast_cov = means[Statistic.DEPARTURE_CONTRAST] - self.departure_c * self.contrast_c
        self.paired_contrast_cov = means[Statistic.PAIRED_CONTRAST] - self.paired_c * self.contrast_c
        self.paired_departure_cov = means[Statistic.PAIRED_DEPARTURE] - self.paired_c * self.departure_c
        self.hour_count = np.where(has_enough_hours, sums[Statistic.HOURS], np.nan)
        self.spread_c: Doubles = sums[Statistic.SPREAD] / self.hour_count
        unexplained_mean_c = sums[Statistic.UNEXPLAINED] / self.hour_count
        unexplained_variance = sums[Statistic.UNEXPLAINED_SQUARED] / self.hour_count - unexplained_mean_c**2
        self.unexplained_sd_c: Doubles = np.sqrt(np.maximum(unexplained_variance, 0))

    def fit_slopes(self, paired_prior: Floats, uses_paired: Mask) -> tuple[Doubles, Doubles]:
        """Fit a ridge regression of the departure on the peers' contrast and the paired sensor's departure.

        Parameters
        ----------
        paired_prior
            Shape [sensor]: the slope toward which the paired sensor's is shrunk. The contrast's prior is 0.
        uses_paired
            Shape [sensor]: False fixes the paired sensor's slope at 0.

        Returns
        -------
        contrast_slope, paired_slope : Doubles
            Shape [sensor], in °C per °C.
        """
        penalty = _RIDGE_PENALTY / self.weight
        contrast_variance, paired_variance = self.contrast_variance + penalty, self.paired_variance + penalty
        covariance = self.paired_contrast_cov * uses_paired
        paired_departure_cov = (self.paired_departure_cov + penalty * paired_prior) * uses_paired
        determinant = contrast_variance * paired_variance - covariance**2
        return (
            (self.departure_contrast_cov * paired_variance - paired_departure_cov * covariance) / determinant,
            (paired_departure_cov * contrast_variance - self.departure_contrast_cov * covariance) / determinant,
        )

    def compute_residual_variance(self, contrast_slope: Doubles, paired_slope: Doubles) -> Doubles:
        """Compute the variance of the departure that a regression leaves unexplained.

        Parameters
        ----------
        contrast_slope, paired_slope
            Shape [sensor], from `fit_slopes`, possibly of another period.

        Returns
        -------
        Doubles
            Shape [sensor], in °C².
        """
        variance = (
            self.departure_variance
            + contrast_slope * (contrast_slope * self.contrast_variance - 2 * self.departure_contrast_cov)
            + paired_slope * (paired_slope * self.paired_variance - 2 * self.paired_departure_cov)
            + 2 * contrast_slope * paired_slope * self.paired_contrast_cov
        )
        return np.asarray(np.maximum(variance, 0))
