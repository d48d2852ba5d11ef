import numpy as np

from roadice.feeds.simulator.network import simulate_network
from roadice.models.domain.arrays import HOUR
from roadice.models.domain.readings import Quantity
from roadice.models.weather.hourly import build_hourly_run
from roadice.models.weather.sampling import Positions
from roadice.models.weather.timeline import PAST_HOURS, WeatherTimeline


def test_simulated_runs_are_labelled_cover_the_demo_and_err_more_with_lead():
    network = simulate_network(2, days=21, faults=False, weather_runs=True)
    readings = network.readings["SIM01"]
    np.testing.assert_array_equal(readings.values, simulate_network(2, days=21, faults=False).readings["SIM01"].values)
    runs = [build_hourly_run(run) for run in network.weather_runs]
    timeline = WeatherTimeline(runs, Positions.from_stations(network.stations))
    for issued_at in (network.start_time, int(readings.times[-1])):
        weather = timeline.get_weather(issued_at)
        assert all(run.simulated for run in weather.runs)
        assert not np.isnan(weather.values[:, :5, PAST_HOURS:]).any()

    def compute_mae_c(lead_h):
        valid_times = [run.start + lead_h * HOUR for run in runs[:-10]]
        observed_c = np.interp(valid_times, readings.times, readings.values[:, Quantity.AIR_TEMP_C])
        return np.abs([run.values[0, 0, lead_h] for run in runs[:-10]] - observed_c).mean()

    assert 0.2 < compute_mae_c(0) < compute_mae_c(24) < compute_mae_c(48) < 2
