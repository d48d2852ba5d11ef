"""The imported roads, by normalised name."""

from roadice.cluster.store.interface import Store
from roadice.cluster.store.json_codec import declare_record
from roadice.cluster.store.table import create_json_table
from roadice.cluster.tables.stations import STATIONS
from roadice.models.roads.network import Road, RoadFeature, RoadLine
from roadice.models.roads.section_table import SectionTable
from roadice.models.roads.sectioning import build_section_table

declare_record(
    RoadLine,
    latitudes="latitudes",
    longitudes="longitudes",
    heights_m="heights_m",
    direction="direction",
    start_km="start_km",
    end_km="end_km",
)
declare_record(
    RoadFeature,
    kind="kind",
    start_km="start_km",
    end_km="end_km",
    direction="direction",
    name="name",
    offset_c="offset_c",
    height_m="height_m",
    width_m="width_m",
)
declare_record(Road, name="name", lines="lines", features="features")

ROADS = create_json_table("road_geometry", Road)


def load_section_table(store: Store) -> SectionTable:
    """Cut the stored roads into sections. A gateway's `SectionService` keeps the result."""
    return build_section_table(ROADS.get_all(store).values(), STATIONS.get_all(store).values())
