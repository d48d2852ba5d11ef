"""Validate and store a weather run, from any interface."""

from dataclasses import dataclass

import numpy as np

from roadice.cluster.store.interface import Store, Transaction
from roadice.cluster.tables.journal import add_journal_event
from roadice.cluster.tables.roads.network import load_section_table
from roadice.cluster.tables.stations import STATIONS
from roadice.cluster.tables.weather.runs import WEATHER_RUNS, RunSummary, WriteOutcome, write_run
from roadice.errors import InvalidError
from roadice.models.domain.arrays import HOUR
from roadice.models.domain.readings import MIN_READING_TIMESTAMP
from roadice.models.domain.station import Station
from roadice.models.weather.raw_run import (
    ARCHIVE_DELAY_S,
    MAX_LEAD_S,
    MIN_LEAD_S,
    RawRun,
    remove_unusable_values,
    set_availability,
    validate_source_name,
)
from roadice.models.weather.sampling import Positions
from roadice.models.weather.timeline import STALE_AFTER_S

# A bureau publishes its "20:00" product in the afternoon. No forecast uses it before that time.
MAX_RUN_ADVANCE_S = 6 * HOUR


@dataclass(frozen=True)
class StoredRun:
    """The result of `store_run`."""

    outcome: WriteOutcome
    summary: RunSummary
    warnings: list[str]


def load_network(store: Store) -> tuple[list[Station], Positions]:
    """Return the stations, and the midpoints of the road sections."""
    sections = load_section_table(store)
    return list(STATIONS.get_all(store).values()), Positions(*sections.coordinates, sections.height_m)


def store_run(store: Store, run: RawRun, now: int, *, is_manual: bool = False, user: str | None = None) -> StoredRun:
    """Merge `run` into the store. If `is_manual`, a new run that can affect the forecasts is journalled for `user`."""
    _validate_run(run, now)
    run, implausible_counts = remove_unusable_values(run)
    if not run.fields and np.isnan(run.elevation_m).all():
        raise InvalidError(
            f"{_format_run(run)} has no plausible value at leads from {MIN_LEAD_S // HOUR} to {MAX_LEAD_S // HOUR} h"
        )
    warnings = [f"{count:,} implausible values of {name} are ignored" for name, count in implausible_counts.items()]
    is_archive = now - run.id.run_at > STALE_AFTER_S
    if is_archive and run.available_at is None:
        warnings.append(
            f"a run over {STALE_AFTER_S // HOUR} h old is used for training only, as if it had arrived "
            f"{ARCHIVE_DELAY_S // HOUR} h after its run time"
        )

    def add_event(transaction: Transaction) -> None:
        details: dict[str, str | int] = {"weather_source": run.id.source, "weather_run_at": run.id.run_at}
        add_journal_event(transaction, "weather_imported", now, user=user, details=details)

    try:
        outcome, summary = write_run(
            store, set_availability(run, now), add_event if is_manual and not is_archive else None
        )
    except ValueError as error:  # the merged run is too large
        raise InvalidError(f"{_format_run(run)}: {error}") from error
    if outcome is WriteOutcome.ADDED and not is_archive and _has_newer_run(store, summary):
        warnings.append(f"{_format_run(run)} arrived after a newer run, so it only fills that run's gaps")
    return StoredRun(outcome, summary, warnings)


def describe_missing_data(has_air_temp: bool, gap_hours: int) -> str:
    """Return what a stored run lacks, as a sentence about it, or "" if it has an unbroken temperature series."""
    if not has_air_temp:
        return "has no air temperature at 2 m. Its other fields are kept, and used once that arrives"
    if gap_hours:
        return f"has no air temperature for {gap_hours} of its hours, which other runs fill where they can"
    return ""


def _validate_run(run: RawRun, now: int) -> None:
    try:
        validate_source_name(run.id.source)
    except ValueError as error:
        raise InvalidError(str(error)) from None
    if run.id.run_at < MIN_READING_TIMESTAMP:
        raise InvalidError(f"run_at={run.id.run_at} s since 1970 is before 1980")
    if run.id.run_at > now + MAX_RUN_ADVANCE_S:
        raise InvalidError(
            f"{_format_run(run)} is over {MAX_RUN_ADVANCE_S // HOUR} h after the current time, {_format_time(now)}. "
            "Check its time zone"
        )
    if run.available_at is not None and run.available_at < run.id.run_at:
        raise InvalidError(f"{_format_run(run)}: available_at is before run_at")
    if not (len(run.latitude) and (abs(run.latitude) <= 90).all() and (abs(run.longitude) <= 180).all()):
        raise InvalidError(f"{_format_run(run)} needs points with latitudes within ±90 and longitudes within ±180")
    if (abs(run.elevation_m) > 9000).any():
        raise InvalidError(f"{_format_run(run)} has an elevation_m beyond ±9000")


def _has_newer_run(store: Store, summary: RunSummary) -> bool:
    others = WEATHER_RUNS.get_all(store).values()
    return any(other.source == summary.source and other.run_at > summary.run_at for other in others)


def _format_run(run: RawRun) -> str:
    return f"the run of {run.id.source} at {_format_time(run.id.run_at)}"


def _format_time(timestamp: int) -> str:
    return f"{np.datetime64(timestamp, 's').astype('datetime64[m]')}Z"
