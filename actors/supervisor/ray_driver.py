"""The Ray driver: `python -m roadice.actors.supervisor.ray_driver`, started by `FleetProcess`.

It reads its settings as one line from standard input, and exits when that is closed, so it never outlives its parent.
It leads a process group that contains every process of embedded Ray.
"""

import logging
import os
import shutil
import signal
import socket
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

import psutil
import ray

from roadice.actors.coordinator.ray_runtime import RayRuntime
from roadice.actors.supervisor.coordinator_supervisor import CoordinatorSupervisor
from roadice.cluster.logging_setup import start_worker_logging
from roadice.cluster.ray_environment import OBJECT_STORE_BYTES
from roadice.cluster.settings import Settings
from roadice.cluster.store.factory import IDENTITY_KEY, open_store
from roadice.errors import PreconditionError, RoadiceError, UnavailableError

log = logging.getLogger("roadice.fleet")

CHECK_INTERVAL_S = 1
CHECK_TIMEOUT_S = 20
PROCESS_POLL_INTERVAL_S = 0.5
CORE_PROCESS_NAMES = {"gcs_server", "raylet"}


def main(temp_directory: Path, started_at: float) -> None:
    """Connect to Ray, and supervise the coordinator for the gateway that started at `started_at`."""
    start_worker_logging("driver")
    if not (settings_json := sys.stdin.readline()):
        _terminate_process_group(temp_directory)  # the parent died before it wrote the settings
    settings = Settings.model_validate_json(settings_json)
    threading.Thread(target=_exit_with_parent, args=[temp_directory], daemon=True).start()
    try:
        store = open_store(settings.store_url, can_repair=False)
        [identity] = store.get([IDENTITY_KEY])
        # Fleets with different stores can share a cluster.
        namespace = f"roadice-{(identity.value or b'').decode()}"
        if settings.ray:
            _connect_to_cluster(settings, namespace)
        else:
            _start_embedded_ray(temp_directory, namespace)
    except (RoadiceError, ConnectionError) as error:
        log.error("the fleet cannot start: %s", error)
        _terminate_process_group(temp_directory)
    supervisor = CoordinatorSupervisor(settings, started_at, RayRuntime(settings))
    while True:
        # Ray's calls can block indefinitely on a dead head, and only a new process can connect to the next one.
        watchdog = threading.Timer(CHECK_TIMEOUT_S, _terminate_process_group, [temp_directory])
        watchdog.daemon = True
        watchdog.start()
        try:
            store.get_changes([])  # raises for a replaced store, whose new fleet has its own coordinator
            supervisor.ensure_coordinator()
        except UnavailableError:
            pass  # the gateway logs it
        except Exception as error:
            log.error("Ray has failed: %r", error)
            _terminate_process_group(temp_directory)
        watchdog.cancel()
        time.sleep(CHECK_INTERVAL_S)


def _connect_to_cluster(settings: Settings, namespace: str) -> None:
    ray.init(settings.ray, namespace=namespace, logging_level=logging.WARNING)
    nodes: Any = ray.nodes
    remote_hostnames = {node["NodeManagerHostname"] for node in nodes() if node["Alive"]} - {socket.gethostname()}
    if remote_hostnames and settings.store_url.startswith("sqlite:"):
        raise PreconditionError(
            f"Ray's node {min(remote_hostnames)} cannot share a SQLite file: use --store redis://HOST"
        )
    log.info("joined the Ray cluster at %s", settings.ray)


def _start_embedded_ray(temp_directory: Path, namespace: str) -> None:
    ray.init(
        "local",
        namespace=namespace,
        logging_level=logging.WARNING,
        include_dashboard=False,
        num_gpus=0,
        object_store_memory=OBJECT_STORE_BYTES,
        _temp_dir=str(temp_directory),
        # Idle training workers hold torch. Keep them between the steps of a run, but not between runs.
        _system_config={"num_workers_soft_limit": 0, "idle_worker_killing_time_threshold_ms": 30_000},
    )
    threading.Thread(target=_exit_with_ray, args=[temp_directory], daemon=True).start()


def _exit_with_parent(temp_directory: Path) -> None:
    while os.read(sys.stdin.fileno(), 1):
        pass
    _terminate_process_group(temp_directory)


def _exit_with_ray(temp_directory: Path) -> None:
    """Exit when one of CORE_PROCESS_NAMES does. Ray's own calls would take a minute to time out."""
    # `Process.children` raises AccessDenied if any process on the host is unreadable, as with hidepid=1.
    core_processes = [
        process
        for process in psutil.process_iter(["ppid", "name"])
        if process.info["ppid"] == os.getpid() and process.info["name"] in CORE_PROCESS_NAMES
    ]
    # With hidepid=1, a process also becomes unreadable as it exits.
    with suppress(psutil.NoSuchProcess, psutil.AccessDenied):
        while all(process.status() != psutil.STATUS_ZOMBIE for process in core_processes):
            time.sleep(PROCESS_POLL_INTERVAL_S)
    _terminate_process_group(temp_directory)


def _terminate_process_group(temp_directory: Path) -> NoReturn:
    shutil.rmtree(temp_directory, ignore_errors=True)
    try:
        os.killpg(os.getpid(), signal.SIGKILL)
    finally:
        os._exit(1)  # reached only if this process does not lead a group


if __name__ == "__main__":
    main(Path(sys.argv[1]), float(sys.argv[2]))
