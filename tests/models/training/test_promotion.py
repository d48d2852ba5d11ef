from dataclasses import replace

import pytest

from roadice.models.domain.arrays import DAY
from roadice.models.training.pipeline import train_model
from roadice.models.training.promotion import MAX_CANDIDATE_AGE_S, reevaluate_candidate
from roadice.models.training.task_runners import SerialRunner

pytestmark = pytest.mark.slow


def add_temperature_bias(model, bias):
    temperature = model.global_model.temperature
    biased = temperature._replace(output_bias=temperature.output_bias + bias)
    return replace(model, global_model=replace(model.global_model, temperature=biased))


def train_weak_candidate(data_source, now, current_model):
    return train_model(data_source, now, current_model, 2, SerialRunner(), effort=0.01)


@pytest.fixture(scope="module")
def rejection(simulated_data_source, trained):
    return train_weak_candidate(simulated_data_source, trained.card.trained_at, trained)


def test_worse_candidate_is_not_promoted(rejection):
    assert not rejection.promoted
    assert "worse than version 1" in rejection.reason
    assert rejection.model.card.scores["loss"] > rejection.model.card.scores["rival_loss"]


def test_same_candidate_is_promoted_over_a_biased_model(simulated_data_source, trained, rejection):
    decision = train_weak_candidate(simulated_data_source, trained.card.trained_at, add_temperature_bias(trained, 9))
    assert decision.promoted
    weights, expected = (result.model.global_model.temperature.input_weights for result in (decision, rejection))
    assert weights.tobytes() == expected.tobytes()


def test_candidate_is_not_promoted_on_training_data_of_current_model(simulated_data_source, trained):
    decision = train_weak_candidate(simulated_data_source, trained.card.data_end - DAY, trained)
    assert not decision.promoted
    assert "no holdout case is later than the training data of both it and version 1" in decision.reason


def test_reevaluation_promotes_better_candidate(simulated_data_source, trained):
    candidate, current_model = replace(trained, version=2), add_temperature_bias(trained, 2)
    now = trained.card.trained_at + DAY
    decision = reevaluate_candidate(simulated_data_source, now, candidate, current_model, SerialRunner())
    assert (decision.promoted, decision.model.version) == (True, 2)
    assert "no worse than version 1" in decision.reason


def test_reevaluation_rejects_worse_candidate(simulated_data_source, trained):
    now, candidate = trained.card.trained_at + DAY, add_temperature_bias(trained, 2)
    assert reevaluate_candidate(simulated_data_source, now, candidate, trained, SerialRunner()) is None


def test_reevaluation_rejects_expired_candidate(simulated_data_source, trained):
    now, current_model = trained.card.trained_at + MAX_CANDIDATE_AGE_S + DAY, add_temperature_bias(trained, 2)
    assert reevaluate_candidate(simulated_data_source, now, trained, current_model, SerialRunner()) is None
