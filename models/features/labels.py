"""The observations after an issue time: the labels that forecasts are trained on and scored against."""

from collections.abc import Iterable

import numpy as np

from roadice.models.domain.arrays import HOUR, MINUTE, Doubles, Floats, Indices, Mask, Timestamps
from roadice.models.domain.forecast import Event
from roadice.models.domain.horizon import LEADS_MIN
from roadice.models.domain.station import Treatment
from roadice.models.features.signals import SENTINEL_TIMESTAMP, Signal, Signals

# Both are conventions of this project.
MIN_EVENT_FREE_S = 3 * HOUR  # an onset follows more than this time without the event
MAX_OBSERVATION_GAP_S = 75 * MINUTE  # during a longer gap the road is unobserved
_PAST_SENTINEL, _FUTURE_SENTINEL = np.array([SENTINEL_TIMESTAMP]), np.array([-SENTINEL_TIMESTAMP])


def get_event_signals(ice_derived: bool) -> list[Signal]:
    """Return the binary signal that indicates each event.

    Parameters
    ----------
    ice_derived
        Whether ice and slipperiness come from Signal.ICE_BY_RULE instead of a state sensor.

    Returns
    -------
    list of Signal
        One signal for each Event.
    """
    return [Signal.FROZEN, *([Signal.ICE_BY_RULE] * 2 if ice_derived else [Signal.ICE, Signal.SLIPPERY])]


def interpolate_surface_temp_c(signals: Signals, timestamps: Timestamps) -> Floats:
    """Interpolate the surface temperature linearly between readings.

    Parameters
    ----------
    signals
        The station's signals.
    timestamps
        Any shape, in seconds since 1970.

    Returns
    -------
    Floats
        The shape of `timestamps`, in °C. NaN outside the readings and in a gap longer than MAX_OBSERVATION_GAP_S.
    """
    is_known = ~np.isnan(signals.values[Signal.SURFACE])
    times, temps_c = signals.times[is_known], signals.values[Signal.SURFACE][is_known]
    if not len(times):
        return np.full(timestamps.shape, np.nan, dtype=np.float32)
    if len(gap_ends := _find_gap_ends(times)):
        times, temps_c = np.insert(times, gap_ends, times[gap_ends] - 1), np.insert(temps_c, gap_ends, np.nan)
    return np.asarray(np.interp(timestamps, times, temps_c, left=np.nan, right=np.nan), dtype=np.float32)


def compute_event_labels(
    signals: Signals,
    timestamps: Timestamps,
    treatments: Iterable[Treatment] = (),
    *,
    ice_derived: bool = False,
    leads_min: Timestamps = LEADS_MIN,
) -> tuple[Floats, Mask]:
    """Label whether each event occurred between each issue time and each lead.

    A label is NaN if the road was not observed until the lead, whether or not the event occurred: keeping only the
    positives would inflate their rate. A salted road that stays clear is unlabelled too.

    Parameters
    ----------
    signals
        The station's signals.
    timestamps
        Shape [time]: the issue times, in seconds since 1970.
    treatments
        The periods in which the station's road was protected by salt.
    ice_derived
        As for `get_event_signals`.
    leads_min
        Shape [lead], in minutes.

    Returns
    -------
    event_labels : Floats
        Shape [time, Event, lead]: 1, 0 or NaN.
    onset_eligible : Mask
        Shape [time, Event]: True where the event was not seen in the MIN_EVENT_FREE_S up to the issue time.
    """
    observed_until, last_event_times, next_event_times = np.empty((3, len(timestamps), len(Event)), dtype=np.int64)
    for event, signal in enumerate(get_event_signals(ice_derived)):
        values = signals.values[signal]
        times = np.concatenate([_PAST_SENTINEL, signals.times[~np.isnan(values)], _FUTURE_SENTINEL])
        gap_ends = _find_gap_ends(times)
        observed_until[:, event] = times[gap_ends - 1][times[gap_ends].searchsorted(timestamps, side="right")]
        event_times = np.concatenate([_PAST_SENTINEL, signals.times[values == 1], _FUTURE_SENTINEL])
        next_indices = event_times.searchsorted(timestamps, side="right")
        last_event_times[:, event], next_event_times[:, event] = (
            event_times[next_indices - 1],
            event_times[next_indices],
        )
    valid_times = (timestamps[:, None] + leads_min * MINUTE)[:, None]
    has_occurred, is_observed = next_event_times[..., None] <= valid_times, valid_times <= observed_until[..., None]
    for treatment in treatments:
        is_treated = (timestamps[:, None, None] < treatment.end) & (valid_times >= treatment.start)
        is_observed[:, Event.ICE :] &= has_occurred[:, Event.ICE :] | ~is_treated
    onset_eligible = timestamps[:, None] - last_event_times > MIN_EVENT_FREE_S
    return np.where(is_observed, has_occurred, np.float32(np.nan)), onset_eligible


def compute_time_to_event_min(signals: Signals, signal: Signal, timestamps: Timestamps) -> Doubles:
    """Compute the time until the next reading in which a binary signal is 1.

    Parameters
    ----------
    signals
        The station's signals.
    signal
        The binary signal.
    timestamps
        Shape [time], in seconds since 1970.

    Returns
    -------
    Doubles
        Shape [time], in minutes. Infinite if there is no such reading.
    """
    event_times = np.r_[signals.times[signals.values[signal] == 1], np.inf]
    return np.asarray((event_times[event_times.searchsorted(timestamps, side="right")] - timestamps) / MINUTE)


def _find_gap_ends(times: Timestamps) -> Indices:
    """Return the indices of the readings that follow a gap longer than MAX_OBSERVATION_GAP_S."""
    return (times[1:] - times[:-1] > MAX_OBSERVATION_GAP_S).nonzero()[0] + 1
