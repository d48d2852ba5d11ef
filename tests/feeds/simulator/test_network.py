import numpy as np
import pytest

from roadice.feeds.simulator.network import simulate_network
from roadice.models.domain.arrays import DAY, HOUR
from roadice.models.domain.readings import Quantity, SurfaceState
from roadice.models.domain.station import Structure
from roadice.models.quality.checks import QualityFlag, clean_readings


def test_readings_are_determined_by_seed():
    assert (
        simulate_network(days=2).readings
        == simulate_network(days=2).readings
        != simulate_network(days=2, seed=1).readings
    )


@pytest.mark.parametrize("seed", range(4))
def test_some_stations_freeze_after_start_time_and_history_has_onsets(seed):
    network = simulate_network(seed=seed, faults=False)
    freezing_count = ice_free_count = onset_count = 0
    for readings in network.readings.values():
        is_icy = readings.values[:, Quantity.SURFACE_STATE] >= SurfaceState.FROST
        start_index = readings.times.searchsorted(network.start_time)
        onset_count += (is_icy[1:start_index] & ~is_icy[: start_index - 1]).sum()
        freezing_count += not is_icy[start_index] and is_icy[start_index : start_index + 24].any()
        ice_free_count += not is_icy[start_index : start_index + 48].any()
        assert readings.times[-1] >= network.start_time + DAY
    assert freezing_count >= 6
    assert ice_free_count >= 6
    assert onset_count >= 100


def test_bridges_are_colder_at_night_and_ice_requires_freezing_surface():
    network = simulate_network(station_count=100, days=6, faults=False)
    values = np.array([readings.values for readings in network.readings.values()])
    is_night = (network.readings["SIM001"].times - network.start_time) % DAY < 12 * HOUR
    surface_minus_air_c = (
        values[:, is_night, Quantity.SURFACE_TEMP_C] - values[:, is_night, Quantity.AIR_TEMP_C]
    ).mean(axis=1)
    is_bridge = np.array([station.structure is Structure.BRIDGE for station in network.stations])
    assert surface_minus_air_c[is_bridge].mean() < surface_minus_air_c[~is_bridge].mean() - 0.7
    assert values[values[..., Quantity.SURFACE_STATE] >= SurfaceState.FROST, Quantity.SURFACE_TEMP_C].max() < 0.4


def test_quality_checks_flag_injected_faults_and_few_other_values():
    faultless, faulty = simulate_network(days=4, faults=False), simulate_network(days=4)
    assert np.mean([clean_readings(readings).flags.any(axis=1) for readings in faultless.readings.values()]) < 0.002
    assert (
        clean_readings(faulty.readings["SIM11"].select_time_range(0, faulty.start_time)).flags[-1, 0]
        == QualityFlag.STUCK
    )
    assert len(faulty.readings["SIM18"].select_time_range(faulty.start_time - 2 * HOUR, faulty.start_time)) == 0


@pytest.mark.parametrize(("station_count", "step_min"), [(1, 60), (7, 1), (2000, 30)])
def test_station_count_and_step_are_respected(station_count, step_min):
    network = simulate_network(station_count, days=1.5, end=1_800_000_000, step_min=step_min)
    assert len({(station.latitude, station.longitude) for station in network.stations}) == station_count
    assert len(network.readings) == station_count
    assert set(np.diff(network.readings[network.stations[0].id].times)) == {step_min * 60}


@pytest.mark.parametrize("seed", range(3))
def test_mountains_have_inversions_that_last_for_days(seed):
    network = simulate_network(20, seed, days=60, step_min=60, faults=False, terrain="mountain")
    heights_m = np.array([station.height_m for station in network.stations])
    air_c = np.array([readings.values[:, Quantity.AIR_TEMP_C] for readings in network.readings.values()])
    daily_c_per_km = np.polyfit(heights_m / 1000, air_c[:, 1:].reshape(20, 60, 24).mean(axis=2), 1)[0]
    assert np.ptp(heights_m) > 1000
    assert daily_c_per_km.min() < -5
    assert np.convolve(daily_c_per_km > 0, np.ones(3)).max() == 3


def test_unknown_terrain_raises():
    with pytest.raises(ValueError, match="terrain='hills'"):
        simulate_network(terrain="hills")
