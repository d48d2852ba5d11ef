"""The threads that send the outbox's messages, escalate unacknowledged alerts and discard expired messages."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from roadice.gateway.application import Gateway
from roadice.gateway.periodic_tasks import start_periodic_task

SEND_INTERVAL_S = 0.5
REVIEW_INTERVAL_S = 5.0  # of escalation and expiry
SHUTDOWN_TIMEOUT_S = 3  # a receiver may hang; an interrupted attempt is repeated after its lease


@contextmanager
def run_workers(gateway: Gateway) -> Iterator[None]:
    outbox, stop_event = gateway.alert_service.outbox, threading.Event()
    recovery = outbox.recovery
    gateway.warning_providers["deliveries_failed"] = lambda: any(
        recovery.get_status(delivery) in ("failed", "unrouted") for delivery in recovery.list_deliveries()
    )
    recovery.recover_after_start()
    escalate_alerts = partial(outbox.escalate_alerts, gateway.alert_service.list_open_alerts)
    threads = [
        start_periodic_task(escalate_alerts, REVIEW_INTERVAL_S, "escalate alerts", stop_event),
        start_periodic_task(recovery.discard_expired_deliveries, REVIEW_INTERVAL_S, "discard messages", stop_event),
    ]
    for sender in outbox.create_senders():
        task = partial(sender.send_due_deliveries, stop_event)
        threads.append(start_periodic_task(task, SEND_INTERVAL_S, "deliver messages", stop_event))
    try:
        yield
    finally:
        stop_event.set()
        deadline = time.monotonic() + SHUTDOWN_TIMEOUT_S
        for thread in threads:
            thread.join(max(deadline - time.monotonic(), 0))
