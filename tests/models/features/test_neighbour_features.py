from dataclasses import replace

import numpy as np
import pytest

from roadice.models.domain.arrays import HOUR
from roadice.models.domain.station import Station
from roadice.models.features.neighbour_features import DIRECTIONAL_COLUMNS, Neighbourhood
from roadice.models.features.neighbour_summary import ADVECTED_FIELD_COUNT, SUMMARY_SIZE, SummaryField

NOW = 1_700_000_000
WEST, MIDDLE, EAST = range(3)


def create_stations(station_count=3, middle_longitude=24.0, spacing_deg=0.7):
    """Return stations from west to east, by default about 45 km apart."""
    longitudes = middle_longitude + spacing_deg * (np.arange(station_count) - station_count // 2)
    return [Station(str(index), 55, (longitude + 180) % 360 - 180) for index, longitude in enumerate(longitudes)]


def create_summaries(**fields):
    """Return fresh summaries with the given fields, one value for each station, and 0 in the others."""
    summaries = np.zeros((max(map(np.size, fields.values())), SUMMARY_SIZE))
    summaries[:, 0] = NOW
    for name, values in fields.items():
        summaries[:, 1 + SummaryField[name.upper()]] = values
    return summaries


def compute_context(stations, summaries):
    return Neighbourhood(stations).compute_current_context(summaries, NOW)


@pytest.mark.parametrize("longitude", [24, -122, 180])
def test_context_averages_the_neighbours_without_the_station_itself(longitude):
    context = compute_context(create_stations(middle_longitude=longitude), create_summaries(air=[-1, 5, 0]))
    assert context[MIDDLE, SummaryField.AIR] == pytest.approx(-0.5)


def test_stale_and_missing_summaries_are_excluded():
    summaries = create_summaries(air=[-4, 1, 2])
    summaries[WEST, 0] -= 2 * HOUR
    assert compute_context(create_stations(), summaries)[MIDDLE, SummaryField.AIR] == pytest.approx(2)
    summaries[EAST] = np.nan
    assert np.isnan(compute_context(create_stations(), summaries)[MIDDLE]).all()


@pytest.mark.parametrize(("wind_east_ms", "expected_sign"), [(5, -1), (-5, 1)])
def test_upwind_anomaly_follows_the_wind_direction(wind_east_ms, expected_sign):
    context = compute_context(create_stations(), create_summaries(air=[-1.5, 0, 1.5], wind_east=wind_east_ms))
    near_upwind = context[MIDDLE, DIRECTIONAL_COLUMNS][:ADVECTED_FIELD_COUNT]
    assert expected_sign * near_upwind[SummaryField.AIR] > 0.5


def test_single_station_has_no_context():
    assert np.isnan(compute_context(create_stations(1), create_summaries(air=[0]))).all()


@pytest.mark.parametrize(
    ("station_count", "error_c", "expected_error_c"),
    [
        (5, 1, 1),
        (5, 3, 1.5),  # clipped to 1.5 °C beyond the range of its peers
        (5, -3, -1.5),
        (5, 30, 0),  # dropped beyond 4 °C
        (5, -30, 0),
        (3, 30, 1.5),  # two peers are too few to drop it
    ],
)
def test_one_wrong_sensor_is_clipped_or_dropped(station_count, error_c, expected_error_c):
    # At one position all neighbours have the same weight.
    stations = create_stations(station_count, spacing_deg=0)
    air_c = np.full(station_count, -2.0)
    air_c[0] += error_c
    context = compute_context(stations, create_summaries(air=air_c))
    assert context[1:, SummaryField.AIR] == pytest.approx(-2 + expected_error_c / (station_count - 1))


def test_hazard_at_one_station_is_not_limited():
    context = compute_context(create_stations(5, spacing_deg=0), create_summaries(precip_rate=[6, 0, 0, 0, 0]))
    assert context[1:, SummaryField.PRECIP_RATE] == pytest.approx(6 / 4)


def test_station_without_position_has_no_neighbours_and_is_no_neighbour():
    stations, air_c = create_stations(5), [-1, 0, 0.5, 1, -0.5]
    unpositioned = replace(stations[2], id="unpositioned", has_position=False)
    context = compute_context([*stations, unpositioned], create_summaries(air=[*air_c, 1.2]))
    np.testing.assert_allclose(context[:-1], compute_context(stations, create_summaries(air=air_c)), atol=1e-6)
    assert np.isnan(context[-1]).all()
