"""Adds one road's next alert state, with its journal entries and deliveries, to a store transaction."""

from collections.abc import Mapping
from dataclasses import replace

from roadice.cluster.store.interface import Transaction
from roadice.cluster.tables.alerting.details import AlertDetails, MessageChain, MessageReference
from roadice.cluster.tables.alerting.runs import put_run
from roadice.cluster.tables.alerts import RESPONSE_TIMES, ROAD_ALERTS, RoadAlertRecord
from roadice.cluster.tables.journal import JournalAction, JournalEntry, add_journal_entry, generate_entry_id
from roadice.cluster.tables.record.evidence import store_evidence
from roadice.errors import NotFoundError, PreconditionError
from roadice.gateway.alerts.details import AlertDetailsBuilder
from roadice.gateway.alerts.rule_inputs import RuleInputBuilder
from roadice.gateway.identity import get_current_user
from roadice.gateway.notifications.outbox import Outbox
from roadice.gateway.notifications.payloads import MESSAGE_VALIDITY_S, format_timestamp
from roadice.models.decisions.alert_evaluation import RoadInputs, evaluate_alert_rules
from roadice.models.decisions.alert_rules import (
    CLOSING_TRANSITIONS,
    Alert,
    AlertPolicy,
    AlertTransition,
    HysteresisState,
    RoadAlertState,
    RunStatus,
)
from roadice.models.decisions.salting import CancellationReason, SaltingRun, compute_run_coverage


class RoadAlertTransaction:
    """Apply any officer actions, then call `apply_rules` once. The caller commits `transaction`.

    `records` are the road's stored records by key. There are several if it was stored under several spellings.
    """

    def __init__(
        self,
        transaction: Transaction,
        outbox: Outbox,
        inputs: RuleInputBuilder,
        details_builder: AlertDetailsBuilder,
        road: str,
        records: Mapping[str, RoadAlertRecord],
    ) -> None:
        self._transaction, self._outbox, self._inputs = transaction, outbox, inputs
        self._details_builder, self._road, self._now = details_builder, road, inputs.now
        self._stored_record = self._record = records.get(road) or RoadAlertRecord()
        self._run_outcome: RunStatus | None = None
        self._has_new_terms = self._must_write = False
        for spelling in sorted(records.keys() - {road}):
            self._merge_record(records[spelling])
            ROAD_ALERTS.put(transaction, spelling, None)

    def acknowledge_alert(self, alert_id: str, officer: str, notified_at: int | None) -> AlertDetails:
        """Acknowledge an open alert. A repeated acknowledgement changes nothing."""
        open_alerts = self._details_builder.list_open_alerts(self._record)
        details = next((details for details in open_alerts if details.message_chain.id == alert_id), None)
        if details is None:
            raise NotFoundError(f"alert {alert_id!r} has just been closed", code="alert_closed")
        if notified_at not in (None, details.alert.notified_at):
            raise PreconditionError(
                f"alert {alert_id!r} has changed since it was read "
                f"(asked_at is now {format_timestamp(details.alert.notified_at)}); read it again",
                code="alert_changed",
            )
        if details.alert.acknowledged_by is not None:
            return details
        alert, state = replace(details.alert, acknowledged_by=officer, acknowledged_at=self._now), self._record.state
        self._record = replace(self._record, state=replace(state, alerts=state.alerts | {alert.kind: alert}))
        return self._publish_transition(AlertTransition.ACKNOWLEDGED, alert, officer)

    def add_salting_run(self, run: SaltingRun) -> SaltingRun:
        """Journal a new run, and let it suppress the alert unless it has ended or is cut short at once."""
        self._add_journal_entry(JournalAction.SALTED, officer=run.by, run=run)
        self._must_write = True
        if run.end > self._now and (run := self._check_cancellation(run)).cut_short_at is None:
            self._record = replace(self._record, salting_runs=(*self._record.salting_runs, run))
            self._has_new_terms = True
        return run

    def remove_salting_run(self, run: SaltingRun) -> None:
        """Journal the withdrawal of `run`, and end its suppression if it is active."""
        self._add_journal_entry(JournalAction.WITHDRAWN, officer=run.withdrawn_by, run=run)
        self._must_write = True
        self._end_suppression(run.id, RunStatus.WITHDRAWN)

    def set_response_time(self, minutes: int, officer: str) -> None:
        self._has_new_terms = minutes != self._details_builder.response_min
        self._details_builder.response_min = minutes
        RESPONSE_TIMES.put(self._transaction, self._road, minutes)
        self._add_journal_entry(JournalAction.RESPONSE_SET, officer=officer, detail=str(minutes))

    def mark_stations_reporting(self) -> None:
        """Start tracking the availability of each station that is not tracked yet."""
        state = self._record.state
        defaults = {risk.station.id: HysteresisState() for risk in self._inputs.get_risks(self._road)}
        self._record = replace(self._record, state=replace(state, availability=defaults | state.availability))

    def apply_rules(self) -> bool:
        """Evaluate the alert rules, and return whether the road's record has changed and was added to the writes."""
        self._prune_salting_runs()
        stations = self._inputs.build_inputs(self._road)
        sections = self._inputs.sections.build_inputs(self._road, stations)
        coverage = compute_run_coverage(self._record.salting_runs, stations, {item.direction for item in sections})
        inputs = RoadInputs(stations, sections, replace(coverage, outcome=self._run_outcome), self._has_new_terms)
        policy = AlertPolicy(self._inputs.threshold)
        state, transitions = evaluate_alert_rules(self._record.state, inputs, self._now, policy)
        self._record = replace(self._record, state=state)
        for transition, alert in transitions:
            self._publish_transition(transition, alert)
        if self._record == self._stored_record and not self._must_write:
            return False
        ROAD_ALERTS.put(self._transaction, self._road, None if self._record == RoadAlertRecord() else self._record)
        return True

    def _merge_record(self, other: RoadAlertRecord) -> None:
        """Add the record of another spelling. Of two alerts of one type, the more urgent supersedes the other."""
        state, chains = self._record.state, dict(self._record.message_chains)
        alerts = dict(state.alerts)
        for kind, alert in other.state.alerts.items():
            candidates = [(alert, other.message_chains[kind])] + (
                [(alerts[kind], chains[kind])] if kind in alerts else []
            )
            *superseded, (alerts[kind], chains[kind]) = sorted(
                candidates, key=lambda pair: (pair[0].needs_acknowledgement, pair[0].severity)
            )
            for closed_alert, chain in superseded:
                self._send_message(AlertTransition.SUPERSEDED, closed_alert, chain)
        merged_state = RoadAlertState(
            other.state.risk | state.risk,
            other.state.availability | state.availability,
            alerts,
            other.state.cold_until | state.cold_until,
            state.stretches or other.state.stretches,
        )
        self._record = RoadAlertRecord(merged_state, chains, self._record.salting_runs + other.salting_runs)

    def _prune_salting_runs(self) -> None:
        """End and journal the suppression of each run that has expired, or that the weather has cancelled."""
        for run in self._record.salting_runs:
            if run.end <= self._now:
                self._add_journal_entry(JournalAction.RUN_ENDED, run=run)
                self._end_suppression(run.id, RunStatus.ENDED)
            elif self._check_cancellation(run).cut_short_at is not None:
                self._end_suppression(run.id, RunStatus.CUT_SHORT)

    def _check_cancellation(self, run: SaltingRun) -> SaltingRun:
        """Return `run`, which is stored and journalled as cut short if one of its stations cancels it."""
        # A station may have been added to the stretch, or renamed, since the run was logged.
        station_ids = self._inputs.select_station_ids(self._road, run) if run.has_kilometres else run.station_ids
        stations = self._inputs.build_station_inputs([*station_ids, *run.nearby_station_ids])
        if cancellation := replace(run, station_ids=station_ids).find_cancellation_reason(stations):
            run = replace(run, road=run.road or self._road, cut_short_at=self._now)
            put_run(self._transaction, run)
            self._add_journal_entry(JournalAction.CUT_SHORT, run=run, cancellation=cancellation)
        return run

    def _end_suppression(self, run_id: str, outcome: RunStatus) -> None:
        remaining = tuple(run for run in self._record.salting_runs if run.id != run_id)
        if len(remaining) < len(self._record.salting_runs):
            self._record = replace(self._record, salting_runs=remaining)
            self._has_new_terms = True
            if self._run_outcome in (None, RunStatus.ENDED):  # a failure or a withdrawal matters more than an end
                self._run_outcome = outcome

    def _publish_transition(
        self, transition: AlertTransition, alert: Alert, officer: str | None = None
    ) -> AlertDetails:
        """Send the transition's message, and update the alert's message chain."""
        chains = dict(self._record.message_chains)
        chain = chains.pop(alert.kind, None) or MessageChain(generate_entry_id(self._now))
        entry_id, details = self._send_message(transition, alert, chain, officer)
        if transition not in CLOSING_TRANSITIONS:
            unexpired = (message for message in chain.messages if message.sent_at + MESSAGE_VALIDITY_S > self._now)
            chains[alert.kind] = MessageChain(chain.id, (*unexpired, MessageReference(entry_id, self._now)))
        self._record = replace(self._record, message_chains=chains)
        return details

    def _send_message(
        self, transition: AlertTransition, alert: Alert, chain: MessageChain, officer: str | None = None
    ) -> tuple[str, AlertDetails]:
        """Write the journal entry, the forecasts behind it and the deliveries. Return the entry's id and details."""
        details = self._details_builder.build_details(self._record, alert, chain)
        entry = self._add_journal_entry(transition, officer=officer, alert_details=details)
        risks = self._details_builder.select_source_risks(alert)
        store_evidence(self._transaction, (risk.forecast for risk in risks if risk.forecast))
        self._outbox.enqueue_message(self._transaction, entry, details)
        return entry.id, details

    def _add_journal_entry(
        self,
        event_type: AlertTransition | JournalAction,
        *,
        officer: str | None = None,
        alert_details: AlertDetails | None = None,
        run: SaltingRun | None = None,
        cancellation: tuple[str, CancellationReason] | None = None,
        detail: str = "",
    ) -> JournalEntry:
        entry = JournalEntry(
            id=generate_entry_id(self._now),
            timestamp=self._now,
            event_type=event_type.value,
            road=self._road,
            author=officer,
            alert_details=alert_details,
            salting_run=run,
            cancellation=cancellation,
            detail=detail,
            user=get_current_user() if officer else None,
        )
        add_journal_entry(self._transaction, entry)
        return entry
