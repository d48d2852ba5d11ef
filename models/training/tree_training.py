"""Training of the gradient-boosted event trees. Trees do not extrapolate, so they are robust in unfamiliar weather."""

import numpy as np

from roadice.models.domain.arrays import Doubles, Floats, Indices
from roadice.models.domain.forecast import ONSET_WINDOW_MIN, Event
from roadice.models.domain.horizon import LEADS_MIN
from roadice.models.inference.boosted_trees import TREE_DEPTH, BoostedTrees
from roadice.models.inference.ensemble import EMBEDDING_WIDTH, TREE_TARGETS
from roadice.models.inference.input_layout import INPUT_SENSOR_GROUPS
from roadice.models.training.augmentation import (
    COLD_ROAD_LIMIT_C,
    SITE_DROPOUT_RATE,
    TrainingData,
    sample_feature_masks,
)
from roadice.models.training.dataset import Dataset
from roadice.models.training.hyperparameters import EVENT_CONFIG

# All values are empirical.
TREE_COUNT = 100  # at an effort of 1
_MIN_TREE_COUNT, _MAX_EFFORT = 10, 3
_MAX_LEARNING_RATE = 0.3
_MAX_SAMPLE_COUNT = 25_000
# Ice within 2 hours is the rarest target, and the only one that gains from a larger sample.
_RARE_TARGET, _RARE_MAX_SAMPLE_COUNT, _RARE_MIN_NEGATIVE_SAMPLING_RATE = (Event.ICE, 120), 80_000, 0.5
_RARE_OPTIONS = {"max_features": 0.02, "l2_regularization": 30}  # its few onsets are easily overfitted
_MIN_CLASS_COUNT = 20  # with fewer positive or negative cases, the model is a constant
_POSITIVE_PSEUDOCOUNT, _NEGATIVE_PSEUDOCOUNT = 0.5, 50  # the prior of that constant: about 1%
_MIN_ONSET_COUNT = 200  # with fewer, the onset time is a constant
_ONGOING_EVENT_SAMPLING_RATE = 0.3
_WARM_ROAD_SAMPLING_RATE = 0.05
_NEGATIVES_PER_POSITIVE, _MIN_NEGATIVE_SAMPLING_RATE = 3, 0.2
_SITE_OFFSET_LEAD_INDEX = int(LEADS_MIN.searchsorted(120))
_SITE_OFFSET_PRIOR_COUNT = 8  # cases with an onset
_SITE_OFFSET_MAX_TEMP_C = COLD_ROAD_LIMIT_C / 2

# The inputs of the event MLPs, followed by one site offset for each event.
_INPUT_COLUMNS = np.r_[np.flatnonzero(EVENT_CONFIG.get_input_mask()), len(INPUT_SENSOR_GROUPS) + np.arange(len(Event))]


def fit_event_trees(training_data: TrainingData, target_index: int, effort: float) -> BoostedTrees:
    """Train the trees that predict the log-odds of one event by one lead.

    Parameters
    ----------
    training_data : TrainingData
        The cases, their sites and the scaler.
    target_index : int
        The index into `TREE_TARGETS`, which is also the random seed.
    effort : float
        A multiplier on the number of trees.

    Returns
    -------
    BoostedTrees
        A constant if either class has too few cases.
    """
    from sklearn.ensemble import HistGradientBoostingClassifier  # slow to import

    event, lead_min = TREE_TARGETS[target_index]
    dataset, rng = training_data.dataset, np.random.default_rng(target_index)
    labels = dataset.event_labels[:, event, LEADS_MIN.searchsorted(lead_min)].astype(np.float32)
    tree_count = _get_tree_count(effort)

    # Sampling is much faster than weighting. Only the undersampling of negatives changes the odds, by a known factor.
    sampling_rates = (
        np.where(dataset.onset_eligible[:, event], 1, _ONGOING_EVENT_SAMPLING_RATE)
        * np.where(dataset.inputs.reference_temp_c < COLD_ROAD_LIMIT_C, 1, _WARM_ROAD_SAMPLING_RATE)
        * ~np.isnan(labels)
    )
    positive_count, negative_count = sampling_rates[labels == 1].sum(), sampling_rates[labels == 0].sum()
    if min(positive_count, negative_count) < _MIN_CLASS_COUNT:
        odds = (positive_count + _POSITIVE_PSEUDOCOUNT) / (negative_count + _NEGATIVE_PSEUDOCOUNT)
        return BoostedTrees.from_constant(float(np.log(odds)), tree_count)
    is_rare = (event, lead_min) == _RARE_TARGET
    min_negative_rate = _RARE_MIN_NEGATIVE_SAMPLING_RATE if is_rare else _MIN_NEGATIVE_SAMPLING_RATE
    negative_rate = min(1, max(min_negative_rate, _NEGATIVES_PER_POSITIVE * positive_count / negative_count))
    sampling_rates[labels == 0] *= negative_rate
    sampling_rates *= min(1, (_RARE_MAX_SAMPLE_COUNT if is_rare else _MAX_SAMPLE_COUNT) / sampling_rates.sum())
    rows, inputs = _build_inputs(training_data, np.flatnonzero(rng.random(len(dataset)) < sampling_rates), event, rng)
    if not _MIN_CLASS_COUNT <= labels[rows].sum() <= len(rows) - _MIN_CLASS_COUNT:
        return BoostedTrees.from_constant(float(np.log(positive_count / negative_count)), tree_count)
    # At long leads many cases share one outcome, so the leaves must be larger.
    options = _get_boosting_options(tree_count, total_learning_rate=7, min_samples_leaf=max(50, lead_min // 2))
    if is_rare:
        options = _get_boosting_options(tree_count, total_learning_rate=12, min_samples_leaf=150) | _RARE_OPTIONS
    classifier = HistGradientBoostingClassifier(**options).fit(inputs, labels[rows])
    return BoostedTrees.from_sklearn(classifier, _INPUT_COLUMNS.tolist(), float(np.log(negative_rate)))


def fit_onset_time_trees(training_data: TrainingData, effort: float) -> BoostedTrees:
    """Train the trees that predict the time until ice, given that it forms within `ONSET_WINDOW_MIN`.

    Parameters
    ----------
    training_data, effort
        As in `fit_event_trees`.

    Returns
    -------
    BoostedTrees
        Its output is in minutes. It is a constant if there are too few onsets.
    """
    from sklearn.ensemble import HistGradientBoostingRegressor  # slow to import

    labels = training_data.dataset.event_labels[:, Event.ICE, LEADS_MIN <= ONSET_WINDOW_MIN]
    ice_rows = np.flatnonzero(labels[:, -1] == 1)[-_MAX_SAMPLE_COUNT:]
    rows, inputs = _build_inputs(training_data, ice_rows, Event.ICE, np.random.default_rng(0))
    tree_count = _get_tree_count(effort)
    if len(rows) < _MIN_ONSET_COUNT:
        return BoostedTrees.from_constant(ONSET_WINDOW_MIN / 2, tree_count)
    onset_min = LEADS_MIN[(labels[rows] == 1).argmax(axis=1)] - LEADS_MIN[0] / 2  # the middle of the lead step
    options = _get_boosting_options(tree_count, total_learning_rate=5, min_samples_leaf=30)
    regressor = HistGradientBoostingRegressor(**options).fit(inputs, onset_min)
    return BoostedTrees.from_sklearn(regressor, _INPUT_COLUMNS.tolist(), 0)


def compute_site_event_offsets(
    dataset: Dataset, site_indices: Indices, site_count: int, probability: Floats | None = None
) -> Floats:
    """Compute the log ratio of observed to expected onsets at each site, shrunk toward 0.

    Sensors differ widely in how readily they report ice. These offsets are the trees' only site parameters.

    Parameters
    ----------
    dataset : Dataset
        The cases. Only those on a cold road count.
    site_indices : ndarray of int, shape (case,)
        Each case's site, or -1 to ignore it.
    site_count : int
        The number of sites.
    probability : ndarray, shape (case, Event, lead), optional
        A model's probabilities, which give the expected onsets. By default the base rate of all cases does.

    Returns
    -------
    ndarray, shape (site, EMBEDDING_WIDTH)
        One unitless offset for each event, padded with zeros.
    """
    offsets = np.zeros((site_count, EMBEDDING_WIDTH), dtype=np.float32)
    is_cold_site_case = (dataset.inputs.reference_temp_c < _SITE_OFFSET_MAX_TEMP_C) & (site_indices >= 0)
    for event in Event:
        labels = dataset.event_labels[:, event, _SITE_OFFSET_LEAD_INDEX].astype(float)
        is_included = is_cold_site_case & dataset.onset_eligible[:, event] & ~np.isnan(labels)
        if not is_included.any():
            continue
        expected: Doubles = (
            np.full(len(labels), labels[is_included].mean())
            if probability is None
            else probability[:, event, _SITE_OFFSET_LEAD_INDEX].astype(float)
        )
        observed_counts, expected_counts = (
            np.bincount(site_indices[is_included], values[is_included], site_count) + _SITE_OFFSET_PRIOR_COUNT
            for values in (labels, expected)
        )
        offsets[:, event] = np.log(observed_counts / expected_counts)
    return offsets


def _get_tree_count(effort: float) -> int:
    return max(_MIN_TREE_COUNT, round(TREE_COUNT * min(effort, _MAX_EFFORT)))


def _get_boosting_options(
    tree_count: int, *, total_learning_rate: float, min_samples_leaf: int
) -> dict[str, float | None]:
    """Return scikit-learn's parameters. `total_learning_rate` is the learning rate times `tree_count`."""
    return {
        "learning_rate": min(total_learning_rate / tree_count, _MAX_LEARNING_RATE),
        "max_iter": tree_count,
        "max_depth": TREE_DEPTH,
        "max_leaf_nodes": None,
        "min_samples_leaf": min_samples_leaf,
        "l2_regularization": 10,
        "max_features": 0.1,
        "max_bins": 31,
        "early_stopping": False,
        "random_state": 0,
    }


def _build_inputs(
    training_data: TrainingData, rows: Indices, event: Event, rng: np.random.Generator
) -> tuple[Indices, Floats]:
    """Return those `rows` in which no unmasked sensor already reports `event`, and their randomly masked inputs."""
    all_inputs = training_data.dataset.inputs
    is_visible, is_state_masked = sample_feature_masks(rng, len(rows), mask_surface=True)
    needs_forecast = (all_inputs.current_events[rows, 0, event] != 1) | (is_state_masked & (event != Event.FREEZE))
    rows, is_visible = rows[needs_forecast], is_visible[needs_forecast]
    inputs, site_indices = all_inputs[rows], training_data.site_indices[rows]
    has_site = (site_indices >= 0) & (rng.random(len(rows)) >= SITE_DROPOUT_RATE)
    site_offsets = training_data.site_event_offsets[site_indices] * has_site[:, None]
    scaled_inputs = training_data.scaler.transform_features(inputs.features, inputs.is_estimated) * is_visible
    return rows, np.concatenate([scaled_inputs, site_offsets], axis=1)[:, _INPUT_COLUMNS]
