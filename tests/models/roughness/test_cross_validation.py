import numpy as np
import pytest
from sklearn.metrics import r2_score

from roadice.models.roughness.cross_validation import cross_validate_models
from roadice.models.roughness.dataset import build_roughness_dataset
from roadice.models.roughness.model import RoughnessModel, RoughnessModelType

TRAINING_VISIT_COUNT = 200


def build_undated_dataset(inputs, iri, section_ids):
    unknown = np.full(len(iri), np.nan)
    return build_roughness_dataset(inputs, iri, section_ids, years=unknown, stated_previous_iri=unknown)


@pytest.fixture(scope="module")
def dataset(synthetic_visits):
    features, targets, section_ids = synthetic_visits
    return build_undated_dataset(dict(zip("abcd", features.T, strict=True)), 1 + targets, section_ids)


@pytest.fixture(scope="module")
def result(dataset):
    model_types = [RoughnessModelType.CURVE, RoughnessModelType.NETWORK]
    [result] = cross_validate_models(dataset[np.arange(TRAINING_VISIT_COUNT)], model_types)
    return result


@pytest.mark.slow
def test_memorising_sections_gives_no_holdout_skill(synthetic_visits):
    section_noise, iri = np.random.default_rng(1).uniform(1, 3, (2, 100))[:, synthetic_visits.section_ids]
    dataset = build_undated_dataset({"noise": section_noise}, iri, synthetic_visits.section_ids)
    [result] = cross_validate_models(dataset, [RoughnessModelType.BLEND])
    training_r2 = r2_score(iri, result.selected_model.estimator.predict(result.visits))
    assert result.scores["R²"]["blend"] < 0.1 < training_r2


@pytest.mark.slow
def test_relevant_inputs_have_the_highest_importance(result):
    assert list(result.importances.index[:2]) == ["a", "c"]


@pytest.mark.slow
def test_prediction_interval_covers_about_80_percent_of_unseen_visits(dataset, result):
    _, lower, upper = RoughnessModel((result.selected_model,)).predict(dataset).T
    is_covered = (lower < dataset.iri) & (dataset.iri < upper)
    assert 0.7 < is_covered[TRAINING_VISIT_COUNT:].mean() < 0.9


@pytest.mark.slow
def test_serialisation_preserves_predictions(dataset, result):
    model = RoughnessModel((result.selected_model,))
    np.testing.assert_array_equal(RoughnessModel.from_bytes(model.to_bytes()).predict(dataset), model.predict(dataset))


@pytest.mark.slow
def test_truncated_model_file_is_rejected(result):
    with pytest.raises(ValueError, match="not a roughness model"):
        RoughnessModel.from_bytes(RoughnessModel((result.selected_model,)).to_bytes()[:-9])


def test_too_few_sections_are_rejected(synthetic_visits):
    features, targets, section_ids = synthetic_visits
    with pytest.raises(ValueError, match="needs 20 sections that differ in IRI; 5 have"):
        cross_validate_models(build_undated_dataset({"a": features[:, 0]}, 1 + targets, section_ids % 5))
