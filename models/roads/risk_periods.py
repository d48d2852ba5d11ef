"""The hours in which a section counts as slippery. The console's `listRiskPeriods` follows the same rule."""

import numpy as np

from roadice.models.domain.arrays import Doubles, Floats, Indices, Mask
from roadice.models.domain.risk_level import LEVEL_WINDOW_MIN

_LEVEL_WINDOW_H = LEVEL_WINDOW_MIN // 60
_MIN_PEAK_FRACTION = 0.5
_MIN_THRESHOLD_FRACTION = 0.25


def round_probability(probability: Floats, threshold: float) -> Doubles:
    """Round probabilities to 3 decimals, without raising one that is below the threshold to it.

    Parameters
    ----------
    probability : ndarray
    threshold : float

    Returns
    -------
    ndarray
    """
    rounded = probability.astype(np.float64).round(3)
    return (rounded - 0.001 * ((probability < threshold) & (rounded >= threshold))).round(3)


def find_risk_hours(probability: Floats, likely_hours: Indices, threshold: float) -> Mask:
    """Return whether each hour is in a risk period.

    An hour is if its own probability reaches `threshold`. The cumulative probability can reach it sooner, or without
    any such hour. The period that starts then lasts until the first such hour within the levels' window. If there is
    none, it lasts until the probability falls below half its peak, or below a quarter of `threshold`.

    Parameters
    ----------
    probability : ndarray, shape (section, hour)
        Of a slippery road during each hour. NaN is unknown.
    likely_hours : ndarray of int, shape (section,)
        The hour in which the cumulative probability reaches `threshold`; negative if it does not.
    threshold : float
        The probability from which a slippery road is likely.

    Returns
    -------
    ndarray of bool, shape (section, hour)
    """
    hours = np.arange(probability.shape[1])
    is_at_risk = (probability >= threshold) | (hours == likely_hours[:, None])
    rows = np.flatnonzero((likely_hours >= 0) & (likely_hours < min(len(hours), _LEVEL_WINDOW_H)))
    selected, has_started = np.nan_to_num(probability[rows]), hours >= likely_hours[rows, None]
    capped = np.where(has_started, selected.clip(max=threshold), -1)[:, :_LEVEL_WINDOW_H]
    peaks = capped.max(axis=1, keepdims=True)
    limits = (_MIN_PEAK_FRACTION * peaks).clip(min=_MIN_THRESHOLD_FRACTION * threshold)
    is_continued = (hours <= capped.argmax(axis=1, keepdims=True)) | ((peaks < threshold) & (selected >= limits))
    is_at_risk[rows] |= has_started & np.logical_and.accumulate(is_continued, axis=1)
    return is_at_risk
