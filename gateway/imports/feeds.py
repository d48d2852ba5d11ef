"""The state of the feeds and of damaged readings, from the gateway's cache."""

import time
from typing import TYPE_CHECKING, NamedTuple

from roadice.cluster.tables.imports.feed_status import FEED_STATUSES, FeedStatus
from roadice.cluster.tables.readings import DAMAGED_DAYS
from roadice.models.domain.arrays import DAY, MINUTE

if TYPE_CHECKING:
    from roadice.gateway.application import Gateway

STOPPED_AFTER_S = 5 * MINUTE  # since its next poll was due
HIDDEN_AFTER_S = DAY  # the same, for a feed that is no longer configured
MAX_LISTED_DAY_COUNT = 100


class MonitoredFeed(NamedTuple):
    status: FeedStatus
    is_stopped: bool  # no gateway polls it


class DamagedDay(NamedTuple):
    date: str  # in UTC
    station_id: str


class FeedMonitor:
    """A component of the gateway."""

    def __init__(self, gateway: Gateway) -> None:
        self._cache = gateway.cache
        self._cache.add_table(FEED_STATUSES)
        self._cache.add_table(DAMAGED_DAYS)

    def list_feeds(self) -> list[MonitoredFeed]:
        """Return the feeds of all gateways, by name."""
        now = time.time()
        statuses = sorted(self._cache[FEED_STATUSES].values(), key=lambda status: status.name)
        return [
            MonitoredFeed(status, now > status.next_poll_at + STOPPED_AFTER_S)
            for status in statuses
            if now < status.next_poll_at + HIDDEN_AFTER_S
        ]

    def list_damaged_days(self) -> list[DamagedDay]:
        """Return the latest of the stored days that have been found to be damaged."""
        keys = sorted(self._cache[DAMAGED_DAYS], reverse=True)[:MAX_LISTED_DAY_COUNT]
        return [DamagedDay(*key.split("/", 1)) for key in keys]

    def has_refused_input(self) -> bool:
        return any(
            status.error or status.refused_file_count for status, is_stopped in self.list_feeds() if not is_stopped
        )
