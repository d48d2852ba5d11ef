"""Look up the treatment table for arrays of conditions."""

from typing import NamedTuple

import numpy as np

from roadice.models.domain.arrays import Floats, Indices, Mask
from roadice.models.planning.table import Hazard, TreatmentTable

HAZARDS = tuple(Hazard)  # arrays hold indices into this
HAZARD_INDEX = {hazard: index for index, hazard in enumerate(HAZARDS)}
NO_OPTION = -1


class DesignConditions(NamedTuple):
    """The conditions for which a pass is dosed. The arrays have one shape."""

    hazard: Indices
    temp_c: Floats
    is_wet: Mask
    snow_depth_mm: Floats


class RateOptions:
    """Each pair of a rule and one of its materials, in order of precedence, as columns.

    Each column has a last element for NO_OPTION: nothing is spread.
    """

    def __init__(self, table: TreatmentTable) -> None:
        self.pairs = [(rule, spec) for rule in table.rule for spec in table.material if spec.name in rule.rates]
        self.rate_g_m2 = np.float32([rule.rates[spec.name] for rule, spec in self.pairs] + [0])
        self.application_count = np.intp([rule.applications for rule, _ in self.pairs] + [1])
        self.repeat_hours = np.float32([rule.repeat_hours or 0 for rule, _ in self.pairs] + [0])
        self.requires_plough = np.array([rule.plough for rule, _ in self.pairs] + [False], dtype=np.bool_)
        self.retained_fraction = np.float32([spec.retained_fraction for _, spec in self.pairs] + [1])
        self.material_min_temp_c = np.float32([get_bound(spec.min_temp_c) for _, spec in self.pairs] + [-np.inf])
        self.salt_g_m2 = self.rate_g_m2 * self.application_count.astype(np.float32) * self.retained_fraction

    def select_options(self, conditions: DesignConditions) -> Indices:
        """Find the first rule that matches and has a material that works at the temperature.

        Parameters
        ----------
        conditions : DesignConditions

        Returns
        -------
        ndarray
            Indices into the columns, or NO_OPTION.
        """
        selected = np.full(conditions.hazard.shape, NO_OPTION)
        is_hazard = {hazard: conditions.hazard == index for hazard, index in HAZARD_INDEX.items()}
        for index, (rule, spec) in reversed(list(enumerate(self.pairs))):
            matches = np.any([is_hazard[hazard] for hazard in rule.hazards], axis=0)
            matches &= conditions.temp_c >= max(get_bound(rule.min_temp_c), get_bound(spec.min_temp_c))
            if rule.wet is not None:
                matches &= conditions.is_wet == rule.wet
            if rule.max_snow_mm is not None:
                matches &= conditions.snow_depth_mm < rule.max_snow_mm
            selected[matches] = index
        return selected


def get_bound(min_temp_c: float | None) -> float:
    """Return a lower bound of temperature as a number.

    Parameters
    ----------
    min_temp_c : float or None

    Returns
    -------
    float
        Negative infinity for None.
    """
    return -np.inf if min_temp_c is None else min_temp_c
