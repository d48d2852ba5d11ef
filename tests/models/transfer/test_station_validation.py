from dataclasses import replace

import pytest

from roadice.models.domain.station import Station
from roadice.models.transfer.station_validation import find_station_warnings

NEAR, FAR = Station("near", 55, 24.1, height_m=100), Station("far", 55, 26, height_m=100)
STATIONS = [NEAR, FAR, Station("hill", 55.01, 24, height_m=700)]
NEW = Station("new", 55, 24, height_m=120)


def test_plausible_station_has_no_warnings():
    assert find_station_warnings(NEW, STATIONS) == []


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"id": "near"}, "duplicate id"),
        ({"id": "NEAR"}, "letter case"),
        ({"latitude": 24, "longitude": 55}, "swapped"),
        ({"longitude": -24}, "wrong sign"),
        ({"latitude": 0, "longitude": 0}, "both 0"),
        ({"longitude": 24.1}, "same position as near"),
        ({"height_m": 2300}, "feet"),
    ],
)
def test_implausible_metadata_gives_a_warning(changes, message):
    assert message in "; ".join(find_station_warnings(replace(NEW, **changes), STATIONS))


@pytest.mark.parametrize("station_id", ["near", "other"])
def test_registered_station_without_a_position_is_ignored(station_id):
    assert find_station_warnings(replace(NEAR, id=station_id), [replace(NEAR, has_position=False), FAR]) == []
