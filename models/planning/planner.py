"""Turn the sections' needs into a plan for each depot."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from roadice.models.domain.arrays import HOUR, Doubles, Indices
from roadice.models.domain.stretch import Direction
from roadice.models.planning.assessment import SectionNeeds
from roadice.models.planning.dosing.conditions import MIN_PRECIPITATION_MM, NOT_DUE
from roadice.models.planning.dosing.rates import HAZARDS, NO_OPTION
from roadice.models.planning.dosing.schedule import PassColumns, schedule_passes
from roadice.models.planning.items import PassNote, PlanAction, PlanItem, PlanReason, TreatmentPass, fill_quantities
from roadice.models.planning.layout import NO_DEPOT
from roadice.models.planning.merging import extend_treatment, split_stretch
from roadice.models.planning.timing import WetHours, compute_spreading_time_s, find_start_window, round_up_time
from roadice.models.roads.risk_periods import round_probability
from roadice.models.roads.section_table import DIRECTIONS, SectionStructure

# In order of precedence.
_ACTIONS_BY_REASON = {
    PlanReason.NO_FORECAST: PlanAction.PATROL,
    PlanReason.HAZARD: PlanAction.TREAT,
    PlanReason.TOO_WARM: PlanAction.PATROL,
    PlanReason.SHORT_FORECAST: PlanAction.REVIEW,
    PlanReason.SALT_REMAINING: PlanAction.NONE,
    PlanReason.NO_HAZARD: PlanAction.NONE,
}
_REASONS = tuple(_ACTIONS_BY_REASON)
_HAZARD_REASON_INDEX = _REASONS.index(PlanReason.HAZARD)


def build_plan(needs: SectionNeeds, required_until: int) -> dict[str, list[PlanItem]]:
    """Merge the sections into stretches, and schedule the passes of each.

    Parameters
    ----------
    needs : SectionNeeds
    required_until : int
        In epoch seconds. A stretch whose forecast ends earlier says so, and is never given as needing nothing.

    Returns
    -------
    dict
        By depot, the items in the order of the roads. Each section is in exactly one item.
    """
    inputs, sections = needs.inputs, needs.inputs.sections
    if not len(sections):
        return {}
    reasons = _classify_sections(needs, required_until)
    starts = _find_stretch_starts(needs, reasons)
    passes = _schedule_stretches(needs, starts)
    probability = np.fmax.reduce(inputs.forecast.window_probability[:, : needs.hour_count], axis=1)
    temp_c = np.fmin.reduce(inputs.forecast.temp_c[:, : needs.hour_count], axis=1)
    columns = (
        starts,
        np.append(starts[1:], len(sections)),
        _compute_mean_widths_m(needs, starts),
        round_probability(np.fmax.reduceat(probability, starts), inputs.threshold),
        np.fmin.reduceat(temp_c, starts),
        inputs.forecast.start + np.minimum.reduceat(needs.known_hour_count, starts) * HOUR,
    )
    plan: dict[str, list[PlanItem]] = {}
    for index, row in enumerate(zip(*(column.tolist() for column in columns), strict=True)):
        first, end, width_m, max_probability, min_temp_c, forecast_end = row
        items = plan.setdefault(sections.depots[sections.depot_index[first]] or NO_DEPOT, [])
        road, direction = sections.roads[sections.road_index[first]].name, DIRECTIONS[sections.direction_index[first]]
        reason = _REASONS[reasons[first]]
        has_forecast = reason is not PlanReason.NO_FORECAST
        item = PlanItem(
            number=len(items) + 1,
            road=road,
            direction=direction,
            start_km=float(sections.start_km[first]),
            end_km=float(sections.end_km[end - 1]),
            width_m=round(width_m, 2),
            action=_ACTIONS_BY_REASON[reason],
            reason=reason,
            probability=max_probability if has_forecast else None,
            min_surface_temp_c=round(min_temp_c, 1) if has_forecast else None,
            forecast_ends_at=forecast_end if has_forecast and forecast_end < required_until else None,
        )
        if index in passes:
            item = _add_passes(item, *passes[index], needs, is_by_rule=max_probability < inputs.threshold)
        items.append(item)
    return plan


def _classify_sections(needs: SectionNeeds, required_until: int) -> Indices:
    """Return each section's index into _REASONS."""
    is_known = needs.known_hour_count > 0
    is_needed, is_open = needs.due_hour != NOT_DUE, needs.inputs.sections.structure != SectionStructure.TUNNEL
    is_treated = extend_treatment(needs.chains, is_needed, is_needed | (is_known & is_open), needs.table.operations)
    is_short = needs.inputs.forecast.start + needs.known_hour_count * HOUR < required_until
    return np.argmax([~is_known, is_treated, needs.is_too_warm, is_short, needs.has_hazard, is_known], axis=0)


def _compute_mean_widths_m(needs: SectionNeeds, starts: Indices) -> Doubles:
    """Return each stretch's area over its length. An imported width takes precedence over the table's."""
    sections, length_km = needs.inputs.sections, needs.chains.length_km
    width_m = np.array([needs.table.get_carriageway_width_m(road.name) for road in sections.roads])[sections.road_index]
    width_m[sections.direction_index == DIRECTIONS.index(Direction.BOTH)] *= 2
    width_m = np.where(np.isnan(sections.width_m), width_m, sections.width_m)
    return np.add.reduceat(width_m * length_km, starts) / np.add.reduceat(length_km, starts)


def _find_stretch_starts(needs: SectionNeeds, reasons: Indices) -> Indices:
    chains = needs.chains
    edges_km, starts = chains.compute_edges_km(), []
    for start, end in pairwise([*chains.find_group_starts(reasons).tolist(), len(reasons)]):
        offsets = [0]
        if reasons[start] == _HAZARD_REASON_INDEX:
            offsets = split_stretch(
                edges_km[start : end + 1], needs.due_hour[start:end], needs.salt_g_m2[start:end], needs.table.operations
            )
        starts += [start + offset for offset in offsets]
    return np.array(starts)


def _schedule_stretches(needs: SectionNeeds, starts: Indices) -> dict[int, tuple[list[PassColumns], WetHours]]:
    """Return the passes, as rows of scalars, and the wet hours, by index of a treated stretch."""
    members = np.flatnonzero(needs.due_hour != NOT_DUE)
    if not len(members):
        return {}
    stretches, group_starts = np.unique(np.searchsorted(starts, members, side="right") - 1, return_index=True)
    conditions = needs.conditions.take_worst(members, group_starts)
    passes = schedule_passes(
        conditions,
        needs.salt.take_worst(members, group_starts),
        needs.options,
        needs.table.operations,
        needs.hour_count,
        first_due_hour=np.minimum.reduceat(needs.due_hour[members], group_starts),
    )
    rows: list[list[PassColumns]] = [[] for _ in stretches]
    for row in map(PassColumns._make, zip(*(column.tolist() for column in passes), strict=True)):
        rows[row.unit].append(row)
    hour_starts = needs.inputs.forecast.start + np.arange(len(conditions.rain_mm)) * HOUR
    wet_hours = [
        WetHours(hour_starts[is_raining].tolist(), hour_starts[is_draining].tolist())
        for is_raining, is_draining in zip(
            conditions.rain_mm.T >= MIN_PRECIPITATION_MM, conditions.is_draining.T, strict=True
        )
    ]
    return dict(zip(stretches.tolist(), zip(rows, wet_hours, strict=True), strict=True))


def _add_passes(
    item: PlanItem, rows: list[PassColumns], wet_hours: WetHours, needs: SectionNeeds, *, is_by_rule: bool
) -> PlanItem:
    inputs, limits = needs.inputs, needs.table.operations
    response_s = inputs.response_s[item.road]
    available_at, passes = round_up_time(inputs.now + response_s), []
    for row in rows:
        due_at = max(inputs.now, inputs.forecast.start + int(row.hour) * HOUR)
        spreading_time_s = compute_spreading_time_s(item.length_km, item.width_m, int(row.application_count), limits)
        window = find_start_window(due_at, spreading_time_s, available_at, wet_hours, limits)
        # A long stretch in a storm needs more than one truck, so a repeat need not wait for this pass to end.
        available_at = window.start_by + min(spreading_time_s, limits.min_repeat_hours * HOUR)
        material, notes = _describe_option(int(row.option), needs)
        passes.append(
            TreatmentPass(
                hazard=HAZARDS[row.hazard],
                due_at=due_at,
                start_from=window.start_from,
                start_by=window.start_by,
                leave_by=window.start_by - response_s,
                material=material,
                rate_g_m2=float(row.rate_g_m2),
                application_count=int(row.application_count),
                plough=bool(row.requires_plough),
                surface_temp_c=round(float(row.temp_c), 1),
                remaining_g_m2=round(float(row.remaining_g_m2), 1),
                notes=(PassNote.SAFETY_RULE,) * is_by_rule + window.notes + notes,
            )
        )
    return fill_quantities(replace(item, passes=tuple(passes)), limits)


def _describe_option(option: int, needs: SectionNeeds) -> tuple[str, tuple[PassNote, ...]]:
    if option == NO_OPTION:
        return "", (PassNote.NO_RULE,)
    _, material = needs.options.pairs[option]
    return material.name, (PassNote.TOO_COLD_FOR_SALT,) if material.min_temp_c is None else ()
