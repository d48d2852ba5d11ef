"""The forecaster of a network with no trained model.

Its weights are 0, so the heat balance and the prior hazards make the whole forecast. Its own prediction, persistence
with the physical rules, is the baseline that a first model must beat.
"""

from dataclasses import dataclass, field

import numpy as np

from roadice.models.domain.arrays import Floats, stack_columns
from roadice.models.domain.forecast import Basis, Event
from roadice.models.domain.horizon import TRAJECTORY_LEADS_H
from roadice.models.features.model_input import ModelInput
from roadice.models.inference.event_rules import compute_rule_probabilities
from roadice.models.inference.forecaster import Forecaster, RawPrediction, constrain_probabilities
from roadice.models.outlook.outlook_model import DEFAULT_OUTLOOK_MODEL, OutlookModel
from roadice.models.physics.site import DEFAULT_SITE_PHYSICS, SitePhysics

# The half-width of persistence's 80% interval, which is empirical. It grows a little faster than a random walk's.
_PERSISTENCE_HALF_WIDTH_C = 0.15 + 0.55 * TRAJECTORY_LEADS_H**0.65


@dataclass(frozen=True, eq=False)
class FallbackForecaster:
    """The `Forecaster` that needs no training, and only one reading. The protocol documents the members."""

    version: int = 0
    basis: Basis = Basis.FALLBACK
    outlook_model: OutlookModel = DEFAULT_OUTLOOK_MODEL
    site_physics: SitePhysics = DEFAULT_SITE_PHYSICS
    temperature_weight: float = 0
    event_weights: Floats = field(default_factory=lambda: np.zeros((len(Event), 1), dtype=np.float32))
    ice_derived: bool = True
    uses_derived_labels: bool = False
    uses_online_correction: bool = False

    def predict_raw(self, inputs: ModelInput) -> RawPrediction:
        """Predict that the temperature persists."""
        half_width_c = np.tile(_PERSISTENCE_HALF_WIDTH_C, (len(inputs), 1))
        median_c = inputs.reference_temp_c[:, None].repeat(len(TRAJECTORY_LEADS_H), axis=1)
        return RawPrediction(stack_columns(median_c, half_width_c, half_width_c), np.ones_like(half_width_c), None)

    def compute_probabilities(
        self, inputs: ModelInput, raw: RawPrediction, surface_temp_c: Floats, surface_now_c: Floats, odds: Floats | None
    ) -> Floats:
        """Compute the event probabilities by the physical rules alone."""
        probability = compute_rule_probabilities(inputs, surface_temp_c, surface_now_c)
        return constrain_probabilities(probability, inputs, derive_missing_events=True)


FALLBACK_FORECASTER: Forecaster = FallbackForecaster()
