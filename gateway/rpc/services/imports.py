"""The Imports service: imports and their undo, feeds, and corrections to stations and mutes."""

from roadice.cluster.tables.imports.records import list_imports
from roadice.cluster.tables.record.station_versions import load_station_history
from roadice.errors import PreconditionError
from roadice.gateway.application import Gateway
from roadice.gateway.identity import get_current_user
from roadice.gateway.imports import file_imports
from roadice.gateway.imports.comparison import compare_readings
from roadice.gateway.imports.feeds import FeedMonitor
from roadice.gateway.imports.station_changes import rename_station
from roadice.gateway.imports.undo import undo_import
from roadice.gateway.rpc.converters.common import get_timestamp_field, quantity_from_proto, timestamp_to_proto
from roadice.gateway.rpc.converters.imports import (
    comparison_to_proto,
    feeds_to_proto,
    import_page_to_proto,
    import_to_proto,
    source_kind_from_proto,
)
from roadice.gateway.rpc.converters.readings import reading_batch_from_proto
from roadice.gateway.rpc.converters.stations import station_from_proto, station_to_proto
from roadice.gateway.rpc.method_table import Access, MethodBinding
from roadice.gateway.rpc.readings import ReadingHandlers
from roadice.gateway.rpc.stations import StationHandlers
from roadice.gateway.services.ingestion import IngestBatch, IngestOptions, group_valid_readings
from roadice.gateway.services.sensor_muting import delete_mutes
from roadice.gateway.services.station_registry import ConflictPolicy
from roadice.protos import imports_pb2 as pb
from roadice.protos import readings_pb2, stations_pb2

SERVICE = pb.DESCRIPTOR.services_by_name["Imports"]
DEFAULT_PAGE_SIZE = 30


class ImportHandlers:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway, self._store, self._get_time = gateway, gateway.store, gateway.cache.get_current_time

    def list_imports(self, request: pb.ListImportsRequest) -> pb.ListImportsResponse:
        limit, kind = request.limit or DEFAULT_PAGE_SIZE, source_kind_from_proto(request.kind)
        return import_page_to_proto(*list_imports(self._store, limit, request.before_id, kind, request.feed))

    def undo_import(self, request: pb.ImportReference) -> pb.ImportInfo:
        record = self._gateway.apply_write(undo_import, request.import_id, self._get_time(), get_current_user())
        return import_to_proto(record)

    def list_feeds(self, _: pb.ListFeedsRequest) -> pb.ListFeedsResponse:
        monitor = self._gateway.get_component(FeedMonitor)
        return feeds_to_proto(monitor.list_feeds(), monitor.list_damaged_days())

    def compare_readings(self, request: readings_pb2.IngestRequest) -> pb.ReadingComparison:
        readings = group_valid_readings(reading_batch_from_proto(request), self._get_time())
        return comparison_to_proto(compare_readings(self._store, readings))

    def begin_import(self, request: pb.BeginImportRequest) -> pb.ImportInfo:
        record = file_imports.begin_import(self._store, request.description, self._get_time(), get_current_user())
        return import_to_proto(record)

    def add_stations(self, request: pb.AddImportStationsRequest) -> stations_pb2.RegisterStationsResponse:
        result = self._gateway.apply_write(
            file_imports.add_imported_stations,
            request.import_id,
            list(map(station_from_proto, request.stations)),
            ConflictPolicy.LIST if request.is_station_list else ConflictPolicy.KEEP,
            file_imports.get_fleet_capacity(self._store),
            {station.id for station in request.stations if station.structure},
        )
        return stations_pb2.RegisterStationsResponse(added_ids=result.added_ids, updated_ids=result.updated_ids)

    def add_readings(self, request: pb.AddImportReadingsRequest) -> readings_pb2.IngestResponse:
        batch, changed_value_count = reading_batch_from_proto(request.batch), request.changed_value_count
        if not request.force:
            comparison = compare_readings(self._store, group_valid_readings(batch, self._get_time()))
            if refusal := comparison.describe_refusal():
                raise PreconditionError(
                    f"this batch was not stored: {refusal}. Correct the input, undo the import that is wrong, or set "
                    "force to replace the stored readings"
                )
            kept_count = 0 if request.replace_frozen_states else comparison.frozen_conflict_count
            changed_value_count = max(0, comparison.changed_value_count - kept_count)
        options = IngestOptions(
            import_id=request.import_id,
            changed_value_count=changed_value_count,
            keep_frozen_states=not request.replace_frozen_states,
            compact=True,
        )
        return ReadingHandlers(self._gateway).store_batch(IngestBatch(batch, options))

    def finish_import(self, request: pb.ImportReference) -> pb.ImportInfo:
        return import_to_proto(
            self._gateway.apply_write(file_imports.finish_import, request.import_id, self._get_time())
        )

    def rename_station(self, request: pb.RenameStationRequest) -> stations_pb2.Station:
        arguments = (
            request.station_id,
            request.new_id,
            self._get_time(),
            get_current_user(),
            self._gateway.settings.rules,
        )
        return station_to_proto(self._gateway.apply_write(rename_station, *arguments))

    def get_station_history(self, request: pb.GetStationHistoryRequest) -> pb.StationHistory:
        response = pb.StationHistory()
        for version in load_station_history(self._store, request.station_id):
            station = station_to_proto(version.station) if version.station else None
            response.versions.add(valid_from=timestamp_to_proto(version.valid_from or None), station=station)
        return response

    def delete_mute(self, request: pb.DeleteMuteRequest) -> stations_pb2.StationStatus:
        quantity, start = quantity_from_proto(request.quantity), get_timestamp_field(request, "start")
        self._gateway.apply_write(delete_mutes, request.station_id, quantity, start)
        return StationHandlers(self._gateway).get_status(request.station_id)


def build_method_table(gateway: Gateway) -> dict[str, MethodBinding]:
    """Return the binding of each method, by its name in imports.proto."""
    handlers = ImportHandlers(gateway)
    return {
        "ListImports": MethodBinding(handlers.list_imports, Access.READ),
        "UndoImport": MethodBinding(handlers.undo_import, Access.WRITE),
        "ListFeeds": MethodBinding(handlers.list_feeds, Access.READ),
        "CompareReadings": MethodBinding(handlers.compare_readings, Access.WRITE),
        "BeginImport": MethodBinding(handlers.begin_import, Access.WRITE),
        "AddImportStations": MethodBinding(handlers.add_stations, Access.WRITE),
        "AddImportReadings": MethodBinding(handlers.add_readings, Access.WRITE),
        "FinishImport": MethodBinding(handlers.finish_import, Access.WRITE),
        "RenameStation": MethodBinding(handlers.rename_station, Access.WRITE),
        "GetStationHistory": MethodBinding(handlers.get_station_history, Access.READ),
        "DeleteMute": MethodBinding(handlers.delete_mute, Access.WRITE),
    }
