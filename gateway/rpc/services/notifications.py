"""The Notifications service: receivers, and undelivered messages."""

from typing import Any

from roadice.gateway.application import Gateway
from roadice.gateway.identity import resolve_author
from roadice.gateway.notifications.delivery.overview import DeliveryPayload, build_outbox_payload
from roadice.gateway.notifications.delivery.probes import send_test_messages
from roadice.gateway.notifications.delivery.recovery import select_keys
from roadice.gateway.rpc.method_table import Access, MethodBinding
from roadice.protos import notifications_pb2 as pb

SERVICE = pb.DESCRIPTOR.services_by_name["Notifications"]


class NotificationHandlers:
    def __init__(self, gateway: Gateway) -> None:
        self._outbox, self._cache = gateway.alert_service.outbox, gateway.cache

    def list_deliveries(self, _: pb.ListDeliveriesRequest) -> pb.ListDeliveriesResponse:
        payload = build_outbox_payload(self._outbox.receivers.values(), self._outbox.recovery, self._cache)
        return pb.ListDeliveriesResponse(
            receivers=[pb.ReceiverSummary(**vars(receiver)) for receiver in payload.receivers],
            deliveries=[_delivery_to_proto(delivery) for delivery in payload.deliveries],
            total=payload.total,
        )

    def retry_deliveries(self, request: pb.RetryDeliveriesRequest) -> pb.DeliveryCount:
        keys, author = select_keys(request.ids, is_all=request.all), resolve_author(request.by) if request.by else None
        return pb.DeliveryCount(count=self._outbox.recovery.retry_deliveries(keys, request.receiver, author))

    def drop_deliveries(self, request: pb.DropDeliveriesRequest) -> pb.DeliveryCount:
        keys = select_keys(request.ids, is_all=request.all)
        return pb.DeliveryCount(count=self._outbox.recovery.drop_deliveries(keys, resolve_author(request.by)))

    def probe_receivers(self, request: pb.TestReceiversRequest) -> pb.TestReceiversResponse:
        outbox, now = self._outbox, self._cache.get_current_time()
        results = send_test_messages(outbox.receivers, request.receivers, outbox.create_composer, now)
        return pb.TestReceiversResponse(
            results=[
                pb.TestReceiversResponse.Result(receiver=receiver.name, type=receiver.type, error=error)
                for receiver, error in results
            ]
        )


def _delivery_to_proto(delivery: DeliveryPayload) -> pb.Delivery:
    values: dict[str, Any] = {**vars(delivery), "status": f"STATUS_{delivery.status.upper()}"}
    return pb.Delivery(**values)


def build_method_table(gateway: Gateway) -> dict[str, MethodBinding]:
    """Return the binding of each method, by its name in notifications.proto."""
    handlers = NotificationHandlers(gateway)
    return {
        "ListDeliveries": MethodBinding(handlers.list_deliveries, Access.READ),
        "RetryDeliveries": MethodBinding(handlers.retry_deliveries, Access.OPERATE),
        "DropDeliveries": MethodBinding(handlers.drop_deliveries, Access.OPERATE),
        "TestReceivers": MethodBinding(handlers.probe_receivers, Access.WRITE),
    }
