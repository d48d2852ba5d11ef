"""Routes, hours of duty, escalation and digests."""

import re
import time
from dataclasses import replace
from datetime import datetime

import pytest

from roadice.cluster.store.interface import run_transaction
from roadice.cluster.tables.outbox import ALERT_AUDIENCES, OUTBOX, RECEIVER_STATES, AlertAudience
from roadice.errors import InvalidError
from roadice.gateway.notifications.notification import Notification
from roadice.gateway.notifications.routing.config_file import read_notification_config
from roadice.gateway.notifications.routing.route_config import MessageScope, RouteConfig
from roadice.gateway.notifications.routing.router import Router
from roadice.gateway.services.station_registry import ConflictPolicy
from roadice.models.domain.station import Station
from tests.support.alerts import CLEARED_AFTER_MIN, advance_scenario, load_alert_scenario, read_journal_event_types
from tests.support.gateway import NOW, create_step_forecast, publish_forecasts
from tests.support.receivers import SECRET_FRAGMENT, Reply, run_delivery_round, write_notification_file

ESCALATING_ROUTE = """
[[route]]
to = "officer"
escalate = [{ after_min = 20, to = "chief" }, { after_min = 40, to = "director" }]
"""
FRIDAY_NIGHT = datetime.fromisoformat("2026-01-16T22:00")


@pytest.fixture
def create_people(services):
    return lambda *names: "".join(services.format_receiver(name, "wecom") for name in names)


def advance_and_deliver(gateway, elapsed_min, **slippery_leads_min):
    advance_scenario(gateway, elapsed_min, **slippery_leads_min)
    run_delivery_round(gateway)


def acknowledge_first_alert(gateway):
    service = gateway.alert_service
    service.acknowledge_alert(service.list_open_alerts()[0].message_chain.id, "Li Wei")


def raise_alerts(gateway, road_numbers, lead_min=180):
    stations = [Station(f"s{number}", 30 + number / 9, 116, f"站{number}", f"S{number}", 5) for number in road_numbers]
    gateway.register_stations(stations, ConflictPolicy.FAIL)
    publish_forecasts(gateway, *(create_step_forecast(station.id, lead_min) for station in stations), now=NOW)
    gateway.alert_service.evaluate_alerts()


@pytest.mark.parametrize(
    ("hours", "days", "local_time", "expected"),
    [
        ("18:00-08:00", None, "2026-01-16T18:00", True),
        ("18:00-08:00", None, "2026-01-16T07:59", True),
        ("18:00-08:00", None, "2026-01-16T08:00", False),
        ("18:00-08:00", "Sun", "2026-01-19T03:00", True),  # on Monday, in Sunday's shift
        ("18:00-08:00", "Sun", "2026-01-18T03:00", False),
        ("08:00-08:00", "fri", "2026-01-17T07:00", True),
        ("8：00～24：00", None, "2026-01-16T23:59", True),
        ("08:00 – 18:00", None, "2026-01-16T18:00", False),
    ],
)
def test_hours_of_duty(hours, days, local_time, expected):
    route = RouteConfig(name="a", to=[], hours=hours, days=days)
    assert route.is_on_duty(datetime.fromisoformat(local_time)) == expected


@pytest.mark.parametrize(
    ("scope", "expected"),
    [
        (MessageScope("alert", ("G1",), ("North",), "orange"), ["north"]),
        (MessageScope("alert", ("G2",), ("North",), "red"), ["north", "chief"]),
        (MessageScope("alert", ("G1",), ("North", "South"), "orange"), ["north", "standby"]),
        (MessageScope("alert", ("G1",), ("",), "unknown"), ["standby"]),
        (MessageScope("alert", ("Quiet Lane",), ("",), "red"), []),
        (MessageScope("plan", ("G2",), ("North",)), ["north"]),
    ],
)
def test_routes_select_by_road_depot_and_level(tmp_path, create_people, scope, expected):
    routes = """
        [[route]]
        depots = " north "
        to = "north"
        [[route]]
        roads = ["g2"]
        levels = ["RED"]
        to = "chief"
        [[route]]
        roads = ["Quiet Lane"]
        to = []
    """
    people = create_people("north", "chief", "standby")
    router = Router(
        read_notification_config(write_notification_file(tmp_path, people, routes, top_level='fallback = "standby"'))
    )
    assert router.select_for_notification(scope, FRIDAY_NIGHT) == expected


def test_acknowledged_alert_that_spreads_reaches_the_next_depot(tmp_path, create_people):
    routes = '[[route]]\ndepots = "North"\nto = "north"\n[[route]]\ndepots = "South"\nto = "south"'
    router = Router(
        read_notification_config(write_notification_file(tmp_path, create_people("north", "south"), routes))
    )
    scope = MessageScope("alert", ("G1",), ("North",), "red")
    first = router.select_for_acknowledgement(AlertAudience(), scope, FRIDAY_NIGHT)
    second = router.select_for_update(first.audience, scope._replace(depots=("North", "South")), FRIDAY_NIGHT)
    assert (first.receiver_ids, second.receiver_ids) == (["north"], ["south"])
    assert router.list_followers(second.audience, FRIDAY_NIGHT) == ["north", "south"]


def test_unacknowledged_alert_escalates_once_with_two_gateways(create_gateway, create_people, services, store):
    gateways = [create_gateway(create_people("officer", "chief", "director"), ESCALATING_ROUTE) for _ in range(2)]
    load_alert_scenario(gateways[0])
    advance_and_deliver(gateways[0], 19, lake=60)  # it turns red, which must not postpone the next step
    assert (len(services.texts["officer"]), services.texts["chief"]) == (2, [])
    advance_scenario(gateways[0], 20, lake=60)
    for gateway in gateways:
        gateway.cache.refresh_from_store()
    for gateway in gateways:
        gateway.alert_service.outbox.escalate_alerts(gateway.alert_service.list_open_alerts)
    acknowledge_first_alert(gateways[1])
    advance_and_deliver(gateways[1], 45, lake=40)
    assert "[Not acknowledged for 20 min, Red] G1" in services.texts["chief"][0]
    assert "Li Wei" in services.texts["chief"][1]
    assert services.texts["director"] == []
    assert read_journal_event_types(store).count("alert_forwarded") == 1


def test_escalation_starts_again_after_an_acknowledged_alert_worsens(create_gateway, create_people, services):
    gateway = load_alert_scenario(create_gateway(create_people("officer", "chief", "director"), ESCALATING_ROUTE))
    acknowledge_first_alert(gateway)
    for elapsed_min in (30, 49):
        advance_and_deliver(gateway, elapsed_min, lake=60)
    assert services.texts["chief"] == []
    advance_and_deliver(gateway, 50, lake=60)
    assert len(services.texts["chief"]) == 1


def test_next_shift_gets_the_open_alert_and_the_previous_one_no_more(create_gateway, create_people, services, store):
    routes = '[[route]]\nhours = "08:00-18:10"\nto = "day"\n[[route]]\nhours = "18:10-08:00"\nto = "night"'
    gateway = load_alert_scenario(create_gateway(create_people("day", "night"), routes))
    advance_and_deliver(gateway, 10, lake=170)
    for elapsed_min in (20, 20 + CLEARED_AFTER_MIN):
        advance_and_deliver(gateway, elapsed_min)
    assert len(services.texts["day"]) == 1
    assert "Not acknowledged for 10 min" in services.texts["night"][0]
    assert "The risk has passed" in services.texts["night"][-1]
    assert not ALERT_AUDIENCES.get_all(store)


def test_sms_gets_only_the_messages_that_need_acknowledgement(create_gateway, services):
    gateway = load_alert_scenario(create_gateway(services.format_receiver("sms", "sms"), '[[route]]\nto = "sms"'))
    acknowledge_first_alert(gateway)
    run_delivery_round(gateway)
    assert len(services.texts["sms"]) == 1


def test_unrouted_alert_is_journalled_and_can_be_sent_to_a_receiver(create_gateway, create_people, services, store):
    gateway = load_alert_scenario(create_gateway(create_people("officer"), '[[route]]\nroads = "G9"\nto = "officer"'))
    run_delivery_round(gateway)
    recovery = gateway.alert_service.outbox.recovery
    assert [recovery.get_status(delivery) for delivery in recovery.list_deliveries()] == ["unrouted"]
    assert read_journal_event_types(store) == ["raised", "message_unrouted"]
    assert (recovery.retry_deliveries(None), recovery.retry_deliveries(None, "officer")) == (0, 1)
    run_delivery_round(gateway)
    assert "G1" in services.texts["officer"][0]


def test_plan_reaches_its_depot_within_the_robots_size_limit(create_gateway, create_people, services, store):
    tables = create_people("north", "south"), services.format_receiver("hook", "webhook")
    routes = '[[route]]\ndepots = "North"\nto = ["north", "hook"]\n[[route]]\ndepots = "South"\nto = "south"'
    gateway = load_alert_scenario(create_gateway(*tables, routes, top_level='language = "zh"'))
    text = "\n".join(f"G{number} K100–K120 撒盐 20 g/m²" for number in range(200))
    plan = Notification("plan.accepted", {"en": text, "zh": text}, {"id": "p"}, (), ("North",), "#plan")
    outbox = gateway.alert_service.outbox
    assert run_transaction(store, lambda transaction: outbox.enqueue_notification(transaction, plan)) == 2
    run_delivery_round(gateway)
    assert re.fullmatch(r"(?s).*G0 K100.* g/m²…\nroadice .*/#plan", services.texts["north"][0])
    assert (services.texts["hook"][0]["data"], services.texts["south"]) == ({"id": "p"}, [])


@pytest.mark.parametrize("service", ["wecom", "dingtalk", "feishu"])
def test_storm_over_50_roads_is_one_digest_that_names_each(create_gateway, services, store, service):
    tables = services.format_receiver("group", service), services.format_receiver("hook", "webhook")
    gateway = create_gateway(*tables, '[[route]]\nto = ["group", "hook"]', top_level='language = "zh"')
    raise_alerts(gateway, range(49))
    raise_alerts(gateway, [49], lead_min=60)
    run_delivery_round(gateway)
    [digest] = services.texts["group"]
    assert digest.splitlines()[1] == "红色（1）：S49"
    assert set(re.findall(r"S\d+", digest)) == {f"S{number}" for number in range(50)}
    assert (len(services.texts["hook"]), OUTBOX.get_all(store)) == (50, {})


def test_alerts_that_follow_each_other_closely_wait_for_one_digest(create_gateway, create_people, services, store):
    gateway = create_gateway(create_people("group"), '[[route]]\nto = "group"')
    for number in range(8):
        raise_alerts(gateway, [number])
        run_delivery_round(gateway)
    assert len(services.texts["group"]) == 3
    assert max(gateway.alert_service.outbox.get_pending_ages_s()) == 0  # the wait is no reason for a warning
    state = RECEIVER_STATES.get(store, "group")
    RECEIVER_STATES.commit_value(
        store, "group", replace(state, alerted_at=dict.fromkeys(state.alerted_at, time.time() - 121))
    )
    run_delivery_round(gateway)
    assert [text.count("Road alerts: 5") for text in services.texts["group"]] == [0, 0, 0, 1]


def test_gateways_share_a_robots_rate_limit(create_gateway, create_people, services, store):
    tables = create_people("group"), '[[route]]\nto = "group"\n[digest]\nthreshold = 100'
    gateways = [create_gateway(*tables) for _ in range(2)]
    for gateway, road_numbers in zip(gateways, (range(15), range(15, 25)), strict=True):
        raise_alerts(gateway, road_numbers)
        run_delivery_round(gateway)
    assert len(services.request_times["group"]) == len(services.texts["group"]) == 20
    assert len(OUTBOX.get_all(store)) == 5


def test_dingtalks_rate_limit_error_pauses_it_for_ten_minutes(create_gateway, services, store):
    services.faults["group"] = lambda _: Reply(200, {"errcode": 130101, "errmsg": "send too fast"})
    gateway = create_gateway(services.format_receiver("group", "dingtalk"), '[[route]]\nto = "group"')
    raise_alerts(gateway, range(2))
    run_delivery_round(gateway)
    assert len(services.request_times["group"]) == 1
    assert RECEIVER_STATES.get(store, "group").paused_until - time.time() == pytest.approx(600, abs=60)


@pytest.mark.parametrize(
    ("tables", "expected"),
    [
        ('[[route]]\nto = "nobody"', "route 1: there is no receiver 'nobody'"),
        ('[[route]]\nto = []\nraods = "G1"', "route 1 raods: unknown key"),
        ('[[route]]\nto = []\nlevels = "yellow"', "route 1 levels.*'red', 'orange' or 'unknown'"),
        ("[[route]]\nto = []\nroads = []", "route 1 roads.*at least 1"),
        ('[[route]]\nto = []\nhours = "25:00-08:00"', "route 1 hours: must be two times"),
        ("[route]\nto = []", "double brackets"),
        ("", "would notify nobody"),
        ('[receiver.a]\ntype = "wecom"\nurl = "localhost/s3cret"', "receiver a wecom url: a webhook's URL"),
        ('[receiver.a]\ntype = "wecom"\nurl = "${UNSET_ROBOT_URL}"', "UNSET_ROBOT_URL is not set"),
        ('[receiver.a]\ntype = "wecom"\nurl = s3cret', "line 5"),
        ('[receiver.a]\ntype = "email"\naddress = "a@agency.example"', r"needs an \[smtp\]"),
        ('[receiver.a]\ntype = "sms"\nurl = "none://s3cret"\n[[route]]\nto = "a"', "receiver a: Apprise"),
        ("a = " + "[" * 5000, "cannot read"),
    ],
    ids=range(13),
)
def test_invalid_file_is_refused_with_its_cause_and_no_secret(create_gateway, tables, expected):
    with pytest.raises(InvalidError, match=expected) as exception_info:
        create_gateway(tables)
    assert SECRET_FRAGMENT not in str(exception_info.value)


def test_secret_is_read_from_the_environment(create_gateway, services, monkeypatch):
    monkeypatch.setenv("ROBOT_URL", services.get_url("wecom", "group") + "\n")
    tables = '[receiver."一班"]\ntype = "WeCom"\nurl = "${ROBOT_URL}"\n[[route]]\nto = "一班"'
    run_delivery_round(load_alert_scenario(create_gateway(tables)))
    assert len(services.texts["group"]) == 1
