"""Records the settings with which a gateway starts."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from roadice.errors import UnavailableError
from roadice.gateway.periodic_tasks import run_periodically
from roadice.gateway.record.settings_record import record_settings

if TYPE_CHECKING:
    from roadice.gateway.application import Gateway

RETRY_INTERVAL_S = 5


@contextmanager
def run_workers(gateway: Gateway) -> Iterator[None]:
    """Record the settings before the first query. A store that refuses writes must not prevent serving, so retry."""
    started_at = gateway.cache.get_current_time()

    def retry_recording() -> None:
        record_settings(gateway.store, gateway.settings, started_at)
        stop_event.set()

    with run_periodically(retry_recording, RETRY_INTERVAL_S, "record the settings") as stop_event:
        with suppress(UnavailableError):
            retry_recording()
        yield
