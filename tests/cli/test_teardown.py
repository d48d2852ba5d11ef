"""However a command with embedded Ray ends, it exits and leaves no process or temporary file."""

import os
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from tests.support.gateway import FREE_PORT_OPTIONS, wait_until

pytestmark = pytest.mark.slow

# Sends a signal before two steps of the teardown: the fleet's and the temporary directory's.
SIGNAL_DURING_TEARDOWN = """
import signal, tempfile
from roadice.actors.supervisor.fleet_process import FleetProcess
def send_signal_before(owner, name):
    original = getattr(owner, name)
    def wrapper(*arguments):
        signal.raise_signal(signal.SIGTERM)
        return original(*arguments)
    setattr(owner, name, wrapper)
send_signal_before(FleetProcess, "_stop")
send_signal_before(tempfile.TemporaryDirectory, "cleanup")
"""
# What psutil sees of the init process when /proc is mounted with hidepid=1.
HIDE_PID_1 = """
import psutil._pslinux as linux
original_open = linux.open_binary
def open_binary(path):
    if path.startswith("/proc/1/"):
        raise PermissionError(13, "Permission denied", path)
    return original_open(path)
linux.open_binary = open_binary
"""


def list_session_processes(session_id):
    """Return the live processes of a session. Unlike a list of descendants, this includes orphans."""
    processes = []
    for process in psutil.process_iter(["status"]):
        with suppress(ProcessLookupError):
            if os.getsid(process.pid) == session_id and process.info["status"] != psutil.STATUS_ZOMBIE:
                processes.append(process)
    return processes


@contextmanager
def start_roadice(*arguments, patch=""):
    """Yield the process, then assert that its session and its temporary directory become empty."""
    command = [sys.executable, "-c", f"{patch}\nfrom roadice.cli import main\nmain()", *map(str, arguments)]
    with tempfile.TemporaryDirectory(prefix="", dir="/tmp") as temp_directory:  # short enough for Ray's sockets
        environment = os.environ | {"TMPDIR": temp_directory}
        process = psutil.Popen(command, env=environment, stderr=subprocess.PIPE, text=True, start_new_session=True)
        try:
            yield process
            stderr = process.communicate(timeout=300)[1]
            assert "Traceback" not in stderr, stderr
            wait_until(lambda: not list_session_processes(process.pid))
            assert list(Path(temp_directory).glob("roadice-*")) == []
        finally:
            for leaked in list_session_processes(process.pid):
                leaked.kill()


def wait_for_actors(process):
    assert any("the fleet is running" in line for line in process.stderr)
    [driver] = process.children()
    return driver


@pytest.mark.parametrize(
    ("patch", "expected_status"), [(SIGNAL_DURING_TEARDOWN, 130), (HIDE_PID_1, 0)], ids=["signal", "hidepid"]
)
def test_the_demo_completes_its_teardown(patch, expected_status):
    with start_roadice("demo", "--once", "--size=2", patch=patch) as process:
        pass
    assert process.returncode == expected_status


def test_a_signal_while_ray_starts_leaves_no_process_or_file(tmp_path):
    with start_roadice("serve", "--data-dir", tmp_path, *FREE_PORT_OPTIONS) as process:
        wait_until(lambda: len(list_session_processes(process.pid)) > 2)
        process.terminate()
    assert process.returncode == 0


def test_ray_ends_when_its_parent_is_killed(tmp_path):
    with start_roadice("serve", "--data-dir", tmp_path, *FREE_PORT_OPTIONS) as process:
        wait_for_actors(process)
        process.kill()


def test_stopped_ray_processes_end_when_the_driver_is_killed(tmp_path):
    with start_roadice("serve", "--data-dir", tmp_path, *FREE_PORT_OPTIONS) as process:
        driver = wait_for_actors(process)
        ray_processes = driver.children(recursive=True)
        assert {os.getpgid(member.pid) for member in ray_processes} == {driver.pid}
        os.killpg(driver.pid, signal.SIGSTOP)
        driver.kill()
        wait_until(lambda: not set(ray_processes) & set(list_session_processes(process.pid)))
        process.terminate()
    assert process.returncode == 0
