from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import httpx
import numpy as np
import pytest

from roadice.client.plans import build_planned_run
from roadice.cluster.settings import Settings
from roadice.cluster.store.interface import run_transaction
from roadice.cluster.tables.journal import read_journal
from roadice.cluster.tables.readings import add_readings
from roadice.errors import InvalidError, NotFoundError, PreconditionError
from roadice.gateway.application import Gateway
from roadice.gateway.plans.service import PlanService
from roadice.gateway.roads.registry import import_roads
from roadice.gateway.services.station_registry import ConflictPolicy
from roadice.models.domain.arrays import DAY, HOUR
from roadice.models.domain.readings import Precipitation, Quantity, Readings
from roadice.models.domain.risk_level import Level
from roadice.models.domain.station import Station
from roadice.models.roads.network import Road
from roadice.protos import plans_pb2 as pb
from tests.support.gateway import NOW, publish_forecasts
from tests.support.plans import create_frost_forecast, publish_frost
from tests.support.roads import create_line


def list_plan_events(store):
    entries = read_journal(store, NOW - DAY, NOW + DAY)
    return sorted((entry.event_type, entry.author) for entry in entries if entry.event_type.startswith("plan_"))


def test_proposal_is_served_for_each_depot(gateway, client):
    gateway.register_stations([Station("roadless", 50, 20)], ConflictPolicy.FAIL)
    plan = client.get_plan()
    north, south = plan.depots
    assert (north.depot, north.totals.treat_km, north.totals.tonnes, south.totals.none_km) == ("North", 20, 2.24, 20)
    assert (plan.end.seconds, north.items[0].passes[0].due_at.seconds) == (NOW + 23 * HOUR, NOW + 14 * HOUR)
    assert (plan.simulated_weather, plan.unplanned_station_ids) == (True, ["roadless"])
    assert "advice" in plan.notice
    assert client.get_plan(" north", hours=6).depots[0].totals.none_km == 20
    with pytest.raises(NotFoundError, match="the depots are: North, 南"):
        client.get_plan("West")
    with pytest.raises(InvalidError, match="hours=49"):
        client.get_plan(hours=49)


def test_expired_forecast_becomes_a_patrol(gateway):
    publish_forecasts(gateway, now=NOW + 2 * HOUR)
    plan = gateway.get_component(PlanService).get_plan()
    assert [(item.action, item.reason) for depot in plan.depots for item in depot.items] == [
        ("patrol", "no_forecast")
    ] * 2


@pytest.mark.parametrize("level", [Level.YELLOW, Level.ORANGE, Level.RED])
def test_safety_rule_is_never_planned_as_no_treatment(gateway, level):
    publish_forecasts(gateway, replace(create_frost_forecast("A2"), min_level=level, rule="inspection"))
    items = gateway.get_component(PlanService).get_plan("南").depots[0].items
    [item] = [item for item in items if item.start_km <= 10.5 <= item.end_km]
    assert (item.action, item.passes[0].notes[0]) == ("treat", "safety_rule")


def test_item_states_the_probability_that_is_compared_with_the_threshold(gateway):
    forecast = create_frost_forecast("A2")
    cumulative = np.float32([np.interp(forecast.horizon.lead_array_min, [0, 600], [0, 0.3])] * 3)
    publish_forecasts(gateway, replace(forecast, probability=cumulative))  # no hour's own probability is above 1%
    [item] = gateway.get_component(PlanService).get_plan("南").depots[0].items
    assert (item.action, item.probability, item.passes[0].notes) == ("treat", 0.3, [])


def test_caveat_names_only_the_roads_of_the_requested_depot(gateway, client):
    road = Road("B7", (create_line(0, 5, is_measured=False),))
    gateway.apply_write(import_roads, [road], now=NOW, user=None)
    assert [client.get_plan(depot).unposted_roads for depot in ("", "-", "North")] == [["B7"], ["B7"], []]


def test_plan_is_accepted_as_read_then_edited_and_carried_out(gateway, client):
    [proposal] = client.get_plan("North").depots
    publish_frost(gateway, range(14, 21), temp_c=-3)
    accepted = client.accept_plan(proposal, by="Li", note="Bridge first")
    assert list(accepted.items) == list(proposal.items)
    assert client.accept_plan(proposal, by="Li", note="Bridge first") == accepted

    edits = [pb.PlanItemEdit(item_number=1, end_km=5, rate_g_m2=20)]
    assert client.edit_plan(accepted, edits, dry_run=True).totals.tonnes == 3.08
    edited = client.edit_plan(accepted, edits, by="Wu")
    assert client.edit_plan(accepted, edits, by="Wu") == edited
    assert (edited.id, edited.revision, edited.note, len(edited.items)) == (accepted.id, 2, "Bridge first", 2)
    assert client.get_accepted_plan(accepted.id, 1) == accepted
    assert list_plan_events(gateway.store) == [("plan_accepted", "Li"), ("plan_edited", "Wu")]

    publish_frost(gateway, range(14, 21), now=NOW + 12 * HOUR)
    client.log_runs([build_planned_run(edited, 1)], by="Wu")
    [depot] = client.get_plan("North").depots
    assert [(run.item_number, run.to_km, run.rate_g_m2) for run in depot.accepted.runs] == [(1, 5, 20)]
    assert [(item.end_km, item.reason) for item in depot.items] == [
        (5, pb.PlanItem.REASON_SALT_REMAINING),
        (20, pb.PlanItem.REASON_HAZARD),
    ]

    publish_frost(gateway, (), now=NOW + 23 * HOUR)
    [depot] = client.get_plan("North").depots
    assert (depot.HasField("accepted"), depot.revision) == (False, 2)
    assert client.get_accepted_plan(accepted.id).revision == 2
    with pytest.raises(PreconditionError, match="no accepted plan"):
        client.edit_plan(edited, edits, by="Wu")


def test_rain_that_a_station_reported_removes_a_runs_salt(gateway, store):
    publish_frost(gateway, range(1, 4))
    gateway.alert_service.record_salting_run("A1", "Li", start=NOW - 8 * HOUR, rate_g_m2=20)
    service = gateway.get_component(PlanService)
    assert service.get_plan("North").depots[0].totals.treat_km == 0
    rain = Readings.from_columns([NOW - HOUR], {Quantity.PRECIP_TYPE: Precipitation.RAIN})
    run_transaction(store, lambda transaction: add_readings(store, transaction, {"A1": rain}))
    publish_frost(gateway, range(1, 4))
    assert service.get_plan("North").depots[0].totals.treat_km == 20


def test_only_one_of_concurrent_acceptances_succeeds(gateway, client):
    [proposal] = client.get_plan("North").depots
    with ThreadPoolExecutor() as pool:
        futures = [pool.submit(client.accept_plan, proposal, by=name) for name in "ABCD"]
    assert sorted(type(future.exception()).__name__ for future in futures) == ["NoneType", *["PreconditionError"] * 3]
    assert len(list_plan_events(gateway.store)) == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda item: setattr(item, "road", "A2"), "does not serve road 'A2'"),
        (lambda item: setattr(item, "action", 99), "items.0.action"),
        (lambda item: setattr(item, "end_km", -1), "exceeds end_km"),
        (lambda item: setattr(item.passes[0], "rate_g_m2", float("nan")), "rate_g_m2"),
        (lambda item: setattr(item.passes[0].start_by, "seconds", 5), "each time of item 1"),
    ],
)
def test_invalid_item_is_refused(gateway, client, change, message):
    [proposal] = client.get_plan("North").depots
    change(proposal.items[0])
    with pytest.raises(InvalidError, match=message):
        client.accept_plan(proposal, by="Li")
    assert list_plan_events(gateway.store) == []


def test_json_api_accepts_what_it_served(addresses):
    with httpx.Client(base_url=f"{addresses.http}/api/v1/", trust_env=False, timeout=60) as api:
        [depot] = api.get("plan", params={"depot": "North"}).json()["depots"]
        assert depot["items"][0]["passes"][0]["leave_by"] == "2026-01-15T22:00:00Z"
        edit = {"item_number": 1, "start_km": "K15+000", "action": "none"}
        body = {"depot": "North", "items": depot["items"], "edits": [edit]}
        assert api.post("plan/accept", json=body).json()["code"] == "name_required"
        accepted = api.post("plan/accept", json=body | {"by": "Li"}).json()
        assert accepted["totals"]["treat_km"] == 15
        assert api.get(f"plans/{accepted['id']}").json() == accepted
        stale = api.post("plan/edit", json={"depot": "North", "edits": [edit], "by": "Wu"})
        assert (stale.status_code, stale.json()["code"]) == (409, "plan_changed")


def test_setting_names_the_agencys_table(gateway, tmp_path, monkeypatch):
    path = tmp_path / "table.toml"
    path.write_text("[operations]\nlanes_per_direction = 1\n")
    monkeypatch.setenv("ROADICE_PLAN_TABLE", str(path))
    other = Gateway(Settings(is_simulation=True), gateway.store)
    other.cache.refresh_from_store()
    assert other.get_component(PlanService).get_plan("North").depots[0].totals.tonnes == 1.12
    path.write_text("[operations]\nlanes = 1\n")
    with pytest.raises(ValueError, match="operations, lanes: no such key"):
        Settings()
