"""The network's time zone is stored with its data."""

from contextlib import closing

import httpx
import pytest
from typer.testing import CliRunner

from roadice.cli import app
from roadice.client.network import NetworkClient
from roadice.cluster.backup import export_store, restore_store
from roadice.cluster.store.factory import open_store
from roadice.errors import InvalidError
from roadice.gateway.server import run_servers
from tests.support.alerts import create_alert_gateway, read_journal_event_types
from tests.support.gateway import add_test_stations


def test_configured_zone_survives_export_and_restore(store, tmp_path):
    with run_servers(create_alert_gateway(store, network_timezone="Europe/Vilnius")):
        export_store(store, tmp_path / "network.roadice")
    with closing(open_store(f"sqlite://{tmp_path}/restored.db")) as restored_store:
        restore_store(restored_store, tmp_path / "network.roadice")
        assert create_alert_gateway(restored_store, network_timezone=None).cache.zone.key == "Europe/Vilnius"


def test_zone_can_be_set_while_serving(addresses, store):
    with NetworkClient(addresses.grpc) as client:
        assert client.get_timezone() == ""
        assert client.set_timezone("Asia/Shanghai", keep_existing=True) == "Asia/Shanghai"
        assert client.set_timezone("Europe/Vilnius", keep_existing=True) == "Asia/Shanghai"
        with pytest.raises(InvalidError, match="'Beijing' is not a time zone"):
            client.set_timezone("Beijing")
    assert read_journal_event_types(store) == ["settings_changed"]
    assert httpx.get(f"{addresses.http}/api/v1/live", trust_env=False).json()["network_timezone"] == "Asia/Shanghai"


def test_typed_time_without_an_offset_is_explained(gateway, client):
    add_test_stations(gateway)
    client.set_timezone("Asia/Shanghai")
    result = CliRunner().invoke(app, ["history", "red", "--start", "2026-01-15T08:00", "--server", client.address])
    assert "it is UTC: 2026-01-15 16:00 CST. For the network's time, write 2026-01-15T08:00+08:00." in result.stderr
