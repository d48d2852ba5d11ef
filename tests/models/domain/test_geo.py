import numpy as np
import pytest

from roadice.models.domain.geo import compute_distances_km, compute_offsets_km, get_coordinates
from roadice.models.domain.station import Station


@pytest.mark.parametrize(
    ("origin", "position", "expected_km"),
    [
        ((55, 24), (56, 24), (0, 111.195)),
        ((60, 24), (60, 23), (-55.597, 0)),
        ((0, 179.5), (0, -179.5), (111.195, 0)),  # across the antimeridian
    ],
)
def test_offsets_are_east_and_north(origin, position, expected_km):
    offsets_km = compute_offsets_km(Station("origin", *origin), *np.array([position], dtype=float).T)
    assert np.ravel(offsets_km) == pytest.approx(expected_km, abs=0.001)


def test_distance_is_close_to_the_great_circle():
    origin, other = Station("a", 54.69, 25.28), Station("b", 55.71, 21.13)
    latitudes, longitudes = np.radians(get_coordinates([origin, other]))
    cosine = np.sin(latitudes).prod() + np.cos(latitudes).prod() * np.cos(np.diff(longitudes))
    assert compute_distances_km(origin, *get_coordinates([other])) == pytest.approx(6371 * np.arccos(cosine), rel=1e-3)


def test_station_without_position_has_no_distance():
    coordinates = get_coordinates([Station("b", 55, 24, has_position=False)])
    assert np.isnan(compute_distances_km(Station("a", 55, 24), *coordinates)).all()
