"""The terms of an alert, and the severity of one station or stretch with its hysteresis.

`alert_evaluation` combines these into a road's alerts. Times are epoch seconds. The durations are operational choices.
"""

import math
from dataclasses import dataclass, field, replace
from enum import IntEnum, StrEnum
from typing import NamedTuple

from roadice.models.domain.arrays import HOUR, MINUTE
from roadice.models.domain.risk_level import DEFAULT_THRESHOLD, LEVEL_LEADS_MIN, Level, classify_lead_time
from roadice.models.domain.station import Station, normalise_road_name
from roadice.models.domain.stretch import Direction

REMINDER_INTERVAL_S = 12 * HOUR  # an open alert needs a new acknowledgement this often, so that each shift sees it
UNAVAILABLE_RETENTION_S = 12 * HOUR  # a station without data stays in an ice alert for this long
UNAVAILABLE_DELAY_S = 15 * MINUTE  # before missing data raises an alert: time for the feeds to catch up after a restart
RECOVERY_DELAY_S = 30 * MINUTE  # before returning data clears that alert


class AlertType(StrEnum):
    """The subject of an alert. The values are stored and published."""

    ICE = "ice"
    BLIND = "blind"  # data is unavailable in cold weather


class AlertSeverity(IntEnum):
    """The severity of a station or an alert. The values are stored, and the names are published."""

    NONE = 0
    BLIND = 1  # data is unavailable in cold weather
    EARLY = 2  # Level.ORANGE
    IMMINENT = 3  # Level.RED
    OBSERVED = 4  # a sensor reports a slippery road


class AlertTransition(StrEnum):
    """An event in an alert's life cycle. The values are stored and published."""

    RAISED = "raised"
    ESCALATED = "escalated"
    RESUMED = "resumed"  # a treatment has ended, on part or all of the alert, and the risk has not
    RENEWED = "renewed"  # REMINDER_INTERVAL_S has passed
    UPDATED = "updated"  # its severity has fallen, or its kilometres, times or salting runs have changed
    ACKNOWLEDGED = "acknowledged"
    QUIETED = "quieted"  # suppressed by a treatment
    CLEARED = "cleared"
    LAPSED = "lapsed"  # closed because its stations were removed or have no data, and not because the road is safe
    SUPERSEDED = "superseded"  # closed because its episode is over, and a new alert is raised for the next


class RunStatus(StrEnum):
    """Whether a salting run suppresses alerts, or why it does not. The values are stored and published."""

    ACTIVE = "active"
    ENDED = "ended"
    CUT_SHORT = "cut_short"  # by precipitation or a slippery road
    WITHDRAWN = "withdrawn"


REQUIRES_ACKNOWLEDGEMENT = frozenset(
    {AlertTransition.RAISED, AlertTransition.ESCALATED, AlertTransition.RESUMED, AlertTransition.RENEWED}
)
CLOSING_TRANSITIONS = frozenset({AlertTransition.CLEARED, AlertTransition.LAPSED, AlertTransition.SUPERSEDED})
SEVERITY_BY_LEVEL = {Level.RED: AlertSeverity.IMMINENT, Level.ORANGE: AlertSeverity.EARLY}


@dataclass(frozen=True)
class AlertPolicy:
    """The threshold that raises an alert, and the hysteresis that clears it."""

    threshold: float = DEFAULT_THRESHOLD
    clear_ratio: float = 1 / 3  # a station keeps its severity until its probability is below this times `threshold`
    clear_delay_s: int = 3 * HOUR  # and has been for this long
    max_hold_s: int = REMINDER_INTERVAL_S  # but no longer than this after its level fell

    @property
    def clear_threshold(self) -> float:
        """The probability below which a station's severity may fall."""
        return self.threshold * self.clear_ratio


@dataclass(frozen=True)
class StationAlertInput:
    """What the rules use of one station. The probabilities are ignored while its data is unavailable."""

    station_id: str
    observed_at: int
    is_unavailable: bool = False
    probability_2h: float = 0  # of a slippery road
    probability_6h: float = 0
    likely_at: int | None = None
    is_slippery: bool = False  # by its reported surface state
    has_precipitation: bool = False
    is_cold: bool | None = None  # by its forecast or, without data, by any evidence; None if there is none
    min_level: Level = Level.CLEAR  # required by a safety rule, whatever the threshold
    freezing_rain: bool = False  # reported as such, or rain on a frozen road
    slippery_measured: bool = False  # by an ice film, a snow film or low grip, rather than by a surface state
    kilometre: float | None = None
    depot: str = ""

    def compute_severity(self, threshold: float) -> AlertSeverity:
        """Compute the station's severity, without hysteresis.

        Parameters
        ----------
        threshold : float
            The probability from which a slippery road is likely.

        Returns
        -------
        AlertSeverity
            OBSERVED for a slippery road, and otherwise the severity of the station's level.
        """
        if self.is_slippery:
            return AlertSeverity.OBSERVED
        level = max(classify_lead_time(self._find_likely_lead_min(threshold)), self.min_level)
        return SEVERITY_BY_LEVEL.get(level, AlertSeverity.NONE)

    def assess_risk(self, policy: AlertPolicy) -> RiskAssessment | None:
        """Assess the station's present risk.

        Parameters
        ----------
        policy : AlertPolicy

        Returns
        -------
        RiskAssessment or None
            None while its data is unavailable.
        """
        if self.is_unavailable:
            return None
        severities = self.compute_severity(policy.threshold), self.compute_severity(policy.clear_threshold)
        return RiskAssessment(*severities, self.likely_at)

    def _find_likely_lead_min(self, threshold: float) -> float:
        """Return the earlier of the two leads at which the probability reaches `threshold`, or infinity."""
        if self.probability_2h >= threshold:
            return LEVEL_LEADS_MIN[Level.RED]
        return LEVEL_LEADS_MIN[Level.ORANGE] if self.probability_6h >= threshold else math.inf


class RiskAssessment(NamedTuple):
    """The present risk at a station or on a stretch that has data."""

    severity: AlertSeverity
    residual_severity: AlertSeverity  # at the policy's `clear_threshold`
    likely_at: int | None = None


@dataclass(frozen=True)
class HysteresisState:
    """The severity that a station or a stretch holds, and since when a change to another has been pending."""

    severity: AlertSeverity = AlertSeverity.NONE
    pending_since: int | None = None
    eased_since: int | None = None  # since when the present severity has been lower
    is_treated: bool = False
    ice_seen_at: int | None = None  # the time of the station's last slippery reading

    def transition_to(self, severity: AlertSeverity, now: int, delay_s: int) -> HysteresisState:
        """Change the severity once a change has been pending for long enough.

        Parameters
        ----------
        severity : AlertSeverity
            The target. The current severity cancels a pending change.
        now : int
            In epoch seconds.
        delay_s : int
            How long the change must be pending, in seconds.

        Returns
        -------
        HysteresisState
        """
        pending_since = now if self.pending_since is None else self.pending_since
        if severity is self.severity or now - pending_since >= delay_s:
            return replace(self, severity=severity, pending_since=None)
        return replace(self, pending_since=pending_since)

    def apply_risk(self, risk: RiskAssessment | None, now: int, policy: AlertPolicy) -> HysteresisState:
        """Raise the ice severity at once, and lower it with hysteresis.

        Parameters
        ----------
        risk : RiskAssessment or None
            None without data.
        now : int
            In epoch seconds.
        policy : AlertPolicy

        Returns
        -------
        HysteresisState
        """
        if risk is None:
            return self.transition_to(AlertSeverity.NONE, now, UNAVAILABLE_RETENTION_S)
        eased_since = now if self.eased_since is None else self.eased_since
        if risk.severity >= self.severity or now - eased_since >= policy.max_hold_s:
            return HysteresisState(risk.severity, is_treated=self.is_treated, ice_seen_at=self.ice_seen_at)
        state = self.transition_to(min(self.severity, risk.residual_severity), now, policy.clear_delay_s)
        return replace(state, eased_since=eased_since if state.severity > risk.severity else None)


@dataclass(frozen=True)
class StretchState:
    """The hysteresis state of a range of kilometres."""

    direction: Direction
    start_km: float
    end_km: float
    state: HysteresisState


@dataclass(frozen=True)
class AlertStretch:
    """A part of an alert: a range of kilometres, or one station, whose kilometre may be unknown."""

    severity: AlertSeverity  # at present: NONE if only hysteresis keeps it in the alert
    direction: Direction = Direction.BOTH
    start_km: float | None = None
    end_km: float | None = None
    station_id: str | None = None
    likely_at: int | None = None
    ice_seen_at: int | None = None
    treated_until: int | None = None
    has_data: bool = True  # if not, `severity` is the last that it held
    depots: tuple[str, ...] = ()
    feature: str = ""  # the bridge, tunnel or cold spot on which all of it lies


@dataclass(frozen=True)
class Announcement:
    """What an alert's latest message said, from which the next UPDATED is decided."""

    sent_at: int
    likely_at: int | None
    is_outdated: bool = False  # its kilometres or present severity have changed since


@dataclass(frozen=True)
class Alert:
    """An open alert of one road."""

    kind: AlertType
    severity: AlertSeverity  # with hysteresis
    station_ids: tuple[str, ...]  # without the treated ones, unless it is suppressed
    raised_at: int
    notified_at: int  # when it last required an acknowledgement
    likely_at: int | None = None  # when the first of its stretches is likely to be slippery
    is_suppressed: bool = False  # all of its stretches are treated
    acknowledged_by: str | None = None
    acknowledged_at: int | None = None
    stretches: tuple[AlertStretch, ...] = ()  # untreated first, then worst first; none in an alert of format 1 or 2
    ice_seen_at: int | None = None  # the last slippery reading since it was raised
    resume_reason: RunStatus | None = None  # if the end of a run is why it last required an acknowledgement
    announcement: Announcement | None = None

    @property
    def present_severity(self) -> AlertSeverity:
        """The severity without hysteresis: NONE while the alert waits to clear."""
        return self.stretches[0].severity if self.stretches else self.severity

    @property
    def needs_acknowledgement(self) -> bool:
        """Whether it is neither acknowledged nor suppressed."""
        return self.acknowledged_by is None and not self.is_suppressed


@dataclass(frozen=True)
class RoadAlertState:
    """The state that the rules keep for one road. String keys are station ids."""

    risk: dict[str, HysteresisState] = field(default_factory=dict)
    # Only a station that has had live data is here, so one with only imported history raises no BLIND alert.
    availability: dict[str, HysteresisState] = field(default_factory=dict)
    alerts: dict[AlertType, Alert] = field(default_factory=dict)
    # The end of each station's last cold forecast. It is stored because a forecast without data has no values.
    cold_until: dict[str, int] = field(default_factory=dict)
    stretches: tuple[StretchState, ...] = ()  # the kilometres that hold a severity


class AlertChange(NamedTuple):
    """A transition, and the alert after it. For a closing transition, the alert as it last was."""

    transition: AlertTransition
    alert: Alert


def get_road_key(station: Station) -> str:
    """Return the name of the group whose alerts include a station. Compare names by `normalise_road_key`.

    Parameters
    ----------
    station : Station

    Returns
    -------
    str
        The name of its road, or ``#`` and its id if it is on no named road.
    """
    return station.road.strip() or f"#{station.id}"


def normalise_road_key(name: str) -> str:
    """Return the form in which the results of `get_road_key` are compared.

    Parameters
    ----------
    name : str
        A road's name in any spelling, or ``#`` and a station id.

    Returns
    -------
    str
        The normalised name. A station id is unchanged, since ids that differ only in case are different stations.
    """
    return name if name.startswith("#") else normalise_road_name(name)
