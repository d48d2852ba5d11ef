"""Conversion of stations, donors and outages to and from protobuf messages."""

from collections.abc import Iterable, Sequence
from typing import Any

from roadice.errors import InvalidError
from roadice.gateway.rpc.converters.common import enum_to_proto, get_timestamp_field, timestamp_to_proto
from roadice.models.domain.station import Outage, Station, Structure
from roadice.models.inference.learnt_forecaster import Donor
from roadice.protos import readings_pb2
from roadice.protos import stations_pb2 as pb

OUTPUT_ONLY_FIELD = "position_unknown"
# The writable fields. Each has the same name in the message and in Station.
STATION_FIELDS = [field.name for field in pb.Station.DESCRIPTOR.fields if field.name != OUTPUT_ONLY_FIELD]


def station_to_proto(station: Station) -> pb.Station:
    return pb.Station(
        id=station.id,
        name=station.name,
        road=station.road,
        kilometre=station.kilometre,
        latitude=station.latitude if station.has_position else None,
        longitude=station.longitude if station.has_position else None,
        height_m=station.height_m,
        structure=enum_to_proto(pb.Structure, station.structure),
        renewed_at=timestamp_to_proto(station.renewed_at),
        position_unknown=not station.has_position,
        is_portal=station.is_portal,
        direction=station.direction,
        depot=station.depot,
    )


def station_from_proto(message: pb.Station) -> Station:
    return Station(**read_station_fields(message, STATION_FIELDS))


def read_station_fields(message: pb.Station, field_names: Sequence[str]) -> dict[str, Any]:
    """Return the fields `field_names` of `message` as keyword arguments of Station."""
    if message.structure not in pb.Structure.values():
        raise InvalidError(f"structure={message.structure} is not a valid Structure")
    values: dict[str, Any] = dict.fromkeys(("id", "name", "road", "direction", "depot"), "")
    values |= {field.name: value for field, value in message.ListFields()}
    values["structure"] = Structure.BRIDGE if message.structure == pb.STRUCTURE_BRIDGE else Structure.ROAD
    values["renewed_at"] = get_timestamp_field(message, "renewed_at")
    for name in field_names:
        if name not in STATION_FIELDS:
            raise InvalidError(f"a station has no field {name[:80]!r}")
        if name in ("latitude", "longitude") and name not in values:
            raise InvalidError(f"station {message.id[:80]!r} needs a {name}")
    return {name: values.get(name) for name in field_names}


def donors_to_proto(donors: Iterable[Donor]) -> list[pb.Donor]:
    return [pb.Donor(station_id=donor.station_id, weight=donor.weight) for donor in donors]


def outage_to_proto(outage: Outage) -> pb.Outage:
    return pb.Outage(
        quantity=enum_to_proto(readings_pb2.Quantity, outage.quantity),
        fault=enum_to_proto(readings_pb2.Fault, outage.fault),
        start=timestamp_to_proto(outage.start),
        end=timestamp_to_proto(outage.end),
    )
