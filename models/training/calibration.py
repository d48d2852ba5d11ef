"""Calibration of prediction intervals and event odds on the holdout."""

from dataclasses import replace

import numpy as np

from roadice.models.domain.arrays import Doubles
from roadice.models.domain.forecast import Event
from roadice.models.domain.horizon import LEADS_MIN
from roadice.models.inference.bias_correction import TARGET_NORMALISED_ERROR, compute_normalised_errors
from roadice.models.inference.ensemble import Calibration
from roadice.models.training.dataset import Dataset
from roadice.models.training.holdout_evaluation import HoldoutEvaluation

# All values are empirical. A holdout of a few days covers only one or two weather situations, so each factor is
# shrunk toward its default: by a prior weight for small samples, and by an exponent below 1.
_INTERVAL_SHRINKAGE_EXPONENT = 0.5
_INTERVAL_PRIOR_CASE_COUNT = 50
# Intervals fitted to the training data are too narrow for later data, increasingly so with the lead time.
_DEFAULT_INTERVAL_FACTORS = 1.1 + 0.45 * LEADS_MIN / LEADS_MIN[-1]
_ODDS_SHRINKAGE_EXPONENT = 0.25
_ODDS_PRIOR_ONSET_COUNT = 30
_ODDS_LEAD_MIN = 180  # longer leads have too few independent cases
_CASES_PER_ONSET = 6  # about this many consecutive cases have the same onset within _ODDS_LEAD_MIN


def remove_road_sensors(dataset: Dataset) -> Dataset:
    """Return the cases as they would be without a road temperature sensor.

    Parameters
    ----------
    dataset : Dataset
        Any cases.

    Returns
    -------
    Dataset
        Those whose road temperature can be estimated, with the labels unchanged.
    """
    inputs = dataset.inputs
    current_events = inputs.current_events.copy()
    current_events[:, :, Event.FREEZE] = current_events[:, 1] = np.nan
    masked_inputs = replace(inputs, surface_c=np.full_like(inputs.surface_c, np.nan), current_events=current_events)
    return replace(dataset, inputs=masked_inputs)[~np.isnan(inputs.estimated_surface_c)]


def fit_calibration(measured: HoldoutEvaluation, estimated: HoldoutEvaluation | None) -> Calibration:
    """Fit the factors that scale a model's prediction intervals and event odds.

    Parameters
    ----------
    measured : HoldoutEvaluation
        The uncalibrated model on the holdout.
    estimated : HoldoutEvaluation or None
        The same after `remove_road_sensors`; None if that leaves no case.

    Returns
    -------
    Calibration
        Interval factors of shape (2, 1 + lead), for a measured and an estimated road temperature, and odds factors
        of shape (Event, lead). All are unitless.
    """
    with_sensor = measured[~measured.dataset.inputs.is_estimated]
    interval_factors = np.array([_fit_interval_factors(with_sensor), _fit_interval_factors(estimated)])
    odds_factors = np.repeat(_fit_odds_factors(measured)[:, None], len(LEADS_MIN), axis=1)
    return Calibration(interval_factors.astype(np.float32), odds_factors.astype(np.float32))


def _fit_odds_factors(evaluation: HoldoutEvaluation) -> Doubles:
    """Return the shrunk ratio of observed to expected onsets for each event."""
    labels, probability = evaluation.onset_labels, evaluation.probability
    is_included = ~np.isnan(labels + probability) & (LEADS_MIN == _ODDS_LEAD_MIN)
    observed_count, expected_count = (
        np.sum(values, axis=(0, 2), where=is_included, dtype=float) / _CASES_PER_ONSET + _ODDS_PRIOR_ONSET_COUNT
        for values in (labels, probability)
    )
    return np.asarray((observed_count / expected_count) ** _ODDS_SHRINKAGE_EXPONENT)


def _fit_interval_factors(evaluation: HoldoutEvaluation | None) -> Doubles:
    """Return a factor for lead 0 and for each lead. Lead 0 takes that of the first lead."""
    factors = _DEFAULT_INTERVAL_FACTORS
    if evaluation is not None:
        quantiles_c = evaluation.surface_temp_c
        trajectory_c = np.concatenate([quantiles_c[:, 1:2], np.diff(quantiles_c, axis=1)], axis=1)
        errors = compute_normalised_errors(trajectory_c, evaluation.dataset.observed_temp_c[:, 1:])
        case_counts = (~np.isnan(errors)).sum(axis=0)
        factor_sums = np.nansum(errors, axis=0) / TARGET_NORMALISED_ERROR + _INTERVAL_PRIOR_CASE_COUNT * factors
        fitted_factors = factor_sums / (case_counts + _INTERVAL_PRIOR_CASE_COUNT)
        factors = factors * (fitted_factors / factors) ** _INTERVAL_SHRINKAGE_EXPONENT
    return np.asarray(np.r_[factors[0], factors])
