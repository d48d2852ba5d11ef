"""The alert service: evaluates the alert rules for each road as forecasts arrive, and applies officers' actions.

Every gateway runs one. A road's new state, its journal entries and their deliveries are one transaction, which commits
only if the road's record is unchanged. So each transition occurs once with any number of gateways, and a crash loses
none.
"""

import logging
import math
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

from roadice.cluster.settings import MAX_RESPONSE_MIN
from roadice.cluster.store.interface import Transaction, run_transaction
from roadice.cluster.tables.alerting.details import AlertDetails
from roadice.cluster.tables.alerting.runs import find_run, index_journalled_runs, read_runs
from roadice.cluster.tables.alerts import RESPONSE_TIMES, ROAD_ALERTS, RoadAlertRecord
from roadice.errors import InvalidError, LimitError, NotFoundError, PreconditionError
from roadice.gateway.alerts.details import AlertDetailsBuilder
from roadice.gateway.alerts.rule_inputs import RuleInputBuilder
from roadice.gateway.alerts.run_log import LoggedRun, RunLog
from roadice.gateway.alerts.run_request import MAX_CLOCK_SKEW_S, MAX_RUNS_PER_CALL, RunRequest
from roadice.gateway.alerts.transaction import RoadAlertTransaction
from roadice.gateway.notifications.outbox import create_outbox
from roadice.gateway.notifications.payloads import format_timestamp
from roadice.gateway.periodic_tasks import run_periodically
from roadice.gateway.roads.section_service import SectionService
from roadice.gateway.state.risk_snapshot import StationRisk
from roadice.models.decisions.alert_rules import normalise_road_key
from roadice.models.decisions.salting import SaltingRun
from roadice.models.domain.arrays import DAY, MINUTE
from roadice.models.roads.section_forecasts import SectionForecasts

if TYPE_CHECKING:
    from roadice.gateway.application import Gateway

log = logging.getLogger(__name__)

POLL_INTERVAL_S = 0.5

type _RoadUpdates = Mapping[str, RoadAlertTransaction]


class _EvaluationKey(NamedTuple):
    """A road is evaluated again only when one of these has changed."""

    epoch_minute: int
    records: dict[str, RoadAlertRecord]
    risks: list[StationRisk]
    sections: SectionForecasts | None


class AlertService:
    """Only `list_open_alerts`, `list_active_salting_runs`, `list_roads` and `get_response_min` read memory alone.

    The other methods access the store: call them from a thread. A road may be given in any spelling.
    """

    def __init__(self, gateway: Gateway) -> None:
        settings, store, cache = gateway.settings, gateway.store, gateway.cache
        self._settings, self._store, self._cache = settings, store, cache
        self._section_service = gateway.get_component(SectionService)
        self._sections: SectionForecasts | None = None  # the last computed, so that no query waits for the next
        self._has_section_error = self._is_suspended = False
        gateway.warning_providers["alert_sections"] = lambda: self._has_section_error
        self.outbox = create_outbox(settings, store, cache)
        cache.add_table(ROAD_ALERTS)
        cache.add_table(RESPONSE_TIMES)
        index_journalled_runs(store)
        self.evaluated_at = time.time()
        self._stable_keys: dict[str, _EvaluationKey] = {}  # by road: the last evaluation that changed nothing
        self._inputs = RuleInputBuilder(cache.get_risk_snapshot(), cache.get_current_time(), settings.threshold)

    def list_open_alerts(self, road: str = "") -> list[AlertDetails]:
        """Return the open alerts: unacknowledged first and suppressed last, then by severity, then by onset."""
        inputs, selected = self._get_rule_inputs(), road and normalise_road_key(self._find_road_name(road))
        alerts = [
            details
            for name, record in self._cache[ROAD_ALERTS].items()
            if record.message_chains and (not road or normalise_road_key(name) == selected)
            for details in self._create_details_builder(name, inputs).list_open_alerts(record)
        ]
        return sorted(alerts, key=_get_sort_key)

    def list_active_salting_runs(self) -> list[tuple[str, SaltingRun]]:
        """Return (road, run) for each run whose suppression period has not ended."""
        now, records = self._cache.get_current_time(), self._cache[ROAD_ALERTS]
        return [(road, run) for road, record in records.items() for run in record.salting_runs if run.end > now]

    def list_runs(self, start: int | None = None, end: int | None = None, road: str = "") -> list[SaltingRun]:
        """Return the active runs or, given `start` or `end`, all that started in that period, also withdrawn ones.

        `end` defaults to the present, and `start` to a day before it. The runs are in the order of their starts.
        """
        if start is None and end is None:
            active_runs = (replace(run, road=name) for name, run in self.list_active_salting_runs())
            runs = sorted(active_runs, key=lambda run: run.start)
        else:
            end = self._cache.get_current_time() + MAX_CLOCK_SKEW_S if end is None else end
            start = end - DAY if start is None else start
            if start > end:
                raise InvalidError(f"start={format_timestamp(start)} is after end={format_timestamp(end)}")
            runs = read_runs(self._store, start, end, include_withdrawn=True)
        selected = [run for run in runs if not road or normalise_road_key(run.road) == normalise_road_key(road)]
        if road and not selected:
            self._find_road_name(road)  # a mistyped name is an error, and not a road without runs
        return selected

    def list_roads(self) -> list[str]:
        """Return the name of each road that has a station or a section."""
        return sorted(self._get_rule_inputs().road_names.values())

    def get_response_min(self, road: str) -> int:
        """Return the minutes from the decision to salt a road until it is salted."""
        response_times = self._cache[RESPONSE_TIMES]
        if road in response_times:
            return response_times[road]
        others = (response_times[name] for name in _find_spellings(road, response_times))
        return max(others, default=self._settings.response_min)

    def resolve_road_name(self, name: str) -> str:
        """Return the spelling under which a road's alerts are listed, or raise NotFoundError."""
        self._refresh_inputs()
        return self._find_road_name(name)

    def evaluate_alerts(self) -> None:
        """Commit every transition that is due, on all roads in one transaction."""
        if self._is_suspended:
            self.evaluated_at = time.time()
            return
        inputs = self._refresh_inputs()
        records = _group_records(self._cache[ROAD_ALERTS], inputs)
        stable_keys: dict[str, _EvaluationKey] = {}
        pending_roads: list[str] = []
        for road in {*inputs.road_names.values(), *records}:
            key = _build_evaluation_key(road, records.get(road, {}), inputs)
            if key == self._stable_keys.get(road):
                stable_keys[road] = key
            else:
                pending_roads.append(road)
        if pending_roads:
            stable_keys |= run_transaction(
                self._store, lambda transaction: self._evaluate_roads(pending_roads, transaction)
            )
            self._cache.refresh_from_store()
        self._stable_keys, self.evaluated_at = stable_keys, time.time()

    def acknowledge_alert(self, alert_id: str, officer: str, notified_at: int | None = None) -> AlertDetails:
        """Acknowledge an open alert.

        Pass the `notified_at` that the officer read: if the alert has escalated since, this raises PreconditionError.
        """
        self._cache.refresh_from_store()
        for road, record in self._cache[ROAD_ALERTS].items():
            if any(chain.id == alert_id for chain in record.message_chains.values()):
                return self._update_road(road, lambda update: update.acknowledge_alert(alert_id, officer, notified_at))
        raise NotFoundError(f"there is no open alert {alert_id[:80]!r}; it may have been closed", code="alert_closed")

    def log_runs(self, requests: Sequence[RunRequest], officer: str, *, dry_run: bool = False) -> list[LoggedRun]:
        """Log all of `requests` or none, and return their runs. A request that repeats an earlier one logs nothing.

        A run that has not ended suppresses the ice alert on its stretch. A dry run validates and stores nothing.
        """
        if len(requests) > MAX_RUNS_PER_CALL:
            raise LimitError(f"one call logs at most {MAX_RUNS_PER_CALL:,} runs, not {len(requests):,}")
        self._refresh_inputs()
        roads = {name: self._find_road_name(name) for name in {request.road for request in requests}}
        normalised = [request.normalise_values(roads[request.road]) for request in requests]
        if dry_run:
            run_log = RunLog(self._store, Transaction(), self._get_rule_inputs())
            return run_log.add_runs(normalised, officer, self._settings.salt_hours)

        def add_runs(updates: _RoadUpdates, run_log: RunLog) -> list[LoggedRun]:
            return [
                LoggedRun(updates[run.road].add_salting_run(run) if is_new else run, is_new)
                for run, is_new in run_log.add_runs(normalised, officer, self._settings.salt_hours)
            ]

        return self._update_roads(set(roads.values()), add_runs)

    def record_salting_run(self, road: str, officer: str, **values: Any) -> SaltingRun:
        """Log one run. `values` are the other fields of a `RunRequest`."""
        return self.log_runs([RunRequest(road, **values)], officer)[0].run

    def withdraw_salting_run(self, run_id: str, officer: str) -> SaltingRun:
        """Withdraw an active or a past run that was logged by mistake. A repeated withdrawal changes nothing."""
        if (stored_run := find_run(self._store, run_id)) is None:
            raise PreconditionError(f"there is no salting run {run_id[:80]!r}", code="unknown_run")
        road = self._get_rule_inputs().get_road_name(stored_run.road) or stored_run.road

        def withdraw_run(updates: _RoadUpdates, run_log: RunLog) -> SaltingRun:
            run = find_run(self._store, run_id) or stored_run  # again, now that the transaction guards the road
            if run.withdrawn_at is None:
                run = run_log.withdraw_run(run, officer)
                updates[road].remove_salting_run(run)
            return run

        return self._update_roads([road], withdraw_run)

    def set_response_time(self, road: str, minutes: int, officer: str) -> None:
        if not 0 <= minutes <= MAX_RESPONSE_MIN:
            raise InvalidError(f"minutes={minutes} must be from 0 to {MAX_RESPONSE_MIN}")
        self._update_road(road, lambda update: update.set_response_time(minutes, officer))

    def mark_stations_reporting(self) -> None:
        """Treat every station as having reported live, so that a simulation alerts on those that never report."""
        for road in self.list_roads():
            self._update_road(road, RoadAlertTransaction.mark_stations_reporting)

    @contextmanager
    def suspend_evaluation(self) -> Iterator[None]:
        """Evaluate no alerts in this context, so that a simulation raises none before its model is trained."""
        self._is_suspended = True
        try:
            yield
        finally:
            self._is_suspended = False

    @contextmanager
    def run_workers(self) -> Iterator[None]:
        """Evaluate alerts in a background thread."""
        with run_periodically(self.evaluate_alerts, POLL_INTERVAL_S, "evaluate alerts"):
            yield

    def _find_road_name(self, name: str) -> str:
        if road := self._get_rule_inputs().get_road_name(name):
            return road
        message = f"no station is on road {name[:80]!r}, and no road of that name has been imported"
        raise NotFoundError(message, code="unknown_road", values={"road": name[:80]})

    def _refresh_inputs(self) -> RuleInputBuilder:
        """Return the inputs that follow from the store's present state. This waits for the sections' forecasts."""
        self._cache.refresh_from_store()
        try:
            self._sections, self._has_section_error = self._section_service.get_recent_forecasts(), False
        except Exception:  # the stations must go on alerting, and the last section forecasts expire by themselves
            if not self._has_section_error:
                log.exception("the sections cannot be forecast, so alerts rest on the stations alone")
            self._has_section_error = True
        return self._get_rule_inputs()

    def _get_rule_inputs(self) -> RuleInputBuilder:
        snapshot, now, sections = self._cache.get_risk_snapshot(), self._cache.get_current_time(), self._sections
        inputs = self._inputs
        if (inputs.snapshot, inputs.now, inputs.sections.forecasts) != (snapshot, now, sections):
            inputs = self._inputs = RuleInputBuilder(snapshot, now, self._settings.threshold, sections)
        return inputs

    def _create_details_builder(self, road: str, inputs: RuleInputBuilder) -> AlertDetailsBuilder:
        return AlertDetailsBuilder(road, inputs, self.get_response_min(road), self._cache.zone.key)

    def _read_roads(
        self, roads: Collection[str], transaction: Transaction
    ) -> tuple[dict[str, dict[str, RoadAlertRecord]], RuleInputBuilder]:
        """Read each road's records, which `transaction` then expects to be unchanged, and the current rule inputs."""
        spellings: dict[str, list[str]] = {normalise_road_key(road): [road] for road in roads}
        for name in self._cache[ROAD_ALERTS]:
            spellings.get(normalise_road_key(name), []).append(name)
        stored = ROAD_ALERTS.get_many(
            self._store, {name for names in spellings.values() for name in names}, transaction
        )
        inputs = self._refresh_inputs()  # after the read, so that no record is evaluated with older forecasts
        records = {names[0]: {name: stored[name] for name in names if name in stored} for names in spellings.values()}
        return records, inputs

    def _begin_update(
        self, road: str, records: Mapping[str, RoadAlertRecord], inputs: RuleInputBuilder, transaction: Transaction
    ) -> RoadAlertTransaction:
        details_builder = self._create_details_builder(road, inputs)
        return RoadAlertTransaction(transaction, self.outbox, inputs, details_builder, road, records)

    def _evaluate_roads(self, roads: Collection[str], transaction: Transaction) -> dict[str, _EvaluationKey]:
        """Apply the rules to `roads`, and return the evaluation keys of those that did not change."""
        records_by_road, inputs = self._read_roads(roads, transaction)
        return {
            road: _build_evaluation_key(road, records, inputs)
            for road, records in records_by_road.items()
            if not self._begin_update(road, records, inputs, transaction).apply_rules()
        }

    def _update_road[T](self, road: str, action: Callable[[RoadAlertTransaction], T]) -> T:
        name = self._get_rule_inputs().get_road_name(road) or road
        return self._update_roads([name], lambda updates, _: action(updates[name]))

    def _update_roads[T](self, roads: Collection[str], action: Callable[[_RoadUpdates, RunLog], T]) -> T:
        """Commit `action` together with the transitions that follow from it, and return its result."""

        def prepare_transaction(transaction: Transaction) -> T:
            records_by_road, inputs = self._read_roads(roads, transaction)
            updates = {
                road: self._begin_update(road, records, inputs, transaction)
                for road, records in records_by_road.items()
            }
            result = action(updates, RunLog(self._store, transaction, inputs))
            for update in updates.values():
                update.apply_rules()
            return result

        result = run_transaction(self._store, prepare_transaction)
        self._cache.refresh_from_store()
        return result


def _find_spellings(road: str, names: Collection[str]) -> list[str]:
    key = normalise_road_key(road)
    return [name for name in names if normalise_road_key(name) == key]


def _group_records(
    records: Mapping[str, RoadAlertRecord], inputs: RuleInputBuilder
) -> dict[str, dict[str, RoadAlertRecord]]:
    """Return the records of each road by their keys. A road that no longer exists keeps its stored name."""
    groups: dict[str, dict[str, RoadAlertRecord]] = {}
    for name, record in records.items():
        groups.setdefault(inputs.get_road_name(name) or name, {})[name] = record
    return groups


def _build_evaluation_key(road: str, records: dict[str, RoadAlertRecord], inputs: RuleInputBuilder) -> _EvaluationKey:
    return _EvaluationKey(inputs.now // MINUTE, records, inputs.get_risks(road), inputs.sections.forecasts)


def _get_sort_key(details: AlertDetails) -> tuple[bool, bool, int, float, str]:
    alert = details.alert
    onset = alert.likely_at or math.inf  # no onset is forecast for an alert that only hysteresis keeps open
    return alert.is_suppressed, not alert.needs_acknowledgement, -alert.present_severity, onset, details.road
