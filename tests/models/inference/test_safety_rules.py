"""A dangerous road is never CLEAR: physical floors, several road sensors, and implausible readings."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from roadice.models.domain.arrays import DAY, HOUR, MINUTE
from roadice.models.domain.forecast import Event
from roadice.models.domain.readings import Precipitation, Quantity, Readings, SurfaceState, merge_readings
from roadice.models.domain.risk_level import Level
from roadice.models.domain.station import Fault, Station, Structure
from roadice.models.evaluation.forecast_table import ModelPeriod, build_forecast_table
from roadice.models.features.neighbour_features import Neighbourhood
from roadice.models.features.signals import Signal, derive_signals
from roadice.models.inference.fallback import FALLBACK_FORECASTER
from roadice.models.inference.safety_rules import AgencyRule, SafetyPolicy
from roadice.models.inference.station_forecaster import StationForecaster
from roadice.models.quality.checks import clean_readings
from roadice.models.training.data_source import InMemoryLoader, TrainingDataSource
from roadice.models.training.task_runners import SerialRunner

NOW = 1_705_280_400  # 2024-01-15 01:00 UTC, night at STATIONS
STATIONS = [Station(f"S{index}", 55 + 0.1 * (index % 3), 24 + 0.2 * (index // 3), road="A1") for index in range(6)]
WET_NIGHT = {
    Quantity.SURFACE_TEMP_C: -2.0,
    Quantity.AIR_TEMP_C: -1.5,
    Quantity.DEW_POINT_C: -2.0,
    Quantity.SURFACE_STATE: SurfaceState.WET,
}
DRY_NIGHT = {
    Quantity.SURFACE_TEMP_C: -3.0,
    Quantity.AIR_TEMP_C: -2.5,
    Quantity.DEW_POINT_C: -12.0,
    Quantity.SURFACE_STATE: SurfaceState.DRY,
}
WET_BRIDGE = AgencyRule("Wet bridge", "red", Structure.BRIDGE, surface_temp_below_c=0, min_surface_state="wet")
READING_INTERVAL_S = 15 * MINUTE
ROAD_SENSORS = [
    Quantity.SURFACE_TEMP_C,
    Quantity.SURFACE_TEMP_2_C,
    Quantity.SURFACE_TEMP_3_C,
    Quantity.SURFACE_TEMP_4_C,
]


def create_readings(columns, count=12, end=NOW):
    """Return readings 15 minutes apart. The temperatures vary by 0.1 °C, so that none is stuck."""
    readings = Readings.from_columns(end - READING_INTERVAL_S * np.arange(count)[::-1], columns)
    readings.values[:, [*ROAD_SENSORS, Quantity.AIR_TEMP_C, Quantity.DEW_POINT_C]] += 0.1 * (
        np.arange(count)[::-1, None] % 2
    )
    return readings


def issue_forecast(readings, model=None, stations=STATIONS, now=NOW, **policy_fields):
    """Return the first station's forecast. `readings` has an entry for each station that reports."""
    stations, policy = stations[: len(readings)], SafetyPolicy(**policy_fields)
    forecasters = [StationForecaster(*pair, policy=policy) for pair in zip(stations, readings, strict=True)]
    summaries = np.array([forecaster.build_summary(now) for forecaster in forecasters])
    [context] = Neighbourhood(stations).compute_current_context(summaries, now, [0])
    forecasters[0].model = model.create_forecaster(stations[0].id) if model else FALLBACK_FORECASTER
    return forecasters[0].issue_forecast(now, context)


def replace_last_values(readings, columns, count=1):
    result = readings[np.arange(len(readings))]
    for quantity, value in columns.items():
        result.values[-count:, quantity] = value
    return result


@pytest.fixture(
    scope="module",
    params=["fallback", *(pytest.param(name, marks=pytest.mark.slow) for name in ("trained", "zero probability"))],
)
def model(request):
    """No model, a trained model, or that model calibrated to give almost no probability."""
    if request.param == "fallback":
        return None
    trained = request.getfixturevalue("trained")
    if request.param == "trained":
        return trained
    calibration = trained.global_model.calibration
    calibration = calibration._replace(odds_factor=calibration.odds_factor * 1e-6)
    return replace(trained, global_model=replace(trained.global_model, calibration=calibration))


@pytest.mark.parametrize(
    ("columns", "rule"),
    [
        ({Quantity.PRECIP_TYPE: Precipitation.FREEZING_RAIN}, "freezing_precipitation"),
        ({Quantity.PRECIP_TYPE: Precipitation.RAIN}, "rain_on_frozen_road"),
        ({Quantity.PRECIP_TYPE: Precipitation.DRIZZLE}, "rain_on_frozen_road"),
        ({Quantity.PRECIP_MM_H: 1.5}, "rain_on_frozen_road"),
        ({Quantity.PRECIP_TYPE: Precipitation.NONE, Quantity.PRECIP_MM_H: 1.5}, "rain_on_frozen_road"),
        ({Quantity.ICE_FILM_MM: 0.01}, "ice_film"),
        ({Quantity.SNOW_FILM_MM: 2}, "snow_film"),
        ({Quantity.GRIP: 0.35}, "low_grip"),
    ],
)
def test_physical_hazard_is_red_immediately_under_any_model_and_threshold(model, columns, rule):
    forecast = issue_forecast([replace_last_values(create_readings(DRY_NIGHT), columns)], model)
    assert (forecast.rule, forecast.compute_level(NOW), forecast.compute_level(NOW, threshold=0.99)) == (
        rule,
        Level.RED,
        Level.RED,
    )
    if rule != "rain_on_frozen_road" or columns.get(Quantity.PRECIP_TYPE) is Precipitation.RAIN:
        assert forecast.interpolate_probability(Event.SLIPPERY, 120) >= 0.2
    assert (np.diff(forecast.probability) >= 0).all()


def test_rain_on_a_salted_road_above_its_freezing_point_sets_no_floor():
    columns = WET_NIGHT | {Quantity.PRECIP_TYPE: Precipitation.RAIN, Quantity.FREEZING_POINT_C: -8}
    assert issue_forecast([create_readings(columns)]).rule is None


def test_freezing_rain_is_red_without_any_temperature():
    assert (
        issue_forecast([create_readings({Quantity.PRECIP_TYPE: Precipitation.FREEZING_RAIN})]).compute_level(NOW)
        is Level.RED
    )


@pytest.mark.parametrize(("dry_count", "expected"), [(4, Level.RED), (5, Level.CLEAR)])
def test_freezing_rain_floor_persists_for_an_hour(dry_count, expected):
    readings = create_readings(DRY_NIGHT | {Quantity.PRECIP_TYPE: Precipitation.FREEZING_RAIN})
    readings = replace_last_values(readings, {Quantity.PRECIP_TYPE: Precipitation.NONE}, dry_count)
    assert issue_forecast([readings]).min_level is expected


@pytest.mark.parametrize("missing_count", [1, 3, 12])
def test_unknown_state_on_a_frozen_road_is_never_clear(model, missing_count):
    readings = replace_last_values(create_readings(DRY_NIGHT), {Quantity.SURFACE_STATE: np.nan}, missing_count)
    forecast = issue_forecast([readings], model)
    assert forecast.rule == "unknown_state"
    assert forecast.compute_level(NOW) is not Level.CLEAR


def test_state_that_is_reported_less_often_than_the_temperature_is_not_unknown():
    readings = create_readings(DRY_NIGHT)
    readings.values[1::2, Quantity.SURFACE_STATE] = np.nan
    assert issue_forecast([readings]).rule is None


@pytest.mark.parametrize(
    ("structure", "columns", "expected"),
    [
        (Structure.BRIDGE, WET_NIGHT, "Wet bridge"),
        (Structure.BRIDGE, WET_NIGHT | {Quantity.SURFACE_STATE: np.nan}, "Wet bridge"),  # damp by its dew point
        (Structure.BRIDGE, WET_NIGHT | {Quantity.SURFACE_TEMP_C: 0.5}, None),
        (Structure.BRIDGE, DRY_NIGHT, None),
        (Structure.ROAD, WET_NIGHT, None),
    ],
)
def test_agency_rule_gives_the_same_floor_in_serving_and_backtests(structure, columns, expected):
    station, readings = replace(STATIONS[0], structure=structure), create_readings(columns)
    policy = SafetyPolicy(rules=(replace(WET_BRIDGE, roads=(" a1",)),))
    forecast = issue_forecast([readings], stations=[station], rules=policy.rules)
    data_source = TrainingDataSource([station], InMemoryLoader({station.id: readings}), policy=policy)
    table = build_forecast_table(data_source, np.array([NOW]), [ModelPeriod(NOW, None)], SerialRunner())
    assert (forecast.rule, forecast.min_level) == (expected, Level.RED if expected else Level.CLEAR)
    assert set(table.rule.fillna("")) == {expected or ""}
    assert set(table.min_level) == {forecast.min_level.name.lower()}


def test_each_road_sensor_is_carried_forward_separately(model):
    icy = create_readings({Quantity.SURFACE_TEMP_C: -0.8, Quantity.SURFACE_STATE: SurfaceState.ICE}, end=NOW - 30)
    dry = create_readings({Quantity.SURFACE_TEMP_2_C: 2.2, Quantity.SURFACE_STATE_2: SurfaceState.DRY})
    forecast = issue_forecast([merge_readings([icy, dry])], model)
    assert (forecast.compute_level(NOW), forecast.surface_now_c) == (Level.RED, -0.8)
    assert forecast.conditions.surface_state is SurfaceState.ICE
    ice_labels = derive_signals(clean_readings(merge_readings([icy, dry]))).values[Signal.ICE, 1:]
    assert ice_labels.all()


@pytest.mark.parametrize("duration_h", [0.25, 2, 30])
@pytest.mark.parametrize("neighbour_count", [0, 5])
def test_road_temperature_of_45_degrees_on_a_frosty_night_is_rejected(model, duration_h, neighbour_count):
    readings = create_readings(WET_NIGHT, 200)
    readings.values[-int(4 * duration_h) :, Quantity.SURFACE_TEMP_C] += 47
    forecast = issue_forecast([readings, *[create_readings(WET_NIGHT)] * neighbour_count], model)
    assert forecast.estimated == (duration_h > 1)  # until then, the last good value is carried forward
    assert forecast.surface_now_c < 1
    assert dict(forecast.sensors_out).keys() == {Quantity.SURFACE_TEMP_C}


@pytest.mark.parametrize(("has_air_sensor", "error_c"), [(True, 10), (False, 47), (False, -25)])
def test_neighbour_check_rejects_a_road_temperature_from_the_first_reading(has_air_sensor, error_c):
    columns = (
        WET_NIGHT | {Quantity.SURFACE_TEMP_C: -2 + error_c} | ({} if has_air_sensor else {Quantity.AIR_TEMP_C: np.nan})
    )
    forecast = issue_forecast([create_readings(columns, 1), *[create_readings(WET_NIGHT)] * 5])
    assert forecast.sensors_out == ((Quantity.SURFACE_TEMP_C, Fault.NEIGHBOURS),)
    assert forecast.conditions.surface_temp_c is None
    assert forecast.compute_level(NOW) is (Level.RED if has_air_sensor else Level.UNKNOWN)


def test_summit_above_an_inversion_is_accepted():
    summit = create_readings({Quantity.SURFACE_TEMP_C: 9.0, Quantity.AIR_TEMP_C: 11.0})
    assert issue_forecast([summit, *[create_readings(WET_NIGHT)] * 5]).sensors_out == ()


@pytest.mark.parametrize(("stale_after_min", "is_stale"), [(90, True), (180, False)])
def test_stale_after_min_applies_above_its_default(stale_after_min, is_stale):
    now = NOW + 150 * MINUTE
    forecast = issue_forecast([create_readings(WET_NIGHT)], now=now, stale_after_min=stale_after_min)
    assert (forecast.compute_level(now, stale_after_min=stale_after_min) is Level.UNKNOWN) == is_stale


@pytest.mark.slow
@settings(max_examples=60)
@given(
    st.integers(0, 5),
    st.integers(0, 4 * 24),
    st.sampled_from(["freezing rain", "ice", "cold sensor"]),
    st.floats(0.1, 30),
    st.sampled_from([1, 8, 200]),
    st.sampled_from([0.02, 0.05, 0.2, 0.5]),
)
def test_more_dangerous_evidence_never_lowers_a_level(
    simulated_network, model, index, age_h, change, cooling_c, count, threshold
):
    now = simulated_network.start_time - age_h * HOUR
    stations = [*simulated_network.stations[index:], *simulated_network.stations[:index]]
    readings = [simulated_network.readings[station.id].select_time_range(now - 2 * DAY, now) for station in stations]
    assume(not np.isnan(readings[0].values[-1, Quantity.SURFACE_TEMP_C]))
    if change == "cold sensor":
        columns = {Quantity.SURFACE_TEMP_3_C: readings[0].values[-count:, Quantity.SURFACE_TEMP_C] - cooling_c}
    elif change == "ice":
        columns = {Quantity.SURFACE_STATE_2: SurfaceState.ICE}
    else:
        columns = {Quantity.PRECIP_TYPE: Precipitation.FREEZING_RAIN}
    before = issue_forecast(readings, model, stations, now)
    after = issue_forecast([replace_last_values(readings[0], columns, count), *readings[1:]], model, stations, now)
    assert after.compute_level(now, threshold) >= before.compute_level(now, threshold)


@pytest.mark.slow
@settings(max_examples=80)
@given(
    st.integers(2, 6),
    st.booleans(),
    st.sampled_from([Quantity.SURFACE_TEMP_C, Quantity.SURFACE_TEMP_C, Quantity.AIR_TEMP_C, *Quantity]),
    st.one_of(st.integers(-60, 80), st.floats(-1e4, 1e4)),
    st.sampled_from([1, 6, 40]),
)
def test_no_single_faulty_sensor_turns_another_stations_red_into_clear(
    model, station_count, has_road_sensor, quantity, value, count
):
    readings = create_readings(WET_NIGHT | ({} if has_road_sensor else {Quantity.SURFACE_TEMP_C: np.nan}), 40)
    healthy = create_readings(WET_NIGHT, 40)
    jitter_c = 0.1 * (np.arange(count) % 2) * (quantity in ROAD_SENSORS)
    faulty = replace_last_values(healthy, {quantity: value + jitter_c}, count)
    before = issue_forecast([readings, *[healthy] * (station_count - 1)], model)
    after = issue_forecast([readings, faulty, *[healthy] * (station_count - 2)], model)
    # The highest threshold, up to the default, at which the level is RED.
    threshold = min(0.2, 0.999 * before.interpolate_probability(Event.SLIPPERY, 120))
    assert before.compute_level(NOW, threshold) is Level.RED
    assert after.compute_level(NOW, threshold) is not Level.CLEAR
    assert after.surface_now_c < before.surface_now_c + 1
