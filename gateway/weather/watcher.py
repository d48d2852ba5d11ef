"""Store the weather files that appear in a directory. Polling, unlike inotify, works on network mounts."""

import logging
import threading
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from roadice.cluster.tables.stations import STATIONS
from roadice.cluster.tables.weather.watched_files import WATCHED_WEATHER_FILES, FileVersion
from roadice.errors import InvalidError
from roadice.feeds.schema.mapping import load_mapping
from roadice.feeds.weather.reader import find_weather_files
from roadice.gateway.weather.ingestion import load_network, store_run
from roadice.gateway.weather.monitor import WeatherFeedStatus
from roadice.gateway.weather.reader_process import ReaderCrashError, escape_surrogates, read_in_subprocess
from roadice.models.weather.raw_run import RawRun

if TYPE_CHECKING:
    from roadice.gateway.application import Gateway

log = logging.getLogger(__name__)

WATCH_INTERVAL_S = 10
MAX_BATCH_FILES = 500


class WeatherDirectoryWatcher:
    """Reads each new or changed file once it is unchanged between two polls. Files are never moved or modified.

    An unreadable file does not block the others. It is retried when it or the stations change, and after a restart.
    """

    def __init__(self, gateway: Gateway, directory: Path, stop_event: threading.Event) -> None:
        self._directory = directory.expanduser().absolute()
        if not self._directory.is_dir():
            raise InvalidError(f"ROADICE_WEATHER_DIR: {directory} is not a directory")
        load_mapping(gateway.settings.weather_mapping)  # an invalid mapping stops the start
        self._gateway, self._stop_event = gateway, stop_event
        self.status = WeatherFeedStatus(escape_surrogates(str(self._directory)))
        self._versions: dict[Path, FileVersion] = {}  # at the latest poll
        self._failures: dict[Path, tuple[FileVersion, str]] = {}
        self._stations: object = None  # at the latest poll

    def poll_directory(self) -> None:
        """Store the files that are ready. If the store fails, the next call reads them again."""
        if not self._directory.is_dir():
            self.status.error, self.status.failure_count = "the directory is missing", self.status.failure_count + 1
            raise InvalidError(self.status.error)
        store, stations = self._gateway.store, self._gateway.cache[STATIONS]
        previous_versions, self._versions = self._versions, {}
        for path in find_weather_files(self._directory):
            with suppress(FileNotFoundError):
                file_status = path.stat()
                self._versions[path] = file_status.st_mtime_ns, file_status.st_size
        self._failures = {
            path: failure
            for path, failure in self._failures.items()
            if failure[0] == self._versions.get(path) and stations is self._stations
        }
        self._stations = stations
        saved = WATCHED_WEATHER_FILES.get(store, self.status.name) or {}
        stored = {path for path, version in self._versions.items() if saved.get(self._get_key(path)) == version}
        # Oldest first, so that a correction overrides its original.
        ready = [
            path
            for path, version in sorted(self._versions.items(), key=lambda item: item[1])
            if version == previous_versions.get(path) and path not in stored and path not in self._failures
        ][:MAX_BATCH_FILES]
        if ready:
            self._store_files(ready)
        if self._stop_event.is_set():
            return
        stored |= set(ready) - self._failures.keys()
        if (versions := {self._get_key(path): self._versions[path] for path in stored}) != saved:
            WATCHED_WEATHER_FILES.commit_value(store, self.status.name, versions)
        reasons = [f"{self._get_key(path)}: {reason}" for path, (_, reason) in self._failures.items()]
        self.status.error = "".join(reasons[-1:]) + (f" ({len(reasons)} files failed)" if len(reasons) > 1 else "")

    def _store_files(self, paths: list[Path]) -> None:
        """Read `paths` together, so that a run is merged once. If that fails as a whole, bisect to find the file."""
        gateway, rejections = self._gateway, list[str]()

        def handle_run(run: RawRun) -> None:
            try:
                result = store_run(gateway.store, run, gateway.cache.get_current_time())
            except InvalidError as error:
                rejections.append(str(error))
            else:
                log.info(
                    "%s: %s", self.status.name, "; ".join([f"{result.outcome} {result.summary}", *result.warnings])
                )

        errors: dict[int, str] = {}
        try:
            network, mapping = load_network(gateway.store), gateway.settings.weather_mapping
            response = read_in_subprocess(paths, mapping, network, handle_run, self._stop_event)
            errors = response.errors
            for warning in response.warnings:
                log.warning("%s: %s", self.status.name, warning)
        except ReaderCrashError as error:
            rejections.append(str(error))
        if self._stop_event.is_set():
            return
        if rejections and len(paths) > 1:
            self._store_files(paths[: len(paths) // 2])
            self._store_files(paths[len(paths) // 2 :])
            return
        for index, reason in (dict(enumerate(rejections[:1])) | errors).items():
            self._failures[paths[index]] = self._versions[paths[index]], reason
            self.status.failure_count += 1
            log.error("%s: %s: %s", self.status.name, self._get_key(paths[index]), reason)

    def _get_key(self, path: Path) -> str:
        return escape_surrogates(str(path.relative_to(self._directory)))
