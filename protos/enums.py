"""The names of protobuf enum values without their prefix: `wet_freezing` for CAUSE_WET_FREEZING."""

from collections.abc import Mapping
from functools import cache
from typing import Any

# A generated enum such as `risk_pb2.Cause`. The stubs give each one its own value type, so there is no common type.
type ProtoEnum = Any


@cache
def get_enum_numbers(enum: ProtoEnum) -> Mapping[str, Any]:
    """Return the number of each value of `enum` by its lower-case short name, without the unspecified value 0."""
    prefix = enum.Name(0).rpartition("_")[0] + "_"
    return {name.removeprefix(prefix).lower(): number for name, number in enum.items() if number}


def get_enum_name(enum: ProtoEnum, number: int) -> str:
    """Return the lower-case short name of `number`, or "" if it is 0 or `enum` has no such value."""
    return _get_enum_names(enum).get(number, "")


@cache
def _get_enum_names(enum: ProtoEnum) -> Mapping[int, str]:
    return {number: name for name, number in get_enum_numbers(enum).items()}
