"""Read station observations from NetCDF: the records of MADIS, or a CF time series by station and time."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from roadice.feeds.errors import InputError, quote_headers
from roadice.feeds.formats.libraries import NETCDF_LOCK, import_reader_library
from roadice.feeds.formats.text_table import TextTable
from roadice.feeds.limits import MAX_NETCDF_ROWS, TABLE_ROWS
from roadice.feeds.parsing.code_lists import PRECIP_WORDS, rank_hazard
from roadice.feeds.parsing.text import normalise_key
from roadice.feeds.schema.column_roles import ColumnRole
from roadice.feeds.schema.header_patterns import match_header
from roadice.feeds.schema.mapping import COLUMN_TARGETS, ColumnTarget, ImportMapping
from roadice.models.domain.arrays import DAY, Indices
from roadice.models.domain.readings import Quantity

NETCDF_SIGNATURES = (b"CDF\x01", b"CDF\x02", b"CDF\x05", b"\x89HDF")

# The header for each MADIS variable, CF standard name or CF role that is not itself a known header.
_HEADERS = {
    "temperature": "air temperature",
    "roadSubsurfaceTemp1": "subsurface temperature",
    "roadLiquidFreezeTemp1": "freezing point",
    "roadLiquidChemPercent1": "salinity",
    **{f"roadLiquidDepth{number}": f"water film {number}" for number in range(1, 5)},
    "timeseries_id": "station id",
    "wind_from_direction": "wind direction",
    "wind_speed_of_gust": "gust",
    "visibility_in_air": "visibility",
}
_SKIPPED_VARIABLES = ("stationType", "soilTemperature", "waterLevel", "precipIntensity")  # not as MADIS means them
_ROLES = (
    *(ColumnRole.STATION, ColumnRole.TIME, ColumnRole.NAME),
    *(ColumnRole.LATITUDE, ColumnRole.LONGITUDE, ColumnRole.HEIGHT_M),
)
_FAILED_DESCRIPTORS = ("X", "Q", "B")  # MADIS quality control: rejected, questioned and subjectively bad
_MAX_TEXT_BYTES = 1000
_CODE_ATTRIBUTE_PATTERN = re.compile(r"value(\d+)")

type _Column = tuple[str, Any]  # a header and a variable


def read_netcdf_observations(content: bytes, mapping: ImportMapping) -> Iterator[TextTable]:
    """Yield the observations in `content`. If some stations have a road sensor, the others are skipped."""
    netcdf = import_reader_library("netCDF4", "NetCDF")
    try:
        # Reading past the end of a buffer is an error, whereas a truncated file would read as zeros.
        with NETCDF_LOCK, netcdf.Dataset("observations", memory=content) as dataset:
            dataset.set_auto_chartostring(False)
            table = _read_table(dataset, mapping)
    except InputError:
        raise
    except (OSError, RuntimeError, ValueError, IndexError, TypeError, OverflowError, pa.ArrowException) as error:
        raise InputError(f"the NetCDF file is corrupt or truncated ({error})") from error
    for start in range(0, len(table), TABLE_ROWS):
        yield replace(
            table, columns=[column[start : start + TABLE_ROWS] for column in table.columns], first_line=start + 1
        )


def _read_table(dataset: Any, mapping: ImportMapping) -> TextTable:
    columns_by_target = _identify_variables(dataset, mapping)
    dimensions = _find_row_dimensions(dataset, columns_by_target)
    shape = tuple(len(dataset.dimensions[name]) for name in dimensions)
    if math.prod(shape) > MAX_NETCDF_ROWS:
        raise InputError(f"the NetCDF file has {math.prod(shape):,} records; the limit is {MAX_NETCDF_ROWS:,}")
    indices = dict(zip(dimensions, np.indices(shape).reshape(len(shape), -1), strict=True))
    headers, units, columns, road_columns, skipped_names = [], [], [], [], []
    for target, target_columns in columns_by_target.items():
        for header, variable in target_columns:
            if (column := _read_column(variable, target, indices)) is None:
                skipped_names.append(variable.name)
                continue
            headers.append(header)
            units.append(str(getattr(variable, "units", "")).replace("degree_", "deg").replace("degrees_", "deg"))
            columns.append(column)
            if target in (Quantity.SURFACE_TEMP_C, Quantity.SURFACE_STATE):
                road_columns.append(column)
            descriptors = dataset.variables.get(f"{variable.name}DD")
            if descriptors is not None and (flags := _read_column(descriptors, ColumnRole.QUALITY, indices)):
                headers.append(f"{header} quality")
                units.append("")
                columns.append(pc.if_else(pc.is_in(flags, pa.array(_FAILED_DESCRIPTORS)), "fault", ""))
    notes = [f"variables with other dimensions are not read: {quote_headers(skipped_names)}"] if skipped_names else []
    station_ids = columns[headers.index(columns_by_target[ColumnRole.STATION][0][0])]
    road_ids = [station_ids.filter(pc.invert(pc.is_in(column, pa.array(["", "No report"])))) for column in road_columns]
    if any(map(len, road_ids)):
        is_road_station = pc.is_in(station_ids, pa.concat_arrays(road_ids).unique())
        if is_road_station.false_count:
            notes.append("stations with no road temperature or state in the file are skipped")
            columns = [column.filter(is_road_station) for column in columns]
    return TextTable(tuple(headers), columns, tuple(units), row_label="record", notes=tuple(notes))


def _identify_variables(dataset: Any, mapping: ImportMapping) -> dict[ColumnTarget, list[_Column]]:
    """Return the variables of each quantity, and the best one of each role."""
    mapped_targets = {normalise_key(column.column): COLUMN_TARGETS[key] for key, column in mapping.columns.items()}
    ranked: list[tuple[int, ColumnTarget, _Column]] = []
    for name, variable in dataset.variables.items():
        if (target := mapped_targets.get(normalise_key(name))) is not None:
            ranked.append((-1, target, (name, variable)))
        elif name not in _SKIPPED_VARIABLES:
            names = (str(getattr(variable, key, "")) for key in ("cf_role", "standard_name", "name"))
            matches = ((header, match_header(header)) for header in (_HEADERS.get(key, key) for key in names))
            header, match = next((item for item in matches if item[1]), ("", None))
            if match and (isinstance(match.target, Quantity) or match.target in _ROLES):
                ranked.append((match.rank, match.target, (header, variable)))
    columns: dict[ColumnTarget, list[_Column]] = {}
    for _, target, column in sorted(ranked, key=lambda item: item[0]):
        if isinstance(target, Quantity) or target not in columns:
            columns.setdefault(target, []).append(column)
    if ColumnRole.STATION not in columns and ColumnRole.NAME in columns:
        columns[ColumnRole.STATION] = columns.pop(ColumnRole.NAME)
    return columns


def _get_dimensions(variable: Any) -> tuple[str, ...]:
    """Return the dimensions of `variable`, without that of the characters of a string."""
    dimensions: tuple[str, ...] = variable.dimensions
    return dimensions[:-1] if variable.dtype == "S1" and not variable.name.endswith("DD") else dimensions


def _find_row_dimensions(dataset: Any, columns: dict[ColumnTarget, list[_Column]]) -> tuple[str, ...]:
    """Return the dimensions whose every combination is one observation."""
    if {ColumnRole.STATION, ColumnRole.TIME} <= columns.keys():
        station, time = columns[ColumnRole.STATION][0][1], columns[ColumnRole.TIME][0][1]
        dimensions = tuple(dict.fromkeys((*_get_dimensions(station), *time.dimensions)))
        measured = (column[1] for target in columns if isinstance(target, Quantity) for column in columns[target])
        if dimensions and any(set(variable.dimensions) == set(dimensions) for variable in measured):
            return dimensions
    raise InputError(
        "NetCDF observations need a station id, a time, and measurements by record or by station and time, but the "
        f"variables are {quote_headers(list(dataset.variables))}. A forecast is read by `roadice weather import`"
    )


def _read_column(variable: Any, target: ColumnTarget, indices: dict[str, Indices]) -> pa.Array | None:
    """Return the text of `variable` for each row, or None if its dimensions do not fit. `indices` is by dimension."""
    dimensions = _get_dimensions(variable)
    has_sensor_axis = target is Quantity.PRECIP_TYPE and len(dimensions) == len(indices) + 1
    dimensions = dimensions[:-1] if has_sensor_axis else dimensions
    has_row_dimensions = (
        indices.keys() == set(dimensions) if isinstance(target, Quantity) else indices.keys() >= set(dimensions)
    )
    if not has_row_dimensions or math.prod(variable.shape[len(dimensions) :]) > _MAX_TEXT_BYTES:
        return None
    shape, values = variable.shape[: len(dimensions)], np.ma.asarray(variable[...])
    if variable.dtype == "S1":
        strings = np.ascontiguousarray(values.filled(b"").reshape(math.prod(shape), -1 if values.size else 1))
        cells = strings.view(f"S{strings.shape[1]}").ravel().tolist()
        column = pa.array([cell.partition(b"\0")[0].decode(errors="replace").strip() for cell in cells], pa.string())
    elif words := _get_code_words(variable):
        column = _decode_words(values.reshape(math.prod(shape), -1 if values.size else 1), words)
    elif target is ColumnRole.TIME and variable.dtype is not str:
        column = _format_times(variable, values.ravel())
    else:
        column = pa.array(values.data.ravel(), mask=np.ma.getmaskarray(values).ravel()).cast(pa.string()).fill_null("")
    if not dimensions:
        return pa.repeat(column[0], len(next(iter(indices.values()))))
    return column.take(np.ravel_multi_index([indices[name] for name in dimensions], shape))


def _get_code_words(variable: Any) -> dict[int, str]:
    """Return the meaning of each code, from the attributes value0, value1 and so on (MADIS) or flag_meanings (CF)."""
    matches = filter(None, map(_CODE_ATTRIBUTE_PATTERN.fullmatch, variable.ncattrs()))
    codes = np.atleast_1d(getattr(variable, "flag_values", ())).tolist()
    words = dict(zip(codes, str(getattr(variable, "flag_meanings", "")).split(), strict=False))
    return words | {int(match[1]): str(variable.getncattr(match[0])) for match in matches}


def _decode_words(codes: np.ma.MaskedArray[Any, Any], words: dict[int, str]) -> pa.Array:
    """Return the word for each row of `codes` [row, sensor]. The most hazardous precipitation type wins."""

    def rank_word(word: str) -> int:
        precip_type = PRECIP_WORDS.get(normalise_key(word))
        # An unknown word outranks "no precipitation".
        return 1 if precip_type is None else 2 * rank_hazard(precip_type)

    rows = ([words.get(code, f"code {code}") for code in row if code is not None] for row in codes.tolist())
    return pa.array([max(row, key=rank_word, default="") for row in rows], pa.string())


def _format_times(variable: Any, values: NDArray[Any]) -> pa.Array:
    """Convert numbers in units such as "seconds since 1970-1-1 00:00:00.0", which are UTC, to ISO 8601."""
    netcdf = import_reader_library("netCDF4", "NetCDF")
    origin, next_step = netcdf.num2date(
        [0, 1],
        getattr(variable, "units", ""),
        getattr(variable, "calendar", "standard"),
        only_use_cftime_datetimes=False,
        only_use_python_datetimes=True,
    )
    offsets_s = np.ma.filled(values.astype(np.float64), np.nan) * (next_step - origin).total_seconds()
    is_valid = np.abs(offsets_s) < 1_000_000 * DAY
    times = np.datetime64(origin, "s") + np.where(is_valid, offsets_s, 0).round().astype("timedelta64[s]")
    return pa.array(np.where(is_valid, np.datetime_as_string(times, timezone="UTC"), ""), pa.string())
