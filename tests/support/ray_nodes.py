"""A Ray cluster of several nodes on one machine. Use it inside `ISOLATION_COMMAND`, where its fixed ports are free."""

import json
import os
import subprocess
import sys
from contextlib import suppress

import psutil

# A network with only loopback, mounts of its own, and no process that outlives the command.
ISOLATION_COMMAND = [
    *("unshare", "--net", "--pid", "--fork", "--kill-child", "--mount-proc", "--map-root-user"),
    *("sh", "-c", 'ip link set lo up && "$@"; exit', "--"),
]
ADDRESS = "127.0.0.1:6379"
CLIENT_ADDRESS = "ray://127.0.0.1:10001"
# `ray start` refuses to add a node under the setting that keeps Ray on loopback, so this does what it would.
NODE_SCRIPT = f"""
import json, os, sys, time
from ray._private.node import Node
from ray._private.parameter import RayParams

options = json.loads(sys.argv[1])
is_head = not options["num_cpus"]
addresses = dict(gcs_server_port=6379, ray_client_server_port=10001) if is_head else dict(gcs_address="{ADDRESS}")
fixed = dict(include_dashboard=False, object_store_memory=100 << 20, num_gpus=0, dashboard_agent_listen_port=0)
fixed["include_log_monitor"] = is_head  # the nodes share a log directory
# Nodes that start together on one machine would choose the same sockets.
for name in ("raylet", "plasma_store"):
    fixed[name + "_socket_name"] = os.path.join(options["temp_dir"], name + str(os.getpid()))
parameters = RayParams(**options, **addresses, **fixed, min_worker_port=0, max_worker_port=0)
node = Node(parameters, head=is_head, spawn_reaper=False)
os.write(int(sys.argv[2]), b"up")
while not node.dead_processes():
    time.sleep(0.5)
"""


def kill_descendants(root):
    """Suspend all descendants of `root` and then kill them, so that none can fork a child that would be missed."""
    suspended = set()
    while descendants := set(root.children(recursive=True)) - suspended:
        for process in descendants:
            with suppress(psutil.NoSuchProcess):
                process.suspend()
        suspended |= descendants
    for process in suspended:
        with suppress(psutil.NoSuchProcess):
            process.kill()


class ManagedProcess:
    """A command that can be killed together with its descendants, as in a machine failure, and restarted."""

    def __init__(self, command, environment, log_path):
        self._command, self._environment, self.log_path = command, environment, log_path

    def start(self, **environment_overrides):
        """Start the command without waiting. Its last argument is a file descriptor to write to when it is ready."""
        self._environment = self._environment | environment_overrides
        self._reader, writer = os.pipe()
        with self.log_path.open("a") as log_file:
            command = [*self._command, str(writer)]
            self._child = psutil.Popen(
                command, env=self._environment, stdout=log_file, stderr=subprocess.STDOUT, pass_fds=[writer]
            )
        os.close(writer)
        return self

    def wait_until_ready(self):
        """Return the message that the command writes when it is ready."""
        message = os.read(self._reader, 200).decode()
        os.close(self._reader)
        assert message, self.log_path.read_text()
        return message

    def get_descendant_pids(self):
        return {child.pid for child in self._child.children(recursive=True)}

    def kill(self):
        with suppress(psutil.NoSuchProcess):
            self._child.suspend()
            kill_descendants(self._child)
            self._child.kill()
        self._child.wait()


def create_ray_node(environment, directory, name, group=None):
    """Return the head node, which runs no work, or a one-core node of the worker group `group`."""
    options = {"num_cpus": int(bool(group)), "resources": {group: 1} if group else {}, "temp_dir": str(directory)}
    return ManagedProcess(
        [sys.executable, "-c", NODE_SCRIPT, json.dumps(options)], environment, directory / f"{name}.log"
    )
