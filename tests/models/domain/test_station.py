import pytest

from roadice.models.domain.station import normalise_road_name


@pytest.mark.parametrize(("road", "expected"), [(" A1 ", "a1"), ("Ringstraße", "ringstrasse"), ("G6 京藏", "g6京藏")])
def test_road_names_ignore_case_and_whitespace(road, expected):
    assert normalise_road_name(road) == expected
