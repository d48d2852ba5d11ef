"""`roadice extract` and `roadice purge`."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from enum import StrEnum, auto
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from roadice.cli.commands.data.destination import open_destination
from roadice.cli.options import (
    DataDirectoryOption,
    JsonOption,
    ServerOption,
    StoreOption,
    check_time_range,
    declare_option,
    declare_time_option,
    load_settings,
)

if TYPE_CHECKING:
    from roadice.client import Client
    from roadice.cluster.store.interface import Store
    from roadice.protos.data_pb2 import PurgeResponse


class DatasetChoice(StrEnum):
    READINGS = auto()
    FORECASTS = auto()
    WEATHER = auto()
    ALERTS = auto()
    RUNS = auto()


def extract_data(
    dataset: Annotated[DatasetChoice, typer.Argument(help="What to extract.")],
    output_path: Annotated[
        Path, typer.Argument(metavar="FILE", dir_okay=False, help="A .parquet or .csv file. It is overwritten.")
    ],
    station_ids: Annotated[
        list[str] | None, declare_option("--station", "ID", "Only this station; repeatable.  [default: all]")
    ] = None,
    start: Annotated[datetime | None, declare_time_option("--start", "Start of the period.")] = None,
    end: Annotated[datetime | None, declare_time_option("--end", "End of the period, which is excluded.")] = None,
    data_directory: DataDirectoryOption = None,
    store_url: StoreOption = None,
    server: ServerOption = None,
) -> None:
    """Write readings with their flags, forecasts, weather, alerts or salting runs to Parquet or CSV."""
    from roadice.cli.output import print_result
    from roadice.client import Client
    from roadice.cluster.extract.writer import write_extract

    if start and end:
        check_time_range(start, end)
    with _open_existing(data_directory, store_url, server) as (source, description):
        if isinstance(source, Client):
            tables = source.iterate_extract(dataset, station_ids or (), start, end)
        else:
            from roadice.cluster.extract.datasets import extract_dataset

            bounds = (int(bound.timestamp()) if bound else None for bound in (start, end))
            tables = extract_dataset(source, dataset, station_ids or (), *bounds)
        row_count = write_extract(tables, output_path)
    size_mb = output_path.stat().st_size / 1e6
    print_result(f"Wrote {row_count:,} rows of {dataset} from {description} to {output_path} ({size_mb:,.1f} MB).")


def purge_records(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count what would be deleted and archived.")] = False,
    as_json: JsonOption = False,
    data_directory: DataDirectoryOption = None,
    store_url: StoreOption = None,
    server: ServerOption = None,
) -> None:
    """Delete the records that have expired, and move old ones to the archive. `serve` also does this by itself."""
    from roadice.cli.output import print_json
    from roadice.client import Client

    with _open_existing(data_directory, store_url, server) as (target, description):
        if isinstance(target, Client):
            response = target.purge(dry_run=dry_run)
        else:
            response = _purge_local_store(target, data_directory, store_url, dry_run=dry_run)
    if as_json:
        print_json(response)
    else:
        _print_purge(response, description)


@contextmanager
def _open_existing(
    data_directory: Path | None, store_url: str | None, server: str | None
) -> Iterator[tuple[Client | Store, str]]:
    from roadice.client import Client

    url = load_settings(data_dir=data_directory, store=store_url).store_url
    with open_destination(data_directory, store_url, server, create=False) as (destination, description):
        path = url.removeprefix("sqlite://")
        if not isinstance(destination, Client) and path != url and not Path(path).exists():
            raise ValueError(f"there is no store at {path}; select one with --data-dir, --store or --server")
        yield destination, description


def _purge_local_store(
    store: Store, data_directory: Path | None, store_url: str | None, *, dry_run: bool
) -> PurgeResponse:
    from roadice.cluster.retention.purge import purge_store, resolve_local_periods
    from roadice.cluster.tables.clock import CLOCK_KEY, SIMULATED_TIME
    from roadice.cluster.tables.journal import get_local_user
    from roadice.gateway.rpc.converters.retention import purge_result_to_proto

    settings = load_settings(data_dir=data_directory, store=store_url)
    now = SIMULATED_TIME.get(store, CLOCK_KEY) or int(time.time())
    periods = resolve_local_periods(store, settings)
    result = purge_store(store, settings, now, periods=periods, dry_run=dry_run, user=get_local_user())
    return purge_result_to_proto(result, dry_run=dry_run)


def _print_purge(response: PurgeResponse, description: str) -> None:
    from roadice.cli.output import print_result, render_table, stdout_console

    verbs = ("To delete", "To archive") if response.dry_run else ("Deleted", "Archived")
    rows = (
        [
            policy.name.replace("_", " "),
            f"{policy.keep_days:,} days" if policy.keep_days else "no expiry",
            f"{policy.deleted_records:,}",
            f"{policy.deleted_bytes / 1e6:,.1f}",
            f"{policy.archived_records:,}",
            f"{policy.archived_bytes / 1e6:,.1f}",
        ]
        for policy in response.policies
    )
    stdout_console.print(render_table(["Records", ">Kept", f">{verbs[0]}", ">MB", f">{verbs[1]}", ">MB"], rows))
    summary = f"Dry run on {description}: nothing was changed." if response.dry_run else f"Purged {description}."
    print_result(f"{summary} Archive: {response.archive or 'none (ROADICE_ARCHIVE sets one)'}.")


def register_commands(root: typer.Typer) -> None:
    root.command("extract")(extract_data)
    root.command("purge")(purge_records)
