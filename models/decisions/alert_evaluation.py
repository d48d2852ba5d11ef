"""When a road's alerts are raised, escalated, suppressed and closed.

`evaluate_alert_rules` is a pure function of the previous state and the current forecasts. It does not depend on how or
when readings arrived, so a restart or late data changes nothing, and a backtest runs the same rules as a live fleet.
Times are epoch seconds. The durations are operational choices.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from roadice.models.decisions.alert_locations import (
    AlertLocations,
    RunCoverage,
    SectionAlertInput,
    list_alert_stretches,
    update_locations,
)
from roadice.models.decisions.alert_rules import (
    RECOVERY_DELAY_S,
    REMINDER_INTERVAL_S,
    REQUIRES_ACKNOWLEDGEMENT,
    UNAVAILABLE_DELAY_S,
    UNAVAILABLE_RETENTION_S,
    Alert,
    AlertChange,
    AlertPolicy,
    AlertSeverity,
    AlertStretch,
    AlertTransition,
    AlertType,
    Announcement,
    HysteresisState,
    RoadAlertState,
    RunStatus,
    StationAlertInput,
)
from roadice.models.decisions.intervals import Interval, overlay_intervals
from roadice.models.domain.arrays import DAY, HOUR, MINUTE

MAX_EPISODE_S = DAY  # an older alert is superseded when it next needs an acknowledgement
UPDATE_INTERVAL_S = 30 * MINUTE  # between messages about changes that are not urgent
ONSET_TOLERANCE_S = 30 * MINUTE  # a smaller change of the onset is not announced


@dataclass(frozen=True)
class RoadInputs:
    """What the rules use of one road."""

    stations: Sequence[StationAlertInput]
    sections: Sequence[Interval[SectionAlertInput]] = ()
    coverage: RunCoverage = field(default_factory=RunCoverage)
    has_new_terms: bool = False  # the active runs or the response time have changed since the previous evaluation


def evaluate_alert_rules(
    state: RoadAlertState, inputs: RoadInputs, now: int, policy: AlertPolicy
) -> tuple[RoadAlertState, list[AlertChange]]:
    """Advance one road's alerts to the present.

    Parameters
    ----------
    state : RoadAlertState
        The result of the previous evaluation. It is not modified.
    inputs : RoadInputs
    now : int
        In epoch seconds.
    policy : AlertPolicy

    Returns
    -------
    state : RoadAlertState
    changes : list of AlertChange
        At most one for each `AlertType`, except that SUPERSEDED is followed by the RAISED of the next alert.
    """
    stations = {station.station_id: station for station in inputs.stations}
    locations = update_locations(state, inputs.stations, inputs.sections, inputs.coverage, now, policy)
    availability, cold_until = _update_availability(state, inputs.stations, now)
    unavailable_ids = sorted(station_id for station_id, entry in availability.items() if entry.severity)
    alerts, changes = {}, []
    for alert_type in AlertType:
        previous = state.alerts.get(alert_type)
        if alert_type is AlertType.ICE and (locations.stations or locations.intervals):
            alert, new_changes = _update_ice_alert(previous, locations, inputs, stations, now, policy)
        elif alert_type is AlertType.BLIND and unavailable_ids:
            alert, new_changes = _update_blind_alert(previous, [stations[key] for key in unavailable_ids], now)
        else:
            alert = None
            new_changes = [AlertChange(_get_closing_transition(previous, inputs), previous)] if previous else []
        if alert:
            alerts[alert_type] = alert
        changes += new_changes
    risk = {station_id: location.state for station_id, location in locations.stations.items()}
    return RoadAlertState(risk, availability, alerts, cold_until, locations.stretch_states), changes


def _update_availability(
    state: RoadAlertState, stations: Sequence[StationAlertInput], now: int
) -> tuple[dict[str, HysteresisState], dict[str, int]]:
    """Move each station toward BLIND while it has no data in the cold. Return `availability` and `cold_until`."""
    availability, cold_until = {}, {}
    for station in stations:
        station_id = station.station_id
        if not station.is_unavailable and station.is_cold:
            # Rounded up to the hour, so that the stored state seldom changes.
            cold_until[station_id] = (now // HOUR + 1) * HOUR + UNAVAILABLE_RETENTION_S
        elif station.is_unavailable and now < state.cold_until.get(station_id, 0):
            cold_until[station_id] = state.cold_until[station_id]
        if station.is_unavailable and station_id not in state.availability:
            continue
        is_cold = station_id in cold_until or station.is_cold
        entry = state.availability.get(station_id) or HysteresisState()
        if station.is_unavailable and is_cold:
            entry = entry.transition_to(AlertSeverity.BLIND, now, UNAVAILABLE_DELAY_S)
        elif not station.is_unavailable or is_cold is not None:  # with no evidence of the weather, it keeps its state
            entry = entry.transition_to(AlertSeverity.NONE, now, RECOVERY_DELAY_S)
        availability[station_id] = entry
    return availability, cold_until


def _update_blind_alert(
    previous: Alert | None, stations: Sequence[StationAlertInput], now: int
) -> tuple[Alert, list[AlertChange]]:
    station_ids = tuple(station.station_id for station in stations)
    stretches = tuple(
        AlertStretch(
            AlertSeverity.BLIND,
            start_km=station.kilometre,
            end_km=station.kilometre,
            station_id=station.station_id,
            has_data=False,
            depots=(station.depot,) if station.depot else (),
        )
        for station in sorted(stations, key=lambda station: (station.kilometre is None, station.kilometre))
    )
    if previous is None:
        alert = Alert(AlertType.BLIND, AlertSeverity.BLIND, station_ids, now, now, stretches=stretches)
        return alert, [AlertChange(AlertTransition.RAISED, alert)]
    alert = replace(previous, station_ids=station_ids, stretches=stretches)
    if not set(station_ids) <= set(previous.station_ids):
        return _apply_transition(AlertTransition.ESCALATED, alert, now)
    if now - previous.notified_at >= REMINDER_INTERVAL_S:
        return _apply_transition(AlertTransition.RENEWED, alert, now)
    return alert, []


def _update_ice_alert(
    previous: Alert | None,
    locations: AlertLocations,
    inputs: RoadInputs,
    stations: Mapping[str, StationAlertInput],
    now: int,
    policy: AlertPolicy,
) -> tuple[Alert | None, list[AlertChange]]:
    """Return the alert for `locations` and its transitions. An alert that would be suppressed is not raised."""
    current = _build_ice_alert(previous, locations, stations, now)
    is_resumed = any(location.was_treated and location.treated_until is None for location in locations.states)
    resume_reason = inputs.coverage.outcome if is_resumed else None
    if previous is None:
        if current.is_suppressed:
            return None, []
        return _apply_transition(AlertTransition.RAISED, current, now, resume_reason)
    alert = replace(
        current,
        raised_at=previous.raised_at,
        notified_at=previous.notified_at,
        acknowledged_by=previous.acknowledged_by,
        acknowledged_at=previous.acknowledged_at,
        ice_seen_at=max(filter(None, (previous.ice_seen_at, current.ice_seen_at)), default=None),
        resume_reason=None if current.is_suppressed else previous.resume_reason,
        announcement=_track_announcement(previous, current, locations),
    )
    transition = _classify_ice_transition(previous, alert, locations, inputs, now)
    is_too_old = transition in REQUIRES_ACKNOWLEDGEMENT and now - previous.raised_at >= MAX_EPISODE_S
    if is_too_old or _has_ice_gone(alert, locations, now, policy):
        alert, changes = _apply_transition(AlertTransition.RAISED, current, now, resume_reason)
        return alert, [AlertChange(AlertTransition.SUPERSEDED, previous), *changes]
    return _apply_transition(transition, alert, now, resume_reason) if transition else (alert, [])


def _build_ice_alert(
    previous: Alert | None, locations: AlertLocations, stations: Mapping[str, StationAlertInput], now: int
) -> Alert:
    """Return the alert as if it were raised at `now`. Its severity and onset are those of the untreated locations."""
    states = locations.states
    untreated = [location for location in states if location.treated_until is None]
    covered, is_suppressed = untreated or states, not untreated
    station_ids = (
        station_id
        for station_id, location in locations.stations.items()
        if is_suppressed or location.treated_until is None
    )
    # The last expected time stands for a location without data.
    likely_times = (
        previous.likely_at if previous and not location.risk else location.likely_at for location in covered
    )
    ice_times = (
        location.state.ice_seen_at
        for location in locations.stations.values()
        if location.present_severity is AlertSeverity.OBSERVED
    )
    return Alert(
        kind=AlertType.ICE,
        severity=max(location.state.severity for location in covered),
        station_ids=tuple(sorted(station_ids)),
        raised_at=now,
        notified_at=now,
        likely_at=min((timestamp for timestamp in likely_times if timestamp is not None), default=None),
        is_suppressed=is_suppressed,
        stretches=list_alert_stretches(locations, stations),
        ice_seen_at=max(filter(None, ice_times), default=None),
    )


def _track_announcement(previous: Alert, current: Alert, locations: AlertLocations) -> Announcement:
    announcement = previous.announcement or Announcement(previous.notified_at, previous.likely_at)
    if locations.has_changed_extent or current.present_severity != previous.present_severity:
        return replace(announcement, is_outdated=True)
    return announcement


def _classify_ice_transition(
    previous: Alert, current: Alert, locations: AlertLocations, inputs: RoadInputs, now: int
) -> AlertTransition | None:
    if current.is_suppressed:
        if not previous.is_suppressed:
            return AlertTransition.QUIETED
        return AlertTransition.UPDATED if inputs.has_new_terms else None
    untreated = [location for location in locations.states if location.treated_until is None]
    if previous.is_suppressed or any(location.was_treated for location in untreated):
        return AlertTransition.RESUMED
    if current.severity > previous.severity:
        return AlertTransition.ESCALATED
    if now - previous.notified_at >= REMINDER_INTERVAL_S and current.present_severity:  # nobody is woken for none
        return AlertTransition.RENEWED
    is_urgent = (
        inputs.has_new_terms
        or current.severity < previous.severity
        or not set(current.station_ids) <= set(previous.station_ids)
        or any(location.previous_severity < location.state.severity is AlertSeverity.OBSERVED for location in untreated)
    )
    return AlertTransition.UPDATED if is_urgent or _is_update_due(current, now) else None


def _is_update_due(alert: Alert, now: int) -> bool:
    """Return whether the last message is out of date. Only an earlier onset is announced within UPDATE_INTERVAL_S."""
    announcement = alert.announcement
    assert announcement
    onset_shift_s = 0
    if alert.likely_at is not None and announcement.likely_at is not None:
        onset_shift_s = max(alert.likely_at, now) - max(announcement.likely_at, now)
    if onset_shift_s <= -ONSET_TOLERANCE_S:
        return True
    is_outdated = announcement.is_outdated or onset_shift_s >= ONSET_TOLERANCE_S
    return is_outdated and now - announcement.sent_at >= UPDATE_INTERVAL_S


def _has_ice_gone(alert: Alert, locations: AlertLocations, now: int, policy: AlertPolicy) -> bool:
    """Return whether the alert's observed ice has gone, and what remains is the forecast of a later episode."""
    return (
        alert.ice_seen_at is not None
        and now - alert.ice_seen_at >= policy.clear_delay_s
        and not alert.is_suppressed
        and alert.present_severity is AlertSeverity.EARLY
        and all(location.state.severity is not AlertSeverity.OBSERVED for location in locations.stations.values())
    )


def _apply_transition(
    transition: AlertTransition, alert: Alert, now: int, resume_reason: RunStatus | None = None
) -> tuple[Alert, list[AlertChange]]:
    alert = replace(alert, announcement=Announcement(now, alert.likely_at))
    if transition in REQUIRES_ACKNOWLEDGEMENT:
        alert = replace(alert, notified_at=now, acknowledged_by=None, acknowledged_at=None, resume_reason=resume_reason)
    return alert, [AlertChange(transition, alert)]


def _get_closing_transition(alert: Alert, inputs: RoadInputs) -> AlertTransition:
    """Return CLEARED only if every station and kilometre of the alert has data."""
    available_ids = {station.station_id for station in inputs.stations if not station.is_unavailable}
    alerted = [
        Interval(stretch.direction, stretch.start_km or 0, stretch.end_km or 0, stretch)
        for stretch in alert.stretches
        if stretch.station_id is None
    ]
    has_data = available_ids.issuperset(alert.station_ids) and all(
        any(section.risk for section in sections)
        for *_, (stretches, sections) in overlay_intervals(alerted, inputs.sections)
        if stretches
    )
    return AlertTransition.CLEARED if has_data else AlertTransition.LAPSED
