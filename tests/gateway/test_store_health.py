"""Damaged records, refused writes and a Redis rollback, as a gateway and the command line report them."""

import shutil
from contextlib import closing

import httpx
import pytest
from typer.testing import CliRunner

from roadice.actors.coordinator.control_loop import Coordinator
from roadice.cli import app
from roadice.client import Client
from roadice.cluster.settings import Settings
from roadice.cluster.store.factory import open_store
from roadice.cluster.store.interface import ROLLBACK_KEY, Transaction, UndecodableRecordError
from roadice.cluster.store.sqlite import SqliteStore
from roadice.cluster.tables.access.tokens import REGISTRY_KEY, TOKEN_REGISTRY
from roadice.cluster.tables.stations import STATIONS
from roadice.cluster.tables.training_runs import LAST_RUN_KEY, LAST_RUN_NUMBER, queue_run
from roadice.errors import UnavailableError
from roadice.gateway.application import Gateway
from roadice.gateway.server import run_servers
from roadice.gateway.services.store_health import StoreHealthMonitor
from roadice.models.domain.station import Station
from roadice.models.training.schedule import TrainingTask
from roadice.protos import risk_pb2
from tests.actors.fake_runtime import FakeRuntime
from tests.support.gateway import NOW, add_test_stations, create_step_forecast, publish_forecasts, wait_until
from tests.support.redis_server import RedisServer

SETTINGS = Settings(is_simulation=True, grpc_port=0, http_port=0)


def invoke_cli(*arguments):
    return CliRunner().invoke(app, list(arguments))


def get_warnings(addresses):
    return httpx.get(f"{addresses.http}/api/v1/live", trust_env=False).json()["trouble"]


def test_gateway_starts_without_a_damaged_record_and_reports_it_until_it_is_rewritten(gateway, store):
    add_test_stations(gateway)
    store.commit(Transaction(writes={("forecast", "clear"): b"\x01\x02", ("station", "yellow"): b'{"id": 7'}))
    restarted = Gateway(SETTINGS, store)
    with run_servers(restarted) as addresses, Client(addresses.grpc) as client:
        levels = {risk.station.id: risk.level for risk in client.risk().stations}
        assert (levels["clear"], levels["red"], len(levels)) == (risk_pb2.LEVEL_UNKNOWN, risk_pb2.LEVEL_RED, 4)
        wait_until(lambda: client.get_store_health().damaged_count == 2)
        assert "store_damaged" in get_warnings(addresses)
        assert "record 'yellow' of kind 'station'" in invoke_cli("status", "--server", addresses.grpc).output

        STATIONS.commit_value(store, "yellow", Station("yellow", 55, 24))
        publish_forecasts(restarted, create_step_forecast("clear"))
        restarted.get_component(StoreHealthMonitor).check_store()
        assert "store_damaged" not in get_warnings(addresses)


def test_damaged_tokens_never_open_the_gateway(store):
    store.commit(Transaction(writes={(TOKEN_REGISTRY.kind, REGISTRY_KEY): b"{"}))
    with pytest.raises(UndecodableRecordError, match="roadice check"):
        Gateway(SETTINGS, store)


def test_check_finds_marks_and_removes_damage_and_recomputes_a_counter(gateway, store, store_url):
    add_test_stations(gateway)
    queue_run(store, TrainingTask.ADAPT, NOW)
    assert invoke_cli("check", "--store", store_url).exit_code == 0
    store.commit(Transaction(writes={("readings/red", "20468"): b"junk", (LAST_RUN_NUMBER.kind, LAST_RUN_KEY): b"?"}))

    result = invoke_cli("check", "--store", store_url)
    assert (result.exit_code, "Damaged: the readings of station red for 2026-01-15" in result.output) == (1, True)
    monitor = gateway.get_component(StoreHealthMonitor)
    monitor.check_store()
    assert len(monitor.list_damaged_records()) == 2
    with pytest.raises(UndecodableRecordError):
        queue_run(store, TrainingTask.RETRAIN, NOW)

    assert invoke_cli("check", "--store", store_url, "--remove-damaged").exit_code == 0
    assert invoke_cli("check", "--store", store_url).exit_code == 0
    assert {record.value for record in store.get_changes(["quarantined_record"]).records} == {b"junk", b"?"}
    assert queue_run(store, TrainingTask.RETRAIN, NOW).number == 2
    monitor.check_store()
    assert monitor.list_damaged_records() == []


def test_refused_write_shows_in_status_and_console(addresses, client, monkeypatch):
    def refuse_commit(*_):
        raise UnavailableError("database or disk is full")

    monkeypatch.setattr(SqliteStore, "commit", refuse_commit)
    with pytest.raises(UnavailableError):
        client.start_training()
    assert "store_unwritable" in get_warnings(addresses)
    assert "WRITES FAIL: database or disk is full" in invoke_cli("status", "--server", addresses.grpc).output


def test_train_cancel_ends_the_active_run(addresses, client):
    number = client.start_training().number
    assert "cancelled" in invoke_cli("train", "--cancel", "--server", addresses.grpc).output
    assert client.start_training().number == number + 1
    with pytest.raises(Exception, match=f"training run {number} is not queued or running"):
        client.cancel_training(number)


@pytest.mark.slow
@pytest.mark.parametrize("later_commit_count", [0, 100])  # with 100, the revision has overtaken the lost ones
def test_followers_reload_when_redis_comes_back_with_older_data(tmp_path, later_commit_count):
    with RedisServer(tmp_path / "redis") as server, closing(open_store(server.url)) as store:
        gateway = Gateway(SETTINGS, store)
        monitor = gateway.get_component(StoreHealthMonitor)
        coordinator = Coordinator(SETTINGS, store, FakeRuntime(store))
        STATIONS.commit_value(store, "kept", Station("kept", 54, 23))
        server.kill()
        shutil.copytree(server.directory, tmp_path / "snapshot")
        server.start()
        STATIONS.commit_value(store, "lost", Station("lost", 55, 23))
        STATIONS.commit_value(store, "kept", Station("kept", 54, 23, "Renamed"))
        coordinator.run_iteration()
        publish_forecasts(gateway, create_step_forecast("kept"), now=NOW)
        assert store.get([ROLLBACK_KEY])[0].value is None  # a restart that loses nothing is no rollback

        server.kill()
        shutil.rmtree(server.directory)
        shutil.copytree(tmp_path / "snapshot", server.directory)
        server.start()
        with closing(open_store(server.url)) as new_store:
            for _ in range(later_commit_count):
                new_store.commit(Transaction())
        gateway.cache.refresh_from_store()

        assert gateway.cache[STATIONS] == {"kept": Station("kept", 54, 23)}
        assert [(risk.station.id, risk.level.name) for risk in gateway.cache.get_risk_snapshot().risks.values()] == [
            ("kept", "UNKNOWN")
        ]
        assert monitor.get_rollback_time()
        with pytest.raises(UnavailableError, match="older data"):
            coordinator.run_iteration()
        replacement = Coordinator(SETTINGS, store, FakeRuntime(store))
        replacement.run_iteration()
        replacement.run_iteration()
