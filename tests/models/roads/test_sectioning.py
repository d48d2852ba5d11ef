from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from roadice.models.domain.station import Station, Structure
from roadice.models.domain.stretch import Direction, Stretch
from roadice.models.roads.alignment import ChainageSource
from roadice.models.roads.network import FeatureKind, Road, RoadFeature
from roadice.models.roads.section_table import SectionStructure
from roadice.models.roads.sectioning import build_section_table
from tests.support.roads import create_line, create_station, get_latitude


def build_table(*features, lines=None, stations=()):
    return build_section_table([Road("A1", lines or (create_line(0, 5),), features)], stations)


def locate_kilometres(table, *kilometres):
    return table.locate_positions(get_latitude(np.array(kilometres)), np.full(len(kilometres), 23))[1]


def test_roads_are_cut_at_posts_structures_and_depot_boundaries():
    table = build_table(
        RoadFeature(FeatureKind.BRIDGE, 0.9, 1.3, name="Nemunas"),
        RoadFeature(FeatureKind.TUNNEL, 2.5, 3.5),
        RoadFeature(FeatureKind.DEPOT, 0, 4.4, name="North", width_m=7),
        RoadFeature(FeatureKind.OFFSET, 4.5, 4.6, offset_c=-2),
        RoadFeature(FeatureKind.OFFSET, 4.6, 5, offset_c=1),
    )
    assert table.end_km.tolist() == [0.9, 1.3, 2, 2.4, 2.6, 3, 3.4, 3.6, 4, 4.4, 5]
    assert table.structure.tolist() == [0, 1, 0, 0, 2, 3, 3, 2, 0, 0, 0]
    assert table.offset_c.tolist() == [0, 0, 0, 0, -1, 0, 0, -1, 0, 0, -2]
    assert [table.depots[index] for index in table.depot_index[-2:]] == ["North", ""]
    assert table.feature_names[table.name_index[1]] == "Nemunas"
    assert table.width_m[0] == 7


def test_a_feature_of_one_direction_divides_the_road():
    table = build_table(RoadFeature(FeatureKind.BRIDGE, 1, 2, Direction.DECREASING), stations=[create_station(3.5)])
    rows = {direction: table.select_rows(Stretch("a 1", direction, 1, 2)) for direction in Direction}
    assert table.structure[rows[Direction.BOTH]].tolist() == [SectionStructure.ROAD, SectionStructure.BRIDGE]
    assert table.structure[rows[Direction.DECREASING]].tolist() == [SectionStructure.BRIDGE]
    assert table.station_sections == {"km3.5": (3, 8)}


@pytest.mark.parametrize("extents", [[(0, 60)], [(60, 0)], [(60, 41), (0, 20), (40, 20)]])
def test_chainage_is_fitted_to_the_stations_despite_a_typing_error(extents):
    stations = [replace(create_station(km), kilometre=100 + km) for km in (5, 30, 55)]
    stations.append(replace(create_station(45), kilometre=15))
    table = build_table(lines=tuple(create_line(*extent, is_measured=False) for extent in extents), stations=stations)
    assert table.roads[0].chainage_source is ChainageSource.STATIONS
    assert locate_kilometres(table, 0, 45, 60) == pytest.approx([100, 145, 160], abs=0.01)
    assert table.start_km[list(table.station_sections["km45"])].round() in (144, 145)


def test_one_station_reverses_a_line_that_starts_at_its_other_end():
    table = build_table(lines=(create_line(60, 0, is_measured=False),), stations=[create_station(10)])
    assert locate_kilometres(table, 0, 60) == pytest.approx([0, 60], abs=0.01)


def test_the_second_carriageway_takes_the_chainage_of_the_first():
    extents = {Direction.INCREASING: (0, 20), Direction.DECREASING: (20, 0)}
    table = build_table(lines=tuple(create_line(*extents[d], is_measured=False, direction=d) for d in extents))
    assert table.midpoints[:20] == pytest.approx(table.midpoints[20:], abs=0.01)


def test_stations_alone_give_sections_with_their_bridges_and_heights():
    stations = [
        create_station(10, height_m=100),
        create_station(20, height_m=300, structure=Structure.BRIDGE, road="A-1"),
    ]
    table = build_section_table([], [*stations, Station("roadless", 54, 23)])
    assert [(road.name, road.has_geometry) for road in table.roads] == [("A1", False)]
    assert (table.start_km[0], table.end_km[-1]) == (9.5, 20.5)
    assert table.structure[list(table.station_sections["km20"])] == SectionStructure.BRIDGE
    assert table.height_m[table.start_km == 14] == pytest.approx(190)
    assert "roadless" not in table.station_sections


def test_stations_without_kilometres_are_joined_in_order():
    table = build_section_table([], [replace(create_station(km), kilometre=None) for km in (10, 0, 30, 20)])
    assert table.roads[0].chainage_source is ChainageSource.LENGTH
    assert table.end_km[-1] == pytest.approx(31, abs=0.01)


def test_a_line_may_cross_the_antimeridian():
    table = build_section_table(
        [], [Station("w", 0, 179.9, road="X", kilometre=0), Station("e", 0, -179.9, road="X", kilometre=22)]
    )
    assert np.abs(table.vertex_coordinates[:, 0]).min() > 179.89


ranges_km = st.lists(st.floats(-1, 8), min_size=2, max_size=2).map(sorted)


@given(st.lists(st.tuples(st.sampled_from([FeatureKind.BRIDGE, FeatureKind.PORTAL]), ranges_km), max_size=5))
def test_sections_cover_the_road_exactly_once(features):
    table = build_table(*(RoadFeature(kind, *extent) for kind, extent in features))
    assert [*table.start_km, 5] == [0, *table.end_km]
    assert 0 < (table.end_km - table.start_km).min() <= (table.end_km - table.start_km).max() <= 1.401
    assert table.vertex_km[table.vertex_offsets[:-1]].tolist() == table.start_km.tolist()
