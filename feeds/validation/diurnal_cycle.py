"""The 24-hour harmonic of a temperature. Its phase indicates solar time, and its amplitude separates road from air.

The thresholds are empirical.
"""

import cmath
from dataclasses import dataclass

import numpy as np

from roadice.models.domain.arrays import DAY, HOUR, Floats, Timestamps

_MAX_ABS_TEMP_C = 70
_MIN_READING_COUNT = 40
_MAX_INTERVAL_S = 3 * HOUR  # a change across a longer gap is ignored
_MAX_CHANGE_C = 10  # limits the effect of a spike
_MIN_DAY_COVERAGE_S = 20 * HOUR
_SIGNIFICANCE_LEVEL = 0.002
# A cycle this strong is significant even if there are too few days for the F-test.
_STRONG_AMPLITUDE_C, _STRONG_SIGNAL_TO_NOISE = 3, 4


@dataclass(frozen=True)
class DiurnalCycle:
    """The mean harmonic of the complete days. The defaults mean that there is too little data."""

    amplitude_c: float = 0
    peak_hour: float = 0  # UTC
    is_significant: bool = False  # the days agree too closely for synoptic weather to explain it
    day_count: int = 0


def fit_diurnal_cycle(times: Timestamps, temps_c: Floats) -> DiurnalCycle:
    """Fit the harmonic to the differences between consecutive readings, which removes any trend."""
    is_valid = np.abs(temps_c) < _MAX_ABS_TEMP_C
    times, temps_c = times[is_valid], temps_c[is_valid]
    if len(times) < _MIN_READING_COUNT:
        return DiurnalCycle()
    intervals_s, midpoints = times[1:] - times[:-1], (times[1:] + times[:-1]) // 2
    is_contiguous = intervals_s <= _MAX_INTERVAL_S
    phases = (midpoints - midpoints // DAY * DAY).astype(np.float32) * (2 * np.pi / DAY)  # faster than %
    steps_c = np.maximum(temps_c[1:] - temps_c[:-1], -_MAX_CHANGE_C)
    changes = is_contiguous * np.minimum(steps_c, _MAX_CHANGE_C) / np.pi
    day_indices = (midpoints - times[0]) // DAY
    day_starts = np.concatenate([[0], (day_indices[1:] != day_indices[:-1]).nonzero()[0] + 1])
    is_complete_day = np.add.reduceat(intervals_s * is_contiguous, day_starts) > _MIN_DAY_COVERAGE_S
    cosine_sums = np.add.reduceat(changes * np.cos(phases), day_starts)
    sine_sums = np.add.reduceat(changes * np.sin(phases), day_starts)
    daily_phasors = (1j * cosine_sums - sine_sums)[is_complete_day]
    day_count = len(daily_phasors)
    if day_count < 2:
        return DiurnalCycle()
    mean_phasor = complex(daily_phasors.sum()) / day_count
    deviations = daily_phasors - mean_phasor
    amplitude_c = abs(mean_phasor)
    signal_to_noise = amplitude_c**2 / (float(np.vdot(deviations, deviations).real) / day_count + 1 / day_count)
    p_value = (1 + signal_to_noise) ** (1.0 - day_count)  # F-test for the mean of complex normal variables
    is_strong = amplitude_c > _STRONG_AMPLITUDE_C and signal_to_noise > _STRONG_SIGNAL_TO_NOISE
    peak_hour = cmath.phase(mean_phasor) / (2 * np.pi) * 24 % 24
    return DiurnalCycle(amplitude_c, peak_hour, p_value < _SIGNIFICANCE_LEVEL or is_strong, day_count)


def compute_hour_difference(hour: float, reference_hour: float) -> float:
    """Return `hour` minus `reference_hour`, wrapped to the range from -12 to 12."""
    return (hour - reference_hour + 12) % 24 - 12
