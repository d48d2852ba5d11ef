"""Reading, accepting and editing plans.

A write, its journal entry and its notifications are one transaction, which commits only if the depot's plan is
unchanged. So of two concurrent writes one fails with a clear error, and a retry changes nothing.
"""

import hashlib
import secrets
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from roadice.cluster.store.interface import Transaction, run_transaction
from roadice.cluster.tables.alerting.runs import read_runs
from roadice.cluster.tables.forecasts import FORECASTS
from roadice.cluster.tables.journal import add_journal_event
from roadice.cluster.tables.planning.plans import DEPOT_PLANS, AcceptedPlan, find_plan, put_plan
from roadice.cluster.tables.stations import STATIONS
from roadice.errors import InvalidError, NotFoundError, PreconditionError
from roadice.gateway.identity import get_current_user, resolve_author
from roadice.gateway.plans.messages import PlanEvent, build_accepted_payload, build_notification
from roadice.gateway.plans.payloads import (
    AcceptedPlanPayload,
    PlanAcceptancePayload,
    PlanEditPayload,
    PlanRunPayload,
    TreatmentPlanPayload,
    compute_totals,
    convert_payload,
)
from roadice.gateway.plans.proposals import Proposal, ProposalCache
from roadice.models.domain.arrays import DAY, HOUR, MINUTE
from roadice.models.planning.assessment import MAX_PLAN_HOURS
from roadice.models.planning.edits import ItemEdit, apply_edits
from roadice.models.planning.items import PlanItem
from roadice.models.roads.alignment import ChainageSource

if TYPE_CHECKING:
    from roadice.gateway.application import Gateway

MAX_PLAN_ID_LENGTH = 40
_MAX_LISTED_DEPOTS = 20


class PlanService:
    """A gateway component. Only `list_active_plans` reads memory alone: call the other methods from a thread."""

    def __init__(self, gateway: Gateway) -> None:
        self._settings, self._store, self._cache = gateway.settings, gateway.store, gateway.cache
        self._alert_service, self._proposals = gateway.alert_service, gateway.get_component(ProposalCache)
        self._cache.add_table(DEPOT_PLANS)

    def list_active_plans(self) -> list[AcceptedPlan]:
        """Return the accepted plans that have not ended."""
        now = self._cache.get_current_time()
        return [plan for plan in self._cache[DEPOT_PLANS].values() if plan.end > now]

    def get_plan(self, depot: str = "", hours: int | None = None, *, summary: bool = False) -> TreatmentPlanPayload:
        """Return the proposal and the accepted plan of one depot or of all. A summary has no items."""
        proposal, active = self._proposals.get_proposal(hours), {plan.depot: plan for plan in self.list_active_plans()}
        depots = [self._resolve_depot(depot, proposal)] if depot else sorted({*proposal.items_by_depot, *active})
        runs = {} if summary else self._read_plan_runs([active[name] for name in depots if name in active])
        depot_plans = []
        for name in depots:
            items, plan, last = (
                proposal.items_by_depot.get(name, []),
                active.get(name),
                self._cache[DEPOT_PLANS].get(name),
            )
            depot_plans.append(
                {
                    "depot": name,
                    "revision": (plan or last).revision if last else 0,
                    "totals": compute_totals(items),
                    "items": [] if summary else items,
                    "accepted": plan and build_accepted_payload(plan, runs.get(plan.id, ()), with_items=not summary),
                }
            )
        sections = proposal.needs.inputs.sections
        road_names = {item.road for name in depots for item in proposal.items_by_depot.get(name, [])}
        roads = (road for road in sections.roads if road.name in road_names)
        weather_runs = (forecast.weather_run for forecast in self._cache[FORECASTS].values())
        return TreatmentPlanPayload.model_validate(
            {
                "as_of": proposal.needs.inputs.now,
                "end": proposal.end,
                "exercise": self._settings.is_simulation,
                "simulated_weather": any(run.simulated for run in weather_runs if run),
                "unplanned_station_ids": sorted(self._cache[STATIONS].keys() - sections.station_sections.keys()),
                "unposted_roads": [road.name for road in roads if road.chainage_source is ChainageSource.LENGTH],
                "threshold": self._settings.threshold,
                "materials": list(self._proposals.table.materials_by_name),
                "depots": depot_plans,
            }
        )

    def get_accepted_plan(self, plan_id: str, revision: int | None = None) -> AcceptedPlanPayload:
        """Return a present or a past plan, by default in its last revision."""
        is_valid_id = plan_id.isalnum() and len(plan_id) <= MAX_PLAN_ID_LENGTH
        if not (is_valid_id and (plan := find_plan(self._store, plan_id, revision))):
            suffix = f" with revision {revision}" if revision else ""
            raise NotFoundError(f"there is no plan {plan_id[:MAX_PLAN_ID_LENGTH]!r}{suffix}", code="unknown_plan")
        return self._build_payload(plan)

    def accept_plan(self, request: PlanAcceptancePayload) -> AcceptedPlanPayload:
        """Make the proposal, with any edits, the depot's plan. It replaces an earlier one."""
        self._cache.refresh_from_store()
        proposal = self._proposals.get_proposal(request.hours)
        depot, now = self._resolve_depot(request.depot, proposal), self._cache.get_current_time()
        advice = [convert_payload(item, PlanItem) for item in request.items]
        self._validate_items(advice, depot, proposal)
        advice = advice or proposal.items_by_depot.get(depot, [])

        def create_plan(_: AcceptedPlan | None, author: str) -> tuple[AcceptedPlan, PlanEvent]:
            plan = AcceptedPlan(
                id=f"p{secrets.token_hex(5)}",
                depot=depot,
                revision=0,
                accepted_by=author,
                accepted_at=now,
                updated_by=author,
                updated_at=now,
                end=proposal.end,
                note=request.note or "",
                items=self._apply_edits(advice, request),
                advice=tuple(advice),
                request_digest="",
            )
            return plan, PlanEvent.ACCEPTED

        return self._write_plan(depot, request, create_plan)

    def edit_plan(self, request: PlanEditPayload) -> AcceptedPlanPayload:
        """Change a depot's accepted plan. That also answers its invalidation, as does a request without edits."""
        self._cache.refresh_from_store()
        depot, now = self._resolve_depot(request.depot, self._proposals.get_proposal()), self._cache.get_current_time()

        def update_plan(current: AcceptedPlan | None, author: str) -> tuple[AcceptedPlan, PlanEvent | None]:
            if current is None or current.end <= now:
                raise PreconditionError(
                    f"depot {depot!r} has no accepted plan; accept one first", code="plan_not_accepted"
                )
            note = current.note if request.note is None else request.note
            plan = replace(current, items=self._apply_edits(current.items, request), note=note)
            event = PlanEvent.EDITED if plan != current else PlanEvent.KEPT if current.invalidated_at else None
            if current.invalidated_at:  # the officer has now seen this forecast, so it must not call again
                advice = self._proposals.get_proposal(end=current.end).items_by_depot.get(depot, [])
                plan = replace(plan, advice=tuple(advice), invalidated_at=None, conflicts=())
            return replace(plan, updated_by=author, updated_at=now), event

        return self._write_plan(depot, request, update_plan)

    def publish_plan(self, transaction: Transaction, plan: AcceptedPlan, event: PlanEvent) -> None:
        """Add `plan`, its journal entry and its notifications to `transaction`."""
        put_plan(transaction, plan)
        totals, is_automatic = compute_totals(plan.items), event is PlanEvent.INVALIDATED
        details: dict[str, str | float | None] = {
            "depot": plan.depot,
            "plan_id": plan.id,
            "plan_revision": plan.revision,
            "treat_km": totals.treat_km,
            "plan_tonnes": totals.tonnes,
            "edited_items": ", ".join(str(item.number) for item in plan.items if item.is_edited),
            "conflicts": ", ".join(dict.fromkeys(conflict.kind for conflict in plan.conflicts)),
            "plan_note": "" if is_automatic else plan.note,
        }
        add_journal_event(
            transaction,
            f"plan_{event}",
            self._cache.get_current_time(),
            user=get_current_user(),
            author=None if is_automatic else plan.updated_by,
            details={key: value for key, value in details.items() if value != ""},
        )
        self._alert_service.outbox.enqueue_notification(transaction, build_notification(plan, event, self._cache.zone))

    def _write_plan(
        self,
        depot: str,
        request: PlanEditPayload,
        build_plan: Callable[[AcceptedPlan | None, str], tuple[AcceptedPlan, PlanEvent | None]],
    ) -> AcceptedPlanPayload:
        """Commit the result of `build_plan`, unless it returns no event or `request` is a dry run or a retry."""
        author = "" if request.dry_run else resolve_author(request.by)
        digest = hashlib.sha256(f"{author}\n{request.model_dump_json()}".encode()).hexdigest()[:32]

        def prepare_transaction(transaction: Transaction) -> AcceptedPlan:
            current = DEPOT_PLANS.get(self._store, depot, transaction)
            if current and current.request_digest == digest:
                return current
            if (revision := current.revision if current else 0) != request.expected_revision:
                raise PreconditionError(
                    f"the plan of depot {depot!r} has changed: its revision is {revision}, "
                    f"not expected_revision={request.expected_revision}. Read it again",
                    code="plan_changed",
                )
            plan, event = build_plan(current, author)
            if event is None:
                return current or plan
            plan = replace(plan, revision=revision + 1, request_digest=digest)
            if not request.dry_run:
                self.publish_plan(transaction, plan, event)
            return plan

        plan = run_transaction(self._store, prepare_transaction)
        self._cache.refresh_from_store()
        return self._build_payload(plan)

    def _apply_edits(self, items: Sequence[PlanItem], request: PlanEditPayload) -> tuple[PlanItem, ...]:
        edits = [convert_payload(edit, ItemEdit) for edit in request.edits]
        self._validate_times([edit.start_by for edit in edits if edit.start_by is not None], "start_by")
        response_s = {item.road: self._alert_service.get_response_min(item.road) * MINUTE for item in items}
        return tuple(apply_edits(items, edits, self._proposals.table, response_s))

    def _validate_items(self, items: Sequence[PlanItem], depot: str, proposal: Proposal) -> None:
        """Check that a client's `items` can be a proposal for `depot`."""
        if len({item.number for item in items}) < len(items):
            raise InvalidError("two items have the same number")
        roads = {item.road for item in proposal.items_by_depot.get(depot, ())}
        for item in items:
            if item.road not in roads:
                raise InvalidError(f"item {item.number}: depot {depot!r} does not serve road {item.road!r}")
            for planned in item.passes:
                if planned.material and planned.material not in self._proposals.table.materials_by_name:
                    raise InvalidError(f"item {item.number}: material={planned.material!r} is not in the table")
                times = planned.due_at, planned.start_from, planned.start_by, planned.leave_by
                self._validate_times(times, f"each time of item {item.number}")

    def _validate_times(self, times: Collection[int], name: str) -> None:
        now = self._cache.get_current_time()
        if not all(now - DAY <= time <= now + DAY + MAX_PLAN_HOURS * HOUR for time in times):
            raise InvalidError(f"{name} must be from 1 day ago to 3 days ahead", code="plan_time_out_of_range")

    def _resolve_depot(self, name: str, proposal: Proposal) -> str:
        """Return the registered spelling of a depot. An exact match takes precedence."""
        depots = sorted({*proposal.items_by_depot, *(plan.depot for plan in self.list_active_plans())})
        matches = [depot for depot in depots if depot.casefold() == name.strip().casefold()]
        if not matches:
            listed = ", ".join(depots[:_MAX_LISTED_DEPOTS]) or "none"
            message = f"there is no depot {name[:80]!r}; the depots are: {listed}"
            raise NotFoundError(message, code="unknown_depot", values={"depot": name[:80]})
        return name if name in matches else matches[0]

    def _build_payload(self, plan: AcceptedPlan) -> AcceptedPlanPayload:
        return build_accepted_payload(plan, self._read_plan_runs([plan]).get(plan.id, ()))

    def _read_plan_runs(self, plans: Sequence[AcceptedPlan]) -> dict[str, list[PlanRunPayload]]:
        """Return the runs that were recorded against an item, by plan id."""
        if not plans:
            return {}
        start, end = min(plan.accepted_at for plan in plans) - DAY, max(plan.end for plan in plans) + DAY
        runs: dict[str, list[PlanRunPayload]] = {}
        for run in read_runs(self._store, start, end):
            plan_id, _, number = run.plan_id.partition("/")
            if number.isdecimal() and int(number) < 2**31:
                values = {name: value for name, value in vars(run).items() if name in PlanRunPayload.model_fields}
                runs.setdefault(plan_id, []).append(PlanRunPayload(**values, item_number=int(number)))
        return runs
