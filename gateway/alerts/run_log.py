"""Adds salting runs, their receipts and the stations' treatments to a store transaction."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from roadice.cluster.store.interface import Store, Transaction
from roadice.cluster.tables.alerting.runs import (
    RUN_RECEIPTS,
    RunReceipt,
    find_run,
    generate_run_id,
    put_run,
    read_runs_of_days,
)
from roadice.cluster.tables.reading_store.editing import get_current_ids
from roadice.cluster.tables.stations import TREATMENTS
from roadice.errors import AlreadyExistsError, InvalidError
from roadice.gateway.alerts.rule_inputs import RuleInputBuilder
from roadice.gateway.alerts.run_request import RunRequest
from roadice.models.decisions.salting import RETURN_TRIP_S, SaltingRun, derive_treatments, list_cancellation_conditions
from roadice.models.domain.arrays import DAY, HOUR, MINUTE
from roadice.models.domain.station import Treatment
from roadice.models.domain.stretch import format_chainage

RETRY_WINDOW_S = 10 * MINUTE  # an identical request without a start repeats a run that was logged this recently
MAX_OVERHANG_KM = 100  # a stretch that is further from the road's known kilometres is taken for a typing error


class LoggedRun(NamedTuple):
    run: SaltingRun
    is_new: bool  # False if an earlier request logged it


class RunLog:
    """The caller must make `transaction` expect and write the records of the runs' roads, which serialises writers."""

    def __init__(self, store: Store, transaction: Transaction, inputs: RuleInputBuilder) -> None:
        self._store, self._transaction, self._inputs, self._now = store, transaction, inputs, inputs.now

    def add_runs(self, requests: Sequence[RunRequest], officer: str, default_hours: float) -> list[LoggedRun]:
        """Log each of the normalised `requests` that does not repeat an earlier one."""
        digests = [request.compute_digest() for request in requests]
        keys = [_list_receipt_keys(request, digest, officer) for request, digest in zip(requests, digests, strict=True)]
        receipts = RUN_RECEIPTS.get_many(self._store, {key for pair in keys for key in pair}, self._transaction)
        new_runs: dict[str, SaltingRun] = {}
        results = []
        for index, (request, digest, request_keys) in enumerate(zip(requests, digests, keys, strict=True)):
            try:
                run = self._find_repeated_run(request, digest, [receipts.get(key) for key in request_keys], new_runs)
                results.append(LoggedRun(run or self._build_run(request, officer, default_hours), run is None))
            except (InvalidError, AlreadyExistsError) as error:
                if len(requests) == 1:
                    raise
                raise type(error)(f"run {index + 1}: {error}") from None
            run = results[-1].run
            if results[-1].is_new:
                new_runs[run.id] = run
            for key in request_keys if results[-1].is_new else request_keys[1:]:
                receipts[key] = RunReceipt(run.id, digest)
                RUN_RECEIPTS.put(self._transaction, key, receipts[key])
        self._write_runs(list(new_runs.values()))
        return results

    def withdraw_run(self, run: SaltingRun, officer: str) -> SaltingRun:
        """Mark `run` as withdrawn, and remove its treatments."""
        run = replace(run, withdrawn_at=self._now, withdrawn_by=officer)
        self._write_runs([run])
        return run

    def _find_repeated_run(
        self, request: RunRequest, digest: str, receipts: list[RunReceipt | None], new_runs: dict[str, SaltingRun]
    ) -> SaltingRun | None:
        """Return the run that `request` repeats. `receipts` are in the order of `_list_receipt_keys`."""
        content_receipt, id_receipt = receipts[0], receipts[1] if request.request_id else None
        if id_receipt and id_receipt.content_digest != digest:
            raise AlreadyExistsError(
                f"request_id={request.request_id!r} has already logged run {id_receipt.run_id} with other values",
                code="run_request_reused",
            )
        receipt = id_receipt or content_receipt
        run = (new_runs.get(receipt.run_id) or find_run(self._store, receipt.run_id)) if receipt else None
        if run is None or id_receipt:
            return run
        is_same_start = request.start is not None or self._now - run.start <= RETRY_WINDOW_S
        return run if is_same_start and run.withdrawn_at is None else None

    def _build_run(self, request: RunRequest, officer: str, default_hours: float) -> SaltingRun:
        start = request.resolve_start(self._now)
        run = SaltingRun(
            id=generate_run_id(start),
            by=officer,
            start=start,
            end=start + round((request.hours or default_hours) * HOUR),
            station_ids=(),
            note=request.note,
            road=request.road,
            direction=request.direction,
            from_km=request.from_km,
            to_km=request.to_km,
            has_kilometres=True,
            material=request.material,
            rate_g_m2=request.rate_g_m2,
            tonnes=request.tonnes,
            vehicle=request.vehicle,
            plan_id=request.plan_id,
            logged_at=self._now,
        )
        self._check_stretch(run)
        station_ids = self._inputs.select_station_ids(run.road, run)
        run = replace(run, station_ids=station_ids)
        if run.end <= self._now:
            return run
        nearby_ids = () if station_ids else self._inputs.find_nearby_station_ids(run.road, *run.range_km)
        conditions = (
            condition
            for station in self._inputs.build_station_inputs([*station_ids, *nearby_ids])
            for condition in list_cancellation_conditions(station)
        )
        return replace(run, nearby_station_ids=nearby_ids, initial_conditions=tuple(conditions))

    def _check_stretch(self, run: SaltingRun) -> None:
        ends = {name: value for name, value in (("from_km", run.from_km), ("to_km", run.to_km)) if value is not None}
        if not ends:
            return
        stretch = ", ".join(f"{name}={value:g}" for name, value in ends.items())
        extent_km = self._inputs.get_extent_km(run.road)
        if extent_km is None:
            raise InvalidError(
                f"road {run.road!r} has no kilometres, so the stretch {stretch} is undefined: log the whole road",
                code="road_has_no_chainage",
                values={"road": run.road},
            )
        if run.range_km[0] > extent_km[1] + MAX_OVERHANG_KM or run.range_km[1] < extent_km[0] - MAX_OVERHANG_KM:
            first, last = map(format_chainage, extent_km)
            chainages = "–".join(map(format_chainage, ends.values()))
            raise InvalidError(
                f"the stretch {stretch} is not on road {run.road!r}, which is known from {first} to {last}",
                code="run_off_road",
                values={"stretch": chainages, "road": run.road, "first": first, "last": last},
            )

    def _write_runs(self, runs: Sequence[SaltingRun]) -> None:
        """Store `runs`, and apply the difference that they make to their stations' treatments."""
        # A run changes the salt of those within RETURN_TRIP_S, which in turn depends on the runs as close to those.
        days = {(run.start + offset_s) // DAY for run in runs for offset_s in (-2 * RETURN_TRIP_S, 2 * RETURN_TRIP_S)}
        before = {run.id: run for run in read_runs_of_days(self._store, days)}
        after = before | {run.id: run for run in runs}
        changes: Counter[tuple[str, Treatment]] = Counter(derive_treatments(after.values()))
        changes.subtract(derive_treatments(before.values()))
        changed_ids = {station_id for (station_id, _), count in changes.items() if count}
        current_ids = get_current_ids(self._store, changed_ids)  # a run keeps the id of a station that is renamed
        stored = TREATMENTS.get_many(self._store, set(current_ids.values()), self._transaction)
        treatments = {station_id: Counter(stored.get(station_id, ())) for station_id in current_ids.values()}
        for (station_id, treatment), count in changes.items():
            if count:
                treatments[current_ids[station_id]][treatment] += count
        for station_id, counts in treatments.items():
            TREATMENTS.put(self._transaction, station_id, tuple(sorted(counts.elements(), key=lambda item: item.start)))
        for run in runs:
            put_run(self._transaction, run)


def _list_receipt_keys(request: RunRequest, digest: str, officer: str) -> list[str]:
    """Return the key of the request's content and, if it has an id, the key of that."""
    content_key = f"content/{digest}" if request.start is not None else f"content/{digest}/{officer}"
    return [content_key, f"id/{request.request_id}"] if request.request_id else [content_key]
