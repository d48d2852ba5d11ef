"""Each road's current alert state and response time."""

from dataclasses import dataclass, field

from roadice.cluster.store.interface import Store
from roadice.cluster.store.json_codec import declare_record
from roadice.cluster.store.table import create_json_table
from roadice.cluster.tables.alerting.details import AlertDetails, MessageChain
from roadice.cluster.tables.journal import JournalEntry, find_journal_entry
from roadice.errors import NotFoundError
from roadice.models.decisions.alert_rules import AlertType, HysteresisState, RoadAlertState, StretchState
from roadice.models.decisions.salting import SaltingRun


@dataclass(frozen=True)
class RoadAlertRecord:
    """A road's alert state. It is updated by compare-and-swap, so only one gateway applies each transition."""

    state: RoadAlertState = field(default_factory=RoadAlertState)
    message_chains: dict[AlertType, MessageChain] = field(default_factory=dict)
    salting_runs: tuple[SaltingRun, ...] = ()  # the runs that still suppress its alerts


declare_record(
    HysteresisState,
    severity="stage",
    pending_since="doubted_at",
    eased_since="eased_since",
    is_treated="is_treated",
    ice_seen_at="ice_seen_at",
)
declare_record(StretchState, direction="direction", start_km="start_km", end_km="end_km", state="state")
declare_record(
    RoadAlertState, risk="risk", availability="sight", alerts="alerts", cold_until="cold_until", stretches="stretches"
)
declare_record(RoadAlertRecord, state="watch", message_chains="threads", salting_runs="runs")
ROAD_ALERTS = create_json_table("route", RoadAlertRecord)  # by road
RESPONSE_TIMES = create_json_table("response", int)  # by road: minutes from the decision to the salting


def get_alert_message(store: Store, message_id: str) -> tuple[JournalEntry, AlertDetails]:
    """Return the journal entry of an alert transition, and its alert. Raise NotFoundError if there is none."""
    entry = find_journal_entry(store, message_id)
    if entry is None or entry.alert_details is None:
        raise NotFoundError(f"there is no message {message_id!r}")
    return entry, entry.alert_details
