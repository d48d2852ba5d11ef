"""The Data service: extracts and retention."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Iterator

import pyarrow as pa

from roadice.cluster.extract.datasets import extract_dataset
from roadice.errors import LimitError
from roadice.gateway.application import Gateway
from roadice.gateway.identity import get_current_user
from roadice.gateway.rpc.converters.common import get_timestamp_field
from roadice.gateway.rpc.converters.retention import purge_result_to_proto
from roadice.gateway.rpc.method_table import Access, MethodBinding
from roadice.gateway.services.retention import RetentionService
from roadice.protos import data_pb2 as pb

SERVICE = pb.DESCRIPTOR.services_by_name["Data"]
MAX_CONCURRENT_EXTRACTS = 4
MAX_CHUNK_BYTES = 3 << 20  # before compression; gRPC's clients refuse a message over 4 MiB by default


class DataHandlers:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        self._extract_count = 0  # used only on the event loop

    async def stream_extract(self, request: pb.ExtractRequest) -> AsyncIterator[bytes]:
        """Compute each chunk in a thread once the previous one has been sent, so a slow client holds no thread."""
        if self._extract_count >= MAX_CONCURRENT_EXTRACTS:
            raise LimitError(f"{MAX_CONCURRENT_EXTRACTS} extracts are running; retry when one has finished")
        start, end = get_timestamp_field(request, "start"), get_timestamp_field(request, "end")
        tables = extract_dataset(self._gateway.store, request.dataset, list(request.station_ids), start, end)
        chunks = _encode_chunks(tables)
        self._extract_count += 1
        try:
            while chunk := await asyncio.to_thread(next, chunks, b""):
                yield chunk
        finally:
            self._extract_count -= 1

    def purge_store(self, request: pb.PurgeRequest) -> pb.PurgeResponse:
        service = self._gateway.get_component(RetentionService)
        result = service.purge_store(dry_run=request.dry_run, user=get_current_user())
        return purge_result_to_proto(result, dry_run=request.dry_run)


def _encode_chunks(tables: Iterable[pa.Table]) -> Iterator[bytes]:
    for table in tables:
        chunk_row_count = max(len(table) // (table.nbytes // MAX_CHUNK_BYTES + 1), 1)
        for offset in range(0, max(len(table), 1), chunk_row_count):
            output = pa.BufferOutputStream()
            options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
            with pa.ipc.new_stream(output, table.schema, options=options) as writer:
                writer.write_table(table.slice(offset, chunk_row_count))
            yield pb.ExtractChunk(arrow_stream=output.getvalue().to_pybytes()).SerializeToString()


def build_method_table(gateway: Gateway) -> dict[str, MethodBinding]:
    """Return the binding of each method, by its name in data.proto."""
    handlers = DataHandlers(gateway)
    return {
        "Extract": MethodBinding(handlers.stream_extract, Access.READ),
        "Purge": MethodBinding(handlers.purge_store, Access.WRITE),
    }
