"""An officer's changes to a plan."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from roadice.errors import InvalidError
from roadice.models.domain.arrays import HOUR
from roadice.models.planning.items import PlanAction, PlanItem, PlanReason, TreatmentPass, fill_quantities
from roadice.models.planning.table import Hazard, TreatmentTable

MAX_PASS_COUNT = 48
_TOLERANCE_KM = 0.0005  # chainage is written to a metre


@dataclass(frozen=True, kw_only=True)
class ItemEdit:
    """A change to one item. None leaves a value as it is.

    With `start_km` or `end_km`, the change applies to that part of the stretch, and the rest becomes further items.
    `pass_number` counts from 1, and the number after the last adds a pass.
    """

    item_number: int
    action: PlanAction | None = None
    start_km: float | None = None
    end_km: float | None = None
    pass_number: int = 1
    remove_pass: bool = False
    material: str | None = None
    rate_g_m2: float | None = None
    application_count: int | None = None
    plough: bool | None = None
    start_by: int | None = None

    @property
    def changes_pass(self) -> bool:
        values = (self.material, self.rate_g_m2, self.application_count, self.plough, self.start_by)
        return any(value is not None for value in values)


def apply_edits(
    items: Iterable[PlanItem], edits: Iterable[ItemEdit], table: TreatmentTable, response_s: dict[str, int]
) -> list[PlanItem]:
    """Apply edits in order, and recompute the quantities of every item.

    Parameters
    ----------
    items : iterable of PlanItem
    edits : iterable of ItemEdit
    table : TreatmentTable
    response_s : dict
        The response time of each item's road, in seconds.

    Returns
    -------
    list of PlanItem

    Raises
    ------
    InvalidError
        An edit names no item or pass, leaves its stretch, or lacks a value that a new pass requires.
    """
    edited = list(items)
    for edit in edits:
        numbers = [item.number for item in edited]
        if edit.item_number not in numbers:
            raise InvalidError(f"item_number={edit.item_number} is not an item of this plan")
        index = numbers.index(edit.item_number)
        before, item, after = _split_item(edited[index], edit, max(numbers) + 1)
        edited[index : index + 1] = [*before, _edit_item(item, edit, table, response_s[item.road]), *after]
    return [fill_quantities(item, table.operations) for item in edited]


def _split_item(item: PlanItem, edit: ItemEdit, next_number: int) -> tuple[list[PlanItem], PlanItem, list[PlanItem]]:
    """Return what precedes the edit's range, the range, and what follows it."""
    start_km, end_km = resolve_range(item, edit.start_km, edit.end_km)
    if start_km < item.start_km or end_km > item.end_km:
        values = {"start_km": f"{item.start_km:g}", "end_km": f"{item.end_km:g}"}
        raise InvalidError(
            f"km {start_km:g} to {end_km:g} is not within item {item.number}, km {item.start_km:g} to {item.end_km:g}",
            code="plan_range_outside_item",
            values=values,
        )
    before = [replace(item, number=next_number, end_km=start_km)] if start_km > item.start_km else []
    after = [replace(item, number=next_number + len(before), start_km=end_km)] if end_km < item.end_km else []
    return before, replace(item, start_km=start_km, end_km=end_km), after


def resolve_range(item: PlanItem, start_km: float | None, end_km: float | None) -> tuple[float, float]:
    """Return a range that an officer typed for an item, in ascending order.

    Parameters
    ----------
    item : PlanItem
    start_km, end_km : float or None
        None, or a value within rounding of one of the item's ends, is that end.

    Returns
    -------
    start_km, end_km : float

    Raises
    ------
    InvalidError
        The range has no length.
    """
    ends_km = item.start_km, item.end_km
    low_km, high_km = sorted(
        default_km if km is None else next((end for end in ends_km if math.isclose(km, end, abs_tol=_TOLERANCE_KM)), km)
        for km, default_km in zip((start_km, end_km), ends_km, strict=True)
    )
    if low_km == high_km:
        raise InvalidError(f"start_km and end_km are both {low_km:g}", code="plan_range_empty")
    return low_km, high_km


def _edit_item(item: PlanItem, edit: ItemEdit, table: TreatmentTable, response_s: int) -> PlanItem:
    action = edit.action or (PlanAction.TREAT if edit.changes_pass else item.action)
    passes = list(item.passes)
    if action is not PlanAction.TREAT:
        if edit.changes_pass:
            raise InvalidError(f"action={action} takes no material, rate, plough or start_by")
        passes = []
    elif not 1 <= edit.pass_number <= min(len(passes) + (not edit.remove_pass), MAX_PASS_COUNT):
        raise InvalidError(f"pass_number={edit.pass_number}, but item {item.number} has {len(passes)} passes")
    elif edit.remove_pass:
        del passes[edit.pass_number - 1]
        action = action if passes else PlanAction.NONE
    else:
        if edit.pass_number > len(passes):
            passes.append(_create_pass(passes, edit, table))
        passes[edit.pass_number - 1] = _edit_pass(passes[edit.pass_number - 1], edit, table, response_s)
        passes.sort(key=lambda planned: planned.start_by)
    reason = item.reason if action is item.action else PlanReason.OFFICER
    edited = replace(item, action=action, reason=reason, passes=tuple(passes))
    return replace(edited, is_edited=item.is_edited or edited != item)


def _create_pass(passes: Sequence[TreatmentPass], edit: ItemEdit, table: TreatmentTable) -> TreatmentPass:
    if edit.start_by is None or (edit.rate_g_m2 is None and not passes):
        raise InvalidError("a new pass requires start_by and rate_g_m2", code="plan_pass_incomplete")
    return TreatmentPass(
        hazard=passes[-1].hazard if passes else Hazard.FROST,
        due_at=edit.start_by,
        start_from=edit.start_by - int(table.operations.window_hours * HOUR),
        start_by=edit.start_by,
        leave_by=edit.start_by,
        material=passes[-1].material if passes else table.material[0].name,
        rate_g_m2=passes[-1].rate_g_m2 if passes else 0,
    )


def _edit_pass(planned: TreatmentPass, edit: ItemEdit, table: TreatmentTable, response_s: int) -> TreatmentPass:
    rate_g_m2 = planned.rate_g_m2 if edit.rate_g_m2 is None else edit.rate_g_m2
    plough = planned.plough if edit.plough is None else edit.plough
    if not (rate_g_m2 or plough):
        raise InvalidError("rate_g_m2=0 is valid only for a pass that ploughs", code="plan_pass_empty")
    name = edit.material or planned.material
    material = table.find_material(name)
    if rate_g_m2 and material is None:
        raise InvalidError(f"material={name[:40]!r} is not one of {', '.join(table.materials_by_name)}")
    start_by = edit.start_by or planned.start_by
    edited = replace(
        planned,
        material=material.name if material and rate_g_m2 else "",
        rate_g_m2=rate_g_m2,
        application_count=edit.application_count or planned.application_count,
        plough=plough,
        due_at=planned.due_at + start_by - planned.start_by,
        start_from=planned.start_from + start_by - planned.start_by,
        start_by=start_by,
        leave_by=start_by - response_s,
    )
    # The notes explain the proposed material and time, so they lapse with either.
    has_same_basis = (edited.material, edited.start_by) == (planned.material, planned.start_by)
    return edited if has_same_basis else replace(edited, notes=())
