"""Find road sensors that are offset without a recent shift: wrong from their first day, or drifting for months.

In well-mixed dark hours a road differs from its own air by about as much as its peers do from theirs, whatever its
height or shade. A sensor's excess is the remainder. All constants are empirical. They were chosen on the Lithuanian
network and on simulated mountains (docs/sensor-health.md).
"""

from dataclasses import dataclass

import numpy as np

from roadice.models.domain.arrays import DAY, Doubles, Floats, Mask
from roadice.models.quality.drift import sum_usable_blocks
from roadice.models.quality.neighbour_statistics import AUDIT_BLOCK_S, Statistic
from roadice.models.quality.sensor_layout import SensorLayout

EXCESS_PERIOD_S = 7 * DAY  # over which the excess is averaged
_MIN_MIXED_HOURS = 20  # in a period: at least two nights
# The limits without history. A cold error is on the safe side, and bridges are cold.
_MAX_EXCESS_C, _MIN_EXCESS_C = 4, -5
_SUSPECT_EXCESS_C = 2  # a warmer sensor is compared with its reference periods
MIN_SLOW_DRIFT_C = 2  # the rise since a reference period that counts as a drift
_RECOVERY_RATIO = 0.75  # of _SUSPECT_EXCESS_C and of _MIN_EXCESS_C: the hysteresis
_MIN_SHARED_RATIO = 2  # the excess, in multiples of one that two peers reach
_MIN_DEPARTURE_RATIO = 0.5  # of the excess; a road that is closer to its peers' shows that the air sensor is wrong
# Reference periods start at fixed timestamps, so that they can be cached and do not depend on the audit's steps.
_REFERENCE_INTERVAL_S, _REFERENCE_COUNT = 14 * DAY, 26
_MIXED_STATISTICS = slice(Statistic.MIXED_HOURS, Statistic.MIXED_DEPARTURE + 1)


@dataclass(frozen=True)
class RoadOffsetResult:
    """The result of `measure_offset`. Each attribute has shape [sensor], and is NaN or False with too few hours.

    Attributes
    ----------
    excess_c
        The mean over the last EXCESS_PERIOD_S, in °C.
    is_faulty
        The excess is beyond what a site can cause.
    is_suspect
        The excess is warm enough to be compared with the sensor's reference periods.
    has_recovered
        The excess is small enough to end an outage.
    """

    excess_c: Doubles
    is_faulty: Mask
    is_suspect: Mask
    has_recovered: Mask


def measure_offset(window: Floats, is_usable: Mask, layout: SensorLayout) -> RoadOffsetResult:
    """Test every road sensor's excess over the last EXCESS_PERIOD_S.

    Parameters
    ----------
    window
        Shape [block, sensor, Statistic], ending with the current block.
    is_usable
        Shape [block, sensor]: False for the blocks to exclude.
    layout
        Each sensor's peers.

    Returns
    -------
    RoadOffsetResult
        Each sensor's excess and test results.
    """
    recent = slice(-(EXCESS_PERIOD_S // AUDIT_BLOCK_S), None)
    excess_c, departure_c = _compute_means(sum_usable_blocks(window[recent, :, _MIXED_STATISTICS], is_usable[recent]))
    # A spell of weather can last a week, but an offset persists through the whole window.
    window_excess_c, _ = _compute_means(sum_usable_blocks(window[..., _MIXED_STATISTICS], is_usable))
    lower_c, upper_c = np.minimum(excess_c, window_excess_c), np.maximum(excess_c, window_excess_c)
    is_own_error = np.abs(departure_c) > _MIN_DEPARTURE_RATIO * np.abs(excess_c)
    is_own_error &= np.abs(excess_c) > _MIN_SHARED_RATIO * layout.compute_shared_magnitude(excess_c)
    is_own_error &= window[-1, :, Statistic.MIXED_HOURS] > 0
    return RoadOffsetResult(
        excess_c,
        is_faulty=is_own_error & ((lower_c > _MAX_EXCESS_C) | (upper_c < _MIN_EXCESS_C)),
        is_suspect=is_own_error & (lower_c > _SUSPECT_EXCESS_C),
        has_recovered=(excess_c > _RECOVERY_RATIO * _MIN_EXCESS_C) & (excess_c < _RECOVERY_RATIO * _SUSPECT_EXCESS_C),
    )


def list_reference_starts(latest_end: int) -> range:
    """List the starts of one year of reference periods.

    Parameters
    ----------
    latest_end
        The timestamp by which every period ends, in seconds since 1970.

    Returns
    -------
    range
        In seconds since 1970, latest first.
    """
    latest_start = (latest_end - EXCESS_PERIOD_S) // _REFERENCE_INTERVAL_S * _REFERENCE_INTERVAL_S
    return range(latest_start, latest_start - _REFERENCE_COUNT * _REFERENCE_INTERVAL_S, -_REFERENCE_INTERVAL_S)


def compute_mean_excess_c(blocks: Floats) -> Doubles:
    """Compute each sensor's mean excess over some blocks.

    Parameters
    ----------
    blocks
        Shape [block, sensor, Statistic].

    Returns
    -------
    Doubles
        Shape [sensor], in °C. NaN with too few well-mixed hours.
    """
    return _compute_means(blocks[..., _MIXED_STATISTICS].sum(axis=0, dtype=np.float64).T)[0]


def _compute_means(mixed_sums: Doubles) -> tuple[Doubles, Doubles]:
    """Return the mean excess and departure in °C from `mixed_sums` [_MIXED_STATISTICS, sensor]."""
    hour_count, excess_sum_c, departure_sum_c = mixed_sums
    hour_count = np.where(hour_count >= _MIN_MIXED_HOURS, hour_count, np.nan)
    return excess_sum_c / hour_count, departure_sum_c / hour_count
