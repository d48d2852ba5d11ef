"""Conversion of enums, timestamps, optional floats and sensor faults to and from protobuf."""

import math
from enum import Enum
from typing import Any

from google.protobuf.message import Message
from google.protobuf.timestamp_pb2 import Timestamp

from roadice.errors import InvalidError
from roadice.models.domain.forecast import Forecast
from roadice.models.domain.readings import Quantity
from roadice.protos import readings_pb2
from roadice.protos.enums import ProtoEnum, get_enum_numbers

MAX_TIMESTAMP = 253_402_300_799  # the end of the year 9999, the maximum of a protobuf Timestamp


def enum_to_proto(proto_enum: ProtoEnum, member: Enum | None) -> Any:
    """Return the value of `proto_enum` that has the name of `member`, or None (unset) for None."""
    return None if member is None else get_enum_numbers(proto_enum)[member.name.lower()]


def float_to_proto(value: float | None) -> float:
    """Convert None to NaN, since an unset field without presence would read as 0."""
    return math.nan if value is None else value


def quantity_from_proto(number: int) -> Quantity:
    if not 0 < number <= len(Quantity):
        raise InvalidError(f"quantity={number} is not a valid Quantity")
    return Quantity(number - 1)


def timestamp_to_proto(timestamp: float | None) -> Timestamp | None:
    return None if timestamp is None else Timestamp(seconds=int(timestamp))


def get_timestamp_field(message: Message, field_name: str) -> int | None:
    """Return a Timestamp field of `message` in whole seconds since the epoch, or None if it is unset."""
    if not message.HasField(field_name):
        return None
    seconds: int = getattr(message, field_name).seconds
    if abs(seconds) > MAX_TIMESTAMP:
        raise InvalidError(f"{field_name}.seconds={seconds} is outside the range of a timestamp")
    return seconds


def sensor_faults_to_proto(forecast: Forecast | None) -> list[readings_pb2.SensorFault]:
    return [
        readings_pb2.SensorFault(
            quantity=enum_to_proto(readings_pb2.Quantity, quantity), fault=enum_to_proto(readings_pb2.Fault, fault)
        )
        for quantity, fault in (forecast.sensors_out if forecast else ())
    ]
