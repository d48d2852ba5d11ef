"""Decode and re-encode stored records, and parse their bytes without the product's types."""

import base64
import importlib
import json
import pkgutil
import zlib
from functools import cache

import safetensors.numpy

from roadice.cluster import tables
from roadice.cluster.store.table import Table
from roadice.cluster.tables.reading_codec import from_chunk, from_rows, to_chunk, to_rows
from roadice.models.baselines.live_runner import BaselineSet
from roadice.models.inference.learnt_forecaster import SiteParameters

FORECAST_KINDS = {"forecast", "record", "evidence"}
SAFETENSORS_KINDS = {"model", "fit", "opinions", "opinion_record"}
CHUNK_HEADER_BYTES = 16


@cache
def discover_tables():
    """Return every module-level `Table` of the schema by kind."""
    modules = pkgutil.iter_modules(tables.__path__, f"{tables.__name__}.")
    values = (value for module in modules for value in vars(importlib.import_module(module.name)).values())
    return {value.kind: value for value in values if isinstance(value, Table)}


def get_base_kind(record):
    """Return `readings` for `readings/SIM01`."""
    return record.kind.partition("/")[0]


def reencode_record(record):
    """Return the bytes that the current code writes for the value that it reads from `record`."""
    kind = get_base_kind(record)
    if kind == "readings":
        return to_rows(from_rows(record.value)) if record.key == "tail" else to_chunk(from_chunk(record.value))
    if kind == "backfill":  # only the key has a meaning
        return b""
    if kind == "opinion_record":
        return BaselineSet(dict.fromkeys(["bp", "logistic", "forest", "lssvr"]), record.value).history_bytes
    table = discover_tables()["forecast" if kind in FORECAST_KINDS else kind]
    encoded = table.encode(table.decode(record.value))
    if kind == "site":  # its `part` is a nested safetensors file
        site = json.loads(encoded)
        part = SiteParameters.from_bytes(base64.b64decode(site["part"])).to_bytes()
        return json.dumps(site | {"part": base64.b64encode(part).decode()}).encode()
    return encoded


def parse_record(record):
    """Return the stored JSON keys and arrays of `record`."""
    kind, value = get_base_kind(record), record.value
    if kind in FORECAST_KINDS:
        header, _, arrays = value.partition(b"\n")
        return {"header": json.loads(header), "arrays": arrays}
    if kind in SAFETENSORS_KINDS:
        return parse_safetensors(value)
    if kind == "readings" and record.key != "tail":
        return {"header": value[:CHUNK_HEADER_BYTES], "columns": zlib.decompress(value[CHUNK_HEADER_BYTES:])}
    if kind in ("readings", "summary", "backfill"):
        return value
    parsed = json.loads(value)
    return parsed | {"part": parse_safetensors(base64.b64decode(parsed["part"]))} if kind == "site" else parsed


def parse_safetensors(data):
    arrays = safetensors.numpy.load(data)
    header = json.loads(arrays.pop("head").tobytes())
    return {
        "header": header,
        "arrays": {name: (str(array.dtype), array.shape, array.tobytes()) for name, array in arrays.items()},
    }
