"""The rule by which road agencies usually decide: a surface at or below 1 °C that is wet or below the dew point."""

from roadice.models.domain.arrays import Floats, Mask
from roadice.models.domain.readings import SurfaceState
from roadice.models.features.signals import Signal

MAX_SURFACE_C = 1
# Agencies differ on whether a moist road counts as wet, so both variants are scored.
MIN_WET_STATES = {"rule, moist or wet": SurfaceState.MOIST, "rule, wet only": SurfaceState.SALTED}


def match_agency_rule(values: Floats, min_wet_state: SurfaceState) -> Mask:
    """Return whether the rule holds in each column of `values`, which has shape [Signal, time]."""
    surface_c = values[Signal.SURFACE]
    return (surface_c <= MAX_SURFACE_C) & ((values[Signal.STATE] >= min_wet_state) | (surface_c < values[Signal.DEW]))
