"""`roadice export` and `roadice restore`."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from roadice.cli.options import DataDirectoryOption, StoreOption, load_settings


def export_backup(
    backup_path: Annotated[
        Path, typer.Argument(metavar="FILE", dir_okay=False, help="Output file. An earlier export is overwritten.")
    ],
    data_directory: DataDirectoryOption = None,
    store_url: StoreOption = None,
    without_archive: Annotated[
        bool, typer.Option("--without-archive", help="Refer to the archive's files instead of copying them.")
    ] = False,
    accept_damage: Annotated[
        bool, typer.Option("--accept-damage", help="Overwrite FILE even if the store has damaged records.")
    ] = False,
) -> None:
    """Back up and verify a whole store, whether or not a fleet is using it."""
    from roadice.cli.output import print_result
    from roadice.cluster.backup import export_store
    from roadice.cluster.store.factory import open_store

    url = load_settings(data_dir=data_directory, store=store_url).store_url
    if url.startswith("sqlite://") and not Path(database_path := url.removeprefix("sqlite://")).exists():
        raise ValueError(f"there is no store at {database_path}; select one with --data-dir or --store")
    with closing(open_store(url, migrate=False)) as store:
        station_count, record_count = export_store(
            store, backup_path, include_archive=not without_archive, accept_damage=accept_damage
        )
    size_mb = backup_path.stat().st_size / 1e6
    print_result(
        f"Exported {station_count:,} stations, in {record_count:,} records, to {backup_path} ({size_mb:,.1f} MB)."
    )


def restore_backup(
    backup_path: Annotated[
        Path, typer.Argument(metavar="FILE", exists=True, dir_okay=False, help="A file from `roadice export`.")
    ],
    data_directory: DataDirectoryOption = None,
    store_url: StoreOption = None,
) -> None:
    """Restore an export into an empty store."""
    from roadice.cli.output import print_result
    from roadice.cluster.backup import restore_store
    from roadice.cluster.store.factory import open_store

    settings = load_settings(data_dir=data_directory, store=store_url)
    with closing(open_store(settings.store_url, restoring=True)) as store:
        station_count, record_count = restore_store(store, backup_path, settings.archive)
    print_result(f"Restored {station_count:,} stations, in {record_count:,} records.")


def register_commands(root: typer.Typer) -> None:
    root.command("export")(export_backup)
    root.command("restore")(restore_backup)
