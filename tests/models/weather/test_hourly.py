import numpy as np
import pytest

from roadice.models.domain.weather import WeatherVariable as Variable
from roadice.models.weather.hourly import build_hourly_run
from roadice.models.weather.raw_run import Parameter, merge_raw_runs
from tests.support.weather import build_raw_run

NAN = np.nan
TEMPS_C = {0: 0, 6: 0, 12: 0}


def get_series(variable, temps_c=TEMPS_C, **options):
    return build_hourly_run(build_raw_run(temps_c, **options)).values[0, variable]


def test_steps_of_up_to_six_hours_are_interpolated_and_longer_gaps_stay_missing():
    expected = [0, 1, 2, 3, *[NAN] * 6, 9]
    assert get_series(Variable.AIR_TEMP_C, {0: 0, 1: NAN, 3: 3, 10: 9}) == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize(
    "totals_mm",
    [
        {(0, 3): 3, (0, 6): 9, (0, 9): 9, (0, 12): 21},
        {(0, 3): 3, (0, 6): 9, (6, 9): 0, (6, 12): 12},
        {(0, 3): 3, (0, 6): 9, (0, 9): 9, (6, 9): 0, (6, 12): 12, (0, 12): 21},
    ],
    ids=["running", "buckets", "mixed"],
)
def test_totals_become_hourly_rates(totals_mm):
    fields = {(Parameter.PRECIP_MM_H, *period): total / (period[1] - period[0]) for period, total in totals_mm.items()}
    expected = [NAN, 1, 1, 1, 2, 2, 2, 0, 0, 0, 4, 4, 4]
    assert get_series(Variable.PRECIPITATION_MM_H, fields=fields) == pytest.approx(expected, nan_ok=True)


def test_quarter_hours_are_averaged():
    fields = {(Parameter.PRECIP_MM_H, quarter / 4, (quarter + 1) / 4): quarter for quarter in range(4)}
    assert get_series(Variable.PRECIPITATION_MM_H, fields=fields)[1] == pytest.approx(1.5)


def test_mean_sunshine_keeps_its_total_and_follows_the_sun():
    shortwave = get_series(Variable.SHORTWAVE_W_M2, fields={(Parameter.SHORTWAVE_W_M2, 0, 6): 100})[1:7]
    assert shortwave.mean() == pytest.approx(100)
    assert shortwave[:2].max() < 1  # the sun rises after 08:00 UTC
    assert shortwave.argmax() == 5


def test_variables_are_derived_from_their_alternatives():
    values = {Parameter.HUMIDITY_PCT: 50, Parameter.WIND_U_MS: 3, Parameter.WIND_V_MS: -4, Parameter.SNOW_FLAG: 1}
    values |= {Parameter.RAIN_FLAG: 1, Parameter.CONVECTIVE_PRECIP_MM_H: 1, Parameter.LARGE_SCALE_PRECIP_MM_H: 2}
    run = build_hourly_run(build_raw_run({0: 20}, fields={(name, 0, 0): value for name, value in values.items()}))
    assert run.values[0, :, 0] == pytest.approx([20, 9.26, 5, NAN, 3, 0.5, NAN, NAN], abs=0.01, nan_ok=True)


def test_a_run_without_air_temperature_is_unusable():
    assert build_hourly_run(build_raw_run({}, fields={(Parameter.PRECIP_MM_H, 0, 1): 1})) is None


def test_merging_unites_points_prefers_later_values_and_is_available_last():
    first, other = build_raw_run({0: 1, 1: 2}, available_at=20), build_raw_run({0: 7}, point=(60, 0))
    run = build_hourly_run(merge_raw_runs([first, other, build_raw_run({0: NAN, 1: 3}, available_at=10)]))
    assert run.values[:, Variable.AIR_TEMP_C] == pytest.approx(np.array([[1, 3], [7, NAN]]), nan_ok=True)
    assert run.available_at == 20
