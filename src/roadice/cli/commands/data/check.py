"""`roadice check`."""

from contextlib import closing, suppress
from pathlib import Path
from typing import Annotated

import typer

from roadice.cli.options import DataDirectoryOption, StoreOption, load_settings


def run_check(
    data_directory: DataDirectoryOption = None,
    store_url: StoreOption = None,
    without_archive: Annotated[bool, typer.Option("--without-archive", help="Read no archived file.")] = False,
    remove_damaged: Annotated[
        bool, typer.Option("--remove-damaged", help="Move the damaged records to quarantine, as if deleted.")
    ] = False,
) -> None:
    """Check a whole store and its archive, whether or not a fleet is using it. Exit with 1 if damage remains."""
    from roadice.cli.output import print_result
    from roadice.cluster.store.factory import open_store
    from roadice.cluster.store.interface import ConflictError
    from roadice.cluster.store.sqlite import repair_database
    from roadice.cluster.store_check import check_store, remove_damaged_record, store_damage_markers

    url = load_settings(data_dir=data_directory, store=store_url).store_url
    database_path = Path(url.removeprefix("sqlite://")) if url.startswith("sqlite://") else None
    if database_path and not database_path.exists():
        raise ValueError(f"there is no store at {database_path}; select one with --data-dir or --store")
    with closing(open_store(url, migrate=False)) as store:
        if database_path and repair_database(database_path):
            print_result(f"{database_path} had corrupt pages, and has been rebuilt. The corrupt file is beside it.")
        backend = store.get_backend()
        result = check_store(backend, include_archive=not without_archive)
        remaining_records = []
        for record, description in result.damaged_records.items():
            with suppress(ConflictError):  # it has been rewritten since
                if remove_damaged and remove_damaged_record(backend, record):
                    print_result(f"Removed: {description}")
                else:
                    print_result(f"Damaged: {description}")
                    remaining_records.append(record)
        for error in result.file_errors:
            print_result(f"Archive: {error}")
        fault_count = len(remaining_records) + len(result.file_errors)
        print_result(
            f"Checked {result.record_count:,} records and {result.file_count:,} archived files: "
            f"{fault_count or 'none'} damaged."
        )
        store_damage_markers(backend, remaining_records)
    if remaining_records and not remove_damaged:
        print_result("Import damaged readings again, or give up these records with --remove-damaged.")
    if fault_count:
        raise typer.Exit(1)


def register_commands(root: typer.Typer) -> None:
    root.command("check")(run_check)
