import numpy as np
import pytest
from sklearn.metrics import r2_score
from sklearn.model_selection import GroupShuffleSplit

from roadice.feeds.reader.roughness_table import SurveyColumns, read_survey
from roadice.feeds.schema.mapping import ImportMapping
from roadice.models.roughness.model import RoughnessEstimator, RoughnessModelType

LTPP_SECTION_COUNT = 297
PUBLISHED_R2 = 0.698  # LightGBM on the same table; see docs/methods.md


@pytest.mark.slow
def test_ltpp_holdout_r2_exceeds_the_published_model_and_persistence(shared):
    path = shared / "data/ltpp/flexible_iri_clean.csv"
    dataset = read_survey(path, ImportMapping(), SurveyColumns(), for_training=True).survey
    assert len(set(dataset.section_ids)) == LTPP_SECTION_COUNT
    visits = dataset[~np.isnan(dataset.previous_iri)]
    splitter = GroupShuffleSplit(1, test_size=0.3, random_state=0)
    training, holdout = (visits[rows] for rows in next(splitter.split(visits.iri, groups=visits.section_ids)))
    estimator = RoughnessEstimator.fit(RoughnessModelType.BLEND, training, uses_previous_iri=True)
    persistence_r2 = r2_score(holdout.iri, holdout.previous_iri)
    assert r2_score(holdout.iri, estimator.predict(holdout)) > max(PUBLISHED_R2, persistence_r2)
