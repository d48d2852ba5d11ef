"""Reads a table of bridges, tunnels, cold spots, survey offsets or depots by chainage."""

import io
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import cast

from roadice.feeds.errors import InputError, quote_headers, quote_value
from roadice.feeds.formats.detection import SAMPLE_BYTES, read_tables
from roadice.feeds.formats.text_table import TextTable
from roadice.feeds.parsing.numbers import detect_decimal_mark
from roadice.feeds.parsing.text import normalise_key
from roadice.feeds.roads.columns import KNOWN_HEADERS, RoadColumn, RoadLayout
from roadice.feeds.roads.options import RoadFileOptions
from roadice.feeds.schema.mapping import ColumnMapping, load_mapping
from roadice.models.roads.network import FeatureKind, RoadFeature

_KIND_WORDS = {
    word: kind
    for kind, words in {
        FeatureKind.BRIDGE: "bridge viaduct overpass flyover 桥梁 桥 特大桥 大桥 中桥 小桥 高架桥 高架",
        FeatureKind.TUNNEL: "tunnel 隧道 特长隧道 长隧道 中隧道 短隧道",
        FeatureKind.PORTAL: "portal tunnelportal 洞口 隧道口 隧道洞口 隧道进口 隧道入口 隧道出口",
        FeatureKind.COLD_SPOT: "coldspot frosthollow 冷点 易结冰路段 易结冰点 背阴路段",
        FeatureKind.OFFSET: "offset survey thermalsurvey 温差 热谱 热谱地图",
        FeatureKind.DEPOT: "depot 工区 养护工区 养护站 道班",
        FeatureKind.PROFILE: "profile 断面",
    }.items()
    for word in words.split()
}
_KINDS_BY_COLUMN = {  # without a stated kind, the first column that has a value decides
    RoadColumn.BRIDGE_NAME: FeatureKind.BRIDGE,
    RoadColumn.TUNNEL_NAME: FeatureKind.TUNNEL,
    RoadColumn.DEPOT: FeatureKind.DEPOT,
    RoadColumn.OFFSET: FeatureKind.OFFSET,
}
_HEADER_HINT = "a road table needs the columns road and either chainage, or start_km and end_km"


def read_features(path: Path, options: RoadFileOptions, notes: list[str]) -> Iterator[tuple[str, RoadFeature]]:
    """Yield the road and the feature of each row, and append to `notes` what the user should know.

    Raises:
        InputError: A row is invalid, or a column is missing.
    """
    # The header row is recognised by the columns that a mapping names.
    columns = {header: ColumnMapping(column=header) for header in KNOWN_HEADERS}
    mapping = load_mapping(None, encoding=options.encoding).model_copy(update={"columns": columns})
    with path.open("rb", buffering=SAMPLE_BYTES) as file:
        try:
            for table in read_tables(cast(io.BufferedReader, file), path.stat().st_size, mapping):
                notes += table.notes
                if len(table):
                    yield from _parse_table(table, options, notes)
        except InputError as error:
            # The hint of the shared reader concerns readings.
            message, hint, _ = str(error).partition("Name the columns in a mapping")
            raise InputError(message + _HEADER_HINT.capitalize() if hint else message) from error


def _parse_table(table: TextTable, options: RoadFileOptions, notes: list[str]) -> Iterator[tuple[str, RoadFeature]]:
    layout = RoadLayout(table.headers, table.units)
    # A spreadsheet keeps a column with K12+300 as text, so the decimal mark of a chainage need not be its own.
    columns = [table.columns[layout.indices[column]] for column in reversed(RoadColumn) if column in layout.indices]
    layout.decimal_mark = detect_decimal_mark(columns)
    options.select_road_column(layout, table.headers)
    has_road = options.road or RoadColumn.ROAD in layout.indices
    if not (has_road and layout.indices.keys() & {RoadColumn.START, RoadColumn.CENTRE}):
        raise InputError(f"{_HEADER_HINT}, but has {quote_headers(table.headers)}. --road names one road for all rows")
    if ignored := [name for index, name in enumerate(table.headers) if name and index not in layout.indices.values()]:
        notes.append(f"these columns are not used: {quote_headers(ignored)}")
    rows = list(zip(*(column.to_pylist() for column in table.columns), strict=True))
    for index in table.find_data_rows().tolist():
        cells = layout.select_cells(rows[index])
        try:
            if index in table.malformed_rows:
                raise ValueError(table.malformed_rows[index])
            if not (road := options.road or cells.get(RoadColumn.ROAD)):
                raise ValueError("the road is empty")
            yield road, _parse_feature(cells, layout, options.kind)
        except ValueError as error:
            raise InputError(f"{table.format_location(index)}: {error}") from error


def _parse_kind(cells: Mapping[RoadColumn, str], default_kind: FeatureKind | None) -> FeatureKind:
    text = cells.get(RoadColumn.KIND, "")
    if kind := _KIND_WORDS.get(normalise_key(text)) or default_kind:
        return kind
    implied = [kind for column, kind in _KINDS_BY_COLUMN.items() if column in cells]
    # In a table of bridges, the type is that of the bridge.
    if implied and (not text or implied[0] in (FeatureKind.BRIDGE, FeatureKind.TUNNEL)):
        return implied[0]
    if not text and RoadColumn.NAME not in cells and cells.keys() & {RoadColumn.HEIGHT, RoadColumn.WIDTH}:
        return FeatureKind.PROFILE
    problem = f"the kind {quote_value(text)} is unknown" if text else "the kind is missing"
    raise ValueError(f"{problem}: give one of {', '.join(FeatureKind)} in a column `kind`, or with --kind")


def _parse_feature(
    cells: Mapping[RoadColumn, str], layout: RoadLayout, default_kind: FeatureKind | None
) -> RoadFeature:
    kind = _parse_kind(cells, default_kind)
    start_km, end_km, centre_km = (
        layout.parse_chainage_km(cells, column) for column in (RoadColumn.START, RoadColumn.END, RoadColumn.CENTRE)
    )
    length_km = (layout.parse_length_m(cells, RoadColumn.LENGTH) or 0) / 1000
    if length_km < 0:
        raise ValueError(f"the length is {1000 * length_km:g} m, but must not be negative")
    if start_km is None:
        if centre_km is None:
            raise ValueError("the chainage is empty")
        start_km = centre_km if end_km is not None else centre_km - length_km / 2
    # The decreasing carriageway's features are often listed in driving order.
    start_km, end_km = sorted([start_km, start_km + length_km if end_km is None else end_km])
    name_columns = [column for column, column_kind in _KINDS_BY_COLUMN.items() if column_kind is kind]
    names = [cells.get(column) for column in (*name_columns, RoadColumn.NAME) if column is not RoadColumn.OFFSET]
    return RoadFeature(
        kind,
        round(start_km, 6),
        round(end_km, 6),
        layout.parse_direction(cells),
        next(filter(None, names), ""),
        layout.parse_offset_c(cells),
        layout.parse_length_m(cells, RoadColumn.HEIGHT),
        layout.parse_length_m(cells, RoadColumn.WIDTH),
    )
