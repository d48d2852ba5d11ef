from typing import NamedTuple

import numpy as np
import pytest

from roadice.models.baselines.estimators import compute_sigmoid


class SyntheticVisits(NamedTuple):
    features: np.ndarray
    targets: np.ndarray
    section_ids: np.ndarray


@pytest.fixture(scope="session")
def synthetic_visits():
    """Four visits to each of 100 sections. The target is sigmoid(-1 + 3a - 2c) of the features a, b, c and d."""
    rng = np.random.default_rng(0)
    features = rng.random((400, 4))
    targets = compute_sigmoid(-1 + 3 * features[:, 0] - 2 * features[:, 2]) + rng.normal(0, 0.02, 400)
    return SyntheticVisits(features, targets, np.arange(400) // 4)
