"""An installation's first minutes. test_commands.py runs this in namespaces of its own."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

from roadice.client import Client
from roadice.feeds.simulator.network import simulate_network
from roadice.gateway.rpc.converters.readings import readings_to_proto
from roadice.gateway.rpc.converters.stations import station_to_proto
from tests.k8s.pods import Pod, get_head_address, get_resource_data, scrape_metrics
from tests.support.gateway import run_cli, wait_until


def read_log_records(pod):
    return [json.loads(line) for line in pod.log.read_text().splitlines() if line.startswith('{"level"')]


def main(root):
    secrets = get_resource_data("Secret", "roadice")
    (root / "ca.crt").write_text(get_resource_data("Secret", "roadice-tls")["ca.crt"])
    os.environ["ROADICE_TLS_CA"] = str(root / "ca.crt")

    redis = Pod("redis", root).wait_until_ready()
    # Kubernetes starts pods in any order, so the gateway must wait for Ray, and the fleet for its workers.
    gateway = Pod("gateway", root, ROADICE_TRAINING_EFFORT="0.02", ROADICE_TRAINING_WORKERS="1").wait_until_ready()
    head, training, stations = (Pod(name, root).wait_until_ready() for name in ("head", "training", "stations"))

    # What KubeRay's init container runs before each worker.
    subprocess.run(["ray", "health-check", "--address", get_head_address()], env=stations.environment, check=True)

    simulated_network = simulate_network(2, days=4, end=int(time.time()), faults=False)
    with Client("tls://localhost:50051", token=secrets["write_token"]) as client:
        wait_until(lambda: client.status().capacity)
        client.register(map(station_to_proto, simulated_network.stations))
        assert client.ingest(series=[readings_to_proto(*pair) for pair in simulated_network.readings.items()]).accepted
        wait_until(lambda: [risk.HasField("outlook") for risk in client.risk().stations] == [True, True])
        wait_until(lambda: client.models().models)

    assert [name for name in stations.list_worker_titles() if name.endswith("Actor")] == [
        "CoordinatorActor",
        "FaultDetectionActor",
        "StationActor",
        "StationActor",
    ]
    assert not [name for name in head.list_worker_titles() + training.list_worker_titles() if name.endswith("Actor")]
    assert "roadice_actors_ready 2.0" in scrape_metrics().text
    assert scrape_metrics(token=False).status_code == 401

    backup = Pod("backup", root)
    assert backup.process.wait(120) == 0
    [file] = backup.working_directory.iterdir()
    run_cli("restore", file, "--data-dir", root / "restored")

    wait_until(
        lambda: any(r["worker"] == "coordinator" and "training run" in r["message"] for r in read_log_records(stations))
    )
    gateway.process.terminate()
    assert gateway.process.wait(60) == 0
    assert len(read_log_records(gateway)) == len(gateway.log.read_text().splitlines()) > 0
    for pod in (redis, gateway, head, stations, training, backup):
        assert {path.name for path in (root / pod.name).iterdir()} <= pod.volume_directories, (
            "it wrote outside its volumes"
        )
        assert not [name for name, secret in secrets.items() if secret in pod.log.read_text()], pod.name


if __name__ == "__main__":
    main(Path(sys.argv[1]))
