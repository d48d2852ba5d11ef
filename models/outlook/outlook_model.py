"""The learnt part of the outlook: hourly hazards from the heat balance, and the calibration of its intervals.

Hazards are logistic regressions, since a winter holds too few weather situations for anything larger. The priors serve
a network with no model, and training shrinks toward them.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from roadice.models.domain.arrays import ONE, Floats, compute_logistic, create_row, create_scalar
from roadice.models.domain.horizon import LONG_HORIZON
from roadice.models.features.derived import get_wind_excess
from roadice.models.outlook.hazard_features import HAZARD_FEATURES, compute_frost_probability
from roadice.models.outlook.physical_forecast import PhysicalForecast, Series
from roadice.models.outlook.weather_axis import LONG_HOUR_COUNT


class HazardTarget(IntEnum):
    """An onset is the event's first hour since the issue time. Presence is any hour with the event."""

    ICE_ONSET = 0
    SLIPPERY_ONSET = 1
    ICE_PRESENCE = 2
    SLIPPERY_PRESENCE = 3


# Log-odds by HazardTarget, for a road that is salted as usual. They are judgements in round numbers.
_PRIORS = {
    "constant": (-6, -5.5, -5.5, -4.5),
    "first hours": (-1.5, 0, 0, 0),
    "warmth": (-1.5, -1, -1.5, -1),
    "deep frost": (-0.5, -0.5, 0, 0),
    "new frost": (1.5, 1, 0, 0),
    "any snowfall": (0.5, 1.5, 0.5, 1.5),
    "heavy snowfall": (0.5, 1.5, 0.5, 1.5),
    "drifting snow": (0, 0.5, 0, 0.5),
    "rain on frozen road": (1, 1, 1, 1),
    "water on frozen road": (1.5, 1, 1.5, 1),
    "ice store": (0.5, 0.5, 0.5, 0.5),
    "snow store": (0, 0.5, 0, 1),
    "salt store": (-0.5, -0.5, -0.5, -0.5),
    "snowing now": (1, 2.5, 1, 2.5),
    "damp now": (0.5, 0.5, 0.5, 0.5),
    "damp now, unproven": (2, 2, 2.5, 2),
    "ice now": (0, 0, 4, 0),
    "slippery now": (1, 0, 0, 4),
    "slippery now, lasting": (1, 0, 1, 1.5),
    "ice lately": (2.5, 0, 3, 0),
    "slippery lately": (0, 2, 0, 2.5),
}
_UNKNOWN_PRECIPITATION_LOG_ODDS = 0.5  # where none is forecast, some may fall
PRIOR_HAZARD_WEIGHTS = np.array(
    [[_PRIORS.get(name, (0,) * len(HazardTarget)) for name in HAZARD_FEATURES]] * 2, np.float32
).transpose(0, 2, 1)
PRIOR_HAZARD_WEIGHTS[0, :, 0] += _UNKNOWN_PRECIPITATION_LOG_ODDS
# Forecast rain on a frozen road in freezing air is ice with at least this probability, whatever training found.
# It is lower in the first hours: rain that has begun sets the safety rules' own floors, so this rain may be late.
_FREEZING_RAIN_PROBABILITY = create_row(np.interp(np.arange(LONG_HOUR_COUNT), (1, 3), (0.4, 0.8)))
_FREEZING_RAIN_HALF_SATURATION_MM, _FREEZING_RAIN_MAX_C = create_scalar(0.2), create_scalar(-0.5)
MAX_WIND_SUN_GAIN = 0.015


class HazardForecast(NamedTuple):
    """Probabilities of [row, (ice, slippery), hour]."""

    cumulative: Floats  # by the end of the hour, for a road that is clear at the issue time
    presence: Floats  # at some time during the hour
    floor: Floats  # [row, hour]: the least probability of ice, from freezing rain


@dataclass(frozen=True, eq=False)
class OutlookModel:
    """The parameters that all stations share. The defaults need no training."""

    # [without and with a precipitation forecast, HazardTarget, HAZARD_FEATURES]
    hazard_weights: Floats = field(default_factory=lambda: PRIOR_HAZARD_WEIGHTS)
    # [lead]: a factor on the half-width of the heat balance, when a run drives it
    interval_factor: Floats = field(default_factory=lambda: np.ones(len(LONG_HORIZON), dtype=np.float32))
    # From 0 to 1: how many days with ice or snow the training data had. Without a model it has no effect.
    experience: float = 1
    # Without a run, the wind is the best sign of the day's cloud and mixing. This is the change in the temperature for
    # each W/m² of clear-sky sunshine and each unit of `get_wind_excess`, in K.
    wind_sun_gain: float = 0

    def calibrate_physical_forecast(self, physical: PhysicalForecast, features: Floats) -> PhysicalForecast:
        """Rescale the interval of a heat balance that had a run, or correct the sunlit hours of one that had none.

        Parameters
        ----------
        physical : PhysicalForecast
        features : ndarray, shape (row, FEATURE_NAMES)

        Returns
        -------
        PhysicalForecast
        """
        if physical.has_weather:
            return physical._replace(half_width_c=physical.half_width_c * self.interval_factor[None])
        shift_c = self.wind_sun_gain * get_wind_excess(features) * physical.sunshine_w_m2
        return physical._replace(surface_temp_c=physical.surface_temp_c + shift_c)

    def predict_hazards(self, physical: PhysicalForecast, surface_temp_c: Floats, features: Floats) -> HazardForecast:
        """Predict ice and slipperiness in each hour.

        Parameters
        ----------
        physical : PhysicalForecast
        surface_temp_c : ndarray, shape (row, hour)
        features : ndarray, shape (HAZARD_FEATURES, row, hour)
            The result of `build_hazard_features` for those.

        Returns
        -------
        HazardForecast
        """
        by_variant = self.hazard_weights[:, None] @ features.swapaxes(0, 1)
        probability = compute_logistic(np.where(physical.has_precipitation[:, None], by_variant[1], by_variant[0]))
        cumulative = ONE - (ONE - probability[:, : HazardTarget.ICE_PRESENCE]).cumprod(axis=2)
        rain_mm, air_c = physical.hourly[Series.RAIN_MM], physical.hourly[Series.AIR_TEMP_C]
        is_freezing = compute_frost_probability(np.maximum(surface_temp_c, air_c - ONE), _FREEZING_RAIN_MAX_C)
        floor = rain_mm / (rain_mm + _FREEZING_RAIN_HALF_SATURATION_MM) * is_freezing
        floor *= _FREEZING_RAIN_PROBABILITY[:, : floor.shape[1]]
        return HazardForecast(cumulative, probability[:, HazardTarget.ICE_PRESENCE :], floor)


DEFAULT_OUTLOOK_MODEL = OutlookModel()


def encode_outlook_model(model: OutlookModel) -> tuple[dict[str, Any], dict[str, Floats]]:
    """Return the model's header entries and tensors in a model file.

    Parameters
    ----------
    model : OutlookModel

    Returns
    -------
    header, tensors : dict
        Both are empty for the untrained model.
    """
    if model is DEFAULT_OUTLOOK_MODEL:
        return {}, {}
    tensors = {"outlook.hazards": np.ascontiguousarray(model.hazard_weights), "outlook.band": model.interval_factor}
    header = {
        "hazard_features": HAZARD_FEATURES,
        "hazard_experience": model.experience,
        "wind_sun_gain": model.wind_sun_gain,
    }
    return header, tensors


def decode_outlook_model(header: Mapping[str, Any], tensors: Mapping[str, Floats]) -> OutlookModel:
    """Read the outlook model of a model file.

    Parameters
    ----------
    header, tensors : mapping
        Of the whole file.

    Returns
    -------
    OutlookModel
        The untrained one if the file has none. A feature that the file does not list has no weight.

    Raises
    ------
    ValueError
        If the file lists an unknown feature, or a tensor has the wrong shape or sign, or a gain is out of range.
    """
    if "hazard_features" not in header:
        return DEFAULT_OUTLOOK_MODEL
    names, stored_weights, factors = header["hazard_features"], tensors["outlook.hazards"], tensors["outlook.band"]
    if unknown_names := sorted(set(names) - set(HAZARD_FEATURES)):
        raise ValueError(f"the model uses hazard features that this release lacks: {unknown_names}. Upgrade roadice")
    is_consistent = stored_weights.shape == (2, len(HazardTarget), len(names)) and factors.shape == (len(LONG_HORIZON),)
    if not (is_consistent and factors.min() > 0):
        raise ValueError("the model's tensors 'outlook.hazards' and 'outlook.band' have invalid shapes or values")
    weights = np.zeros_like(PRIOR_HAZARD_WEIGHTS)
    weights[..., [HAZARD_FEATURES.index(name) for name in names]] = stored_weights
    if not abs(wind_sun_gain := float(header.get("wind_sun_gain", 0))) <= MAX_WIND_SUN_GAIN:
        raise ValueError(f"the model's wind_sun_gain={wind_sun_gain} must be within {MAX_WIND_SUN_GAIN} of 0")
    return OutlookModel(weights, factors, min(max(float(header["hazard_experience"]), 0), 1), wind_sun_gain)
