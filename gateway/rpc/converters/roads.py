"""Conversion of roads, sections and routes to and from protobuf."""

from collections.abc import Iterable
from dataclasses import asdict
from datetime import datetime
from functools import lru_cache
from typing import Any

from google.protobuf.message import Message
from google.protobuf.timestamp_pb2 import Timestamp

from roadice.errors import InvalidError
from roadice.gateway.roads.registry import RoadImportResult
from roadice.gateway.roads.route_query import RoutePayload
from roadice.gateway.roads.section_payloads import SectionHoursPayload, build_section_payloads
from roadice.gateway.roads.section_snapshot import SectionQuery, SectionSnapshot
from roadice.gateway.rpc.converters.common import float_to_proto, timestamp_to_proto
from roadice.gateway.rpc.converters.risk import risk_filter_from_proto
from roadice.models.domain.stretch import Direction
from roadice.models.roads.network import FeatureKind, Road, RoadFeature, RoadLine
from roadice.models.roads.review import RoadDescription
from roadice.protos import alerts_pb2, readings_pb2, risk_pb2
from roadice.protos import roads_pb2 as pb
from roadice.protos.enums import get_enum_name, get_enum_numbers

_DIRECTIONS = get_enum_numbers(alerts_pb2.Direction)
_STRUCTURES = get_enum_numbers(pb.SectionStructure)
_STATES = get_enum_numbers(readings_pb2.SurfaceState)
_LEVELS = {name.upper(): number for name, number in get_enum_numbers(risk_pb2.Level).items()}


def _get_optional(message: Message, field_name: str) -> float | None:
    return getattr(message, field_name) if message.HasField(field_name) else None


def _direction_from_proto(number: int) -> Direction:
    if number and not get_enum_name(alerts_pb2.Direction, number):
        raise InvalidError(f"direction={number} is not a valid Direction")
    return Direction(get_enum_name(alerts_pb2.Direction, number) or Direction.BOTH)


@lru_cache(maxsize=1024)
def _datetime_to_proto(value: datetime | None) -> Timestamp | None:
    return timestamp_to_proto(None if value is None else value.timestamp())


def encode_sections(request: pb.GetSectionsRequest, snapshot: SectionSnapshot, *, is_simulation: bool) -> bytes:
    """Return the serialised SectionList that answers `request`."""
    query = SectionQuery(
        risk_filter_from_proto(request.filter),
        _get_optional(request, "from_km"),
        _get_optional(request, "to_km"),
        _direction_from_proto(request.direction),
        request.include_hours,
        request.include_line,
    )
    issued_at = timestamp_to_proto(snapshot.forecasts.issued_at)
    response = pb.SectionList(
        as_of=timestamp_to_proto(snapshot.as_of),
        exercise=is_simulation,
        threshold=snapshot.threshold,
        issued_at=issued_at,
    )
    for section in build_section_payloads(snapshot, query):
        converted: dict[str, Any] = {
            "direction": _DIRECTIONS[section.direction],
            "structure": _STRUCTURES[section.structure],
            "level": _LEVELS[section.level],
            "likely_at": _datetime_to_proto(section.likely_at),
            "hourly": section.hourly and _hours_to_proto(section.hourly, issued_at),
            "line": section.line and [coordinate for vertex in section.line for coordinate in vertex],
        }
        response.sections.add(**vars(section) | converted)
    return response.SerializeToString()


def _hours_to_proto(hours: SectionHoursPayload, start: Timestamp | None) -> risk_pb2.HourlyForecast:
    columns: dict[str, Any] = {name: list(map(float_to_proto, values)) for name, values in vars(hours).items()}
    columns["surface_state"] = [_STATES.get(state or "", 0) for state in hours.surface_state]
    return risk_pb2.HourlyForecast(start=start, **columns)


def _convert_times(payload: object) -> dict[str, Any]:
    values = vars(payload).items()
    return {name: _datetime_to_proto(value) if isinstance(value, datetime) else value for name, value in values}


def route_to_proto(route: RoutePayload) -> pb.RouteForecast:
    values: dict[str, Any] = {**_convert_times(route), "stretches": None, "alternatives": None}
    response = pb.RouteForecast(**values)
    for stretch in route.stretches:
        enums = {
            "condition": get_enum_numbers(pb.RouteCondition)[stretch.condition],
            "structure": _STRUCTURES[stretch.structure],
            "surface_state": _STATES.get(stretch.surface_state or ""),
        }
        response.stretches.add(**_convert_times(stretch) | enums)
    for alternative in route.alternatives:
        response.alternatives.add(**_convert_times(alternative))
    return response


def descriptions_to_proto(descriptions: Iterable[RoadDescription]) -> list[pb.RoadDescription]:
    return [pb.RoadDescription(**asdict(description)) for description in descriptions]


def import_result_to_proto(result: RoadImportResult) -> pb.ImportRoadsResponse:
    response = pb.ImportRoadsResponse(roads=descriptions_to_proto(result.roads), warnings=result.warnings)
    for finding in result.findings:
        response.findings.add(
            station_id=finding.station.id,
            station_name=finding.station.name,
            road=finding.station.road,
            kilometre=finding.station.kilometre,
            problem=finding.problem,
            nearest_road=finding.nearest_road,
            chainage_km=round(finding.chainage_km, 3),
            distance_km=round(finding.distance_km, 3),
        )
    return response


def road_to_proto(road: Road) -> pb.ImportedRoad:
    message = pb.ImportedRoad(name=road.name)
    for line in road.lines:
        message.lines.add(**vars(line) | {"direction": _DIRECTIONS[line.direction]})
    for feature in road.features:
        message.features.add(**vars(feature) | {"direction": _DIRECTIONS[feature.direction]})
    return message


def road_from_proto(message: pb.ImportedRoad) -> Road:
    """Convert `message`, or raise InvalidError."""
    try:
        lines = tuple(
            RoadLine(
                tuple(line.latitudes),
                tuple(line.longitudes),
                tuple(line.heights_m),
                _direction_from_proto(line.direction),
                _get_optional(line, "start_km"),
                _get_optional(line, "end_km"),
            )
            for line in message.lines
        )
        features = tuple(
            RoadFeature(
                FeatureKind(feature.kind[:40]),
                feature.start_km,
                feature.end_km,
                _direction_from_proto(feature.direction),
                feature.name,
                *(_get_optional(feature, name) for name in ("offset_c", "height_m", "width_m")),
            )
            for feature in message.features
        )
        if not (lines or features):
            raise ValueError("it has no lines and no features")
        return Road(message.name, lines, features)
    except ValueError as error:
        raise InvalidError(f"road {message.name[:80]!r}: {error}") from None
