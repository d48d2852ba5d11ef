"""The attempts to deliver one receiver's messages.

A gateway leases the receiver before each attempt, so any number of gateways send each message once and keep to one
rate limit. Only a crash or a lost response causes a duplicate, which has the same message id.
"""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from roadice.cluster.store.interface import Store, Transaction, run_transaction
from roadice.cluster.tables.outbox import OUTBOX, RECEIVER_STATES, Delivery, ReceiverState
from roadice.gateway.notifications.channels.interface import SEND_TIMEOUT_S, DeliveryError
from roadice.gateway.notifications.delivery import schedule
from roadice.gateway.notifications.delivery.composition import MessageComposer
from roadice.gateway.notifications.delivery.events import DeliveryEvent, journal_deliveries
from roadice.gateway.notifications.delivery.receivers import Receiver
from roadice.gateway.notifications.routing.config_file import DigestConfig
from roadice.gateway.state.store_cache import StoreCache
from roadice.models.domain.arrays import HOUR

log = logging.getLogger(__name__)

LEASE_S = 5 * SEND_TIMEOUT_S
MAX_PAUSE_S = HOUR  # whatever a receiver asks for
DELAYED_AFTER_ATTEMPTS = 3  # the journal omits a shorter failure


class _Attempt(NamedTuple):
    keys: list[str]
    leased_until: float
    error: DeliveryError | None


class ReceiverSender:
    """Call `send_due_deliveries` periodically, from one thread."""

    def __init__(
        self,
        store: Store,
        cache: StoreCache,
        receiver: Receiver,
        digest: DigestConfig,
        create_composer: Callable[[Receiver], MessageComposer],
    ) -> None:
        self._store, self._cache, self._receiver, self._create_composer = store, cache, receiver, create_composer
        self._digest = None if receiver.type == "webhook" else digest
        # Kept until it is stored, so that a store outage after a successful attempt causes no duplicate.
        self._unsaved_attempt: _Attempt | None = None

    def send_due_deliveries(self, stop_event: threading.Event) -> None:
        """Make attempts until no delivery is due, or `stop_event` is set."""
        self._save_attempt()
        while not stop_event.is_set():
            state = self._cache[RECEIVER_STATES].get(self._receiver.id, ReceiverState())
            batch = self._select_batch(state)
            if not batch:
                return
            leased_until = time.time() + LEASE_S
            if run_transaction(self._store, partial(self._acquire_lease, state, batch, leased_until)):
                error = self._send_batch(batch, state)
                self._unsaved_attempt = _Attempt([delivery.key for delivery in batch], leased_until, error)
                self._save_attempt()
            self._cache.refresh_from_store()

    def _select_batch(self, state: ReceiverState) -> list[Delivery]:
        now, receiver = time.time(), self._receiver
        if not schedule.is_receiver_ready(state, receiver.channel.rate_limits, now):
            return []
        pending = [
            item for item in self._cache[OUTBOX].values() if item.receiver_id == receiver.id and not item.failed_at
        ]
        return schedule.select_next_batch(sorted(pending, key=lambda item: item.posted_at), state, self._digest, now)

    def _acquire_lease(
        self, state: ReceiverState, batch: list[Delivery], leased_until: float, transaction: Transaction
    ) -> bool:
        """Lease the receiver, unless the cached `state` or `batch` is out of date."""
        stored = OUTBOX.get_many(self._store, [delivery.key for delivery in batch], transaction)
        if self._read_state(transaction) != state or list(stored.values()) != batch:
            return False
        RECEIVER_STATES.put(transaction, self._receiver.id, replace(state, leased_until=leased_until))
        return True

    def _send_batch(self, batch: list[Delivery], state: ReceiverState) -> DeliveryError | None:
        receiver = self._receiver
        if state.is_gone:
            return DeliveryError("not sent, since the receiver has responded with status 410", is_gone=True)
        error = receiver.attempt_delivery(self._create_composer(receiver).compose_message(batch))
        if error:
            log.warning(
                "%s to %s failed, attempt %d: %s", receiver.type, receiver.name, batch[0].attempt_count + 1, error
            )
        return error

    def _save_attempt(self) -> None:
        if self._unsaved_attempt:
            run_transaction(self._store, partial(self._record_attempt, self._unsaved_attempt))
            self._unsaved_attempt = None

    def _record_attempt(self, attempt: _Attempt, transaction: Transaction) -> None:
        deliveries = list(OUTBOX.get_many(self._store, attempt.keys, transaction).values())  # but for dropped ones
        state, now = self._read_state(transaction), time.time()
        history_length = max((limit.request_count for limit in self._receiver.channel.rate_limits), default=0)
        state = replace(
            state,
            leased_until=0 if state.leased_until == attempt.leased_until else state.leased_until,
            attempted_at=(now, *state.attempted_at)[:history_length],
        )
        if error := attempt.error:
            self._record_failure(deliveries, error, transaction)
            state = replace(state, paused_until=now + min(error.retry_after_s, MAX_PAUSE_S), is_gone=error.is_gone)
        else:
            self._record_success(deliveries, transaction)
            alert_ids = [item.thread_id for item in deliveries if self._digest and schedule.is_alert_delivery(item)]
            alerted_at = schedule.select_recent_alerts(state, now) | dict.fromkeys(alert_ids, now)
            state = replace(state, alerted_at=alerted_at, delivered_at=now)
        RECEIVER_STATES.put(transaction, self._receiver.id, state)

    def _record_success(self, deliveries: list[Delivery], transaction: Transaction) -> None:
        """Delete `deliveries`. Journal those that called a named receiver, and those that were journalled as late."""
        for delivery in deliveries:
            OUTBOX.put(transaction, delivery.key, None)
        posted_at_by_thread = {delivery.thread_id: delivery.posted_at for delivery in deliveries}
        superseded_keys = [
            key
            for key, item in self._cache[OUTBOX].items()
            if item.receiver_id == self._receiver.id
            and item.failed_at
            and item.posted_at < posted_at_by_thread.get(item.thread_id, 0)
        ]
        for key, delivery in OUTBOX.get_many(self._store, superseded_keys, transaction).items():
            OUTBOX.put(transaction, key, replace(delivery, is_superseded=True))
        notable = [
            delivery
            for delivery in deliveries
            if delivery.attempt_count >= DELAYED_AFTER_ATTEMPTS
            or (delivery.receiver_name and delivery.content and delivery.content.is_urgent)
        ]
        journal_deliveries(transaction, DeliveryEvent.SUCCEEDED, notable, self._cache.get_current_time())

    def _record_failure(self, deliveries: list[Delivery], error: DeliveryError, transaction: Transaction) -> None:
        now, fleet_time = time.time(), self._cache.get_current_time()
        for delivery in deliveries:
            updated = replace(
                delivery,
                attempt_count=delivery.attempt_count + 1,
                due_at=now + schedule.compute_backoff_s(deliveries[0].attempt_count + 1),
                last_error=str(error),
                failed_at=now if error.is_permanent else None,
            )
            OUTBOX.put(transaction, delivery.key, updated)
            if error.is_permanent or updated.attempt_count == DELAYED_AFTER_ATTEMPTS:
                event = DeliveryEvent.FAILED if error.is_permanent else DeliveryEvent.DELAYED
                journal_deliveries(transaction, event, [updated], fleet_time)

    def _read_state(self, transaction: Transaction) -> ReceiverState:
        return RECEIVER_STATES.get(self._store, self._receiver.id, transaction) or ReceiverState()
