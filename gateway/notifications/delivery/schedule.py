"""Which of a receiver's deliveries the next attempt sends, and when a failed one is due again."""

import random
from collections.abc import Sequence

from roadice.cluster.tables.outbox import Delivery, ReceiverState
from roadice.gateway.notifications.channels.interface import RateLimit
from roadice.gateway.notifications.routing.config_file import DigestConfig
from roadice.models.domain.arrays import MINUTE

MAX_BACKOFF_S = 5 * MINUTE
DIGEST_WINDOW_S = 10 * MINUTE  # an alert is recent for this long after its latest message


def is_receiver_ready(state: ReceiverState, rate_limits: Sequence[RateLimit], now: float) -> bool:
    """Return whether a request may be sent to a receiver now."""
    return now >= max(state.leased_until, state.paused_until) and all(
        sum(now - attempted_at <= window_s for attempted_at in state.attempted_at) < request_count
        for request_count, window_s in rate_limits
    )


def select_next_batch(
    pending: Sequence[Delivery], state: ReceiverState, digest: DigestConfig | None, now: float
) -> list[Delivery]:
    """Return one delivery, several for a digest, or none. `pending` is in posting order, and excludes failed ones.

    A delivery waits for the earlier ones of its thread, and for no other. Without `digest`, nothing is merged.
    """
    first_by_thread = {delivery.thread_id: delivery for delivery in reversed(pending)}
    due = [item for item in first_by_thread.values() if item.due_at <= now]
    if digest:
        alerts = [delivery for delivery in pending if is_alert_delivery(delivery)]
        recent = select_recent_alerts(state, now)
        if len(recent.keys() | {delivery.thread_id for delivery in alerts}) > digest.threshold:
            has_interval_passed = now >= max(recent.values(), default=0) + digest.interval_s
            if has_interval_passed and any(map(is_alert_delivery, due)):
                return alerts
            due = [delivery for delivery in due if not is_alert_delivery(delivery)]
    # By `due_at` first, so that a backlog of slow failures cannot keep a new message waiting.
    return sorted(due, key=lambda delivery: (delivery.due_at, delivery.posted_at))[:1]


def select_recent_alerts(state: ReceiverState, now: float) -> dict[str, float]:
    return {alert_id: sent_at for alert_id, sent_at in state.alerted_at.items() if now - sent_at < DIGEST_WINDOW_S}


def is_alert_delivery(delivery: Delivery) -> bool:
    return bool(delivery.content and delivery.content.category)


def compute_backoff_s(attempt_count: int) -> float:
    """Return an exponential delay with jitter, so that the messages of an outage are not all retried together."""
    return min(2.0 ** min(attempt_count, 30), MAX_BACKOFF_S) * random.uniform(0.5, 1)
