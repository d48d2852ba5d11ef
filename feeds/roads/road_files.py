"""Reads road files of any supported format into one record for each road."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from roadice.feeds.errors import InputError, add_path_to_errors
from roadice.feeds.roads.feature_table import read_features
from roadice.feeds.roads.lines import parse_lines
from roadice.feeds.roads.options import RoadFileOptions
from roadice.feeds.roads.vector_files import read_vector_layers
from roadice.models.domain.station import normalise_road_name
from roadice.models.roads.network import Road, RoadFeature, RoadLine

MAX_RECORD_COUNT = 200_000  # lines and table rows
MAX_VERTEX_COUNT = 1_000_000  # so that an import fits one gRPC message
_SHAPEFILE_SIDECAR_SUFFIXES = {".dbf", ".shx", ".prj", ".cpg", ".qix", ".sbn", ".sbx", ".qmd"}


@dataclass(frozen=True)
class RoadFiles:
    """The content of some files, and what the user should know about how they were read."""

    roads: list[Road]
    notes: list[str]


def read_road_files(paths: Sequence[Path], options: RoadFileOptions) -> RoadFiles:
    """Read lines and tables, and combine the spellings of each road. Raise InputError if any part is invalid."""
    names: dict[str, str] = {}
    records: dict[str, dict[RoadLine | RoadFeature, None]] = defaultdict(dict)
    notes: list[str] = []
    record_count = vertex_count = 0
    for path in paths:
        if path.suffix.lower() in _SHAPEFILE_SIDECAR_SUFFIXES:
            continue
        file_notes: list[str] = []
        previous_count = record_count
        with add_path_to_errors(path):
            for name, record in _read_file(path, options, file_notes):
                records[names.setdefault(normalise_road_name(name), name)][record] = None
                record_count += 1
                vertex_count += len(record.latitudes) if isinstance(record, RoadLine) else 0
                if record_count > MAX_RECORD_COUNT or vertex_count > MAX_VERTEX_COUNT:
                    limits = f"{MAX_RECORD_COUNT:,} lines and rows, and {MAX_VERTEX_COUNT:,} vertices"
                    raise InputError(f"one import may have {limits}. Import the roads in groups")
            if record_count == previous_count:
                raise InputError("; ".join(["the file contains no road lines or rows", *file_notes]))
        notes += [f"{path}: {note}" for note in dict.fromkeys(file_notes)]
    if not records:
        raise InputError("the files are only parts of a shapefile; pass its .shp file")
    try:
        return RoadFiles([_build_road(name, list(items)) for name, items in records.items()], notes)
    except ValueError as error:
        raise InputError(str(error)) from error


def _build_road(name: str, records: Sequence[RoadLine | RoadFeature]) -> Road:
    lines = tuple(record for record in records if isinstance(record, RoadLine))
    return Road(name, lines, tuple(record for record in records if isinstance(record, RoadFeature)))


def _read_file(path: Path, options: RoadFileOptions, notes: list[str]) -> Iterator[tuple[str, RoadLine | RoadFeature]]:
    layers = read_vector_layers(path, options)
    if layers is None:
        yield from read_features(path, options, notes)
    for layer in layers or ():
        yield from parse_lines(layer, options, notes)
