"""Which import or operator set each field of a station, so that an undo can replay the other edits.

The dated versions that were served are in `record.history`.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any

from roadice.cluster.store.json_codec import declare_record
from roadice.cluster.store.table import create_json_table
from roadice.cluster.tables import stations  # noqa: F401 (it declares the keys of Station)
from roadice.cluster.tables.reading_store.versions import KEPT_REPEAT_COUNT
from roadice.models.domain.station import Station


class EditKind(StrEnum):
    """How an edit treats a station that has a position. Every kind registers any other. The values are stored."""

    ADD = "add"  # leave it unchanged
    SET = "set"  # set the fields
    LIST = "list"  # set the fields that the previous station list stated otherwise, or not at all


@dataclass(frozen=True)
class StationEdit:
    """An edit of the fields `field_names`, whose values are in `station`."""

    kind: EditKind
    station: Station
    field_names: tuple[str, ...]
    import_id: int = 0  # 0 if it is part of no import

    def get_values(self) -> dict[str, Any]:
        return {name: getattr(self.station, name) for name in self.field_names if name != "id"}


@dataclass(frozen=True)
class StationEditLog:
    """A station's edits in order, since the first by an import or a station list."""

    initial: Station | None
    edits: tuple[StationEdit, ...] = ()

    def append_edit(self, edit: StationEdit) -> StationEditLog:
        """Return the log with `edit`. Of a long run of identical edits, only both ends are kept."""
        edits = [*self.edits, edit]
        last_edits = edits[-2 * KEPT_REPEAT_COUNT - 1 :]
        is_repeated = len({replace(other, import_id=0) for other in last_edits}) == 1
        if len(last_edits) > 2 * KEPT_REPEAT_COUNT and is_repeated:
            del edits[-KEPT_REPEAT_COUNT - 1]
        return replace(self, edits=tuple(edits))

    def replay_edits(self, station_id: str) -> Station | None:
        """Return the result of all edits, for the station that now has `station_id`."""
        station = self.initial
        for index, edit in enumerate(self.edits):
            station = apply_edit(station, edit, self.edits[:index])
        return station and replace(station, id=station_id)


def apply_edit(station: Station | None, edit: StationEdit, earlier_edits: Iterable[StationEdit]) -> Station:
    """Return `station`, which is None if it is not registered, after `edit`."""
    values = edit.get_values()
    if station is None:
        return edit.station
    if not station.has_position:
        values = values | {"has_position": edit.station.has_position}
        return replace(station, **values)
    if edit.kind is EditKind.LIST:
        listed_values: dict[str, Any] = {}
        for earlier in earlier_edits:
            if earlier.kind is EditKind.LIST:
                listed_values |= earlier.get_values()
        changed_names = {name for name, value in values.items() if listed_values.get(name) != value}
        if not changed_names.isdisjoint(("latitude", "longitude")):  # never half of each of two positions
            changed_names |= {"latitude", "longitude"}
        values = {name: value for name, value in values.items() if name in changed_names}
    return station if edit.kind is EditKind.ADD else replace(station, **values)


declare_record(StationEdit, kind="kind", station="station", field_names="fields", import_id="import")
declare_record(StationEditLog, initial="initial", edits="edits")

STATION_EDITS = create_json_table("station_edits", StationEditLog)  # by station id
RENAMED_STATIONS = create_json_table("former_ids", tuple[str, ...])  # the ids that a station has had, by its current id
