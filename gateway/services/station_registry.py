"""Writes to the station registry. The coordinator reads each change from the store and applies it to the fleet."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import fields, replace
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np

from roadice.cluster.store.interface import Store, Transaction, run_transaction
from roadice.cluster.tables.forecasts import FORECASTS, SCORECARDS
from roadice.cluster.tables.imports.station_edits import (
    STATION_EDITS,
    EditKind,
    StationEdit,
    StationEditLog,
    apply_edit,
)
from roadice.cluster.tables.model_registry import SITE_ASSIGNMENTS
from roadice.cluster.tables.readings import READING_RANGES, get_current_ids, release_former_id
from roadice.cluster.tables.stations import RETIRED_STATIONS, STATIONS
from roadice.errors import AlreadyExistsError, InvalidError, LimitError, NotFoundError, PreconditionError
from roadice.models.domain.arrays import DAY
from roadice.models.domain.forecast import Basis
from roadice.models.domain.station import PHYSICAL_FIELDS, Station, compute_median_position
from roadice.models.transfer.station_validation import check_positions

MAX_STATIONS_PER_CALL = 10_000
# The limit on stations without a position is the larger of this count and this fraction of the other stations.
UNPOSITIONED_LIMIT_COUNT, UNPOSITIONED_LIMIT_FRACTION = 20, 0.1
POSITION_TOLERANCE_DEG = 0.5  # a placeholder position this near the median is kept: 2 minutes of solar time
# Control characters, line separators, and the overrides of text direction.
_CONTROL_CHARACTER_PATTERN = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


class ConflictPolicy(Enum):
    """What registration does with a station id that is already registered or retired."""

    FAIL = auto()  # raise AlreadyExistsError, but reactivate a retired station
    KEEP = auto()  # change nothing
    UPDATE = auto()  # update the fields that are given; a retired station stays retired
    LIST = auto()  # the same, but only the fields that have changed since the last station list, so a later edit stands


_EDIT_KINDS = {ConflictPolicy.KEEP: EditKind.ADD, ConflictPolicy.LIST: EditKind.LIST}


class RegistrationResult(NamedTuple):
    added_ids: list[str]
    updated_ids: list[str]


def register_stations(
    store: Store,
    stations: Sequence[Station],
    conflict_policy: ConflictPolicy,
    capacity: int | None = None,
    structure_ids: Collection[str] = (),
) -> RegistrationResult:
    """Register all of `stations` or none. See `put_stations`."""
    return run_transaction(
        store, lambda transaction: put_stations(store, transaction, stations, conflict_policy, capacity, structure_ids)
    )


def put_stations(
    store: Store,
    transaction: Transaction,
    stations: Sequence[Station],
    conflict_policy: ConflictPolicy,
    capacity: int | None = None,
    structure_ids: Collection[str] = (),
    import_id: int = 0,
) -> RegistrationResult:
    """Add the registration of `stations` to `transaction`.

    A station that is in the registry without a position counts as new, and keeps the fields that are not given. A
    former id means the renamed station, except that ConflictPolicy.FAIL gives that id to the new station.

    Args:
        store: The store that `transaction` will be committed to.
        transaction: Receives the writes.
        stations: A field that has its default value is not given.
        conflict_policy: What to do with an id that is in use.
        capacity: The running fleet's limit on stations, if there is a fleet.
        structure_ids: The stations whose structure is given even if it is the default.
        import_id: The import whose undo reverts this.
    """
    if len(stations) > MAX_STATIONS_PER_CALL:
        raise LimitError(f"one call registers at most {MAX_STATIONS_PER_CALL:,} stations, not {len(stations):,}")
    id_counts = Counter(station.id for station in stations)
    if duplicate_ids := [station_id for station_id, count in id_counts.items() if count > 1]:
        raise InvalidError(f"station {duplicate_ids[0]} is given more than once")
    current_ids, edits = get_current_ids(store, id_counts), {}
    for station in stations:
        field_names = (*_get_non_default_fields(station), *(["structure"] if station.id in structure_ids else []))
        _check_text_fields(station, field_names)
        station_id = current_ids[station.id]
        if station_id != station.id and conflict_policy is ConflictPolicy.FAIL:
            release_former_id(store, transaction, station_id := station.id)
        if station_id == station.id or station_id not in id_counts:
            kind, field_names = _EDIT_KINDS.get(conflict_policy, EditKind.SET), tuple(dict.fromkeys(field_names))
            edits[station_id] = StationEdit(kind, replace(station, id=station_id), field_names, import_id)
    active = STATIONS.get_many(store, edits, transaction)
    retired = RETIRED_STATIONS.get_many(store, edits, transaction)
    logs = STATION_EDITS.get_many(store, edits, transaction)
    added, updated_ids = {}, []
    for station_id, edit in edits.items():
        stored = active.get(station_id)
        if stored and stored.has_position and conflict_policy is ConflictPolicy.FAIL:
            raise AlreadyExistsError(f"station {station_id} is already registered")
        if station_id in retired and stored is None:
            if conflict_policy is not ConflictPolicy.FAIL:
                continue
            RETIRED_STATIONS.put(transaction, station_id, None)
            STATION_EDITS.put(transaction, station_id, None)  # its details are all new, so no undo may change them
            logs.pop(station_id, None)
        log = logs.get(station_id)
        edited = apply_edit(stored, edit, log.edits if log else ())
        _log_edit(transaction, log, stored, edit)
        if edited != stored:
            STATIONS.put(transaction, station_id, edited)
            if stored and stored.has_position:
                updated_ids.append(station_id)
            else:
                added[station_id] = edited
                if stored:
                    _reset_donors(store, transaction, station_id)
    if added:
        registry = STATIONS.get_all(store) | added
        if capacity is not None:
            check_capacity(sum(station.has_position for station in registry.values()), capacity)
        _reconcile_unpositioned_stations(store, transaction, registry, (), capacity)
    return RegistrationResult(list(added), updated_ids)


def _log_edit(transaction: Transaction, log: StationEditLog | None, stored: Station | None, edit: StationEdit) -> None:
    """Append `edit` to the station's log, which only an import or a station list starts."""
    if log is None and not (edit.import_id or edit.kind is EditKind.LIST):
        return
    log = log or StationEditLog(stored)
    if log.edits[-1:] != (edit,):
        STATION_EDITS.put(transaction, edit.station.id, log.append_edit(edit))


def revert_imported_stations(
    store: Store, transaction: Transaction, import_id: int, emptied_ids: Collection[str]
) -> None:
    """Add to `transaction` the registry as it would be without `import_id`, whose readings have been removed.

    `emptied_ids` are the import's stations that have no readings left.
    """
    logged_ids = [
        station_id
        for station_id, log in STATION_EDITS.get_all(store).items()
        if any(edit.import_id == import_id for edit in log.edits)
    ]
    active = STATIONS.get_many(store, {*logged_ids, *emptied_ids}, transaction)
    retired = RETIRED_STATIONS.get_many(store, logged_ids, transaction)
    reverted: dict[str, Station | None] = {}
    for station_id, log in STATION_EDITS.get_many(store, logged_ids, transaction).items():
        other_log = replace(log, edits=tuple(edit for edit in log.edits if edit.import_id != import_id))
        STATION_EDITS.put(transaction, station_id, other_log if other_log.edits else None)
        with_import, without_import = log.replay_edits(station_id), other_log.replay_edits(station_id)
        stored = active.get(station_id) or retired.get(station_id)
        if stored and with_import and without_import:
            values = {
                name: value for name, value in vars(without_import).items() if value != getattr(with_import, name)
            }
            without_import = replace(stored, **values)
        if station_id in active:
            reverted[station_id] = without_import
        elif stored and without_import:
            RETIRED_STATIONS.put(transaction, station_id, without_import)
    for station_id in emptied_ids:
        station = reverted.get(station_id, active.get(station_id))
        if station and not (station.has_position or station.name or station.road):  # only its readings registered it
            reverted[station_id] = None
    registry = STATIONS.get_all(store)
    for station_id, station in reverted.items():
        if station is None:
            del registry[station_id]
            _remove_station(transaction, station_id)
            SITE_ASSIGNMENTS.put(transaction, station_id, None)
        elif station != active[station_id]:
            registry[station_id] = station
            STATIONS.put(transaction, station_id, station)
    removed_ids = [station_id for station_id, station in reverted.items() if station is None]
    if reporting_ids := READING_RANGES.get_many(store, removed_ids).keys():
        _reconcile_unpositioned_stations(store, transaction, registry, reporting_ids, None)


def register_unpositioned_stations(store: Store, station_ids: Collection[str], capacity: int | None = None) -> None:
    """Register without a position those of `station_ids` that are neither registered nor retired, up to the limit."""

    def prepare_transaction(transaction: Transaction) -> None:
        active = STATIONS.get_many(store, station_ids, transaction)
        retired = RETIRED_STATIONS.get_many(store, station_ids, transaction)
        new_ids = set(station_ids) - active.keys() - retired.keys()
        _reconcile_unpositioned_stations(store, transaction, STATIONS.get_all(store), new_ids, capacity)

    run_transaction(store, prepare_transaction)


def _reconcile_unpositioned_stations(
    store: Store,
    transaction: Transaction,
    registry: Mapping[str, Station],
    new_ids: Collection[str],
    capacity: int | None,
) -> None:
    """Keep the stations without a position, `new_ids` included, within the limit and at the median position.

    They use only the capacity that the other stations leave. Over the limit, those with the oldest last reading are
    removed from the registry; their readings are kept, and a later reading can register them again.
    """
    existing_ids = [station_id for station_id, station in registry.items() if not station.has_position]
    positioned_count = len(registry) - len(existing_ids)
    limit = max(UNPOSITIONED_LIMIT_COUNT, int(UNPOSITIONED_LIMIT_FRACTION * positioned_count))
    if capacity is not None:
        limit = max(0, min(limit, capacity - positioned_count))
    # Read again in the transaction, so that a position that another writer has just stored is never overwritten.
    existing = {
        station_id: station
        for station_id, station in STATIONS.get_many(store, existing_ids, transaction).items()
        if not station.has_position
    }
    latitude, longitude = compute_median_position(registry.values())
    new_stations = {station_id: Station(station_id, latitude, longitude, has_position=False) for station_id in new_ids}
    candidates = new_stations | existing
    time_ranges = READING_RANGES.get_many(store, candidates)

    def get_priority(station: Station) -> tuple[bool, int, str]:
        """Prefer stations that an operator has described. A new id displaces only one that is a day behind it."""
        last_reading_at = time_ranges[station.id].last_timestamp if station.id in time_ranges else 0
        return bool(station.name or station.road), last_reading_at + DAY * (station.id in existing), station.id

    ranked = sorted(candidates.values(), key=get_priority, reverse=True)
    for station in ranked[:limit]:
        offset_deg = max(abs(station.latitude - latitude), abs(station.longitude - longitude))
        if station.id not in existing or offset_deg > POSITION_TOLERANCE_DEG:
            STATIONS.put(transaction, station.id, replace(station, latitude=latitude, longitude=longitude))
    for station in ranked[limit:]:
        if station.id in existing:
            _remove_station(transaction, station.id)


def _reset_donors(store: Store, transaction: Transaction, station_id: str) -> None:
    """Delete site parameters that were transferred without a position, so that the coordinator selects new donors."""
    if (assignment := SITE_ASSIGNMENTS.get(store, station_id, transaction)) is None:
        return
    from roadice.models.inference.learnt_forecaster import SiteParameters  # slow to import

    if SiteParameters.from_bytes(assignment.parameters).basis is Basis.TRANSFERRED:
        SITE_ASSIGNMENTS.put(transaction, station_id, None)


def _remove_station(transaction: Transaction, station_id: str) -> None:
    for table in (STATIONS, FORECASTS, SCORECARDS):
        table.put(transaction, station_id, None)


def check_capacity(station_count: int, capacity: int) -> None:
    """Raise LimitError if `station_count` exceeds `capacity`."""
    if station_count > capacity:
        raise LimitError(
            f"{station_count:,} stations exceed the capacity of {capacity:,} that the available CPUs and memory allow. "
            "Raise --stations-per-actor, so that each actor hosts several, or add machines"
        )


def update_station(
    store: Store,
    station_id: str,
    changes: Mapping[str, Any],
    now: int,
    *,
    changed_at: int | None = None,
    accept_warnings: bool = False,
) -> Station:
    """Set the fields in `changes`, and return the updated station.

    `changed_at` is the time of a physical move or change of structure, and becomes the station's `renewed_at`. An
    implausible position raises PreconditionError, unless `accept_warnings` is set.
    """
    if changed_at is not None:
        if changes.keys().isdisjoint(PHYSICAL_FIELDS):
            raise InvalidError("changed_at (--at) dates a move or a change of structure, but neither is given")
        changes = {**changes, "renewed_at": changed_at}
    if (renewed_at := changes.get("renewed_at") or 0) > now:
        raise InvalidError(
            f"renewed_at={np.datetime64(renewed_at, 's')}Z is in the future: it is now {np.datetime64(now, 's')}Z"
        )

    def prepare_transaction(transaction: Transaction) -> Station:
        stored = get_registered_station(store, station_id, transaction)
        station = replace(stored, **changes)
        _check_text_fields(station, changes)
        if coordinates := changes.keys() & {"latitude", "longitude"}:
            if not station.has_position and len(coordinates) < 2:
                raise InvalidError(f"station {station_id} has no position, so give both latitude and longitude")
            station, registry = replace(station, has_position=True), STATIONS.get_all(store)
            if not accept_warnings and (errors := check_positions([station], registry.values()).errors):
                raise PreconditionError(f"{errors[station_id]}. If the position is right, pass --accept-doubts")
            if not stored.has_position:
                _reset_donors(store, transaction, station_id)
                _reconcile_unpositioned_stations(store, transaction, registry | {station_id: station}, (), None)
        STATIONS.put(transaction, station_id, station)
        log = STATION_EDITS.get(store, station_id, transaction)
        _log_edit(transaction, log, stored, StationEdit(EditKind.SET, station, tuple(changes)))
        return station

    return run_transaction(store, prepare_transaction)


def _check_text_fields(station: Station, field_names: Collection[str]) -> None:
    """Raise InvalidError for a control character. Station does not check this, since stored ones may have any."""
    for name in field_names:
        if isinstance(text := getattr(station, name), str) and (match := _CONTROL_CHARACTER_PATTERN.search(text)):
            raise InvalidError(f"station {station.id}: {name} contains the control character {match[0]!r}")


def retire_station(store: Store, station_id: str) -> Station:
    """Stop forecasting for a station. Its readings are kept, and registering it again reactivates it."""

    def prepare_transaction(transaction: Transaction) -> Station:
        station = get_registered_station(store, station_id, transaction)
        RETIRED_STATIONS.put(transaction, station_id, station)
        _remove_station(transaction, station_id)
        return station

    return run_transaction(store, prepare_transaction)


def get_registered_station(store: Store, station_id: str, transaction: Transaction | None = None) -> Station:
    """Return a registered station, or raise NotFoundError. `transaction` then commits only if it is unchanged."""
    station = STATIONS.get(store, station_id, transaction)
    if station is None:
        current_id = get_current_ids(store, [station_id])[station_id]
        hint = "" if current_id == station_id else f"; its id is now {current_id!r}"
        raise NotFoundError(f"there is no station {station_id[:80]!r}{hint}")
    return station


def has_position(stations: Mapping[str, Station], station_id: str) -> bool:
    """Return whether `station_id` is in `stations` with a position."""
    return station_id in stations and stations[station_id].has_position


def _get_non_default_fields(station: Station) -> dict[str, Any]:
    return {field.name: value for field in fields(station) if (value := getattr(station, field.name)) != field.default}
