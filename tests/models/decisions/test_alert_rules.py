from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from roadice.models.decisions.alert_evaluation import RoadInputs, evaluate_alert_rules
from roadice.models.decisions.alert_locations import RunCoverage
from roadice.models.decisions.alert_rules import (
    CLOSING_TRANSITIONS,
    REQUIRES_ACKNOWLEDGEMENT,
    AlertPolicy,
    AlertSeverity,
    AlertTransition,
    AlertType,
    RoadAlertState,
    StationAlertInput,
)
from roadice.models.domain.arrays import HOUR, MINUTE
from roadice.models.domain.risk_level import Level

POLICY = AlertPolicy(threshold=0.2, clear_ratio=0.5, clear_delay_s=2 * HOUR)
# Fields of a StationAlertInput. MARGINAL is between the clear threshold and the threshold.
NO_RISK, MARGINAL, EARLY = {}, {"probability_6h": 0.15}, {"probability_6h": 0.3}
IMMINENT = {"probability_2h": 0.3, "probability_6h": 0.5}
OBSERVED = {"probability_2h": 1, "probability_6h": 1, "is_slippery": True}
UNAVAILABLE = {"is_unavailable": True, "is_cold": True}


class RoadEvaluator:
    """Carries one road's state between evaluations."""

    def __init__(self):
        self.state = RoadAlertState()

    def evaluate_at(self, minute, treated=(), **fields_by_station):
        """Evaluate the rules, and return the transitions."""
        now = minute * MINUTE
        inputs = [StationAlertInput(station_id, now, **fields) for station_id, fields in fields_by_station.items()]
        coverage = RunCoverage(dict.fromkeys(treated, now + HOUR))
        self.state, changes = evaluate_alert_rules(self.state, RoadInputs(inputs, coverage=coverage), now, POLICY)
        return [change.transition for change in changes]

    @property
    def ice_alert(self):
        return self.state.alerts[AlertType.ICE]


@pytest.fixture
def road():
    return RoadEvaluator()


@pytest.fixture
def acknowledged_road(road):
    road.evaluate_at(0, a=IMMINENT, b=NO_RISK)
    road.state.alerts[AlertType.ICE] = replace(road.ice_alert, acknowledged_by="night shift")
    return road


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        (MARGINAL, AlertSeverity.NONE),
        (MARGINAL | {"min_level": Level.YELLOW}, AlertSeverity.NONE),
        (MARGINAL | {"min_level": Level.ORANGE}, AlertSeverity.EARLY),
        (EARLY, AlertSeverity.EARLY),
        (EARLY | {"min_level": Level.RED}, AlertSeverity.IMMINENT),
        (IMMINENT | {"min_level": Level.ORANGE}, AlertSeverity.IMMINENT),
        (OBSERVED, AlertSeverity.OBSERVED),
    ],
)
def test_severity_follows_the_level(fields, expected):
    assert StationAlertInput("a", 0, **fields).compute_severity(POLICY.threshold) is expected


def test_one_alert_covers_all_stations_that_reach_the_threshold(road):
    assert road.evaluate_at(0, a=MARGINAL, b=NO_RISK) == []
    transitions = road.evaluate_at(15, a=EARLY | {"likely_at": 9000}, b=EARLY | {"likely_at": 8000})
    assert transitions == [AlertTransition.RAISED]
    alert = road.ice_alert
    assert (alert.severity, alert.station_ids, alert.likely_at) == (AlertSeverity.EARLY, ("a", "b"), 8000)


def test_each_rise_in_severity_escalates(road):
    road.evaluate_at(15, a=EARLY, b=EARLY)
    assert road.evaluate_at(30, a=IMMINENT, b=EARLY) == [AlertTransition.ESCALATED]
    assert road.evaluate_at(45, a=IMMINENT, b=OBSERVED) == [AlertTransition.ESCALATED]


def test_alert_clears_after_the_clear_delay(road):
    road.evaluate_at(45, a=IMMINENT, b=OBSERVED)
    assert road.evaluate_at(60, a=NO_RISK, b=NO_RISK) == []
    assert (road.ice_alert.severity, road.ice_alert.present_severity) == (AlertSeverity.OBSERVED, AlertSeverity.NONE)
    assert road.evaluate_at(75, a=NO_RISK, b=NO_RISK) == [AlertTransition.UPDATED]
    assert road.evaluate_at(179, a=NO_RISK, b=NO_RISK) == []
    assert road.evaluate_at(180, a=NO_RISK, b=NO_RISK) == [AlertTransition.CLEARED]
    assert road.state.alerts == {}


def test_probability_that_oscillates_around_the_threshold_raises_once(road):
    transitions = [road.evaluate_at(15 * index, a=[EARLY, MARGINAL, NO_RISK][index % 3]) for index in range(40)]
    assert transitions[0] == [AlertTransition.RAISED]
    assert {transition for step in transitions[1:] for transition in step} == {AlertTransition.UPDATED}
    assert sum(map(len, transitions)) <= 20


def test_marginal_probability_holds_an_alert_for_at_most_12_hours_without_a_reminder(road):
    road.evaluate_at(0, a=EARLY)
    transitions = [road.evaluate_at(minute, a=MARGINAL) for minute in (15, 734, 735)]
    assert transitions == [[], [AlertTransition.UPDATED], [AlertTransition.CLEARED]]


def test_lasting_risk_is_renewed_after_12_hours_and_superseded_after_24(road):
    transitions = {hour: road.evaluate_at(60 * hour, a=OBSERVED) for hour in range(49)}
    next_episode = [AlertTransition.SUPERSEDED, AlertTransition.RAISED]
    assert {hour: step for hour, step in transitions.items() if step} == {
        0: [AlertTransition.RAISED],
        12: [AlertTransition.RENEWED],
        24: next_episode,
        36: [AlertTransition.RENEWED],
        48: next_episode,
    }
    assert road.ice_alert.raised_at == 48 * HOUR


def test_next_nights_risk_is_a_new_alert_once_the_ice_has_gone(acknowledged_road):
    road = acknowledged_road
    for minute, fields in ((15, OBSERVED), (60, OBSERVED), (75, NO_RISK), (165, EARLY)):
        road.evaluate_at(minute, a=fields)
    assert (road.ice_alert.raised_at, road.ice_alert.ice_seen_at) == (0, HOUR)
    assert road.evaluate_at(195, a=EARLY) == [AlertTransition.SUPERSEDED, AlertTransition.RAISED]
    assert (road.ice_alert.severity, road.ice_alert.ice_seen_at) == (AlertSeverity.EARLY, None)
    assert road.evaluate_at(210, a=EARLY) == []


def test_more_stations_or_lower_severity_keep_the_acknowledgement(acknowledged_road):
    road = acknowledged_road
    assert road.evaluate_at(15, a=EARLY, b=EARLY) == [AlertTransition.UPDATED]
    assert road.evaluate_at(135, a=EARLY, b=EARLY) == [AlertTransition.UPDATED]
    assert (road.ice_alert.severity, road.ice_alert.needs_acknowledgement) == (AlertSeverity.EARLY, False)


def test_escalation_resets_the_acknowledgement(acknowledged_road):
    road = acknowledged_road
    for minute in (15, 135):
        road.evaluate_at(minute, a=EARLY, b=EARLY)
    assert road.evaluate_at(150, a=EARLY, b=IMMINENT) == [AlertTransition.ESCALATED]
    assert road.ice_alert.needs_acknowledgement


def test_ice_alert_without_data_lapses_and_is_never_cleared(road):
    road.evaluate_at(0, a=IMMINENT | {"likely_at": 3000})
    no_evidence = UNAVAILABLE | {"is_cold": None}
    assert road.evaluate_at(100, a=no_evidence) == road.evaluate_at(719, a=no_evidence) == []
    assert road.ice_alert.likely_at == 3000
    assert road.evaluate_at(820, a=no_evidence) == [AlertTransition.LAPSED]


def test_missing_data_in_the_cold_raises_an_alert_after_a_delay(road):
    road.evaluate_at(0, a=NO_RISK, b=NO_RISK)
    assert road.evaluate_at(91, a=UNAVAILABLE, b=NO_RISK) == []
    assert road.evaluate_at(106, a=UNAVAILABLE, b=UNAVAILABLE) == [AlertTransition.RAISED]
    assert road.evaluate_at(121, a=UNAVAILABLE, b=UNAVAILABLE) == [AlertTransition.ESCALATED]


def test_returning_data_clears_the_alert_after_a_delay(road):
    for minute, fields in ((0, NO_RISK), (91, UNAVAILABLE), (106, UNAVAILABLE)):
        road.evaluate_at(minute, a=fields)
    assert road.evaluate_at(130, a=NO_RISK) == []
    assert road.evaluate_at(160, a=NO_RISK) == [AlertTransition.CLEARED]


def test_missing_data_raises_no_alert_in_warm_weather_or_without_live_history(road):
    road.evaluate_at(0, warm=NO_RISK, imported=UNAVAILABLE)
    for minute in (100, 200, 900):
        assert road.evaluate_at(minute, warm=UNAVAILABLE | {"is_cold": False}, imported=UNAVAILABLE) == []


def test_treatment_suppresses_an_alert_until_it_ends(road):
    road.evaluate_at(0, a=EARLY)
    assert road.evaluate_at(10, treated=["a"], a=EARLY) == [AlertTransition.QUIETED]
    assert road.evaluate_at(60, treated=["a"], a=IMMINENT) == []
    assert road.evaluate_at(370, a=IMMINENT) == [AlertTransition.RESUMED]


def test_preventive_treatment_suppresses_only_its_stations(road):
    assert road.evaluate_at(0, treated=["a"], a=IMMINENT, b=NO_RISK) == []
    assert road.evaluate_at(15, treated=["a"], a=IMMINENT, b=EARLY) == [AlertTransition.RAISED]
    assert (road.ice_alert.severity, road.ice_alert.station_ids) == (AlertSeverity.EARLY, ("b",))


def test_subsided_risk_does_not_resume_after_the_treatment(road):
    road.evaluate_at(0, a=EARLY)
    road.evaluate_at(1, treated=["a"], a=EARLY)
    assert road.evaluate_at(300, treated=["a"], a=NO_RISK) == []
    assert road.evaluate_at(361, a=NO_RISK) == [AlertTransition.CLEARED]


STATION_FIELDS = st.sampled_from([NO_RISK, MARGINAL, EARLY, IMMINENT, OBSERVED, UNAVAILABLE])
TREATED_IDS = st.sampled_from([(), (), ("a",), ("a", "b")])


@given(st.lists(st.tuples(st.integers(0, 200), TREATED_IDS, STATION_FIELDS, STATION_FIELDS), max_size=40))
def test_invariants_hold_for_any_sequence_of_inputs(steps):
    road, minute = RoadEvaluator(), 0
    for interval_min, treated, fields_a, fields_b in steps:
        minute, previous_count = minute + interval_min, len(road.state.alerts)
        fields_by_station = {"a": fields_a, "b": fields_b}
        transitions = road.evaluate_at(minute, treated, **fields_by_station)
        closed_count = sum(transition in CLOSING_TRANSITIONS for transition in transitions)
        assert len(road.state.alerts) == previous_count + transitions.count(AlertTransition.RAISED) - closed_count
        for station_id, fields in fields_by_station.items():
            if fields in (EARLY, IMMINENT, OBSERVED) and station_id not in treated:
                assert station_id in road.ice_alert.station_ids
                assert not road.ice_alert.is_suppressed
        repeated = road.evaluate_at(minute, treated, **fields_by_station)
        assert REQUIRES_ACKNOWLEDGEMENT.isdisjoint(repeated), "a repeated evaluation must not notify again"
