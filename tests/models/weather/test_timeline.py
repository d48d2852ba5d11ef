from dataclasses import replace

import numpy as np
import pytest

from roadice.models.domain.arrays import HOUR
from roadice.models.domain.station import Station
from roadice.models.domain.weather import WeatherRun, WeatherRunId, WeatherVariable
from roadice.models.weather.history import build_weather_history
from roadice.models.weather.lattice import build_sample_points, thin_positions
from roadice.models.weather.sampling import Positions, sample_run
from roadice.models.weather.timeline import PAST_HOURS, WeatherTimeline

RUN_AT = 1_768_435_200
AIR, DEW, WIND = WeatherVariable.AIR_TEMP_C, WeatherVariable.DEW_POINT_C, WeatherVariable.WIND_SPEED_M_S


def build_positions(*rows):
    return Positions(*np.array(rows, dtype=float).T)


HERE = build_positions((55, 24, np.nan))


def build_run(run_h=0, temps_c=(0,), points=((55, 24, np.nan),), hour_count=61, delay_h=4, **id_fields):
    values = np.full((len(points), len(WeatherVariable), hour_count), np.nan, dtype=np.float32)
    values[:, AIR] = np.array(temps_c)[:, None]
    run_at = RUN_AT + run_h * HOUR
    run_id = replace(WeatherRunId("a", run_at), **id_fields)
    return WeatherRun(run_id, run_at + delay_h * HOUR, run_at, *np.array(points, dtype=np.float32).T, values)


def test_sampling_weights_by_inverse_squared_distance_and_stops_at_100_km():
    run = build_run(temps_c=(0, 10), points=((55, 24, np.nan), (55.3, 24, np.nan)))
    positions = build_positions((55, 24, 0), (55.1, 24, 0), (56.15, 24, 0), (56.25, 24, 0), (np.nan, np.nan, 0))
    assert sample_run(run, positions)[:, AIR, 0] == pytest.approx([0, 2, 10, np.nan, np.nan], abs=0.01, nan_ok=True)


def test_sampling_crosses_the_antimeridian():
    run = build_run(temps_c=(0, 10), points=((65, 179.9, 0), (65, -179.9, 0)))
    assert sample_run(run, build_positions((65, 180, 0)))[0, AIR, 0] == pytest.approx(5, abs=0.01)


def test_the_lapse_rate_needs_both_heights_and_keeps_the_dew_point_below_the_air():
    run = build_run(points=((55, 24, 100),))
    run.values[:, DEW] = -1
    sample = sample_run(run, build_positions((55, 24, 1100), (55, 24, np.nan), (55, 24, 0)))
    assert sample[:, [AIR, DEW], 0] == pytest.approx(np.array([[-6.5, -6.5], [0, -1], [0.65, -0.8]]), abs=1e-4)


def test_a_run_is_invisible_before_it_is_available_and_after_it_is_stale():
    run = build_run()
    timeline = WeatherTimeline([run], HERE)
    for issued_at, expected in [(4 * HOUR - 1, None), (4 * HOUR, run.id), (24 * HOUR, run.id), (24 * HOUR + 1, None)]:
        weather = timeline.get_weather(RUN_AT + issued_at)
        assert weather.runs == (expected,)
        assert np.isnan(weather.values).all() == (expected is None)


def test_older_runs_fill_past_hours_and_missing_variables_and_pass_on_their_label():
    stale, older, newest = build_run(-30, [1]), build_run(-6, [2], simulated=True), build_run(0, [3], hour_count=12)
    older.values[:, WIND] = 7
    point = WeatherTimeline([newest, stale, older], HERE).get_weather(RUN_AT + 10 * HOUR).get_point(0)
    assert point.run == replace(newest.id, simulated=True)
    assert point.start == RUN_AT + (10 - PAST_HOURS) * HOUR
    hours = np.array([-31, -30, -6, 0, 11, 12, 54, 55]) - 10 + PAST_HOURS
    assert point.values[AIR, hours] == pytest.approx([np.nan, 1, 2, 3, 3, 2, 2, np.nan], nan_ok=True)
    assert point.values[WIND, PAST_HOURS] == pytest.approx(7)


@pytest.mark.parametrize("seed", range(5))
def test_the_history_equals_the_timeline_and_ignores_runs_that_arrive_later(seed):
    rng, runs = np.random.default_rng(seed), []
    for index in range(14):
        run_h, hour_count, delay_h = map(int, rng.integers([0, 1, 0], [250, 90, 30]))
        run = build_run(run_h, hour_count=hour_count, delay_h=delay_h, source=str(index), simulated=index == 0)
        run.values[:] = np.where(rng.random(run.values.shape) < 0.3, np.nan, rng.random(run.values.shape))
        runs.append(run)
    issue_times = RUN_AT + rng.integers(-5, 600, 60) * HOUR // 2
    history = build_weather_history(runs, HERE, issue_times)
    assert any(history.runs)
    for index, issued_at in enumerate(issue_times.tolist()):
        expected = WeatherTimeline([run for run in runs if run.available_at <= issued_at], HERE).get_weather(issued_at)
        assert (history.runs[index], history.starts[index]) == (expected.runs[0], expected.start)
        np.testing.assert_array_equal(history.values[index], expected.values[0])
        np.testing.assert_array_equal(WeatherTimeline(runs, HERE).get_weather(issued_at).values, expected.values)


def test_a_history_without_runs_is_empty():
    assert build_weather_history([], HERE, np.array([RUN_AT])).runs == (None,)


def test_the_lattice_keeps_every_station_and_thins_the_roads():
    stations = [Station("a", 55, 24), Station("b", 55.001, 24), Station("c", 0, 0, has_position=False)]
    road = Positions(np.linspace(55, 55.9, 101), np.full(101, 24.0), np.full(101, np.nan))  # 100 km
    points = build_sample_points(stations, road)
    assert points.latitude[:2].tolist() == [55, 55.001]
    assert 20 <= len(points) <= 24
    assert 3 <= len(thin_positions(points, 5)) <= 5
