"""Find where the present forecast contradicts an accepted plan.

A need is a conflict only if neither the accepted items nor the advice that the officer saw provide for it. So an
officer who declines a treatment is not called about the same forecast again.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from roadice.models.domain.arrays import HOUR, Indices, Mask
from roadice.models.domain.stretch import Direction
from roadice.models.planning.assessment import SectionNeeds
from roadice.models.planning.dosing.conditions import NOT_DUE
from roadice.models.planning.dosing.rates import get_bound
from roadice.models.planning.dosing.schedule import TEMP_TOLERANCE_C
from roadice.models.planning.items import PlanAction, PlanItem, PlanReason
from roadice.models.planning.layout import find_covered_rows
from roadice.models.roads.section_table import DIRECTIONS

# Smaller changes are within a forecast's ordinary variation from one round to the next (empirical).
ONSET_TOLERANCE_S = HOUR
DOSE_TOLERANCE_RATIO = 1.5
THRESHOLD_RATIO = 1.25  # of the threshold for a conflict to that for a plan
STAND_DOWN_FRACTION = 0.4  # of the threshold for a conflict, below which a planned treatment is no longer needed


class ConflictKind(StrEnum):
    """In descending order of severity. The values are stored and published."""

    NEW_HAZARD = "new_hazard"  # no pass is planned, or every planned pass has been made
    EARLIER = "earlier"
    TOO_COLD = "too_cold"  # for the planned material
    HEAVIER = "heavier"
    FORECAST_LOST = "forecast_lost"
    NOT_NEEDED = "not_needed"

    @property
    def is_shortfall(self) -> bool:
        """Whether the plan leaves a forecast hazard untreated."""
        return self not in (ConflictKind.FORECAST_LOST, ConflictKind.NOT_NEEDED)


_KINDS = tuple(ConflictKind)
_NO_CONFLICT = len(_KINDS)


@dataclass(frozen=True, kw_only=True)
class PlanConflict:
    """A stretch on which an accepted plan no longer fits the forecast."""

    kind: ConflictKind
    road: str
    direction: Direction
    start_km: float
    end_km: float
    due_at: int | None = None  # from when it needs treatment, in epoch seconds


def compute_conflict_threshold(threshold: float) -> float:
    """Raise a plan's threshold, so that a probability that hovers about it is no conflict.

    Parameters
    ----------
    threshold : float
        Between 0 and 1.

    Returns
    -------
    float
        Between `threshold` and 1.
    """
    return min(THRESHOLD_RATIO * threshold, (1 + threshold) / 2)


def find_conflicts(
    needs: SectionNeeds, depot: str, items: Sequence[PlanItem], advice: Sequence[PlanItem], accepted_at: int, end: int
) -> list[PlanConflict]:
    """Compare a depot's accepted plan with what its sections need now.

    Parameters
    ----------
    needs : SectionNeeds
        At the threshold of `compute_conflict_threshold`, for a period that lasts at least until `end`.
    depot : str
    items : sequence of PlanItem
        The plan as accepted and edited.
    advice : sequence of PlanItem
        The proposal that the officer saw.
    accepted_at, end : int
        The plan's period, in epoch seconds.

    Returns
    -------
    list of PlanConflict
        The most severe first.
    """
    table, sections = needs.inputs.sections, needs.rows_by_depot.get(depot)
    if sections is None:
        return []
    due_at = np.maximum(needs.inputs.forecast.start + needs.due_hour[sections] * HOUR, needs.inputs.now)
    is_due = (needs.due_hour[sections] != NOT_DUE) & (due_at < end)
    # Each test that a plan passes raises the index, so the higher one belongs to the plan that provides better.
    kinds = np.maximum(*(_test_provision(needs, sections, plan, accepted_at) for plan in (items, advice)))
    kinds[~is_due] = _NO_CONFLICT
    was_unknown, was_advised = np.zeros((2, len(sections)), dtype=bool)
    for item, rows in _locate_items(needs, sections, advice):
        was_unknown[rows] = item.reason is PlanReason.NO_FORECAST
        was_advised[rows] = item.action is PlanAction.TREAT
    kinds[(needs.known_hour_count[sections] == 0) & ~was_unknown] = _KINDS.index(ConflictKind.FORECAST_LOST)
    for item, rows in _locate_items(needs, sections, items):
        if was_advised[rows].all() and _is_unnecessary(item, needs, sections[rows]):
            kinds[rows] = _KINDS.index(ConflictKind.NOT_NEEDED)

    starts_group = needs.chains.starts_chain[sections] | (np.diff(kinds, prepend=-1) != 0)
    starts = np.flatnonzero(starts_group).tolist()
    conflicts = [
        PlanConflict(
            kind=_KINDS[kinds[first]],
            road=table.roads[table.road_index[sections[first]]].name,
            direction=DIRECTIONS[table.direction_index[sections[first]]],
            start_km=float(table.start_km[sections[first]]),
            end_km=float(table.end_km[sections[stop - 1]]),
            due_at=int(due_at[first:stop].min()) if is_due[first] else None,
        )
        for first, stop in zip(starts, [*starts[1:], len(sections)], strict=False)
        if kinds[first] != _NO_CONFLICT
    ]
    return sorted(conflicts, key=lambda conflict: (not conflict.due_at, conflict.due_at, _KINDS.index(conflict.kind)))


def _locate_items(
    needs: SectionNeeds, sections: Indices, items: Sequence[PlanItem]
) -> Iterator[tuple[PlanItem, Indices]]:
    """Yield each item that has any of `sections`, with their indices in that array."""
    for item in items:
        found = find_covered_rows(needs.inputs.sections, item.stretch)
        rows = np.searchsorted(sections, found)
        rows = rows[rows < np.searchsorted(sections, found, side="right")]
        if len(rows):
            yield item, rows


def _test_provision(needs: SectionNeeds, sections: Indices, items: Sequence[PlanItem], accepted_at: int) -> Indices:
    """Return, for each section, the first of _KINDS by which the passes yet to be made fall short of its need."""
    kinds = np.zeros(len(sections), dtype=np.intp)
    start, lookahead_s = needs.inputs.forecast.start, needs.table.operations.lookahead_hours * HOUR
    for item, rows in _locate_items(needs, sections, [item for item in items if item.passes]):
        members = sections[rows]
        due_at = np.maximum(start + needs.due_hour[members] * HOUR, needs.inputs.now)
        last_run_at = start + needs.salt.last_pass_hour[members].astype(np.float64) * HOUR
        has_pass, is_timely, is_effective = np.zeros((3, len(rows)), dtype=bool)
        salt_g_m2 = np.zeros(len(rows))
        for index, planned in enumerate(item.passes):
            # A run made early still counts as the first pass.
            is_pending: Mask = last_run_at <= (planned.start_from if index else accepted_at)
            has_pass |= is_pending
            is_timely |= is_pending & (planned.due_at <= due_at + ONSET_TOLERANCE_S)
            material = needs.table.find_material(planned.material)
            is_relevant = is_pending & (planned.due_at < due_at + lookahead_s)
            min_temp_c = get_bound(material.min_temp_c) if material else -np.inf
            is_effective |= is_relevant & (needs.design_temp_c[members] >= min_temp_c - TEMP_TOLERANCE_C)
            if material:
                spread_g_m2 = planned.rate_g_m2 * planned.application_count
                salt_g_m2 += is_relevant * spread_g_m2 * material.retained_fraction
        is_enough = salt_g_m2 * DOSE_TOLERANCE_RATIO >= needs.min_salt_g_m2[members]
        failures = [~has_pass, ~is_timely, ~is_effective, ~is_enough]  # in the order of _KINDS
        kinds[rows] = np.select(failures, range(len(failures)), default=_NO_CONFLICT)
    return kinds


def _is_unnecessary(item: PlanItem, needs: SectionNeeds, members: Indices) -> bool:
    """Return whether a crew has yet to leave for a stretch that is now well clear of any hazard."""
    inputs = needs.inputs
    if not item.passes or inputs.now >= item.passes[0].leave_by or (needs.salt.last_dose_g_m2[members] > 0).any():
        return False
    is_covered = inputs.forecast.start + needs.known_hour_count[members] * HOUR > item.passes[-1].due_at
    max_probability = np.fmax.reduce(inputs.forecast.probability[members, : needs.hour_count], axis=1)
    is_clear = ~needs.has_hazard[members] & (max_probability < STAND_DOWN_FRACTION * inputs.threshold)
    return bool((is_covered & is_clear).all())
