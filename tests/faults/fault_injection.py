"""Inject faults into a real cluster under traffic, and compare it with a fault-free reference fleet on SQLite.

Run inside `ISOLATION_COMMAND`: python -m tests.faults.fault_injection DIRECTORY SEED FAULT...
It prints one line of JSON for each fault.
"""

import json
import math
import random
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import psutil

from roadice.actors.coordinator.training_scheduler import run_training_task
from roadice.actors.tasks.ray_runner import run_training_subtask
from roadice.client import Client
from roadice.cluster.archive.location import iterate_manifests
from roadice.cluster.settings import Settings
from roadice.cluster.store import migrations
from roadice.cluster.store.interface import run_transaction
from roadice.cluster.tables.clock import CLOCK_KEY, SIMULATED_TIME
from roadice.cluster.tables.fleet import ACTOR_STARTS, COORDINATOR_NAME, HEARTBEATS
from roadice.cluster.tables.forecasts import FORECASTS
from roadice.cluster.tables.readings import add_readings
from roadice.cluster.tables.training_runs import TRAINING_RUNS, RunState, queue_run
from roadice.feeds.simulator.network import simulate_network
from roadice.gateway.rpc.converters.readings import readings_to_proto
from roadice.gateway.services.station_registry import ConflictPolicy, register_stations
from roadice.models.domain.arrays import DAY, HOUR, MINUTE
from roadice.models.domain.readings import Quantity
from roadice.models.training.schedule import TrainingTask
from roadice.protos import risk_pb2
from roadice.runtime import run_service
from tests.faults.cluster import RECEIVER_NAME, SETTINGS, TOKEN, run_cluster
from tests.faults.traffic import PROBE_ID, RECOVERY_TIMEOUT_S, TrafficGenerator, call_if_available, retry_until
from tests.faults.workload import Workload
from tests.support.history import run_purge
from tests.support.receivers import ROBOT_KEY
from tests.support.redis_server import PASSWORD

STATION_COUNT = 4
STEP_S = 15 * MINUTE
STEPS_PER_FAULT = 2
PROBE_AGE_S = 100 * DAY  # old enough to be archived
MAX_INTERRUPTION_DELAY_S = 0.1
MIGRATION_SOURCE = 'MIGRATIONS[max(MIGRATIONS) + 1] = Migration({"station": lambda record: record.value + b" "})\n'


class FaultInjector:
    """Feeds the same readings to `cluster` and to the service `reference`, and injects faults into the cluster."""

    def __init__(self, cluster, reference, fault_count, seed):
        self.cluster, self.store, self.reference = cluster, cluster.store, reference
        self.stores = cluster.store, reference.gateway.store
        self.random = random.Random(seed)
        extra_days = math.ceil(fault_count * STEPS_PER_FAULT * STEP_S / DAY)
        self.network = simulate_network(STATION_COUNT, days=8 + extra_days, faults=False, weather_runs=True)
        self.now = self.network.start_time - extra_days * DAY
        self.traffic = TrafficGenerator(cluster, self.now - PROBE_AGE_S)
        history = self.select_readings(0, self.now)
        for store in self.stores:
            register_stations(store, self.network.stations, ConflictPolicy.FAIL)
            run_transaction(store, lambda transaction, store=store: add_readings(store, transaction, history))
        self.workload = Workload(cluster, Client(reference.addresses.grpc), self.network, self.stores, self.now)
        for store in self.stores:
            SIMULATED_TIME.commit_value(store, CLOCK_KEY, self.now)
        self.wait_until_processed()

    def inject_fault(self, fault):
        """Inject `fault`, advance two steps, and return the outcome.

        The fleets are compared after the second step: while a station is down its neighbours forecast without it,
        and those forecasts are not recomputed.
        """
        traffic = self.traffic
        query_count, acknowledged_count = traffic.query_count, len(traffic.acknowledged_timestamps)
        error_count, stale_count = len(traffic.query_errors), traffic.stale_count
        self.workload.send_writes(self.random.choice(self.cluster.clients), self.now)
        if self.now % HOUR == 0:
            # These writes reissue the hour's entry in the forecast history. A fault could prevent that, and the entry
            # that was served instead would then change the rounding of online correction for a week.
            self.wait_until_processed()
        injected_at = time.monotonic()
        INJECTORS[fault](self)
        self.advance_clock()
        recovery_s = time.monotonic() - injected_at
        self.advance_clock()
        actual, expected = map(self.load_forecasts, self.stores)
        for client in self.cluster.clients:
            retry_until(lambda client=client: {risk.issued_at.seconds for risk in client.risk().stations} == {self.now})
        client = self.random.choice(self.cluster.clients)
        logs = "".join(path.read_text(errors="replace") for path in self.cluster.directory.glob("*.log"))
        return {
            "fault": fault,
            "recovered_s": round(recovery_s, 2),
            "queries": traffic.query_count - query_count,
            "acknowledged": len(traffic.acknowledged_timestamps) - acknowledged_count,
            "failed_queries": traffic.query_errors[error_count:],
            "shown_stale": traffic.stale_count - stale_count,
            "lost": traffic.count_lost_readings() + self.workload.count_lost_writes(client, self.now),
            "same_forecasts": actual == expected and len(actual) == STATION_COUNT,
            "same_sections": self.workload.has_reference_sections(client),
            "weather_used": all(forecast.weather_run for forecast in FORECASTS.get_all(self.store).values()),
            "notifications": len(set(self.cluster.receivers.webhook_ids[RECEIVER_NAME])),
            "secret_logged": any(secret in logs for secret in (TOKEN, PASSWORD, ROBOT_KEY)),
        }

    def load_forecasts(self, store):
        return {station_id: forecast.to_bytes() for station_id, forecast in FORECASTS.get_all(store).items()}

    def select_readings(self, start, end):
        return {
            station_id: readings.select_time_range(start, end) for station_id, readings in self.network.readings.items()
        }

    def advance_clock(self):
        """Ingest one step's readings before moving the clock, so that both fleets process them in one round."""
        batch = self.select_readings(self.now + 1, self.now + STEP_S)
        series = [readings_to_proto(station_id, readings) for station_id, readings in batch.items()]
        retry_until(lambda: not self.random.choice(self.cluster.clients).ingest(series=series).rejections)
        self.now += STEP_S
        retry_until(lambda: SIMULATED_TIME.commit_value(self.store, CLOCK_KEY, self.now))
        self.reference.advance_clock(self.now, batch)
        self.wait_until_processed()

    def wait_until_processed(self):
        revision = retry_until(lambda: self.store.get_changes([]).revision)
        retry_until(lambda: (heartbeat := self.get_heartbeat()) and heartbeat.processed_revision >= revision)
        self.reference.wait_until_processed()

    def get_heartbeat(self):
        return HEARTBEATS.get(self.store, COORDINATOR_NAME)

    def get_actor_pids(self):
        return sorted(start.pid for start in ACTOR_STARTS.get_all(self.store).values())

    def check_placement(self):
        """Inject no fault, and assert that the actors run on both station nodes and nowhere else."""
        pids = set(self.get_actor_pids())
        pids_by_node = [pids & node.get_descendant_pids() for node in self.cluster.station_nodes]
        assert all(pids_by_node), pids_by_node
        assert set.union(*pids_by_node) == pids

    def kill_actor(self):
        psutil.Process(self.random.choice(self.get_actor_pids())).kill()

    def suspend_actor(self):
        psutil.Process(self.random.choice(self.get_actor_pids())).suspend()

    def kill_coordinator(self):
        psutil.Process(self.get_heartbeat().pid).kill()

    def kill_training_task(self):
        def find_task_process():
            for pid in self.cluster.training_node.get_descendant_pids():
                with suppress(psutil.NoSuchProcess):
                    if any(argument.startswith(title) for argument in psutil.Process(pid).cmdline()):
                        return psutil.Process(pid)
            return None

        title = f"ray::{self.random.choice([run_training_task, run_training_subtask]).__name__}"
        runs = [queue_run(store, TrainingTask.RETRAIN, self.now) for store in self.stores]
        retry_until(find_task_process).kill()
        for store, run in zip(self.stores, runs, strict=True):
            retry_until(lambda store=store, key=str(run.number): not TRAINING_RUNS.get(store, key).is_active)
            assert TRAINING_RUNS.get(store, str(run.number)).state is RunState.SUCCEEDED
        self.wait_until_processed()

    def kill_gateways(self):
        """Restart each gateway, including the one that started the fleet, and assert that no actor restarts."""
        expected_pids = self.get_actor_pids(), self.get_heartbeat().pid
        self.restart_gateways()
        assert (self.get_actor_pids(), self.get_heartbeat().pid) == expected_pids

    def restart_gateways(self):
        for index, gateway in enumerate(self.cluster.gateways):
            with self.traffic.pause_queries(index):
                gateway.kill()
                gateway.start().wait_until_ready()

    def kill_coordinator_node(self):
        """Restart the node only after the coordinator has moved to the other one."""
        pid = self.get_heartbeat().pid
        [node] = [node for node in self.cluster.station_nodes if pid in node.get_descendant_pids()]
        node.kill()
        retry_until(lambda: self.get_heartbeat().pid != pid)
        node.start().wait_until_ready()

    def kill_head(self):
        """Restart Ray, and wait for both gateways to reconnect, since either one alone would restart the fleet."""

        def count_connections():
            return [gateway.log_path.read_text().count("joined the Ray cluster") for gateway in self.cluster.gateways]

        previous_counts = count_connections()
        self.cluster.kill_ray()
        self.cluster.start_ray()
        retry_until(
            lambda: all(count > previous for count, previous in zip(count_connections(), previous_counts, strict=True))
        )

    def kill_redis(self):
        self.cluster.redis.kill()
        time.sleep(1)
        self.cluster.redis.start()

    def fill_disk(self):
        """Redis exits rather than acknowledge a write that failed. Restart it once there is free space."""
        filler_path = self.cluster.redis.directory / "filler"
        with suppress(OSError), filler_path.open("wb", buffering=0) as file:
            while True:
                file.write(bytes(1 << 20))
        self.cluster.redis.process.wait(RECOVERY_TIMEOUT_S)
        filler_path.unlink()
        self.cluster.redis.start()

    def interrupt_operation(self, operation):
        """Kill Redis shortly after `operation` starts, and then repeat `operation` until it succeeds."""
        with ThreadPoolExecutor(1) as executor:
            attempt = executor.submit(call_if_available, operation)
            time.sleep(self.random.uniform(0, MAX_INTERRUPTION_DELAY_S))
            self.cluster.redis.kill()
            self.cluster.redis.start()
            attempt.result()
        retry_until(operation)

    def interrupt_undo(self):
        """Import wrong values into the cluster alone, let them change its forecasts, and undo the import."""
        client, series = self.random.choice(self.cluster.clients), []
        self.wait_until_processed()
        previous_forecasts = self.load_forecasts(self.store)
        for station_id, readings in self.select_readings(self.now - 6 * HOUR, self.now).items():
            shifted = replace(readings, values=readings.values.copy())
            shifted.values[:, Quantity.SURFACE_TEMP_C] += 1
            series.append(readings_to_proto(station_id, shifted))
        import_id = client.begin_import("wrong values").id
        client.add_import_readings(import_id, series, force=True)
        client.finish_import(import_id)
        self.wait_until_processed()
        assert self.load_forecasts(self.store) != previous_forecasts
        self.interrupt_operation(lambda: client.undo_import(import_id))
        # Once the clock moves, the hour's forecast stays in the history as it was served, and so in online correction.
        self.wait_until_processed()
        assert self.load_forecasts(self.store) == previous_forecasts

    def interrupt_archiving(self):
        """Move the probe's readings to the archive, while more of them arrive for the same day."""
        retry_until(lambda: self.store.get_backend().list_records(f"readings/{PROBE_ID}"))  # its tail is compacted
        self.interrupt_operation(lambda: run_purge(self.store, self.cluster.directory / "archive", self.now))
        assert any(PROBE_ID in record.kind for record in iterate_manifests(self.store.get_backend()))

    def upgrade_release(self):
        """Install code with a new store format, restart the gateways, and wait until every actor has been replaced."""
        outdated_processes = [psutil.Process(pid) for pid in (*self.get_actor_pids(), self.get_heartbeat().pid)]
        with (self.cluster.package_directory / "cluster" / "store" / "migrations.py").open("a") as source:
            source.write(MIGRATION_SOURCE)
        exec(MIGRATION_SOURCE, vars(migrations))  # this process reads the cluster's store too
        self.restart_gateways()
        retry_until(lambda: not any(process.is_running() for process in outdated_processes))
        assert migrations.read_format_state(self.store)[:2] == (migrations.get_latest_version(), None)

    def check_total_outage(self):
        """Kill Ray and Redis for good, and assert that every gateway reports the expired forecasts as UNKNOWN."""
        self.cluster.kill_ray()
        SIMULATED_TIME.commit_value(self.store, CLOCK_KEY, self.now + 2 * HOUR)
        for client in self.cluster.clients:
            retry_until(lambda client=client: client.risk().as_of.seconds > self.now)
        self.cluster.redis.kill()
        levels = {risk.level for client in self.cluster.clients for risk in client.risk().stations}
        levels |= {section.level for client in self.cluster.clients for section in client.get_sections().sections}
        assert levels == {risk_pb2.LEVEL_UNKNOWN}


INJECTORS = {
    "placement": FaultInjector.check_placement,
    "training_task": FaultInjector.kill_training_task,
    "actor": FaultInjector.kill_actor,
    "frozen_actor": FaultInjector.suspend_actor,
    "coordinator": FaultInjector.kill_coordinator,
    "redis": FaultInjector.kill_redis,
    "undo": FaultInjector.interrupt_undo,
    "archiving": FaultInjector.interrupt_archiving,
    "full_disk": FaultInjector.fill_disk,
    "gateway": FaultInjector.kill_gateways,
    "node": FaultInjector.kill_coordinator_node,
    "upgrade": FaultInjector.upgrade_release,
    "head": FaultInjector.kill_head,
}


def main(directory, seed, faults):
    # One station to an actor, as in the cluster: forecasts that share a batch are equal only within rounding.
    settings = Settings(data_dir=directory / "reference", grpc_port=0, http_port=0, **SETTINGS)
    with run_cluster(directory) as cluster, run_service(settings) as reference:
        injector = FaultInjector(cluster, reference, len(faults), seed)
        with injector.traffic.run_threads():
            for fault in faults:
                print(json.dumps(injector.inject_fault(fault)), flush=True)
            retry_until(lambda: not injector.workload.list_undelivered_transitions(injector.now))
            injector.check_total_outage()


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3:])
