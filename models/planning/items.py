"""The lines of a treatment plan. Times are epoch seconds, and the values of the enums are stored and published."""

import math
from dataclasses import dataclass, replace
from enum import StrEnum

from roadice.models.domain.stretch import Direction, Stretch
from roadice.models.planning.table import Hazard, OperatingLimits

_GRAMS_PER_TONNE = 1e6
_METRES_PER_KM = 1000


class PlanAction(StrEnum):
    """What to do on a stretch."""

    TREAT = "treat"
    PATROL = "patrol"  # go and look
    REVIEW = "review"  # nothing yet, but the forecast ends before the morning
    NONE = "none"


class PlanReason(StrEnum):
    """Why a stretch has its action."""

    HAZARD = "hazard"  # each pass names its own
    NO_HAZARD = "no_hazard"
    SALT_REMAINING = "salt_remaining"
    NO_FORECAST = "no_forecast"
    SHORT_FORECAST = "short_forecast"
    TOO_WARM = "too_warm"  # probably slippery, but too warm for a chemical
    OFFICER = "officer"


class PassNote(StrEnum):
    """A qualification of a pass."""

    LATE = "late"  # the crew cannot finish before the hazard
    AFTER_RAIN = "after_rain"  # the window opens when the rain stops
    DURING_RAIN = "during_rain"  # the rain lasts beyond the latest start
    TOO_COLD_FOR_SALT = "too_cold_for_salt"
    NO_RULE = "no_rule"  # the table gives no material
    SAFETY_RULE = "safety_rule"  # which requires the pass, although the probability is below the threshold


@dataclass(frozen=True, kw_only=True)
class TreatmentPass:
    """One outing over a stretch."""

    hazard: Hazard
    due_at: int  # from when the road needs it
    start_from: int  # the window in which to start spreading
    start_by: int
    leave_by: int  # `start_by` less the road's response time
    material: str  # empty if nothing is spread
    rate_g_m2: float  # of each application
    application_count: int = 1
    plough: bool = False
    tonnes: float = 0
    load_count: int = 0
    surface_temp_c: float | None = None  # for which it is dosed
    remaining_g_m2: float = 0  # the salt from earlier passes and runs, by which the rate was reduced
    notes: tuple[PassNote, ...] = ()


@dataclass(frozen=True, kw_only=True)
class PlanItem:
    """The advice for one stretch."""

    number: int  # unique within a depot's plan
    road: str
    direction: Direction
    start_km: float
    end_km: float
    width_m: float  # of all the lanes in `direction`
    action: PlanAction
    reason: PlanReason
    probability: float | None = None  # the highest of a slippery road within any 12 hours
    min_surface_temp_c: float | None = None
    forecast_ends_at: int | None = None  # if that is before the morning
    passes: tuple[TreatmentPass, ...] = ()
    is_edited: bool = False

    @property
    def stretch(self) -> Stretch:
        return Stretch(self.road, self.direction, self.start_km, self.end_km)

    @property
    def length_km(self) -> float:
        return self.end_km - self.start_km


def compute_tonnes(rate_g_m2: float, length_km: float, width_m: float) -> float:
    """Compute the mass that covers a stretch.

    Parameters
    ----------
    rate_g_m2, length_km, width_m : float

    Returns
    -------
    float
        Rounded to a kilogram.
    """
    return round(rate_g_m2 * length_km * _METRES_PER_KM * width_m / _GRAMS_PER_TONNE, 3)


def fill_quantities(item: PlanItem, limits: OperatingLimits) -> PlanItem:
    """Set the tonnes and the truck loads of each pass from its rate and the stretch's area.

    Parameters
    ----------
    item : PlanItem
    limits : OperatingLimits

    Returns
    -------
    PlanItem
    """
    passes = []
    for planned in item.passes:
        tonnes = compute_tonnes(planned.rate_g_m2 * planned.application_count, item.length_km, item.width_m)
        passes.append(replace(planned, tonnes=tonnes, load_count=math.ceil(tonnes / limits.truck_capacity_t)))
    return replace(item, passes=tuple(passes))
