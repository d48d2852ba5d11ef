"""Runs the fleet beside a gateway.

The Ray driver is a child process. The gateway therefore shares only the store with it and keeps serving if Ray fails,
and Ray gets its loopback-only environment without any change to the gateway's.

The child and all of Ray share one process group. One SIGKILL to that group ends them atomically, without reading
/proc. No data is lost, since all state is in the store.
"""

import fcntl
import logging
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from typing import Self

from roadice.cluster.logging_setup import forward_log_line
from roadice.cluster.ray_environment import RAY_BASE_ENV, create_embedded_environment, create_temp_directory
from roadice.cluster.settings import Settings
from roadice.cluster.store.factory import open_store
from roadice.cluster.tables.fleet import COORDINATOR_NAME, HEARTBEAT_INTERVAL_S, HEARTBEATS
from roadice.errors import PreconditionError

log = logging.getLogger("roadice.fleet")

RESTART_DELAY_S = 1
# Reconnecting disturbs no actor, so these timeouts are much shorter than Ray's defaults of 30 and 60 s.
RECONNECT_TIMEOUT_ENV = {"RAY_CLIENT_RECONNECT_GRACE_PERIOD": "5", "RAY_gcs_rpc_server_reconnect_timeout_s": "10"}


class FleetProcess:
    """A context manager that restarts the Ray driver whenever it exits, and leaves no process behind.

    Attributes:
        restart_count: How often the driver has been restarted.
        recent_log_lines: The last messages from Ray, for error reports.
    """

    def __init__(self, settings: Settings) -> None:
        self._settings, self._started_at = settings, time.time()
        self._stop_event = threading.Event()
        self._lock = threading.Lock()
        self._exit_stack = ExitStack()
        self._child: subprocess.Popen[str] | None = None
        self.restart_count = 0
        self.recent_log_lines: deque[str] = deque(maxlen=8)

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            if not self._settings.ray:
                self._acquire_fleet_lock(stack)
            thread = threading.Thread(target=self._supervise_driver, name="fleet", daemon=True)
            stack.callback(self._stop, thread)
            thread.start()
            self._exit_stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._exit_stack.close()

    def _acquire_fleet_lock(self, stack: ExitStack) -> None:
        """Raise PreconditionError if another fleet uses the store: the two would overwrite each other's forecasts."""
        if self._settings.worker_groups:
            raise PreconditionError("--worker-groups needs --ray, since embedded Ray has one node")
        directory = self._settings.data_dir
        directory.mkdir(parents=True, exist_ok=True)
        try:
            fcntl.flock(stack.enter_context((directory / "fleet.lock").open("w")), fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise PreconditionError(f"another roadice is already serving from {directory}") from None
        if self._settings.store and _has_running_fleet(self._settings.store):
            raise PreconditionError("another fleet is serving from this store; to add a gateway to it, give its --ray")

    def _supervise_driver(self) -> None:
        while True:
            self._run_driver()
            if self._stop_event.wait(RESTART_DELAY_S):
                return
            self.restart_count += 1
            log.error(
                "Ray is out of reach; joining it again" if self._settings.ray else "Ray has stopped; starting it again"
            )

    def _run_driver(self) -> None:
        """Start the driver, wait until it exits, and then kill the rest of its process group."""
        settings, temp_directory = self._settings, create_temp_directory()
        environment = (
            RECONNECT_TIMEOUT_ENV | os.environ | RAY_BASE_ENV
            if settings.ray
            else create_embedded_environment(settings.data_dir / "ray-home")
        )
        with self._lock:
            if self._stop_event.is_set():
                return temp_directory.rmdir()
            child = self._child = subprocess.Popen(
                [sys.executable, "-m", "roadice.actors.supervisor.ray_driver", temp_directory, str(self._started_at)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                cwd=temp_directory,
                # Ray must not inherit tokens or keys.
                env={name: value for name, value in environment.items() if not name.upper().startswith("ROADICE_")},
                # Ctrl-C reaches only the parent, which then stops this group. Not a new session: Linux shares the
                # cores equally between sessions, whatever their niceness, so training would delay queries.
                process_group=0,
                text=True,
                errors="replace",
            )
        assert child.stdin
        reader = threading.Thread(target=self._forward_output, args=[child.stdout], daemon=True)
        reader.start()
        with suppress(BrokenPipeError, ChildProcessError), child.stdin:
            print(settings.model_dump_json(), file=child.stdin, flush=True)
            # WNOWAIT leaves a zombie, so the group's id cannot be reused before `_kill_process_group` signals it.
            os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
        self._kill_process_group()
        child.wait()
        shutil.rmtree(temp_directory, ignore_errors=True)
        return None

    def _forward_output(self, lines: Iterator[str]) -> None:
        for line in lines:
            if text := forward_log_line(line):
                self.recent_log_lines.append(text)

    def _stop(self, supervisor: threading.Thread) -> None:
        self._stop_event.set()
        self._kill_process_group()
        if supervisor.is_alive():
            supervisor.join()

    def _kill_process_group(self) -> None:
        with self._lock:
            if self._child:
                with suppress(ProcessLookupError):
                    os.killpg(self._child.pid, signal.SIGKILL)
                self._child = None


def _has_running_fleet(store_url: str) -> bool:
    """Return whether the heartbeat advances. A recent one alone may be this server's own, from before a restart."""
    with closing(open_store(store_url)) as store:
        heartbeat = HEARTBEATS.get(store, COORDINATOR_NAME)
        time.sleep(max(0, 2 * HEARTBEAT_INTERVAL_S - abs(time.time() - heartbeat.sent_at)) if heartbeat else 0)
        return HEARTBEATS.get(store, COORDINATOR_NAME) != heartbeat
