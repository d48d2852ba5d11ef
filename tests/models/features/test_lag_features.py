import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from roadice.models.domain.arrays import HOUR, MINUTE
from roadice.models.domain.readings import Quantity, Readings
from roadice.models.features.lag_features import LAGS_S, compute_lag_features
from roadice.models.features.signals import Signal, derive_signals
from roadice.models.quality.checks import clean_readings

START_TIME = 1_700_000_000
RANDOM_ROW_COUNT = 200


def create_readings(minutes, columns):
    return Readings.from_columns(START_TIME + MINUTE * np.array(minutes), columns)


def compute_features(readings, timestamps):
    return compute_lag_features(derive_signals(clean_readings(readings)), timestamps)


@pytest.mark.parametrize("step_min", [1, 10, 15, 60])
def test_lags_of_a_linear_trend_do_not_depend_on_the_reading_interval(step_min):
    cooling_c_per_h = 0.5
    minutes = np.arange(0, 26 * 60 + 1, step_min)
    readings = create_readings(minutes, {Quantity.SURFACE_TEMP_C: 9 - cooling_c_per_h * minutes / 60})
    features = compute_features(readings, readings.times[-1:] + 30)
    np.testing.assert_allclose(features.lag_differences[0, Signal.SURFACE], cooling_c_per_h * LAGS_S / HOUR, atol=1e-4)


@pytest.fixture
def features_after_gap():
    """The features 1 and 2 hours after a road sensor's last value, which follows a gap of 10 hours."""
    columns = {Quantity.SURFACE_TEMP_C: [5, 1, np.nan, np.nan], Quantity.AIR_TEMP_C: [3, 2, 1, 0]}
    readings = create_readings([0, 600, 660, 720], columns)
    return compute_features(readings, readings.times[-2:])


def test_current_value_is_forward_filled_for_one_hour(features_after_gap):
    np.testing.assert_array_equal(features_after_gap.current_values[:, Signal.SURFACE], [1, np.nan])


def test_long_gap_is_not_interpolated(features_after_gap):
    assert np.isnan(features_after_gap.lag_differences[0, Signal.SURFACE]).all()


@given(st.integers(0, 10_000), st.integers(0, RANDOM_ROW_COUNT - 1))
def test_later_readings_do_not_change_features(seed, last_row):
    rng = np.random.default_rng(seed)
    minutes = np.cumsum(rng.choice([1, 15, 15, 60, 400], RANDOM_ROW_COUNT))
    quantities = [Quantity.SURFACE_TEMP_C, Quantity.AIR_TEMP_C, Quantity.DEW_POINT_C]
    values = rng.normal(size=(len(quantities), RANDOM_ROW_COUNT)).cumsum(axis=1)
    values[rng.random(values.shape) < 0.3] = np.nan
    readings = create_readings(minutes, dict(zip(quantities, values, strict=True)))
    timestamps = readings.times[[last_row]] + 30
    expected = compute_features(readings[: last_row + 1], timestamps)
    np.testing.assert_equal(vars(compute_features(readings, timestamps)), vars(expected))
