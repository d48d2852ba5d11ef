"""Turns a layer's geometries into each road's lines in WGS 84."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import shapely

from roadice.feeds.errors import InputError, quote_headers
from roadice.feeds.roads.columns import RoadColumn, RoadLayout
from roadice.feeds.roads.coordinates import create_converter
from roadice.feeds.roads.options import RoadFileOptions
from roadice.feeds.roads.vector_files import VectorLayer
from roadice.models.domain.station import normalise_road_name
from roadice.models.domain.stretch import Direction
from roadice.models.roads.geometry import compute_path_km, to_points
from roadice.models.roads.network import RoadLine

_SIMPLIFICATION_DEG = 3e-5  # about 3 m
_PARALLEL_DISTANCE_DEG = 1e-3  # about 100 m: the two carriageways of one road are closer
_MIN_PARALLEL_SHARE = 0.8


def parse_lines(layer: VectorLayer, options: RoadFileOptions, notes: list[str]) -> Iterator[tuple[str, RoadLine]]:
    """Yield each road's lines, and append to `notes` what was left out.

    Lines that state no chainage are joined where they meet.

    Raises:
        InputError: The CRS or the road is unknown, or a feature is invalid.
    """
    layout = _resolve_layout(layer, options)
    if not (crs := options.crs or layer.crs):
        raise InputError("the file states no CRS; pass one, such as --crs EPSG:4326 or --crs GCJ-02")
    convert = create_converter(crs)
    unmeasured: dict[tuple[str, Direction], list[shapely.LineString]] = defaultdict(list)
    names: dict[str, str] = {}
    skipped: dict[str, int] = defaultdict(int)
    for number, (row, geometry) in enumerate(zip(layer.rows, layer.geometries, strict=True), 1):
        cells = layout.select_cells(row)
        # OpenStreetMap lists all the numbers of a road that several routes share.
        road = options.road or cells.get(RoadColumn.ROAD, "").partition(";")[0].strip()
        parts = [part for part in shapely.get_parts(geometry) if part.geom_type == "LineString" and part.length]
        if not (parts and road):
            skipped["have no road name" if parts else "are not lines"] += 1
            continue
        try:
            parts = [_convert_line(part, convert(shapely.get_coordinates(part)), crs) for part in parts]
            direction, name = layout.parse_direction(cells), names.setdefault(normalise_road_name(road), road)
            start_km, end_km = (
                layout.parse_chainage_km(cells, column) for column in (RoadColumn.START, RoadColumn.END)
            )
            if (start_km is None) != (end_km is None):
                raise ValueError("it has only one of start_km and end_km; give both, or neither")
            if start_km is None or end_km is None:
                unmeasured[name, direction] += parts
            else:
                yield from ((name, line) for line in _distribute_chainage(parts, direction, start_km, end_km))
        except ValueError as error:
            raise InputError(f"feature {number}: {error}") from error
    notes += [f"{count:,} features are skipped because they {reason}" for reason, count in skipped.items()]
    for (name, direction), parts in unmeasured.items():
        merged = shapely.get_parts(shapely.line_merge(shapely.MultiLineString(_remove_duplicates(parts))))
        distinct = _remove_parallel_lines(merged.tolist())
        if len(distinct) < len(merged):
            notes.append(
                f"{name}: {len(merged) - len(distinct):,} lines are skipped because they run beside a longer one"
            )
        yield from ((name, _build_line(part, direction)) for part in distinct)


def _resolve_layout(layer: VectorLayer, options: RoadFileOptions) -> RoadLayout:
    layout = RoadLayout(layer.fields, decimal_mark=".")
    options.select_road_column(layout, layer.fields)
    if RoadColumn.ROAD not in layout.indices and RoadColumn.NAME in layout.indices:
        layout.indices[RoadColumn.ROAD] = layout.indices[RoadColumn.NAME]
    if not (options.road or RoadColumn.ROAD in layout.indices):
        fields = quote_headers(layer.fields) or "none"
        raise InputError(
            f"no attribute names the road; pass --road-field FIELD or --road NAME. The attributes: {fields}"
        )
    return layout


def _convert_line(line: shapely.LineString, coordinates: np.ndarray, crs: str) -> shapely.LineString:
    if not (np.abs(coordinates) <= (180, 90)).all():
        x, y = line.coords[0][:2]
        raise ValueError(f"the line from x={x:.10g}, y={y:.10g} is not on Earth in {crs[:60]}; pass the right --crs")
    heights_m = shapely.get_coordinates(line, include_z=True)[:, 2]
    # Exporters write a height of 0, or a large negative number, where they have none.
    has_heights = heights_m.any() and (heights_m > -1000).all()
    return shapely.LineString(np.column_stack([coordinates, heights_m]) if has_heights else coordinates)


def _build_line(
    line: shapely.LineString, direction: Direction, start_km: float | None = None, end_km: float | None = None
) -> RoadLine:
    # Simplification ignores heights, so it would flatten a straight road over a hill.
    coordinates = np.array((line if line.has_z else line.simplify(_SIMPLIFICATION_DEG)).coords)
    longitudes, latitudes = map(tuple, coordinates[:, :2].round(6).T.tolist())
    has_heights = line.has_z and np.isfinite(coordinates).all()
    heights_m = tuple(coordinates[:, 2].round(1).tolist()) if has_heights else ()
    try:
        return RoadLine(latitudes, longitudes, heights_m, direction, start_km, end_km)
    except ValueError as error:
        raise InputError(str(error)) from error


def _distribute_chainage(
    parts: Sequence[shapely.LineString], direction: Direction, start_km: float, end_km: float
) -> Iterator[RoadLine]:
    """Share a feature's chainage among its parts, in proportion to the distance along them and their gaps."""
    longitudes, latitudes = shapely.get_coordinates(parts).T
    path_km = compute_path_km(to_points(latitudes, longitudes))
    chainage_km = (start_km + (end_km - start_km) * path_km / path_km[-1]).round(6)
    boundaries = shapely.get_num_coordinates(parts).cumsum()[:-1]
    for part, part_km in zip(parts, np.split(chainage_km, boundaries), strict=True):
        if len(parts) == 1 or abs(part_km[-1] - part_km[0]) >= 0.001:
            yield _build_line(part, direction, part_km.item(0), part_km.item(-1))


def _remove_duplicates(lines: Sequence[shapely.LineString]) -> list[shapely.LineString]:
    return list({line.normalize().wkb: line for line in reversed(lines)}.values())[::-1]


def _remove_parallel_lines(lines: list[shapely.LineString]) -> list[shapely.LineString]:
    """Drop an unlabelled second carriageway or a slip road, which would otherwise be taken to continue the road."""
    if len(lines) == 1:
        return lines
    lines = sorted(lines, key=lambda line: -line.length)
    tree = shapely.STRtree(lines)
    corridors: dict[int, shapely.Geometry] = {}  # of the retained lines
    for index, line in enumerate(lines):
        nearby = tree.query(line, "dwithin", _PARALLEL_DISTANCE_DEG).tolist()
        corridor = shapely.union_all([corridors[other] for other in nearby if other in corridors])
        if line.intersection(corridor).length < _MIN_PARALLEL_SHARE * line.length:
            corridors[index] = line.buffer(_PARALLEL_DISTANCE_DEG, cap_style="flat")
    return [lines[index] for index in corridors]
