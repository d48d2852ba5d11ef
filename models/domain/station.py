"""A station's registry entry, sensor outages and salt treatments."""

import math
import re
import statistics
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache

from roadice.models.domain.readings import Quantity

MAX_ID_LENGTH = 64
PHYSICAL_FIELDS = ("latitude", "longitude", "height_m", "road", "kilometre", "structure")  # that a move changes
MAX_TEXT_LENGTH = 200
_VALID_RANGES = {
    "latitude": (-90, 90),
    "longitude": (-180, 180),
    "height_m": (-500, 9000),
    "kilometre": (-100_000, 100_000),
}


class Structure(StrEnum):
    """What carries the road at a station."""

    ROAD = "road"
    BRIDGE = "bridge"


@dataclass(frozen=True)
class Station:
    """A road weather station. The constructor raises ValueError, naming the field, for an invalid value.

    Attributes
    ----------
    id
        The unique identifier, as `validate_station_id` accepts it.
    latitude, longitude
        In degrees north and east.
    name, road
        Free text of at most MAX_TEXT_LENGTH characters.
    kilometre
        The position along the road, in km.
    height_m
        The height above sea level, in metres.
    structure
        What carries the road.
    renewed_at
        When the road was resurfaced or a sensor replaced, in seconds since 1970. The site parameters are fitted to
        later readings only.
    has_position
        False for a station that was registered from its readings, with a placeholder latitude and longitude.
    is_portal
        Whether it is at a tunnel's portal; None if that was never stated.
    direction, depot
        Its carriageway and the unit that maintains its road, as free text of at most MAX_TEXT_LENGTH characters.
    """

    id: str
    latitude: float
    longitude: float
    name: str = ""
    road: str = ""
    kilometre: float | None = None
    height_m: float | None = None
    structure: Structure = Structure.ROAD
    renewed_at: int | None = None
    has_position: bool = True
    is_portal: bool | None = None
    direction: str = ""
    depot: str = ""

    def __post_init__(self) -> None:
        validate_station_id(self.id)
        for name, (min_value, max_value) in _VALID_RANGES.items():
            value = getattr(self, name)
            if value is not None and not (math.isfinite(value) and min_value <= value <= max_value):
                raise ValueError(f"station {self.id}: {name} is {value}, but must be from {min_value} to {max_value}")
        for name in ("name", "road", "direction", "depot"):
            if len(getattr(self, name)) > MAX_TEXT_LENGTH:
                raise ValueError(f"station {self.id}: {name} is longer than {MAX_TEXT_LENGTH} characters")


def compute_median_position(stations: Iterable[Station]) -> tuple[float, float]:
    """Compute the placeholder position for a station with `has_position=False`. It serves only to locate the sun.

    Parameters
    ----------
    stations
        The network.

    Returns
    -------
    latitude, longitude : float
        The medians over the stations that have a position, in degrees north and east, or (0, 0) if none has.
    """
    positions = [(station.latitude, station.longitude) for station in stations if station.has_position]
    latitudes, longitudes = zip(*positions or [(0.0, 0.0)], strict=True)
    # median_low never averages two longitudes, which would be wrong across the antimeridian.
    return statistics.median_low(latitudes), statistics.median_low(longitudes)


@lru_cache(4096)
def normalise_road_name(road: str) -> str:
    """Return the key by which road names are compared.

    Parameters
    ----------
    road
        A road name as it was registered or typed.

    Returns
    -------
    str
        The name case-folded, in compatibility form, and without spaces, hyphens and underscores except one space
        between digits. So "G 1", "g-1" and their full-width forms are equal, and "A1-2" differs from "A12".
    """
    text = unicodedata.normalize("NFKC", road).casefold()
    text = re.sub(r"[\s\u200b\ufeff_\u2010-\u2015-]+", " ", text).strip()
    return re.sub(r"(?<!\d) | (?!\d)", "", text)


def validate_station_id(station_id: str) -> None:
    """Check that a string is a valid station id.

    Parameters
    ----------
    station_id
        The string to check.

    Raises
    ------
    ValueError
        Unless it has 1 to MAX_ID_LENGTH printable characters, and no whitespace at either end.
    """
    if not 0 < len(station_id) <= MAX_ID_LENGTH:
        raise ValueError(f"a station id has 1 to {MAX_ID_LENGTH} characters, not {len(station_id)}")
    if station_id != station_id.strip() or not station_id.isprintable():
        raise ValueError(f"station id {station_id!r} has a control character, or a space at one end")


class Fault(StrEnum):
    """The reason why a sensor is excluded. The names and values are stored and public, so never change one."""

    SILENT = "silent"  # it used to report and has stopped
    SUSPECT = "suspect"  # its supplier's quality flag
    RANGE = "range"
    SPIKE = "spike"
    STUCK = "stuck"
    FLICKER = "flicker"
    ECHO = "echo"  # a road sensor that only repeats the air temperature
    INCONSISTENT = "inconsistent"  # physically inconsistent with the station's other sensors and the sun
    NEIGHBOURS = "neighbours"
    DRIFT = "drift"
    MUTED = "muted"


@dataclass(frozen=True)
class Outage:
    """A period in which a sensor is excluded, because an engineer muted it or the audit detected a fault.

    Attributes
    ----------
    quantity
        The sensor.
    fault
        The reason.
    start, end
        In seconds since 1970. `end` is excluded, and None while the outage is open.
    baseline_bias_c
        For a drift over days: the bias against its peers, in °C, that the sensor must return to.
    """

    quantity: Quantity
    fault: Fault
    start: int
    end: int | None = None
    baseline_bias_c: float | None = None


@dataclass(frozen=True)
class Treatment:
    """A period in which salt protected a station's road, so a clear road is no label.

    Attributes
    ----------
    start, end
        In seconds since 1970.
    salt_g_m2
        The sodium chloride that reached the road at `start`, in g/m². It is 0 if the rate is unknown, and for a run
        on one carriageway until the other has been treated too.
    """

    start: int
    end: int
    salt_g_m2: float = 0
