"""`serve`, `replay` and `demo`, as subprocesses with embedded Ray."""

import json
import re
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

import psutil
import pytest

from roadice.client import Client
from roadice.feeds.simulator.network import simulate_network
from roadice.models.domain.arrays import HOUR
from roadice.models.domain.readings import Quantity
from roadice.protos import readings_pb2, risk_pb2, stations_pb2
from tests.support.gateway import CLI_COMMAND, FREE_PORT_OPTIONS, run_cli, scrape_metrics, wait_until

pytestmark = pytest.mark.slow

EXIT_TIMEOUT_S = 60


@contextmanager
def start_server(directory, *arguments):
    """Run `roadice serve`, and yield its process, a client and its HTTP URL."""
    log_path = directory / "serve.log"
    command = [*CLI_COMMAND, "serve", "--data-dir", directory / "data", *FREE_PORT_OPTIONS, *arguments]
    with log_path.open("w") as log_file, psutil.Popen(command, stderr=log_file) as process:
        try:
            match = wait_until(lambda: re.search(r"gRPC on (\S+) and HTTP on (\S+)\n", log_path.read_text()))
            grpc_address, http_url = match.groups()
            with Client(grpc_address) as client:
                yield process, client, http_url
        finally:
            with suppress(psutil.NoSuchProcess):
                process.terminate()
    assert "Traceback" not in log_path.read_text()


def is_running(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def wait_for_exit(processes):
    wait_until(lambda: not any(map(is_running, processes)))


def create_reading(timestamp, **values):
    return readings_pb2.Reading(station_id="a", time={"seconds": timestamp}, **values)


def wait_for_forecast(client, observed_at):
    wait_until(lambda: client.forecast("a").risk.observed_at.seconds == observed_at)


def register_station(client):
    client.register([stations_pb2.Station(id="a", latitude=54, longitude=23)])


def format_timestamp(timestamp):
    return datetime.fromtimestamp(timestamp, UTC).isoformat()


def test_file_in_a_watched_directory_is_forecast(tmp_path):
    watched_directory, age_s = tmp_path / "incoming", 600
    watched_directory.mkdir()
    row = f"a,54,23,{format_timestamp(int(time.time()) - age_s)},18,17"
    (watched_directory / "first.csv").write_text(f"station,latitude,longitude,time,surface_temp_c,air_temp_c\n{row}\n")
    with start_server(tmp_path, "--watch", watched_directory) as (_, client, http_url):
        [risk] = wait_until(lambda: [risk for risk in client.risk().stations if risk.HasField("outlook")])
        assert (risk.level, risk.basis) == (risk_pb2.LEVEL_CLEAR, stations_pb2.BASIS_FALLBACK)
        assert scrape_metrics(http_url)["roadice_feed_quiet_seconds", f"1 {watched_directory}"] >= age_s


def test_second_server_on_one_data_directory_is_rejected(tmp_path):
    with start_server(tmp_path):
        result = run_cli("serve", "--data-dir", tmp_path / "data", *FREE_PORT_OPTIONS, expect_success=False)
    assert "already serving" in result.stderr


def test_acknowledged_reading_survives_sigkill_of_all_processes(tmp_path):
    now = int(time.time())
    reading = create_reading(now, surface_temp_c=17, surface_state=readings_pb2.SURFACE_STATE_ICE)
    with start_server(tmp_path) as (process, client, _):
        register_station(client)
        client.ingest([create_reading(now - 600, surface_temp_c=18)])
        wait_for_forecast(client, now - 600)
        [ray_directory] = [driver.cwd() for driver in process.children()]
        processes = [process, *process.children(recursive=True)]
        assert client.ingest([reading]).accepted == 1
        for member in processes:
            with suppress(psutil.NoSuchProcess):
                member.kill()
        shutil.rmtree(ray_directory)
    with start_server(tmp_path) as (_, client, _):
        assert client.history("a").readings[-1] == reading
        wait_for_forecast(client, now)


def test_embedded_ray_restarts_after_a_crash_and_exits_with_the_server(tmp_path):
    now = int(time.time())
    with start_server(tmp_path) as (process, client, _):
        register_station(client)
        client.ingest([create_reading(now, surface_temp_c=17)])
        wait_for_forecast(client, now)

        [driver] = process.children()
        first_ray_processes = [driver, *driver.children(recursive=True)]
        next(child for child in driver.children() if child.name() == "gcs_server").kill()
        wait_for_exit([driver])
        client.ingest([create_reading(now + 1, surface_temp_c=16.5)])
        wait_for_forecast(client, now + 1)

        second_ray_processes = process.children(recursive=True)
        process.terminate()
        assert process.wait(EXIT_TIMEOUT_S) == 0
        wait_for_exit([*first_ray_processes, *second_ray_processes])


def write_readings_csv(path, network, start, end):
    with path.open("w") as file:
        print("station,latitude,longitude,time,surface_temp_c,air_temp_c", file=file)
        for station in network.stations:
            readings = network.readings[station.id].select_time_range(start, end)
            for timestamp, values in zip(readings.times, readings.values, strict=True):
                temps_c = values[[Quantity.SURFACE_TEMP_C, Quantity.AIR_TEMP_C]]
                print(
                    station.id,
                    station.latitude,
                    station.longitude,
                    format_timestamp(timestamp),
                    *temps_c,
                    sep=",",
                    file=file,
                )


def test_replay_streams_with_agency_rules_and_leaves_no_process_after_sigint(tmp_path, rules_path):
    network, readings_path = simulate_network(4, days=3, faults=False), tmp_path / "readings.csv"
    write_readings_csv(readings_path, network, network.start_time - 6 * HOUR, network.start_time + HOUR)
    expected_step_times = ["10:00", "10:15", "10:30", "10:45"]
    command = [*CLI_COMMAND, "replay", readings_path, "--start", "2026-01-15T18:00+08:00", "--speed=0", "--hold"]
    command += ["--stations-per-actor=3", "--rules", rules_path, *FREE_PORT_OPTIONS]
    with psutil.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            step_lines = [process.stdout.readline() for _ in expected_step_times]
            title, _, *rows = (process.stdout.readline() for _ in range(2 + len(network.stations)))
            children = process.children(recursive=True)
        finally:
            process.send_signal(signal.SIGINT)
        assert process.wait(EXIT_TIMEOUT_S) == 0
    assert [line.split()[1] for line in step_lines] == expected_step_times
    assert sorted(row.split()[1] for row in rows) == ["SIM01", "SIM02", "SIM03", "SIM04"]
    assert [row.split()[:2] for row in rows if "rule: Inspection" in row] == [["RED", "SIM02"]]
    assert not any("UNKNOWN" in line for line in (*step_lines, title, *rows))
    wait_for_exit(children)


def test_demo_applies_agency_rules(rules_path):
    network = json.loads(run_cli("demo", "--once", "--size=2", "--json", "--rules", rules_path).stdout)
    levels = {risk["station"]["id"]: risk["level"] for risk in network["stations"] if risk["rule"] == "Inspection"}
    assert levels == {"SIM02": "LEVEL_RED"}
