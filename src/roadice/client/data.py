"""The client's calls for extracts and retention."""

from __future__ import annotations  # so that `inspect.signature` works without pandas

from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import TYPE_CHECKING

from roadice.client.connection import ClientConnection, to_timestamp
from roadice.protos import data_pb2 as pb
from roadice.protos.data_pb2_grpc import DataStub

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa


class DataClient(ClientConnection):
    """The methods of `Client` for extracts and retention. They can take long, so they have no timeout."""

    def extract(
        self,
        dataset: str,
        station_ids: str | Iterable[str] = (),
        start: datetime | None = None,
        end: datetime | None = None,
    ) -> pd.DataFrame:
        """Return a dataset of `station_ids`, or of all stations, from `start` up to but excluding `end`.

        `dataset` is readings, forecasts, weather, alerts or runs.
        """
        import pyarrow as pa

        frame: pd.DataFrame = pa.concat_tables(self.iterate_extract(dataset, station_ids, start, end)).to_pandas()
        return frame

    def iterate_extract(
        self,
        dataset: str,
        station_ids: str | Iterable[str] = (),
        start: datetime | None = None,
        end: datetime | None = None,
    ) -> Iterator[pa.Table]:
        """Yield the rows of `extract` as Arrow tables of a few megabytes. The first is empty, and gives the schema."""
        import pyarrow as pa

        request = pb.ExtractRequest(
            dataset=dataset,
            station_ids=[station_ids] if isinstance(station_ids, str) else station_ids,
            start=to_timestamp(start),
            end=to_timestamp(end),
        )
        chunks = DataStub(self._channel).Extract(request, metadata=self._metadata)
        try:
            with self._translate_errors():
                for chunk in chunks:
                    yield pa.ipc.open_stream(chunk.arrow_stream).read_all()
        finally:
            chunks.cancel()

    def purge(self, *, dry_run: bool = False) -> pb.PurgeResponse:
        """Apply the gateway's retention policies now, or only count what they would delete and archive."""
        with self._translate_errors():
            return DataStub(self._channel).Purge(pb.PurgeRequest(dry_run=dry_run), metadata=self._metadata)
