"""What every weather reader needs besides its file: the options, the network, and a place for its warnings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from roadice.feeds.errors import InputError
from roadice.feeds.schema.mapping import ImportMapping
from roadice.models.domain.arrays import Doubles, Mask
from roadice.models.domain.station import Station
from roadice.models.domain.weather import WeatherRunId
from roadice.models.weather.lattice import build_sample_points
from roadice.models.weather.sampling import Positions, find_nearest_points

SIMULATED_SOURCE = "simulated"
MAX_WARNINGS = 100


@dataclass(frozen=True)
class WeatherOptions:
    """What the files themselves may not state."""

    mapping: ImportMapping = field(default_factory=ImportMapping)  # for tables
    columns: Mapping[str, str] = field(default_factory=dict)  # a table's headers, by role or parameter
    source: str | None = None
    run_at: int | None = None
    delay_s: int | None = None  # from `run_at` to `available_at`
    simulated: bool = False
    station_id: str | None = None  # for a file that has no position
    position: tuple[float, float] | None = None  # likewise, as latitude and longitude


@dataclass
class WeatherReport:
    """The problems of an import. An error is a file that could not be read to its end."""

    file_count: int = 0
    errors: dict[str, str] = field(default_factory=dict)  # by path
    warnings: list[str] = field(default_factory=list)

    def add_warning(self, text: str) -> None:
        """Record `text` once, unless there are already MAX_WARNINGS."""
        if text not in self.warnings and len(self.warnings) < MAX_WARNINGS:
            self.warnings.append(text)


@dataclass
class ReadContext:
    """The state of one import."""

    stations: Sequence[Station]
    options: WeatherOptions = field(default_factory=WeatherOptions)
    road_positions: Positions | None = None
    report: WeatherReport = field(default_factory=WeatherReport)

    @cached_property
    def points(self) -> Positions:
        """The points at which grids are sampled."""
        return build_sample_points(self.stations, self.road_positions)

    @cached_property
    def stations_by_id(self) -> dict[str, Station]:
        """The stations that have a position."""
        return {station.id: station for station in self.stations if station.has_position}

    def build_run_id(self, default_source: str, run_at: float, *, simulated: bool = False) -> WeatherRunId:
        """Name a run. Simulated runs get a source of their own by default, so that they never merge with real ones."""
        source = self.options.source or (SIMULATED_SOURCE if simulated else default_source)
        return WeatherRunId(source, int(run_at), simulated)

    def get_file_position(self, file_stem: str) -> tuple[float, float, float]:
        """Return the latitude, longitude and height for a file that states none: from the options, or its name."""
        if self.options.position:
            return *self.options.position, np.nan
        station_id = self.options.station_id
        station = self.stations_by_id.get(station_id or file_stem)
        if station is None and station_id:
            raise InputError(f"--station {station_id} is not a registered station with a position")
        if station is None:
            raise InputError(
                "the file states no position: pass --station ID or --position LAT,LON, or name it after a station's id"
            )
        return station.latitude, station.longitude, np.nan if station.height_m is None else station.height_m

    def find_points_in_reach(self, latitude: Doubles, longitude: Doubles) -> Mask:
        """Return a mask of the positions that can supply weather to the network; all of them if it has no station."""
        if not len(self.points):
            return ~np.isnan(latitude + longitude)
        network = self.points.latitude.astype(np.float32), self.points.longitude.astype(np.float32)
        nearest = find_nearest_points(*network, Positions(latitude, longitude, np.full(len(latitude), np.nan)))
        return np.asarray(nearest.weights.any(axis=1))


def format_extent(latitude: Doubles, longitude: Doubles) -> str:
    """Describe the bounding box of positions, for a message."""
    east = (longitude + 180) % 360 - 180
    return (
        f"latitude {np.nanmin(latitude):.2f} to {np.nanmax(latitude):.2f}, "
        f"longitude {np.nanmin(east):.2f} to {np.nanmax(east):.2f}"
    )
