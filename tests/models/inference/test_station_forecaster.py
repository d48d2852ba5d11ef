from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from roadice.models.domain.arrays import DAY, HOUR
from roadice.models.domain.forecast import QUANTILES, Basis, Event, Forecast
from roadice.models.domain.horizon import DEFAULT_HORIZON, TRAJECTORY_LEADS_H
from roadice.models.domain.readings import Quantity, Readings, SurfaceState
from roadice.models.domain.risk_level import LEVEL_WINDOW_INDEX, Level
from roadice.models.domain.station import Fault, Outage, Structure
from roadice.models.features.neighbour_features import CONTEXT_SIZE
from roadice.models.inference.fallback import FALLBACK_FORECASTER
from roadice.models.inference.safety_rules import AgencyRule, SafetyPolicy
from roadice.models.inference.station_forecaster import READING_HISTORY_S, StationForecaster, issue_forecasts
from roadice.models.physics.site import SitePhysics
from tests.support.outlook import HOURS, ISSUED_AT, build_weather

pytestmark = pytest.mark.slow

NO_NEIGHBOURS = np.full(CONTEXT_SIZE, np.nan, dtype=np.float32)
SURFACE_TEMP = Quantity.SURFACE_TEMP_C
MEDIAN, UPPER_QUANTILE = QUANTILES.index(0.5), QUANTILES.index(0.9)


@pytest.fixture(scope="module")
def now(simulated_network):
    return simulated_network.start_time


@pytest.fixture(scope="module")
def all_readings(simulated_network):
    return simulated_network.readings[simulated_network.stations[0].id]


@pytest.fixture(scope="module")
def history(all_readings, now):
    return all_readings.select_time_range(now - READING_HISTORY_S, now)


@pytest.fixture(scope="module")
def create_station(simulated_network, trained):
    """Return a factory of StationForecaster instances for the network's first station."""
    station = simulated_network.stations[0]

    def create_station_forecaster(readings, outages=(), forecasts=(), is_trained=True):
        forecaster = StationForecaster(station, readings, outages, forecasts)
        forecaster.model = trained.create_forecaster(station.id) if is_trained else FALLBACK_FORECASTER
        return forecaster

    return create_station_forecaster


def copy_readings(readings):
    return readings[np.arange(len(readings))]


@settings(max_examples=15)
@given(seed=st.integers(0, 10_000))
def test_late_repeated_and_shuffled_readings_give_the_same_forecast(create_station, history, now, seed):
    rng, row_count = np.random.default_rng(seed), 200
    readings = copy_readings(history[-row_count:])
    readings.values[20:70, SURFACE_TEMP] = 4.2  # a stuck sensor
    readings.values[rng.integers(row_count, size=4), SURFACE_TEMP] += 20  # spikes
    expected, actual = create_station(readings), create_station(Readings.from_columns())
    for rows in np.array_split(rng.permutation(np.r_[:row_count, rng.integers(row_count, size=30)]), 40):
        actual.add_readings(readings[rows])
        actual.build_summary(now)
    assert actual.cleaned.raw == expected.cleaned.raw == readings
    np.testing.assert_array_equal(actual.cleaned.flags, expected.cleaned.flags)
    assert (
        actual.issue_forecast(now, NO_NEIGHBOURS).to_bytes() == expected.issue_forecast(now, NO_NEIGHBOURS).to_bytes()
    )


@pytest.fixture
def two_day_run(create_station, all_readings, now):
    """Return a station that has forecast every half hour for two days, and its stored hourly forecasts."""
    start = now - 2 * DAY
    station, stored = create_station(all_readings.select_time_range(start - READING_HISTORY_S, start)), []
    for issued_at in range(start, now + 1, HOUR // 2):
        station.add_readings(all_readings.select_time_range(issued_at - HOUR, issued_at))
        forecast = station.issue_forecast(issued_at, NO_NEIGHBOURS)
        if station.forecast_history.contains_forecast(forecast):
            stored.append(Forecast.from_bytes(forecast.to_bytes()))
    return station, stored


def test_rebuilt_station_gives_the_same_forecast_and_scorecard(two_day_run, create_station, history, now):
    live, stored = two_day_run
    rebuilt = create_station(history, forecasts=stored)
    assert [forecast.issued_at for forecast in stored] == list(range(now - 2 * DAY, now + 1, HOUR))
    assert stored[-1].correction[0].any()
    assert rebuilt.issue_forecast(now, NO_NEIGHBOURS).to_bytes() == stored[-1].to_bytes()
    assert rebuilt.compute_scorecard(now).to_json() == live.compute_scorecard(now).to_json()


def test_scorecard_counts_the_verified_forecasts(two_day_run, now):
    station, stored = two_day_run
    scorecard = station.compute_scorecard(now)
    assert scorecard.case_count.tolist() == [len(stored) - lead_h for lead_h in (1, 2, 3, 6, 12)]
    assert (scorecard.mae_c < scorecard.persistence_mae_c).all()


@pytest.mark.parametrize("is_trained", [True, False])
@given(
    missing=st.sets(st.sampled_from(list(Quantity))),
    row_count=st.sampled_from([1, 5, 100, 700]),
    dropped_count=st.integers(1, 91),
)
def test_forecast_is_consistent_or_unknown_for_any_sensors_and_history(
    create_station, history, is_trained, missing, row_count, dropped_count
):
    readings = copy_readings(history[:-dropped_count][-row_count:])
    readings.values[:, list(missing)] = np.nan
    issued_at = int(readings.times[-1])
    forecast = create_station(readings, is_trained=is_trained).issue_forecast(issued_at, NO_NEIGHBOURS)
    assert forecast.basis is (Basis.OWN if is_trained else Basis.FALLBACK)
    if {SURFACE_TEMP, Quantity.AIR_TEMP_C} <= missing:
        is_slippery = (forecast.conditions.surface_state or 0) >= SurfaceState.SLUSH
        assert forecast.compute_level(issued_at) is (Level.RED if is_slippery else Level.UNKNOWN)
        return
    assert forecast.estimated == (SURFACE_TEMP in missing)
    assert (np.diff(forecast.surface_temp_c, axis=0) > 0).all()
    assert ((forecast.probability >= 0) & (forecast.probability <= 1)).all()
    assert (np.diff(forecast.probability) >= 0).all()
    assert (forecast.probability[Event.ICE] <= forecast.probability[Event.SLIPPERY]).all()
    for quantile, temps_c in zip(QUANTILES, forecast.surface_temp_c, strict=True):
        assert (forecast.probability[Event.FREEZE, temps_c < -0.01] >= quantile).all()


def test_station_without_readings_is_unknown(create_station, now):
    forecast = create_station(Readings.from_columns()).issue_forecast(now, NO_NEIGHBOURS)
    assert forecast.compute_level(now) is Level.UNKNOWN


def test_station_with_stale_readings_is_unknown(create_station, history, now):
    forecast = create_station(history).issue_forecast(now + 2 * HOUR, NO_NEIGHBOURS)
    assert forecast.compute_level(now + 2 * HOUR) is Level.UNKNOWN
    assert np.isnan(forecast.probability).all()
    assert forecast.observed_at == history.times[-1]


def test_future_reading_does_not_make_a_station_fresh(create_station, history, now):
    station, issued_at = create_station(history), now + 3 * HOUR
    station.add_readings(Readings.from_columns([issued_at + DAY], {SURFACE_TEMP: [9]}))
    assert station.issue_forecast(issued_at, NO_NEIGHBOURS).compute_level(issued_at) is Level.UNKNOWN


def test_muted_road_sensor_is_replaced_by_an_estimate_with_a_wider_interval(create_station, history, now):
    outages = [Outage(SURFACE_TEMP, Fault.MUTED, now - 4 * HOUR)]
    measured = create_station(history).issue_forecast(now, NO_NEIGHBOURS)
    estimated = create_station(history, outages).issue_forecast(now, NO_NEIGHBOURS)
    assert estimated.estimated
    assert estimated.sensors_out == ((SURFACE_TEMP, Fault.MUTED),)
    assert estimated.surface_now_c == pytest.approx(measured.surface_now_c, abs=2.5)
    assert np.ptp(estimated.surface_temp_c[:, 0]) > np.ptp(measured.surface_temp_c[:, 0])


def test_values_of_a_muted_road_sensor_have_no_effect(create_station, history, now):
    outages, biased = [Outage(SURFACE_TEMP, Fault.MUTED, now - 4 * HOUR)], copy_readings(history)
    biased.values[-4:, SURFACE_TEMP] += 3
    expected = create_station(history, outages).issue_forecast(now, NO_NEIGHBOURS)
    assert create_station(biased, outages).issue_forecast(now, NO_NEIGHBOURS).to_bytes() == expected.to_bytes()


def test_calibration_cannot_lower_freeze_probability_below_the_interval(create_station, history, trained, now):
    issued_at, model = now - 3 * HOUR, trained.global_model
    is_median_output = np.arange(model.temperature.output_bias.shape[-1]) < len(TRAJECTORY_LEADS_H)
    temperature = model.temperature._replace(output_bias=model.temperature.output_bias - 9 * is_median_output)
    calibration = model.calibration._replace(odds_factor=model.calibration.odds_factor / 1000)
    station = create_station(history.select_time_range(0, issued_at))
    station.model = replace(
        station.model, global_model=replace(model, temperature=temperature, calibration=calibration, training_days=100)
    )
    forecast = station.issue_forecast(issued_at, NO_NEIGHBOURS)
    assert forecast.surface_now_c > 0 > forecast.surface_temp_c[UPPER_QUANTILE, LEVEL_WINDOW_INDEX]
    assert 0.9 <= forecast.probability[Event.FREEZE, LEVEL_WINDOW_INDEX] < 1


def test_spike_is_flagged_and_has_little_effect(create_station, history, now):
    spiked, one_hour = copy_readings(history), DEFAULT_HORIZON.get_index(60)
    spiked.values[-1, SURFACE_TEMP] += 15
    expected, actual = (create_station(readings).issue_forecast(now, NO_NEIGHBOURS) for readings in (history, spiked))
    assert actual.sensors_out == ((SURFACE_TEMP, Fault.SPIKE),)
    assert actual.surface_temp_c[MEDIAN, one_hour] == pytest.approx(expected.surface_temp_c[MEDIAN, one_hour], abs=0.5)


@pytest.mark.parametrize(
    ("surface_temp_c", "state", "expected_levels"),
    [
        (-2, SurfaceState.WET, {Level.RED}),
        (2, SurfaceState.WET, {Level.ORANGE, Level.YELLOW}),
        (-2, np.nan, {Level.RED, Level.ORANGE}),
        (12, SurfaceState.WET, {Level.CLEAR}),
        (-5, SurfaceState.DRY, {Level.CLEAR}),
        (3, SurfaceState.SNOW, {Level.RED}),
    ],
)
def test_default_fallback_forecasts_from_one_reading(simulated_network, now, surface_temp_c, state, expected_levels):
    readings = Readings.from_columns([now], {SURFACE_TEMP: [surface_temp_c], Quantity.SURFACE_STATE: [state]})
    forecast = StationForecaster(simulated_network.stations[0], readings).issue_forecast(now, NO_NEIGHBOURS)
    assert forecast.compute_level(now) in expected_levels
    assert (forecast.basis, forecast.model_version, forecast.ice_derived) == (Basis.FALLBACK, 0, True)


@pytest.mark.parametrize("is_trained", [True, False])
def test_low_grip_on_a_cold_road_is_red_without_a_state_sensor(create_station, now, is_trained):
    readings = Readings.from_columns([now], {SURFACE_TEMP: [1.5], Quantity.GRIP: [0.35]})
    forecast = create_station(readings, is_trained=is_trained).issue_forecast(now, NO_NEIGHBOURS)
    assert forecast.compute_level(now, threshold=0.8) is Level.RED


@pytest.mark.parametrize("copy_count", [1, 4])  # the second integrates its heat balances as arrays
def test_batch_equals_single_forecasts(simulated_network, trained, now, copy_count):
    """The stations differ in model, structure, agency rule, weather, and the number of road sensors."""
    policy = SafetyPolicy(rules=(AgencyRule("watch", "orange", stations=("s3",), air_temp_below_c=50),))
    rng, forecasters, weathers = np.random.default_rng(0), [], []
    for index in range(24):
        source = simulated_network.stations[index % len(simulated_network.stations)]
        readings = copy_readings(simulated_network.readings[source.id].select_time_range(now - 4 * DAY, now))
        if index == 5:
            readings.values[:, Quantity.SURFACE_TEMP_2_C] = readings.values[:, SURFACE_TEMP] - 1.5
        if index in (6, 7):
            readings.values[:, SURFACE_TEMP] = np.nan
        structure = Structure.BRIDGE if index in (8, 9) else Structure.ROAD
        station = replace(source, id=f"s{index}", latitude=source.latitude + index / 4, structure=structure)
        forecaster = StationForecaster(station, readings[: 0 if index == 10 else None], policy=policy)
        if index not in (11, 12):
            model = trained.create_forecaster(source.id)
            site = replace(model.site, physics=SitePhysics(*rng.uniform(0.7, 1, 3)), interval_factor=rng.uniform(1, 2))
            forecaster.model = replace(model, site=site)
        air_temp_c = np.where((20 if index == 13 else 99) > HOURS, rng.normal(0, 3, len(HOURS)), np.nan)
        weather = build_weather(air_temp_c=air_temp_c, precipitation_mm_h=index % 2 / 5)
        weathers.append(
            None if index in (14, 15) else replace(weather, start=weather.start + (now - ISSUED_AT) // HOUR * HOUR)
        )
        forecasters.append(forecaster)
    expected = [
        forecaster.issue_forecast(now, NO_NEIGHBOURS, weather)
        for forecaster, weather in zip(forecasters, weathers, strict=True)
    ]
    assert {forecast.horizon.end_min // 60 for forecast in expected} >= {12, 48}
    assert [forecast.station_id for forecast in expected if forecast.rule == "watch"] == ["s3"]

    contexts = [NO_NEIGHBOURS] * len(forecasters) * copy_count
    batch = issue_forecasts(forecasters * copy_count, now, contexts, weathers * copy_count)
    for actual, single in zip(batch, expected * copy_count, strict=True):
        for name, value in (vars(single) | vars(single.hourly)).items():
            actual_value = (vars(actual) | vars(actual.hourly))[name]
            if isinstance(value, np.ndarray | float) or name == "raw_probability":
                np.testing.assert_allclose(actual_value, value, atol=2e-4, err_msg=name)
            elif name != "hourly":
                assert actual_value == value, name
        np.testing.assert_allclose(actual.probability, single.probability, atol=2e-4)
