"""A transactional outbox: a message is committed together with the event that it reports, once for each receiver.

`delivery.sender` sends the stored messages, and deletes each once its receiver has accepted it.
"""

import math
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from datetime import datetime

import msgspec

from roadice.cluster.settings import Settings
from roadice.cluster.store.interface import Store, Transaction, run_transaction
from roadice.cluster.tables.alerting.details import AlertDetails
from roadice.cluster.tables.journal import JournalEntry, generate_entry_id
from roadice.cluster.tables.outbox import (
    ALERT_AUDIENCES,
    OUTBOX,
    RECEIVER_STATES,
    AlertAudience,
    Delivery,
    MessageContent,
)
from roadice.gateway.notifications.delivery import composition
from roadice.gateway.notifications.delivery.events import DeliveryEvent, journal_deliveries
from roadice.gateway.notifications.delivery.receivers import Receiver, create_receivers
from roadice.gateway.notifications.delivery.recovery import DeliveryRecovery, address_delivery
from roadice.gateway.notifications.delivery.sender import ReceiverSender
from roadice.gateway.notifications.notification import Notification
from roadice.gateway.notifications.payloads import LEVEL_BY_SEVERITY, WebhookPayload, build_webhook_payload
from roadice.gateway.notifications.routing.config_file import NotificationConfig, read_notification_config
from roadice.gateway.notifications.routing.route_config import ALERT_TOPIC, MessageScope
from roadice.gateway.notifications.routing.router import UNROUTED, ReceiverSelection, Router
from roadice.gateway.state.store_cache import StoreCache
from roadice.models.decisions.alert_rules import CLOSING_TRANSITIONS, REQUIRES_ACKNOWLEDGEMENT, AlertTransition
from roadice.models.domain.arrays import MINUTE


class Outbox:
    """The queue of undelivered messages, shared by all gateways through the store."""

    def __init__(self, settings: Settings, store: Store, cache: StoreCache, config: NotificationConfig) -> None:
        self._settings, self._store, self._cache, self._config = settings, store, cache, config
        self._router = Router(config) if settings.notifications else None
        self.receivers = create_receivers(settings, config)
        self.recovery = DeliveryRecovery(store, cache, self.receivers)
        for table in (OUTBOX, RECEIVER_STATES, ALERT_AUDIENCES):
            cache.add_table(table)

    def enqueue_message(self, transaction: Transaction, entry: JournalEntry, details: AlertDetails) -> None:
        """Add the deliveries of an alert's transition to `transaction`."""
        receiver_ids = [receiver.id for receiver in self.receivers.values() if receiver.is_from_environment]
        if self._router:
            receiver_ids += self._route_transition(self._router, transaction, entry, details)
        if receiver_ids:
            is_urgent = entry.transition in REQUIRES_ACKNOWLEDGEMENT
            payload = self._build_payload(entry, details)
            self._enqueue_alert(transaction, receiver_ids, entry.id, payload, is_urgent=is_urgent)

    def enqueue_notification(self, transaction: Transaction, notification: Notification) -> int:
        """Add a delivery for each receiver that a route selects to `transaction`, and return their number.

        The receivers in ROADICE_WEBHOOKS get only alerts.
        """
        if not self._router:
            return 0
        now, roads = self._cache.get_current_time(), notification.roads
        scope = MessageScope(notification.topic, roads, notification.depots)
        receiver_ids = self._router.select_for_notification(scope, self._to_local_time(now))
        message_id, content = generate_entry_id(now), composition.compose_notification_content(notification, now)
        body = composition.encode_webhook_body(
            notification.type, now, notification.data, is_simulation=self._settings.is_simulation
        )
        road = roads[0] if len(roads) == 1 else ""
        template = self._create_delivery(message_id, notification.thread_id or message_id, road, body, content)
        return len(self._put_deliveries(transaction, template, receiver_ids))

    def escalate_alerts(self, list_open_alerts: Callable[[], Sequence[AlertDetails]]) -> None:
        """Send each unacknowledged alert to the escalation steps that are due, and to a shift that has begun."""
        if not (router := self._router):
            return

        def select_changes(
            get_audience: Callable[[str], AlertAudience | None],
        ) -> list[tuple[AlertDetails, ReceiverSelection]]:
            local_time, changes = self._to_local_time(self._cache.get_current_time()), []
            for details in list_open_alerts():
                if details.alert.needs_acknowledgement:
                    audience = get_audience(details.message_chain.id) or AlertAudience()
                    selection = router.select_for_acknowledgement(audience, _build_scope(details), local_time)
                    changes += [(details, selection)] if selection.audience != audience else []
            return changes

        def prepare_transaction(transaction: Transaction) -> None:
            audiences = ALERT_AUDIENCES.get_many(self._store, alert_ids, transaction)
            self._cache.refresh_from_store()  # after the read: a later transition conflicts, and an earlier one is seen
            for details, selection in select_changes(audiences.get):
                if details.message_chain.id in alert_ids:
                    ALERT_AUDIENCES.put(transaction, details.message_chain.id, selection.audience)
                    self._forward_alert(transaction, details, selection)

        if alert_ids := {details.message_chain.id for details, _ in select_changes(self._cache[ALERT_AUDIENCES].get)}:
            run_transaction(self._store, prepare_transaction)
            self._cache.refresh_from_store()

    def get_pending_ages_s(self) -> list[float]:
        """Return how long each delivery that is still being attempted has waited, beyond any wait for a digest."""
        now, ages_s = time.time(), []
        for delivery in self._cache[OUTBOX].values():
            if (status := self.recovery.get_status(delivery)) in ("pending", "retrying"):
                may_await_digest = status == "pending" and delivery.channel != "webhook"
                ages_s.append(max(now - delivery.posted_at - may_await_digest * self._config.digest.interval_s, 0))
        return ages_s

    def create_senders(self) -> list[ReceiverSender]:
        """Return a sender for each receiver. Give each its own thread, so that a dead receiver delays no other."""
        return [
            ReceiverSender(self._store, self._cache, receiver, self._config.digest, self.create_composer)
            for receiver in self.receivers.values()
        ]

    def create_composer(self, receiver: Receiver) -> composition.MessageComposer:
        return composition.MessageComposer(
            receiver.language, self._config.console_url, self._cache.zone, is_simulation=self._settings.is_simulation
        )

    def _route_transition(
        self, router: Router, transaction: Transaction, entry: JournalEntry, details: AlertDetails
    ) -> list[str]:
        """Return the receivers of a transition, and update the alert's audience in `transaction`."""
        alert_id, local_time = details.message_chain.id, self._to_local_time(entry.timestamp)
        if uncommitted := transaction.writes.get((ALERT_AUDIENCES.kind, alert_id)):
            audience = ALERT_AUDIENCES.decode(uncommitted)
        else:
            audience = ALERT_AUDIENCES.get(self._store, alert_id, transaction) or AlertAudience()
        follower_ids, is_closed = router.list_followers(audience, local_time), entry.transition in CLOSING_TRANSITIONS
        if entry.transition is AlertTransition.SUPERSEDED:  # people need only the new alert, which follows at once
            follower_ids = [name for name in follower_ids if self.receivers[name].type == "webhook"]
        if entry.transition in REQUIRES_ACKNOWLEDGEMENT:
            audience = replace(audience, asked_receivers=())
        if details.alert.needs_acknowledgement and not is_closed:
            selection = router.select_for_acknowledgement(audience, _build_scope(details), local_time)
        elif entry.transition is AlertTransition.UPDATED and not details.alert.is_suppressed:
            selection = router.select_for_update(audience, _build_scope(details), local_time)
        else:
            selection = ReceiverSelection([], AlertAudience(audience.routes_by_receiver))
        ALERT_AUDIENCES.put(transaction, alert_id, None if is_closed else selection.audience)
        return list(dict.fromkeys([*selection.receiver_ids, *follower_ids]))

    def _forward_alert(self, transaction: Transaction, details: AlertDetails, selection: ReceiverSelection) -> None:
        if not selection.receiver_ids:
            return
        now = self._cache.get_current_time()
        entry = JournalEntry(generate_entry_id(now), now, AlertTransition.RENEWED, details.road, alert_details=details)
        payload = replace(self._build_payload(entry, details), type=composition.ESCALATION_TYPE)
        waited_min = (now - min(details.alert.notified_at, *selection.audience.waiting_since.values())) // MINUTE
        deliveries = self._enqueue_alert(
            transaction, selection.receiver_ids, entry.id, payload, is_urgent=True, waited_min=waited_min
        )
        journal_deliveries(transaction, DeliveryEvent.FORWARDED, deliveries, now)

    def _enqueue_alert(
        self,
        transaction: Transaction,
        receiver_ids: Collection[str],
        message_id: str,
        payload: WebhookPayload,
        *,
        is_urgent: bool,
        waited_min: int = 0,
    ) -> list[Delivery]:
        content = composition.compose_alert_content(payload, is_urgent=is_urgent, waited_min=waited_min)
        body = msgspec.json.encode(payload).decode()
        template = self._create_delivery(message_id, payload.data.id, payload.data.road, body, content)
        return self._put_deliveries(transaction, template, receiver_ids)

    def _create_delivery(
        self, message_id: str, thread_id: str, road: str, body: str, content: MessageContent
    ) -> Delivery:
        """Return a delivery with no receiver. It follows its thread's others, even if this gateway's clock is slow."""
        earlier_times = (item.posted_at for item in self._cache[OUTBOX].values() if item.thread_id == thread_id)
        posted_at = max(time.time(), math.nextafter(max(earlier_times, default=0), math.inf))
        return Delivery(UNROUTED, "", message_id, thread_id, road, body, posted_at, channel="", content=content)

    def _put_deliveries(
        self, transaction: Transaction, template: Delivery, receiver_ids: Collection[str]
    ) -> list[Delivery]:
        """Add a copy of `template` for each receiver, and return these. An unrouted message is kept and journalled."""
        deliveries = [address_delivery(template, self.receivers[name]) for name in receiver_ids if name != UNROUTED]
        for delivery in deliveries:
            OUTBOX.put(transaction, delivery.key, delivery)
        if UNROUTED in receiver_ids:
            OUTBOX.put(transaction, template.key, template)
            journal_deliveries(transaction, DeliveryEvent.UNROUTED, [template], self._cache.get_current_time())
        return deliveries

    def _build_payload(self, entry: JournalEntry, details: AlertDetails) -> WebhookPayload:
        return build_webhook_payload(entry, details, self._settings)

    def _to_local_time(self, timestamp: int) -> datetime:
        return datetime.fromtimestamp(timestamp, self._cache.zone)


def create_outbox(settings: Settings, store: Store, cache: StoreCache) -> Outbox:
    """Return the outbox with the receivers that `settings` configures. Raise InvalidError if they are invalid."""
    return Outbox(settings, store, cache, read_notification_config(settings.notifications))


def _build_scope(details: AlertDetails) -> MessageScope:
    level = LEVEL_BY_SEVERITY[details.alert.severity].name.lower()
    return MessageScope(ALERT_TOPIC, (details.road,), details.depots or ("",), level)
