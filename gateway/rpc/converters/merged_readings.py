"""Conversion of many Reading messages to columns, with no loop over their fields in Python.

Protobuf merges concatenated messages, so parsing them as a type whose fields are all repeated gives one array for each
field. A separator message, which has a marker value in every field, follows each reading and identifies its row.
"""

import random
from functools import lru_cache
from typing import Any

import numpy as np
from google.protobuf import descriptor_pool, message_factory
from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorProto
from numpy.typing import NDArray

from roadice.gateway.rpc.converters.common import quantity_from_proto
from roadice.models.domain.readings import QUANTITY_BITS, Quantity, Readings
from roadice.protos import readings_pb2 as pb

_VALUE_FIELDS = [pb.Reading.DESCRIPTOR.fields_by_name[quantity.name.lower()] for quantity in Quantity]
_IS_ENUM = np.array([field.enum_type is not None for field in _VALUE_FIELDS])
_MARKERS = range(0x7F80_0001, 0x7FC0_0000)  # as floats, these are signalling NaNs
DEFAULT_MARKER = 0x7F95_C3A7


def _create_message_classes() -> list[Any]:
    """Return the views of an IngestRequest with encoded readings, and of concatenated readings."""
    file, field_types = FileDescriptorProto(name="merged_readings", syntax="proto3"), FieldDescriptorProto
    request, merged, time = (file.message_type.add(name=name) for name in ("Request", "Merged", "Time"))
    numbers = {field.name: field.number for field in pb.Reading.DESCRIPTOR.fields}
    numbers |= {"readings": pb.IngestRequest.READINGS_FIELD_NUMBER, "seconds": 1}
    for message, name, field_type in (
        (request, "readings", field_types.TYPE_BYTES),
        (time, "seconds", field_types.TYPE_INT64),
        (merged, "station_id", field_types.TYPE_STRING),
        (merged, "suspect", field_types.TYPE_BYTES),
        *(
            (merged, field.name, field_types.TYPE_INT64 if field.enum_type else field_types.TYPE_FIXED32)
            for field in _VALUE_FIELDS
        ),
    ):
        message.field.add(name=name, number=numbers[name], type=field_type, label=field_types.LABEL_REPEATED)
    merged.field.add(name="time", number=numbers["time"], type=field_types.TYPE_MESSAGE, type_name="Time")
    classes = message_factory.GetMessages([file], descriptor_pool.DescriptorPool())
    return [classes["Request"], classes["Merged"]]


_EncodedRequest, _MergedReadings = _create_message_classes()


def copy_single_readings(readings: Readings, request: pb.IngestRequest) -> list[str]:
    """Copy `request.readings` into `readings`, a view with one row for each, and return their station ids."""
    request.DiscardUnknownFields()  # one with the number of a value would be parsed as further values
    encoded = [*_EncodedRequest.FromString(request.SerializeToString()).readings[:], b""]
    row_count, marker = len(readings), DEFAULT_MARKER
    while True:
        merged = _MergedReadings.FromString(_encode_separator(marker).join(encoded))
        columns = [merged.time.seconds, *(getattr(merged, field.name) for field in _VALUE_FIELDS)]
        cells = np.concatenate(list(map(np.asarray, columns)), dtype=np.int64)
        positions = np.flatnonzero(cells != marker)
        if len(cells) - len(positions) == len(columns) * row_count:
            break
        marker = random.choice(_MARKERS)  # the request contains the marker
    _copy_cells(readings, cells[positions], positions - np.arange(len(positions)))
    if merged.suspect:
        for row, message in enumerate(request.readings):
            for quantity in message.suspect:
                readings.suspect[row] |= QUANTITY_BITS[quantity_from_proto(quantity)]
    if len(merged.station_id) < row_count:  # an empty id is not encoded
        return [message.station_id for message in request.readings]
    return list(merged.station_id[:])


def _copy_cells(readings: Readings, cells: NDArray[np.int64], indices: NDArray[np.int64]) -> None:
    """Copy `cells`, which have flat `indices` in a table of shape [time and Quantity, row], into `readings`."""
    table = np.empty((1 + len(Quantity), len(readings)), dtype=np.int64)
    table[0], table[1:] = 0, np.where(_IS_ENUM, 0, np.float32(np.nan).view(np.uint32))[:, None]
    table.reshape(-1)[indices] = cells
    values = table[1:].astype(np.uint32).view(np.float32)
    values[_IS_ENUM] = table[1:][_IS_ENUM]
    values[np.isnan(values)] = np.nan  # arithmetic on a signalling NaN would raise a warning
    readings.times[:], readings.values[:] = table[0], values.T


@lru_cache(maxsize=2)
def _encode_separator(marker: int) -> bytes:
    fields = {field.name: [marker] for field in _VALUE_FIELDS}
    return bytes(_MergedReadings(time={"seconds": [marker]}, **fields).SerializeToString())
