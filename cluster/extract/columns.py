"""Arrow types and columns that several extracts share."""

from collections.abc import Sequence
from enum import IntEnum
from functools import cache

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from roadice.models.domain.arrays import Floats, Mask

TIME = pa.timestamp("s", "UTC")
CATEGORY = pa.dictionary(pa.int8(), pa.string())
LABEL = pa.dictionary(pa.int32(), pa.string())


def build_float_column(values: Floats) -> pa.Array:
    """Return one-dimensional `values` as float32, with null for NaN."""
    values = np.ascontiguousarray(values, dtype=np.float32)
    return _build_masked_array(pa.float32(), values, ~np.isnan(values))


def build_category_column(enum_type: type[IntEnum], codes: NDArray[np.generic], is_valid: Mask) -> pa.Array:
    """Return the lower-case name of each code where `is_valid`. The members must be numbered from 0."""
    indices = _build_masked_array(pa.int8(), np.where(is_valid, codes, 0).astype(np.int8), is_valid)
    return pa.DictionaryArray.from_arrays(indices, _list_member_names(enum_type), safe=False)


def build_code_column(enum_type: type[IntEnum], codes: Floats) -> pa.Array:
    """Return the name of each code, with null for NaN and for a number that is no member."""
    return build_category_column(enum_type, codes, (codes >= 0) & (codes < len(enum_type)))


def repeat_labels(labels: Sequence[str | None], counts: Sequence[int] | int) -> pa.Array:
    """Return each of `labels` `counts` times."""
    encoded = pa.array(labels, pa.string()).dictionary_encode()
    return encoded.take(np.arange(len(labels), dtype=np.int32).repeat(counts))


def _build_masked_array(data_type: pa.DataType, values: NDArray[np.generic], is_valid: Mask) -> pa.Array:
    """Wrap `values` without the loop over elements that `pyarrow.array` has for a mask."""
    buffers = [pa.py_buffer(np.packbits(is_valid, bitorder="little")), pa.py_buffer(values)]
    return pa.Array.from_buffers(data_type, len(values), buffers)


@cache
def _list_member_names(enum_type: type[IntEnum]) -> pa.Array:
    return pa.array([member.name.lower() for member in enum_type])
