"""Calls the officer when the forecast no longer fits an accepted plan."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from roadice.cluster.store.interface import Transaction, run_transaction
from roadice.cluster.tables.planning.plans import DEPOT_PLANS, AcceptedPlan
from roadice.gateway.plans.inputs import PlanInputSource
from roadice.gateway.plans.messages import PlanEvent
from roadice.gateway.plans.proposals import ProposalCache
from roadice.gateway.plans.service import PlanService
from roadice.models.domain.arrays import HOUR, MINUTE
from roadice.models.planning.assessment import PlanningInput, assess_sections
from roadice.models.planning.invalidation import PlanConflict, compute_conflict_threshold, find_conflicts

if TYPE_CHECKING:
    from roadice.gateway.application import Gateway

CONFIRMATION_S = 20 * MINUTE  # longer than the interval of most stations, so two forecasts must agree
URGENT_MARGIN_S = 2 * HOUR  # beyond the response time; a hazard that is due sooner is not confirmed first
MAX_MINOR_KM = 5  # the ends of stretches drift by this much, so such a shortfall waits until it is urgent
MAX_STORED_CONFLICTS = 200


class PlanMonitor:
    """A gateway component. Every gateway runs one, and compare-and-swap lets only one of them make each call.

    An invalidation lasts until an officer responds, whatever the forecast does. Meanwhile there is a second call only
    if the first reported no untreated hazard, and now there is one.
    """

    def __init__(self, gateway: Gateway) -> None:
        self._store, self._cache = gateway.store, gateway.cache
        self._service, self._table = gateway.get_component(PlanService), gateway.get_component(ProposalCache).table
        self._source = PlanInputSource(gateway, compute_conflict_threshold(gateway.settings.threshold))
        self._conflict_starts: dict[tuple[str, int], int] = {}  # by depot and revision
        self._last_check: tuple[PlanningInput, list[AcceptedPlan]] | None = None

    def has_invalidated_plan(self) -> bool:
        """Return whether any plan awaits an officer's response. It reads only memory."""
        return any(plan.invalidated_at for plan in self._service.list_active_plans())

    def check_plans(self) -> None:
        """Invalidate each accepted plan that has a lasting or an urgent conflict."""
        plans = [plan for plan in self._service.list_active_plans() if not _has_shortfall(plan.conflicts)]
        if not plans:
            return
        inputs = self._source.get_inputs()
        if self._last_check == (inputs, plans):
            return
        now, conflict_starts = inputs.now, {}
        needs = assess_sections(inputs, self._table, max(now + 1, *(plan.end for plan in plans)))
        for plan in plans:
            conflicts = find_conflicts(needs, plan.depot, plan.items, plan.advice, plan.accepted_at, plan.end)
            if not conflicts or (plan.invalidated_at and not _has_shortfall(conflicts)):
                continue
            key = plan.depot, plan.revision
            conflict_starts[key] = self._conflict_starts.get(key, now)
            is_urgent = any(
                conflict.due_at and conflict.due_at <= now + inputs.response_s[conflict.road] + URGENT_MARGIN_S
                for conflict in conflicts
            )
            if is_urgent or (now - conflict_starts[key] >= CONFIRMATION_S and not _is_minor(conflicts)):
                self._invalidate_plan(plan, conflicts, now)
        self._conflict_starts, self._last_check = conflict_starts, (inputs, plans)

    def _invalidate_plan(self, plan: AcceptedPlan, conflicts: Sequence[PlanConflict], now: int) -> None:
        def prepare_transaction(transaction: Transaction) -> None:
            if DEPOT_PLANS.get(self._store, plan.depot, transaction) == plan:
                stored_conflicts = tuple(conflicts[:MAX_STORED_CONFLICTS])
                invalidated = replace(plan, revision=plan.revision + 1, invalidated_at=now, conflicts=stored_conflicts)
                self._service.publish_plan(transaction, invalidated, PlanEvent.INVALIDATED)

        run_transaction(self._store, prepare_transaction)
        self._cache.refresh_from_store()


def _is_minor(conflicts: Sequence[PlanConflict]) -> bool:
    length_km = sum(conflict.end_km - conflict.start_km for conflict in conflicts)
    return length_km <= MAX_MINOR_KM and all(conflict.kind.is_shortfall for conflict in conflicts)


def _has_shortfall(conflicts: Sequence[PlanConflict]) -> bool:
    return any(conflict.kind.is_shortfall for conflict in conflicts)
