from roadice.models.roads.network import FeatureKind, Road, RoadFeature
from roadice.models.roads.section_table import SectionStructure
from roadice.models.roads.sectioning import build_section_table
from tests.support.roads import create_line, create_station

STATIONS = [
    create_station(1, depot="North", is_portal=True),
    create_station(2, depot="North"),
    create_station(4, depot="South"),
]


def build_table(*features):
    return build_section_table([Road("A1", (create_line(0, 5),), features)], STATIONS)


def test_stations_imply_portals_and_depots():
    table = build_table()
    assert table.start_km[table.structure == SectionStructure.PORTAL].tolist() == [0.9]
    expected = ["North" if start_km < 3 else "South" for start_km in table.start_km]
    assert [table.depots[index] for index in table.depot_index] == expected


def test_imported_depots_take_precedence():
    assert build_table(RoadFeature(FeatureKind.DEPOT, 0, 5, name="East")).depots == ("", "East")
