"""The Prometheus collector for alerts and their outbox."""

import time
from collections import Counter
from collections.abc import Iterator

from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from roadice.gateway.alerts.service import AlertService
from roadice.gateway.metrics.gauges import build_gauge, build_scalar_gauge
from roadice.models.decisions.alert_rules import AlertType


class AlertMetrics(Collector):
    def __init__(self, alert_service: AlertService) -> None:
        self._alert_service = alert_service

    def collect(self) -> Iterator[Metric]:
        alerts = [details.alert for details in self._alert_service.list_open_alerts()]
        counts = Counter(alert.kind for alert in alerts)
        yield build_gauge("alerts_open", "Open alerts.", ["kind"], {(kind,): counts[kind] for kind in AlertType})
        unacknowledged_count = sum(alert.needs_acknowledgement for alert in alerts)
        yield build_scalar_gauge("alerts_unacknowledged", "Alerts that need acknowledgement.", unacknowledged_count)
        age_s = time.time() - self._alert_service.evaluated_at
        yield build_scalar_gauge("alert_review_age_seconds", "Time since this gateway evaluated the alerts.", age_s)
        ages_s = self._alert_service.outbox.get_pending_ages_s()
        yield build_scalar_gauge("webhooks_waiting", "Pending deliveries in the outbox.", len(ages_s))
        yield build_scalar_gauge("webhook_wait_seconds", "Age of the oldest pending delivery.", max(ages_s, default=0))
