"""Import parsed files into a store, directly or through a running gateway."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext
from dataclasses import dataclass, field, replace
from itertools import batched, count
from typing import Protocol

from roadice.cluster.store.interface import Store
from roadice.cluster.tables.journal import get_local_user
from roadice.cluster.tables.network import set_network_timezone
from roadice.cluster.tables.readings import get_current_ids
from roadice.cluster.tables.stations import RETIRED_STATIONS, STATIONS
from roadice.errors import PreconditionError
from roadice.feeds.import_report import ImportReport
from roadice.feeds.reader.batch_builder import ImportBatch
from roadice.gateway.imports import file_imports
from roadice.gateway.imports.comparison import Comparison, compare_readings
from roadice.gateway.imports.spool import BatchSpool
from roadice.gateway.imports.staging import StagedImport, StagedResult, group_by_shards
from roadice.gateway.services.ingestion import (
    IngestOptions,
    IngestResult,
    RejectionReason,
    build_ingest_batch,
    ingest_batch,
)
from roadice.gateway.services.station_registry import (
    MAX_STATIONS_PER_CALL,
    ConflictPolicy,
    RegistrationResult,
    register_unpositioned_stations,
)
from roadice.models.domain.readings import Readings
from roadice.models.domain.station import Station
from roadice.models.transfer.station_validation import PositionProblems, check_positions

_MAX_LISTED_ID_COUNT = 20
_WRITER_THREAD_COUNT = 2  # one compresses while the other commits; more would only contend for the GIL


class ImportDestination(Protocol):
    """Where an import writes its stations and readings."""

    def list_stations(self) -> tuple[list[Station], list[str]]:
        """Return the registered stations that have a position, and the ids of the retired stations."""

    def list_unpositioned_ids(self) -> list[str]:
        """Return the ids of the stations that are registered without a position."""

    def get_current_id(self, station_id: str) -> str:
        """Return the id to which `station_id` has been renamed, or else `station_id`."""

    def compare_readings(self, readings: Mapping[str, Readings]) -> Comparison:
        """Compare `readings`, by station id, with the stored ones."""

    def stage_import(self, *, keep_frozen_states: bool) -> StagedImport | None:
        """Return an object that prepares the next import's readings in advance, or None if that is not possible."""

    def begin_import(self, description: str) -> int:
        """Record a new import, and return its id."""

    def add_stations(
        self, import_id: int, stations: Sequence[Station], policy: ConflictPolicy, structure_ids: Collection[str] = ()
    ) -> RegistrationResult:
        """Register `stations`. `policy`, which is LIST or KEEP, applies to those that are already registered."""

    def add_readings(self, readings: Mapping[str, Readings], options: IngestOptions) -> tuple[list[int], list[str]]:
        """Store `readings`. Return each rejection's reason, and the current ids of at least the unregistered."""

    def register_unpositioned_stations(self, station_ids: Collection[str]) -> None:
        """Register those of `station_ids` that are unknown, up to the limit on stations without a position."""

    def finish_import(self, import_id: int) -> None: ...

    def set_default_timezone(self, name: str) -> None:
        """Set the network's time zone, unless it has one."""


@dataclass(frozen=True)
class StoreDestination:
    """Writes to a store directly. A fleet that runs on the same store picks up the changes."""

    store: Store
    now: int

    def list_stations(self) -> tuple[list[Station], list[str]]:
        positioned = [station for station in STATIONS.get_all(self.store).values() if station.has_position]
        return positioned, list(RETIRED_STATIONS.get_all(self.store))

    def list_unpositioned_ids(self) -> list[str]:
        return [station_id for station_id, station in STATIONS.get_all(self.store).items() if not station.has_position]

    def get_current_id(self, station_id: str) -> str:
        return get_current_ids(self.store, [station_id])[station_id]

    def compare_readings(self, readings: Mapping[str, Readings]) -> Comparison:
        return compare_readings(self.store, readings)

    def stage_import(self, *, keep_frozen_states: bool) -> StagedImport | None:
        return StagedImport(self.store, self.now, keep_frozen_states=keep_frozen_states)

    def begin_import(self, description: str) -> int:
        return file_imports.begin_import(self.store, description, self.now, get_local_user()).id

    def add_stations(
        self, import_id: int, stations: Sequence[Station], policy: ConflictPolicy, structure_ids: Collection[str] = ()
    ) -> RegistrationResult:
        return file_imports.add_imported_stations(self.store, import_id, stations, policy, None, structure_ids)

    def add_readings(self, readings: Mapping[str, Readings], options: IngestOptions) -> tuple[list[int], list[str]]:
        groups = group_by_shards(readings)

        def ingest_group(index: int, group: dict[str, Readings]) -> IngestResult:
            group_options = replace(options, changed_value_count=0) if index else options
            return ingest_batch(self.store, build_ingest_batch(group, group_options), self.now)

        reasons, station_ids = [], []
        with ThreadPoolExecutor(_WRITER_THREAD_COUNT) as executor:
            for result in executor.map(ingest_group, count(), groups.values(), buffersize=2 * _WRITER_THREAD_COUNT):
                reasons += result.rejection_reasons[result.rejection_reasons > 0].tolist()
                station_ids += result.station_ids
        return reasons, station_ids

    def register_unpositioned_stations(self, station_ids: Collection[str]) -> None:
        register_unpositioned_stations(self.store, sorted(station_ids), file_imports.get_fleet_capacity(self.store))

    def finish_import(self, import_id: int) -> None:
        file_imports.finish_import(self.store, import_id, self.now)

    def set_default_timezone(self, name: str) -> None:
        set_network_timezone(self.store, name, keep_existing=True)


@dataclass
class ImportResult:
    """What an import read, stored and rejected."""

    report: ImportReport = field(default_factory=ImportReport)
    comparison: Comparison = field(default_factory=Comparison)
    position_problems: PositionProblems = field(default_factory=lambda: PositionProblems({}, {}))
    import_id: int | None = None  # None if nothing was written
    stored_count: int = 0
    kept_frozen_count: int = 0  # stored frozen states that the import did not replace
    rejection_counts: Counter[int] = field(default_factory=Counter)
    added_ids: list[str] = field(default_factory=list)
    updated_ids: list[str] = field(default_factory=list)
    unregistered_ids: list[str] = field(default_factory=list)  # have readings but no position
    unpositioned_ids: list[str] = field(default_factory=list)  # those of `unregistered_ids` that are forecast

    def describe_refusal(self) -> str | None:
        """Return why the import needs an override, or None if it does not."""
        if errors := list(self.position_problems.errors.values()):
            other_errors = f" (and {len(errors) - 1:,} more)" if len(errors) > 1 else ""
            return f"{errors[0]}{other_errors}. Correct the position or, if it is right, pass --force"
        if refusal := self.comparison.describe_refusal():
            return (
                f"{refusal}. Correct the input. If it is the stored readings that are wrong, undo their import "
                "(see `roadice imports list`), or pass --force to replace them"
            )
        return None

    def list_problems(self) -> list[str]:
        """Return a message for each kind of problem in parsing and in storing."""
        problems = self.report.list_problems() + list(self.position_problems.warnings.values())[:_MAX_LISTED_ID_COUNT]
        problems += [
            f"{reading_count:,} readings rejected: {RejectionReason(reason).name.lower()}"
            for reason, reading_count in self.rejection_counts.items()
        ]
        if self.kept_frozen_count:
            problems.append(
                f"{self.kept_frozen_count:,} stored states of slush, snow, frost or ice are kept, although the input "
                "has a less hazardous one for the same station and time; pass --force to replace them"
            )
        if self.unpositioned_ids:
            problems.append(f"no position, so forecast without neighbours: {_format_ids(self.unpositioned_ids)}")
        if excluded_ids := sorted(set(self.unregistered_ids) - set(self.unpositioned_ids)):
            problems.append(
                "no position and not forecast (see the limit on such stations), so their readings are kept but not "
                f"yet used: {_format_ids(excluded_ids)}"
            )
        return problems


def _format_ids(station_ids: Sequence[str]) -> str:
    return ", ".join(station_ids[:_MAX_LISTED_ID_COUNT]) + (", ..." if len(station_ids) > _MAX_LISTED_ID_COUNT else "")


class ImportPreview:
    """Compares input with a destination, and writes nothing. `result` describes the input so far."""

    def __init__(self, destination: ImportDestination, stations: Sequence[Station], *, force: bool = False) -> None:
        self._destination, self._force = destination, force
        self._listed_stations = {station.id: station for station in stations}
        self.described_stations: dict[str, Station] = {}  # those whose positions the batches contain
        self.result = ImportResult()

    def compare_batches(self, batches: Iterable[ImportBatch]) -> Iterator[ImportBatch]:
        """Yield each of `batches` after comparing it. After the last, check the stations' positions."""
        result = self.result
        for batch in batches:
            result.report += batch.report
            result.comparison += self._destination.compare_readings(batch.readings)
            self.described_stations = {station.id: station for station in batch.stations} | self.described_stations
            yield batch
        registered, retired_ids = self._destination.list_stations()
        known_ids = {station.id for station in registered}
        new_stations = {key: station for key, station in self.described_stations.items() if key not in known_ids}
        stations = [
            station for key, station in (new_stations | self._listed_stations).items() if key not in retired_ids
        ]
        result.position_problems = self._check_positions(stations, registered)
        result.kept_frozen_count = 0 if self._force else result.comparison.frozen_conflict_count

    def _check_positions(self, stations: Sequence[Station], registered: Sequence[Station]) -> PositionProblems:
        """Check `stations`, of which one under a former id would seem to be a new station at the same position."""
        problems = check_positions(stations, registered)
        unknown_ids = {*problems.errors, *problems.warnings} - {station.id for station in registered}
        current_ids = {key: self._destination.get_current_id(key) for key in unknown_ids} if registered else {}
        if all(key == current_id for key, current_id in current_ids.items()):
            return problems
        renamed = [replace(station, id=current_ids.get(station.id, station.id)) for station in stations]
        return check_positions(renamed, registered)


def import_batches(
    destination: ImportDestination,
    stations: Sequence[Station],
    batches: Iterable[ImportBatch],
    description: str = "",
    *,
    structure_ids: Collection[str] = (),
    force: bool = False,
) -> ImportResult:
    """Check all of the input, and then write it to `destination` as one import. It is safe to repeat.

    Args:
        destination: The store or gateway.
        stations: A station list. Stations that the batches describe are added only if they are new.
        batches: The readings.
        description: The names of the files, for the import's record.
        structure_ids: The stations whose structure the list states.
        force: Store the input whatever it contradicts, including frozen states.

    Raises:
        PreconditionError: The input contradicts the stored readings, or a position is wrong. Nothing was written.
    """
    preview = ImportPreview(destination, stations, force=force)
    result, staged = preview.result, destination.stage_import(keep_frozen_states=not force)
    with closing(BatchSpool()) as spool, closing(staged) if staged else nullcontext():
        for batch in preview.compare_batches(batches):
            spool.append_batch(batch)
            result.stored_count += sum(map(len, batch.readings.values()))
            if staged:
                staged.stage_batch(batch.readings)
        if not force and (refusal := result.describe_refusal()):
            raise PreconditionError(f"nothing was stored: {refusal}")
        if not (stations or preview.described_stations or any(batch.readings for batch in spool)):
            return result
        result.import_id = import_id = destination.begin_import(description)
        if stations:
            result.added_ids, result.updated_ids = destination.add_stations(
                import_id, stations, ConflictPolicy.LIST, structure_ids
            )
        for group in batched(preview.described_stations.values(), MAX_STATIONS_PER_CALL, strict=False):
            result.added_ids += destination.add_stations(import_id, group, ConflictPolicy.KEEP).added_ids
        changed_count = max(0, result.comparison.changed_value_count - result.kept_frozen_count)
        committed = staged.commit_batches(import_id, changed_count) if staged else StagedResult()
        options = IngestOptions(
            None, import_id, 0 if committed.input_ids else changed_count, keep_frozen_states=not force, compact=True
        )
        station_ids = set(committed.current_ids)
        result.rejection_counts.update(committed.rejection_reasons)
        for index, batch in enumerate(spool):
            stored_ids = committed.input_ids if index < committed.batch_count else ()
            if remaining := {key: rows for key, rows in batch.readings.items() if key not in stored_ids}:
                rejection_reasons, batch_ids = destination.add_readings(remaining, options)
                options = replace(options, changed_value_count=0)
                station_ids.update(batch_ids)
                result.rejection_counts.update(rejection_reasons)
    result.stored_count -= result.rejection_counts.total()
    destination.register_unpositioned_stations(station_ids)
    destination.finish_import(import_id)
    positioned, retired_ids = destination.list_stations()
    result.unregistered_ids = sorted(station_ids - {station.id for station in positioned} - {*retired_ids})
    result.unpositioned_ids = sorted(station_ids.intersection(destination.list_unpositioned_ids()))
    return result
