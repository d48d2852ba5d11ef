"""The cache follows the store and the clock, and expires forecasts without the store."""

import time

import pytest

from roadice.client import Client
from roadice.cluster.settings import Settings
from roadice.cluster.store.interface import Transaction
from roadice.cluster.tables.model_registry import CURRENT_VERSION, MODELS, VERSION_KEY
from roadice.gateway.application import Gateway
from roadice.gateway.server import run_servers
from roadice.gateway.state.risk_snapshot import REASSESSMENT_GRACE_S
from roadice.models.domain.arrays import MINUTE
from roadice.models.domain.risk_level import Level
from roadice.protos import risk_pb2 as pb
from tests.support.gateway import (
    NOW,
    add_test_stations,
    create_step_forecast,
    publish_forecasts,
    run_cli,
    scrape_metrics,
    wait_until,
)


@pytest.mark.slow
def test_level_becomes_unknown_by_the_wall_clock_after_the_store_closes(gateway, store):
    add_test_stations(gateway)
    live_gateway = Gateway(Settings(grpc_port=0, http_port=0), store)
    with run_servers(live_gateway) as addresses, Client(addresses.grpc) as client:
        publish_forecasts(live_gateway, create_step_forecast("clear", issued_at=int(time.time())))
        assert live_gateway.cache.get_risk_snapshot().get_station_risk("clear").level is Level.CLEAR
        publish_forecasts(live_gateway, create_step_forecast("clear", issued_at=int(time.time()) - 90 * MINUTE + 1))
        store.close()
        wait_until(lambda: client.forecast("clear").risk.level == pb.LEVEL_UNKNOWN)
        assert {risk.level for risk in client.risk().stations} == {pb.LEVEL_UNKNOWN}


def test_second_gateway_serves_the_same_store(gateway, client):
    add_test_stations(gateway)
    with run_servers(Gateway(gateway.settings, gateway.store)) as addresses, Client(addresses.grpc) as second_client:
        assert second_client.risk() == client.risk()
        client.retire("red")
        wait_until(lambda: second_client.risk() == client.risk())


@pytest.mark.parametrize("is_refreshing", [True, False])
def test_level_follows_the_wall_clock_without_any_write(store, monkeypatch, is_refreshing):
    monkeypatch.setattr(time, "time", lambda: NOW)
    gateway = Gateway(Settings(), store)
    add_test_stations(gateway)
    assert gateway.cache.get_risk_snapshot().get_station_risk("orange").level is Level.ORANGE
    gateway.cache.refresh_from_store()
    monkeypatch.setattr(time, "time", lambda: NOW + 49 * MINUTE)
    gateway.cache.refresh_from_store()
    monkeypatch.setattr(time, "time", lambda: NOW + 50 * MINUTE + (0 if is_refreshing else REASSESSMENT_GRACE_S))
    if is_refreshing:
        gateway.cache.refresh_from_store()
    assert gateway.cache.get_risk_snapshot().get_station_risk("orange").level is Level.RED


@pytest.mark.slow
def test_status_and_metrics_report_the_fallback_when_the_current_model_cannot_run(gateway, client, addresses):
    transaction = Transaction(writes={(MODELS.kind, "3"): b"from another release"})
    CURRENT_VERSION.put(transaction, VERSION_KEY, 3)
    gateway.store.commit(transaction)
    gateway.cache.refresh_from_store()
    assert client.status().model_version == 0
    metrics = scrape_metrics(addresses.http)
    assert (metrics["roadice_model_version",], metrics["roadice_model_unusable",]) == (0, 1)
    assert "fallback in use, because model version 3 cannot" in run_cli("status", "--server", addresses.grpc).stdout
