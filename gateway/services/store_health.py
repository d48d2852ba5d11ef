"""What a gateway knows of faults in its store: damaged records, refused writes and a rollback."""

import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from roadice.cluster.integrity import DAMAGE_MARKERS, describe_damage, describe_day
from roadice.cluster.store.damage import get_reported_revisions, parse_marker_key
from roadice.cluster.store.factory import FencedStore
from roadice.cluster.store.interface import ROLLBACK_KEY, Transaction
from roadice.cluster.store.migrations import get_latest_version
from roadice.cluster.store.sqlite import get_corruption_marker, repair_database
from roadice.cluster.store.table import create_json_table
from roadice.cluster.tables.fleet import HEARTBEAT_INTERVAL_S
from roadice.cluster.tables.readings import DAMAGED_DAYS
from roadice.errors import UnavailableError
from roadice.models.domain.arrays import DAY, MINUTE

if TYPE_CHECKING:
    from roadice.gateway.application import Gateway

ROLLBACK_TIMES = create_json_table(ROLLBACK_KEY[0], int)
ROLLBACK_WARNING_S = DAY
WRITE_ERROR_WARNING_S = MINUTE  # a nearly full disk still accepts some small commits, so success clears nothing
REPAIR_RETRY_INTERVAL_S = MINUTE


class StoreHealthMonitor:
    """A component of the gateway. Its getters read only memory."""

    def __init__(self, gateway: Gateway) -> None:
        self._cache, self._backend = gateway.cache, gateway.store.get_backend()
        scheme, _, location = gateway.settings.store_url.partition("://")
        self._database_path = Path(location) if scheme == "sqlite" else None
        self._next_repair_at = 0.0
        self._descriptions: set[str] = set()
        for table in (DAMAGE_MARKERS, DAMAGED_DAYS, ROLLBACK_TIMES):
            self._cache.add_table(table)

    def list_damaged_records(self) -> list[str]:
        """Return a description of each record that is known to be damaged."""
        return sorted(self._descriptions.union(map(describe_day, self._cache[DAMAGED_DAYS])))

    def has_damaged_records(self) -> bool:
        """Return whether any is damaged, apart from the days in DAMAGED_DAYS, which have their own warning."""
        return bool(self._descriptions.difference(map(describe_day, self._cache[DAMAGED_DAYS])))

    def get_write_error(self) -> str:
        """Return the error of a write that failed within WRITE_ERROR_WARNING_S, or ""."""
        failure = self._backend.last_write_failure if isinstance(self._backend, FencedStore) else None
        return failure[1] if failure and time.monotonic() - failure[0] < WRITE_ERROR_WARNING_S else ""

    def get_rollback_time(self) -> int | None:
        """Return when the store was found to have lost commits, if that was within ROLLBACK_WARNING_S."""
        detected_at = self._cache[ROLLBACK_TIMES].get(ROLLBACK_KEY[1], 0)
        return detected_at if time.time() - detected_at < ROLLBACK_WARNING_S else None

    def check_store(self) -> None:
        """Update the state, and repair a SQLite file in which another process has found a corrupt page."""
        path = self._database_path
        if path and get_corruption_marker(path).exists() and time.monotonic() > self._next_repair_at:
            self._next_repair_at = time.monotonic() + REPAIR_RETRY_INTERVAL_S
            repair_database(path)
        # The coordinator cannot report that its writes fail, so its silence is followed up with a write.
        if (heartbeat := self._cache.heartbeat) and time.time() - heartbeat.sent_at > 5 * HEARTBEAT_INTERVAL_S:
            with suppress(UnavailableError):  # the backend records it
                self._backend.commit(Transaction())
        suspects = {*get_reported_revisions().items()}
        suspects |= {(parse_marker_key(key), revision) for key, revision in self._cache[DAMAGE_MARKERS].items()}
        records = self._backend.get([record_key for record_key, _ in suspects]) if suspects else []
        unchanged = (record for record in records if ((record.kind, record.key), record.revision) in suspects)
        self._descriptions = {name for record in unchanged if (name := describe_damage(record, get_latest_version()))}
