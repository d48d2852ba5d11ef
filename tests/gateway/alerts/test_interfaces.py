"""Alerts and salting runs over gRPC, HTTP and the command line."""

import json

import httpx
import pytest
from typer.testing import CliRunner

from roadice.cli import app
from roadice.client import Client
from roadice.cluster.tables.access.tokens import Role
from roadice.cluster.tables.journal import read_journal
from roadice.errors import ForbiddenError, InvalidError, NotFoundError, PreconditionError
from roadice.gateway.services.named_tokens import create_token
from roadice.protos import alerts_pb2 as pb
from tests.support.alerts import advance_scenario
from tests.support.gateway import NOW


@pytest.fixture
def run_command(addresses):
    def invoke_command(*arguments):
        result = CliRunner().invoke(app, [*arguments, "--server", addresses.grpc], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.output

    return invoke_command


def test_client_lists_and_acknowledges_the_alert_that_it_read(client, gateway):
    [alert] = client.list_alerts("g 1").alerts
    assert (alert.stage, alert.stations[0].kilometre, alert.salt_by.seconds) == (pb.ALERT_STAGE_EARLY, 10, NOW + 6540)
    assert alert.text["zh"].instruction == "最迟 19:49 开始撒盐"
    assert not client.list_alerts("G2").alerts
    with pytest.raises(NotFoundError):
        client.list_alerts("G9")
    advance_scenario(gateway, 15, lake=60)
    with pytest.raises(PreconditionError, match="changed since"):
        client.acknowledge_alert(alert, by="officer")
    with pytest.raises(InvalidError, match="officer's name"):
        client.acknowledge_alert(alert.id)
    assert client.acknowledge_alert(alert.id, by="officer").acknowledged_by == "officer"


@pytest.mark.parametrize("values", [{"tonnes": float("nan")}, {"direction": 9}, {"hours": 13}, {"vehicle": "x" * 81}])
def test_invalid_run_names_its_field(client, values):
    with pytest.raises(InvalidError, match=next(iter(values))):
        client.log_runs([pb.NewSaltingRun(road="G1", **values)], by="officer")


def test_run_has_the_same_values_over_grpc_and_http(client, addresses):
    values = {"road": "G1", "to_km": 30.5, "material": "brine", "rate_g_m2": 20, "tonnes": 3.5, "vehicle": "冀A 1"}
    body = values | {"from_km": "K0+000", "direction": "decreasing", "by": "officer"}
    posted = httpx.post(f"{addresses.http}/api/v1/saltings", json=body, trust_env=False).json()
    response = client.log_runs([pb.NewSaltingRun(**values, from_km=0, direction=pb.DIRECTION_DECREASING)], by="officer")
    [run] = client.list_runs().runs
    assert (response.repeated_count, run.id, run.HasField("from_km")) == (1, posted["id"], True)
    assert {name: getattr(run, name) for name in values} == {name: posted[name] for name in values} == values
    assert posted["location"] == {"en": "K0+000–K30+500 decreasing km", "zh": "K0+000–K30+500 下行"}


def test_authenticated_user_is_recorded_instead_of_the_typed_name(gateway, addresses, store):
    tokens = {
        role: gateway.apply_write(create_token, gateway.settings, f"{role} 1", role, NOW, require_tokens=True)[1]
        for role in (Role.ADMINISTRATOR, Role.READER, Role.OFFICER)
    }
    with Client(addresses.grpc, token=tokens[Role.READER]) as reader, pytest.raises(ForbiddenError):
        reader.log_runs([pb.NewSaltingRun(road="G1")])
    with Client(addresses.grpc, token=tokens[Role.OFFICER]) as officer:
        [run] = officer.log_runs([pb.NewSaltingRun(road="G1")], by="somebody else").runs
    headers = {"authorization": f"Bearer {tokens[Role.OFFICER]}"}
    httpx.post(f"{addresses.http}/api/v1/saltings/{run.id}/withdraw", json={}, headers=headers, trust_env=False)
    assert [(entry.event_type, entry.author, entry.user) for entry in read_journal(store, NOW, NOW)[-4:]] == [
        ("salted", "officer 1", "officer 1"),
        ("quieted", None, None),
        ("withdrawn", "officer 1", "officer 1"),
        ("resumed", None, None),
    ]


def test_commands_acknowledge_log_and_withdraw(run_command):
    output = run_command("alerts")
    assert "G1: Risk of a slippery road from 20:49" in output
    assert "Start salting by 19:49" in output
    [alert] = json.loads(run_command("alerts", "--json"))["alerts"]
    assert "acknowledged by 值班员" in run_command("alerts", "acknowledge", alert["id"], "--by", "值班员")
    assert "is 90 min" in run_command("alerts", "response-time", "g1", "90", "--by", "值班员")
    log_arguments = ("runs", "log", "g1", "--from", "K0+500", "--to", "30", "--tonnes", "4.5", "--by", "值班员")
    assert "K0+500–K30+000" in run_command(*log_arguments)
    assert "already logged" in run_command(*log_arguments)
    [run] = json.loads(run_command("runs", "--json"))["runs"]
    run_command("runs", "withdraw", run["id"], "--by", "值班员")
    assert "No run is active" in run_command("runs")
    assert "withdrawn" in run_command("runs", "--start", "2026-01-15")
