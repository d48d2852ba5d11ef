"""Alerts on ranges of kilometres, and the runs that suppress them."""

from dataclasses import replace

from hypothesis import given
from hypothesis import strategies as st

from roadice.models.decisions.alert_evaluation import RoadInputs, evaluate_alert_rules
from roadice.models.decisions.alert_locations import SectionAlertInput
from roadice.models.decisions.alert_rules import (
    AlertPolicy,
    AlertSeverity,
    AlertTransition,
    AlertType,
    RiskAssessment,
    RoadAlertState,
    StationAlertInput,
)
from roadice.models.decisions.intervals import CARRIAGEWAYS, Interval
from roadice.models.decisions.salting import SaltingRun, compute_run_coverage, derive_treatments
from roadice.models.domain.arrays import HOUR, MINUTE
from roadice.models.domain.stretch import Direction

BOTH, INCREASING, DECREASING = Direction
NONE, _, EARLY, IMMINENT, _ = AlertSeverity


def create_sections(*ranges):
    """Return an interval for each (start_km, end_km, severity). A severity of None has no forecast."""
    return [
        Interval(BOTH, start, end, SectionAlertInput(None if severity is None else RiskAssessment(severity, severity)))
        for start, end, severity in ranges
    ]


def create_run(from_km, to_km, direction=BOTH, **fields):
    run = SaltingRun("1", "officer", 0, 6 * HOUR, (), direction=direction, from_km=from_km, to_km=to_km)
    return replace(run, **{"has_kilometres": True} | fields)


class RoadEvaluator:
    def __init__(self):
        self.state = RoadAlertState()

    def evaluate_at(self, minute, sections, runs=(), stations=()):
        inputs = RoadInputs(stations, sections, compute_run_coverage(runs, stations))
        self.state, changes = evaluate_alert_rules(self.state, inputs, minute * MINUTE, AlertPolicy())
        return [change.transition for change in changes]

    def list_stretches(self):
        return [
            (item.direction, item.start_km, item.end_km, item.severity, item.treated_until is not None)
            for item in self.state.alerts[AlertType.ICE].stretches
        ]


def test_stretches_are_joined_and_listed_worst_first():
    road = RoadEvaluator()
    sections = create_sections((0, 1, EARLY), (1, 2, EARLY), (2, 30, NONE), (30, 30.4, IMMINENT))
    assert road.evaluate_at(0, sections) == [AlertTransition.RAISED]
    assert road.list_stretches() == [(BOTH, 30, 30.4, IMMINENT, False), (BOTH, 0, 2, EARLY, False)]


def test_run_suppresses_only_its_kilometres_and_its_end_resumes_the_alert():
    road, sections = RoadEvaluator(), create_sections((0, 50, EARLY))
    road.evaluate_at(0, sections, [create_run(10.25, 20)])
    assert road.list_stretches() == [
        (BOTH, 0, 10.25, EARLY, False),
        (BOTH, 20, 50, EARLY, False),
        (BOTH, 10.25, 20, EARLY, True),
    ]
    assert road.evaluate_at(360, sections) == [AlertTransition.RESUMED]
    assert road.list_stretches() == [(BOTH, 0, 50, EARLY, False)]


def test_station_is_suppressed_only_when_both_carriageways_are_salted():
    road, sections = RoadEvaluator(), create_sections((0, 50, EARLY))
    stations = [StationAlertInput("a", 0, probability_6h=0.5, kilometre=5)]
    outbound, inbound = create_run(0, 50, INCREASING), create_run(0, 50, DECREASING)
    road.evaluate_at(0, sections, [outbound], stations)
    assert road.list_stretches() == [
        (DECREASING, 0, 50, EARLY, False),
        (BOTH, 5, 5, EARLY, False),
        (INCREASING, 0, 50, EARLY, True),
    ]
    assert road.evaluate_at(60, sections, [outbound, inbound], stations) == [AlertTransition.QUIETED]


def test_end_of_a_run_where_there_is_no_risk_keeps_the_acknowledgement():
    road, sections = RoadEvaluator(), create_sections((0, 10, EARLY), (10, 50, NONE))
    road.evaluate_at(0, sections, [create_run(20, 50)])
    assert road.evaluate_at(360, sections) == []


def test_stretch_without_a_forecast_stays_in_the_alert_and_then_lapses():
    road = RoadEvaluator()
    road.evaluate_at(0, create_sections((0, 5, IMMINENT)))
    unknown = create_sections((0, 5, None))
    assert road.evaluate_at(10, unknown) == []
    assert road.list_stretches() == [(BOTH, 0, 5, IMMINENT, False)]
    assert road.evaluate_at(730, unknown) == [AlertTransition.LAPSED]


def test_new_section_boundaries_change_nothing():
    road = RoadEvaluator()
    road.evaluate_at(0, create_sections((0, 1, EARLY), (1, 2, EARLY)))
    assert road.evaluate_at(60, create_sections((0, 0.3, EARLY), (0.3, 2, EARLY))) == []


def test_run_without_stored_kilometres_spans_its_stations_or_the_whole_road():
    stations = [StationAlertInput(name, 0, kilometre=km) for name, km in (("a", 10), ("b", 20), ("c", 60))]
    runs = [create_run(None, None, has_kilometres=False, station_ids=tuple(ids)) for ids in ("ab", "abc")]
    assert [interval[1:3] for interval in compute_run_coverage(runs, stations).intervals] == [
        (10, 20),
        (-float("inf"), float("inf")),
    ]


def test_salt_is_credited_once_when_both_carriageways_have_it():
    outbound = create_run(0, 50, INCREASING, station_ids=("a",), material="dry_salt", rate_g_m2=20)
    inbound = replace(outbound, direction=DECREASING, start=HOUR, rate_g_m2=10)

    def list_salt(*runs):
        return [treatment.salt_g_m2 for _, treatment in derive_treatments(runs)]

    assert list_salt(replace(outbound, direction=BOTH), replace(outbound, direction=BOTH, material="sand")) == [16, 0]
    assert list_salt(outbound) == list_salt(inbound) == [0]
    assert list_salt(outbound, inbound) == [0, 8]
    assert list_salt(outbound, replace(inbound, start=4 * HOUR)) == [0, 0]


RUNS = st.tuples(st.lists(st.integers(0, 16), min_size=2, max_size=2).map(sorted), st.sampled_from(Direction))
STEPS = st.tuples(
    st.integers(0, 300),
    st.lists(st.sampled_from([NONE, EARLY, IMMINENT, None]), min_size=8, max_size=8),
    st.lists(RUNS, max_size=3),
)


@given(st.lists(STEPS, max_size=8))
def test_each_kilometre_at_risk_is_listed_once_and_salted_exactly_where_a_run_is(steps):
    road, minute = RoadEvaluator(), 0
    for interval_min, severities, run_values in steps:
        minute += interval_min
        sections = create_sections(*((2 * index, 2 * index + 2, value) for index, value in enumerate(severities)))
        runs = [create_run(*ends, direction) for ends, direction in run_values]
        road.evaluate_at(minute, sections, runs)
        stretches = road.list_stretches() if road.state.alerts else None
        for kilometre, carriageway in ((km + 0.5, direction) for km in range(16) for direction in CARRIAGEWAYS):
            if severity := severities[int(kilometre // 2)]:
                is_salted = any(
                    run.covers_kilometre(kilometre) and run.direction in (BOTH, carriageway) for run in runs
                )
                assert stretches or is_salted
                assert not stretches or [is_salted or severity] == [
                    item[4] or item[3]
                    for item in stretches
                    if item[0] in (BOTH, carriageway) and item[1] < kilometre < item[2]
                ]
        assert road.evaluate_at(minute, sections, runs) == [], "a repeated evaluation must send nothing"
