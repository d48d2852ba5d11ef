import numpy as np
import pytest

from roadice.models.baselines import bp
from roadice.models.domain.readings import Quantity, Readings, SurfaceState
from roadice.models.features.signals import derive_signals
from roadice.models.quality.checks import clean_readings

START_TIME = 10**9
INTERVAL_S = 900
READING_COUNT = 48
SAMPLES_PER_EPISODE = 8  # two hours of readings


def create_cooling_signals(icy_indices):
    """Return a wet road that cools by 0.1 °C with each reading, and is icy at `icy_indices`."""
    indices = np.arange(READING_COUNT)
    state = np.where(np.isin(indices, icy_indices), SurfaceState.ICE, SurfaceState.WET)
    columns = {Quantity.SURFACE_TEMP_C: np.linspace(4.7, 0, READING_COUNT), Quantity.SURFACE_STATE: state}
    return derive_signals(clean_readings(Readings.from_columns(START_TIME + INTERVAL_S * indices, columns)))


def test_episode_is_the_two_hours_before_an_onset_on_an_ice_free_road():
    episodes = bp.extract_episodes(create_cooling_signals([20, 21, 26]))  # ice that returns within 3 h is no onset
    assert episodes.minutes_to_ice.tolist() == [120, 105, 90, 75, 60, 45, 30, 15]
    assert set(episodes.episode_ids) == {START_TIME + INTERVAL_S * 20}
    np.testing.assert_allclose(episodes.windows[-1, 0], [2.8, 2.9, 3.0, 3.1, 3.2, 3.3], atol=1e-5)


def test_folds_keep_episodes_whole_and_separate_simultaneous_onsets():
    station_count = 25
    episodes = bp.concatenate_episodes([bp.extract_episodes(create_cooling_signals([20]))] * station_count)
    folds = bp.assign_folds(episodes.episode_ids).reshape(station_count, SAMPLES_PER_EPISODE)
    assert (folds == folds[:, :1]).all()
    assert sorted(np.bincount(folds[:, 0])) == [2] * 5 + [3] * 5


def test_feature_selection_drops_correlated_missing_and_constant_columns():
    salinity, independent = np.random.default_rng(0).random((2, 100))
    assert bp.select_features(np.c_[salinity, independent, -6 * salinity, salinity * np.nan, salinity * 0]) == [0, 1]


@pytest.mark.slow
def test_network_learns_a_time_to_ice_that_is_linear_in_temperature(monkeypatch):
    monkeypatch.setattr(bp, "STEP_COUNT", 100)
    monkeypatch.setattr(bp, "WIDTHS", (16,))
    rng, sample_count, lag_count = np.random.default_rng(0), 600, len(bp.LAGS_MIN)
    minutes_to_ice = rng.uniform(5, 120, sample_count).astype(np.float32)
    windows = np.full((sample_count, len(bp.FEATURES), lag_count), np.nan, dtype=np.float32)
    windows[:, 0] = (minutes_to_ice[:, None] + bp.LAGS_MIN) / 60 + rng.normal(0, 0.05, (sample_count, lag_count))
    episodes = bp.IcingEpisodes(windows, minutes_to_ice, np.arange(sample_count) // 6)
    model, errors_min = bp.search_architectures(episodes, bp.assign_folds(episodes.episode_ids))
    assert np.abs(errors_min).mean() < 8  # the best constant has an MAE of 29 minutes
    assert model.output_models[0].input_names == tuple(f"surface@{lag_min}" for lag_min in bp.LAGS_MIN)
