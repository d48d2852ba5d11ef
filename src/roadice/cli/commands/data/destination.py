"""The store or gateway of the commands that work whether or not a fleet is running."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from roadice.cli.options import create_client, load_settings
from roadice.errors import UnavailableError

if TYPE_CHECKING:
    from roadice.client import Client
    from roadice.cluster.store.interface import Store


@contextmanager
def open_destination(
    data_directory: Path | None, store_url: str | None, server: str | None, *, create: bool
) -> Iterator[tuple[Client | Store, str]]:
    """Yield a client or a store, and a description of it that contains no password.

    Without `create`, an empty temporary store stands in for a SQLite file that does not exist.
    """
    from roadice.cluster.store.factory import open_store
    from roadice.cluster.store.interface import get_default_store_url
    from roadice.cluster.tables.journal import get_local_user
    from roadice.cluster.tables.record.recording_store import RecordingStore

    if data_directory and not (store_url or "ROADICE_STORE" in map(str.upper, os.environ)):
        # No setting can change this destination, and loading the settings takes a sixth of the start-up time.
        directory = data_directory.expanduser().resolve()
        url, description = get_default_store_url(directory), str(directory)
    else:
        settings = load_settings(data_dir=data_directory, store=store_url)
        url, description = settings.store_url, "the store" if settings.store else str(settings.data_dir)
        server = None if data_directory or store_url else server
        if server or not {"data_dir", "store"} & settings.model_fields_set:
            with create_client(server) as client:
                is_live_fleet = False
                with suppress(UnavailableError):
                    is_live_fleet = not client.status().exercise  # a simulation's store is temporary
                if is_live_fleet or server:
                    yield client, f"the fleet at {client.address}"
                    return
    with ExitStack() as stack:
        if not create and url.startswith("sqlite://") and not Path(url.removeprefix("sqlite://")).exists():
            url = f"sqlite://{stack.enter_context(TemporaryDirectory(prefix='roadice-'))}/roadice.db"
        store = stack.enter_context(closing(open_store(url)))
        yield RecordingStore(store, is_simulation=False, get_user=get_local_user), description
