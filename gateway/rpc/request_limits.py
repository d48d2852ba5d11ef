"""Refusal of oversized batches of readings before they are parsed, which takes 100 times their size in memory."""

from collections.abc import Callable, Iterator
from typing import Any

from google.protobuf.descriptor import Descriptor
from google.protobuf.message_factory import GetMessageClass

from roadice.errors import LimitError
from roadice.protos import MAX_READINGS_PER_BATCH, imports_pb2, readings_pb2

MAX_UNCHECKED_BYTES = 1 << 19  # a request of this size is cheap to parse, whatever it contains
MAX_FIELD_COUNT = 5 * MAX_READINGS_PER_BATCH  # of a batch and of its series together

_CHECKED_TYPES = {readings_pb2.IngestRequest.DESCRIPTOR, imports_pb2.AddImportReadingsRequest.DESCRIPTOR}
# The types whose fields are counted. A Reading has no repeated message, so its size in memory is bounded.
_CONTAINER_TYPES = {*_CHECKED_TYPES, readings_pb2.Series.DESCRIPTOR}
_VARINT, _FIXED_64, _LENGTH_DELIMITED, _FIXED_32 = 0, 1, 2, 5


def create_request_parser(message_type: Descriptor) -> Callable[[bytes], Any]:
    """Return a function that parses a request. For a batch of readings it raises LimitError past the limits."""
    parse_message = GetMessageClass(message_type).FromString

    def parse_batch(data: bytes) -> Any:
        if len(data) > MAX_UNCHECKED_BYTES:
            _check_field_counts(data, message_type)
        return parse_message(data)

    return parse_batch if message_type in _CHECKED_TYPES else parse_message


def _check_field_counts(data: bytes, message_type: Descriptor) -> None:
    pending, field_count, item_count = [(message_type, 0, len(data))], 0, 0
    while pending:
        container_type, start, end = pending.pop()
        is_batch = container_type is readings_pb2.IngestRequest.DESCRIPTOR
        child_types = {
            field.number: field.message_type
            for field in container_type.fields
            if field.message_type in _CONTAINER_TYPES
        }
        for number, value_start, value_end in _iterate_fields(data, start, end):
            field_count += 1
            item_count += is_batch
            if item_count > MAX_READINGS_PER_BATCH:
                raise LimitError(f"a batch has at most {MAX_READINGS_PER_BATCH:,} readings or series; split it")
            if field_count > MAX_FIELD_COUNT:
                raise LimitError(f"a batch has at most {MAX_FIELD_COUNT:,} series, fields and columns; split it")
            if number in child_types:
                pending.append((child_types[number], value_start, value_end))


def _iterate_fields(data: bytes, offset: int, end: int) -> Iterator[tuple[int, int, int]]:
    """Yield the number of each field of an encoded message, and the offsets of a length-delimited value."""
    while offset < end:
        tag, offset = _read_varint(data, offset)
        wire_type, size = tag & 7, 0
        if wire_type in (_VARINT, _LENGTH_DELIMITED):
            value, offset = _read_varint(data, offset)
            size = value if wire_type == _LENGTH_DELIMITED else 0
        elif wire_type in (_FIXED_64, _FIXED_32):
            offset += 8 if wire_type == _FIXED_64 else 4
        yield tag >> 3, offset, min(offset + size, end)
        offset += size


def _read_varint(data: bytes, offset: int) -> tuple[int, int]:
    """Return a varint and the offset after it. The parser reports an invalid one."""
    value = 0
    for index, byte in enumerate(data[offset : offset + 10]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, offset + index + 1
    return value, len(data)
