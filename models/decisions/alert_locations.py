"""The stations and kilometres that are in a road's ice alert, and their conversion to its list of stretches."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from roadice.models.decisions.alert_rules import (
    AlertPolicy,
    AlertSeverity,
    AlertStretch,
    HysteresisState,
    RiskAssessment,
    RoadAlertState,
    RunStatus,
    StationAlertInput,
    StretchState,
)
from roadice.models.decisions.intervals import Interval, merge_intervals, overlay_intervals
from roadice.models.domain.stretch import Direction

_INITIAL_STATE = HysteresisState()


class SectionAlertInput(NamedTuple):
    """What the rules use of consecutive road sections."""

    risk: RiskAssessment | None  # None without a valid forecast
    depot: str = ""
    feature: str = ""  # the name of a bridge, a tunnel or a cold spot


@dataclass(frozen=True)
class RunCoverage:
    """Until when the active salting runs suppress each station, by id, and each range of kilometres."""

    stations: Mapping[str, int] = field(default_factory=dict)
    intervals: Sequence[Interval[int]] = ()
    outcome: RunStatus | None = None  # why a run has stopped suppressing since the previous evaluation


class LocationState(NamedTuple):
    """A station or a range of kilometres that holds an ice severity, after an evaluation."""

    state: HysteresisState
    risk: RiskAssessment | None
    treated_until: int | None
    was_treated: bool  # at the previous evaluation
    previous_severity: AlertSeverity
    depot: str = ""
    feature: str = ""

    @property
    def present_severity(self) -> AlertSeverity:
        """The severity without hysteresis or, without data, the one that it holds."""
        return self.risk.severity if self.risk else self.state.severity

    @property
    def likely_at(self) -> int | None:
        """When it is likely to be slippery, if that is soon enough for an alert."""
        return self.risk.likely_at if self.risk and self.risk.severity else None


@dataclass(frozen=True)
class AlertLocations:
    """All the locations of one road that hold an ice severity."""

    stations: dict[str, LocationState]
    intervals: list[Interval[LocationState]]
    has_changed_extent: bool  # a location has entered or left since the previous evaluation

    @property
    def states(self) -> list[LocationState]:
        """The states of the stations and of the intervals."""
        return [*self.stations.values(), *(interval.value for interval in self.intervals)]

    @property
    def stretch_states(self) -> tuple[StretchState, ...]:
        """The states of the intervals, as they are stored."""
        return tuple(
            StretchState(direction, start_km, end_km, locations[0].state)
            for direction, start_km, end_km, locations in merge_intervals(self.intervals, lambda value: value.state)
        )


def update_locations(
    state: RoadAlertState,
    stations: Sequence[StationAlertInput],
    sections: Sequence[Interval[SectionAlertInput]],
    coverage: RunCoverage,
    now: int,
    policy: AlertPolicy,
) -> AlertLocations:
    """Advance the hysteresis of each station and kilometre of one road.

    Parameters
    ----------
    state : RoadAlertState
        The result of the previous evaluation.
    stations : sequence of StationAlertInput
    sections : sequence of Interval of SectionAlertInput
        A kilometre that is in none of them is no longer part of the road, and leaves the alert.
    coverage : RunCoverage
    now : int
        In epoch seconds.
    policy : AlertPolicy

    Returns
    -------
    AlertLocations
    """
    # After a withdrawal or a failure, a low forecast may still rest on salt that is not there.
    has_run_failed = coverage.outcome in (RunStatus.WITHDRAWN, RunStatus.CUT_SHORT)
    update_location = partial(_update_location, now=now, policy=policy, has_run_failed=has_run_failed)
    station_states = {}
    for station in stations:
        previous = state.risk.get(station.station_id, _INITIAL_STATE)
        if station.is_slippery and not station.is_unavailable:
            previous = replace(previous, ice_seen_at=station.observed_at)
        treated_until = coverage.stations.get(station.station_id)
        if location := update_location(previous, station.assess_risk(policy), treated_until, station.depot):
            station_states[station.station_id] = location

    has_changed_extent, intervals = station_states.keys() != state.risk.keys(), []
    held = [Interval(entry.direction, entry.start_km, entry.end_km, entry.state) for entry in state.stretches]
    for direction, start_km, end_km, values in overlay_intervals(sections, held, coverage.intervals):
        section_inputs, previous_states, run_ends = values
        location = None
        if section_inputs:
            previous, section = previous_states[0] if previous_states else _INITIAL_STATE, section_inputs[0]
            treated_until = max(run_ends, default=None)
            location = update_location(previous, section.risk, treated_until, section.depot, section.feature)
        if location:
            intervals.append(Interval(direction, start_km, end_km, location))
        has_changed_extent |= bool(location) != bool(previous_states)
    return AlertLocations(station_states, intervals, has_changed_extent)


def list_alert_stretches(
    locations: AlertLocations, stations: Mapping[str, StationAlertInput]
) -> tuple[AlertStretch, ...]:
    """List an ice alert's stations and ranges of kilometres.

    Parameters
    ----------
    locations : AlertLocations
    stations : mapping of str to StationAlertInput
        By station id.

    Returns
    -------
    tuple of AlertStretch
        Untreated before treated, then by descending severity, by onset and by chainage.
    """
    merged = merge_intervals(locations.intervals, _get_merge_key)
    stretches = [_build_stretch(values, direction, start_km, end_km) for direction, start_km, end_km, values in merged]
    for station_id, location in locations.stations.items():
        kilometre = stations[station_id].kilometre
        stretches.append(_build_stretch([location], Direction.BOTH, kilometre, kilometre, station_id))
    return tuple(sorted(stretches, key=_get_sort_key))


def _update_location(
    previous: HysteresisState,
    risk: RiskAssessment | None,
    treated_until: int | None,
    depot: str = "",
    feature: str = "",
    *,
    now: int,
    policy: AlertPolicy,
    has_run_failed: bool,
) -> LocationState | None:
    """Return the location's next state, or None if it holds no severity."""
    if not (previous.severity or (risk and risk.severity)):
        return None
    is_treated = treated_until is not None
    if previous.is_treated and not (is_treated or has_run_failed) and risk and not risk.residual_severity:
        return None  # a risk that has subsided by the end of its treatment notifies nobody
    state = previous.apply_risk(risk, now, policy)
    if not state.severity:
        return None
    if state.is_treated != is_treated:
        state = replace(state, is_treated=is_treated)
    return LocationState(state, risk, treated_until, previous.is_treated, previous.severity, depot, feature)


def _get_merge_key(location: LocationState) -> tuple[int | None, bool, AlertSeverity | None]:
    """Return what adjacent locations must share to be one stretch. A treated stretch is not split by severity."""
    is_treated = location.treated_until is not None
    return location.treated_until, location.risk is None, None if is_treated else location.present_severity


def _build_stretch(
    locations: Sequence[LocationState],
    direction: Direction,
    start_km: float | None,
    end_km: float | None,
    station_id: str | None = None,
) -> AlertStretch:
    first = locations[0]
    return AlertStretch(
        severity=max(location.present_severity for location in locations),
        direction=direction,
        start_km=start_km,
        end_km=end_km,
        station_id=station_id,
        likely_at=min((location.likely_at for location in locations if location.likely_at is not None), default=None),
        ice_seen_at=first.state.ice_seen_at,
        treated_until=first.treated_until,
        has_data=first.risk is not None,
        depots=tuple(dict.fromkeys(location.depot for location in locations if location.depot)),
        feature=first.feature if all(location.feature == first.feature for location in locations) else "",
    )


def _get_sort_key(stretch: AlertStretch) -> tuple[bool, int, bool, bool, float, float, str]:
    is_upcoming = stretch.likely_at is not None and stretch.severity is not AlertSeverity.OBSERVED
    return (
        stretch.treated_until is not None,
        -stretch.severity,
        not stretch.has_data,
        stretch.ice_seen_at is None,
        stretch.likely_at if is_upcoming and stretch.likely_at else math.inf,
        math.inf if stretch.start_km is None else stretch.start_km,
        stretch.station_id or "",
    )
