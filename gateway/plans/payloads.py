"""The plan as JSON, gRPC and webhooks publish it, and the validation of what clients send back."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Annotated, Any, Self

import msgspec
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from roadice.models.domain.station import MAX_TEXT_LENGTH
from roadice.models.domain.stretch import MAX_CHAINAGE_KM, Direction, parse_chainage
from roadice.models.planning.assessment import MAX_PLAN_HOURS
from roadice.models.planning.edits import MAX_PASS_COUNT
from roadice.models.planning.invalidation import ConflictKind
from roadice.models.planning.items import PassNote, PlanAction, PlanItem, PlanReason, TreatmentPass
from roadice.models.planning.table import MAX_APPLICATIONS, MAX_RATE_G_M2, Hazard

MAX_ITEM_COUNT = 5000
MAX_EDIT_COUNT = 500
MAX_NOTE_LENGTH = 500
ADVICE_NOTICE = "This plan is advice. The duty officer decides, and only a logged run quiets an alert."


def _assume_utc(time: datetime) -> datetime:
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def _parse_kilometre(value: object) -> object:
    return parse_chainage(value) if isinstance(value, str) else value


_Time = Annotated[datetime, AfterValidator(_assume_utc)]
_Kilometre = Annotated[float, Field(ge=-MAX_CHAINAGE_KM, le=MAX_CHAINAGE_KM)]
_TypedKilometre = Annotated[_Kilometre, BeforeValidator(_parse_kilometre)]
_Rate = Annotated[float, Field(ge=0, le=MAX_RATE_G_M2)]
_ApplicationCount = Annotated[int, Field(ge=1, le=MAX_APPLICATIONS)]
_Material = Annotated[str, Field(max_length=40)]
_Number = Annotated[int, Field(ge=1, le=1_000_000)]


class _PlanModel(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, from_attributes=True, str_strip_whitespace=True)


class PassPayload(_PlanModel):
    """One outing. Start spreading from `start_from` to `start_by`; `leave_by` allows for the response time."""

    hazard: Hazard
    due_at: _Time
    start_from: _Time
    start_by: _Time
    leave_by: _Time
    material: _Material = ""
    rate_g_m2: _Rate = 0
    application_count: _ApplicationCount = 1
    plough: bool = False
    tonnes: float = 0
    load_count: int = 0
    surface_temp_c: float | None = None
    remaining_g_m2: float = 0
    notes: list[PassNote] = Field([], max_length=len(PassNote))


class PlanItemPayload(_PlanModel):
    """The advice for one stretch. `forecast_ends_at` is set if its forecast ends before the morning."""

    number: _Number
    road: str = Field(max_length=MAX_TEXT_LENGTH)
    direction: Direction
    start_km: _Kilometre = 0
    end_km: _Kilometre = 0
    width_m: float = Field(gt=0, le=200)
    action: PlanAction
    reason: PlanReason
    probability: float | None = None
    min_surface_temp_c: float | None = None
    forecast_ends_at: _Time | None = None
    passes: list[PassPayload] = Field([], max_length=MAX_PASS_COUNT)
    is_edited: bool = False

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        if self.start_km > self.end_km:
            raise ValueError(f"start_km={self.start_km:g} exceeds end_km={self.end_km:g}")
        if bool(self.passes) != (self.action is PlanAction.TREAT):
            raise ValueError(f"action={self.action} does not agree with {len(self.passes)} passes")
        return self


class PlanTotalsPayload(_PlanModel):
    """Kilometres by action, and the quantities of all passes. `leave_by` is the earliest of any."""

    treat_km: float
    patrol_km: float
    review_km: float
    none_km: float
    tonnes: float
    tonnes_by_material: dict[str, float]
    load_count: int
    leave_by: _Time | None


class PlanConflictPayload(_PlanModel):
    """A stretch on which the plan no longer fitted the forecast."""

    kind: ConflictKind
    road: str
    direction: Direction
    start_km: float
    end_km: float
    due_at: _Time | None


class PlanRunPayload(_PlanModel):
    """A run that was recorded against an item. Its `plan_id` is "PLAN/ITEM"."""

    id: str
    item_number: int
    start: _Time
    direction: Direction
    from_km: float | None
    to_km: float | None
    material: str
    rate_g_m2: float | None
    tonnes: float | None
    vehicle: str


class AcceptedPlanPayload(_PlanModel):
    """`invalidated_at` and `conflicts` are set from a change of the forecast until an officer responds."""

    id: str
    depot: str
    revision: int
    accepted_by: str
    accepted_at: _Time
    updated_by: str
    updated_at: _Time
    end: _Time
    note: str
    totals: PlanTotalsPayload
    items: list[PlanItemPayload]
    runs: list[PlanRunPayload]
    invalidated_at: _Time | None
    conflicts: list[PlanConflictPayload]
    notice: str = ADVICE_NOTICE


class DepotPlanPayload(_PlanModel):
    """A depot's proposal, and its accepted plan until that ends. A write passes `revision` as `expected_revision`."""

    depot: str
    revision: int
    totals: PlanTotalsPayload
    items: list[PlanItemPayload]
    accepted: AcceptedPlanPayload | None


class TreatmentPlanPayload(_PlanModel):
    """The depot "-" has the roads that no depot serves.

    No item covers `unplanned_station_ids`, which have no road or no position. The kilometres of `unposted_roads` are
    measured from one end, and need not match the posts.
    """

    as_of: _Time
    end: _Time
    exercise: bool
    simulated_weather: bool
    unplanned_station_ids: list[str]
    unposted_roads: list[str]
    threshold: float
    materials: list[str]
    depots: list[DepotPlanPayload]
    notice: str = ADVICE_NOTICE


class ItemEditPayload(_PlanModel):
    """Null leaves a value as it is. With `start_km` or `end_km`, only that part of the stretch changes."""

    item_number: _Number
    action: PlanAction | None = None
    start_km: _TypedKilometre | None = None
    end_km: _TypedKilometre | None = None
    pass_number: _Number = Field(1, description="From 1. The number after the last adds a pass.")
    remove_pass: bool = False
    material: _Material | None = None
    rate_g_m2: _Rate | None = None
    application_count: _ApplicationCount | None = None
    plough: bool | None = None
    start_by: _Time | None = None


class PlanEditPayload(_PlanModel):
    """Without edits, it keeps an invalidated plan as it is."""

    depot: str = Field(max_length=MAX_TEXT_LENGTH)
    expected_revision: int = Field(0, ge=0, description="The depot's `revision` as read. 409 if it has changed.")
    edits: list[ItemEditPayload] = Field([], max_length=MAX_EDIT_COUNT)
    note: str | None = Field(None, max_length=MAX_NOTE_LENGTH)
    dry_run: bool = Field(False, description="Return the result without storing it.")
    by: str | None = Field(None, description="The officer's name, unless the token has one.")


class PlanAcceptancePayload(PlanEditPayload):
    """`items` is the proposal as read; by default the present one."""

    items: list[PlanItemPayload] = Field([], max_length=MAX_ITEM_COUNT)
    hours: int | None = Field(None, ge=1, le=MAX_PLAN_HOURS)


def convert_payload[T](payload: BaseModel, domain_type: type[T]) -> T:
    """Convert `payload` to the dataclass with the same fields, whose times are epoch seconds."""
    return msgspec.convert(_replace_datetimes(payload.model_dump()), domain_type)


def _replace_datetimes(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _replace_datetimes(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_replace_datetimes, value))
    return int(value.timestamp()) if isinstance(value, datetime) else value


def compute_totals(items: Iterable[PlanItem]) -> PlanTotalsPayload:
    """Sum the lengths and the quantities of `items`."""
    lengths_km, tonnes = dict.fromkeys(PlanAction, 0.0), dict[str, float]()
    passes: list[TreatmentPass] = []
    for item in items:
        lengths_km[item.action] += item.length_km
        passes += item.passes
    for planned in passes:
        if planned.material:
            tonnes[planned.material] = round(tonnes.get(planned.material, 0) + planned.tonnes, 3)
    return PlanTotalsPayload.model_validate(
        {
            **{f"{action}_km": round(length_km, 3) for action, length_km in lengths_km.items()},
            "tonnes": round(sum(tonnes.values()), 3),
            "tonnes_by_material": tonnes,
            "load_count": sum(planned.load_count for planned in passes),
            "leave_by": min((planned.leave_by for planned in passes), default=None),
        }
    )
