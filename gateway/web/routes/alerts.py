"""The routes for alerts, salting runs and CAP messages."""

from datetime import datetime
from typing import Annotated, Any

from fastapi import APIRouter, Path, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field, model_validator

from roadice.cluster.settings import MAX_RESPONSE_MIN, MAX_SALT_HOURS
from roadice.cluster.tables.alerts import get_alert_message
from roadice.cluster.tables.journal import read_journal
from roadice.errors import InvalidError
from roadice.gateway.alerts.run_request import MAX_RATE_G_M2, MAX_TEXT_LENGTHS, MAX_TONNES, RunRequest
from roadice.gateway.identity import OFFICER_ROUTE, get_current_user
from roadice.gateway.notifications import cap
from roadice.gateway.notifications.payloads import (
    MESSAGE_VALIDITY_S,
    AlertPayload,
    SaltingRunPayload,
    build_alert_payload,
    build_salting_run_payload,
)
from roadice.gateway.web.dependencies import DatetimeQuery, GatewayDependency, to_epoch_seconds
from roadice.gateway.web.responses import create_json_response
from roadice.models.domain.stretch import Direction, parse_chainage

router = APIRouter(tags=["alerts"])

IdPath = Annotated[str, Path(max_length=40)]


class OfficerRequest(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True, allow_inf_nan=False)

    by: str = Field(
        min_length=1, max_length=80, description="The officer's name. A named token or a sign-in proxy supplies it."
    )

    @model_validator(mode="before")
    @classmethod
    def _insert_authenticated_name(cls, data: Any) -> Any:
        user = get_current_user()
        return data | {"by": user} if user and isinstance(data, dict) else data


class AcknowledgementRequest(OfficerRequest):
    asked_at: datetime | None = Field(None, description="The alert's `asked_at` as read. 409 if it has changed since.")


class SaltingRunRequest(OfficerRequest):
    road: str
    start: datetime | None = Field(None, description="When the run started; by default now.")
    hours: float | None = Field(None, gt=0, le=MAX_SALT_HOURS, description="How long the ice alert is suppressed.")
    from_km: float | str | None = Field(None, description="One end of the stretch, as 123.45 or K123+450.")
    to_km: float | str | None = Field(None, description="Its other end. A null end is that of the road.")
    direction: Direction = Direction.BOTH
    material: str = Field("", max_length=MAX_TEXT_LENGTHS["material"])
    rate_g_m2: float | None = Field(None, ge=0, le=MAX_RATE_G_M2)
    tonnes: float | None = Field(None, ge=0, le=MAX_TONNES)
    vehicle: str = Field("", max_length=MAX_TEXT_LENGTHS["vehicle"])
    plan_id: str = Field("", max_length=MAX_TEXT_LENGTHS["plan_id"])
    note: str = Field("", max_length=MAX_TEXT_LENGTHS["note"])
    request_id: str = Field(
        "", max_length=MAX_TEXT_LENGTHS["request_id"], description="A repetition with this id returns the same run."
    )


class ResponseTimeRequest(OfficerRequest):
    road: str
    minutes: int = Field(ge=0, le=MAX_RESPONSE_MIN, description="From the decision until the road is salted.")


@router.get("/alerts", name="alerts", response_model=list[AlertPayload])
def list_alerts(gateway: GatewayDependency, road: str = "") -> Response:
    """Return the open alerts, most urgent first."""
    now, alerts = gateway.cache.get_current_time(), gateway.alert_service.list_open_alerts(road)
    return create_json_response([build_alert_payload(details, now, gateway.settings) for details in alerts])


@router.post(
    "/alerts/{alert_id}/acknowledge", name="acknowledge", response_model=AlertPayload, openapi_extra=OFFICER_ROUTE
)
def acknowledge_alert(gateway: GatewayDependency, alert_id: IdPath, body: AcknowledgementRequest) -> Response:
    """Acknowledge an open alert. A repeated acknowledgement changes nothing."""
    details = gateway.alert_service.acknowledge_alert(alert_id, body.by, to_epoch_seconds(body.asked_at))
    return create_json_response(build_alert_payload(details, gateway.cache.get_current_time(), gateway.settings))


@router.get("/saltings", name="saltings", response_model=list[SaltingRunPayload])
def list_salting_runs(
    gateway: GatewayDependency,
    start: DatetimeQuery = None,
    end: DatetimeQuery = None,
    road: str = "",
    limit: Annotated[int | None, Query(ge=1, description="Return only this many of the latest runs.")] = None,
) -> Response:
    """Return the active salting runs or, given `start` or `end`, all that started in that period, oldest first."""
    runs = gateway.alert_service.list_runs(to_epoch_seconds(start), to_epoch_seconds(end), road)
    now = gateway.cache.get_current_time()
    return create_json_response([build_salting_run_payload(run.road, run, now) for run in runs[-(limit or 0) :]])


@router.get("/saltings/roads", name="salting_roads", response_model=list[str])
def list_salting_roads(gateway: GatewayDependency) -> Response:
    """Return the names of the roads on which a run can be logged."""
    return create_json_response(gateway.alert_service.list_roads())


@router.post(
    "/saltings", name="log_salting", response_model=SaltingRunPayload, status_code=201, openapi_extra=OFFICER_ROUTE
)
def record_salting_run(gateway: GatewayDependency, body: SaltingRunRequest) -> Response:
    """Record a salting run on a whole road or on a stretch. A repeated request returns the same run."""
    converted: dict[str, Any] = {
        "start": to_epoch_seconds(body.start),
        "from_km": _parse_kilometre(body.from_km),
        "to_km": _parse_kilometre(body.to_km),
    }
    request = RunRequest(**body.model_dump(exclude={"by"}) | converted)
    [(run, _)] = gateway.alert_service.log_runs([request], body.by)
    return create_json_response(build_salting_run_payload(run.road, run, gateway.cache.get_current_time()), 201)


@router.post("/saltings/{run_id}/withdraw", name="withdraw_salting", status_code=204, openapi_extra=OFFICER_ROUTE)
def withdraw_salting_run(gateway: GatewayDependency, run_id: IdPath, body: OfficerRequest) -> None:
    """Withdraw an active or a past run that was recorded by mistake."""
    gateway.alert_service.withdraw_salting_run(run_id, body.by)


@router.post("/roads/response", name="set_response_time", status_code=204, openapi_extra=OFFICER_ROUTE)
def set_response_time(gateway: GatewayDependency, body: ResponseTimeRequest) -> None:
    """Set a road's response time, from which each alert's `salt_by` is computed."""
    gateway.alert_service.set_response_time(gateway.alert_service.resolve_road_name(body.road), body.minutes, body.by)


@router.get("/cap", name="cap_feed", response_class=Response)
def get_cap_feed(request: Request, gateway: GatewayDependency) -> Response:
    """Return an Atom feed that links to each alert's latest CAP message, until that message expires."""

    def get_message_url(message_id: str) -> str:
        return str(request.url.replace(path=f"{request.url.path}/{message_id}", query=""))

    now = gateway.cache.get_current_time()
    entries = read_journal(gateway.store, now - MESSAGE_VALIDITY_S, now)
    return Response(cap.render_feed(entries, now, gateway.settings, get_message_url), media_type="application/atom+xml")


@router.get("/cap/{message_id}", name="cap_message", response_class=Response)
def get_cap_message(gateway: GatewayDependency, message_id: IdPath) -> Response:
    """Return one alert transition as CAP 1.2. `message_id` is the id of its journal entry and its webhook message."""
    entry, details = get_alert_message(gateway.store, message_id)
    return Response(cap.render_message(entry, details, gateway.settings), media_type=cap.MEDIA_TYPE)


def _parse_kilometre(value: float | str | None) -> float | None:
    if not isinstance(value, str):
        return value
    try:
        return parse_chainage(value)
    except ValueError as error:
        raise InvalidError(str(error), code="invalid_kilometre", values={"text": value[:40]}) from None
