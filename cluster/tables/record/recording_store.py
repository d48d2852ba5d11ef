"""A store that adds the record of each commit to that commit, so that no writer can omit it."""

import threading
import time
from collections.abc import Callable
from dataclasses import replace

from roadice.cluster.store.forwarding import ForwardingStore
from roadice.cluster.store.interface import Store, Transaction
from roadice.cluster.tables.clock import CLOCK_KEY, SIMULATED_TIME
from roadice.cluster.tables.forecasts import FORECASTS
from roadice.cluster.tables.record.change_events import JOURNALLED_KINDS, ChangeEventWriter
from roadice.cluster.tables.record.served_forecasts import ForecastArchiveWriter


class RecordingStore(ForwardingStore):
    """A `Store` that archives served forecasts, and journals changes to stations, mutes and the current model.

    Automatic fault detection must not write through it, since the end of its outages would be journalled as unmuting.

    Args:
        store: The store that holds the data.
        is_simulation: Whether the fleet's time is the stored clock.
        get_user: Returns the `user` of the journal entries. It is called on the committing thread.
    """

    def __init__(self, store: Store, *, is_simulation: bool, get_user: Callable[[], str | None] = lambda: None) -> None:
        super().__init__(store)
        self._is_simulation, self._get_user = is_simulation, get_user
        self._archive_writer, self._archive_lock = ForecastArchiveWriter(), threading.Lock()

    def commit(self, transaction: Transaction) -> int:
        forecasts = {key: data for (kind, key), data in transaction.writes.items() if kind == FORECASTS.kind}
        has_events = any(kind in JOURNALLED_KINDS for kind, _ in transaction.writes)
        if not (forecasts or has_events):
            return self._store.commit(transaction)
        now = self._read_clock(transaction)
        # A copy, since the caller may commit its transaction again after a failure.
        extended = replace(
            transaction, writes=dict(transaction.writes), expected_revisions=dict(transaction.expected_revisions)
        )
        if has_events:
            ChangeEventWriter(self._store, extended, now, self._get_user()).put_events()
        if not forecasts:
            return self._store.commit(extended)
        with self._archive_lock:
            try:
                self._archive_writer.put_forecasts(extended, forecasts, now)
                return self._store.commit(extended)
            except BaseException:
                self._archive_writer = ForecastArchiveWriter()  # later deltas must not refer to this commit
                raise

    def _read_clock(self, transaction: Transaction) -> int:
        """Return the fleet's time once `transaction` has been applied."""
        if not self._is_simulation:
            return int(time.time())
        if data := transaction.writes.get((SIMULATED_TIME.kind, CLOCK_KEY)):
            return SIMULATED_TIME.decode(data)
        return SIMULATED_TIME.get(self._store, CLOCK_KEY) or 0
