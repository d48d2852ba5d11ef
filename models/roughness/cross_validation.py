"""Model selection by cross-validation, with whole sections held out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.metrics import r2_score
from sklearn.model_selection import GroupKFold

from roadice.models.domain.arrays import Doubles
from roadice.models.roughness.baselines import SigmoidMlp
from roadice.models.roughness.dataset import PREVIOUS_IRI_INPUT, RoughnessDataset, get_source_column
from roadice.models.roughness.model import RoughnessEstimator, RoughnessModelType, SelectedModel

FOLD_COUNT = 5
MIN_SECTION_COUNT = 20  # empirical: four sections in each fold
MAX_VISIT_COUNT = 10_000  # a larger table is sampled at random, which bounds the training time
_MAX_PERMUTED_VISIT_COUNT = 300  # in each fold, which bounds the time of the permutation importances
_INTERVAL_QUANTILES = (0.1, 0.9)
_IMPORTANCE_HEADER = "permutation importance (R² decrease)"
# The header of each model's input statistic, and how to aggregate it over the inputs of one source column.
_INPUT_STATISTICS = {
    RoughnessModelType.NETWORK: ("Garson importance in the network", "sum"),
    RoughnessModelType.CURVE: ("Wald p-value in the curve", "min"),
}


@dataclass(frozen=True, eq=False)
class CrossValidationResult:
    """The comparison of the model types on one task: with or without the previous IRI."""

    visits: RoughnessDataset
    uses_previous_iri: bool
    holdout_predictions: dict[RoughnessModelType, Doubles]  # (visit,), out of fold
    importances: pd.DataFrame  # a row for each source column, by descending permutation importance
    selected_model: SelectedModel

    @property
    def scores(self) -> pd.DataFrame:
        """The holdout scores, with a row for each model type and, given the previous IRI, one for persistence."""
        predictions = {str(model_type): values for model_type, values in self.holdout_predictions.items()}
        if self.uses_previous_iri:
            predictions["no change"] = self.visits.previous_iri
        return pd.DataFrame({name: compute_scores(values, self.visits.iri) for name, values in predictions.items()}).T


def compute_scores(predicted_iri: Doubles, observed_iri: Doubles) -> dict[str, float]:
    """Score predictions of IRI.

    Parameters
    ----------
    predicted_iri, observed_iri : ndarray, shape (visit,)
        In the same unit, without NaN.

    Returns
    -------
    dict of str to float
        "R²", and "RMSE" and "MAE" in the unit of the inputs.
    """
    errors = predicted_iri - observed_iri
    rmse = np.sqrt(np.mean(errors**2))
    return {"R²": r2_score(observed_iri, predicted_iri), "RMSE": rmse, "MAE": np.abs(errors).mean()}


def cross_validate_models(
    dataset: RoughnessDataset, model_types: Sequence[RoughnessModelType] = tuple(RoughnessModelType)
) -> list[CrossValidationResult]:
    """Select the model type with the highest holdout R², and refit it on all visits.

    Parameters
    ----------
    dataset : RoughnessDataset
        Visits without a measured IRI are ignored.
    model_types : sequence of RoughnessModelType, optional
        The candidates; by default all.

    Returns
    -------
    list of CrossValidationResult
        The result without the previous IRI, then the one with it if `MIN_SECTION_COUNT` sections have one.

    Raises
    ------
    ValueError
        If fewer than `MIN_SECTION_COUNT` sections have an IRI, or the IRI is constant.
    """
    results = []
    for uses_previous_iri in (False, True):
        rows = np.flatnonzero(~np.isnan(dataset.iri + (dataset.previous_iri if uses_previous_iri else 0)))
        visits = dataset[np.sort(np.random.default_rng(0).permutation(rows)[:MAX_VISIT_COUNT])]
        section_count = len(np.unique(visits.section_ids))
        if section_count >= MIN_SECTION_COUNT and np.ptp(visits.iri):
            results.append(_cross_validate_task(visits, model_types, uses_previous_iri=uses_previous_iri))
        elif not uses_previous_iri:
            raise ValueError(
                f"training needs {MIN_SECTION_COUNT} sections that differ in IRI; {section_count} have an IRI"
            )
    return results


def _cross_validate_task(
    visits: RoughnessDataset, model_types: Sequence[RoughnessModelType], *, uses_previous_iri: bool
) -> CrossValidationResult:
    folds = list(GroupKFold(FOLD_COUNT, shuffle=True, random_state=0).split(visits.iri, groups=visits.section_ids))
    predictions = {model_type: np.empty(len(visits)) for model_type in model_types}
    fold_results: dict[RoughnessModelType, list[tuple[RoughnessEstimator, RoughnessDataset]]] = {}
    for model_type in model_types:
        for training_rows, holdout_rows in folds:
            estimator = RoughnessEstimator.fit(model_type, visits[training_rows], uses_previous_iri=uses_previous_iri)
            predictions[model_type][holdout_rows] = estimator.predict(holdout := visits[holdout_rows])
            fold_results.setdefault(model_type, []).append((estimator, holdout))
    best_type = max(model_types, key=lambda model_type: r2_score(visits.iri, predictions[model_type]))
    estimators = {
        model_type: RoughnessEstimator.fit(model_type, visits, uses_previous_iri=uses_previous_iri)
        for model_type in model_types
    }
    mse_increases = pd.DataFrame([_compute_permutation_losses(*result) for result in fold_results[best_type]])
    importances = _build_importance_table(mse_increases.mean() / visits.iri.var(), estimators)
    lower_factor, upper_factor = np.quantile(visits.iri / predictions[best_type], _INTERVAL_QUANTILES).tolist()
    selected_model = SelectedModel(best_type, estimators[best_type], (lower_factor, upper_factor))
    return CrossValidationResult(visits, uses_previous_iri, predictions, importances, selected_model)


def _build_importance_table(
    r2_decreases: pd.Series, estimators: Mapping[RoughnessModelType, RoughnessEstimator]
) -> pd.DataFrame:
    """Tabulate the permutation importances beside the input statistics of the network and the curve."""
    table = pd.DataFrame({_IMPORTANCE_HEADER: r2_decreases})
    for model_type, (header, aggregation) in _INPUT_STATISTICS.items():
        if (estimator := estimators.get(model_type)) and isinstance(estimator.regressor, SigmoidMlp):
            statistics = pd.Series(estimator.regressor.input_statistics, estimator.input_names).dropna()
            table[header] = statistics.groupby(get_source_column).agg(aggregation)
    return table.sort_values(_IMPORTANCE_HEADER, ascending=False)


def _compute_permutation_losses(estimator: RoughnessEstimator, visits: RoughnessDataset) -> dict[str, float]:
    """Return the increase in mean squared error when each source column is permuted with all its derived inputs."""
    visits = visits[np.random.default_rng(0).permutation(len(visits))[:_MAX_PERMUTED_VISIT_COUNT]]
    permuted_visits = visits[np.roll(np.arange(len(visits)), 1)]
    features = visits.build_matrix(estimator.input_names)
    permuted_features = permuted_visits.build_matrix(estimator.input_names)
    reference_mse = np.mean((estimator.predict(visits) - visits.iri) ** 2)
    source_columns = [get_source_column(name) for name in estimator.input_names]
    losses = {}
    for column in dict.fromkeys(source_columns):
        mixed_features = np.where(np.array(source_columns) == column, permuted_features, features)
        previous_iri = (permuted_visits if column == PREVIOUS_IRI_INPUT else visits).previous_iri
        predictions = estimator.predict_from_matrix(mixed_features, previous_iri)
        losses[column] = float(np.mean((predictions - visits.iri) ** 2) - reference_mse)
    return losses
