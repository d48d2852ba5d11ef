"""The container of every model file: safetensors with a JSON header, so that loading one runs no code."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import safetensors.numpy

from roadice.models.domain.arrays import Floats

_FORMAT_VERSION = 1
# The header is a tensor of bytes, because safetensors reads its own metadata from files only.
_HEADER_TENSOR = "head"


def pack_tensors(header: Mapping[str, Any], arrays: Mapping[str, Floats]) -> bytes:
    """Serialise a header and arrays.

    Parameters
    ----------
    header : mapping
        JSON values. The key ``format`` is added.
    arrays : mapping of str to ndarray
        The tensors by their stored names.

    Returns
    -------
    bytes
        A safetensors file.
    """
    header_tensor = np.frombuffer(json.dumps({"format": _FORMAT_VERSION, **header}).encode(), dtype=np.uint8)
    tensors = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    return safetensors.numpy.save({_HEADER_TENSOR: header_tensor, **tensors})


def unpack_tensors(data: bytes) -> tuple[dict[str, Any], dict[str, Floats]]:
    """Deserialise a header and arrays.

    Parameters
    ----------
    data : bytes
        A safetensors file that this module wrote.

    Returns
    -------
    header : dict
    arrays : dict of str to ndarray

    Raises
    ------
    ValueError
        If the file has another format version.
    """
    arrays = safetensors.numpy.load(data)
    header = json.loads(arrays.pop(_HEADER_TENSOR).tobytes())
    if header["format"] != _FORMAT_VERSION:
        raise ValueError(f"the model has format {header['format']}, and this release reads format {_FORMAT_VERSION}")
    return header, arrays
