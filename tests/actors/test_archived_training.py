"""Ray's workers train on readings that exist only in an S3-compatible object store."""

import subprocess
import sys
from contextlib import closing

import pytest

from roadice.cli.training_progress import wait_for_training
from roadice.client import Client
from roadice.cluster.ray_environment import create_embedded_environment
from roadice.cluster.settings import Settings
from roadice.cluster.store.factory import open_store
from roadice.cluster.tables.clock import CLOCK_KEY, SIMULATED_TIME
from roadice.cluster.tables.forecasts import FORECASTS
from roadice.cluster.tables.model_registry import MODEL_VERSIONS
from roadice.errors import RoadiceError
from roadice.feeds.simulator.network import simulate_network
from roadice.gateway.services.station_registry import ConflictPolicy, register_stations
from roadice.models.domain.arrays import DAY
from roadice.runtime import run_service
from tests.support import s3_server
from tests.support.history import run_purge, write_readings
from tests.support.s3_server import ACCESS_KEY, CLIENT_ENVIRONMENT, SECRET_KEY, S3Server

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def aws_environment(monkeypatch):
    for name, value in CLIENT_ENVIRONMENT.items():
        monkeypatch.setenv(name, value)


def test_embedded_ray_finds_the_credentials_file_of_the_user(tmp_path, monkeypatch):
    """Ray runs with another home directory than the gateway that wrote the archive."""
    (tmp_path / ".aws").mkdir()
    (tmp_path / ".aws" / "credentials").write_text(
        f"[default]\naws_access_key_id = {ACCESS_KEY}\naws_secret_access_key = {SECRET_KEY}\n"
    )
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SHARED_CREDENTIALS_FILE"):
        monkeypatch.delenv(name, raising=False)
    with S3Server(tmp_path / "minio") as server:
        script = f"from roadice.cluster.archive.files import create_archive; create_archive({server.url!r})"
        subprocess.run([sys.executable, "-c", script], env=create_embedded_environment(tmp_path / "ray"), check=True)
        assert list((server.directory / "data" / "bucket").rglob("_roadice_archive"))


def test_training_reads_the_archive_with_the_credentials_of_the_gateway(tmp_path, monkeypatch, caplog):
    network = simulate_network(2, days=8, faults=False)
    now = network.start_time + 70 * DAY
    options = {"retrain_days": 0, "training_effort": 0.02, "training_workers": 1, "training_nice": 0}
    settings = Settings(
        data_dir=tmp_path, is_simulation=True, grpc_port=0, http_port=0, stations_per_actor=2, **options
    )
    with S3Server(tmp_path / "minio") as server, closing(open_store(settings.store_url)) as store:
        register_stations(store, network.stations, ConflictPolicy.FAIL)
        write_readings(store, network.readings)
        SIMULATED_TIME.commit_value(store, CLOCK_KEY, now)
        run_purge(store, server.url, now)
        assert not store.get_backend().list_records("readings/SIM01")

        def restart_server(secret_key):
            server.kill()
            monkeypatch.setattr(s3_server, "SECRET_KEY", secret_key)
            server.start()

        restart_server("a-rotated-key")
        with run_service(settings) as service, Client(service.addresses.grpc) as client:
            service.wait_until_processed()
            with pytest.raises(RoadiceError, match=r"the archive at s3://bucket.* cannot read") as error:
                wait_for_training(client, client.start_training())
            assert FORECASTS.get_all(store).keys() == network.readings.keys()

            restart_server(SECRET_KEY)
            run = wait_for_training(client, client.start_training())
        card = MODEL_VERSIONS.get(store, str(run.model_version)).card
    times = network.readings["SIM01"].times
    assert times[0] <= card.data_start < times[0] + 2 * DAY < times[-1] - 2 * DAY < card.data_end
    assert SECRET_KEY not in caplog.text + str(error.value)
