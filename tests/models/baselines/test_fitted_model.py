"""Properties of the trained models of every method."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from roadice.models.baselines import bp
from roadice.models.baselines.features import BASELINE_LOOKBACK_S, read_inputs
from roadice.models.baselines.fitted_model import BASELINE_LEADS_MIN, BaselineModel, OutputType
from roadice.models.baselines.methods import BaselineMethod
from roadice.models.baselines.training import train_baseline
from roadice.models.domain.arrays import DAY, HOUR
from roadice.models.domain.readings import Quantity
from roadice.models.domain.station import Fault, Outage
from roadice.models.training.task_runners import SerialRunner

pytestmark = pytest.mark.slow

ROAD_QUANTITIES = list(Quantity)[:4]


@pytest.fixture(scope="module")
def models(data_source, start_time):
    """Each method's model of SIM01, trained on the readings up to `start_time`."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(bp, "STEP_COUNT", 30)
        return {
            method: train_baseline(method, data_source, [0], start_time, SerialRunner())[0] for method in BaselineMethod
        }


@pytest.fixture(params=BaselineMethod)
def model(request, models):
    return models[request.param]


@pytest.fixture
def issue_times(start_time):
    return start_time + HOUR * np.arange(20)


@pytest.fixture
def signals(data_source, start_time):
    return data_source.load_signals("SIM01", 0, start_time + DAY)


def test_serialisation_preserves_predictions(model, signals, issue_times):
    expected = model.predict_outputs(signals, issue_times)
    assert np.isfinite(expected).any(axis=(1, 2)).all()
    restored = BaselineModel.from_bytes(model.to_bytes())
    np.testing.assert_array_equal(restored.predict_outputs(signals, issue_times), expected)


def test_prediction_depends_only_on_the_lookback_window(model, data_source, signals, issue_times):
    windowed = [
        model.predict_outputs(data_source.load_signals("SIM01", now - BASELINE_LOOKBACK_S, now), np.array([now]))[0]
        for now in issue_times
    ]
    np.testing.assert_allclose(windowed, model.predict_outputs(signals, issue_times), atol=1e-3)


def test_stale_readings_give_no_prediction(model, data_source, issue_times):
    stale_signals = data_source.load_signals("SIM01", 0, issue_times[0])
    assert np.isnan(model.predict_outputs(stale_signals, issue_times[2:])).all()


def test_forest_without_road_sensors_is_more_accurate_than_air_temperature(models, data_source, signals, issue_times):
    muted = replace(data_source, outages={"SIM01": [Outage(quantity, Fault.MUTED, 0) for quantity in ROAD_QUANTITIES]})
    outputs = models[BaselineMethod.FOREST].predict_outputs(
        muted.load_signals("SIM01", 0, issue_times[-1]), issue_times
    )
    predicted_c = outputs[:, OutputType.SURFACE_TEMP_C]
    air_temp_c, surface_temp_c = read_inputs(signals, ["air", "surface"], issue_times).T
    assert np.isnan(predicted_c[:, 1:]).all()
    assert np.abs(predicted_c[:, 0] - surface_temp_c).mean() < 0.8 * np.abs(air_temp_c - surface_temp_c).mean()


def test_onset_probability_is_monotonic_in_lead_and_one_on_ice(models, signals):
    timestamps = signals.times[10:]
    outputs = models[BaselineMethod.LOGISTIC].predict_outputs(signals, timestamps)
    probabilities = outputs[:, OutputType.ICE_CHANCE, BASELINE_LEADS_MIN.index(60) :]
    is_icy = read_inputs(signals, ["ice"], timestamps)[:, 0] == 1
    assert (np.diff(probabilities) >= 0).all()
    assert is_icy.any()
    assert (probabilities[is_icy] == 1).all()


def test_inference_imports_no_training_library(models, tmp_path):
    for method, model in models.items():
        (tmp_path / method).write_bytes(model.to_bytes())
    script = """
import pathlib, sys
from roadice.models.baselines.live_runner import BaselineModel
assert all(BaselineModel.from_bytes(path.read_bytes()).output_models for path in pathlib.Path().iterdir())
assert not {"torch", "pandas", "sklearn", "scipy"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
