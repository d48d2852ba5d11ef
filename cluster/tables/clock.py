"""The fleet's clock: wall-clock time, or a simulated time that the demo, a replay or a test advances."""

import time
from collections.abc import Iterable

from roadice.cluster.store.interface import Record
from roadice.cluster.store.table import create_json_table

CLOCK_KEY = "now"
SIMULATED_TIME = create_json_table("clock", int)


class Clock:
    """A simulated clock is stored, so that every process sees it change atomically with the readings."""

    def __init__(self, is_simulated: bool = False) -> None:
        self.is_simulated = is_simulated
        self._simulated_time: dict[str, int] = {}

    def now(self) -> int:
        """Return the time in seconds since the epoch, or 0 before a simulation has started."""
        return self._simulated_time.get(CLOCK_KEY, 0) if self.is_simulated else int(time.time())

    def apply_changes(self, records: Iterable[Record]) -> bool:
        """Update the simulated time from `records`, and return whether they contain it."""
        return bool(SIMULATED_TIME.apply_changes(self._simulated_time, records))
