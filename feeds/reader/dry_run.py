"""The report of `roadice import --dry-run`, including a generated mapping."""

from collections.abc import Iterable
from datetime import UTC, datetime
from itertools import islice
from typing import Any

import tomlkit
from rich.console import Group
from rich.table import Table
from rich.text import Text
from tomlkit.items import Item

from roadice.feeds.import_report import ColumnUsage, ImportReport, ValueRange
from roadice.feeds.parsing.text import normalise_key
from roadice.feeds.reader.batch_builder import ImportBatch
from roadice.feeds.schema.column_roles import ColumnRole
from roadice.feeds.schema.mapping import ImportMapping
from roadice.models.domain.readings import Precipitation, SurfaceState
from roadice.models.domain.station import Station

_MAX_LISTED_STATIONS = 20


def build_dry_run_report(
    batches: Iterable[ImportBatch], mapping: ImportMapping, stations: Iterable[Station] = ()
) -> Group:
    """Consume `batches` without storing them, and return a printable report. `stations` are those already known."""
    report, stations_by_id = ImportReport(), {station.id: station for station in stations}
    for batch in batches:
        report += batch.report
        stations_by_id = {station.id: station for station in batch.stations} | stations_by_id
    problems = report.list_problems()
    if unpositioned_ids := [station_id for station_id in report.time_ranges if station_id not in stations_by_id]:
        id_list = ", ".join(unpositioned_ids[:_MAX_LISTED_STATIONS])
        id_list += ", ..." if len(unpositioned_ids) > _MAX_LISTED_STATIONS else ""
        problems.append(f"stations with no position, whose readings are kept until they have one: {id_list}")
    return Group(
        _to_plain_text(_format_summary(report, len(stations_by_id))),
        _build_station_table(report, stations_by_id),
        _build_column_table(report),
        *(_to_plain_text(f"! {problem}", "yellow") for problem in problems),
        _to_plain_text("\nNothing was stored. A mapping to start from:\n", "bold"),
        _to_plain_text(generate_mapping_toml(report, mapping)),
    )


def generate_mapping_toml(report: ImportReport, mapping: ImportMapping) -> str:
    """Return a mapping that reads the same files identically, with every inferred setting and column explicit."""
    settings: dict[str, Any] = report.inferred_settings | mapping.model_dump(
        exclude={"columns", "format"}, exclude_defaults=True
    )
    document = tomlkit.document()
    document.update({"format": 1} | {name: _to_inline_item(value) for name, value in settings.items()})
    usages_by_target: dict[str, list[ColumnUsage]] = {}
    for usage in report.columns:
        usages_by_target.setdefault(usage.target, []).append(usage)
    columns = tomlkit.table()
    for target, (usage, *other_usages) in usages_by_target.items():
        header_key = normalise_key(usage.header)
        entry = mapping.columns[target].model_dump(exclude_defaults=True) if target in mapping.columns else {}
        if normalise_key(entry.get("column", "")) != header_key:
            entry = {"column": usage.header}
        # If files use one header with different units, each specifies its own, which the mapping must not override.
        if usage.unit and not any(normalise_key(other.header) == header_key for other in other_usages):
            entry["unit"] = usage.unit
        columns[target] = item = _to_inline_item(entry if len(entry) > 1 else usage.header)
        if usage.is_unit_assumed:
            item.comment("assumed unit")
    document["columns"] = columns
    return tomlkit.dumps(document)


def _to_inline_item(value: Any) -> Item:
    """Convert `value` to a TOML item that occupies one line."""
    if isinstance(value, dict):
        table = tomlkit.inline_table()
        table.update(value)
        return table
    item: Item = tomlkit.item(value)
    return item


def _format_summary(report: ImportReport, positioned_station_count: int) -> str:
    period = sum(report.time_ranges.values(), ValueRange())
    summary = (
        f"Files: {report.file_count:,}. Rows: {report.row_count:,}, of which {report.rejected_row_count:,} rejected, "
        f"{report.empty_row_count:,} with no value and {report.duplicate_row_count:,} repeating a station and time "
        f"({report.conflicts.count if report.conflicts else 0:,} with a different value).\n"
        f"Readings: {period.count:,}. "
        f"Stations: {len(report.time_ranges):,} with readings, {positioned_station_count:,} with a position.\n"
    )
    if period.count:
        summary += f"Period: {_format_timestamp(period.minimum)} to {_format_timestamp(period.maximum)} UTC.\n"
    return summary


def _build_station_table(report: ImportReport, stations_by_id: dict[str, Station]) -> Table:
    table = Table("Station", "Name", "Readings", "From (UTC)", "To (UTC)", box=None)
    for station_id, time_range in islice(report.time_ranges.items(), _MAX_LISTED_STATIONS):
        name = stations_by_id[station_id].name if station_id in stations_by_id else ""
        start, end = _format_timestamp(time_range.minimum), _format_timestamp(time_range.maximum)
        table.add_row(*map(_to_plain_text, (station_id, name, f"{time_range.count:,}", start, end)))
    if len(report.time_ranges) > _MAX_LISTED_STATIONS:
        table.add_row(f"and {len(report.time_ranges) - _MAX_LISTED_STATIONS:,} more")
    table.add_row()
    return table


def _build_column_table(report: ImportReport) -> Table:
    table = Table("Column", "Read as", "From unit", "Values", "Range as read", box=None)
    for column in table.columns:
        column.overflow = "fold"
    for usage, value_range in report.columns.items():
        count = "" if usage.target in ColumnRole else f"{value_range.count:,}"
        unit = usage.unit + (" (assumed)" if usage.is_unit_assumed else "")
        cells = usage.header, usage.target, unit, count, _format_range(usage, value_range)
        table.add_row(*map(_to_plain_text, cells))
    for header, reason in report.ignored_columns.items():
        table.add_row(_to_plain_text(header), _to_plain_text(f"ignored: {reason}"), style="dim")
    table.add_row()
    return table


def _format_range(usage: ColumnUsage, value_range: ValueRange) -> str:
    """Format the range as numbers or, for a coded column, as the names of its lowest and highest codes."""
    if not value_range.count:
        return ""
    bounds = value_range.minimum, value_range.maximum
    if usage.unit:
        return " to ".join(f"{round(bound, 2):g}" for bound in bounds)
    code_type = Precipitation if usage.target == "precip_type" else SurfaceState
    return " to ".join(code_type(int(bound)).name.lower() for bound in bounds)


def _format_timestamp(timestamp: float) -> str:
    return datetime.fromtimestamp(timestamp, UTC).strftime("%Y-%m-%d %H:%M")


def _to_plain_text(text: str, style: str = "") -> Text:
    """Wrap `text` so that Rich does not parse it as markup, and replace its control characters."""
    return Text("".join(char if char.isprintable() or char == "\n" else "�" for char in text), style)
