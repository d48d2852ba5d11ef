"""Read GRIB editions 1 and 2 with ecCodes, one message at a time."""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from roadice.feeds.errors import InputError
from roadice.feeds.formats.libraries import import_reader_library
from roadice.feeds.parsing.units import Unit
from roadice.feeds.weather.context import ReadContext
from roadice.feeds.weather.grib_parameters import (
    SNOW_FRACTIONS_BY_TYPE,
    STANDARD_GRAVITY_M_S2,
    GribParameter,
    identify_message,
)
from roadice.feeds.weather.grib_signature import Signatures, build_signatures
from roadice.feeds.weather.grid import GridSampler, build_grid_sampler, check_grid_size
from roadice.feeds.weather.units import convert_field, find_parameter_unit, is_total
from roadice.models.domain.arrays import MINUTE, Doubles
from roadice.models.domain.weather import WeatherRunId
from roadice.models.weather.raw_run import FieldKey, Parameter, RawRun, is_lead_kept

_MISSING_VALUE = 1e30  # ecCodes' default, 9999, is a plausible amount of radiation
_REGULAR_GRIDS = ("regular_ll", "regular_gg")
_OTHER_GRIDS = ("reduced_gg", "reduced_ll", "rotated_ll", "rotated_gg", "lambert", "polar_stereographic", "mercator")
_STEP_TYPES = ("instant", "accum", "avg")
# Deterministic forecasts and ensemble members, at a time or over a period. The rest are probabilities and the like.
_PRODUCT_TEMPLATES = (0, 1, 8, 11)
_PROCESS_ALIASES = {("kwbc", 81): 96}  # GFS labels its first step as an analysis
_BATCH_MESSAGE_COUNT = 32
_MAX_CACHED_GRIDS = 8
_MAX_CACHED_SIGNATURES = 1024
_MAX_LISTED_FIELDS = 8


class _Field(NamedTuple):
    """The keys that the messages of one signature share."""

    parameter: GribParameter
    unit_name: str
    unit: Unit | None  # None if `unit_name` is unknown, and for the terrain
    step_type: str
    template: int  # of the product definition; 0 in GRIB 1
    member_number: int  # 0 for a deterministic forecast or the control member
    source_name: str
    grid_digest: str


class _Sample(NamedTuple):
    """A message's values [point, corner] around the sampler's points, as ecCodes decoded them."""

    field: _Field
    run_id: WeatherRunId
    start: int
    end: int
    sampler: GridSampler
    node_values: Doubles


class GribReader:
    """Reads files, locating the network once for each distinct grid."""

    def __init__(self, context: ReadContext) -> None:
        self._context = context
        self._samplers: dict[str, GridSampler] = {}  # by the digest of the grid section
        self._fields: dict[tuple[bytes, ...], _Field] = {}  # by the signature of the field
        self._times: dict[tuple[str, tuple[bytes, ...]], tuple[int, int, int]] = {}  # by step type and signature

    def read_file(self, path: Path) -> Iterator[RawRun]:
        """Yield one part for each message that holds a weather parameter."""
        # Alternating between ecCodes and NumPy for each message would evict both from the processor's cache.
        samples: list[_Sample] = []
        try:
            for sample in self._sample_messages(path):
                samples.append(sample)
                if len(samples) == _BATCH_MESSAGE_COUNT:
                    yield from map(_build_part, samples)
                    samples.clear()
        except InputError:
            yield from map(_build_part, samples)  # the messages before a corrupt one are kept
            raise
        yield from map(_build_part, samples)

    def _sample_messages(self, path: Path) -> Iterator[_Sample]:
        codes = import_reader_library("eccodes", "GRIB")
        # Without this, the second field of a message, such as GFS's 10v, is silently lost.
        codes.codes_grib_multi_support_on()
        message_count, has_parameter, other_fields = 0, False, dict[str, None]()
        with path.open("rb") as file:
            try:
                while (handle := codes.codes_grib_new_from_file(file)) is not None:
                    try:
                        get_key = partial(codes.codes_get, handle)
                        signatures = build_signatures(codes.codes_get_message(handle))
                        if field := self._get_field(codes, handle, signatures):
                            has_parameter = True
                            yield from self._read_message(codes, handle, field, signatures)
                        elif not has_parameter and len(other_fields) < _MAX_LISTED_FIELDS:
                            other_fields[f"{get_key('shortName')} ({get_key('typeOfLevel')})"] = None
                    finally:
                        codes.codes_release(handle)
                    message_count += 1
            except codes.CodesInternalError as error:
                raise InputError(f"GRIB message {message_count + 1} is corrupt or truncated ({error})") from error
            finally:
                codes.codes_grib_multi_support_reset_file(file)
        if not message_count:
            raise InputError("GRIB message 1 is corrupt or truncated")
        if not has_parameter:
            raise InputError(
                "no message holds 2 m temperature or humidity, 10 m wind, total cloud, precipitation or downward "
                f"radiation. The first are: {', '.join(other_fields)}"
            )

    def _get_field(self, codes: Any, handle: int, signatures: Signatures) -> _Field | None:
        """Return what a message holds, or None if it is no weather parameter."""
        if field := self._fields.get(signatures.field):
            return field
        field = _describe_field(codes, handle)  # None is not cached: a local name may depend on a period's length
        return field and _cache_value(self._fields, signatures.field, field, _MAX_CACHED_SIGNATURES)

    def _read_message(self, codes: Any, handle: int, field: _Field, signatures: Signatures) -> Iterator[_Sample]:
        if field.step_type not in _STEP_TYPES or field.template not in _PRODUCT_TEMPLATES:
            return
        if field.member_number:
            self._context.report.add_warning("of an ensemble, only the control member (number 0) is read")
            return
        times_key = field.step_type, signatures.times
        run_at, start, end = self._times.get(times_key) or _cache_value(
            self._times, times_key, _read_times(codes, handle, field.step_type), _MAX_CACHED_SIGNATURES
        )
        if not is_lead_kept(end - run_at):
            return
        sampler = self._samplers.get(field.grid_digest)
        if sampler is None:
            sampler = build_grid_sampler(*_read_coordinates(codes, handle), self._context)
            _cache_value(self._samplers, field.grid_digest, sampler, _MAX_CACHED_GRIDS)
        if field.unit is None and field.parameter.target != "terrain":
            name = codes.codes_get(handle, "shortName")
            self._context.report.add_warning(f"{name} is not read: its unit {field.unit_name!r} is unknown")
            return
        holds_total = field.unit is not None and is_total(field.unit)
        if holds_total and start == end:  # ECMWF's GRIB 1 labels a running total as instantaneous
            start = run_at
        if start < end or (start == end and not holds_total):
            run_id = self._context.build_run_id(field.source_name, run_at)
            yield _Sample(field, run_id, start, end, sampler, _decode_nodes(codes, handle, sampler))


def _build_part(sample: _Sample) -> RawRun:
    field, run_id, start, end, sampler, node_values = sample
    target, points = field.parameter.target, (sampler.latitude, sampler.longitude)
    node_values[node_values == _MISSING_VALUE] = np.nan
    if target is Parameter.SNOW_FRACTION:
        conditions = [node_values == code for code in SNOW_FRACTIONS_BY_TYPE]
        node_values = np.select(conditions, list(SNOW_FRACTIONS_BY_TYPE.values()), np.nan)
    values = sampler.interpolate_nodes(node_values)
    if target == "terrain":
        height_m = values / (STANDARD_GRAVITY_M_S2 if "s**-2" in field.parameter.unit else 1)
        return RawRun(run_id, None, *points, height_m.astype(np.float32), {})
    assert field.unit
    key = FieldKey(target, start, end)
    return RawRun(run_id, None, *points, sampler.unknown_elevation_m, {key: convert_field(key, field.unit, values)})


def _cache_value[K, V](cache: dict[K, V], key: K, value: V, capacity: int) -> V:
    """Store and return `value`. A cache that has `capacity` entries is emptied first."""
    if len(cache) >= capacity:
        cache.clear()
    cache[key] = value
    return value


def _read_times(codes: Any, handle: int, step_type: str) -> tuple[int, int, int]:
    """Return the run time, and the start and the end of the message's period, in seconds since 1970."""
    get_number = partial(codes.codes_get_long, handle)
    run_at = _parse_time(get_number("dataDate"), get_number("dataTime"))
    end = _parse_time(get_number("validityDate"), get_number("validityTime"))
    if step_type == "instant" or not is_lead_kept(end - run_at):  # a long lead may overflow when counted in minutes
        return run_at, end, end
    if get_number("startStep") == 0:  # a running total needs no conversion of units, which is slow
        return run_at, run_at, end
    codes.codes_set(handle, "stepUnits", "m")
    return run_at, run_at + get_number("startStep") * MINUTE, end


def _describe_field(codes: Any, handle: int) -> _Field | None:
    get_key = partial(codes.codes_get, handle)
    if (parameter := identify_message(get_key)) is None:
        return None
    step_type = get_key("stepType")
    unit_name = parameter.total_unit if step_type == "accum" and parameter.total_unit else parameter.unit
    return _Field(
        parameter,
        unit_name,
        None if parameter.target == "terrain" else find_parameter_unit(parameter.target, unit_name),
        step_type,
        get_key("productDefinitionTemplateNumber") if get_key("edition") == 2 else 0,
        get_key("perturbationNumber") if codes.codes_is_defined(handle, "perturbationNumber") else 0,
        _get_source_name(get_key),
        get_key("md5GridSection"),
    )


def _read_coordinates(codes: Any, handle: int) -> tuple[Doubles, Doubles]:
    """Return the nodes' latitudes and longitudes: as axes for a regular grid, and otherwise one pair for each node."""
    get_key = partial(codes.codes_get, handle)
    grid_type = get_key("gridType")
    if grid_type not in _REGULAR_GRIDS + _OTHER_GRIDS:
        raise InputError(
            f"the grid type {grid_type} is not supported. Use the producer's latitude-longitude product, "
            "or regrid it, for example with `cdo remapnn`"
        )
    check_grid_size(get_key("numberOfDataPoints"))
    latitude, longitude = (codes.codes_get_array(handle, key) for key in ("latitudes", "longitudes"))
    if grid_type in _REGULAR_GRIDS:
        shape = get_key("Nj"), get_key("Ni")
        rows, columns = latitude.reshape(shape), longitude.reshape(shape)
        if (rows[:2] == rows[:2, :1]).all() and (columns[:2] == columns[:1]).all():  # it is scanned row by row
            return rows[:, :1], columns[:1]
    return latitude, longitude


def _decode_nodes(codes: Any, handle: int, sampler: GridSampler) -> Doubles:
    """Return the values [point, corner] around the sampler's points."""
    codes.codes_set(handle, "missingValue", _MISSING_VALUE)
    values = codes.codes_get_values(handle)
    if len(values) <= sampler.max_node_index:
        raise InputError(f"a GRIB message is corrupt: it has {len(values):,} values, fewer than its grid has nodes")
    node_values: Doubles = values.take(sampler.node_indices)
    return node_values


def _get_source_name(get_key: Callable[[str], Any]) -> str:
    """Return the centre and the number of its model, such as kwbc-96 for NCEP's GFS."""
    centre, process = get_key("centre"), get_key("generatingProcessIdentifier")
    # ECMWF's number changes with each upgrade of the same model.
    return centre if centre == "ecmf" else f"{centre}-{_PROCESS_ALIASES.get((centre, process), process)}"


def _parse_time(date_number: int, time_number: int) -> int:
    """Convert YYYYMMDD and HHMM to seconds since 1970."""
    year, month_and_day = divmod(date_number, 10_000)
    try:
        return int(datetime(year, *divmod(month_and_day, 100), *divmod(time_number, 100), tzinfo=UTC).timestamp())
    except ValueError:
        raise InputError(f"a GRIB message has the invalid time {date_number} {time_number:04}") from None
