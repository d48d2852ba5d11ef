"""Every salting run in its latest state, partitioned by the UTC day of its start."""

import secrets
from collections.abc import Iterable
from dataclasses import dataclass, replace

from roadice.cluster.store.interface import Store, Transaction, run_transaction
from roadice.cluster.store.json_codec import declare_record
from roadice.cluster.store.table import Table, create_json_table
from roadice.cluster.tables.journal import JournalAction, iterate_journal
from roadice.models.decisions.salting import SaltingRun
from roadice.models.domain.arrays import DAY

_MAX_PROBED_DAYS = 400  # for a longer period, listing the store's kinds is faster than naming each day
_FORMAT_2_LOGGING_DAYS = 7  # the id of a run of format 1 or 2 has the time of logging, up to this long after its start
_JOURNAL_INDEXED_KEY = "journal"


@dataclass(frozen=True)
class RunReceipt:
    """The run that a request created, by which a repetition of that request is recognised."""

    run_id: str
    content_digest: str


declare_record(RunReceipt, run_id="run_id", content_digest="content_digest")
RUN_RECEIPTS = create_json_table("salting_receipt", RunReceipt)  # by the request's id or content digest
_RUNS = create_json_table("salting", SaltingRun)  # partitioned by `_get_run_table`
_INDEX_STATE = create_json_table("salting_index", bool)


def generate_run_id(start: int) -> str:
    """Return a unique id. Its prefix is `start`, from which `find_run` derives the day."""
    return f"{start}-{secrets.token_hex(5)}"


def put_run(transaction: Transaction, run: SaltingRun) -> None:
    """Add a write of `run` to `transaction`."""
    _get_run_table(run.start // DAY).put(transaction, run.id, run)


def find_run(store: Store, run_id: str) -> SaltingRun | None:
    """Return the run with `run_id`, or None."""
    prefix = run_id.partition("-")[0]
    if not (prefix.isdecimal() and len(run_id) <= 40):
        return None
    days = range(int(prefix) // DAY - _FORMAT_2_LOGGING_DAYS, int(prefix) // DAY + 2)
    records = store.get([(_get_run_table(day).kind, run_id) for day in days])
    return next((run for _, run in _RUNS.decode_records(records)), None)


def read_runs(store: Store, start: int, end: int, *, include_withdrawn: bool = False) -> list[SaltingRun]:
    """Return the runs that started from `start` to `end` inclusive, in the order of their starts."""
    days = range(start // DAY, end // DAY + 1)
    if end - start > _MAX_PROBED_DAYS * DAY:
        partitions = (kind.partition("/") for kind in store.list_kinds())
        stored_days = [int(day) for base, _, day in partitions if base == _RUNS.kind and int(day) in days]
    else:
        stored_days = list(days)
    runs = read_runs_of_days(store, stored_days)
    return sorted(
        (run for run in runs if start <= run.start <= end and (include_withdrawn or run.withdrawn_at is None)),
        key=lambda run: (run.start, run.id),
    )


def read_runs_of_days(store: Store, days: Iterable[int]) -> list[SaltingRun]:
    """Return all the runs that started on `days`, which count UTC days since the epoch."""
    kinds = [_get_run_table(day).kind for day in days]
    return [run for _, run in _RUNS.decode_records(store.get_changes(kinds).records)] if kinds else []


def index_journalled_runs(store: Store) -> None:
    """Add the runs that formats 1 and 2 kept only in the journal. It reads a store's journal only once.

    This is not a `Migration`, because those convert each record in place and alone.
    """

    def prepare_transaction(transaction: Transaction) -> None:
        if _INDEX_STATE.get(store, _JOURNAL_INDEXED_KEY, transaction):
            return
        runs: dict[str, SaltingRun] = {}
        is_empty = True
        for entry in iterate_journal(store, 0, 2**40):
            is_empty = False
            if entry.salting_run is None or entry.salting_run.has_kilometres:
                continue
            run = runs.get(entry.salting_run.id) or replace(entry.salting_run, road=entry.road)
            if entry.event_type == JournalAction.SALTED:
                run = replace(run, logged_at=entry.timestamp)
            elif entry.event_type == JournalAction.CUT_SHORT:
                run = replace(run, cut_short_at=entry.timestamp)
            elif entry.event_type == JournalAction.WITHDRAWN:
                run = replace(run, withdrawn_at=entry.timestamp, withdrawn_by=entry.author)
            runs[run.id] = run
        for run in runs.values():
            put_run(transaction, run)
        if not is_empty:  # an export may yet be restored into an empty store
            _INDEX_STATE.put(transaction, _JOURNAL_INDEXED_KEY, True)

    run_transaction(store, prepare_transaction)


def _get_run_table(day: int) -> Table[SaltingRun]:
    return Table(f"{_RUNS.kind}/{day}", _RUNS.encode, _RUNS.decode)
