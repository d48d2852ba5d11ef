"""Read a list of stations: a table, a DATEX II site table or Digitraffic's list."""

import logging
from pathlib import Path
from typing import NamedTuple

from roadice.feeds.errors import InputError, quote_headers, quote_value
from roadice.feeds.import_report import IGNORED_BY_MAPPING
from roadice.feeds.limits import MAX_STATIONS
from roadice.feeds.parsing.numbers import is_missing
from roadice.feeds.parsing.text import clean_cell
from roadice.feeds.reader.column_resolution import resolve_columns
from roadice.feeds.reader.station_parser import parse_stations
from roadice.feeds.reader.table_loader import get_effective_mapping, load_tables
from roadice.feeds.schema.column_roles import ColumnRole
from roadice.feeds.schema.mapping import ImportMapping
from roadice.models.domain.station import Station

logger = logging.getLogger(__name__)


class StationList(NamedTuple):
    stations: list[Station]
    structure_ids: set[str]  # the stations whose structure is stated, and so is not merely the default


def read_stations(path: str | Path, mapping: ImportMapping) -> list[Station]:
    """Return the stations of `read_station_list`."""
    return read_station_list(path, mapping).stations


def read_station_list(path: str | Path, mapping: ImportMapping) -> StationList:
    """Return every station in the file `path`.

    An invalid row of a table raises InputError. An invalid XML or JSON record is logged and skipped, because the user
    cannot correct a supplier's document.
    """
    stations: dict[str, Station] = {}
    structure_ids = set()
    unread_headers: dict[str, None] = {}  # an ordered set
    skipped_headers: tuple[str, ...] = ()
    for table, _ in load_tables(Path(path), mapping):
        layout = resolve_columns(table, get_effective_mapping(table, mapping))
        if not (layout.has_position and ColumnRole.STATION in layout.roles):
            skipped_headers = skipped_headers or table.headers
            continue
        if table.row_label != "record":
            unread_headers |= {
                key: None for key, reason in layout.ignored_columns.items() if reason != IGNORED_BY_MAPPING
            }
        for row_index, result in parse_stations(table, layout, None):
            location = f"{path}: {table.format_location(row_index)}"
            if isinstance(result, ValueError):
                if table.row_label != "record":
                    raise InputError(f"{location}: {result}")
                logger.warning("%s is skipped: %s", location, result)
            elif stations.setdefault(result.id, result) != result and not layout.has_time:
                raise InputError(f"{location}: station {result.id} is listed twice, with different details")
            elif (source := layout.roles.get(ColumnRole.STRUCTURE)) and not is_missing(
                clean_cell(table.columns[source.index][row_index].as_py())
            ):
                structure_ids.add(result.id)
        if len(stations) > MAX_STATIONS:
            raise InputError(f"{path}: the number of stations exceeds the limit of {MAX_STATIONS:,}")
    if not stations and skipped_headers:
        raise InputError(
            f"{path}: a station list needs an id, a latitude and a longitude, but its columns are "
            f"{quote_headers(skipped_headers)}. Name them in a mapping, "
            'as in [columns] station = "...", latitude = "...", longitude = "..."'
        )
    if not stations:
        raise InputError(f"{path}: the file contains no stations")
    if unread_headers:
        logger.warning("%s: columns not read: %s", path, ", ".join(map(quote_value, unread_headers)))
    return StationList(list(stations.values()), structure_ids)
