"""Sample a station's signals on the time axis of the heat balance.

A row uses no reading that is later than its issue time, so a backtest can sample many issue times at once.
"""

from collections.abc import Sequence

import numpy as np

from roadice.models.domain.arrays import FORWARD_FILL_LIMIT_S, HOUR, MINUTE, Doubles, Floats, Mask, Timestamps
from roadice.models.domain.readings import SurfaceState
from roadice.models.domain.station import Treatment
from roadice.models.features.model_input import ModelInput
from roadice.models.features.signals import KnownValues, Signal, Signals
from roadice.models.physics.brine import RUNOFF_PER_HOUR, compute_required_concentration
from roadice.models.physics.surface_balance import SurfaceStores
from roadice.models.physics.timeline import ANCHOR, OFFSETS_S, PAST, RecentConditions

# All are empirical.
_MAX_SAMPLE_DISTANCE_S = 35 * MINUTE  # from a reading, for a sample to count as measured
MAX_ANCHOR_AGE_S = 2 * HOUR
_MAX_INFERRED_SALT_PERCENT = 15
# By SurfaceState, and last for an unknown state: the wet fraction, then the water, ice and snow in mm.
_STATE_PROPERTIES = {
    SurfaceState.DRY: (0, 0, 0, 0),
    SurfaceState.MOIST: (0.3, 0.08, 0, 0),
    SurfaceState.SALTED: (0.3, 0.08, 0, 0),
    SurfaceState.WET: (0.75, 0.3, 0, 0),
    SurfaceState.POSSIBLE_ICE: (0.75, 0.3, 0, 0),
    SurfaceState.SLUSH: (0.75, 0.2, 0, 0.3),
    SurfaceState.SNOW: (0.75, 0, 0, 0.5),
    SurfaceState.FROST: (0.3, 0, 0.05, 0),
    SurfaceState.ICE: (0.75, 0, 0.2, 0),
}
_STATE_TABLE = np.array([*(_STATE_PROPERTIES[state] for state in SurfaceState), (0.25, 0.1, 0, 0)]).T
_UNKNOWN_STATE = len(SurfaceState)
_SAMPLED_SIGNALS = np.array([Signal.SURFACE, Signal.AIR, Signal.DEW, Signal.STATE])
_LOOKBACK_S = MAX_ANCHOR_AGE_S - int(OFFSETS_S[0])


def sample_conditions(
    signals: Signals, inputs: ModelInput | None, timestamps: Timestamps, treatments: Sequence[Treatment] = ()
) -> RecentConditions:
    """Sample the readings of the three days before each issue time.

    Parameters
    ----------
    signals : Signals
    inputs : ModelInput or None
        One row for each issue time, each with a measured or an estimated surface temperature. With None, each row
        starts from the latest surface temperature in `signals`.
    timestamps : ndarray of int, shape (row,)
        The issue times.
    treatments : sequence of Treatment
        The salt of those that have started is on the road.

    Returns
    -------
    RecentConditions
        Without a road sensor, the surface keeps its estimated difference from the air.
    """
    is_estimated = np.zeros(len(timestamps), dtype=bool) if inputs is None else inputs.is_estimated
    anchor, states, temps_c, is_measured = _sample_signals(signals, timestamps, is_estimated)
    (surface_c, air_c, dew_c), (is_surface_measured, is_air_measured, is_dew_measured) = temps_c, is_measured
    reference_c = surface_c[:, ANCHOR].astype(np.float32) if inputs is None else inputs.reference_temp_c[:, None]
    if np.count_nonzero(is_estimated):
        is_estimated = is_estimated[:, None]
        surface_c = np.where(is_estimated, reference_c + np.nan_to_num(air_c - air_c[:, ANCHOR]), surface_c)
        is_surface_measured = np.where(is_estimated, is_air_measured, is_surface_measured)
    surface_c[:, ANCHOR] = reference_c
    state_indices = np.fmin(states, _UNKNOWN_STATE).astype(np.intp)
    water_mm, ice_mm, snow_mm = _STATE_TABLE[1:].take(state_indices[:, -1], axis=1)
    # Water that a sensor reports on a frozen road is kept liquid by salt that may not have been logged.
    percent = np.minimum(compute_required_concentration(reference_c[:, 0]), _MAX_INFERRED_SALT_PERCENT)
    salt_g_m2 = 1000 * water_mm * percent / (100 - percent) * (state_indices[:, -1] != _UNKNOWN_STATE)
    return RecentConditions(
        anchor,
        surface_c,
        air_c,
        dew_c,
        is_surface_measured,
        is_air_measured,
        is_dew_measured,
        _STATE_TABLE[0].take(state_indices),
        SurfaceStores(water_mm, ice_mm, snow_mm, np.maximum(salt_g_m2, _compute_logged_salt(treatments, timestamps))),
    )


def _sample_signals(
    signals: Signals, issued_at: Timestamps, is_estimated: Mask
) -> tuple[Timestamps, Floats, Doubles, Mask]:
    """Return the anchors, the states [row, PAST], and the temperatures with whether a reading is near each.

    The last two are [(surface, air, dew point), row, PAST]. The last state is that at the issue time.
    """
    columns = slice(int(signals.times.searchsorted(issued_at.min() - _LOOKBACK_S)) - 1, None)
    known = KnownValues.from_series(signals.times[columns], signals.values[_SAMPLED_SIGNALS, columns])
    latest_indices = known.find_last_indices(issued_at + known.offsets)
    latest_keys = known.keys[latest_indices]
    surface_age_s, *_, state_age_s = issued_at + known.offsets - latest_keys
    anchor = issued_at - np.where(is_estimated, 0, np.minimum(surface_age_s, MAX_ANCHOR_AGE_S))
    times = anchor[:, None] + OFFSETS_S[PAST]
    states = signals.values[Signal.STATE].take(signals.times.searchsorted(times, side="right") - 1)
    states[:, -1] = np.where(state_age_s <= FORWARD_FILL_LIMIT_S, known.values[latest_indices[-1]], np.nan)

    keys, latest_keys = times + known.offsets[:-1, None], latest_keys[:-1, :, None]
    # Nothing before the axis is used, so that the result does not depend on how much history was loaded.
    earliest_keys = known.keys[known.keys.searchsorted(keys[..., :1])]
    clamped = np.minimum(np.maximum(keys, earliest_keys), latest_keys)
    previous = known.find_last_indices(clamped)
    previous_keys, previous_c, following = known.keys[previous], known.values[previous], previous + 1
    elapsed_s, gap_s = clamped - previous_keys, known.keys[following] - previous_keys
    distance_s = np.minimum(elapsed_s, gap_s - elapsed_s) + abs(keys - clamped)
    temps_c = previous_c + np.where(elapsed_s, known.values[following] - previous_c, 0) * (elapsed_s / gap_s)
    is_recent = latest_keys >= earliest_keys
    return anchor, states, np.where(is_recent, temps_c, np.nan), is_recent & (distance_s <= _MAX_SAMPLE_DISTANCE_S)


def _compute_logged_salt(treatments: Sequence[Treatment], timestamps: Timestamps) -> Doubles:
    """Return what remains of the logged runs' salt at each issue time, in g/m²."""
    salt_g_m2 = np.zeros(len(timestamps))
    for treatment in treatments:
        if treatment.salt_g_m2 and treatment.start <= timestamps[-1] and treatment.end >= timestamps[0]:
            age_h = (timestamps - treatment.start) / HOUR
            is_active = (age_h >= 0) & (timestamps <= treatment.end)
            salt_g_m2 += is_active * treatment.salt_g_m2 * (1 - RUNOFF_PER_HOUR) ** abs(age_h)
    return salt_g_m2
