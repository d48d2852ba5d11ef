"""Start the store, a gateway and the fleet together, for `serve`, `demo` and `replay`."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass

from roadice.actors.supervisor.fleet_process import FleetProcess
from roadice.cluster.settings import Settings
from roadice.cluster.store.factory import open_store
from roadice.cluster.store.interface import Transaction, run_transaction
from roadice.cluster.tables.clock import CLOCK_KEY, SIMULATED_TIME
from roadice.cluster.tables.fleet import Heartbeat
from roadice.cluster.tables.readings import add_readings
from roadice.cluster.tables.stations import STATIONS
from roadice.errors import UnavailableError
from roadice.gateway.application import Gateway
from roadice.gateway.server import ServerAddresses, run_servers
from roadice.gateway.services.station_registry import check_capacity
from roadice.interrupts import CleanupStack
from roadice.models.domain.readings import Readings

_POLL_INTERVAL_S = 0.01
HEARTBEAT_TIMEOUT_S = 180
MAX_START_FAILURES = 3


@dataclass(frozen=True)
class Service:
    """A running gateway, and the fleet process that shares its store."""

    gateway: Gateway
    addresses: ServerAddresses
    fleet: FleetProcess
    started_at: float

    def wait_for_heartbeat(self, predicate: Callable[[Heartbeat], object] = lambda _: True) -> Heartbeat:
        """Return the first heartbeat since `started_at` that satisfies `predicate`.

        Raise `UnavailableError` after `MAX_START_FAILURES` failures, or `HEARTBEAT_TIMEOUT_S` without a heartbeat.
        """
        initial_restart_count = self.fleet.restart_count
        while True:
            last_seen_at, failure_count = self.started_at, self.fleet.restart_count - initial_restart_count
            if (heartbeat := self.gateway.cache.heartbeat) and heartbeat.sent_at > self.started_at:
                if predicate(heartbeat):
                    return heartbeat
                last_seen_at, failure_count = heartbeat.sent_at, max(failure_count, heartbeat.failure_count)
            if failure_count >= MAX_START_FAILURES:
                raise self._build_fleet_error(f"it failed {failure_count} times")
            if time.time() - last_seen_at > HEARTBEAT_TIMEOUT_S:
                raise self._build_fleet_error(f"no heartbeat for {HEARTBEAT_TIMEOUT_S} s")
            time.sleep(_POLL_INTERVAL_S)

    def check_capacity(self) -> None:
        """Wait for the fleet to start, and raise an error if it lacks capacity for the stations with a position."""
        station_count = sum(station.has_position for station in self.gateway.cache[STATIONS].values())
        check_capacity(station_count, self.wait_for_heartbeat().capacity)

    def wait_until_processed(self, on_heartbeat: Callable[[Heartbeat], object] = lambda _: None) -> None:
        """Wait until the forecasts reflect the store's current revision. Call `on_heartbeat` at each poll."""
        revision = self.gateway.store.get_changes([]).revision

        def is_processed(heartbeat: Heartbeat) -> bool:
            on_heartbeat(heartbeat)
            return heartbeat.processed_revision >= revision

        self.wait_for_heartbeat(is_processed)

    def advance_clock(self, now: int, readings: Mapping[str, Readings]) -> None:
        """Set the simulated clock to `now` and add `readings` in one transaction, so that a round sees both."""

        def write_step(transaction: Transaction) -> None:
            add_readings(self.gateway.store, transaction, readings)
            SIMULATED_TIME.put(transaction, CLOCK_KEY, now)

        run_transaction(self.gateway.store, write_step)
        self.gateway.cache.refresh_from_store()

    def _build_fleet_error(self, reason: str) -> UnavailableError:
        summary = f"the fleet is not running ({reason}). Ray's last log lines:"
        return UnavailableError("\n".join([summary, *self.fleet.recent_log_lines]))


@contextmanager
def run_service(settings: Settings) -> Iterator[Service]:
    """Run a service. The gateway serves stored forecasts immediately, while the fleet is still starting."""
    started_at = time.time()
    with CleanupStack() as stack:
        gateway = Gateway(settings, stack.enter_context(closing(open_store(settings.store_url))))
        addresses = stack.enter_context(run_servers(gateway))
        yield Service(gateway, addresses, stack.enter_context(FleetProcess(settings)), started_at)
