"""The destination of an import through a running gateway. It is apart from the importer, since gRPC loads slowly."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from roadice.client import Client
from roadice.client.imports import group_series
from roadice.errors import NotFoundError
from roadice.gateway.imports.comparison import Comparison
from roadice.gateway.rpc.converters.imports import comparison_from_proto
from roadice.gateway.rpc.converters.readings import readings_to_proto
from roadice.gateway.rpc.converters.stations import station_from_proto, station_to_proto
from roadice.gateway.services.ingestion import IngestOptions
from roadice.gateway.services.station_registry import (
    ConflictPolicy,
    RegistrationResult,
)
from roadice.models.domain.readings import Readings
from roadice.models.domain.station import Station, Structure
from roadice.protos import MAX_READINGS_PER_BATCH, readings_pb2


@dataclass(frozen=True)
class ServerDestination:
    """Writes through a gateway."""

    client: Client

    def list_stations(self) -> tuple[list[Station], list[str]]:
        response = self.client.stations()
        positioned = [
            station_from_proto(status.station) for status in response.stations if not status.station.position_unknown
        ]
        return positioned, list(response.retired_ids)

    def list_unpositioned_ids(self) -> list[str]:
        return [status.station.id for status in self.client.stations().stations if status.station.position_unknown]

    def get_current_id(self, station_id: str) -> str:
        try:
            versions = self.client.get_station_history(station_id).versions
        except NotFoundError:
            return station_id
        return next((version.station.id for version in reversed(versions) if version.station.id), station_id)

    def compare_readings(self, readings: Mapping[str, Readings]) -> Comparison:
        responses = (self.client.compare_readings(series=series) for series in _split_batches(readings))
        return sum(map(comparison_from_proto, responses), Comparison())

    def stage_import(self, **_: bool) -> None:
        return None

    def begin_import(self, description: str) -> int:
        return self.client.begin_import(description.encode(errors="backslashreplace").decode()).id

    def add_stations(
        self, import_id: int, stations: Sequence[Station], policy: ConflictPolicy, structure_ids: Collection[str] = ()
    ) -> RegistrationResult:
        messages = list(map(station_to_proto, stations))
        for station, message in zip(stations, messages, strict=True):
            if station.structure is Structure.ROAD and station.id not in structure_ids:
                message.ClearField("structure")
        response = self.client.add_import_stations(import_id, messages, is_station_list=policy is ConflictPolicy.LIST)
        return RegistrationResult(list(response.added_ids), list(response.updated_ids))

    def add_readings(self, readings: Mapping[str, Readings], options: IngestOptions) -> tuple[list[int], list[str]]:
        reasons: list[int] = []
        station_ids: list[str] = []
        for index, series in enumerate(_split_batches(readings)):
            response = self.client.add_import_readings(
                options.import_id or 0,
                series,
                force=True,  # the whole import has been compared
                replace_frozen_states=not options.keep_frozen_states,
                changed_value_count=0 if index else options.changed_value_count or 0,
            )
            reasons += [rejection.reason for rejection in response.rejections]
            station_ids += response.unregistered_ids
        return reasons, station_ids

    def register_unpositioned_stations(self, station_ids: Collection[str]) -> None:
        """Do nothing, since the gateway registers them with each batch."""

    def finish_import(self, import_id: int) -> None:
        self.client.finish_import(import_id)

    def set_default_timezone(self, name: str) -> None:
        self.client.set_timezone(name, keep_existing=True)


def _split_batches(readings: Mapping[str, Readings]) -> Iterator[list[readings_pb2.Series]]:
    """Yield `readings`, by station id, as lists of series that are within the limits of one call."""
    return group_series(
        readings_to_proto(station_id, rows[start : start + MAX_READINGS_PER_BATCH])
        for station_id, rows in readings.items()
        for start in range(0, len(rows), MAX_READINGS_PER_BATCH)
    )
