"""Applies the retention policies while a gateway serves, and watches the archive."""

import logging
import threading
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from roadice.cluster.archive.files import find_archive
from roadice.cluster.archive.location import set_archive_url
from roadice.cluster.retention.purge import PurgeResult, get_periods, purge_store
from roadice.cluster.retention.state import (
    LAST_BACKUP_KEY,
    LAST_BACKUP_TIME,
    RetentionState,
    get_retention_state,
    update_retention_state,
)
from roadice.cluster.store.partitions import ARCHIVE_LOCATION, LOCATION_KEY
from roadice.errors import UnavailableError
from roadice.models.domain.arrays import DAY, MINUTE

if TYPE_CHECKING:
    from roadice.gateway.application import Gateway

log = logging.getLogger(__name__)

LOOK_BACK_INTERVAL_S = 10 * MINUTE  # also the delay before a failed purge is repeated
FULL_PURGE_INTERVAL_S = DAY


class StorageStatus(NamedTuple):
    store_size_bytes: int
    state: RetentionState
    last_backup_at: int | None


class RetentionService:
    """A gateway component. Of several gateways, one takes each purge that is due.

    Attributes:
        status: The result of the last `refresh_status`.
        is_archive_available: Whether this gateway reached the archive at the last check; None if there is none.
        stop_event: Ends any purge in progress.
    """

    def __init__(self, gateway: Gateway) -> None:
        self._store, self._settings, self._cache = gateway.store, gateway.settings, gateway.cache
        self.status: StorageStatus | None = None
        self.is_archive_available: bool | None = None
        self.stop_event = threading.Event()

    def purge_store(
        self, *, dry_run: bool = False, look_back_only: bool = False, user: str | None = None
    ) -> PurgeResult:
        """Apply this gateway's policies now."""
        now = self._cache.get_current_time()
        return purge_store(
            self._store,
            self._settings,
            now,
            dry_run=dry_run,
            look_back_only=look_back_only,
            user=user,
            stop_event=self.stop_event,
        )

    def store_periods(self) -> None:
        """Store this gateway's periods for `roadice purge`. A store that refuses writes must not prevent serving."""
        with suppress(UnavailableError):
            update_retention_state(self._store, lambda state: setattr(state, "periods", get_periods(self._settings)))
            if self._settings.store_url.startswith("redis") and not (
                self._settings.archive or ARCHIVE_LOCATION.get(self._store, LOCATION_KEY)
            ):
                log.warning("the store has no archive, so Redis holds all history in memory; set ROADICE_ARCHIVE")

    def run_due_purge(self) -> None:
        """Run the purge that is due, unless another gateway has started it."""
        now = self._cache.get_current_time()

        def claim_purge(state: RetentionState) -> RetentionState | None:
            if 0 <= now - state.started_at < LOOK_BACK_INTERVAL_S:
                return None
            state.started_at, state.periods = now, get_periods(self._settings)
            return state

        if state := update_retention_state(self._store, claim_purge):
            self.purge_store(look_back_only=0 <= now - state.completed_at < FULL_PURGE_INTERVAL_S)

    def refresh_status(self) -> None:
        """Read the sizes and times for the metrics, and check the archive. Raise if that cannot be reached."""
        backend = self._store.get_backend()
        self.status = StorageStatus(
            backend.get_size_bytes(), get_retention_state(backend), LAST_BACKUP_TIME.get(backend, LAST_BACKUP_KEY)
        )
        if not (self._settings.archive or ARCHIVE_LOCATION.get(backend, LOCATION_KEY)):
            return
        is_available = False
        try:
            if self._settings.archive:
                set_archive_url(backend, self._settings.archive)
            if archive := find_archive(backend):
                archive.check_marker()
            is_available = True
        finally:
            self.is_archive_available = is_available
