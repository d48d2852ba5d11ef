"""A source that polls a directory for new and changed files. Polling, unlike inotify, works on network mounts."""

import os
import time
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from roadice.feeds.errors import InputError
from roadice.feeds.reader.batch_builder import ImportBatch
from roadice.feeds.reader.file_discovery import find_data_files
from roadice.feeds.schema.mapping import ImportMapping
from roadice.feeds.sources.base import MAX_BACKOFF_S, FeedSource, compute_file_digest

MIN_RETRY_DELAY_S = 30  # for a refused file; the delay doubles up to MAX_BACKOFF_S
MAX_MISSING_FILE_COUNT = 10_000  # whose checkpoints are kept; files that disappeared together are kept together


@dataclass(frozen=True)
class FileCheckpoint:
    """The version of a watched file that has been consumed, and the number of its last line."""

    modified_ns: int
    size_bytes: int
    digest: str
    last_line: int
    missing_since: int | None = None  # the file was not in the directory at the last poll


class _FileVersion(NamedTuple):
    modified_ns: int
    size_bytes: int


class FileFailure(NamedTuple):
    """Why a version of a watched file has not been consumed."""

    version: _FileVersion
    reason: str
    failed_at: float  # first
    retry_at: float


class DirectoryWatcher(FeedSource):
    """Reads each new or changed file, oldest first, once it is unchanged between two polls.

    Files are never moved or modified. An invalid file is logged once, does not block the others, and is retried with
    a backoff and when it changes. Storing old rows again would overwrite later corrections, so only the new lines of
    an appended file are read, a checkpoint outlives its file, and the caller should persist `checkpoints`.
    """

    def __init__(
        self,
        directory: Path,
        mapping: ImportMapping,
        interval_s: float = 2,
        station_id: str | None = None,
        clock: Callable[[], float] = time.time,
        *,
        name: str = "",
    ) -> None:
        if not directory.is_dir():
            raise InputError(f"{directory}: no such directory")
        super().__init__(name or str(directory), mapping, interval_s, station_id, clock)
        self.directory = directory
        self.checkpoint_key = self._redact_text(os.path.abspath(directory))  # noqa: PTH100 (a link's target may change)
        self.checkpoints: dict[str, FileCheckpoint] = {}  # by relative path; replaced on change, never mutated
        self.failures: dict[str, FileFailure] = {}  # by relative path, oldest first
        self.is_readable = True  # whether the last poll could list the directory
        self._versions: dict[Path, _FileVersion] = {}  # at the latest poll

    def _fetch_batches(self) -> Iterator[ImportBatch]:
        self.is_readable = False
        if not self.directory.is_dir():
            raise InputError("the directory no longer exists")
        next(self.directory.iterdir(), None)  # raises if it cannot be read, which the search below would ignore
        previous_versions, self._versions = self._versions, dict(_stat_files(find_data_files(self.directory)))
        self.is_readable = True
        relative_paths = {path: str(path.relative_to(self.directory)) for path in self._versions}
        # Escaping makes a file name that is not valid Unicode storable.
        keys = {path: ascii(relative_path)[1:-1] for path, relative_path in relative_paths.items()}
        names = {path: self._redact_text(relative_path) for path, relative_path in relative_paths.items()}
        self.checkpoints = _mark_missing_files(self.checkpoints, set(keys.values()), int(self._clock()))
        for name in self.failures.keys() - names.values():
            del self.failures[name]
        for path, version in sorted(self._versions.items(), key=lambda item: item[1]):
            checkpoint, failure = self.checkpoints.get(keys[path]), self.failures.get(names[path])
            is_consumed = checkpoint is not None and version == (checkpoint.modified_ns, checkpoint.size_bytes)
            is_waiting = failure is not None and version == failure.version and self._clock() < failure.retry_at
            if is_consumed or is_waiting or version != previous_versions.get(path):
                continue
            try:
                checkpoint = yield from self._read_new_lines(path, names[path], version, checkpoint)
            except (InputError, OSError) as error:
                self._refuse_file(names[path], version, str(error).removeprefix(f"{path}: "))
            else:
                self.checkpoints, self.last_error = self.checkpoints | {keys[path]: checkpoint}, None
                self.failures.pop(names[path], None)

    def _refuse_file(self, name: str, version: _FileVersion, reason: str) -> None:
        previous, now, reason = self.failures.get(name), self._clock(), self._redact_text(reason)
        failed_at = previous.failed_at if previous else now
        retry_at = now + min(max(MIN_RETRY_DELAY_S, now - failed_at), MAX_BACKOFF_S)
        self.failures[name] = FileFailure(version, reason, failed_at, retry_at)
        self._record_failure(f"{name}: {reason}", is_new=previous is None or previous.reason != reason)

    def _read_new_lines(
        self, path: Path, name: str, version: _FileVersion, checkpoint: FileCheckpoint | None
    ) -> Generator[ImportBatch, None, FileCheckpoint]:
        """Yield what was appended since `checkpoint`, or all of a rewritten file. Return the new checkpoint."""
        digest = compute_file_digest(path, version.size_bytes)
        last_line = 0
        if checkpoint and compute_file_digest(path, checkpoint.size_bytes) == checkpoint.digest:
            last_line = checkpoint.last_line  # read again, because it may have been incomplete
        if checkpoint is None or digest != checkpoint.digest:
            for batch in self._read_input([path], name, from_line=last_line, modified_at=version.modified_ns / 1e9):
                yield batch
                last_line = max(last_line, batch.report.last_line)
        return FileCheckpoint(version.modified_ns, version.size_bytes, digest, last_line)


def _mark_missing_files(
    checkpoints: dict[str, FileCheckpoint], present_keys: set[str], now: int
) -> dict[str, FileCheckpoint]:
    """Return `checkpoints` with `missing_since` up to date, and without those that have been missing longest."""
    changes = {
        key: replace(checkpoint, missing_since=None if key in present_keys else now)
        for key, checkpoint in checkpoints.items()
        if (checkpoint.missing_since is None) != (key in present_keys)
    }
    if not changes:
        return checkpoints
    checkpoints = checkpoints | changes
    missing_times = sorted(file.missing_since for file in checkpoints.values() if file.missing_since is not None)
    cutoff = missing_times[-MAX_MISSING_FILE_COUNT:][0] if missing_times else now
    return {
        key: file for key, file in checkpoints.items() if file.missing_since is None or file.missing_since >= cutoff
    }


def _stat_files(paths: list[Path]) -> Iterator[tuple[Path, _FileVersion]]:
    for path in paths:
        try:
            status = path.stat()
        except FileNotFoundError:  # deleted since it was listed
            continue
        yield path, _FileVersion(status.st_mtime_ns, status.st_size)
