"""What becomes of undelivered messages: retries on request and after a restart, dropping, and expiry."""

import logging
import time
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Literal

from roadice.cluster.store.interface import Store, Transaction, run_transaction
from roadice.cluster.tables.journal import JournalAction, JournalEntry, add_journal_entry, generate_entry_id
from roadice.cluster.tables.outbox import (
    OUTBOX,
    RECEIVER_STATES,
    WEBHOOK_LIST_KEY,
    WEBHOOK_LISTS,
    Delivery,
    WebhookList,
)
from roadice.errors import InvalidError, LimitError, NotFoundError, PreconditionError
from roadice.gateway.notifications.delivery.events import DeliveryEvent, get_receiver_label, journal_deliveries
from roadice.gateway.notifications.delivery.receivers import Receiver, find_receiver
from roadice.gateway.state.store_cache import StoreCache
from roadice.models.domain.arrays import DAY

log = logging.getLogger(__name__)

DeliveryStatus = Literal["pending", "retrying", "failed", "unrouted"]

MAX_DELIVERY_AGE_S = 3 * DAY
MIN_ATTEMPTS = 10  # a delivery that aged during a long shutdown is still attempted before it is discarded
MAX_SELECTED_IDS = 1000
UNKNOWN_RECEIVER_ERROR = "the receiver is no longer configured"


class DeliveryRecovery:
    """The `list_*` and `get_*` methods read only memory. The others access the store: call them from a thread."""

    def __init__(self, store: Store, cache: StoreCache, receivers: Mapping[str, Receiver]) -> None:
        self._store, self._cache, self._receivers = store, cache, receivers

    def list_deliveries(self) -> list[Delivery]:
        """Return the undelivered messages: those with an error first, and then the newest first."""
        deliveries = self._cache[OUTBOX].values()
        return sorted(deliveries, key=lambda item: (self.get_status(item) == "pending", -item.posted_at))

    def get_status(self, delivery: Delivery) -> DeliveryStatus:
        if not delivery.receiver_id:
            return "unrouted"
        if delivery.failed_at or delivery.receiver_id not in self._receivers:
            return "failed"
        return "retrying" if delivery.last_error else "pending"

    def retry_deliveries(self, keys: Collection[str] | None, receiver_name: str = "", author: str | None = None) -> int:
        """Make deliveries due now, for `receiver_name` if it is given, and return their number.

        If `keys` is None, retry each one that is not pending, has a receiver to go to, and has not been superseded.
        """
        target = find_receiver(self._receivers, receiver_name) if receiver_name else None

        def prepare_transaction(transaction: Transaction) -> int:
            retried = []
            for delivery in self._read_selection(keys, transaction):
                if keys is None and delivery.is_superseded:
                    continue
                receiver = target or self._receivers.get(delivery.receiver_id)
                if receiver and (delivery.content or receiver.type == "webhook"):
                    retried.append(self._requeue_delivery(delivery, receiver, transaction))
                elif keys is not None:
                    raise PreconditionError(
                        f"delivery {delivery.key!r} has no receiver that can take it; name one",
                        code="receiver_required",
                    )
            self._resume_receivers({delivery.receiver_id for delivery in retried}, transaction)
            journal_deliveries(transaction, DeliveryEvent.RETRIED, retried, self._cache.get_current_time(), author)
            return len(retried)

        count = run_transaction(self._store, prepare_transaction)
        self._cache.refresh_from_store()
        return count

    def drop_deliveries(self, keys: Collection[str] | None, author: str | None = None) -> int:
        """Delete deliveries, or each one with an error if `keys` is None, and return their number."""

        def prepare_transaction(transaction: Transaction) -> int:
            deliveries = self._read_selection(keys, transaction)
            for delivery in deliveries:
                OUTBOX.put(transaction, delivery.key, None)
            journal_deliveries(transaction, DeliveryEvent.DROPPED, deliveries, self._cache.get_current_time(), author)
            return len(deliveries)

        count = run_transaction(self._store, prepare_transaction)
        self._cache.refresh_from_store()
        return count

    def recover_after_start(self) -> None:
        """Try every waiting message again, since a corrected address or secret takes effect at a start."""
        if not self._receivers:  # such as a gateway on a restored copy, which should change nothing
            return

        def prepare_transaction(transaction: Transaction) -> None:
            deliveries = OUTBOX.get_many(self._store, OUTBOX.get_all(self._store), transaction).values()
            receivers = {**self._receivers, **self._match_replaced_webhooks(deliveries, transaction)}
            for delivery in deliveries:
                if receiver := receivers.get(delivery.receiver_id):
                    if not delivery.is_superseded and (delivery.last_error or receiver.id != delivery.receiver_id):
                        self._requeue_delivery(delivery, receiver, transaction)
                elif delivery.receiver_id and delivery.last_error != UNKNOWN_RECEIVER_ERROR:
                    failed = replace(delivery, failed_at=time.time(), last_error=UNKNOWN_RECEIVER_ERROR)
                    OUTBOX.put(transaction, failed.key, failed)
                    journal_deliveries(transaction, DeliveryEvent.FAILED, [failed], self._cache.get_current_time())
            gone_ids = [receiver_id for receiver_id, state in self._cache[RECEIVER_STATES].items() if state.is_gone]
            self._resume_receivers(gone_ids, transaction)

        run_transaction(self._store, prepare_transaction)
        self._cache.refresh_from_store()

    def discard_expired_deliveries(self) -> None:
        def is_expired(delivery: Delivery) -> bool:
            is_exhausted = delivery.attempt_count >= MIN_ATTEMPTS or self.get_status(delivery) in ("failed", "unrouted")
            return is_exhausted and time.time() - delivery.posted_at > MAX_DELIVERY_AGE_S

        def prepare_transaction(transaction: Transaction) -> list[Delivery]:
            expired = list(filter(is_expired, OUTBOX.get_many(self._store, keys, transaction).values()))
            now = self._cache.get_current_time()
            for delivery in expired:
                OUTBOX.put(transaction, delivery.key, None)
                label = get_receiver_label(delivery)
                entry = JournalEntry(
                    generate_entry_id(now), now, JournalAction.UNDELIVERED, delivery.road, detail=label
                )
                add_journal_entry(transaction, entry)
            return expired

        if keys := [key for key, delivery in self._cache[OUTBOX].items() if is_expired(delivery)]:
            for item in run_transaction(self._store, prepare_transaction):
                label = get_receiver_label(item) or "no receiver"
                log.error("discarded message %s for %s after %d attempts", item.entry_id, label, item.attempt_count)

    def _read_selection(self, keys: Collection[str] | None, transaction: Transaction) -> list[Delivery]:
        if keys is None:
            deliveries = OUTBOX.get_many(self._store, OUTBOX.get_all(self._store), transaction).values()
            return [delivery for delivery in deliveries if self.get_status(delivery) != "pending"]
        found = OUTBOX.get_many(self._store, keys, transaction)
        if missing := [key for key in keys if key not in found]:
            raise NotFoundError(
                f"there is no delivery {missing[0][:80]!r}; it may have been sent or dropped", code="no_delivery"
            )
        return list(found.values())

    def _requeue_delivery(self, delivery: Delivery, receiver: Receiver, transaction: Transaction) -> Delivery:
        requeued = replace(address_delivery(delivery, receiver), due_at=0, failed_at=None)
        if receiver.id != delivery.receiver_id:
            requeued = replace(requeued, attempt_count=0, last_error="")
        OUTBOX.put(transaction, delivery.key, None)
        OUTBOX.put(transaction, requeued.key, requeued)
        return requeued

    def _resume_receivers(self, receiver_ids: Collection[str], transaction: Transaction) -> None:
        for receiver_id, state in RECEIVER_STATES.get_many(self._store, receiver_ids, transaction).items():
            RECEIVER_STATES.put(transaction, receiver_id, replace(state, paused_until=0, is_gone=False))

    def _match_replaced_webhooks(
        self, deliveries: Collection[Delivery], transaction: Transaction
    ) -> dict[str, Receiver]:
        """Return the new receiver for each URL of ROADICE_WEBHOOKS that was replaced since the previous start.

        If as many URLs were added as removed, they are paired in order. Any other change is ambiguous.
        """
        current_ids = tuple(receiver.id for receiver in self._receivers.values() if receiver.is_from_environment)
        stored = WEBHOOK_LISTS.get(self._store, WEBHOOK_LIST_KEY, transaction)
        if current_ids and stored != WebhookList(current_ids):
            WEBHOOK_LISTS.put(transaction, WEBHOOK_LIST_KEY, WebhookList(current_ids))
        queued_ids = sorted({item.receiver_id for item in deliveries if item.receiver_id and not item.receiver_name})
        previous_ids = stored.receiver_ids if stored else queued_ids
        removed_ids = [receiver_id for receiver_id in previous_ids if receiver_id not in current_ids]
        added = [self._receivers[receiver_id] for receiver_id in current_ids if receiver_id not in previous_ids]
        return dict(zip(removed_ids, added, strict=True)) if len(removed_ids) == len(added) else {}


def select_keys(ids: Collection[str], *, is_all: bool) -> Collection[str] | None:
    """Return the `keys` of a request to retry or drop, which must give either `ids` or `is_all`."""
    if bool(ids) == is_all:
        raise InvalidError("give either the ids of deliveries, or all")
    if len(ids) > MAX_SELECTED_IDS:
        raise LimitError(f"ids has {len(ids):,} entries, and the limit is {MAX_SELECTED_IDS:,}")
    return None if is_all else ids


def address_delivery(delivery: Delivery, receiver: Receiver) -> Delivery:
    """Return a copy of `delivery` for `receiver`."""
    name = "" if receiver.is_from_environment else receiver.name
    return replace(
        delivery, receiver_id=receiver.id, receiver_name=name, host=receiver.channel.host, channel=receiver.type
    )
