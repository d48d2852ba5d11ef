"""A buffer for parsed input, so that all of it is checked before any is stored, and none is parsed twice."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace

from roadice.cluster.tables.reading_store.versions import ReadingVersions, decode_day, encode_day
from roadice.feeds.reader.batch_builder import ImportBatch

MAX_UNCOMPRESSED_ROW_COUNT = 1_000_000  # about 116 MB


class BatchSpool:
    """Holds batches in memory and, past MAX_UNCOMPRESSED_ROW_COUNT, compressed in a temporary file."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(max_size=1)  # noqa: SIM115 (created at the first write)
        self._batches: list[tuple[ImportBatch, dict[str, int]]] = []  # with the size in the file by station id
        self._row_count = 0

    def append_batch(self, batch: ImportBatch) -> None:
        self._row_count += sum(map(len, batch.readings.values()))
        sizes = {}
        if self._row_count > MAX_UNCOMPRESSED_ROW_COUNT:
            for station_id, readings in batch.readings.items():
                if len(readings):
                    sizes[station_id] = self._file.write(encode_day(ReadingVersions.from_readings(readings)))
            batch = replace(batch, readings={})
        self._batches.append((batch, sizes))

    def __iter__(self) -> Iterator[ImportBatch]:
        self._file.seek(0)
        for batch, sizes in self._batches:
            spooled = {station_id: decode_day(self._file.read(size), 0).readings for station_id, size in sizes.items()}
            yield replace(batch, readings=spooled) if sizes else batch

    def close(self) -> None:
        self._file.close()
