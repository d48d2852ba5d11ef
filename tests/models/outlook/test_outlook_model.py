"""The outlook model and the site physics in a model file."""

from dataclasses import replace

import numpy as np
import pytest

from roadice.models.domain.forecast import Basis
from roadice.models.domain.serialization import pack_tensors, unpack_tensors
from roadice.models.inference.learnt_forecaster import SiteParameters
from roadice.models.inference.model import Model
from roadice.models.outlook.outlook_model import DEFAULT_OUTLOOK_MODEL, OutlookModel
from roadice.models.physics.site import DEFAULT_SITE_PHYSICS, SitePhysics
from tests.contracts.comparison import RELEASE_DIRECTORY
from tests.support.outlook import STATION, build_readings, build_weather, issue_forecast

RELEASED = Model.from_bytes((RELEASE_DIRECTORY / "model.safetensors").read_bytes())
PHYSICS = SitePhysics(0.5, 0.6, 1.8)


@pytest.fixture(scope="module")
def model():
    outlook = OutlookModel(DEFAULT_OUTLOOK_MODEL.hazard_weights + 0.25, DEFAULT_OUTLOOK_MODEL.interval_factor * 1.5)
    site = SiteParameters(Basis.OWN, RELEASED.global_model.create_zero_embedding(), physics=PHYSICS)
    return replace(RELEASED, global_model=replace(RELEASED.global_model, outlook=outlook), sites={STATION.id: site})


def test_released_file_has_the_untrained_outlook_and_default_physics():
    assert RELEASED.global_model.outlook is DEFAULT_OUTLOOK_MODEL
    assert RELEASED.create_forecaster(STATION.id).site_physics == DEFAULT_SITE_PHYSICS


def test_file_keeps_the_outlook_and_the_site_physics(model):
    decoded = Model.from_bytes(model.to_bytes())
    assert decoded.sites[STATION.id].physics == PHYSICS
    expected, actual, released = (
        issue_forecast(build_readings(-1), build_weather(air_temp_c=-3), model=candidate)
        for candidate in (model, decoded, RELEASED)
    )
    np.testing.assert_array_equal(actual.surface_temp_c, expected.surface_temp_c)
    np.testing.assert_array_equal(actual.hourly.probability, expected.hourly.probability)
    assert abs(actual.surface_temp_c[1] - released.surface_temp_c[1]).max() > 0.2


def test_features_are_matched_by_name_and_a_missing_one_has_no_weight(model):
    header, tensors = unpack_tensors(model.to_bytes())
    header["hazard_features"] = header["hazard_features"][:0:-1]
    tensors["outlook.hazards"] = tensors["outlook.hazards"][..., :0:-1].copy()
    weights = Model.from_bytes(pack_tensors(header, tensors)).global_model.outlook.hazard_weights
    np.testing.assert_array_equal(weights[..., 1:], model.global_model.outlook.hazard_weights[..., 1:])
    assert not weights[..., 0].any()


@pytest.mark.parametrize(
    ("name", "transform", "expected_message"),
    [
        ("outlook.hazards", lambda tensor: tensor[:1], "invalid shapes"),
        ("outlook.hazards", lambda tensor: tensor * np.nan, "not finite"),
        ("outlook.band", lambda tensor: tensor[1:], "invalid shapes"),
        ("outlook.band", lambda tensor: -tensor, "invalid shapes or values"),
        ("hazard_features", lambda names: ["fog", *names[1:]], "fog"),
        ("hazard_features", len, "damaged"),
        ("sites", lambda sites: {"a": sites["a"] | {"physics": [0.9, 7, 1]}}, "sky_view=7"),
        ("sites", lambda sites: {"a": sites["a"] | {"physics": ["0.9", 1, 1]}}, "damaged"),
        ("sites", lambda sites: {"a": sites["a"] | {"physics": [1, 1, 1, 1]}}, "damaged"),
    ],
)
def test_damaged_file_is_refused(model, name, transform, expected_message):
    header, tensors = unpack_tensors(model.to_bytes())
    part = header if name in header else tensors
    part[name] = transform(part[name])
    with pytest.raises(ValueError, match=expected_message):
        Model.from_bytes(pack_tensors(header, tensors))
