"""The inputs and the counts of one purge, which its steps share."""

import threading
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import batched

from roadice.cluster.retention.policies import RetentionPolicy
from roadice.cluster.retention.state import RetentionState
from roadice.cluster.store.interface import ConflictError, RecordInfo, Store, Transaction
from roadice.cluster.store.partitions import get_base_kind
from roadice.errors import UnavailableError
from roadice.models.domain.arrays import DAY

RECORDS_PER_TRANSACTION = 1000


@dataclass
class PurgeCounts:
    """What a purge did under one policy or, in a dry run, would do."""

    deleted_count: int = 0
    deleted_bytes: int = 0
    archived_count: int = 0
    archived_bytes: int = 0  # as they were in the store


@dataclass
class PurgeContext:
    """One purge.

    Attributes:
        now: The fleet's time, from which the age for archiving counts.
        expiry_time: The time from which the age for deletion counts. It is never after the newest reading, so that
            neither a wrong clock nor importing an old winter deletes anything.
        periods: The days of each of PERIOD_SETTINGS.
    """

    store: Store
    now: int
    expiry_time: int
    periods: Mapping[str, int]
    state: RetentionState
    dry_run: bool
    stop_event: threading.Event
    counts: defaultdict[str, PurgeCounts] = field(default_factory=lambda: defaultdict(PurgeCounts))  # by policy name

    def __post_init__(self) -> None:
        self.backend = self.store.get_backend()
        self.stored_kinds = sorted(self.backend.list_kinds())

    def list_kinds(self, base_kind: str) -> list[str]:
        """Return the backend's kinds that are `base_kind`, or start with it and a slash."""
        return [kind for kind in self.stored_kinds if get_base_kind(kind) == base_kind]

    def get_retention_days(self, policy: RetentionPolicy) -> int:
        return self.periods[policy.setting] if policy.setting else policy.fixed_days

    def get_cutoff_time(self, policy: RetentionPolicy) -> int:
        """Return the time before which the records of `policy` have expired, or 0."""
        days = self.get_retention_days(policy)
        return max(self.expiry_time - days * DAY, 0) if days else 0

    def check_stop_event(self) -> None:
        if self.stop_event.is_set():
            raise UnavailableError("the purge was stopped; the next one continues it")

    def delete_records(
        self, policy: RetentionPolicy, records: Iterable[RecordInfo], *, leave_tombstones: bool = False
    ) -> None:
        """Delete and count `records`. A batch with a record that has changed is left for the next purge.

        `leave_tombstones` is for a kind that some process follows with `get_changes`.
        """
        for batch in batched(records, RECORDS_PER_TRANSACTION, strict=False):
            self.check_stop_event()
            transaction = Transaction(ignores_capacity=True)
            for record in batch:
                transaction.expect_unchanged(record)
                if leave_tombstones:
                    transaction.writes[record.kind, record.key] = None
                else:
                    transaction.erasures.add((record.kind, record.key))
            with suppress(ConflictError):
                if not self.dry_run:
                    self.backend.commit(transaction)
                self.counts[policy.name].deleted_count += len(batch)
                self.counts[policy.name].deleted_bytes += sum(record.byte_count or 0 for record in batch)
