"""Alerts and salting runs as JSON, for the API and for webhooks.

The field names are the public JSON keys, and must not be renamed.
"""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal, overload

from roadice.cluster.settings import Settings
from roadice.cluster.tables.alerting.details import AlertDetails
from roadice.cluster.tables.journal import JournalEntry
from roadice.gateway.notifications.message_text import (
    LANGUAGE_TAGS,
    MESSAGE_CATALOGS,
    AlertMessageFormatter,
    compute_salting_deadline,
    format_kilometres,
    get_alert_zone,
)
from roadice.models.decisions.alert_rules import (
    CLOSING_TRANSITIONS,
    REMINDER_INTERVAL_S,
    Alert,
    AlertSeverity,
    AlertStretch,
    AlertTransition,
    AlertType,
    RunStatus,
)
from roadice.models.decisions.salting import SaltingRun
from roadice.models.domain.arrays import HOUR
from roadice.models.domain.forecast import Cause
from roadice.models.domain.risk_level import Level
from roadice.models.domain.station import Station
from roadice.models.domain.stretch import Direction

AlertStatus = Literal["open", "acknowledged", "salted", "closed"]

MESSAGE_VALIDITY_S = REMINDER_INTERVAL_S + HOUR  # an open alert is renewed before its last message expires
LEVEL_BY_SEVERITY = {
    AlertSeverity.NONE: Level.CLEAR,
    AlertSeverity.BLIND: Level.UNKNOWN,
    AlertSeverity.EARLY: Level.ORANGE,
    AlertSeverity.IMMINENT: Level.RED,
    AlertSeverity.OBSERVED: Level.RED,
}


@overload
def to_datetime(timestamp: int) -> datetime: ...
@overload
def to_datetime(timestamp: int | None) -> datetime | None: ...
def to_datetime(timestamp: int | None) -> datetime | None:
    """Convert epoch seconds to a datetime in UTC."""
    return None if timestamp is None else datetime.fromtimestamp(timestamp, UTC)


def format_timestamp(timestamp: int) -> str:
    """Format epoch seconds as the JSON API does, for error messages."""
    return f"{to_datetime(timestamp):%Y-%m-%dT%H:%M:%SZ}"


@dataclass(frozen=True)
class AlertTextPayload:
    headline: str
    description: str
    instruction: str


@dataclass(frozen=True)
class AlertStationPayload:
    """`stage` is the station's present one: none if its risk has eased, and null in an entry of format 1 or 2."""

    id: str
    name: str
    kilometre: float | None
    stage: str | None
    ice_seen_at: datetime | None


@dataclass(frozen=True)
class AlertStretchPayload:
    """A range of kilometres, or the station `station_id`, whose kilometre may be null.

    `stage` is the present one, and none if the risk has eased. Without data, it is the last that was held.
    `position` and `condition` are its place and state in words, by language.
    """

    direction: Direction
    from_km: float | None
    to_km: float | None
    station_id: str | None
    stage: str
    level: str
    has_data: bool
    likely_at: datetime | None
    ice_seen_at: datetime | None
    quiet_until: datetime | None
    depots: tuple[str, ...]
    position: dict[str, str]
    condition: dict[str, str]


@dataclass(frozen=True)
class AlertPayload:
    """`stage` is early, imminent or observed for an ice alert, and blind if station data is unavailable.

    `asked_at` is when the alert last required acknowledgement. `quiet_until` is when its suppression by salting ends.
    `rule` is the safety rule that requires the alert's level at one of its stations, if any.

    `stage` and `level` fall with hysteresis; `present_stage` and `present_level` do not. `stretches` are unsalted
    first, then worst first. `resume_reason` is set if the end of a run is why it last required acknowledgement.
    `fallback` is true if no trained model made its forecasts. `superseded` is true in the last message of an alert
    that a new one continues. `location` is its worst stretches and `summary` a whole short message, by language.
    """

    id: str
    road: str
    kind: AlertType
    status: AlertStatus
    stage: str
    level: str
    stations: list[AlertStationPayload]
    cause: Cause | None
    raised_at: datetime
    asked_at: datetime
    likely_at: datetime | None
    salt_by: datetime | None
    response_min: int
    threshold: float
    quiet_until: datetime | None
    acknowledged_by: str | None
    acknowledged_at: datetime | None
    text: dict[str, AlertTextPayload]
    rule: str | None
    present_stage: str
    present_level: str
    stretches: list[AlertStretchPayload]
    depots: tuple[str, ...]
    ice_seen_at: datetime | None
    resume_reason: RunStatus | None
    fallback: bool
    superseded: bool
    location: dict[str, str]
    summary: dict[str, str]


@dataclass(frozen=True)
class SaltingRunPayload:
    """`by` is the officer who recorded the run. It suppresses the ice alert on its stretch until `quiet_until`.

    A null `from_km` or `to_km` is the end of the road, unless `has_kilometres` is false: formats 1 and 2
    stored only `station_ids`. `location` is the stretch in words, by language.
    """

    id: str
    road: str
    by: str
    start: datetime
    quiet_until: datetime
    station_ids: tuple[str, ...]
    note: str
    status: RunStatus
    direction: Direction
    from_km: float | None
    to_km: float | None
    has_kilometres: bool
    location: dict[str, str]
    material: str
    rate_g_m2: float | None
    tonnes: float | None
    vehicle: str
    plan_id: str
    logged_at: datetime | None
    cut_short_at: datetime | None
    withdrawn_at: datetime | None
    withdrawn_by: str | None


@dataclass(frozen=True)
class WebhookPayload:
    type: str
    timestamp: datetime
    exercise: bool
    data: AlertPayload


def build_alert_payload(
    details: AlertDetails, now: int, settings: Settings, transition: AlertTransition | None = None
) -> AlertPayload:
    """Return an alert as of `now`. `transition` is None for the current state of an open alert."""
    alert, is_closed = details.alert, transition in CLOSING_TRANSITIONS
    zone = get_alert_zone(details, settings)
    formatters = {tag: AlertMessageFormatter(details, transition, now, tag, zone) for tag in LANGUAGE_TAGS}
    stretches_by_station = {stretch.station_id: stretch for stretch in alert.stretches}
    return AlertPayload(
        id=details.message_chain.id,
        road=details.road,
        kind=alert.kind,
        status="closed" if is_closed else _get_open_status(alert),
        stage=alert.severity.name.lower(),
        level=LEVEL_BY_SEVERITY[alert.severity].name,
        stations=[
            _build_station_payload(station, stretches_by_station.get(station.id)) for station in details.stations
        ],
        cause=details.cause,
        raised_at=to_datetime(alert.raised_at),
        asked_at=to_datetime(alert.notified_at),
        likely_at=None if is_closed else to_datetime(alert.likely_at),
        salt_by=None if is_closed else to_datetime(compute_salting_deadline(details)),
        response_min=details.response_min,
        threshold=details.threshold,
        quiet_until=None if is_closed else to_datetime(details.suppressed_until),
        acknowledged_by=alert.acknowledged_by,
        acknowledged_at=to_datetime(alert.acknowledged_at),
        text={language: _build_text_payload(formatter) for language, formatter in formatters.items()},
        rule=None if is_closed else details.rule,
        present_stage=alert.present_severity.name.lower(),
        present_level=LEVEL_BY_SEVERITY[alert.present_severity].name,
        stretches=[_build_stretch_payload(stretch, formatters) for stretch in formatters["en"].stretches],
        depots=details.depots,
        ice_seen_at=to_datetime(alert.ice_seen_at),
        resume_reason=None if is_closed else alert.resume_reason,
        fallback=details.is_fallback,
        superseded=transition is AlertTransition.SUPERSEDED,
        location={language: formatter.location for language, formatter in formatters.items()},
        summary={language: formatter.summary for language, formatter in formatters.items()},
    )


def build_salting_run_payload(road: str, run: SaltingRun, now: int | None = None) -> SaltingRunPayload:
    """Return a run with its status at `now`; by default, when it was logged."""
    return SaltingRunPayload(
        id=run.id,
        road=road,
        by=run.by,
        start=to_datetime(run.start),
        quiet_until=to_datetime(run.end),
        station_ids=run.station_ids,
        note=run.note,
        status=run.get_status(now or run.logged_at or run.start),
        direction=run.direction,
        from_km=run.from_km,
        to_km=run.to_km,
        has_kilometres=run.has_kilometres,
        location={language: _format_run_location(run, language) for language in LANGUAGE_TAGS},
        material=run.material,
        rate_g_m2=run.rate_g_m2,
        tonnes=run.tonnes,
        vehicle=run.vehicle,
        plan_id=run.plan_id,
        logged_at=to_datetime(run.logged_at),
        cut_short_at=to_datetime(run.cut_short_at),
        withdrawn_at=to_datetime(run.withdrawn_at),
        withdrawn_by=run.withdrawn_by,
    )


def build_webhook_payload(entry: JournalEntry, details: AlertDetails, settings: Settings) -> WebhookPayload:
    """Return a transition's message. To a receiver, a superseded alert has lapsed: it closed without an all-clear."""
    is_superseded = entry.transition is AlertTransition.SUPERSEDED
    return WebhookPayload(
        type=f"alert.{AlertTransition.LAPSED if is_superseded else entry.event_type}",
        timestamp=to_datetime(entry.timestamp),
        exercise=settings.is_simulation,
        data=build_alert_payload(details, entry.timestamp, settings, entry.transition),
    )


def _build_station_payload(station: Station, stretch: AlertStretch | None) -> AlertStationPayload:
    stage, ice_seen_at = (stretch.severity.name.lower(), stretch.ice_seen_at) if stretch else (None, None)
    return AlertStationPayload(station.id, station.name, station.kilometre, stage, to_datetime(ice_seen_at))


def _build_stretch_payload(stretch: AlertStretch, formatters: dict[str, AlertMessageFormatter]) -> AlertStretchPayload:
    return AlertStretchPayload(
        direction=stretch.direction,
        from_km=stretch.start_km,
        to_km=stretch.end_km,
        station_id=stretch.station_id,
        stage=stretch.severity.name.lower(),
        level=(LEVEL_BY_SEVERITY[stretch.severity] if stretch.has_data else Level.UNKNOWN).name,
        has_data=stretch.has_data,
        likely_at=to_datetime(stretch.likely_at),
        ice_seen_at=to_datetime(stretch.ice_seen_at),
        quiet_until=to_datetime(stretch.treated_until),
        depots=stretch.depots,
        position={language: formatter.format_position(stretch) for language, formatter in formatters.items()},
        condition={language: formatter.format_condition(stretch) for language, formatter in formatters.items()},
    )


def _format_run_location(run: SaltingRun, language: str) -> str:
    if run.has_kilometres:
        return format_kilometres(run.from_km, run.to_km, run.direction, language)
    return MESSAGE_CATALOGS[language]["comma"].join(run.station_ids)


def _build_text_payload(formatter: AlertMessageFormatter) -> AlertTextPayload:
    return AlertTextPayload(formatter.headline, formatter.description, formatter.instruction)


def _get_open_status(alert: Alert) -> AlertStatus:
    if alert.is_suppressed:
        return "salted"
    return "acknowledged" if alert.acknowledged_by else "open"
