"""Read files as batches of readings. Import, replay, backtest and live feeds all use this entry point."""

import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate, repeat, takewhile
from pathlib import Path

from roadice.feeds.errors import add_path_to_errors
from roadice.feeds.formats.datex_sensors import SiteSensors
from roadice.feeds.formats.text_table import TextTable
from roadice.feeds.limits import BATCH_ROWS
from roadice.feeds.reader.batch_builder import BatchBuilder, FeedState, ImportBatch
from roadice.feeds.reader.file_discovery import list_files
from roadice.feeds.reader.rows.repeated_hour import RepeatedHourResolver
from roadice.feeds.reader.table_loader import load_tables
from roadice.feeds.schema.mapping import ImportMapping
from roadice.models.domain.station import Station

__all__ = ["FeedState", "read_files"]

_PREFETCHED_TABLE_COUNT = 12  # about as many as are read while one batch is grouped and checked

type ProgressCallback = Callable[[int, int], object]


def read_files(
    paths: Iterable[str | Path],
    mapping: ImportMapping,
    station_id: str | None = None,
    now: int | None = None,
    progress: ProgressCallback | None = None,
    stations: Iterable[Station] = (),
    from_line: int = 0,
    feed_state: FeedState | None = None,
    modified_at: float | None = None,
) -> Iterator[ImportBatch]:
    """Read files and directories in batches of about BATCH_ROWS rows. Raise InputError for invalid input.

    Parameters
    ----------
    paths
        Files and directories. Where a station and time repeat, the later path takes precedence.
    mapping
        The import settings.
    station_id
        The station of files that have no station column. By default, their titles or their paths name it.
    now
        Seconds since 1970, by default the current time. Readings over MAX_CLOCK_SKEW_S later are rejected.
    progress
        Called with the bytes read and the total bytes.
    stations
        Known stations, whose positions allow the clock to be checked against solar time.
    from_line
        The first line to read in each file.
    feed_state
        Marks the input as live, and is updated in place.
    modified_at
        The arrival time of live input in seconds since 1970, by default `now`.
    """
    file_paths = list_files(paths)
    now = int(time.time()) if now is None else now
    resolver = RepeatedHourResolver(mapping, now, feed_state.series_histories if feed_state else None, modified_at)
    builder = BatchBuilder(file_paths, mapping, station_id, now, stations, resolver, feed_state)
    datex_sensors = feed_state.datex_sensors if feed_state else {}
    return _iterate_batches(file_paths, mapping, builder, progress, from_line, datex_sensors)


def _iterate_batches(
    paths: list[Path],
    mapping: ImportMapping,
    builder: BatchBuilder,
    progress: ProgressCallback | None,
    from_line: int,
    datex_sensors: dict[str, SiteSensors],
) -> Iterator[ImportBatch]:
    sizes_bytes = [path.stat().st_size for path in paths]
    total_bytes = sum(sizes_bytes)
    for path, table, bytes_read in _prefetch_items(_iterate_tables(paths, sizes_bytes, mapping, datex_sensors)):
        with add_path_to_errors(path):
            builder.add_table(path, table.slice_from_line(from_line))
        if progress:
            progress(bytes_read, total_bytes)
        if builder.pending_row_count >= BATCH_ROWS:
            yield builder.flush_batch()
    builder.finish_input()
    if progress:
        progress(total_bytes, total_bytes)
    yield builder.flush_batch()


def _iterate_tables(
    paths: list[Path], sizes_bytes: list[int], mapping: ImportMapping, datex_sensors: dict[str, SiteSensors]
) -> Iterator[tuple[Path, TextTable, int]]:
    """Yield each table with its path and the bytes read so far from all `paths`."""
    for path, preceding_bytes in zip(paths, accumulate(sizes_bytes, initial=0), strict=False):
        for table, file_offset in load_tables(path, mapping, datex_sensors):
            yield path, table, preceding_bytes + file_offset


def _prefetch_items[T](items: Iterator[T]) -> Iterator[T]:
    """Yield `items`, computing the next ones on a worker thread.

    Decompression and pyarrow release the GIL for long. NumPy releases it briefly and often, so moving the parsing of
    rows to a further thread costs more in context switches than it saves.
    """
    with ThreadPoolExecutor(1) as executor:
        results = executor.map(next, repeat(items), repeat(None), buffersize=_PREFETCHED_TABLE_COUNT)
        yield from takewhile(lambda item: item is not None, results)
