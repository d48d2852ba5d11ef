"""The learnt effect of the regional wind on a sunlit road."""

from dataclasses import replace

import numpy as np
import pytest

from roadice.models.domain.arrays import HOUR
from roadice.models.domain.horizon import DEFAULT_HORIZON
from roadice.models.domain.serialization import pack_tensors, unpack_tensors
from roadice.models.features.neighbour_features import CONTEXT_SIZE, RADIAL_COLUMNS
from roadice.models.features.neighbour_summary import SummaryField
from roadice.models.inference.fallback import FallbackForecaster
from roadice.models.inference.model import Model
from roadice.models.inference.station_forecaster import StationForecaster
from roadice.models.outlook.outlook_model import OutlookModel
from roadice.models.outlook.physical_forecast import PhysicalForecast, Series
from roadice.models.training.outlook.wind_fitting import measure_wind_evidence, solve_wind_sun_gain
from tests.contracts.comparison import RELEASE_DIRECTORY
from tests.support.outlook import ISSUED_AT, STATION, build_readings, build_weather, get_hourly_temps_c

GAIN = -0.006


def fit_gain(true_gain, case_count, max_sunshine_w_m2):
    """Fit to errors that also have a bias in the sunshine, a night-time effect of the wind, noise and gaps."""
    rng, hourly = np.random.default_rng(0), np.zeros((len(Series), case_count, 12), np.float32)
    sunshine = hourly[Series.SUNSHINE_W_M2] = rng.uniform(-1, 1, hourly.shape[1:]).clip(0) * max_sunshine_w_m2
    wind_excess = rng.normal(0.1, 0.4, (case_count, 1))
    observed_c = (true_gain * wind_excess + 0.003) * sunshine + 0.8 * wind_excess + rng.normal(0, 1, sunshine.shape)
    observed_c[::7, 3:] = np.nan
    physical = PhysicalForecast(DEFAULT_HORIZON, False, None, None, None, hourly, None, None)
    return solve_wind_sun_gain(measure_wind_evidence(physical, wind_excess, observed_c))


@pytest.mark.parametrize("true_gain", [GAIN, 0, -GAIN])
def test_fit_recovers_a_gain_of_either_sign(true_gain):
    assert fit_gain(true_gain, 5000, 400) == pytest.approx(true_gain, abs=5e-4)


@pytest.mark.parametrize(("case_count", "max_sunshine_w_m2"), [(5000, 0), (10, 400), (1000, 30)])
def test_little_sunshine_gives_little_gain(case_count, max_sunshine_w_m2):
    assert abs(fit_gain(GAIN, case_count, max_sunshine_w_m2)) < abs(GAIN) / 5


def forecast_morning_c(gain, wind_m_s, weather=None):
    """Return the hourly temperatures from 04:00 UTC, two and a half hours before sunrise."""
    forecaster, context = StationForecaster(STATION, build_readings(-1)), np.full(CONTEXT_SIZE, np.nan, np.float32)
    forecaster.model = FallbackForecaster(outlook_model=OutlookModel(wind_sun_gain=gain))
    context[RADIAL_COLUMNS].reshape(-1, len(SummaryField))[:, SummaryField.WIND] = wind_m_s
    return get_hourly_temps_c(forecaster.issue_forecast(ISSUED_AT - 10 * HOUR, context, weather))


def test_wind_changes_only_the_sunlit_hours():
    change_c = forecast_morning_c(GAIN, 8) - forecast_morning_c(0, 8)
    assert change_c[:2] == pytest.approx(0, abs=1e-4)
    assert -1.5 < change_c[6] < -0.3


@pytest.mark.parametrize(("wind_m_s", "weather"), [(np.nan, None), (8, build_weather(air_temp_c=-3))])
def test_gain_has_no_effect_without_a_measured_wind_or_with_a_run(wind_m_s, weather):
    np.testing.assert_array_equal(forecast_morning_c(GAIN, wind_m_s, weather), forecast_morning_c(0, wind_m_s, weather))


def test_file_keeps_the_gain_and_refuses_an_impossible_one():
    released = Model.from_bytes((RELEASE_DIRECTORY / "model.safetensors").read_bytes())
    data = replace(
        released, global_model=replace(released.global_model, outlook=OutlookModel(wind_sun_gain=GAIN))
    ).to_bytes()
    assert Model.from_bytes(data).global_model.outlook.wind_sun_gain == GAIN
    header, tensors = unpack_tensors(data)
    with pytest.raises(ValueError, match=r"wind_sun_gain=3\.0"):
        Model.from_bytes(pack_tensors(header | {"wind_sun_gain": 3}, tensors))
