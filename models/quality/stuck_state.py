"""Find state sensors that repeat one safe state while other evidence shows that the road is worse.

Evidence that the road is better never counts: rejecting a report of a wet road could hide ice. All constants are
empirical. They were chosen on the Lithuanian network (docs/sensor-health.md), except those for films, which it does
not measure.
"""

from enum import IntEnum

import numpy as np

from roadice.models.domain.arrays import DAY, HOUR, Floats, Indices, Mask
from roadice.models.domain.readings import SURFACE_STATES, Precipitation, Quantity, SurfaceState
from roadice.models.quality.checks import CleanedReadings
from roadice.models.quality.neighbour_statistics import AUDIT_BLOCK_S, MIN_PEER_COUNT, gather_peers

STATE_SENSORS = tuple(Quantity)[SURFACE_STATES]
_INPUT_QUANTITIES = (
    *STATE_SENSORS,
    Quantity.PRECIP_TYPE,
    Quantity.PRECIP_MM_H,
    Quantity.GRIP,
    Quantity.WATER_FILM_MM,
    Quantity.ICE_FILM_MM,
    Quantity.SNOW_FILM_MM,
    Quantity.SURFACE_TEMP_C,
)
_STATE_COLUMNS = slice(len(STATE_SENSORS))

# The hours of each type of contradiction that open an outage. The types add up in proportion.
_SURFACE_HOURS = 2  # grip and films measure the same surface
_PRECIPITATION_HOURS = 4  # light precipitation takes time to wet a road
_PEER_HOURS = 8  # a shower can miss one station
_WEAK_EVIDENCE_FACTOR = 3  # salt can keep a road moist or wet, and precipitation is patchy
_LOOKBACK_BLOCK_COUNT = 3 * DAY // AUDIT_BLOCK_S  # older contradictions are dropped, so that rare ones do not add up

# A dry road has about 0.8. Low grip is no evidence against a wet report, where the grip sensor is more often wrong.
_MIN_DRY_GRIP = 0.6
_BLOWING_SNOW_LIMIT_C = -3  # on a colder dry road, snow does not stick and traffic blows it off
_MIN_WATER_FILM_MM, _MIN_ICE_FILM_MM, _MIN_SNOW_FILM_MM = 0.2, 0.1, 1  # well above the usual resolution of 0.01 mm
_MIN_PRECIPITATION_MM_H = 0.3
_MIN_MAJORITY_RATIO = 0.75  # of the peers that report a state
_MIN_WIDESPREAD_RATIO = 0.5  # of the peers that measure precipitation


class StateEvidence(IntEnum):
    """The statistics of one state sensor in one block."""

    MIN_STATE = 0  # NaN without a report
    MAX_STATE = 1
    CONTRADICTION = 2  # as a fraction of what opens an outage


def compute_hourly_extremes(cleaned: CleanedReadings, start: int, end: int) -> Floats:
    """Compute one station's hourly minimum and maximum of its states and of the quantities that can contradict them.

    Parameters
    ----------
    cleaned
        The station's readings and flags.
    start, end
        In seconds since 1970, a whole number of hours apart. Each hour excludes its start and includes its end.

    Returns
    -------
    Floats
        Shape [minimum and maximum, hour, input], in each quantity's unit. NaN for an hour without a value.
    """
    bounds = cleaned.raw.times.searchsorted(np.arange(start, end + 1, HOUR), side="right")
    values = cleaned[: bounds[-1]].values[:, _INPUT_QUANTITIES]
    has_rows = bounds[1:] > bounds[:-1]
    extremes = np.full((2, len(has_rows), len(_INPUT_QUANTITIES)), np.nan, dtype=np.float32)
    extremes[:, has_rows] = [ufunc.reduceat(values, bounds[:-1][has_rows]) for ufunc in (np.fmin, np.fmax)]
    return extremes


def compute_state_evidence(extremes: Floats, peers: Indices) -> Floats:
    """Compare each state sensor with its station's other sensors and its peers' states.

    Parameters
    ----------
    extremes
        Shape [station, 2, hour, input]: each station's `compute_hourly_extremes`, over a whole number of blocks.
    peers
        Shape [station, peer], from `find_nearest_peers`.

    Returns
    -------
    Floats
        Shape [block, station, STATE_SENSORS, StateEvidence].
    """
    # A contradiction must hold throughout the hour, so each comparison takes the extreme that favours the sensor.
    minima, maxima = (
        {quantity: extremes[:, index, :, column, None] for column, quantity in enumerate(_INPUT_QUANTITIES)}
        for index in range(2)
    )
    min_states, max_states = extremes[:, 0, :, _STATE_COLUMNS], extremes[:, 1, :, _STATE_COLUMNS]
    peer_states = gather_peers(np.fmax.reduce(max_states, axis=-1), peers)
    peer_count = (~np.isnan(peer_states)).sum(axis=1)

    def has_majority(matches: Mask) -> Mask:
        is_majority = (matches.sum(axis=1) >= _MIN_MAJORITY_RATIO * peer_count) & (peer_count >= MIN_PEER_COUNT)
        return np.asarray(is_majority)[..., None]

    has_solid_film = minima[Quantity.ICE_FILM_MM] > _MIN_ICE_FILM_MM
    has_solid_film |= minima[Quantity.SNOW_FILM_MM] > _MIN_SNOW_FILM_MM
    is_covered = has_solid_film | (maxima[Quantity.GRIP] < _MIN_DRY_GRIP)
    is_covered |= minima[Quantity.WATER_FILM_MM] > _MIN_WATER_FILM_MM
    precip_type, precip_mm_h = minima[Quantity.PRECIP_TYPE], minima[Quantity.PRECIP_MM_H]
    is_precipitating = (precip_type >= Precipitation.DRIZZLE) | (precip_mm_h >= _MIN_PRECIPITATION_MM_H)
    has_gauge = ~np.isnan(np.fmax(precip_type, precip_mm_h))

    # Dew, frost and drying are local, so the peers count only during widespread precipitation.
    gauge_count = gather_peers(has_gauge, peers, False).sum(axis=1)
    is_widespread = gather_peers(is_precipitating, peers, False).sum(axis=1) >= _MIN_WIDESPREAD_RATIO * gauge_count
    peers_not_dry = is_widespread & has_majority(peer_states > SurfaceState.DRY)
    peers_slippery = is_widespread & has_majority(peer_states >= SurfaceState.SLUSH)
    # Where the peers are dry too, the precipitation sensor is as likely wrong, or the snow is blowing off the road.
    is_precipitating &= ~has_majority(peer_states == SurfaceState.DRY)
    # A station whose own gauge shows no precipitation may lie outside the band.
    peer_hours = np.where(has_gauge & ~is_precipitating, _WEAK_EVIDENCE_FACTOR * _PEER_HOURS, _PEER_HOURS)
    weather_score = is_precipitating / _PRECIPITATION_HOURS + peers_not_dry / peer_hours
    surface_c = maxima[Quantity.SURFACE_TEMP_C]
    blowing_snow_factor = np.where(surface_c < _BLOWING_SNOW_LIMIT_C, _WEAK_EVIDENCE_FACTOR, 1)

    against_dry = is_covered / _SURFACE_HOURS + weather_score / blowing_snow_factor
    against_wet = has_solid_film / _SURFACE_HOURS
    against_wet += (peers_slippery & (surface_c < 0)) / (_WEAK_EVIDENCE_FACTOR * _PEER_HOURS)
    should_be_wet = is_precipitating & has_majority(peer_states > SurfaceState.MOIST)
    against_moist = np.maximum(against_wet, should_be_wet / (_WEAK_EVIDENCE_FACTOR * _PRECIPITATION_HOURS))
    contradiction = np.select(
        [max_states == SurfaceState.DRY, max_states == SurfaceState.MOIST, max_states <= SurfaceState.WET],
        [against_dry, against_moist, against_wet],
    )
    block_shape = (len(extremes), -1, AUDIT_BLOCK_S // HOUR, len(STATE_SENSORS))
    evidence = [
        np.fmin.reduce(min_states.reshape(block_shape), axis=2),
        np.fmax.reduce(max_states.reshape(block_shape), axis=2),
        contradiction.reshape(block_shape).sum(axis=2),
    ]
    return np.stack(evidence, axis=-1, dtype=np.float32).swapaxes(0, 1)


def is_state_stuck(blocks: Floats) -> bool:
    """Decide whether one sensor's current state has been contradicted for long enough to open an outage.

    Parameters
    ----------
    blocks
        Shape [block, StateEvidence], ending with the current block.

    Returns
    -------
    bool
        True if the contradictions since the last change of state, within 3 days, add up to 1.
    """
    min_states, max_states, contradictions = blocks[-_LOOKBACK_BLOCK_COUNT:].T
    change_indices = np.flatnonzero((min_states < max_states[-1]) | (max_states > max_states[-1]))
    run_start = change_indices[-1] + 1 if len(change_indices) else 0
    return bool(contradictions[run_start:].sum() >= 1)


def has_state_changed(blocks: Floats) -> bool:
    """Decide whether one sensor has reported two different states.

    Parameters
    ----------
    blocks
        Shape [block, StateEvidence].

    Returns
    -------
    bool
        False also for a sensor without reports.
    """
    return bool(np.fmin.reduce(blocks[:, StateEvidence.MIN_STATE]) < np.fmax.reduce(blocks[:, StateEvidence.MAX_STATE]))
