"""The forecaster that runs the global model with one station's parameters."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from roadice.models.domain.arrays import Floats, stack_columns
from roadice.models.domain.forecast import Basis, Event
from roadice.models.domain.horizon import LEADS_MIN
from roadice.models.domain.serialization import pack_tensors, unpack_tensors
from roadice.models.features.model_input import ModelInput
from roadice.models.inference.ensemble import GlobalModel, scale_odds
from roadice.models.inference.event_rules import compute_freeze_probability, compute_rule_probabilities
from roadice.models.inference.forecaster import RawPrediction, constrain_probabilities
from roadice.models.outlook.outlook_model import OutlookModel
from roadice.models.physics.site import DEFAULT_SITE_PHYSICS, SitePhysics

# [(measured, estimated), Event]: the largest weight of the learnt probability against the physical rule's (empirical).
# Freezing is learnt as an event and also follows from the temperature interval; their errors differ, so both count.
# The event ensemble does not see an estimated temperature, so without a road sensor only the interval counts.
_MAX_EVENT_WEIGHTS = np.array([[0.3, 1, 1], [0, 1, 1]], dtype=np.float32)
# An estimated temperature depends more on the embedding than a measured one, so it widens more (empirical).
_ESTIMATED_INTERVAL_EXPONENT = 3
_DAYS_FOR_FULL_WEIGHT = 70  # a model of fewer days has seen too few kinds of weather (empirical)
# [Event, lead]: the weight of the outlook's hazards in a model that has seen no slippery day (empirical). The rule for
# snow that is falling now is better in the first hours.
_MAX_OUTLOOK_EVENT_WEIGHTS = np.array(
    [0 * LEADS_MIN, 0 * LEADS_MIN + 0.7, np.interp(LEADS_MIN, (120, 720), (0.05, 0.5))], dtype=np.float32
)
# [lead]: on the online correction's odds, which are verified at 2 hours. Later the site matters less (empirical).
_ODDS_EXPONENTS = np.interp(LEADS_MIN, (120, 360), (1, 0.5)).astype(np.float32)
_MIN_LEARNT_ICE_WEIGHT = 0.5  # below this, the physical rule dominates and ice is reported as derived


@dataclass(frozen=True)
class Donor:
    """A station whose embedding contributes to another's, with its weight from 0 to 1."""

    station_id: str
    weight: float


@dataclass(frozen=True, eq=False)
class SiteParameters:
    """The parameters of a model that are specific to one station."""

    basis: Basis
    embedding: Floats  # [member, EMBEDDING_WIDTH]
    donors: tuple[Donor, ...] = ()
    interval_factor: float = 1.0  # widens the prediction interval until the station's own errors replace it
    holdout_mae_c: float | None = None  # at a lead of 3 hours, on readings that it was not trained on
    is_jointly_trained: bool = False  # fitted together with the global model, so that fine-tuning leaves it alone
    physics: SitePhysics = DEFAULT_SITE_PHYSICS

    def to_header(self) -> dict[str, Any]:
        """Return every field except the embedding, by its stored key."""
        return {
            "basis": self.basis,
            "donors": [{"station_id": donor.station_id, "weight": donor.weight} for donor in self.donors],
            "band": self.interval_factor,
            "error_c": self.holdout_mae_c,
            "jointly_trained": self.is_jointly_trained,
            "physics": list(self.physics),
        }

    @classmethod
    def from_header(cls, header: Mapping[str, Any], embedding: Floats) -> Self:
        """Build the parameters from their stored parts.

        Parameters
        ----------
        header : mapping
            The result of `to_header`, of this release or an earlier one.
        embedding : ndarray, shape (member, EMBEDDING_WIDTH)

        Returns
        -------
        SiteParameters
        """
        basis, interval_factor = Basis(header["basis"]), header["band"]
        donors = tuple(Donor(donor["station_id"], donor["weight"]) for donor in header["donors"])
        # Without the key, joint training is recognised as the only source of own parameters with a factor of 1.
        is_jointly_trained = header.get("jointly_trained", basis is Basis.OWN and interval_factor == 1)
        physics = SitePhysics(*header.get("physics", ()))
        return cls(basis, embedding, donors, interval_factor, header["error_c"], is_jointly_trained, physics)

    def to_bytes(self) -> bytes:
        """Encode the parameters for the store."""
        return pack_tensors(self.to_header(), {"embedding": self.embedding})

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Decode stored parameters.

        Parameters
        ----------
        data : bytes
            The result of `to_bytes`, of this release or an earlier one.

        Returns
        -------
        SiteParameters
        """
        header, tensors = unpack_tensors(data)
        return cls.from_header(header, tensors["embedding"])


@dataclass(frozen=True, eq=False)
class LearntForecaster:
    """The `Forecaster` of one station under a trained model. The protocol documents the properties."""

    version: int
    global_model: GlobalModel
    site: SiteParameters
    row_sites: Sequence[SiteParameters] = ()  # for a batch of stations: one for each row, in place of `site`

    @property
    def basis(self) -> Basis:
        return self.site.basis

    @property
    def outlook_model(self) -> OutlookModel:
        return self.global_model.outlook

    @property
    def site_physics(self) -> SitePhysics:
        return self.site.physics

    @property
    def temperature_weight(self) -> float:
        return min(self.global_model.training_days / _DAYS_FOR_FULL_WEIGHT, 1) ** 0.5

    @cached_property
    def event_weights(self) -> Floats:
        return 1 - _MAX_OUTLOOK_EVENT_WEIGHTS * np.float32(1 - self.global_model.outlook.experience)

    @cached_property
    def ice_derived(self) -> bool:
        ice_weight = self.global_model.event_model_weight[Event.ICE]
        return self.global_model.ice_derived or bool(ice_weight < _MIN_LEARNT_ICE_WEIGHT)

    @property
    def uses_derived_labels(self) -> bool:
        return self.global_model.ice_derived

    @property
    def uses_online_correction(self) -> bool:
        return True

    @cached_property
    def _embeddings(self) -> Floats:
        return stack_columns(*(site.embedding for site in self.row_sites or [self.site]))

    @cached_property
    def _interval_factors(self) -> tuple[Floats, Floats]:
        """For a measured and an estimated temperature, as [row or 1, 1 + lead]."""
        by_site = np.array([[site.interval_factor] for site in self.row_sites or [self.site]], dtype=np.float32)
        measured, estimated = self.global_model.calibration.interval_factor
        return measured * by_site, estimated * by_site**_ESTIMATED_INTERVAL_EXPONENT

    def predict_raw(self, inputs: ModelInput) -> RawPrediction:
        """Run the global model with the station's embedding.

        Parameters
        ----------
        inputs : ModelInput
            One row for each issue time.

        Returns
        -------
        RawPrediction
        """
        is_estimated, (measured_factor, estimated_factor) = inputs.is_estimated, self._interval_factors
        trajectory_c, probability = self.global_model.predict_uncalibrated(
            inputs.features, is_estimated, self._embeddings
        )
        trajectory_c[:, 0] += inputs.reference_temp_c[:, None]
        interval_factor = np.where(is_estimated[:, None], estimated_factor, measured_factor)
        return RawPrediction(trajectory_c, interval_factor, probability)

    def compute_probabilities(
        self, inputs: ModelInput, raw: RawPrediction, surface_temp_c: Floats, surface_now_c: Floats, odds: Floats | None
    ) -> Floats:
        """Blend the learnt probabilities with those of the physical rules, and calibrate the result.

        Parameters
        ----------
        inputs, raw, surface_temp_c, surface_now_c, odds
            As for `Forecaster.compute_probabilities`.

        Returns
        -------
        ndarray, shape (row, Event, lead)
            The probability of freezing is at least what the temperature quantiles imply.
        """
        if raw.probability is None:
            raise ValueError("raw.probability is None: raw must be the result of this forecaster's predict_raw")
        model = self.global_model
        if model.needs_ice_rules:
            by_rule = compute_rule_probabilities(inputs, surface_temp_c, surface_now_c, model.ice_rule_factor)
        else:
            by_rule = compute_freeze_probability(surface_temp_c)[:, None].repeat(len(Event), axis=1)
        learnt = raw.probability if odds is None else scale_odds(raw.probability, odds[..., None] ** _ODDS_EXPONENTS)
        max_weights = _MAX_EVENT_WEIGHTS.take(inputs.is_estimated, axis=0)
        weights = model.event_model_weight * max_weights
        probability = scale_odds(by_rule + weights[..., None] * (learnt - by_rule), model.calibration.odds_factor)
        min_freeze = compute_freeze_probability(surface_temp_c, between_leads=False)
        probability[:, Event.FREEZE] = np.maximum(probability[:, Event.FREEZE], min_freeze)
        return constrain_probabilities(probability, inputs, derive_missing_events=model.ice_derived)
