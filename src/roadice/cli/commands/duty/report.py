"""`roadice report`."""

from contextlib import closing
from datetime import date
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from roadice.cli.options import JsonOption, ServerOption, declare_option, load_settings
from roadice.protos import DEFAULT_ADDRESS

if TYPE_CHECKING:
    from roadice.models.reporting.report import Report
    from roadice.protos import record_pb2

TIMEOUT_S = 900  # for a year of a large network that reports each minute
FILE_FORMATS = {".html": "html", ".htm": "html", ".xlsx": "xlsx"}
_COLUMNS = {
    "onset_count": (">Onsets", ","),
    "hit_count": (">Hits", ","),
    "miss_count": (">Misses", ","),
    "median_warning_min": (">Warning min", ",.0f"),
    "time_under_alert": (">Under alert", ".0%"),
    "ice_alert_count": (">Alerts", ","),
    "false_night_count": (">False nights", ","),
    "median_acknowledgement_min": (">Ack. min", ",.0f"),
    "run_count": (">Runs", ","),
    "tonnes": (">Tonnes", ",.1f"),
    "availability": (">Available", ".1%"),
}


class LanguageChoice(StrEnum):
    EN = "en"
    ZH = "zh"


def parse_date(text: str) -> date:
    """Parse an ISO 8601 date."""
    try:
        return date.fromisoformat(text.strip())
    except ValueError:
        raise typer.BadParameter(f"{text!r} is not a date such as 2026-01-15; a report covers whole days") from None


def write_report(
    first_date: Annotated[
        date, typer.Option("--from", parser=parse_date, metavar="DATE", help="First day, in the network's time zone.")
    ],
    last_date: Annotated[date, typer.Option("--to", parser=parse_date, metavar="DATE", help="Last day; included.")],
    output_paths: Annotated[
        list[Path] | None,
        typer.Option("--output", "-o", metavar="FILE", dir_okay=False, help="Write .html or .xlsx. May be repeated."),
    ] = None,
    language: Annotated[
        LanguageChoice, typer.Option("--language", case_sensitive=False, help="Language of the files.")
    ] = LanguageChoice.EN,
    as_json: JsonOption = False,
    server: ServerOption = None,
    data_directory: Annotated[
        Path | None, declare_option("--data-dir", "DIR", "Read this data directory instead of a server.")
    ] = None,
    store_url: Annotated[str | None, declare_option("--store", "URL", "Read this store instead of a server.")] = None,
) -> None:
    """Report how well alerts warned of ice, how crews responded, and how available the stations were."""
    from roadice.cli.output import print_json, print_status

    formats = {path: _get_file_format(path) for path in output_paths or ()}
    if data_directory or store_url:
        from roadice.gateway.rpc.converters.record import report_to_proto
        from roadice.models.reporting.files import ReportFormat, render_report
        from roadice.models.reporting.wording import ReportLanguage

        report = _build_local_report(first_date, last_date, data_directory, store_url)
        message = report_to_proto(report)
        files = {
            path: render_report(report, ReportFormat(name), ReportLanguage(language)) for path, name in formats.items()
        }
    else:
        from roadice.client import Client

        with Client(server or DEFAULT_ADDRESS, TIMEOUT_S) as client:
            message = client.get_report(first_date, last_date)
            files = {
                path: client.export_report(first_date, last_date, name, language) for path, name in formats.items()
            }
    if as_json:
        print_json(message)
    else:
        _print_tables(message)
    for path, data in files.items():
        path.write_bytes(data)
        print_status(f"Wrote {path}.")
    if not (files or as_json):
        print_status("Add --output report.html or --output report.xlsx for the full report, with each station.")


def _get_file_format(path: Path) -> str:
    if path.suffix.lower() not in FILE_FORMATS:
        raise typer.BadParameter(f"{path} must end in .html or .xlsx", param_hint="--output")
    if not path.parent.is_dir():
        raise typer.BadParameter(f"there is no directory {path.parent}", param_hint="--output")
    return FILE_FORMATS[path.suffix.lower()]


def _build_local_report(first_date: date, last_date: date, directory: Path | None, store_url: str | None) -> Report:
    """Read a store directly. One that holds a simulated clock is reported as of that clock."""
    import time

    from roadice.cluster.store.factory import open_store
    from roadice.cluster.tables.clock import CLOCK_KEY, SIMULATED_TIME
    from roadice.cluster.tables.network import get_network_zone
    from roadice.gateway.record.report_builder import build_report
    from roadice.models.reporting.period import ReportPeriod

    url = load_settings(data_dir=directory, store=store_url).store_url
    if url.startswith("sqlite://") and not Path(database_path := url.removeprefix("sqlite://")).exists():
        raise ValueError(f"there is no store at {database_path}")
    with closing(open_store(url)) as store:
        period = ReportPeriod(first_date, last_date, get_network_zone(store))
        simulated_time = SIMULATED_TIME.get(store, CLOCK_KEY)
        return build_report(store, period, simulated_time or int(time.time()), is_simulation=bool(simulated_time))


def _print_tables(report: record_pb2.Report) -> None:
    from zoneinfo import ZoneInfo

    from google.protobuf.json_format import MessageToDict

    from roadice.cli.output import format_time, print_result, render_table, stdout_console

    def format_row(name: str, figures: record_pb2.ReportFigures) -> list[str]:
        values = MessageToDict(figures, preserving_proto_field_name=True, always_print_fields_with_no_presence=True)
        return [name, *(format(values[key], spec) if key in values else "" for key, (_, spec) in _COLUMNS.items())]

    exercise = " (exercise)" if report.exercise else ""
    print_result(f"{report.from_date} to {report.to_date}, {report.timezone}{exercise}. Minutes are medians.", "bold")
    if report.HasField("scored_from"):
        print_result(
            f"Onsets count from {format_time(report.scored_from, ZoneInfo(report.timezone))}, when the service began."
        )
    headers = [header for header, _ in _COLUMNS.values()]
    for title, groups in (("Road", report.roads), ("Depot", report.depots), ("Month", report.months)):
        if any(figures.name for figures in groups):
            rows = [
                *(format_row(figures.name or "(none)", figures) for figures in groups),
                format_row("All", report.total),
            ]
            stdout_console.print("", render_table([title, *headers], rows))


def register_commands(root: typer.Typer) -> None:
    root.command("report")(write_report)
