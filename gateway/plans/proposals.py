"""The plan that the present forecast suggests, cached until its inputs change."""

import threading
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from roadice.errors import InvalidError
from roadice.gateway.plans.inputs import PlanInputSource
from roadice.models.planning.assessment import MAX_PLAN_HOURS, SectionNeeds, assess_sections, find_plan_period
from roadice.models.planning.items import PlanItem
from roadice.models.planning.planner import build_plan
from roadice.models.planning.table import load_default_table

if TYPE_CHECKING:
    from roadice.gateway.application import Gateway

MAX_CACHED_PERIODS = 3


@dataclass(frozen=True, eq=False)
class Proposal:
    """Times are epoch seconds."""

    needs: SectionNeeds
    required_until: int
    end: int

    @cached_property
    def items_by_depot(self) -> dict[str, list[PlanItem]]:
        return build_plan(self.needs, self.required_until)


class ProposalCache:
    """A gateway component. Its methods may read the store and compute for a second: call them from a thread."""

    def __init__(self, gateway: Gateway) -> None:
        self.table = gateway.settings.plan_table or load_default_table()
        self._cache, self._source = gateway.cache, PlanInputSource(gateway, gateway.settings.threshold)
        self._proposals: dict[tuple[int, int], Proposal] = {}  # by period
        self._lock = threading.Lock()

    def get_proposal(self, hours: int | None = None, *, end: int | None = None) -> Proposal:
        """Return the proposal for the next `hours`, or until `end`, or by default until the morning."""
        if hours is not None and not 1 <= hours <= MAX_PLAN_HOURS:
            raise InvalidError(f"hours={hours} must be from 1 to {MAX_PLAN_HOURS}")
        with self._lock:
            inputs = self._source.get_inputs()
            period = find_plan_period(inputs.now, self._cache.zone, self.table.operations.morning_hour, hours)
            if end is not None:
                end = max(end, inputs.now + 1)
                period = min(period[0], end), end
            current = [(key, proposal) for key, proposal in self._proposals.items() if proposal.needs.inputs is inputs]
            self._proposals = dict(current[-MAX_CACHED_PERIODS:])
            if period not in self._proposals:
                self._proposals[period] = Proposal(assess_sections(inputs, self.table, period[1]), *period)
            return self._proposals[period]
