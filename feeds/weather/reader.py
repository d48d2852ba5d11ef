"""Read weather files of any format into runs, with bounded memory."""

import bz2
import gzip
import re
import tempfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from roadice.feeds.errors import InputError
from roadice.feeds.limits import MB, get_max_uncompressed_bytes
from roadice.feeds.reader.file_discovery import expand_directories, find_visible_files
from roadice.feeds.weather.context import SIMULATED_SOURCE, ReadContext, WeatherOptions, WeatherReport
from roadice.feeds.weather.grib import GribReader
from roadice.feeds.weather.json_formats import QWEATHER, detect_provider, parse_json, read_open_meteo, read_qweather
from roadice.feeds.weather.netcdf import read_netcdf
from roadice.feeds.weather.table import read_forecast_table
from roadice.models.domain.arrays import HOUR
from roadice.models.domain.station import Station
from roadice.models.domain.weather import WeatherRun
from roadice.models.weather.hourly import build_hourly_run
from roadice.models.weather.raw_run import (
    MAX_LEAD_S,
    PARAMETER_LIMITS,
    Parameter,
    RawRun,
    merge_raw_runs,
    remove_unusable_values,
    set_availability,
    validate_source_name,
)
from roadice.models.weather.sampling import MAX_DISTANCE_KM, Positions

MAX_JSON_BYTES = 32 * MB
MAX_BUFFERED_BYTES = 16 * MB

_FIELD_OVERHEAD_BYTES = 400  # of a key, an array and a part
_HEAD_BYTES = 1024
_GRIB_PATTERN = re.compile(rb"GRIB...[\x01\x02]", re.DOTALL)  # a bulletin's heading may precede it
_NETCDF_SIGNATURES = (b"CDF\x01", b"CDF\x02", b"CDF\x05", b"\x89HDF")
_JSON_PATTERN = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?:\{|\[\s*\{)")
_SIMULATED_NAME_PATTERN = re.compile("simulated|模拟", re.IGNORECASE)
# Producers often give GRIB files no suffix, so only companions and partial downloads are excluded.
_EXCLUDED_SUFFIXES = (".idx", ".index", ".inv", ".md5", ".sha256", ".md", ".toml", ".part", ".tmp", ".crdownload")


def read_weather_files(
    paths: Iterable[str | Path],
    stations: Sequence[Station],
    options: WeatherOptions | None = None,
    road_positions: Positions | None = None,
) -> tuple[list[WeatherRun], WeatherReport]:
    """Read an archive into memory, for a backtest. Raise InputError if a file is unreadable, or none has a run."""
    context = ReadContext(stations, options or WeatherOptions(), road_positions)
    parts_by_run: dict[tuple[str, int], list[RawRun]] = {}
    for part in read_raw_runs(list_weather_files(paths), context):
        parts_by_run.setdefault((part.id.source, part.id.run_at), []).append(part)
    for path, reason in context.report.errors.items():
        raise InputError(f"{path}: {reason}")
    merged = [
        set_availability(merge_raw_runs(parts) if len(parts) > 1 else parts[0], None) for parts in parts_by_run.values()
    ]
    runs = [run for run in map(build_hourly_run, merged) if run]
    if not runs:
        raise InputError("; ".join(["the weather files have no air temperature at 2 m", *context.report.warnings]))
    if len(runs) < len(merged):
        context.report.add_warning(f"{len(merged) - len(runs):,} runs have no air temperature, and are not used")
    return sorted(runs, key=lambda run: run.available_at), context.report


def list_weather_files(paths: Iterable[str | Path]) -> list[Path]:
    """Return `paths`, with each directory replaced by its files. Raise InputError if a path has none."""
    return expand_directories(paths, find_weather_files, "the directory has no files")


def find_weather_files(directory: Path) -> list[Path]:
    """Return the files in `directory` and its subdirectories that may hold a forecast, sorted by path."""
    return find_visible_files(directory, lambda suffix: suffix not in _EXCLUDED_SUFFIXES)


def read_raw_runs(paths: Iterable[Path], context: ReadContext) -> Iterator[RawRun]:
    """Yield the runs in `paths`. Beyond MAX_BUFFERED_BYTES, a run may be yielded in several parts.

    A file's error goes to `context.report`. What was read before it is kept, and the other files are read.
    """
    grib_reader, implausible_counts = GribReader(context), Counter[Parameter]()
    pending: dict[tuple[str, int], list[tuple[Path, RawRun]]] = {}
    buffered_bytes = 0
    for path in paths:
        context.report.file_count += 1
        try:
            has_part = False
            for part in _read_file(path, context, grib_reader):
                part, counts = remove_unusable_values(_apply_options(part, path, context.options))
                implausible_counts += counts
                has_part = True
                pending.setdefault((part.id.source, part.id.run_at), []).append((path, part))
                buffered_bytes += (len(part.fields) + 1) * (part.latitude.nbytes + _FIELD_OVERHEAD_BYTES)
                if buffered_bytes > MAX_BUFFERED_BYTES:
                    yield from _merge_pending(pending, context.report)
                    buffered_bytes = 0
            if not has_part:
                context.report.add_warning(f"{path.name} has no field within {MAX_LEAD_S // HOUR} h of its run time")
        except (ValueError, OSError) as error:
            context.report.errors[str(path)] = getattr(error, "strerror", None) or str(error)
    yield from _merge_pending(pending, context.report)
    for parameter, count in implausible_counts.items():
        limits = PARAMETER_LIMITS[parameter]
        context.report.add_warning(
            f"{count:,} values of {parameter} are ignored, since they are outside {limits.minimum:g} to "
            f"{limits.maximum:g}. If they are not markers of missing values, state the unit"
        )


def _merge_pending(
    pending: dict[tuple[str, int], list[tuple[Path, RawRun]]], report: WeatherReport
) -> Iterator[RawRun]:
    """Yield each run of `pending`, and remove it."""
    for key in sorted(pending):
        paths, parts = zip(*pending.pop(key), strict=True)
        try:
            run = merge_raw_runs(parts)
        except ValueError as error:
            report.errors |= dict.fromkeys(map(str, paths), str(error))
        else:
            yield run


def _apply_options(part: RawRun, path: Path, options: WeatherOptions) -> RawRun:
    validate_source_name(part.id.source)
    if options.simulated or _SIMULATED_NAME_PATTERN.search(f"{path.name} {part.id.source}"):
        part = replace(part, id=replace(part.id, source=options.source or SIMULATED_SOURCE, simulated=True))
    if part.available_at is None and options.delay_s is not None:
        part = replace(part, available_at=part.id.run_at + options.delay_s)
    return part


def _read_file(path: Path, context: ReadContext, grib_reader: GribReader) -> Iterator[RawRun]:
    """Detect the format of `path` from its content, and yield its parts."""
    file_stem = Path(path.name.removesuffix(".gz").removesuffix(".bz2")).stem
    with _decompress_file(path) as content_path:
        head = _read_head(content_path)
        if not head:
            raise InputError("the file is empty")
        if head.startswith(_NETCDF_SIGNATURES):
            yield from read_netcdf(content_path, context)
        elif _GRIB_PATTERN.search(head):
            yield from grib_reader.read_file(content_path)
        elif _JSON_PATTERN.match(head):
            yield from _read_json(content_path, file_stem, int(path.stat().st_mtime), context)
        else:
            yield from read_forecast_table(content_path, file_stem, context)


def _read_json(path: Path, file_stem: str, saved_at: int, context: ReadContext) -> Iterator[RawRun]:
    if path.stat().st_size > MAX_JSON_BYTES:
        raise InputError(f"the JSON document is over the limit of {MAX_JSON_BYTES // MB} MB. Split it")
    document = parse_json(path.read_bytes())
    if (provider := detect_provider(document)) is None:
        yield from read_forecast_table(path, file_stem, context)
        return
    if provider == QWEATHER:
        parts = [read_qweather(document, context, context.get_file_position(file_stem))]
    else:
        parts = list(read_open_meteo(document, context, saved_at))
    near_parts = [
        part
        for part in parts
        if context.find_points_in_reach(part.latitude.astype(float), part.longitude.astype(float)).all()
    ]
    if not near_parts:
        raise InputError(
            f"its position ({parts[0].latitude[0]:.2f}, {parts[0].longitude[0]:.2f}) is over {MAX_DISTANCE_KM} km "
            "from the network"
        )
    yield from near_parts


def _read_head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEAD_BYTES)


@contextmanager
def _decompress_file(path: Path) -> Iterator[Path]:
    """Yield `path` or, if it is gzip or bzip2, a temporary file with its content."""
    head = _read_head(path)
    if not head.startswith((b"\x1f\x8b", b"BZh")):
        yield path
        return
    max_bytes = get_max_uncompressed_bytes(path.stat().st_size)
    with tempfile.NamedTemporaryFile(prefix="roadice-weather-") as target:
        try:
            with bz2.BZ2File(path) if head.startswith(b"BZh") else gzip.GzipFile(path) as source:
                while block := source.read(MB):
                    target.write(block)
                    if target.tell() > max_bytes:
                        raise InputError(f"the content is over {max_bytes // MB:,} MB, the limit for the file's size")
        except (EOFError, zlib.error) as error:
            raise InputError(f"the file is corrupt or truncated ({error})") from error
        target.flush()
        yield Path(target.name)
