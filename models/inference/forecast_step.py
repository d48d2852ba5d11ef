"""The forecast step that the live fleet and the backtest share: correction, heat balance, sensors and safety rules."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from roadice.models.domain.arrays import Floats, Timestamps
from roadice.models.domain.forecast import Event
from roadice.models.domain.horizon import DEFAULT_HORIZON
from roadice.models.domain.station import Station, Treatment
from roadice.models.features.model_input import ModelInput
from roadice.models.features.signals import Signals, select_road_sensor
from roadice.models.inference.bias_correction import RecentErrors, compute_correction
from roadice.models.inference.blending import (
    HourlyPrediction,
    blend_correction,
    blend_probabilities,
    derive_hourly_prediction,
    extend_temperatures,
)
from roadice.models.inference.event_rules import compute_instant_freeze_probability
from roadice.models.inference.forecaster import (
    Forecaster,
    Prediction,
    RawPrediction,
    constrain_probabilities,
    postprocess_prediction,
)
from roadice.models.inference.safety_rules import SafetyFloors, SafetyPolicy, apply_safety_rules
from roadice.models.outlook.conditions import sample_conditions
from roadice.models.outlook.hazard_features import RoadEvidence, build_hazard_features, gather_evidence
from roadice.models.outlook.physical_forecast import (
    HOURLY_LEAD_INDICES,
    HeatBalanceSeries,
    compute_heat_balance_series,
    sample_physical_forecast,
)
from roadice.models.outlook.weather_axis import WeatherSeries
from roadice.models.physics.site import SitePhysics

_SHORT = slice(len(DEFAULT_HORIZON))


class RoadSample(NamedTuple):
    """What the readings and the weather say at each row's issue time. Either every row has a run, or none."""

    inputs: ModelInput
    heat_balance: HeatBalanceSeries
    evidence: RoadEvidence


@dataclass(frozen=True, eq=False)
class ForecastCases:
    """A batch of forecasts to make: of one station at some issue times, or of several with the same structure."""

    stations: Sequence[Station]  # one for each row, or a single one for every row
    timestamps: Timestamps
    sample: RoadSample
    sensor_samples: Sequence[RoadSample]  # with only one road sensor each, if there are several


class CompletedForecasts(NamedTuple):
    """The forecasts that are issued: to 48 hours with a weather run, even a shorter one, and otherwise to 12."""

    prediction: Prediction
    floors: SafetyFloors
    hourly: HourlyPrediction


def build_station_cases(
    station: Station,
    physics: SitePhysics,
    timestamps: Timestamps,
    signals: Signals,
    inputs: ModelInput,
    sensor_inputs: Mapping[int, ModelInput],
    weather: WeatherSeries | None = None,
    treatments: Sequence[Treatment] = (),
) -> ForecastCases:
    """Sample one station's readings at some issue times, and run its heat balance from each.

    Parameters
    ----------
    station : Station
    physics : SitePhysics
    timestamps : ndarray of int, shape (row,)
    signals : Signals
    inputs : ModelInput
    sensor_inputs : mapping
        By road sensor, if there are several.
    weather : WeatherSeries, optional
    treatments : sequence of Treatment

    Returns
    -------
    ForecastCases
    """

    def sample_road(signals: Signals, inputs: ModelInput) -> RoadSample:
        conditions = sample_conditions(signals, inputs, timestamps, treatments)
        heat_balance = compute_heat_balance_series(station, physics, conditions, weather)
        return RoadSample(inputs, heat_balance, gather_evidence(signals, inputs, timestamps))

    sensor_samples = [sample_road(select_road_sensor(signals, index), part) for index, part in sensor_inputs.items()]
    return ForecastCases([station], timestamps, sample_road(signals, inputs), sensor_samples)


def complete_forecasts(
    cases: ForecastCases, forecaster: Forecaster, policy: SafetyPolicy, raw: RawPrediction, errors: RecentErrors | None
) -> CompletedForecasts:
    """Turn raw predictions into the forecasts that are issued.

    A learnt model need not give a colder road a higher risk. So where there are several road sensors, each is
    forecast separately and the highest probabilities of ice and of a slippery road are issued: one more sensor
    cannot lower them. The temperatures are those of the coldest sensor.

    Parameters
    ----------
    cases : ForecastCases
    forecaster : Forecaster
    policy : SafetyPolicy
    raw : RawPrediction
        The forecaster's prediction for `cases.sample.inputs`.
    errors : RecentErrors or None
        One row for each case, or None for no online correction.

    Returns
    -------
    CompletedForecasts
    """
    inputs, odds = cases.sample.inputs, None
    if errors is None:
        correction = raw.build_default_correction()
    else:
        correction = compute_correction(errors.temperature, raw.interval_factor, ~inputs.is_estimated)
        odds = errors.odds_factor
    prediction, derive_hourly = _blend_with_heat_balance(cases, cases.sample, forecaster, raw, correction, odds)
    probability = prediction.probability
    if cases.sensor_samples:
        by_sensor = []
        for sample in cases.sensor_samples:
            sensor_raw = forecaster.predict_raw(sample.inputs)
            blended = _blend_with_heat_balance(cases, sample, forecaster, sensor_raw, correction, odds)[0]
            by_sensor.append(np.where(sample.inputs.is_estimated[:, None, None], np.nan, blended.probability))
        max_probability = np.fmax.reduce(by_sensor)[:, Event.ICE :]
        np.copyto(probability[:, Event.ICE :], max_probability, where=~np.isnan(max_probability))
    floors = apply_safety_rules(
        cases.stations, inputs, prediction.surface_now_c, probability[..., _SHORT], policy.rules
    )
    if np.count_nonzero(floors.level):
        probability[..., _SHORT] = floors.probability
        probability[..., _SHORT.stop :] = np.maximum(probability[..., _SHORT.stop :], floors.probability[..., -1:])
    return CompletedForecasts(prediction, floors, derive_hourly(probability))


def _blend_with_heat_balance(
    cases: ForecastCases,
    sample: RoadSample,
    forecaster: Forecaster,
    raw: RawPrediction,
    correction: Floats,
    odds: Floats | None,
) -> tuple[Prediction, Callable[[Floats], HourlyPrediction]]:
    """Return the prediction, and the function that derives the hourly one from its final probabilities."""
    (inputs, heat_balance, evidence), outlook_model = sample, forecaster.outlook_model
    physical = sample_physical_forecast(heat_balance, cases.timestamps, inputs.is_estimated)
    physical = outlook_model.calibrate_physical_forecast(physical, inputs.features)
    short = postprocess_prediction(
        forecaster, inputs, raw, blend_correction(forecaster, raw, correction, physical), odds
    )
    surface_temp_c = extend_temperatures(short.surface_temp_c, physical)
    hourly_c = surface_temp_c[:, 1].take(HOURLY_LEAD_INDICES[: physical.hourly.shape[2]], axis=1)
    features = build_hazard_features(physical, hourly_c, evidence)
    hazards = outlook_model.predict_hazards(physical, hourly_c, features)
    frozen = compute_instant_freeze_probability(surface_temp_c)
    probability = blend_probabilities(forecaster, short.probability, frozen, physical, hazards)
    probability = constrain_probabilities(probability, inputs, derive_missing_events=forecaster.uses_derived_labels)
    return (
        Prediction(short.surface_now_c, surface_temp_c, probability, short.correction, short.ice_derived),
        lambda final: derive_hourly_prediction(final, frozen, hourly_c, physical, hazards),
    )
