"""The Ray actor that runs the coordinator, and restarts it after any failure."""

import itertools
import logging
import threading
import time

from roadice.actors.coordinator.control_loop import Coordinator
from roadice.actors.coordinator.ray_runtime import RayRuntime
from roadice.actors.fingerprint import compute_deployment_fingerprint
from roadice.cluster.logging_setup import start_worker_logging
from roadice.cluster.settings import Settings
from roadice.cluster.store.factory import get_shared_store
from roadice.cluster.store.interface import Store, StoreIdentityError, Transaction
from roadice.cluster.tables.fleet import COORDINATOR_NAME
from roadice.errors import UnavailableError

log = logging.getLogger(__name__)

POLL_INTERVAL_S = 0.02
MAX_BACKOFF_S = 30
STORE_RETRY_INTERVAL_S = 0.5


class CoordinatorActor:
    """Runs the control loop in a thread from construction on, so that a restart by Ray needs no further call."""

    def __init__(self, settings_json: str, gateway_started_at: float) -> None:
        start_worker_logging(COORDINATOR_NAME)
        settings = Settings.model_validate_json(settings_json)
        self._fingerprint, self._gateway_started_at = compute_deployment_fingerprint(settings), gateway_started_at
        threading.Thread(target=_run_control_loop, args=[settings, RayRuntime(settings)], daemon=True).start()

    def claim(self) -> tuple[str, float]:
        """Return the deployment fingerprint, and the start time of the gateway that created this actor.

        Gateways of other releases call this method, so its name and result must not change.
        """
        return self._fingerprint, self._gateway_started_at


def _run_control_loop(settings: Settings, runtime: RayRuntime) -> None:
    """Run a coordinator, and after each failure a new one. Stop the fleet only if the store has been replaced."""
    failure_count = 0
    while True:
        coordinator = None
        try:
            coordinator = Coordinator(settings, _wait_for_writable_store(settings.store_url), runtime, failure_count)
            while True:
                if not coordinator.run_iteration():
                    time.sleep(POLL_INTERVAL_S)
        except StoreIdentityError as error:
            log.error("stopping the fleet: %s", error)
            for name in sorted(runtime.list_actor_names(), key=lambda name: name == COORDINATOR_NAME):  # itself last
                runtime.kill_named_actor(name)
            return
        except Exception as error:
            is_store_error = isinstance(error, UnavailableError)
            log.error("the coordinator failed, and restarts from the store: %r", error, exc_info=not is_store_error)
            if coordinator:
                coordinator.cancel_training()
                failure_count = coordinator.failure_count
            time.sleep(STORE_RETRY_INTERVAL_S if is_store_error else min(2**failure_count, MAX_BACKOFF_S))
            failure_count += not is_store_error


def _wait_for_writable_store(url: str) -> Store:
    """Return the store once it accepts a commit, so that an outage is logged once and starts no processes."""
    for attempt in itertools.count():
        try:
            get_shared_store(url).commit(Transaction())
            break
        except StoreIdentityError:
            raise
        except UnavailableError as error:
            if not attempt:
                log.error("the coordinator is waiting for the store: %s", error)
            time.sleep(STORE_RETRY_INTERVAL_S)
    return get_shared_store(url)
