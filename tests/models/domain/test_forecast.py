import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from roadice.models.domain.arrays import MINUTE
from roadice.models.domain.forecast import STALE_AFTER_MIN, Basis, Cause, Conditions, Event, Forecast, Onset
from roadice.models.domain.horizon import DEFAULT_HORIZON
from roadice.models.domain.readings import Precipitation, Quantity, SurfaceState
from roadice.models.domain.risk_level import LEVEL_LEADS_MIN, Level
from roadice.models.domain.station import Fault

NOW = 1_700_000_000
EXPIRES_AT = NOW + STALE_AFTER_MIN * MINUTE + 1
HORIZON_48H = DEFAULT_HORIZON.extend_hourly(48 * 60)


def create_ramp_forecast(certain_by_min, horizon=DEFAULT_HORIZON):
    """Return a forecast whose probabilities rise linearly from 0 at the issue time."""
    ramp = np.minimum(horizon.lead_array_min / certain_by_min, 0.999)
    probability = np.tile(ramp, (len(Event), 1)).astype(np.float32)
    zeros = np.zeros((3, len(horizon)), np.float32)
    return Forecast("a", NOW, NOW, 1, Basis.OWN, Conditions(), 0.0, zeros, probability, zeros[:2], horizon=horizon)


def parse_header(forecast):
    return json.loads(forecast.to_bytes().partition(b"\n")[0])


@pytest.mark.parametrize(
    ("certain_by_min", "expected"), [(200, Level.RED), (600, Level.ORANGE), (1400, Level.YELLOW), (1500, Level.CLEAR)]
)
def test_level_follows_the_lead_at_which_slippery_reaches_the_threshold(certain_by_min, expected):
    assert create_ramp_forecast(certain_by_min).compute_level(NOW, threshold=0.5) is expected


def test_stale_forecast_is_unknown():
    forecast = create_ramp_forecast(1e9)
    assert forecast.compute_level(EXPIRES_AT - 1) is Level.CLEAR
    assert forecast.compute_level(EXPIRES_AT) is Level.UNKNOWN


def test_forecast_without_data_is_unknown():
    forecast = create_ramp_forecast(1e9)
    assert replace(forecast, observed_at=None).compute_level(NOW) is Level.UNKNOWN
    assert replace(forecast, probability=forecast.probability * np.nan).compute_level(NOW) is Level.UNKNOWN


@given(st.floats(20, 5000), st.integers(0, STALE_AFTER_MIN - 1), st.floats(0.01, 0.99), st.sampled_from(Level))
def test_level_counts_from_now_and_is_at_least_min_level(certain_by_min, elapsed_min, threshold, min_level):
    forecast = replace(create_ramp_forecast(certain_by_min), min_level=min_level)
    reached_levels = [
        level
        for level, lead_min in LEVEL_LEADS_MIN.items()
        if forecast.interpolate_probability(Event.SLIPPERY, elapsed_min + lead_min) >= threshold
    ]
    assert forecast.compute_level(NOW + elapsed_min * MINUTE, threshold) is max([min_level, *reached_levels])
    assert forecast.compute_level(EXPIRES_AT, threshold) is Level.UNKNOWN


def test_onset_is_the_quantiles_of_the_cumulative_probability():
    onset = create_ramp_forecast(1440).compute_onset(threshold=0.2)
    assert (onset.earliest_min, onset.median_min, onset.latest_min) == pytest.approx((72, 360, 648), abs=0.1)


def test_onset_is_none_below_the_threshold():
    assert create_ramp_forecast(1440).compute_onset(threshold=0.6) is None


def test_onset_of_a_current_event_is_zero():
    forecast = create_ramp_forecast(1)
    assert replace(forecast, probability=np.ones_like(forecast.probability)).compute_onset(Event.ICE) == Onset(0, 0, 0)


@pytest.mark.parametrize("horizon", [DEFAULT_HORIZON, HORIZON_48H], ids=["12h", "48h"])
def test_bytes_round_trip_every_field(horizon):
    forecast = replace(
        create_ramp_forecast(3000, horizon),
        station_id='桥 "1"\\n',
        conditions=Conditions(-1.5, SurfaceState.DRY, -2.0, -3.0, Precipitation.SNOW),
        estimated=True,
        ice_derived=True,
        cause=Cause.SNOW,
        sensors_out=((Quantity.AIR_TEMP_C, Fault.STUCK),),
        raw_probability=(0.5, 0.25, 0.75),
        min_level=Level.YELLOW,
        rule="unknown_state",
    )
    np.testing.assert_equal(vars(Forecast.from_bytes(forecast.to_bytes())), vars(forecast))


@given(st.floats(20, 5000), st.integers(0, STALE_AFTER_MIN - 1), st.floats(0.01, 0.99))
def test_48_hour_horizon_gives_the_same_12_hour_values(certain_by_min, elapsed_min, threshold):
    expected, now = create_ramp_forecast(certain_by_min), NOW + elapsed_min * MINUTE
    actual = Forecast.from_bytes(create_ramp_forecast(certain_by_min, HORIZON_48H).to_bytes())
    assert actual.horizon.end_min == 48 * 60
    assert actual.compute_level(now, threshold) is expected.compute_level(now, threshold)
    assert actual.compute_levels(now, threshold, [60, 720]) == expected.compute_levels(now, threshold, [60, 720])
    assert actual.compute_onset(threshold=threshold) == expected.compute_onset(threshold=threshold)
    assert actual.find_likely_time(Event.ICE, threshold) == expected.find_likely_time(Event.ICE, threshold)
    assert actual.compute_probability(Event.ICE, 720, now) == expected.compute_probability(Event.ICE, 720, now)


def test_interpolate_probability_reads_the_whole_horizon():
    assert create_ramp_forecast(4000, HORIZON_48H).interpolate_probability(Event.ICE, 2000) == pytest.approx(0.5)


def test_only_a_longer_horizon_is_written_in_format_2():
    assert not parse_header(create_ramp_forecast(300)).keys() & {"format", "leads_min"}
    assert parse_header(create_ramp_forecast(300, HORIZON_48H))["format"] == 2


def test_later_format_is_rejected():
    data = create_ramp_forecast(300, HORIZON_48H).to_bytes().replace(b'"format":2', b'"format":3')
    with pytest.raises(ValueError, match="has format 3"):
        Forecast.from_bytes(data)


def test_arrays_that_do_not_match_the_horizon_are_not_encoded():
    with pytest.raises(ValueError, match="21 leads, but its horizon has 57"):
        replace(create_ramp_forecast(300), horizon=HORIZON_48H).to_bytes()
