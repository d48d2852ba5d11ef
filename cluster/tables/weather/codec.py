"""The stored form of a raw weather run: quantised fields, delta-coded over time and compressed."""

import json
import zlib

import numpy as np

from roadice.models.domain.weather import WeatherRunId
from roadice.models.weather.raw_run import PARAMETER_LIMITS, FieldKey, Parameter, RawRun

_MISSING = np.iinfo(np.int32).min
_COORDINATE_ROW_COUNT = 3
_WORD_BYTES = 4


def encode_raw_run(run: RawRun) -> bytes:
    """Compress a line of JSON, then 32-bit words [coordinate or field, point] with their bytes transposed."""
    keys = sorted(run.fields)
    resolutions = [PARAMETER_LIMITS[key.parameter].resolution for key in keys]
    header = {
        "source": run.id.source,
        "run_at": run.id.run_at,
        "simulated": run.id.simulated,
        "available_at": run.available_at,
        "fields": [(*key, resolution) for key, resolution in zip(keys, resolutions, strict=True)],
    }
    words = np.empty((_COORDINATE_ROW_COUNT + len(keys), len(run.latitude)), dtype="<i4")
    words[:_COORDINATE_ROW_COUNT] = np.array([run.latitude, run.longitude, run.elevation_m], dtype="<f4").view("<i4")
    levels = words[_COORDINATE_ROW_COUNT:]
    for row, key, resolution in zip(levels, keys, resolutions, strict=True):
        scaled = np.rint(run.fields[key].astype(np.float64) / resolution)
        row[:] = np.where(np.isnan(scaled), _MISSING, scaled)
    levels[1:] = np.diff(levels, axis=0)  # an overflow wraps around, and the decoder's sum wraps back
    planes = words.view(np.uint8).reshape(-1, _WORD_BYTES).T
    return zlib.compress(json.dumps(header).encode() + b"\n" + planes.tobytes(), level=1)


def decode_raw_run(data: bytes) -> RawRun:
    """Invert `encode_raw_run`."""
    header_line, _, body = zlib.decompress(data).partition(b"\n")
    header = json.loads(header_line)
    planes = np.frombuffer(body, dtype=np.uint8).reshape(_WORD_BYTES, -1)
    words = planes.T.copy().view("<i4").reshape(_COORDINATE_ROW_COUNT + len(header["fields"]), -1)
    latitude, longitude, elevation_m = words[:_COORDINATE_ROW_COUNT].view("<f4").copy()
    levels = words[_COORDINATE_ROW_COUNT:].cumsum(axis=0, dtype=np.int32)
    fields = {
        FieldKey(Parameter(name), start, end): np.where(row == _MISSING, np.nan, row * resolution).astype(np.float32)
        for (name, start, end, resolution), row in zip(header["fields"], levels, strict=True)
    }
    run_id = WeatherRunId(header["source"], header["run_at"], header["simulated"])
    return RawRun(run_id, header["available_at"], latitude, longitude, elevation_m, fields)
