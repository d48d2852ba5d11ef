"""What retention and backups record about their own progress. An export omits these records."""

from collections.abc import Callable

import msgspec

from roadice.cluster.store.interface import Store, Transaction, run_transaction
from roadice.cluster.store.table import Table, create_json_table
from roadice.models.domain.arrays import DAY

MAINTENANCE_KIND = "maintenance"
STATE_KEY = "retention"
LAST_BACKUP_KEY = "backup"
MAX_CHECKPOINT_COUNT = 400


class RetentionState(msgspec.Struct):
    """Times are in epoch seconds, and 0 for never."""

    # The value of each of PERIOD_SETTINGS in the last gateway that started, which `roadice purge` also applies.
    periods: dict[str, int] = msgspec.field(default_factory=dict, name="periods")
    # At most one (time, store revision) a day, oldest first. They date the records that hold no time.
    checkpoints: list[tuple[int, int]] = msgspec.field(default_factory=list, name="checkpoints")
    started_at: int = msgspec.field(default=0, name="started_at")  # of the last automatic purge
    completed_at: int = msgspec.field(default=0, name="completed_at")  # of the last purge of all kinds
    archive_file_count: int = msgspec.field(default=0, name="archive_files")
    archive_byte_count: int = msgspec.field(default=0, name="archive_bytes")

    def add_checkpoint(self, now: int, revision: int) -> None:
        if not self.checkpoints or now - self.checkpoints[-1][0] >= DAY:
            self.checkpoints = [*self.checkpoints, (now, revision)][-MAX_CHECKPOINT_COUNT:]

    def find_revision_at(self, timestamp: int) -> int:
        """Return a revision that had been committed by `timestamp`, or 0."""
        return max((revision for time, revision in self.checkpoints if time <= timestamp), default=0)


_STATE = Table(MAINTENANCE_KIND, msgspec.json.encode, msgspec.json.Decoder(RetentionState).decode)
LAST_BACKUP_TIME = create_json_table(MAINTENANCE_KIND, int)  # at LAST_BACKUP_KEY: when its snapshot began


def get_retention_state(store: Store, transaction: Transaction | None = None) -> RetentionState:
    return _STATE.get(store, STATE_KEY, transaction) or RetentionState()


def update_retention_state[T](store: Store, update: Callable[[RetentionState], T]) -> T:
    """Call `update`, which changes the state in place, store any change, and return the result of `update`."""

    def prepare_transaction(transaction: Transaction) -> T:
        state = get_retention_state(store, transaction)
        previous = _STATE.encode(state)
        result = update(state)
        if _STATE.encode(state) != previous:
            transaction.ignores_capacity = True
            _STATE.put(transaction, STATE_KEY, state)
        return result

    return run_transaction(store, prepare_transaction)
