"""Cases that are small enough to count by hand. Times are hours after midnight of 30 January, in UTC+8."""

from dataclasses import fields
from datetime import date
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from roadice.errors import InvalidError
from roadice.feeds.simulator.network import simulate_network
from roadice.models.decisions.alert_rules import AlertTransition, AlertType
from roadice.models.domain.arrays import HOUR, MINUTE
from roadice.models.domain.readings import SURFACE_STATES, Quantity, Readings, SurfaceState
from roadice.models.domain.station import Fault, Outage, Station
from roadice.models.quality.checks import CleanedReadings, QualityFlag, clean_readings
from roadice.models.reporting.inputs import AlertStep, ObservedStation, ReportedRun
from roadice.models.reporting.observations import clean_long_history, summarise_readings
from roadice.models.reporting.period import ReportPeriod
from roadice.models.reporting.report import ReportFigures
from roadice.models.reporting.scoring import compute_report

PERIOD = ReportPeriod(date(2026, 1, 30), date(2026, 2, 2), ZoneInfo("Asia/Shanghai"))
START = 1_769_702_400  # 2026-01-29 16:00 UTC
END_H = 120


def to_timestamp(hours):
    return START + round(hours * HOUR)


def observe_station(
    station_id="a", ice_h=(), gap_h=(0, 0), muted_h=(0, 0), road="G1", depot="", service_h=(-24, END_H)
):
    """Return a station that reports every 15 minutes, except within `gap_h`, and sees ice in the hours `ice_h`."""
    hours = np.arange(-24, END_H, 0.25)
    hours = hours[(hours < gap_h[0]) | (hours >= gap_h[1])]
    states = np.where(np.isin(np.floor(hours), ice_h), SurfaceState.ICE, SurfaceState.POSSIBLE_ICE)
    columns = {Quantity.SURFACE_TEMP_C: -1, Quantity.SURFACE_STATE: states}
    readings = Readings.from_columns(START + (hours * HOUR).astype(np.int64), columns)
    flags = np.zeros(readings.values.shape, np.uint8)
    flags[(hours >= muted_h[0]) & (hours < muted_h[1])] = QualityFlag.MUTED
    spans = [tuple(map(to_timestamp, service_h))]
    observations = summarise_readings(CleanedReadings(readings, flags), PERIOD, spans, 90 * MINUTE)
    return ObservedStation(Station(station_id, 38, 116, road=road), depot, observations)


def create_steps(*steps, alert_id="1", road="G1", depot="", alert_type=AlertType.ICE):
    """Each step is its time, its transition, and optionally a string of station ids."""
    return [
        AlertStep(to_timestamp(hours), AlertTransition(name), alert_id, alert_type, road, depot, tuple(*ids or "a"), 0)
        for hours, name, *ids in steps
    ]


def create_run(hours, tonnes=None, road="G1", depot="", station_ids=("a",)):
    return ReportedRun(to_timestamp(hours), to_timestamp(hours + 12), road, depot, station_ids, tonnes)


def score_period(stations, steps=(), runs=(), service_start_h=-24, now_h=END_H):
    return compute_report(
        PERIOD, stations, steps, runs, service_start=to_timestamp(service_start_h), now=to_timestamp(now_h)
    )


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([(19, "raised")], (1, 0, 0, 180)),
        ([(21, "raised")], (1, 0, 0, 60)),
        ([(21.25, "raised")], (0, 1, 1, None)),
        ([(22, "raised")], (0, 1, 0, None)),
        ([(15, "raised"), (20, "cleared")], (0, 1, 0, None)),
        ([(15, "raised", "b")], (0, 1, 0, None)),
        ([(15, "raised", "b"), (20, "updated", "ab"), (22, "escalated", "ab")], (1, 0, 0, 120)),
        ([(15, "raised", "ab"), (17, "updated", "b"), (21.5, "updated", "ab")], (0, 1, 1, None)),
        ([(-5, "raised"), (7, "renewed"), (19, "renewed")], (1, 0, 0, 27 * 60)),
        ([(-5, "raised")], (0, 1, 0, None)),  # never renewed, so the service was down
    ],
)
def test_onset_is_a_hit_only_after_an_hour_of_warning_for_its_station(steps, expected):
    total = score_period([observe_station(ice_h=[22, 23, 25])], create_steps(*steps)).total
    assert total.onset_count == 1
    assert (total.hit_count, total.miss_count, total.late_count, total.median_warning_min) == expected


def test_time_under_alert_counts_each_station_since_the_service_began():
    steps = create_steps((50, "raised", "ab"), (56, "updated", "a"), (62, "cleared"))
    report = score_period([observe_station("a"), observe_station("b")], steps, service_start_h=24)
    assert report.total.time_under_alert == (12 + 6) / (2 * 72)


def test_station_that_an_alert_drops_for_salting_remains_warned():
    steps = create_steps((15, "raised", "ab"), (17, "updated", "b"))
    assert score_period([observe_station(ice_h=[22])], steps, [create_run(17)]).total.median_warning_min == 7 * 60


@pytest.mark.parametrize(
    ("options", "expected_count"),
    [
        ({"ice_h": [22, 26]}, 2),
        ({"ice_h": [-1, 0, 1]}, 0),  # it began before the period
        ({"ice_h": [96]}, 0),
        ({"ice_h": [22], "gap_h": (19, 22)}, 0),
        ({"ice_h": [22], "muted_h": (20, 24)}, 0),
        ({"ice_h": [22], "service_h": (-24, 21)}, 0),
    ],
)
def test_onset_needs_an_observed_clear_road_within_the_period(options, expected_count):
    assert score_period([observe_station(**options)]).total.onset_count == expected_count


def test_imported_history_has_no_misses():
    report = score_period([observe_station(ice_h=[22, 46])], service_start_h=30)
    assert (report.total.miss_count, report.scored_from) == (1, to_timestamp(30))


@pytest.mark.parametrize(
    ("station_options", "options", "expected_kind"),
    [
        ({}, {}, "false"),
        ({"ice_h": [30]}, {"runs": [create_run(20)]}, "slippery"),
        ({"ice_h": [36]}, {}, "false"),  # after noon
        ({}, {"runs": [create_run(20, road=" g1")]}, "salted"),
        ({}, {"runs": [create_run(20, road="G2")]}, "false"),
        ({}, {"runs": [create_run(20, station_ids=("b",))]}, "false"),
        ({}, {"runs": [create_run(20, station_ids=())]}, "salted"),
        ({"gap_h": (20, 32)}, {}, "unverified"),
        ({}, {"now_h": 35}, "unverified"),
    ],
)
def test_alert_night_is_false_only_if_observed_clear_and_unsalted(station_options, options, expected_kind):
    steps = create_steps((19, "raised"), (29, "cleared"))
    total = score_period([observe_station(**station_options)], steps, **options).total
    assert (total.alert_night_count, getattr(total, f"{expected_kind}_night_count")) == (1, 1)


def test_acknowledgement_counts_from_the_first_unanswered_call():
    steps = [
        *create_steps((1, "raised"), (2, "escalated"), (2.5, "acknowledged"), (13, "renewed"), (13.5, "acknowledged")),
        *create_steps((20, "raised"), (24, "cleared"), alert_id="2", alert_type=AlertType.BLIND),
        *create_steps((30, "raised"), (31, "quieted"), (34, "cleared"), alert_id="3"),
    ]
    total = score_period([], steps).total
    assert (total.acknowledgement_count, total.median_acknowledgement_min, total.unacknowledged_count) == (2, 60, 1)
    assert (total.ice_alert_count, total.blind_alert_count) == (2, 1)


def test_months_follow_the_local_calendar_and_unknown_tonnes_are_not_zero():
    report = score_period([], runs=[create_run(-0.1, 9), create_run(1, 2.5), create_run(47.9, 1), create_run(48)])
    rows = [(row.name, row.run_count, row.unweighed_run_count, row.tonnes) for row in report.months]
    assert rows == [("2026-01", 2, 0, 3.5), ("2026-02", 1, 1, None)]


def test_availability_counts_the_time_in_service_with_a_current_temperature():
    stations = [observe_station("a", gap_h=(10.25, 23.5)), observe_station("b", service_h=(60, END_H))]
    report = score_period(stations)
    rows = [(row.station.id, row.availability, row.monthly_availability) for row in report.stations]
    assert rows == [("a", 84 / 96, (0.75, 1)), ("b", 1, (None, 1))]
    assert report.total.availability == (84 + 36) / (96 + 36)


groups = st.fixed_dictionaries({"road": st.sampled_from(["G1", "g1", "G2"]), "depot": st.sampled_from(["", "North"])})
times_h = st.integers(-10, 110)


@given(
    st.lists(st.tuples(st.lists(times_h, max_size=4), groups), min_size=2, max_size=2),
    st.lists(st.tuples(times_h, st.integers(1, 30), groups), max_size=4),
    st.lists(st.tuples(times_h, groups), max_size=4),
)
def test_every_grouping_adds_up_to_the_total(station_rows, alert_rows, run_rows):
    stations = [observe_station(key, ice_h, **group) for key, (ice_h, group) in zip("ab", station_rows, strict=True)]
    steps = [
        step
        for index, (start_h, length_h, group) in enumerate(alert_rows)
        for step in create_steps((start_h, "raised"), (start_h + length_h, "cleared"), alert_id=str(index), **group)
    ]
    runs = [create_run(start_h, 1, **group) for start_h, group in run_rows]
    report = score_period(stations, sorted(steps, key=lambda step: step.timestamp), runs)
    assert sum(len(row.onsets) for row in report.stations) == report.total.onset_count
    for name in (field.name for field in fields(ReportFigures) if field.name.endswith("_count")):
        for rows in (report.roads, report.depots, report.months):
            assert sum(getattr(row, name) for row in rows) == getattr(report.total, name), name


def test_night_that_changes_the_clocks_has_23_hours():
    period = ReportPeriod(date(2026, 3, 28), date(2026, 3, 29), ZoneInfo("Europe/Vilnius"))
    assert np.diff(period.night_edges).tolist() == [23 * HOUR, 24 * HOUR]


@pytest.mark.parametrize(("last_date", "message"), [(date(2026, 1, 29), "is after"), (date(2028, 1, 1), "at most 400")])
def test_invalid_period_is_refused(last_date, message):
    with pytest.raises(InvalidError, match=message):
        ReportPeriod(PERIOD.first_date, last_date, PERIOD.zone)


def test_sampled_quality_control_finds_the_same_states_and_lasting_faults():
    network = simulate_network(11, days=4, step_min=10)
    station = network.stations[10]  # its road sensor sticks
    readings = network.readings[station.id]
    outages = [Outage(Quantity.SURFACE_STATE, Fault.MUTED, int(readings.times[50]), int(readings.times[70]))]
    exact, sampled = (clean(readings, outages, station).flags for clean in (clean_readings, clean_long_history))
    np.testing.assert_array_equal(sampled[:, SURFACE_STATES], exact[:, SURFACE_STATES])
    exact_count, sampled_count = (np.count_nonzero(flags[:, Quantity.SURFACE_TEMP_C]) for flags in (exact, sampled))
    assert exact_count > 60
    assert sampled_count == pytest.approx(exact_count, abs=12)
