"""The global model that all stations share: small MLP ensembles and boosted trees, run with numpy.

Every coefficient in this module is empirical. Stored weights depend on them, so a change alters stored models.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from roadice.models.domain.arrays import HALF, ONE, ZERO, Floats, Mask, compute_logistic, create_row, create_scalar
from roadice.models.domain.forecast import ONSET_WINDOW_MIN, Event
from roadice.models.domain.horizon import DEFAULT_HORIZON, LEADS_MIN, TRAJECTORY_LEADS_H, Horizon
from roadice.models.features.derived import compute_solar_forcing_change
from roadice.models.inference.boosted_trees import BoostedTrees, TreeEvaluator
from roadice.models.inference.input_layout import FeatureScaler
from roadice.models.outlook.outlook_model import DEFAULT_OUTLOOK_MODEL, OutlookModel

EMBEDDING_WIDTH = 8  # the parameters that each ensemble member learns for each station

# The MLPs predict in units of a typical change over each lead, so that all leads have similar weight in the loss.
TYPICAL_CHANGE_C = 0.15 + 0.35 * TRAJECTORY_LEADS_H**0.6
_TYPICAL_INITIAL_ERROR_C = 0.6  # of a surface temperature that is estimated without a road sensor
TYPICAL_ESTIMATE_ERROR_C = np.hypot(TYPICAL_CHANGE_C, _TYPICAL_INITIAL_ERROR_C)
_CHANGE_UNITS_C, _ESTIMATE_UNITS_C = create_row([TYPICAL_CHANGE_C] * 3), create_row([TYPICAL_ESTIMATE_ERROR_C] * 3)
TRAJECTORY_OUTPUT_COUNT = 3 * len(TRAJECTORY_LEADS_H)

# The remaining outputs are the fraction of the clear-sky solar forcing that reaches the road, at a few leads. A product
# of the two extrapolates to a higher sun than in the training data, which a sum of learnt effects does not.
_SOLAR_GAIN_KNOTS_H = (0, 1, 3, 6, 12)
SOLAR_GAIN_BASIS = np.array(
    [np.interp(TRAJECTORY_LEADS_H, _SOLAR_GAIN_KNOTS_H, knot) for knot in np.eye(len(_SOLAR_GAIN_KNOTS_H))],
    dtype=np.float32,
)
DEFAULT_SOLAR_GAIN = 0.3
FULL_SUN_WARMING_C = 15  # for a change of 1 in the solar forcing, at a gain of 1

# An event's hazard rate is predicted at a few leads, and interpolated linearly in log time before the softplus.
_HAZARD_KNOTS_MIN = np.array([15, 45, 90, 180, 360, 720])
_LOG_LEADS = np.log(LEADS_MIN)
HAZARD_BASIS = np.array(
    [np.interp(_LOG_LEADS, np.log(_HAZARD_KNOTS_MIN), knot) for knot in np.eye(len(_HAZARD_KNOTS_MIN))],
    dtype=np.float32,
)
HAZARD_OFFSET = -4.5  # an output of 0 gives a hazard rate of about 1% an hour
LEAD_STEPS_H = np.diff(TRAJECTORY_LEADS_H)
_LOG_SURVIVAL_WEIGHTS = -np.triu(np.tile(LEAD_STEPS_H[:, None], len(LEADS_MIN)))  # integrate the rates to each lead
_MIN_PROBABILITY, _MAX_PROBABILITY = create_scalar(1e-6), create_scalar(1 - 1e-6)  # keep log-odds finite
# Long leads are trained on few independent cases, and their high probabilities verify less often than stated.
_LONG_LEAD_SHRINKAGE = create_row([0.7 * (LEADS_MIN / DEFAULT_HORIZON.end_min) ** 1.5] * len(Event))

# The (event, lead in minutes) pairs that the trees predict too. The MLPs' curve is moved halfway to the trees there.
TREE_TARGETS = (
    (Event.FREEZE, 120),
    *((Event.ICE, lead_min) for lead_min in (120, 360, 720)),
    *((Event.SLIPPERY, lead_min) for lead_min in (120, 360, 720)),
)
_TREE_EVENTS, _TREE_LEADS_MIN = np.array(TREE_TARGETS).T
_TREE_COLUMNS = _TREE_EVENTS * len(LEADS_MIN) + DEFAULT_HORIZON.get_indices(_TREE_LEADS_MIN)
# One further tree model predicts the mean time to ice, given that it forms within ONSET_WINDOW_MIN.
_ONSET_LEAD_COUNT = DEFAULT_HORIZON.count_leads(ONSET_WINDOW_MIN)
_ONSET_LEAD_FRACTIONS = LEADS_MIN[:_ONSET_LEAD_COUNT].astype(np.float32) / ONSET_WINDOW_MIN
_MIN_MEAN_ONSET_MIN, _MAX_MEAN_ONSET_MIN, _ONSET_WINDOW_MIN = (
    create_scalar(fraction * ONSET_WINDOW_MIN) for fraction in (0.1, 0.8, 1)
)


def _build_tree_interpolation() -> Floats:
    """Return [target, Event * lead]: the fraction of each target's shift in log-odds that each lead takes."""
    weights = np.zeros((len(TREE_TARGETS), len(Event), len(LEADS_MIN)), dtype=np.float32)
    for target_index, (event, lead_min) in enumerate(TREE_TARGETS):
        knots_min = np.r_[_TREE_LEADS_MIN[event == _TREE_EVENTS], DEFAULT_HORIZON.end_min + 1]
        weights[target_index, event] = np.interp(_LOG_LEADS, np.log(knots_min), knots_min == lead_min)
    return weights.reshape(len(weights), -1)


_TREE_INTERPOLATION = _build_tree_interpolation()


class MlpEnsembleWeights(NamedTuple):
    """An ensemble of MLPs with two hidden SiLU layers. The first axis of each array is the member."""

    input_weights: Floats
    embedding_weights: Floats
    input_bias: Floats
    hidden_weights: Floats
    hidden_bias: Floats
    output_weights: Floats
    output_bias: Floats
    lead_shares: Floats  # [member, 1 + lead]: each member's share in the ensemble's mean

    @property
    def member_count(self) -> int:
        return len(self.input_weights)

    def compute_outputs(self, inputs: Floats, embedding: Floats) -> Floats:
        """Run each member.

        Parameters
        ----------
        inputs : ndarray, shape (row, input)
            The result of `FeatureScaler.transform_features`.
        embedding : ndarray, shape (member, row or 1, EMBEDDING_WIDTH)

        Returns
        -------
        ndarray, shape (member, row, output)
        """
        hidden = _apply_silu(inputs @ self.input_weights + (embedding @ self.embedding_weights + self.input_bias))
        return _apply_silu(hidden @ self.hidden_weights + self.hidden_bias) @ self.output_weights + self.output_bias


class Calibration(NamedTuple):
    """Corrections to the model's confidence, fitted on data later than the training data."""

    interval_factor: Floats  # [(measured, estimated), 1 + lead]: a factor on the prediction interval's half-widths
    odds_factor: Floats  # [Event, lead]

    @classmethod
    def create_identity(cls) -> Self:
        """Return the calibration that changes nothing."""
        interval_factor = np.ones((2, len(TRAJECTORY_LEADS_H)), dtype=np.float32)
        return cls(interval_factor, np.ones((len(Event), len(LEADS_MIN)), dtype=np.float32))


@dataclass(frozen=True, eq=False)
class GlobalModel:
    """The parameters that all stations share. The weights are in the order of `CURRENT_INPUT_LAYOUT`."""

    scaler: FeatureScaler
    temperature: MlpEnsembleWeights  # predicts the change from the measured surface temperature
    virtual: MlpEnsembleWeights  # predicts the change from an estimate, for a station without a road sensor
    events: MlpEnsembleWeights
    trees: BoostedTrees  # a model for each of TREE_TARGETS, then one for the time to ice
    event_model_weight: Floats  # [Event]: 0 for the physical rule alone, up to 1 after enough onsets in training
    ice_rule_factor: float  # the observed over the expected frequency of ice by the physical rule, at most 1
    ice_derived: bool  # no station reported a surface state, so the ice labels were derived by rule
    calibration: Calibration = field(default_factory=Calibration.create_identity)
    horizon: Horizon = DEFAULT_HORIZON  # the leads of its outputs
    outlook: OutlookModel = DEFAULT_OUTLOOK_MODEL
    training_days: float = np.inf  # the span of its training data

    @property
    def ensembles(self) -> tuple[MlpEnsembleWeights, MlpEnsembleWeights, MlpEnsembleWeights]:
        """The MLP ensembles, in the order of their members' rows in an embedding."""
        return self.temperature, self.virtual, self.events

    @cached_property
    def needs_ice_rules(self) -> bool:
        """Whether the physical rules still have weight in the probability of ice or of a slippery road."""
        return bool(self.event_model_weight[Event.ICE :].min() < 1)

    @cached_property
    def _tree_evaluator(self) -> TreeEvaluator:
        return TreeEvaluator(self.trees)

    def create_zero_embedding(self) -> Floats:
        """Return the embedding of an average station: a row for each MLP, and a last row for the trees."""
        member_count = sum(ensemble.member_count for ensemble in self.ensembles)
        return np.zeros((member_count + 1, EMBEDDING_WIDTH), dtype=np.float32)

    def predict_uncalibrated(self, features: Floats, is_estimated: Mask, embedding: Floats) -> tuple[Floats, Floats]:
        """Predict the temperature change and event probabilities.

        Parameters
        ----------
        features : ndarray, shape (row, feature)
            In the order of `FEATURE_NAMES`; NaN where unknown.
        is_estimated : ndarray of bool, shape (row,)
            Rows without a valid road sensor, for which the virtual sensor's ensemble runs.
        embedding : ndarray, shape (member + 1, EMBEDDING_WIDTH) or (member + 1, row, EMBEDDING_WIDTH)
            The station's embedding, or that of each row's station.

        Returns
        -------
        trajectory_c : ndarray, shape (row, 3, 1 + lead)
            The median change from the reference temperature, and the lower and upper half-widths of the 80%
            prediction interval, in °C.
        probability : ndarray, shape (row, Event, lead)
            The cumulative probability of each event.
        """
        inputs = self.scaler.transform_features(features, is_estimated)
        embedding = embedding.reshape(len(embedding), -1, EMBEDDING_WIDTH)
        trajectory_c = self._predict_trajectory(features, inputs, is_estimated, embedding)
        return trajectory_c, self._predict_events(inputs, embedding)

    def _predict_trajectory(self, features: Floats, inputs: Floats, is_estimated: Mask, embedding: Floats) -> Floats:
        warming_c = FULL_SUN_WARMING_C * compute_solar_forcing_change(features)
        first_virtual = self.temperature.member_count
        trajectory_c = _run_trajectory_ensemble(
            self.temperature, inputs, embedding[:first_virtual], _CHANGE_UNITS_C, warming_c
        )
        if np.count_nonzero(is_estimated):
            members = embedding[first_virtual : first_virtual + self.virtual.member_count]
            members = members[:, is_estimated] if members.shape[1] > 1 else members
            trajectory_c[is_estimated] = _run_trajectory_ensemble(
                self.virtual, inputs[is_estimated], members, _ESTIMATE_UNITS_C, warming_c[is_estimated]
            )
        return trajectory_c

    def _predict_events(self, inputs: Floats, embedding: Floats) -> Floats:
        mlp_probability = self._predict_mlp_events(inputs, embedding[-1 - self.events.member_count : -1])
        site_event_offsets = embedding[-1].repeat(len(inputs) // embedding.shape[1], axis=0)
        tree_scores = self._tree_evaluator.predict_scores(np.concatenate([inputs, site_event_offsets], axis=1))
        probability = _blend_tree_probabilities(mlp_probability, tree_scores[:, :-1])
        ice_within_window = probability[:, Event.ICE, _ONSET_LEAD_COUNT - 1, None]
        probability[:, Event.ICE, :_ONSET_LEAD_COUNT] = ice_within_window * _compute_onset_cdf(tree_scores[:, -1:])
        return probability / (ONE + _LONG_LEAD_SHRINKAGE * probability)

    def _predict_mlp_events(self, inputs: Floats, member_embeddings: Floats) -> Floats:
        """Return [row, Event, lead]: the members' mean cumulative probability."""
        knots = self.events.compute_outputs(inputs, member_embeddings).reshape(-1, len(_HAZARD_KNOTS_MIN))
        log_survival = _apply_softplus(knots.dot(HAZARD_BASIS) + HAZARD_OFFSET).dot(_LOG_SURVIVAL_WEIGHTS)
        by_member = np.expm1(log_survival).reshape(self.events.member_count, len(inputs), len(Event), len(LEADS_MIN))
        mean = -np.einsum("mrel,ml->rel", by_member, self.events.lead_shares[:, 1:])
        return np.asarray(np.minimum(np.maximum(mean, _MIN_PROBABILITY), _MAX_PROBABILITY))


def _run_trajectory_ensemble(
    ensemble: MlpEnsembleWeights, inputs: Floats, member_embeddings: Floats, unit_c: Floats, warming_c: Floats
) -> Floats:
    """Return [row, 3, 1 + lead] in °C. `warming_c` [row, 1 + lead] is the change that full sunshine would cause."""
    outputs = ensemble.compute_outputs(inputs, member_embeddings)
    solar_gain = outputs[..., TRAJECTORY_OUTPUT_COUNT:] @ SOLAR_GAIN_BASIS
    by_member = np.concatenate([outputs[..., :TRAJECTORY_OUTPUT_COUNT], solar_gain], axis=2)
    mean = np.einsum(
        "mrql,ml->rql", by_member.reshape(*outputs.shape[:2], 4, len(TRAJECTORY_LEADS_H)), ensemble.lead_shares
    )
    mean[:, 1:3] = _apply_softplus(mean[:, 1:3] + ONE)
    trajectory_c: Floats = mean[:, :3] * unit_c
    trajectory_c[:, 0] += (mean[:, 3] + DEFAULT_SOLAR_GAIN) * warming_c
    return trajectory_c


def scale_odds(probability: Floats, factor: Floats) -> Floats:
    """Multiply the odds of a probability.

    Parameters
    ----------
    probability : ndarray
        From 0 to 1.
    factor : ndarray
        Positive, and broadcastable against `probability`.

    Returns
    -------
    ndarray
        The probability whose odds are `factor` times as high.
    """
    scaled = probability * factor
    return np.asarray(scaled / (scaled + (ONE - probability)))


def _blend_tree_probabilities(mlp_probability: Floats, tree_log_odds: Floats) -> Floats:
    """Shift [row, Event, lead] so that at each of TREE_TARGETS it is the mean of the MLPs' and the trees' values."""
    by_column = mlp_probability.reshape(len(mlp_probability), len(Event) * len(LEADS_MIN))
    original = by_column.take(_TREE_COLUMNS, axis=1)
    blended = np.minimum(HALF * (original + compute_logistic(tree_log_odds)), _MAX_PROBABILITY)
    log_odds_shift = np.log(blended * (ONE - original) / (original * (ONE - blended))).dot(_TREE_INTERPOLATION)
    return scale_odds(mlp_probability, np.exp(log_odds_shift).reshape(mlp_probability.shape))


def _compute_onset_cdf(mean_onset_min: Floats) -> Floats:
    """Return the fraction of onsets by each lead up to ONSET_WINDOW_MIN: the power law that has the given mean."""
    mean_onset_min = np.minimum(np.maximum(mean_onset_min, _MIN_MEAN_ONSET_MIN), _MAX_MEAN_ONSET_MIN)
    return np.asarray(_ONSET_LEAD_FRACTIONS ** (mean_onset_min / (_ONSET_WINDOW_MIN - mean_onset_min)))


def _apply_silu(values: Floats) -> Floats:
    half = values * HALF
    return np.asarray(half + half * np.tanh(half))


def _apply_softplus(values: Floats) -> Floats:
    decay = np.exp(-np.abs(values))
    return np.asarray(np.maximum(values, ZERO) + np.log1p(decay))
