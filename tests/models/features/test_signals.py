import numpy as np
import pytest

from roadice.models.domain.arrays import FORWARD_FILL_LIMIT_S, MINUTE
from roadice.models.domain.readings import Precipitation, Quantity, Readings, SurfaceState
from roadice.models.features.signals import Signal, derive_signals
from roadice.models.quality.checks import clean_readings

START_TIME = 1_700_000_000


def create_signals(minutes, columns):
    return derive_signals(clean_readings(Readings.from_columns(START_TIME + MINUTE * np.array(minutes), columns)))


def test_missing_dew_point_is_computed_from_humidity():
    signals = create_signals([0], {Quantity.AIR_TEMP_C: [20], Quantity.HUMIDITY_PCT: [50]})
    assert signals.values[Signal.DEW, 1] == pytest.approx(9.26, abs=0.02)


def test_worst_healthy_road_sensor_represents_the_station():
    columns = {
        Quantity.SURFACE_TEMP_C: [2],
        Quantity.SURFACE_TEMP_2_C: [-1],
        Quantity.SURFACE_TEMP_3_C: [-99],
        Quantity.SURFACE_STATE: [SurfaceState.DRY],
        Quantity.SURFACE_STATE_2: [SurfaceState.FROST],
    }
    assert create_signals([0], columns).values[[Signal.SURFACE, Signal.ICE, Signal.DRY], 1].tolist() == [-1, 1, 0]


def test_missing_state_is_not_dry_and_possible_ice_is_not_ice():
    signals = create_signals([0, 15], {Quantity.SURFACE_STATE: [np.nan, SurfaceState.POSSIBLE_ICE]})
    np.testing.assert_array_equal(signals.values[[Signal.DRY, Signal.ICE], 1:], [[np.nan, 0], [np.nan, 0]])


def test_ice_by_rule_needs_water_and_a_road_below_its_freezing_point():
    none, rain = Precipitation.NONE, Precipitation.RAIN
    columns = {
        Quantity.SURFACE_TEMP_C: [-1, 1, -1, -2, -1.5, -3],
        Quantity.PRECIP_TYPE: [none, rain, none, none, none, none],
        Quantity.FREEZING_POINT_C: [np.nan, np.nan, np.nan, -6, np.nan, np.nan],
        Quantity.DEW_POINT_C: [-5, -4, -5, -6, -5, -2.5],
    }
    signals = create_signals([0, 60, 120, 180, 300, 360], columns)
    assert signals.values[Signal.ICE_BY_RULE, 1:].tolist() == [0, 0, 1, 0, 0, 1]


def test_last_value_skips_missing_rows_until_the_forward_fill_limit():
    signals = create_signals([0, 30], {Quantity.SURFACE_TEMP_C: [2, np.nan], Quantity.AIR_TEMP_C: [1, 0]})
    timestamps = START_TIME + np.array([-1, 0, FORWARD_FILL_LIMIT_S, FORWARD_FILL_LIMIT_S + 1])
    np.testing.assert_array_equal(signals.get_last_values(Signal.SURFACE, timestamps), [np.nan, 2, 2, np.nan])


@pytest.mark.parametrize("interval_min", [1, 5, 12])
def test_changes_do_not_depend_on_the_reporting_interval(interval_min):
    minutes = np.arange(0, 61, interval_min)
    columns = {
        Quantity.GRIP: 0.8 - minutes / 200,
        Quantity.SURFACE_STATE: np.where(minutes < 60, SurfaceState.WET, SurfaceState.ICE),
    }
    grip_change, state_change = create_signals(minutes, columns).values[[Signal.GRIP_CHANGE, Signal.STATE_CHANGE], 1:]
    assert np.isnan(grip_change[minutes < 12]).all()
    assert grip_change[minutes >= 12] == pytest.approx(0.068, abs=0.009)
    assert state_change[-2:].tolist() == [0, 1]


def test_change_across_a_gap_is_unknown():
    signals = create_signals([0, 60, 180], {Quantity.GRIP: [0.8, 0.5, 0.8]})
    np.testing.assert_allclose(signals.values[Signal.GRIP_CHANGE, 1:], [np.nan, 0.3, np.nan], atol=1e-6)
