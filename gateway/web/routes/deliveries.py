"""The routes for receivers and undelivered messages."""

from dataclasses import dataclass

from fastapi import APIRouter, Response
from pydantic import BaseModel, ConfigDict, Field

from roadice.gateway.identity import OFFICER_ROUTE, resolve_author
from roadice.gateway.notifications.delivery.overview import OutboxPayload, build_outbox_payload
from roadice.gateway.notifications.delivery.probes import send_test_messages
from roadice.gateway.notifications.delivery.recovery import select_keys
from roadice.gateway.web.dependencies import GatewayDependency
from roadice.gateway.web.responses import create_json_response

router = APIRouter(tags=["notifications"])


class DeliverySelectionRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    ids: list[str] = []
    all: bool = Field(False, description="Instead of `ids`: every delivery that is not pending.")
    by: str = Field("", description="The officer's name. Dropping requires one, unless the token has a name.")


class DeliveryRetryRequest(DeliverySelectionRequest):
    receiver: str = Field("", description="Send them to this receiver instead.")


class ReceiverTestRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    receivers: list[str] = Field([], description="By default all.")


@dataclass(frozen=True)
class DeliveryCountPayload:
    count: int


@dataclass(frozen=True)
class ReceiverTestPayload:
    """`error` is empty if the receiver accepted the message."""

    receiver: str
    type: str
    error: str


@router.get("/deliveries", name="deliveries", response_model=OutboxPayload)
def list_deliveries(gateway: GatewayDependency) -> Response:
    """Return the receivers, and the messages that have not been delivered."""
    outbox = gateway.alert_service.outbox
    return create_json_response(build_outbox_payload(outbox.receivers.values(), outbox.recovery, gateway.cache))


@router.post(
    "/deliveries/retry", name="retry_deliveries", response_model=DeliveryCountPayload, openapi_extra=OFFICER_ROUTE
)
def retry_deliveries(gateway: GatewayDependency, body: DeliveryRetryRequest) -> Response:
    """Attempt deliveries again now."""
    keys, author = select_keys(body.ids, is_all=body.all), resolve_author(body.by) if body.by else None
    count = gateway.alert_service.outbox.recovery.retry_deliveries(keys, body.receiver, author)
    return create_json_response(DeliveryCountPayload(count))


@router.post(
    "/deliveries/drop", name="drop_deliveries", response_model=DeliveryCountPayload, openapi_extra=OFFICER_ROUTE
)
def drop_deliveries(gateway: GatewayDependency, body: DeliverySelectionRequest) -> Response:
    """Delete deliveries without sending them. The journal records who did."""
    keys = select_keys(body.ids, is_all=body.all)
    count = gateway.alert_service.outbox.recovery.drop_deliveries(keys, resolve_author(body.by))
    return create_json_response(DeliveryCountPayload(count))


@router.post("/receivers/test", name="test_receivers", response_model=list[ReceiverTestPayload])
def probe_receivers(gateway: GatewayDependency, body: ReceiverTestRequest) -> Response:
    """Send a test message at once, bypassing the routes and the outbox."""
    outbox, now = gateway.alert_service.outbox, gateway.cache.get_current_time()
    results = send_test_messages(outbox.receivers, body.receivers, outbox.create_composer, now)
    return create_json_response(
        [ReceiverTestPayload(receiver.name, receiver.type, error) for receiver, error in results]
    )
