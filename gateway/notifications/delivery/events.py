"""The journal entries of deliveries."""

from collections.abc import Sequence
from enum import StrEnum

from roadice.cluster.store.interface import Transaction
from roadice.cluster.tables.journal import DetailValue, add_journal_event
from roadice.cluster.tables.outbox import Delivery
from roadice.gateway.identity import get_current_user


class DeliveryEvent(StrEnum):
    """The values are stored and published."""

    SUCCEEDED = "delivery_succeeded"
    DELAYED = "delivery_delayed"  # several attempts have failed, and more follow
    FAILED = "delivery_failed"  # no further attempt is made automatically
    RETRIED = "delivery_retried"
    DROPPED = "delivery_dropped"
    UNROUTED = "message_unrouted"
    FORWARDED = "alert_forwarded"  # nobody acknowledged it, so further receivers were told


def journal_deliveries(
    transaction: Transaction,
    event: DeliveryEvent,
    deliveries: Sequence[Delivery],
    now: int,
    author: str | None = None,
) -> None:
    """Add an entry for each of `deliveries`, so that a road's journal shows what became of its messages."""
    for delivery in deliveries:
        details: dict[str, DetailValue] = {"message_id": delivery.entry_id}
        if delivery.receiver_id:
            details |= {"receiver": get_receiver_label(delivery), "channel": delivery.channel}
        if delivery.last_error and event in (DeliveryEvent.DELAYED, DeliveryEvent.FAILED):
            details["delivery_error"] = delivery.last_error
        add_journal_event(
            transaction, event, now, user=get_current_user(), author=author, road=delivery.road, details=details
        )


def get_receiver_label(delivery: Delivery) -> str:
    """Return the receiver's name, or the host of a receiver in ROADICE_WEBHOOKS, which has none."""
    return delivery.receiver_name or delivery.host
