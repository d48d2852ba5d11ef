"""The routes for treatment plans."""

from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel

from roadice.gateway.identity import OFFICER_ROUTE
from roadice.gateway.plans.payloads import (
    AcceptedPlanPayload,
    PlanAcceptancePayload,
    PlanEditPayload,
    TreatmentPlanPayload,
)
from roadice.gateway.plans.service import PlanService
from roadice.gateway.web.dependencies import GatewayDependency

router = APIRouter(tags=["plans"])


@router.get("/plan", response_model=TreatmentPlanPayload)
def get_plan(
    gateway: GatewayDependency,
    depot: Annotated[str, Query(description="By default every depot.")] = "",
    hours: Annotated[int | None, Query(description="1 to 48; by default until the morning.")] = None,
    summary: Annotated[bool, Query(description="Leave out the items.")] = False,
) -> Response:
    """Return each depot's proposal and its accepted plan. The plan is advice."""
    return _create_response(gateway.get_component(PlanService).get_plan(depot, hours, summary=summary))


@router.post("/plan/accept", response_model=AcceptedPlanPayload, openapi_extra=OFFICER_ROUTE)
def accept_plan(gateway: GatewayDependency, body: PlanAcceptancePayload) -> Response:
    """Accept a depot's proposal, with any edits. A retry changes nothing."""
    return _create_response(gateway.get_component(PlanService).accept_plan(body))


@router.post("/plan/edit", response_model=AcceptedPlanPayload, openapi_extra=OFFICER_ROUTE)
def edit_plan(gateway: GatewayDependency, body: PlanEditPayload) -> Response:
    """Edit a depot's accepted plan, or keep it after its invalidation. A retry changes nothing."""
    return _create_response(gateway.get_component(PlanService).edit_plan(body))


@router.get("/plans/{plan_id}", response_model=AcceptedPlanPayload)
def get_accepted_plan(
    gateway: GatewayDependency, plan_id: str, revision: Annotated[int | None, Query(ge=1, le=2**31)] = None
) -> Response:
    """Return a present or a past accepted plan, by default in its last revision."""
    return _create_response(gateway.get_component(PlanService).get_accepted_plan(plan_id, revision))


def _create_response(payload: BaseModel) -> Response:
    return Response(payload.model_dump_json(), media_type="application/json")
