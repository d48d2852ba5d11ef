"""The stored form of an alert and a salting run, which road records and journal entries contain."""

from dataclasses import dataclass, field

from roadice.cluster.store.json_codec import declare_record
from roadice.cluster.tables import stations  # noqa: F401 (it declares the keys of Station, which the journal nests)
from roadice.models.decisions.alert_rules import Alert, AlertStretch, Announcement
from roadice.models.decisions.salting import SaltingRun
from roadice.models.domain.forecast import Cause
from roadice.models.domain.station import Station


@dataclass(frozen=True)
class MessageReference:
    """A message that was sent about an alert."""

    id: str  # of its journal entry
    sent_at: int


@dataclass(frozen=True)
class MessageChain:
    """An open alert's id, and those of its messages that may still be valid."""

    id: str
    messages: tuple[MessageReference, ...] = ()


@dataclass(frozen=True)
class AlertDetails:
    """An alert and the context that its notifications contain."""

    message_chain: MessageChain
    road: str
    alert: Alert
    stations: tuple[Station, ...]
    threshold: float
    response_min: int
    cause: Cause | None
    suppressed_until: int | None
    rule: str | None = None  # the safety rule that requires the alert's level at one of its stations
    is_fallback: bool = False  # no trained model made its forecasts
    earliest_deadline: int = 0  # the salting deadline is not before this; 0 in an entry of format 1 or 2
    timezone: str | None = None  # the network's, in which its text gives times
    treated_station_names: dict[str, str] = field(default_factory=dict)  # by id: those in stretches but not `stations`

    @property
    def depots(self) -> tuple[str, ...]:
        """The depots of the alert's stretches, that of the worst first."""
        return tuple(dict.fromkeys(depot for stretch in self.alert.stretches for depot in stretch.depots))


declare_record(
    AlertStretch,
    severity="severity",
    direction="direction",
    start_km="start_km",
    end_km="end_km",
    station_id="station_id",
    likely_at="likely_at",
    ice_seen_at="ice_seen_at",
    treated_until="treated_until",
    has_data="has_data",
    depots="depots",
    feature="feature",
)
declare_record(Announcement, sent_at="sent_at", likely_at="likely_at", is_outdated="is_outdated")
declare_record(
    Alert,
    kind="kind",
    severity="stage",
    station_ids="station_ids",
    raised_at="raised_at",
    notified_at="asked_at",
    likely_at="likely_at",
    is_suppressed="quiet",
    acknowledged_by="acknowledged_by",
    acknowledged_at="acknowledged_at",
    stretches="stretches",
    ice_seen_at="ice_seen_at",
    resume_reason="resume_reason",
    announcement="announcement",
)
declare_record(
    SaltingRun,
    id="id",
    by="by",
    start="start",
    end="end",
    station_ids="station_ids",
    initial_conditions="known",
    note="note",
    road="road",
    direction="direction",
    from_km="from_km",
    to_km="to_km",
    has_kilometres="has_kilometres",
    material="material",
    rate_g_m2="rate_g_m2",
    tonnes="tonnes",
    vehicle="vehicle",
    plan_id="plan_id",
    logged_at="logged_at",
    nearby_station_ids="nearby_station_ids",
    cut_short_at="cut_short_at",
    withdrawn_at="withdrawn_at",
    withdrawn_by="withdrawn_by",
)
declare_record(MessageReference, id="id", sent_at="at")
declare_record(MessageChain, id="id", messages="messages")
declare_record(
    AlertDetails,
    message_chain="thread",
    road="road",
    alert="alert",
    stations="stations",
    threshold="threshold",
    response_min="response_min",
    cause="cause",
    suppressed_until="quiet_until",
    rule="rule",
    is_fallback="is_fallback",
    timezone="timezone",
    treated_station_names="treated_station_names",
    earliest_deadline="earliest_deadline",
)
