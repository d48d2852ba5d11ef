"""The interface of a forecasting method, and the post-processing that all methods share.

Arrays have one row for each issue time. The axis ``1 + lead`` is the issue time followed by the horizon's leads.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from roadice.models.domain.arrays import ONE, Floats, Mask, create_scalar, stack_columns
from roadice.models.domain.forecast import Basis, Event
from roadice.models.features.model_input import ModelInput
from roadice.models.outlook.outlook_model import OutlookModel
from roadice.models.physics.site import SitePhysics

_MAX_FUTURE_PROBABILITY = create_scalar(0.999)  # 1 is reserved for an event that is occurring at the issue time


@dataclass(frozen=True, eq=False)
class RawPrediction:
    """A forecaster's output before calibration of the probabilities, and before online correction."""

    trajectory_c: Floats  # [row, (median, lower half-width, upper half-width), 1 + lead]
    interval_factor: Floats  # [row, 1 + lead]: the factor on the half-widths until the station has verified forecasts
    probability: Floats | None  # [row, Event, lead], cumulative; None from a method that does not learn events

    def build_default_correction(self) -> Floats:
        """Return the correction without verified forecasts: no shift, and `interval_factor` on the half-widths."""
        return stack_columns(0 * self.interval_factor[:, 1:], self.interval_factor[:, 1:])

    def select_rows(self, rows: Mask) -> RawPrediction:
        """Return the prediction for some of the issue times."""
        probability = None if self.probability is None else self.probability[rows]
        return RawPrediction(self.trajectory_c[rows], self.interval_factor[rows], probability)


@dataclass(frozen=True, eq=False)
class Prediction:
    """The arrays of a `Forecast` for several issue times. NaN where the station has no temperature."""

    surface_now_c: Floats  # [row]
    surface_temp_c: Floats  # [row, QUANTILES, lead]
    probability: Floats  # [row, Event, lead]
    correction: Floats  # [row, (shift in °C, factor on the half-widths), lead]
    ice_derived: Mask  # [row]


class Forecaster(Protocol):
    """A method that forecasts one station's road surface temperature and events."""

    @property
    def version(self) -> int:
        """The version of the trained model, or 0 without one."""

    @property
    def basis(self) -> Basis:
        """The source of its station-specific parameters."""

    @property
    def outlook_model(self) -> OutlookModel:
        """The hazard model and the interval calibration that go with the heat balance."""

    @property
    def site_physics(self) -> SitePhysics:
        """The station's parameters in the heat balance."""

    @property
    def temperature_weight(self) -> float:
        """From 0, if the heat balance replaces its temperatures, to 1 for a model that has seen enough weather."""

    @property
    def event_weights(self) -> Floats:
        """The same for its probabilities, broadcast to [Event, lead]."""

    @property
    def ice_derived(self) -> bool:
        """Whether its probability of ice rests on temperature and moisture rather than on observed ice."""

    @property
    def uses_derived_labels(self) -> bool:
        """Whether its forecasts are verified against ice derived by rule, as it was trained without state sensors."""

    @property
    def uses_online_correction(self) -> bool:
        """Whether the station's recent errors correct its forecasts."""

    def predict_raw(self, inputs: ModelInput) -> RawPrediction:
        """Predict the temperature trajectory and, if the method learns them, the event probabilities.

        Parameters
        ----------
        inputs : ModelInput
            One row for each issue time.

        Returns
        -------
        RawPrediction
        """

    def compute_probabilities(
        self, inputs: ModelInput, raw: RawPrediction, surface_temp_c: Floats, surface_now_c: Floats, odds: Floats | None
    ) -> Floats:
        """Compute the event probabilities that go with a corrected temperature forecast.

        Parameters
        ----------
        inputs : ModelInput
        raw : RawPrediction
            The result of `predict_raw` for `inputs`.
        surface_temp_c : ndarray, shape (row, QUANTILES, lead)
            The corrected temperature quantiles, in °C.
        surface_now_c : ndarray, shape (row,)
            The measured or estimated temperature at the issue time, in °C.
        odds : ndarray of shape (row, Event), or None
            The online correction's factor on the odds of each event.

        Returns
        -------
        ndarray, shape (row, Event, lead)
            The result of `constrain_probabilities`.
        """


def constrain_probabilities(probability: Floats, inputs: ModelInput, *, derive_missing_events: bool) -> Floats:
    """Make probabilities 1 only for current events, non-decreasing with lead, and no higher for ice than for slippery.

    Parameters
    ----------
    probability : ndarray, shape (row, Event, lead)
        Cumulative probabilities.
    inputs : ModelInput
        Gives the events that are occurring at each issue time.
    derive_missing_events : bool
        Whether a rule on temperature and moisture decides if an event is occurring where no sensor reports it.

    Returns
    -------
    ndarray, shape (row, Event, lead)
    """
    observed, derived = inputs.current_events[:, 0], inputs.current_events[:, 1]
    current_events = np.where(np.isnan(observed), derived, observed) if derive_missing_events else observed
    probability = np.minimum(probability, _MAX_FUTURE_PROBABILITY)
    if np.count_nonzero(is_current := current_events == ONE):
        probability[is_current] = 1
    probability = np.maximum.accumulate(probability, axis=2)
    probability[:, Event.ICE] = np.minimum(probability[:, Event.ICE], probability[:, Event.SLIPPERY])
    return probability


def postprocess_prediction(
    forecaster: Forecaster,
    inputs: ModelInput,
    raw: RawPrediction,
    correction: Floats | None = None,
    odds: Floats | None = None,
) -> Prediction:
    """Turn a raw prediction into temperature quantiles and event probabilities.

    Parameters
    ----------
    forecaster : Forecaster
    inputs : ModelInput
    raw : RawPrediction
        ``forecaster.predict_raw(inputs)``.
    correction : ndarray of shape (row, 2, lead), optional
        The shift in °C and the factor on the half-widths. By default, no shift and ``raw.interval_factor``.
    odds : ndarray of shape (row, Event), optional
        A factor on the odds of the learnt probabilities.

    Returns
    -------
    Prediction
        Without the floors of the safety rules.
    """
    trajectory_c = raw.trajectory_c
    if correction is None:
        correction = raw.build_default_correction()
    median_c = trajectory_c[:, 0, 1:] + correction[:, 0]
    lower_c, upper_c = trajectory_c[:, 1, 1:] * correction[:, 1], trajectory_c[:, 2, 1:] * correction[:, 1]
    surface_temp_c = stack_columns(median_c - lower_c, median_c, median_c + upper_c)
    surface_now_c = np.where(inputs.is_estimated, trajectory_c[:, 0, 0], inputs.surface_c)
    probability = forecaster.compute_probabilities(inputs, raw, surface_temp_c, surface_now_c, odds)
    ice_derived = np.array([forecaster.ice_derived] * len(inputs), dtype=bool)
    return Prediction(surface_now_c, surface_temp_c, probability, correction, ice_derived)


def predict_uncorrected(forecaster: Forecaster, inputs: ModelInput) -> Prediction:
    """Predict without online correction or safety rules.

    Parameters
    ----------
    forecaster : Forecaster
    inputs : ModelInput
        One row for each issue time.

    Returns
    -------
    Prediction
    """
    return postprocess_prediction(forecaster, inputs, forecaster.predict_raw(inputs))
