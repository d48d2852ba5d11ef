"""The client's calls for treatment plans."""

from collections.abc import Iterable
from datetime import datetime

from roadice.client.connection import ClientConnection, to_timestamp
from roadice.errors import NotFoundError, PreconditionError
from roadice.protos import alerts_pb2
from roadice.protos import plans_pb2 as pb
from roadice.protos.plans_pb2_grpc import PlansStub


class PlanClient(ClientConnection):
    """The methods of `Client` for treatment plans. `by` is the officer's name, unless the token has one."""

    def get_plan(self, depot: str = "", hours: int | None = None, *, summary: bool = False) -> pb.TreatmentPlan:
        """Return the proposal and the accepted plan of one depot or of all, by default until the morning."""
        request = pb.GetPlanRequest(depot=depot, hours=hours, summary=summary)
        return self._call_rpc(PlansStub(self._channel).GetPlan, request)

    def get_accepted_plan(self, plan_id: str, revision: int = 0) -> pb.AcceptedPlan:
        """Return a present or a past accepted plan, by default in its last revision."""
        request = pb.GetAcceptedPlanRequest(plan_id=plan_id, revision=revision)
        return self._call_rpc(PlansStub(self._channel).GetAcceptedPlan, request)

    def accept_plan(
        self,
        proposal: pb.DepotPlan,
        edits: Iterable[pb.PlanItemEdit] = (),
        *,
        hours: int | None = None,
        note: str | None = None,
        by: str = "",
        dry_run: bool = False,
    ) -> pb.AcceptedPlan:
        """Accept one of the `depots` of `get_plan` exactly as it was read, with the same `hours` and any `edits`.

        It is safe to retry, and raises PreconditionError if the depot's accepted plan has changed since the read.
        """
        request = pb.AcceptPlanRequest(
            depot=proposal.depot,
            expected_revision=proposal.revision,
            items=proposal.items,
            edits=edits,
            hours=hours,
            note=note,
            by=by,
            dry_run=dry_run,
        )
        return self._call_rpc(PlansStub(self._channel).AcceptPlan, request)

    def edit_plan(
        self,
        plan: pb.AcceptedPlan,
        edits: Iterable[pb.PlanItemEdit] = (),
        *,
        note: str | None = None,
        by: str = "",
        dry_run: bool = False,
    ) -> pb.AcceptedPlan:
        """Edit an accepted plan or, without `edits`, keep an invalidated one. It retries and fails as `accept_plan`."""
        request = pb.EditPlanRequest(
            depot=plan.depot, expected_revision=plan.revision, edits=edits, note=note, by=by, dry_run=dry_run
        )
        return self._call_rpc(PlansStub(self._channel).EditPlan, request)

    def import_runs(
        self,
        runs: Iterable[alerts_pb2.NewSaltingRun] = (),
        tracks: Iterable[pb.SpreaderTrack] = (),
        *,
        by: str = "",
        dry_run: bool = False,
    ) -> pb.ImportRunsResponse:
        """Log the runs of a spreader's log that are not logged yet, matching `tracks` to the roads."""
        request = pb.ImportRunsRequest(runs=runs, tracks=tracks, by=by, dry_run=dry_run)
        return self._call_rpc(PlansStub(self._channel).ImportRuns, request)


def build_planned_run(
    plan: pb.AcceptedPlan, item_number: int, pass_number: int = 1, start: datetime | None = None
) -> alerts_pb2.NewSaltingRun:
    """Return one application of a pass as a run against `plan`. Correct what differed, and pass it to `log_runs`."""
    item = next((item for item in plan.items if item.number == item_number), None)
    if item is None:
        raise NotFoundError(f"plan {plan.id} has no item {item_number}")
    if not 1 <= pass_number <= max(1, len(item.passes)):
        raise PreconditionError(f"pass_number={pass_number}, but item {item_number} has {len(item.passes)} passes")
    planned = item.passes[pass_number - 1] if item.passes else None
    return alerts_pb2.NewSaltingRun(
        road=item.road,
        start=to_timestamp(start),
        direction=item.direction,
        from_km=item.start_km,
        to_km=item.end_km,
        material=planned.material if planned else "",
        rate_g_m2=planned.rate_g_m2 if planned else None,
        plan_id=f"{plan.id}/{item_number}",
    )
