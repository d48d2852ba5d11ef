"""The stored form of a forecast: a line of JSON, then its arrays as little-endian float32.

Format 1 has no ``format`` key and implies the 12-hour grid. Format 2 adds ``format`` and ``leads_min``, and is written
only for a longer horizon, so that a 12-hour forecast stays readable by every release during a rolling upgrade.
"""

from collections.abc import Sequence
from functools import lru_cache

import msgspec
import numpy as np
from msgspec import UNSET, UnsetType

from roadice.models.domain.arrays import Floats
from roadice.models.domain.horizon import DEFAULT_HORIZON, Horizon
from roadice.models.domain.readings import Precipitation, Quantity, SurfaceState
from roadice.models.domain.risk_level import Level
from roadice.models.domain.station import Fault

_LATEST_FORMAT = 2


class StoredConditions(msgspec.Struct):
    """The header's ``conditions``. The field names are the stored keys, and must not be renamed."""

    surface_temp_c: float | None = None
    surface_state: SurfaceState | None = None
    air_temp_c: float | None = None
    dew_point_c: float | None = None
    precipitation: Precipitation | None = None


class StoredForecastHeader(msgspec.Struct):
    """The JSON line. The field names are the stored keys, and must not be renamed. A new key needs a default."""

    station_id: str
    issued_at: int
    observed_at: int | None
    model_version: int
    basis: str
    conditions: StoredConditions
    surface_now_c: float | None
    estimated: bool = False
    ice_derived: bool = False
    cause: str | None = None
    sensors_out: tuple[tuple[Quantity, Fault], ...] = ()
    raw_chance: tuple[float, ...] = ()
    min_level: Level = Level.CLEAR
    rule: str | None = None
    format: int | UnsetType = UNSET
    leads_min: tuple[int, ...] | UnsetType = UNSET
    weather_run: tuple[str, int, bool] | UnsetType = UNSET  # source, run time, and whether it is simulated
    hourly: bytes | UnsetType = UNSET


_decode_header = msgspec.json.Decoder(StoredForecastHeader).decode
_get_horizon = lru_cache(maxsize=8)(Horizon)  # a fleet's forecasts share a few horizons


def encode_forecast(header: StoredForecastHeader, horizon: Horizon, arrays: Sequence[Floats]) -> bytes:
    """Encode a forecast in the earliest format that can hold it.

    Parameters
    ----------
    header : StoredForecastHeader
        Without ``format`` and ``leads_min``.
    horizon : Horizon
    arrays : sequence of ndarray, each of shape (row, lead)

    Returns
    -------
    bytes

    Raises
    ------
    ValueError
        If the arrays do not have one column for each lead of `horizon`.
    """
    rows = np.concatenate(arrays, dtype="<f4")
    if rows.shape[1] != len(horizon):
        raise ValueError(f"the forecast's arrays have {rows.shape[1]} leads, but its horizon has {len(horizon)}")
    if horizon.leads_min != DEFAULT_HORIZON.leads_min:
        header = msgspec.structs.replace(header, format=_LATEST_FORMAT, leads_min=horizon.leads_min)
    return msgspec.json.encode(header) + b"\n" + rows.tobytes()


def decode_forecast(data: bytes) -> tuple[StoredForecastHeader, Horizon, Floats]:
    """Decode a forecast of any format up to this release's.

    Parameters
    ----------
    data : bytes

    Returns
    -------
    header : StoredForecastHeader
    horizon : Horizon
    rows : ndarray, shape (row, lead)
        The encoded arrays, concatenated. A read-only view.

    Raises
    ------
    ValueError
        If the data is malformed, or has a later format.
    """
    line, _, body = data.partition(b"\n")
    header = _decode_header(line)
    if header.format is not UNSET and header.format > _LATEST_FORMAT:
        raise ValueError(f"the forecast has format {header.format}, and this release reads up to {_LATEST_FORMAT}")
    horizon = DEFAULT_HORIZON if header.leads_min is UNSET else _get_horizon(header.leads_min)
    return header, horizon, np.frombuffer(body, dtype="<f4").reshape(-1, len(horizon))
