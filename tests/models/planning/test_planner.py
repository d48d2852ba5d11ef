"""The default table gives a road of both directions a width of 14 m, so 20 km take two trips and an hour."""

from datetime import datetime
from itertools import pairwise
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from roadice.models.domain.arrays import HOUR
from roadice.models.domain.readings import SurfaceState
from roadice.models.domain.stretch import Direction, Stretch
from roadice.models.planning.assessment import find_plan_period
from roadice.models.planning.dosing.past_runs import PastRun
from roadice.models.planning.invalidation import find_conflicts
from roadice.models.planning.layout import NO_DEPOT
from roadice.models.planning.planner import build_plan
from roadice.models.planning.table import load_table
from roadice.models.roads.network import FeatureKind, RoadFeature
from tests.support.gateway import NOW
from tests.support.plans import PLAN_END, PlanScenario

WET = {"surface_state": SurfaceState.WET, "water_mm": 0.4}


def list_ranges(items):
    return [(item.start_km, item.end_km, item.action) for item in items]


def create_run(hour, direction=Direction.BOTH, end_km=20, material="prewetted_salt", rate_g_m2=8, **values):
    return PastRun(Stretch("a1", direction, 0, end_km), NOW + hour * HOUR, material, rate_g_m2, **values)


def test_light_frost_has_one_pass_with_its_window_and_quantities():
    [planned] = PlanScenario().add_frost().build_passes()
    times = planned.due_at, planned.start_from, planned.start_by, planned.leave_by
    assert [(time - NOW) / HOUR for time in times] == [14, 10, 13, 12]
    assert (planned.material, planned.rate_g_m2, planned.tonnes, planned.load_count) == ("prewetted_salt", 8, 2.24, 1)


def test_rain_on_a_frozen_road_is_treated_at_any_probability():
    [planned] = PlanScenario().set_hours(14, 16, temp_c=-1, rain_mm=0.3).build_passes()
    assert (planned.hazard, planned.due_at, planned.notes[0]) == ("freezing_rain", NOW + 14 * HOUR, "safety_rule")
    for conditions in ({"temp_c": 0.5, "rain_mm": 0.3}, {"temp_c": -1, "rain_mm": 0.05}):
        assert not PlanScenario().set_hours(14, 16, **conditions).build_passes()


@pytest.mark.parametrize(
    ("conditions", "expected"),
    [
        ({"temp_c": -2}, ("frost", "prewetted_salt", 1, 8, False)),
        ({"temp_c": -4}, ("frost", "prewetted_salt", 1, 9, False)),
        ({"temp_c": -4, **WET}, ("frost", "prewetted_salt", 1, 15, False)),
        ({"temp_c": -8}, ("frost", "prewetted_salt", 1, 18, False)),
        ({"temp_c": -8, **WET}, ("frost", "prewetted_salt", 2, 15, False)),
        ({"temp_c": -14}, ("frost", "salt_abrasive", 1, 100, False)),
        ({"snow_mm": 0.1}, ("snow", "prewetted_salt", 1, 18, False)),
        ({"snow_mm": 0.2}, ("snow", "dry_salt", 2, 20, False)),
        ({"snow_mm": 0.4}, ("snow", "dry_salt", 2, 20, True)),
        ({"snow_mm": 1}, ("snow", "dry_salt", 1, 20, True)),
        ({"snow_mm": 1, "temp_c": -15}, ("snow", "salt_abrasive", 1, 100, True)),
        ({"rain_mm": 0.5}, ("freezing_rain", "dry_salt", 2, 20, False)),
    ],
)
def test_first_pass_follows_the_default_table(conditions, expected):
    first = PlanScenario().add_frost(**conditions).build_passes()[0]
    assert (first.hazard, first.material, first.application_count, first.rate_g_m2, first.plough) == expected
    assert ("too_cold_for_salt" in first.notes) == (first.material == "salt_abrasive")


@pytest.mark.parametrize(
    ("state", "temp_c", "expected"),
    [
        (SurfaceState.ICE, -3, ("ice", "dry_salt", 1)),
        (SurfaceState.ICE, -6, ("ice", "dry_salt", 2)),
        (SurfaceState.ICE, -9, ("ice", "salt_abrasive", 1)),
        (SurfaceState.SNOW, -3, ("lying_snow", "dry_salt", 1)),
    ],
)
def test_road_that_is_slippery_now_is_treated_at_once(state, temp_c, expected):
    first = PlanScenario().add_frost(0, 3, temp_c, probability=1, surface_state=state).build_passes()[0]
    assert (first.hazard, first.material, first.application_count) == expected
    assert (first.leave_by, first.start_by, first.notes[0]) == (NOW, NOW + HOUR, "late")


def test_heavy_snow_is_repeated_every_two_hours():
    passes = PlanScenario().add_frost(4, 20, snow_mm=2).build_passes()
    assert [(planned.due_at - NOW) // HOUR for planned in passes] == list(range(4, 20, 2))


def test_snow_that_is_about_to_cross_a_boundary_of_the_table_needs_no_repeat_an_hour_later():
    first, second, *_ = PlanScenario().add_frost(4, 20, snow_mm=0.1).set_hours(12, 20, snow_mm=0.5).build_passes()
    assert first.application_count == 2
    assert second.due_at - first.due_at >= 2 * HOUR


@pytest.mark.parametrize(("rain_end", "window", "note"), [(12, [12, 13], "after_rain"), (14, [13, 13], "during_rain")])
def test_window_waits_for_rain(rain_end, window, note):
    [planned] = PlanScenario().set_hours(8, rain_end, rain_mm=1).add_frost().build_passes()
    assert [(time - NOW) / HOUR for time in (planned.start_from, planned.start_by)] == window
    assert planned.notes == (note,)


def test_rain_between_two_frosts_requires_a_second_pass():
    scenario = PlanScenario().add_frost(6, 9).add_frost(16, 19)
    assert len(scenario.build_passes()) == 1
    assert [planned.rate_g_m2 for planned in scenario.set_hours(10, 13, rain_mm=2).build_passes()] == [8, 8]


def test_remaining_salt_replaces_or_reduces_a_pass():
    scenario = PlanScenario().add_frost(2, 6)
    scenario.runs = [create_run(-2)]
    assert [(item.action, item.reason) for item in scenario.build_items()] == [("none", "salt_remaining")]
    [planned] = scenario.add_frost(2, 6, temp_c=-8).build_passes()
    # 8 g/m² leave 5.54, and 4.71 after four hours: that is 6.8 of the table's 18 g/m².
    assert (planned.rate_g_m2, planned.remaining_g_m2) == (12, 4.7)


@pytest.mark.parametrize(
    "run",
    [
        create_run(-2, has_failed=True),
        create_run(-2, Direction.INCREASING),
        create_run(-2, material="sand"),
        create_run(-2, rate_g_m2=0),
        create_run(-30, rate_g_m2=100),
    ],
)
def test_run_that_leaves_no_salt_on_the_whole_width_is_not_credited(run):
    scenario = PlanScenario().add_frost(2, 6)
    scenario.runs = [run]
    assert scenario.build_passes()[0].rate_g_m2 == 8


def test_observed_rain_removes_the_salt_and_deep_cold_disables_it():
    scenario = PlanScenario().add_frost(2, 6)
    scenario.runs = [create_run(-3, direction, rate_g_m2=40) for direction in Direction if direction != "both"]
    assert scenario.build_passes() == ()
    assert scenario.add_frost(2, 6, temp_c=-12).build_passes()[0].material == "salt_abrasive"
    scenario.precipitation_at[:] = NOW - HOUR
    assert scenario.add_frost(2, 6).build_passes()[0].rate_g_m2 == 8


def test_run_credits_only_its_kilometres():
    scenario = PlanScenario().add_frost(2, 6)
    scenario.runs = [create_run(-1, end_km=12)]
    assert list_ranges(scenario.build_items()) == [(0, 12, "none"), (12, 20, "treat")]


def test_stretch_without_a_forecast_is_patrolled_even_inside_a_treated_one():
    items = PlanScenario().add_frost().set_hours(0, km=(8, 9), probability=np.nan).build_items()
    assert list_ranges(items) == [(0, 8, "treat"), (8, 9, "patrol"), (9, 20, "treat")]
    assert (items[1].reason, items[1].probability) == ("no_forecast", None)


def test_forecast_that_ends_before_the_morning_is_stated():
    items = PlanScenario(hour_count=12).add_frost(8, km=(0, 10)).build_items()
    assert [(item.action, item.forecast_ends_at) for item in items] == [
        ("treat", NOW + 12 * HOUR),
        ("review", NOW + 12 * HOUR),
    ]


def test_untreated_probability_is_not_rounded_up_to_the_threshold():
    [item] = PlanScenario().add_frost(probability=0.1998).build_items()
    assert (item.action, item.probability) == ("none", 0.199)


def test_likely_hazard_on_a_warm_road_is_patrolled():
    [item] = PlanScenario().add_frost(temp_c=4).build_items()
    assert (item.action, item.reason) == ("patrol", "too_warm")


def test_raised_level_is_treated_although_no_hour_reaches_the_threshold():
    scenario = PlanScenario().add_frost(probability=0.1)
    scenario.level_hour[:] = 16
    assert scenario.build_passes()[0].due_at == NOW + 16 * HOUR


@pytest.mark.parametrize(("level_hour", "expected_due_hours"), [(16, [12]), (30, [])])
def test_pass_is_due_at_the_protection_hour_only_for_a_level_within_the_plan(level_hour, expected_due_hours):
    scenario = PlanScenario().add_frost(10, 36, probability=0.1)
    scenario.level_hour[:] = level_hour
    scenario.protection_hour = np.full_like(scenario.level_hour, 12)
    assert [(planned.due_at - NOW) / HOUR for planned in scenario.build_passes()] == expected_due_hours


def test_risk_period_below_the_threshold_is_dosed_for_its_coldest_hour():
    scenario = PlanScenario().add_frost(6, 9, probability=0.1).add_frost(9, 13, temp_c=-4, probability=0.15)
    scenario.level_hour[:] = 7
    first_pass = scenario.build_passes()[0]
    assert (first_pass.due_at, first_pass.surface_temp_c) == (NOW + 7 * HOUR, -4)


def test_short_gaps_are_closed_and_short_stretches_lengthened():
    scenario = PlanScenario(40)
    for km in ((0, 1), (6, 9), (12, 15), (19, 22), (39, 40)):
        scenario.add_frost(km=km)
    treated = [(start, end) for start, end, action in list_ranges(scenario.build_items()) if action == "treat"]
    assert treated == [(0, 2), (6, 15), (19, 22), (38, 40)]


def test_long_stretch_is_split_by_length_and_by_dose():
    assert [item.end_km for item in PlanScenario(120).add_frost().build_items()] == [40, 80, 120]
    items = PlanScenario(40).add_frost().add_frost(temp_c=-8, km=(25, 40)).build_items()
    assert [(item.end_km, item.passes[0].rate_g_m2) for item in items] == [(25, 8), (40, 18)]
    [item] = PlanScenario(40).add_frost().add_frost(temp_c=-8, km=(35, 40)).build_items()
    assert item.passes[0].rate_g_m2 == 18


def test_depots_and_imported_widths():
    features = [RoadFeature(FeatureKind.DEPOT, 0, 10, name="North"), RoadFeature(FeatureKind.PROFILE, 0, 5, width_m=7)]
    plan = build_plan(PlanScenario(features=features).add_frost().assess_needs(), PLAN_END)
    assert {depot: [(item.width_m, item.passes[0].tonnes) for item in items] for depot, items in plan.items()} == {
        "North": [(10.5, 0.84)],
        NO_DEPOT: [(14, 1.12)],
    }


def test_agency_table_sets_the_material_the_width_and_reports_a_missing_rule(tmp_path):
    path = tmp_path / "table.toml"
    path.write_text("""
        [road." a1"]
        lanes_per_direction = 1
        [[material]]
        name = "Calcium chloride"
        chemical = "CaCl2"
        salt_fraction = 0.77
        spreading_loss = 0.2
        min_temp_c = -25
        [[rule]]
        hazards = ["frost", "snow", "freezing rain", "freezing_rain_falling", "ice", "lying_snow"]
        rates = { calcium_chloride = 25 }
    """)
    scenario = PlanScenario()
    scenario.table = load_table(path)
    first = scenario.add_frost(temp_c=-18).build_passes()[0]
    assert (first.material, first.tonnes, first.notes) == ("calcium_chloride", 3.5, ())
    first = scenario.add_frost(temp_c=-30).build_passes()[0]
    assert (first.material, first.notes) == ("", ("no_rule",))


@pytest.mark.parametrize(
    ("now", "morning", "end"),
    [
        ("2026-01-15 14:00", "2026-01-16 09:00", "2026-01-16 09:00"),
        ("2026-01-15 02:00", "2026-01-15 09:00", "2026-01-15 14:00"),
        ("2026-03-28 14:00", "2026-03-29 09:00", "2026-03-29 09:00"),  # the clocks change
    ],
)
def test_plan_runs_to_the_local_morning_and_for_at_least_12_hours(now, morning, end):
    zone = ZoneInfo("Europe/Vilnius")
    now, *expected = (
        int(datetime.fromisoformat(text).replace(tzinfo=zone).timestamp()) for text in (now, morning, end)
    )
    assert list(find_plan_period(now, zone, 9)) == expected


@given(st.integers(0, 2**32))
def test_any_plan_covers_every_section_protects_every_hazard_and_agrees_with_its_forecast(seed):
    rng, scenario = np.random.default_rng(seed), PlanScenario(130)
    for _ in range(12):
        start, km = rng.integers(30), rng.integers(130) + np.array([0, rng.choice([1, 5, 60])])
        weather = [{}, {}, WET, {"snow_mm": rng.exponential(0.5)}, {"rain_mm": 1}, {"probability": np.nan}]
        scenario.add_frost(start, start + rng.integers(1, 12), rng.uniform(-14, 2), km=km, **rng.choice(weather))
    needs, items = scenario.assess_needs(), scenario.build_items()
    assert [item.start_km for item in items] + [130] == [0] + [item.end_km for item in items]
    for item in items:
        rows = slice(int(item.start_km), int(item.end_km))
        hazard_hours = np.flatnonzero((needs.conditions.hazard[:23, rows] >= 0).any(axis=1))
        assert bool(item.passes) == bool(len(hazard_hours)) == (item.action == "treat")
        if item.passes:
            assert item.passes[0].due_at == NOW + hazard_hours[0] * HOUR
            assert item.length_km <= 50 + 3
        assert all(NOW <= planned.leave_by < planned.start_by >= planned.start_from for planned in item.passes)
        assert all(first.start_by < second.start_from for first, second in pairwise(item.passes))
    assert find_conflicts(needs, NO_DEPOT, items, items, NOW, PLAN_END) == []
