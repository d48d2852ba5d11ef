from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from roadice.models.domain.forecast import Conditions, Event
from roadice.models.domain.horizon import DEFAULT_HORIZON
from roadice.models.domain.readings import SurfaceState
from roadice.models.domain.risk_level import Level
from roadice.models.domain.station import Structure
from roadice.models.roads.forecasting import compute_section_forecasts
from roadice.models.roads.network import FeatureKind, Road, RoadFeature
from roadice.models.roads.sectioning import build_section_table
from tests.support.gateway import NOW, create_step_forecast
from tests.support.roads import create_flat_forecast, create_line, create_station


def forecast_road(stations, forecasts, *features, now=NOW, line=None):
    """Forecast a road of 100 km. Its row N starts at kilometre N if all features start and end at a post."""
    table = build_section_table([Road("A1", (line or create_line(0, 100),), features)], stations)
    return compute_section_forecasts(table, stations, {item.station_id: item for item in forecasts}, now)


def forecast_uniform_road(temp_c, *features, state=SurfaceState.WET, **options):
    stations = [create_station(km, height_m=0) for km in (10.5, 50.5, 90.5)]
    forecasts = [create_flat_forecast(station.id, temp_c, state=state) for station in stations]
    return forecast_road(stations, forecasts, *features, **options)


def test_the_interval_widens_with_distance_until_the_level_is_unknown():
    result = forecast_road([create_station(0.5)], [create_flat_forecast("km0.5")])
    assert result.surface_temp_c[0, :, 3] == pytest.approx([4.5, 5, 5.5], abs=0.01)
    assert (np.diff(np.ptp(result.surface_temp_c[:50, :, 3], axis=1)) > 0).all()
    assert result.compute_levels(NOW, 0.2)[[49, 51]].tolist() == [Level.CLEAR, Level.UNKNOWN]
    assert np.isnan(result.surface_temp_c[51]).all()
    assert np.isnan(result.hourly_probability[51]).all()


def test_a_stale_station_is_not_used():
    stale = create_flat_forecast("km99", -20, observed_at=NOW - 6000)
    result = forecast_road([create_station(1), create_station(99)], [create_flat_forecast("km1"), stale])
    assert result.surface_temp_c[40, 1, 0] == pytest.approx(5)
    assert result.compute_levels(NOW, 0.2)[99] == Level.UNKNOWN
    assert set(result.compute_levels(NOW + 6000, 0.2)) == {Level.UNKNOWN}


def test_stations_without_probabilities_do_not_make_a_road_clear():
    forecast = create_step_forecast("km5")
    result = forecast_road([create_station(5)], [replace(forecast, probability=forecast.probability * np.nan)])
    assert set(result.compute_levels(NOW, 0.2)) == {Level.UNKNOWN}


def test_observed_ice_reddens_its_surroundings_only():
    stations = [create_station(km + 0.5) for km in range(0, 100, 10)]
    forecasts = [create_flat_forecast(station.id, -1) for station in stations]
    forecasts[5] = replace(forecasts[5], conditions=Conditions(-1, SurfaceState.ICE))
    result = forecast_road(stations, forecasts)
    assert result.compute_levels(NOW, 0.2)[[25, 47, 50, 53]].tolist() == [Level.CLEAR, *[Level.RED] * 3]
    assert result.surface_state[50, 0] == SurfaceState.ICE


@given(
    st.lists(
        st.tuples(st.floats(9, 12), st.integers(1, 800), st.integers(0, 80), st.sampled_from(Level)),
        min_size=1,
        max_size=4,
    )
)
def test_a_section_is_never_safer_than_a_station_in_it(specifications):
    stations, forecasts = [], []
    for index, (kilometre, lead_min, age_min, min_level) in enumerate(specifications):
        stations.append(create_station(kilometre, id=str(index)))
        forecasts.append(replace(create_step_forecast(str(index), lead_min, NOW - 60 * age_min), min_level=min_level))
    result = forecast_road(stations, forecasts, RoadFeature(FeatureKind.OFFSET, 10, 11, offset_c=5))
    levels = result.compute_levels(NOW, 0.2)
    for forecast in forecasts:
        assert levels[list(result.table.station_sections[forecast.station_id])] >= forecast.compute_level(NOW)


def test_a_station_with_a_wrong_chainage_cannot_clear_a_distant_section():
    stations = [create_station(10.5), replace(create_station(90.5), kilometre=12.5)]
    result = forecast_road(stations, [create_step_forecast("km10.5", 30), create_step_forecast("km90.5")])
    assert result.compute_levels(NOW, 0.2)[[12, 90]].tolist() == [Level.RED, Level.CLEAR]


def test_sections_agree_with_stations_that_agree():
    stations = [create_station(10), create_station(60)]
    forecasts = [create_step_forecast(station.id, 165) for station in stations]
    times = forecast_road(stations, forecasts).find_likely_times(0.2)
    assert set(times) == {forecasts[0].find_likely_time(Event.SLIPPERY)}


def test_a_bridge_among_road_stations_freezes_first_if_it_is_wet():
    bridge = RoadFeature(FeatureKind.BRIDGE, 30, 31)
    wet, dry = (forecast_uniform_road(0.8, bridge, state=state) for state in (SurfaceState.WET, SurfaceState.DRY))
    assert wet.surface_temp_c[29:31, 1, 0] == pytest.approx([0.8, -0.2], abs=0.01)
    assert wet.compute_levels(NOW, 0.2)[29:31].tolist() == [Level.CLEAR, Level.RED]
    assert dry.compute_levels(NOW, 0.2)[30] == Level.CLEAR


def test_the_bridge_difference_is_learnt_from_bridge_stations():
    stations = [
        create_station(km + 0.5, structure=Structure.BRIDGE if km % 10 else Structure.ROAD) for km in range(0, 100, 5)
    ]
    forecasts = [create_flat_forecast(s.id, -2 if s.structure is Structure.BRIDGE else 1) for s in stations]
    result = forecast_road(stations, forecasts, RoadFeature(FeatureKind.BRIDGE, 42, 43))
    medians_c = dict(zip(result.table.start_km.tolist(), result.surface_temp_c[:, 1, 0], strict=True))
    assert (medians_c[42], medians_c[46]) == pytest.approx((-2, 1), abs=0.3)


def test_a_pass_is_colder_and_less_certain_than_the_valley():
    result = forecast_uniform_road(3, *(RoadFeature(FeatureKind.PROFILE, km, km, height_m=1000) for km in (30, 31)))
    assert result.surface_temp_c[30, 1, 0] == pytest.approx(-2, abs=0.01)
    assert np.ptp(result.surface_temp_c[30, :, 0]) > 2 * np.ptp(result.surface_temp_c[70, :, 0])
    assert result.compute_levels(NOW, 0.2)[[30, 70]].tolist() == [Level.RED, Level.CLEAR]


def test_a_station_in_a_surveyed_cold_spot_does_not_cool_its_neighbours():
    cold_spot = RoadFeature(FeatureKind.COLD_SPOT, 10, 11, offset_c=-3)
    result = forecast_road([create_station(10.5)], [create_flat_forecast("km10.5", -1)], cold_spot)
    assert result.surface_temp_c[10:12, 1, 0] == pytest.approx([-1, 2], abs=0.01)


def test_an_outlier_has_little_weight_away_from_its_station():
    stations = [create_station(km + 0.5) for km in range(0, 100, 10)]
    result = forecast_road(stations, [create_flat_forecast(s.id, 12 if s.kilometre == 50.5 else 2) for s in stations])
    assert result.surface_temp_c[[35, 50], 1, 0] == pytest.approx([2, 12], abs=0.2)


def test_hours_beyond_the_nearby_horizons_are_unknown():
    horizon = DEFAULT_HORIZON.extend_hourly(48 * 60)
    arrays = {name: np.full((3, len(horizon)), 0.1, dtype=np.float32) for name in ("surface_temp_c", "probability")}
    long_forecast = replace(create_step_forecast("km1"), horizon=horizon, **arrays)
    result = forecast_road([create_station(1), create_station(99)], [long_forecast, create_step_forecast("km99")])
    assert result.hour_count == 48
    assert np.isnan(result.hourly_probability[[5, 95], Event.SLIPPERY, 30]).tolist() == [False, True]
