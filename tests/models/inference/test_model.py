import json
import pickle
from dataclasses import replace

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st

from roadice.models.domain.forecast import Basis
from roadice.models.domain.horizon import DEFAULT_HORIZON
from roadice.models.features.feature_matrix import FEATURE_NAMES, FEATURE_SENSOR_GROUPS, SensorGroup
from roadice.models.inference.ensemble import EMBEDDING_WIDTH
from roadice.models.inference.input_layout import INDICATED_FEATURES
from roadice.models.inference.learnt_forecaster import SiteParameters
from roadice.models.inference.model import Model
from tests.contracts.comparison import RELEASE_DIRECTORY

MODEL_FILE = (RELEASE_DIRECTORY / "model.safetensors").read_bytes()
MLP_INPUT_TENSORS = ("temperature.inputs", "virtual.inputs", "events.inputs")


def parse_file(data):
    tensors = safetensors.numpy.load(data)
    return json.loads(tensors.pop("head").tobytes()), tensors


def encode_file(header, tensors):
    tensors = {name: np.ascontiguousarray(tensor) for name, tensor in tensors.items()}
    return safetensors.numpy.save(tensors | {"head": np.frombuffer(json.dumps(header).encode(), dtype=np.uint8)})


def create_equivalent_files(feature_names):
    """Return a file that lists only `feature_names`, and one that lists all features but ignores the others."""
    header, full = parse_file(MODEL_FILE)
    stored_names = header["features"]
    indicated_names = [name for name in INDICATED_FEATURES if name in stored_names]
    feature_columns = [stored_names.index(name) for name in feature_names]
    indicator_columns = [len(stored_names) + i for i, name in enumerate(indicated_names) if name in feature_names]
    input_columns, input_count = feature_columns + indicator_columns, len(stored_names) + len(indicated_names)
    tree_columns = [*input_columns, *range(input_count, input_count + EMBEDDING_WIDTH)]

    full["scaler.gain"] = full["scaler.gain"] * np.isin(stored_names, feature_names)
    is_listed = np.isin(full["trees.feature"], tree_columns)
    full["trees.feature"] = np.where(is_listed, full["trees.feature"], np.float32(tree_columns[0]))
    selected = (
        {name: full[name][feature_columns] for name in ("scaler.centre", "scaler.gain")}
        | {name: full[name][:, input_columns] for name in MLP_INPUT_TENSORS}
        | {"trees.feature": np.vectorize(tree_columns.index, otypes=[np.float32])(full["trees.feature"])}
    )
    return encode_file(header | {"features": feature_names}, full | selected), encode_file(header, full)


def predict_random_rows(data):
    model, rng = Model.from_bytes(data).global_model, np.random.default_rng(0)
    features = rng.normal(size=(50, len(FEATURE_NAMES))).astype(np.float32)
    is_from_sensor = FEATURE_SENSOR_GROUPS != SensorGroup.NONE
    features[(rng.random(features.shape) < 0.2) & is_from_sensor] = np.nan
    embedding = rng.normal(size=model.create_zero_embedding().shape).astype(np.float32)
    return model.predict_uncalibrated(features, rng.random(len(features)) < 0.3, embedding)


@pytest.mark.slow
def test_trained_model_round_trips(trained):
    assert Model.from_bytes(trained.to_bytes()).to_bytes() == trained.to_bytes()
    assert Model.from_bytes(trained.to_bytes()).card == trained.card


@pytest.mark.slow
def test_jointly_trained_site_parameters_round_trip(trained):
    site = next(iter(trained.sites.values()))
    assert site.is_jointly_trained
    np.testing.assert_equal(vars(SiteParameters.from_bytes(site.to_bytes())), vars(site))


@pytest.mark.parametrize(
    ("basis", "interval_factor", "expected"),
    [(Basis.OWN, 1.0, True), (Basis.OWN, 1.02, False), (Basis.TRANSFERRED, 1.0, False)],
)
def test_joint_training_is_inferred_for_a_header_without_the_key(basis, interval_factor, expected):
    header = {"basis": basis, "donors": [], "band": interval_factor, "error_c": None}
    assert SiteParameters.from_header(header, np.zeros((1, 1), np.float32)).is_jointly_trained is expected


def test_stored_joint_training_flag_does_not_depend_on_the_interval_factor():
    site = SiteParameters(Basis.OWN, np.zeros((1, 1), np.float32))
    assert not SiteParameters.from_bytes(site.to_bytes()).is_jointly_trained
    site = replace(site, interval_factor=1.1, is_jointly_trained=True)
    assert SiteParameters.from_bytes(site.to_bytes()).is_jointly_trained


@pytest.mark.parametrize(("is_shuffled", "kept_fraction"), [(True, 1), (False, 0.7), (True, 0.5)])
def test_model_with_reordered_or_fewer_features_gives_the_same_predictions(is_shuffled, kept_fraction):
    rng = np.random.default_rng(1)
    names = [name for name in parse_file(MODEL_FILE)[0]["features"] if rng.random() < kept_fraction]
    if is_shuffled:
        rng.shuffle(names)
    data, reference_data = create_equivalent_files(names)
    for actual, expected in zip(predict_random_rows(data), predict_random_rows(reference_data), strict=True):
        assert np.isfinite(actual).all()
        np.testing.assert_array_equal(actual, expected)


def test_model_with_other_features_is_saved_with_its_own_features():
    names = parse_file(MODEL_FILE)[0]["features"][::-2]
    data, _ = create_equivalent_files(names)
    header, tensors = parse_file(Model.from_bytes(data).to_bytes())
    assert header["features"] == names
    stored_tensors = parse_file(data)[1]
    np.testing.assert_equal({name: tensors[name] for name in stored_tensors}, stored_tensors)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format": 2}, "format 2"),
        ({"features": ["sun 0", "radar echo 0"]}, r"does not compute, such as \['radar echo 0'\]"),
        ({"indicated_features": ["sun 0"]}, r"does not compute, such as \['sun 0 is known'\]"),
        ({"features": ["sun 0", "sun 0"]}, r"more than once: \['sun 0'\]"),
        ({"features": ["sun 0"]}, "does not match its 1 inputs"),
        ({"leads_min": DEFAULT_HORIZON.extend_hourly(2880).leads_min}, "57 leads up to 2880 min"),
        ({"icing": 0}, "icing=0"),
        ({"card": {}}, "damaged"),
    ],
)
def test_unsupported_header_is_rejected_with_the_reason(changes, message):
    header, tensors = parse_file(MODEL_FILE)
    with pytest.raises(ValueError, match=message):
        Model.from_bytes(encode_file(header | changes, tensors))


@pytest.mark.parametrize(
    ("name", "corrupt", "message"),
    [
        ("events.hidden", lambda tensor: tensor[:, :5], "shapes of its layers are inconsistent"),
        ("experience", lambda tensor: tensor[:2], r"'experience' has shape \(2,\), expected \(3,\)"),
        ("calibration.band", lambda tensor: -tensor, "must be positive"),
        ("trees.feature", lambda tensor: tensor + 9999, "damaged"),
        ("temperature.outputs", lambda tensor: tensor * np.nan, "'temperature.outputs' .* not finite"),
    ],
)
def test_corrupt_tensor_is_rejected_with_the_reason(name, corrupt, message):
    header, tensors = parse_file(MODEL_FILE)
    with pytest.raises(ValueError, match=message):
        Model.from_bytes(encode_file(header, tensors | {name: corrupt(tensors[name])}))


@given(st.integers(0, len(MODEL_FILE) - 1))
def test_truncated_file_is_rejected(length):
    with pytest.raises(ValueError, match="not a roadice model"):
        Model.from_bytes(MODEL_FILE[:length])


def test_pickle_is_rejected():
    with pytest.raises(ValueError, match="not a roadice model"):
        Model.from_bytes(pickle.dumps({"version": 1}))


def test_members_count_by_their_shares_at_each_lead():
    def predict_temperatures(first_shares):
        header, tensors = parse_file(MODEL_FILE)
        tensors["temperature.shares"] = np.float32([first_shares, 1 - first_shares])
        model = Model.from_bytes(Model.from_bytes(encode_file(header, tensors)).to_bytes()).global_model
        features = np.random.default_rng(0).normal(size=(3, len(FEATURE_NAMES))).astype(np.float32)
        return model.predict_uncalibrated(features, np.zeros(3, dtype=bool), model.create_zero_embedding())[0][:, 0]

    shares = np.linspace(0, 1, 1 + len(DEFAULT_HORIZON))
    first, second = predict_temperatures(0 * shares + 1), predict_temperatures(0 * shares)
    assert not np.allclose(first, second, atol=0.01)
    np.testing.assert_allclose(predict_temperatures(shares), shares * first + (1 - shares) * second, atol=1e-4)


@pytest.mark.parametrize("shares", [np.ones((2, 22)), np.full((2, 3), 0.5), np.tile([[2], [-1]], 22)])
def test_invalid_shares_are_refused(shares):
    header, tensors = parse_file(MODEL_FILE)
    with pytest.raises(ValueError, match=r"'events\.shares' must give shares that sum to 1"):
        Model.from_bytes(encode_file(header, tensors | {"events.shares": np.float32(shares)}))
