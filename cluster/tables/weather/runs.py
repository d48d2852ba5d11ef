"""Weather runs. Each has its values in one record, and a small summary in another, under the same key."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from roadice.cluster.store.interface import Record, Store, Transaction, run_transaction
from roadice.cluster.store.json_codec import declare_record
from roadice.cluster.store.table import Table, create_json_table
from roadice.cluster.tables.weather.codec import decode_raw_run, encode_raw_run
from roadice.models.domain.arrays import HOUR
from roadice.models.domain.weather import WeatherRun, WeatherVariable
from roadice.models.weather.hourly import build_hourly_run
from roadice.models.weather.raw_run import RawRun, merge_raw_runs
from roadice.models.weather.timeline import FUTURE_HOURS, MAX_RUN_AGE_S, STALE_AFTER_S


@dataclass(frozen=True)
class RunSummary:
    """What a stored run holds. Times are in seconds since 1970."""

    source: str
    run_at: int
    available_at: int
    simulated: bool
    point_count: int
    valid_until: int | None = None  # the last hour with an air temperature; None while it has none, and is unusable
    variables: tuple[str, ...] = ()  # the lower-case name of each WeatherVariable that has a value
    gap_hours: int = 0  # hours before `valid_until` in which no point has an air temperature


declare_record(
    RunSummary,
    source="source",
    run_at="run_at",
    available_at="available_at",
    simulated="simulated",
    point_count="points",
    valid_until="valid_until",
    variables="variables",
    gap_hours="gap_hours",
)

WEATHER_RUNS = create_json_table("weather_run", RunSummary)
WEATHER_VALUES = Table("weather_values", encode_raw_run, decode_raw_run)


class WriteOutcome(StrEnum):
    """The effect of `write_run`."""

    ADDED = "added"
    UPDATED = "updated"
    UNCHANGED = "unchanged"


def write_run(
    store: Store, run: RawRun, on_added: Callable[[Transaction], object] | None = None
) -> tuple[WriteOutcome, RunSummary]:
    """Merge `run`, which has an `available_at`, into the stored run with its source and run time.

    A repeat changes nothing. New or corrected values move `available_at` forward, so that none is used too early.
    `on_added` may add writes to the transaction that stores a new run.
    """
    key = f"{run.id.run_at}/{run.id.source}"

    def prepare_write(transaction: Transaction) -> tuple[WriteOutcome, RunSummary]:
        [record] = store.get([(WEATHER_VALUES.kind, key)])
        transaction.expect_unchanged(record)
        stored = dict(WEATHER_VALUES.decode_records([record])).get(key)  # resending replaces a damaged run
        merged = merge_raw_runs([stored, run] if stored else [run])
        is_repeat = stored and encode_raw_run(replace(merged, available_at=stored.available_at)) == record.value
        if stored and is_repeat and WEATHER_RUNS.get(store, key):
            return WriteOutcome.UNCHANGED, summarise_run(stored)
        summary = summarise_run(merged)
        WEATHER_VALUES.put(transaction, key, merged)
        WEATHER_RUNS.put(transaction, key, summary)
        if on_added and not stored:
            on_added(transaction)
        return WriteOutcome.UPDATED if stored else WriteOutcome.ADDED, summary

    return run_transaction(store, prepare_write)


def summarise_run(raw: RawRun) -> RunSummary:
    """Return the summary of `raw`."""
    available_at = raw.id.run_at if raw.available_at is None else raw.available_at
    summary = RunSummary(raw.id.source, raw.id.run_at, available_at, raw.id.simulated, len(raw.latitude))
    if (run := build_hourly_run(raw)) is None:
        return summary
    has_value = ~np.isnan(run.values).all(axis=0)
    hours = np.flatnonzero(has_value[WeatherVariable.AIR_TEMP_C])
    return replace(
        summary,
        valid_until=run.start + int(hours[-1]) * HOUR,
        variables=tuple(variable.name.lower() for variable in WeatherVariable if has_value[variable].any()),
        gap_hours=int(hours[-1] - hours[0] + 1 - len(hours)),
    )


def load_runs(store: Store, start: int, end: int) -> list[WeatherRun]:
    """Return the runs that a forecast issued from `start` to `end` may use."""
    summaries = WEATHER_RUNS.get_all(store)
    runs = (_load_run(store, key) for key, summary in summaries.items() if _is_in_use(summary, start, end))
    return [run for run in runs if run]


class RunFollower:
    """Holds the runs that are in use, and reads the values of no others.

    Include `WEATHER_RUNS.kind` in the polls of `Store.get_changes`, from revision 0, and pass on the records.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._summaries: dict[str, RunSummary] = {}
        self._runs: dict[str, WeatherRun] = {}

    def apply_changes(self, records: Iterable[Record]) -> bool:
        """Update the summaries from `records`, and return whether any run was written or deleted."""
        changed_keys = WEATHER_RUNS.apply_changes(self._summaries, records)
        for key in changed_keys:
            self._runs.pop(key, None)
        return bool(changed_keys)

    def get_runs(self, now: int) -> list[WeatherRun]:
        """Return the runs that a forecast issued at `now` may use. An unchanged run stays the same object.

        Runs that have expired are forgotten, so `now` must not decrease.
        """
        self._summaries = {key: s for key, s in self._summaries.items() if s.run_at >= now - MAX_RUN_AGE_S}
        keys = [key for key, summary in self._summaries.items() if _is_in_use(summary, now, now)]
        self._runs = {key: run for key in keys if (run := self._runs.get(key) or _load_run(self._store, key))}
        return list(self._runs.values())


def _is_in_use(summary: RunSummary, start: int, end: int) -> bool:
    return summary.valid_until is not None and summary.run_at >= start - MAX_RUN_AGE_S and summary.available_at <= end


def _load_run(store: Store, key: str) -> WeatherRun | None:
    """Return a run without the hours that no forecast reaches before it is stale."""
    raw = WEATHER_VALUES.get(store, key)
    if raw is None or (run := build_hourly_run(raw)) is None:
        return None
    hour_count = (run.id.run_at + STALE_AFTER_S - run.start) // HOUR + FUTURE_HOURS + 1
    return replace(run, values=run.values[:, :, :hour_count].copy()) if hour_count > 0 else None
