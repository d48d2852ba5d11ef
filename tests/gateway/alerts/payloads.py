"""Alerts as the API and the webhooks give them."""

from roadice.cluster.tables.journal import read_journal
from roadice.gateway.notifications.payloads import build_alert_payload, build_webhook_payload
from roadice.models.domain.arrays import DAY
from tests.support.gateway import NOW


def list_alert_payloads(gateway):
    now = gateway.cache.get_current_time()
    return [build_alert_payload(details, now, gateway.settings) for details in gateway.alert_service.list_open_alerts()]


def get_last_webhook(gateway, road="G1"):
    entries = read_journal(gateway.store, NOW, NOW + 9 * DAY)
    *_, entry = (entry for entry in entries if entry.alert_details and entry.road == road)
    return build_webhook_payload(entry, entry.alert_details, gateway.settings)
