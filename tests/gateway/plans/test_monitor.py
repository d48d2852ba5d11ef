from dataclasses import replace
from zoneinfo import ZoneInfo

import pytest

from roadice.gateway.plans.messages import PlanEvent, build_notification
from roadice.gateway.plans.monitor import PlanMonitor
from roadice.gateway.plans.payloads import ADVICE_NOTICE, PlanAcceptancePayload, PlanEditPayload
from roadice.gateway.plans.service import PlanService
from roadice.models.domain.arrays import MINUTE
from tests.support.alerts import create_alert_gateway
from tests.support.gateway import NOW, publish_forecasts
from tests.support.plans import add_depot_roads, create_frost_forecast, publish_frost
from tests.support.receivers import run_delivery_round, run_mock_services, write_notification_file

PLANNED_HOURS, EARLIER_HOURS = range(14, 21), range(9, 21)


@pytest.fixture
def services():
    with run_mock_services() as server:
        yield server


@pytest.fixture
def gateway(store, services, tmp_path):
    """A gateway whose depot North has an accepted plan, and a webhook."""
    route = '[[route]]\ndepots = "North"\nto = "north"'
    path = write_notification_file(tmp_path, services.format_receiver("north", "webhook"), route)
    instance = add_depot_roads(create_alert_gateway(store, notifications=path))
    instance.get_component(PlanService).accept_plan(PlanAcceptancePayload(depot="North", by="Li"))
    return instance


@pytest.fixture
def advance(gateway, services):
    """Return a function that publishes a forecast, checks the plans, and returns the types of all messages so far."""

    def advance_to(elapsed_min, frost_hours, temp_c=-1.5):
        publish_frost(gateway, frost_hours, temp_c, NOW + elapsed_min * MINUTE)
        gateway.get_component(PlanMonitor).check_plans()
        run_delivery_round(gateway)
        return [message["type"].removeprefix("plan.") for message in services.texts["north"]]

    return advance_to


def test_passing_change_calls_nobody(advance):
    for step, hours in enumerate([EARLIER_HOURS, PLANNED_HOURS] * 3):
        assert advance(15 * step, hours) == ["accepted"]


def test_lasting_change_calls_once_and_keeping_the_plan_answers_it(gateway, advance):
    monitor = gateway.get_component(PlanMonitor)
    advance(10, EARLIER_HOURS)
    for elapsed_min, hours in ((30, EARLIER_HOURS), (45, PLANNED_HOURS), (60, EARLIER_HOURS), (90, EARLIER_HOURS)):
        assert advance(elapsed_min, hours) == ["accepted", "invalidated"]
        assert monitor.has_invalidated_plan()
    gateway.get_component(PlanService).edit_plan(PlanEditPayload(depot="North", expected_revision=2, by="Li"))
    advance(120, EARLIER_HOURS)
    assert advance(150, EARLIER_HOURS) == ["accepted", "invalidated", "kept"]
    assert not monitor.has_invalidated_plan()
    advance(180, EARLIER_HOURS, temp_c=-9)
    assert advance(210, EARLIER_HOURS, temp_c=-9)[3:] == ["invalidated"]


def test_imminent_hazard_calls_at_once_even_after_a_stand_down(advance):
    advance(10, ())
    assert advance(30, ()) == ["accepted", "invalidated"]
    assert advance(31, range(2, 6)) == ["accepted", "invalidated", "invalidated"]


def test_short_shortfall_waits_until_it_is_urgent(gateway, advance):
    service = gateway.get_component(PlanService)
    [item] = service.get_plan("North").depots[0].items
    items = [item.model_copy(update={"end_km": 17})]
    service.accept_plan(PlanAcceptancePayload(depot="North", expected_revision=1, items=items, by="Li"))
    for elapsed_min in (0, 60, 600):
        assert advance(elapsed_min, PLANNED_HOURS) == ["accepted"] * 2
    assert advance(660, PLANNED_HOURS)[2:] == ["invalidated"]


def test_probability_just_above_the_threshold_calls_nobody(gateway, advance):
    advance(0, PLANNED_HOURS)
    forecast = create_frost_forecast("A1", range(2, 21))
    hourly = replace(forecast.hourly, probability=forecast.hourly.probability.clip(max=0.22))
    publish_forecasts(gateway, replace(forecast, probability=forecast.probability.clip(max=0.22), hourly=hourly))
    assert gateway.get_component(PlanService).get_plan("North").depots[0].items[0].passes[0].due_at.hour < 14
    gateway.get_component(PlanMonitor).check_plans()
    assert not gateway.get_component(PlanMonitor).has_invalidated_plan()


def test_two_gateways_call_once(gateway, advance):
    other = create_alert_gateway(gateway.store)
    monitor = other.get_component(PlanMonitor)
    publish_frost(other, range(2, 6))
    advance(0, range(2, 6))
    monitor.check_plans()  # its cache still has the valid plan
    assert gateway.get_component(PlanService).get_plan("North").depots[0].revision == 2


def test_message_gives_each_pass_in_both_languages(gateway):
    [plan] = gateway.get_component(PlanService).list_active_plans()
    text = build_notification(plan, PlanEvent.ACCEPTED, ZoneInfo("Asia/Shanghai")).text
    assert text["en"].splitlines() == [
        "Treatment plan, North: 20.0 km, 2.2 t. Accepted by Li.",
        "A1 K0+000–K20+000: leave by 01-16 06:00, start 04:00–07:00. Pre-wetted salt 8 g/m², 2.2 t",
        ADVICE_NOTICE,
    ]
    assert "最迟 01-16 06:00 出车" in text["zh"]
