"""A small production cluster: Redis on a disk that can fill, four Ray nodes, and two gateways with tokens."""

import secrets
import shutil
import subprocess
import sys
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from roadice.client import Client
from roadice.cluster.ray_environment import create_embedded_environment
from roadice.cluster.store.factory import open_store
from roadice.cluster.store.interface import Store
from tests.support.ray_nodes import ADDRESS, CLIENT_ADDRESS, ManagedProcess, create_ray_node
from tests.support.receivers import WEBHOOK_SECRET, MockServices, run_mock_services
from tests.support.redis_server import RedisServer

TOKEN = "a-token-that-no-log-may-hold"
RECEIVER_NAME = "duty"
SETTINGS = {  # by external name, since they also become environment variables
    "exercise": True,
    "retrain_days": 0,
    "training_effort": 0.05,
    "training_workers": 1,
    "training_nice": 0,
    "threshold": 0.02,  # low, so that alerts are raised in any weather
    "patience_s": 4,
    "actor_timeout_s": 8,
}
# `roadice serve`, but on a simulated clock.
GATEWAY_SCRIPT = """
import logging, os, signal, sys
from roadice.cluster.logging_setup import start_logging
from roadice.cluster.settings import Settings
from roadice.runtime import run_service

start_logging(logging.INFO)
with run_service(Settings()):
    os.write(int(sys.argv[1]), b"up")
    signal.pause()
"""


@dataclass
class Cluster:
    directory: Path
    redis: RedisServer
    store: Store
    head: ManagedProcess
    station_nodes: list[ManagedProcess]
    training_node: ManagedProcess
    gateways: list[ManagedProcess]
    clients: list[Client]
    receivers: MockServices

    @property
    def package_directory(self):
        """The copy of the package that the nodes and the gateways import."""
        return self.directory / "code" / "roadice"

    def start_ray(self):
        self.head.start().wait_until_ready()
        for node in [node.start() for node in (*self.station_nodes, self.training_node)]:
            node.wait_until_ready()

    def kill_ray(self):
        """Kill every node, since in Kubernetes each one exits when it loses the head."""
        for node in (self.head, *self.station_nodes, self.training_node):
            node.kill()


@contextmanager
def run_cluster(directory):
    """Start the cluster. Call this only inside `ISOLATION_COMMAND`, which also terminates its processes."""
    disk_directory = directory / "disk"
    disk_directory.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=256m", "tmpfs", disk_directory], check=True)
    shutil.copytree(Path(__file__).parents[2] / "src" / "roadice", directory / "code" / "roadice")
    environment = create_embedded_environment(directory / "home")
    environment |= {"RAY_AUTH_TOKEN": secrets.token_hex(), "PYTHONPATH": str(directory / "code")}
    environment |= {"GRPC_ENABLE_FORK_SUPPORT": "0", "RAY_worker_niceness": "0"}
    environment["RAY_health_check_period_ms"] = "600"  # a dead node is detected after 3 s, not 15
    with (
        RedisServer(disk_directory) as redis,
        closing(open_store(redis.url)) as store,
        run_mock_services() as receivers,
    ):
        gateways, clients = [], []
        for index, address in enumerate([CLIENT_ADDRESS, ADDRESS]):
            settings = SETTINGS | {"store": redis.url, "ray": address, "worker_groups": True, "write_tokens": TOKEN}
            settings |= {"grpc_port": 7001 + index, "http_port": 0}
            settings |= {"webhooks": receivers.get_url("webhook", RECEIVER_NAME), "webhook_secret": WEBHOOK_SECRET}
            gateway_environment = environment | {
                f"ROADICE_{name.upper()}": str(value) for name, value in settings.items()
            }
            gateways.append(
                ManagedProcess(
                    [sys.executable, "-c", GATEWAY_SCRIPT], gateway_environment, directory / f"gateway{index}.log"
                )
            )
            clients.append(Client(f"127.0.0.1:{settings['grpc_port']}", token=TOKEN))
        station_nodes = [
            create_ray_node(environment, directory, f"stations{index}", "roadice_stations") for index in (0, 1)
        ]
        training_node = create_ray_node(environment, directory, "training", "roadice_training")
        head = create_ray_node(environment, directory, "head")
        cluster = Cluster(directory, redis, store, head, station_nodes, training_node, gateways, clients, receivers)
        cluster.start_ray()
        for gateway in [gateway.start() for gateway in gateways]:
            gateway.wait_until_ready()
        yield cluster
