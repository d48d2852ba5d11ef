"""The base class of live input for `serve`. Sources are synchronous.

The caller repeats `for batch in source.poll_batches(): store(batch)` and then waits `source.delay_s`. Input is marked
as read only after the caller has consumed all of its batches, so delivery is at least once. Storing is idempotent.
"""

import hashlib
import logging
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from roadice.feeds.errors import InputError
from roadice.feeds.formats.pagination import PAGED_NOTE
from roadice.feeds.limits import MB
from roadice.feeds.reader.batch_builder import ImportBatch
from roadice.feeds.reader.file_reader import FeedState, read_files
from roadice.feeds.schema.mapping import ImportMapping
from roadice.models.domain.arrays import DAY
from roadice.models.domain.station import Station

logger = logging.getLogger(__name__)

MAX_BACKOFF_S = 900
MAX_REMEMBERED_PROBLEM_COUNT = 1000
# What differs between two occurrences of one problem: the leading count, and the example in trailing parentheses.
_OCCURRENCE_PATTERN = re.compile(r"^[\d,]+ | \(.*\)$", re.DOTALL)

# Takes the name and the batches of one file or response. It returns the batches to deliver, or raises InputError.
type BatchFilter = Callable[[str, Iterator[ImportBatch]], Iterator[ImportBatch]]


class FeedSource(ABC):
    """A polled source of readings. `name`, `last_error` and `problems` are public, and contain no secret."""

    def __init__(
        self, name: str, mapping: ImportMapping, interval_s: float, station_id: str | None, clock: Callable[[], float]
    ) -> None:
        self.name = name
        self.failure_count = 0  # since construction
        self.last_error: str | None = None  # cleared by the next successful read
        self.problems: list[str] = []  # of the last batch
        self.newest_reading_at: float | None = None
        self.delay_s = interval_s  # until the next poll
        self.force = False  # whether the caller should store input that contradicts the stored readings
        self.stations: list[Station] = []  # set by the caller; their positions improve the plausibility checks
        self.filter_batches: BatchFilter = lambda _, batches: batches  # set by the caller
        self._mapping = mapping
        self._interval_s = interval_s
        self._station_id = station_id
        self._clock = clock
        self._started_at = clock()
        self._problem_times: dict[str, float] = {}  # when each kind of problem last occurred, oldest first
        self._feed_state = FeedState()

    def get_data_age_s(self) -> float:
        """Return the age of the newest reading or, before the first, of this source. Stale data does not reset it."""
        reference_time = self._started_at if self.newest_reading_at is None else self.newest_reading_at
        return max(0.0, self._clock() - reference_time)

    def poll_batches(self) -> Iterator[ImportBatch]:
        """Yield the new input. A failure is logged and counted instead of raised, and doubles `delay_s`."""
        try:
            yield from self._fetch_batches()
        except (InputError, OSError) as error:
            self._record_failure(str(error))
            self.delay_s = min(2 * self.delay_s, max(MAX_BACKOFF_S, self._interval_s))
        else:
            self.delay_s = self._interval_s

    def report_problem(self, problem: str) -> None:
        """Add `problem` to `problems`, and log it unless one of its kind has occurred within the last day."""
        problem, now = self._redact_text(problem), self._clock()
        self.problems = [*self.problems, problem]
        kind = _OCCURRENCE_PATTERN.sub("", problem)
        if now - self._problem_times.pop(kind, -DAY) >= DAY:
            logger.warning("%s: %s", self.name, problem)
        self._problem_times[kind] = now
        if len(self._problem_times) > MAX_REMEMBERED_PROBLEM_COUNT:
            del self._problem_times[next(iter(self._problem_times))]

    @abstractmethod
    def _fetch_batches(self) -> Iterator[ImportBatch]:
        """Yield the input that has not been consumed yet, or raise InputError or OSError."""

    def _redact_text(self, text: str) -> str:
        """Return `text` without secrets, and as valid Unicode, which a file's name need not be."""
        return text.encode(errors="backslashreplace").decode()

    def _read_input(
        self, paths: Sequence[Path], description: str, from_line: int = 0, modified_at: float | None = None
    ) -> Iterator[ImportBatch]:
        """Yield the batches of one file or response, and report their problems."""
        batches = read_files(
            paths,
            self._mapping,
            self._station_id,
            now=int(self._clock()),
            stations=self.stations,
            from_line=from_line,
            feed_state=self._feed_state,
            modified_at=modified_at,
        )
        for batch in self.filter_batches(description, batches):
            self.problems = []
            if modified_at is None:  # not a file, so the poller has followed the pages
                batch.report.notes.pop(PAGED_NOTE, None)
            for problem in batch.report.list_problems():
                self.report_problem(problem)
            yield batch
            for time_range in batch.report.time_ranges.values():
                self.newest_reading_at = max(self.newest_reading_at or time_range.maximum, time_range.maximum)

    def _record_failure(self, reason: str, *, is_new: bool = True) -> None:
        self.failure_count += 1
        self.last_error = self._redact_text(reason)
        if is_new:
            logger.error("%s: %s", self.name, self.last_error)


def compute_file_digest(path: Path, size_bytes: int) -> str:
    """Return the hexadecimal SHA-256 digest of the first `size_bytes` of `path`."""
    digest = hashlib.sha256()
    with path.open("rb") as file:
        for offset in range(0, size_bytes, MB):
            digest.update(file.read(min(MB, size_bytes - offset)))
    return digest.hexdigest()
