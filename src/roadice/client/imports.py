"""The client's calls for imports and feeds, and for corrections to stations and mutes."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import cached_property
from typing import Any

from google.protobuf.field_mask_pb2 import FieldMask

from roadice import errors
from roadice.client.connection import ClientConnection, to_timestamp
from roadice.protos import MAX_READINGS_PER_BATCH, MAX_STATIONS_PER_BATCH, readings_pb2, stations_pb2
from roadice.protos import imports_pb2 as pb
from roadice.protos.enums import ProtoEnum, get_enum_numbers
from roadice.protos.imports_pb2_grpc import ImportsStub
from roadice.protos.service_pb2_grpc import RoadiceStub


class ImportClient(ClientConnection):
    """The methods of `Client` for imports and feeds."""

    @cached_property
    def _imports_stub(self) -> ImportsStub:
        return ImportsStub(self._channel)

    def list_imports(
        self, limit: int = 0, before_id: int = 0, kind: str = "", feed: str = ""
    ) -> pb.ListImportsResponse:
        """Return one page of imports, newest first. `kind` is "files", "watch", "poll" or "api"."""
        kind_number = _parse_enum(pb.ImportSourceKind, "kind", kind) if kind else pb.IMPORT_SOURCE_KIND_UNSPECIFIED
        request = pb.ListImportsRequest(limit=limit, before_id=before_id, kind=kind_number, feed=feed)
        return self._call_rpc(self._imports_stub.ListImports, request)

    def undo_import(self, import_id: int) -> pb.ImportInfo:
        """Remove what an import wrote, as if it had never happened."""
        return self._call_rpc(self._imports_stub.UndoImport, pb.ImportReference(import_id=import_id))

    def list_feeds(self) -> pb.ListFeedsResponse:
        """Return each watched directory and polled URL with its refused files, and the damaged stored days."""
        return self._call_rpc(self._imports_stub.ListFeeds, pb.ListFeedsRequest())

    def compare_readings(
        self, readings: Iterable[readings_pb2.Reading] = (), series: Iterable[readings_pb2.Series] = ()
    ) -> pb.ReadingComparison:
        """Count what `ingest` would add and change, and store nothing."""
        request = readings_pb2.IngestRequest(readings=readings, series=series)
        return self._call_rpc(self._imports_stub.CompareReadings, request)

    def import_readings(
        self, series: Iterable[readings_pb2.Series], description: str = "", *, force: bool = False
    ) -> tuple[pb.ImportInfo, list[readings_pb2.IngestResponse]]:
        """Store `series` as one import, and return its record and the response for each batch.

        Unlike `ingest`, this compares all of them with the stored readings first. Without `force`, it raises
        PreconditionError and stores nothing if they contradict much of those.
        """
        batches = list(group_series(series))
        comparisons = [self.compare_readings(series=batch) for batch in batches]
        if not force and (refusal := next(filter(None, (item.refusal for item in comparisons)), None)):
            raise errors.PreconditionError(f"nothing was stored: {refusal}. Pass force=True to replace the readings")
        import_id, responses = self.begin_import(description).id, []
        for batch, comparison in zip(batches, comparisons, strict=True):
            changed_count = max(0, comparison.changed_value_count - (0 if force else comparison.frozen_conflict_count))
            responses.append(
                self.add_import_readings(
                    import_id, batch, force=True, replace_frozen_states=force, changed_value_count=changed_count
                )
            )
        return self.finish_import(import_id), responses

    def begin_import(self, description: str) -> pb.ImportInfo:
        """Start an import, whose stations and batches of readings are undone together."""
        return self._call_rpc(self._imports_stub.BeginImport, pb.BeginImportRequest(description=description))

    def add_import_stations(
        self, import_id: int, stations: Iterable[stations_pb2.Station], *, is_station_list: bool = False
    ) -> stations_pb2.RegisterStationsResponse:
        """Register the new ones of `stations`. A station list also sets what has changed since the last list."""
        request = pb.AddImportStationsRequest(import_id=import_id, stations=stations, is_station_list=is_station_list)
        return self._call_rpc(self._imports_stub.AddImportStations, request)

    def add_import_readings(
        self,
        import_id: int,
        series: Iterable[readings_pb2.Series],
        *,
        force: bool = False,
        replace_frozen_states: bool = False,
        changed_value_count: int = 0,
    ) -> readings_pb2.IngestResponse:
        """Store one batch of an import. By default it replaces no frozen state with a less hazardous one.

        Without `force`, raise PreconditionError if it contradicts much of what is stored.
        """
        request = pb.AddImportReadingsRequest(
            import_id=import_id,
            batch=readings_pb2.IngestRequest(series=series),
            force=force,
            replace_frozen_states=replace_frozen_states,
            changed_value_count=changed_value_count,
        )
        return self._call_rpc(self._imports_stub.AddImportReadings, request)

    def finish_import(self, import_id: int) -> pb.ImportInfo:
        """Mark an import as complete."""
        return self._call_rpc(self._imports_stub.FinishImport, pb.ImportReference(import_id=import_id))

    def update_station(
        self,
        station: stations_pb2.Station,
        fields: Iterable[str] = (),
        *,
        changed_at: datetime | None = None,
        accept_doubts: bool = False,
    ) -> stations_pb2.Station:
        """Do as `update`. `changed_at` dates a move or a new structure; `accept_doubts` allows any position."""
        request = stations_pb2.UpdateStationRequest(
            station=station,
            update_mask=FieldMask(paths=fields),
            changed_at=to_timestamp(changed_at),
            accept_doubts=accept_doubts,
        )
        return self._call_rpc(RoadiceStub(self._channel).UpdateStation, request)

    def rename_station(self, station_id: str, new_id: str) -> stations_pb2.Station:
        """Change a station's id, with its history. Readings sent under the old id go to the new one."""
        request = pb.RenameStationRequest(station_id=station_id, new_id=new_id)
        return self._call_rpc(self._imports_stub.RenameStation, request)

    def get_station_history(self, station_id: str) -> pb.StationHistory:
        """Return each version of a station's details with its date."""
        return self._call_rpc(self._imports_stub.GetStationHistory, pb.GetStationHistoryRequest(station_id=station_id))

    def delete_mute(self, station_id: str, quantity: str, start: datetime | None = None) -> stations_pb2.StationStatus:
        """Delete a sensor's mute, so that its readings are used again. `start` selects one of several."""
        quantity_number = _parse_enum(readings_pb2.Quantity, "quantity", quantity)
        request = pb.DeleteMuteRequest(station_id=station_id, quantity=quantity_number, start=to_timestamp(start))
        return self._call_rpc(self._imports_stub.DeleteMute, request)


def group_series(all_series: Iterable[readings_pb2.Series]) -> Iterator[list[readings_pb2.Series]]:
    """Yield `all_series` in lists that are within the limits of one call, provided that each series is."""
    batch: list[readings_pb2.Series] = []
    row_count = 0
    for series in all_series:
        if batch and (row_count + len(series.times) > MAX_READINGS_PER_BATCH or len(batch) == MAX_STATIONS_PER_BATCH):
            yield batch
            batch, row_count = [], 0
        batch.append(series)
        row_count += len(series.times)
    if batch:
        yield batch


def _parse_enum(enum: ProtoEnum, parameter: str, name: str) -> Any:
    """Return the value of `enum` that the user calls `name`. Each generated enum has its own value type."""
    numbers = get_enum_numbers(enum)
    if name not in numbers:
        raise errors.InvalidError(f"{parameter}={name[:80]!r} is not one of {', '.join(numbers)}")
    return numbers[name]
