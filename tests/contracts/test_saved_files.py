"""The model files and the mapping file of release 1 give the results that they gave in that release."""

import io

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from roadice.cli import app
from roadice.feeds.reader.file_reader import read_files
from roadice.feeds.schema.mapping import load_mapping
from roadice.models.features.feature_matrix import FEATURE_NAMES
from roadice.models.inference.model import Model
from roadice.models.roughness.model import RoughnessModel
from tests.contracts.comparison import RELEASE_DIRECTORY, find_differences
from tests.contracts.stored_records import parse_safetensors

MODEL_PATH = RELEASE_DIRECTORY / "model.safetensors"


def test_model_file_returns_the_released_predictions(released_outputs):
    model = Model.from_bytes(MODEL_PATH.read_bytes())
    released_features, *inputs = (released_outputs[f"model.{name}"] for name in ("features", "estimated", "embedding"))
    # The features that were added since must have no effect, whatever their values.
    features = np.random.default_rng(0).normal(size=(len(released_features), len(FEATURE_NAMES))).astype(np.float32)
    features[:, [FEATURE_NAMES.index(name) for name in model.input_layout.features]] = released_features
    temperature, probability = model.global_model.predict_uncalibrated(features, *inputs)
    np.testing.assert_allclose(temperature, released_outputs["model.temperature"], rtol=1e-4, atol=1e-4)
    np.testing.assert_allclose(probability, released_outputs["model.probability"], rtol=1e-4, atol=1e-6)


def test_model_file_is_imported_and_exported_without_loss(client):
    version = client.import_model(MODEL_PATH.read_bytes()).version
    expected = parse_safetensors(MODEL_PATH.read_bytes())
    expected["header"]["version"] = version
    assert find_differences(expected, parse_safetensors(client.export_model(version))) == []


@pytest.mark.parametrize("model_type", ["blend", "network", "curve"])
def test_roughness_model_returns_the_released_predictions(model_type):
    path = RELEASE_DIRECTORY / f"roughness-{model_type}.safetensors"
    reencoded = RoughnessModel.from_bytes(path.read_bytes()).to_bytes()
    assert find_differences(parse_safetensors(path.read_bytes()), parse_safetensors(reencoded)) == []

    arguments = ["roughness", "predict", str(RELEASE_DIRECTORY / "roughness.csv"), "--model", str(path)]
    actual = pd.read_csv(io.StringIO(CliRunner().invoke(app, arguments, catch_exceptions=False).stdout))
    expected = pd.read_csv(path.with_suffix(".csv"))
    pd.testing.assert_frame_equal(actual[expected.columns], expected, atol=0.0015)


def test_dry_run_mapping_reads_the_released_values(released_outputs):
    [batch] = read_files([RELEASE_DIRECTORY / "readings.csv"], load_mapping(RELEASE_DIRECTORY / "mapping.toml"))
    readings, expected_values = batch.readings["SIM01"], released_outputs["mapping.values"]
    np.testing.assert_array_equal(readings.times, released_outputs["mapping.times"])
    np.testing.assert_allclose(readings.values[:, : expected_values.shape[1]], expected_values, atol=1e-5)
