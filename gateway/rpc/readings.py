"""The gRPC handlers that ingest readings and return their history."""

import numpy as np

from roadice.cluster.tables.stations import STATIONS
from roadice.gateway.application import Gateway
from roadice.gateway.rpc.converters.common import enum_to_proto, get_timestamp_field
from roadice.gateway.rpc.converters.readings import history_page_to_proto, reading_batch_from_proto
from roadice.gateway.services.history import MAX_PAGE_SIZE, read_history
from roadice.gateway.services.ingestion import IngestBatch, RejectionReason
from roadice.gateway.services.station_registry import has_position
from roadice.protos import readings_pb2 as pb


class ReadingHandlers:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway

    def ingest_readings(self, request: pb.IngestRequest) -> pb.IngestResponse:
        return self.store_batch(IngestBatch(reading_batch_from_proto(request)))

    def store_batch(self, batch: IngestBatch) -> pb.IngestResponse:
        result = self._gateway.ingest_readings(batch)
        stations = self._gateway.cache[STATIONS]
        response = pb.IngestResponse(
            accepted=result.accepted_count,
            import_id=result.import_id or 0,
            unregistered_ids=[
                station_id for station_id in result.station_ids if not has_position(stations, station_id)
            ],
        )
        for index in np.flatnonzero(result.rejection_reasons).tolist():
            reason = RejectionReason(result.rejection_reasons[index])
            response.rejections.add(index=index, reason=enum_to_proto(pb.Rejection.Reason, reason))
        return response

    def get_history(self, request: pb.GetHistoryRequest) -> pb.GetHistoryResponse:
        start, end = get_timestamp_field(request, "start"), get_timestamp_field(request, "end")
        page = read_history(self._gateway.store, request.station_id, start, end, request.limit or MAX_PAGE_SIZE)
        return history_page_to_proto(request.station_id, page)
