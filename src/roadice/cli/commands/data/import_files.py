"""`roadice import`."""

import json
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

import typer

from roadice.cli.file_options import FileOptions, add_file_options
from roadice.cli.options import DataDirectoryOption, JsonOption, ServerOption, StoreOption

if TYPE_CHECKING:
    from roadice.client import Client
    from roadice.cluster.store.interface import Store
    from roadice.importer import ImportDestination, ImportResult


@add_file_options
def import_files(
    files: Annotated[list[Path] | None, typer.Argument(metavar="FILES", help="Files or directories.")] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show what would be read, added and changed, and store nothing.")
    ] = False,
    force: Annotated[
        bool, typer.Option("--force", help="Store the input even if it contradicts stored readings or positions.")
    ] = False,
    data_directory: DataDirectoryOption = None,
    store_url: StoreOption = None,
    server: ServerOption = None,
    as_json: JsonOption = False,
    *,
    options: FileOptions,
) -> None:
    """Import readings from files, or only a station list, whether or not a fleet is running.

    The destination is --data-dir, --store or --server. Without these, it is the fleet on this machine's default
    port or, if there is none, the directory roadice-data. `roadice imports undo` reverts an import.
    """
    from roadice.cli.commands.data.destination import open_destination
    from roadice.feeds.reader.file_discovery import list_files
    from roadice.importer import import_batches

    if not (files or options.stations):
        raise typer.BadParameter("give files of readings, or a station list with --stations", param_hint="FILES")
    given_paths = [*(files or ()), *filter(None, [options.stations])]
    files, (stations, structure_ids) = list_files(files or ()), options.station_list
    with open_destination(data_directory, store_url, server, create=not dry_run) as (target, destination_name):
        destination = _create_destination(target)
        if dry_run:
            _preview_import(destination, destination_name, files, options, force=force, as_json=as_json)
            return
        batches = options.read_batches(files, destination.list_stations()[0]) if files else ()
        description = ", ".join(path.absolute().name for path in given_paths)
        result = import_batches(destination, stations, batches, description, structure_ids=structure_ids, force=force)
        if result.import_id and (zone_name := options.resolve_network_timezone(None)):
            destination.set_default_timezone(zone_name)
    if as_json:
        _print_json_summary(result, destination_name)
    else:
        _print_text_summary(result, destination_name)
    if result.import_id is None or (result.report.row_count and not result.stored_count):
        raise typer.Exit(1)


def _create_destination(target: Client | Store) -> ImportDestination:
    from roadice.cluster.tables.record.recording_store import RecordingStore
    from roadice.importer import StoreDestination

    if isinstance(target, RecordingStore):
        return StoreDestination(target, int(time.time()))
    from roadice.server_destination import ServerDestination

    return ServerDestination(cast("Client", target))


def _preview_import(
    destination: ImportDestination,
    destination_name: str,
    files: Sequence[Path],
    options: FileOptions,
    *,
    force: bool,
    as_json: bool,
) -> None:
    """Print what the import would do. Exit with status 1 if it would be refused."""
    from roadice.cli.output import print_result, print_warnings, stdout_console
    from roadice.feeds.reader.dry_run import build_dry_run_report
    from roadice.importer import ImportPreview

    preview = ImportPreview(destination, options.listed_stations, force=force)
    batches = preview.compare_batches(options.read_batches(files, destination.list_stations()[0]) if files else ())
    report = build_dry_run_report(batches, options.loaded_mapping, options.listed_stations)
    result, refusal = preview.result, None if force else preview.result.describe_refusal()
    if as_json:
        _print_json_summary(result, destination_name, refusal)
    else:
        stdout_console.print(report)
        read_problems = result.report.list_problems()  # the report has these
        print_warnings(problem for problem in result.list_problems() if problem not in read_problems)
        print_result(f"Compared with {destination_name}: {_format_counts(result)}.")
        if refusal:
            print_result(f"The import would be refused: {refusal}.", "bold red")
    if refusal:
        raise typer.Exit(1)


def _get_counts(result: ImportResult) -> dict[str, int]:
    comparison = result.comparison
    return {
        "added_readings": comparison.added_reading_count,
        "added_values": comparison.added_value_count,
        "changed_values": max(0, comparison.changed_value_count - result.kept_frozen_count),
        "repeated_values": comparison.repeated_value_count,
        "kept_frozen_states": result.kept_frozen_count,
    }


def _format_counts(result: ImportResult) -> str:
    return (
        "{added_readings:,} new readings; {added_values:,} values added, {changed_values:,} changed, "
        "{repeated_values:,} already stored"
    ).format(**_get_counts(result))


def _print_json_summary(result: ImportResult, destination: str, refusal: str | None = None) -> None:
    summary = {
        "destination": destination,
        "import_id": result.import_id,
        "files": result.report.file_count,
        "stored": result.stored_count,
        "rejected": result.report.rejected_row_count + result.rejection_counts.total(),
        **_get_counts(result),
        "added_ids": result.added_ids,
        "updated_ids": result.updated_ids,
        "unregistered_ids": result.unregistered_ids,
        "unpositioned_ids": result.unpositioned_ids,
        "problems": result.list_problems(),
        "refusal": refusal,
    }
    print(json.dumps(summary, indent=2))


def _print_text_summary(result: ImportResult, destination: str) -> None:
    from roadice.cli.output import print_result, print_warnings

    print_warnings(result.list_problems())
    station_count = len(result.report.time_ranges)
    print_result(f"Stored {result.stored_count:,} readings of {station_count:,} stations in {destination}.")
    if result.added_ids or result.updated_ids:
        print_result(f"Stations registered: {len(result.added_ids):,}; updated: {len(result.updated_ids):,}.")
    if result.import_id:
        print_result(f"Import {result.import_id}: {_format_counts(result)}.")


def register_commands(root: typer.Typer) -> None:
    root.command("import")(import_files)
