"""Each depot's accepted plan, and every revision of it."""

from dataclasses import dataclass

from roadice.cluster.store.interface import Store, Transaction
from roadice.cluster.store.json_codec import declare_record
from roadice.cluster.store.table import create_json_table
from roadice.models.planning.invalidation import PlanConflict
from roadice.models.planning.items import PlanItem, TreatmentPass


@dataclass(frozen=True, kw_only=True)
class AcceptedPlan:
    """A depot's plan as an officer accepted and edited it. Times are epoch seconds."""

    id: str
    depot: str
    revision: int  # counts every change to the depot's plans, so that a stale write is detected
    accepted_by: str
    accepted_at: int
    updated_by: str
    updated_at: int
    end: int
    note: str
    items: tuple[PlanItem, ...]
    advice: tuple[PlanItem, ...]  # the proposal that the officer last saw
    request_digest: str  # of the last write, by which its retry is recognised
    invalidated_at: int | None = None  # it stays set until an officer responds
    conflicts: tuple[PlanConflict, ...] = ()


declare_record(
    TreatmentPass,
    hazard="hazard",
    due_at="due_at",
    start_from="start_from",
    start_by="start_by",
    leave_by="leave_by",
    material="material",
    rate_g_m2="rate_g_m2",
    application_count="application_count",
    plough="plough",
    tonnes="tonnes",
    load_count="load_count",
    surface_temp_c="surface_temp_c",
    remaining_g_m2="remaining_g_m2",
    notes="notes",
)
declare_record(
    PlanItem,
    number="number",
    road="road",
    direction="direction",
    start_km="start_km",
    end_km="end_km",
    width_m="width_m",
    action="action",
    reason="reason",
    probability="probability",
    min_surface_temp_c="min_surface_temp_c",
    forecast_ends_at="forecast_ends_at",
    passes="passes",
    is_edited="is_edited",
)
declare_record(
    PlanConflict, kind="kind", road="road", direction="direction", start_km="start_km", end_km="end_km", due_at="due_at"
)
declare_record(
    AcceptedPlan,
    id="id",
    depot="depot",
    revision="revision",
    accepted_by="accepted_by",
    accepted_at="accepted_at",
    updated_by="updated_by",
    updated_at="updated_at",
    end="end",
    note="note",
    items="items",
    advice="advice",
    request_digest="request_digest",
    invalidated_at="invalidated_at",
    conflicts="conflicts",
)

DEPOT_PLANS = create_json_table("plan", AcceptedPlan)  # the latest, by depot
_REVISIONS = create_json_table("plan_revision", AcceptedPlan)  # by "ID/REVISION"
_LAST_REVISIONS = create_json_table("plan_last_revision", int)  # by id


def put_plan(transaction: Transaction, plan: AcceptedPlan) -> None:
    """Add `plan` to `transaction` as its depot's current plan and as a permanent revision."""
    DEPOT_PLANS.put(transaction, plan.depot, plan)
    _REVISIONS.put(transaction, f"{plan.id}/{plan.revision}", plan)
    _LAST_REVISIONS.put(transaction, plan.id, plan.revision)


def find_plan(store: Store, plan_id: str, revision: int | None = None) -> AcceptedPlan | None:
    """Return one revision of a plan, by default its last, or None."""
    return _REVISIONS.get(store, f"{plan_id}/{revision or _LAST_REVISIONS.get(store, plan_id)}")
