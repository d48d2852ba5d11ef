"""The outbox as the API shows it. The field names are the public JSON keys."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from roadice.cluster.tables.outbox import RECEIVER_STATES, Delivery, ReceiverState
from roadice.gateway.notifications.delivery.events import get_receiver_label
from roadice.gateway.notifications.delivery.receivers import Receiver
from roadice.gateway.notifications.delivery.recovery import UNKNOWN_RECEIVER_ERROR, DeliveryRecovery, DeliveryStatus
from roadice.gateway.notifications.payloads import to_datetime
from roadice.gateway.state.store_cache import StoreCache

MAX_LISTED_DELIVERIES = 200


@dataclass(frozen=True)
class DeliveryPayload:
    """One message for one receiver. `headline` is by language. The times are wall-clock time, also in a simulation.

    `superseded` is set if it failed, and the receiver has since accepted a later message about the same subject.
    """

    id: str
    status: DeliveryStatus
    receiver: str
    type: str
    road: str
    headline: dict[str, str]
    queued_at: datetime
    attempts: int
    next_attempt_at: datetime | None
    error: str
    superseded: bool


@dataclass(frozen=True)
class ReceiverPayload:
    """`delivered_at` is the time of its latest message, and `waiting` counts its pending and retrying deliveries."""

    id: str
    name: str
    type: str
    host: str
    delivered_at: datetime | None
    waiting: int
    failed: int


@dataclass(frozen=True)
class OutboxPayload:
    """`deliveries` are at most 200 of `total`: those with an error first, and then the newest first."""

    receivers: list[ReceiverPayload]
    deliveries: list[DeliveryPayload]
    total: int


def build_outbox_payload(receivers: Iterable[Receiver], recovery: DeliveryRecovery, cache: StoreCache) -> OutboxPayload:
    deliveries, states = recovery.list_deliveries(), cache[RECEIVER_STATES]
    counts = Counter((delivery.receiver_id, recovery.get_status(delivery)) for delivery in deliveries)

    def build_receiver(receiver: Receiver) -> ReceiverPayload:
        delivered_at = states.get(receiver.id, ReceiverState()).delivered_at
        return ReceiverPayload(
            id=receiver.id,
            name=receiver.name,
            type=receiver.type,
            host=receiver.channel.host,
            delivered_at=to_datetime(int(delivered_at)) if delivered_at else None,
            waiting=counts[receiver.id, "pending"] + counts[receiver.id, "retrying"],
            failed=counts[receiver.id, "failed"],
        )

    def build_delivery(delivery: Delivery) -> DeliveryPayload:
        status, content = recovery.get_status(delivery), delivery.content
        due_at = max(delivery.due_at, states.get(delivery.receiver_id, ReceiverState()).paused_until)
        return DeliveryPayload(
            id=delivery.key,
            status=status,
            receiver=get_receiver_label(delivery),
            type=content.type if content else "alert",
            road=delivery.road,
            headline={language: text.headline for language, text in content.texts.items()} if content else {},
            queued_at=to_datetime(int(delivery.posted_at)),
            attempts=delivery.attempt_count,
            next_attempt_at=to_datetime(int(due_at)) if status == "retrying" and delivery.due_at else None,
            error=UNKNOWN_RECEIVER_ERROR if status == "failed" and not delivery.failed_at else delivery.last_error,
            superseded=delivery.is_superseded,
        )

    listed = deliveries[:MAX_LISTED_DELIVERIES]
    return OutboxPayload(list(map(build_receiver, receivers)), list(map(build_delivery, listed)), len(deliveries))
