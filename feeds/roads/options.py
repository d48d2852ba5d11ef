"""What a user states about road files."""

from collections.abc import Sequence
from dataclasses import dataclass

from roadice.feeds.errors import InputError, quote_headers, quote_value
from roadice.feeds.parsing.text import normalise_key
from roadice.feeds.roads.columns import RoadColumn, RoadLayout
from roadice.models.roads.network import FeatureKind


@dataclass(frozen=True)
class RoadFileOptions:
    """Each is needed only where a file does not say."""

    crs: str | None = None  # of the lines, instead of the file's: anything that PROJ reads, or GCJ-02
    road: str | None = None  # of every line and row
    road_field: str | None = None  # the attribute or column that names the road
    kind: FeatureKind | None = None  # of the rows that state none
    layer: str | None = None  # of a GeoPackage
    encoding: str | None = None  # of a text table, or of a shapefile's attributes

    def select_road_column(self, layout: RoadLayout, headers: Sequence[str]) -> None:
        """Point the road column of `layout` at `road_field`, if that is set."""
        if self.road_field is None:
            return
        keys = [normalise_key(header) for header in headers]
        if normalise_key(self.road_field) in keys:
            layout.indices[RoadColumn.ROAD] = keys.index(normalise_key(self.road_field))
        elif RoadColumn.ROAD not in layout.indices:
            raise InputError(f"--road-field {quote_value(self.road_field)} is not among {quote_headers(headers)}")
