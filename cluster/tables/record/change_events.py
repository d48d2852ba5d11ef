"""Derives journal entries and station versions from a transaction's writes to stations, outages and the model."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import asdict
from typing import Any

from roadice.cluster.store.interface import Store, Transaction
from roadice.cluster.store.table import Table
from roadice.cluster.tables.imports.station_edits import RENAMED_STATIONS
from roadice.cluster.tables.journal import DetailValue, JournalAction, add_journal_event
from roadice.cluster.tables.model_registry import CURRENT_VERSION, MODEL_VERSIONS, MODELS, VERSION_KEY
from roadice.cluster.tables.record.history import STATION_HISTORY, StationVersion
from roadice.cluster.tables.stations import OUTAGES, RETIRED_STATIONS, STATIONS
from roadice.models.domain.station import Fault, Outage, Station

JOURNALLED_KINDS = frozenset({STATIONS.kind, OUTAGES.kind, CURRENT_VERSION.kind})


class ChangeEventWriter:
    """Compares the writes of `transaction` with the store, and adds the record of each difference to it."""

    def __init__(self, store: Store, transaction: Transaction, now: int, user: str | None) -> None:
        self._store, self._transaction, self._now, self._user = store, transaction, now, user
        # A rename moves a station's records between two keys, and writes its own entry.
        self._is_rename = any(kind == RENAMED_STATIONS.kind and data for (kind, _), data in transaction.writes.items())

    def put_events(self) -> None:
        """Add the entries and versions. A write that changes nothing adds none."""
        self._put_station_events()
        self._put_outage_events()
        self._put_model_event()

    def _read_changes[T](self, table: Table[T]) -> dict[str, tuple[T | None, T | None]]:
        """Return the stored and the new value of each key of `table` that the transaction changes."""
        writes = {key: data for (kind, key), data in self._transaction.writes.items() if kind == table.kind}
        stored = table.get_many(self._store, writes) if writes else {}
        pairs = {key: (stored.get(key), None if data is None else table.decode(data)) for key, data in writes.items()}
        return {key: (old, new) for key, (old, new) in pairs.items() if old != new}

    def _add_event(self, action: JournalAction, **fields: Any) -> None:
        if not self._is_rename:
            add_journal_event(self._transaction, action, self._now, user=self._user, **fields)

    def _put_station_events(self) -> None:
        """Write one entry for each changed station, but one for each road for additions and removals."""
        changes = self._read_changes(STATIONS)
        histories = STATION_HISTORY.get_many(self._store, changes, self._transaction) if changes else {}
        groups: defaultdict[tuple[JournalAction, str], list[str]] = defaultdict(list)
        for station_id, (old, new) in changes.items():
            history = histories.get(station_id) or ((StationVersion(0, old),) if old else ())
            STATION_HISTORY.put(self._transaction, station_id, (*history, StationVersion(self._now, new)))
            if old and new:
                self._add_station_change(old, new)
            elif new:
                groups[JournalAction.STATION_ADDED, new.road].append(station_id)
            elif old:
                is_retired = self._transaction.writes.get((RETIRED_STATIONS.kind, station_id)) is not None
                action = JournalAction.STATION_RETIRED if is_retired else JournalAction.STATION_REMOVED
                groups[action, old.road].append(station_id)
        for (action, road), station_ids in groups.items():
            self._add_event(action, road=road, station_ids=station_ids)

    def _add_station_change(self, old: Station, new: Station) -> None:
        old_values, new_values = asdict(old), asdict(new)
        # A placeholder position follows the network's median, which is nobody's change to this station.
        ignored_names = () if new.has_position else ("latitude", "longitude")
        if names := [name for name in new_values if new_values[name] != old_values[name] and name not in ignored_names]:
            self._add_event(
                JournalAction.STATION_CHANGED,
                road=new.road,
                station_ids=[new.id],
                details={name: new_values[name] for name in names},
                previous={name: old_values[name] for name in names},
            )

    def _put_outage_events(self) -> None:
        """Journal each mute that is new or deleted, and each sensor whose outages were ended early."""
        changes = self._read_changes(OUTAGES)
        stations = STATIONS.get_many(self._store, changes) if changes else {}
        for station_id, (old, new) in changes.items():
            fields = {"road": stations[station_id].road if station_id in stations else "", "station_ids": [station_id]}
            removed = [outage for outage in old or () if outage not in (new or ())]
            added = [outage for outage in new or () if outage not in (old or ())]
            deleted = _select_unmatched_mutes(removed, added)
            for quantity in dict.fromkeys(outage.quantity for outage in removed if outage not in deleted):
                self._add_event(JournalAction.SENSOR_UNMUTED, details={"sensor": quantity.name.lower()}, **fields)
            for action, mutes in (
                (JournalAction.MUTE_DELETED, deleted),
                (JournalAction.SENSOR_MUTED, _select_unmatched_mutes(added, removed)),
            ):
                for mute in mutes:
                    details = {"sensor": mute.quantity.name.lower(), "start_at": mute.start, "end_at": mute.end}
                    self._add_event(action, details=details, **fields)

    def _put_model_event(self) -> None:
        if not (change := self._read_changes(CURRENT_VERSION).get(VERSION_KEY)):
            return
        old_number, new_number = change
        # A promotion records the version that it replaces. Only a rollback leaves the version's record alone.
        version_data = self._transaction.writes.get((MODEL_VERSIONS.kind, str(new_number)))
        details: dict[str, DetailValue] = {"model_version": new_number or 0}
        if version_data and (MODELS.kind, str(new_number)) in self._transaction.writes:
            details["reason"] = MODEL_VERSIONS.decode(version_data).reason
        action = JournalAction.MODEL_PROMOTED if version_data else JournalAction.MODEL_ROLLED_BACK
        self._add_event(action, details=details, previous={"model_version": old_number or 0})


def _select_unmatched_mutes(outages: Collection[Outage], others: Collection[Outage]) -> list[Outage]:
    """Return the mutes among `outages` of which `others` has no copy with another end."""
    starts = {(other.quantity, other.start) for other in others}
    return [
        outage for outage in outages if outage.fault is Fault.MUTED and (outage.quantity, outage.start) not in starts
    ]
