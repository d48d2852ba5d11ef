"""The earlier versions of each station's details and of the settings. They are small, and are never deleted."""

from collections.abc import Sequence
from dataclasses import dataclass

from roadice.cluster.store.json_codec import declare_record
from roadice.cluster.store.table import create_json_table
from roadice.cluster.tables import stations  # noqa: F401 (it declares the keys of Station)
from roadice.cluster.tables.journal import DetailValue
from roadice.models.domain.station import Station

SETTINGS_KEY = "versions"


@dataclass(frozen=True)
class StationVersion:
    """A station's details from `valid_from` until its next version."""

    valid_from: int  # 0 if the station was registered before its history began
    station: Station | None  # None while it is retired or removed


@dataclass(frozen=True)
class SettingsVersion:
    """The settings of the gateway that started at `valid_from`, by external name and without secrets."""

    valid_from: int
    values: dict[str, DetailValue]


declare_record(StationVersion, valid_from="from", station="station")
declare_record(SettingsVersion, valid_from="from", values="values")

# By station id. A station that has not changed since its history began has no record.
STATION_HISTORY = create_json_table("station_history", tuple[StationVersion, ...])
SETTINGS_HISTORY = create_json_table("settings_history", tuple[SettingsVersion, ...])


def find_version[T: (StationVersion, SettingsVersion)](versions: Sequence[T], timestamp: int) -> T | None:
    """Return the version that applied at the end of the second `timestamp`, or None if all are later."""
    return next((version for version in reversed(versions) if version.valid_from <= timestamp), None)
