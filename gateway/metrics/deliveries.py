"""The Prometheus collector for undelivered messages."""

from collections import Counter
from collections.abc import Iterator
from typing import get_args

from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from roadice.gateway.metrics.gauges import build_gauge
from roadice.gateway.notifications.delivery.events import get_receiver_label
from roadice.gateway.notifications.delivery.recovery import DeliveryStatus
from roadice.gateway.notifications.outbox import Outbox


class DeliveryMetrics(Collector):
    def __init__(self, outbox: Outbox) -> None:
        self._outbox = outbox

    def collect(self) -> Iterator[Metric]:
        recovery = self._outbox.recovery
        counts: Counter[tuple[str, str]] = Counter({("", "unrouted"): 0})
        for receiver in self._outbox.receivers.values():
            counts.update({(receiver.name, status): 0 for status in get_args(DeliveryStatus) if status != "unrouted"})
        counts.update((get_receiver_label(item), recovery.get_status(item)) for item in recovery.list_deliveries())
        yield build_gauge("deliveries", "Undelivered messages in the outbox.", ["receiver", "status"], counts)
