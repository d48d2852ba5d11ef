"""Stored baseline assignments, models and predictions. The key is a station id unless stated otherwise."""

from dataclasses import dataclass

from roadice.cluster.store.interface import Store
from roadice.cluster.store.json_codec import declare_record
from roadice.cluster.store.table import Table, create_json_table
from roadice.models.baselines.fitted_model import BaselineModel
from roadice.models.baselines.live_runner import BaselinePredictions, BaselineSet
from roadice.models.baselines.methods import BaselineMethod
from roadice.models.domain.station import Station
from roadice.models.training.schedule import BASELINE_RETRY_INTERVAL_S, RetrainingAttempt, is_retraining_due


@dataclass(frozen=True)
class BaselineAssignment:
    """A baseline method that an operator has enabled for a station, and its training status."""

    method: BaselineMethod
    trained_at: int | None = None  # of the serving model; None if there is none
    attempted_at: int | None = None  # None makes training due immediately
    renewed_at: int | None = None  # the station's `renewed_at` at the last attempt
    note: str = ""  # the selected hyperparameters, or why the last attempt failed

    def is_due(self, station: Station, now: int, retrain_days: float) -> bool:
        """Return whether the method should be trained for `station` at `now`."""
        if self.attempted_at is None or self.renewed_at != station.renewed_at:
            return True
        attempt = RetrainingAttempt(self.attempted_at, failed=self.trained_at != self.attempted_at)
        return is_retraining_due(attempt, now, retrain_days=retrain_days, retry_interval_s=BASELINE_RETRY_INTERVAL_S)


declare_record(
    BaselineAssignment,
    method="method",
    trained_at="trained_at",
    attempted_at="tried_at",
    renewed_at="renewed_at",
    note="note",
)

BASELINE_ASSIGNMENTS = create_json_table("attached", dict[BaselineMethod, BaselineAssignment])
# By `get_baseline_key`. Write it together with BASELINE_ASSIGNMENTS, whose revision makes actors reload it.
BASELINE_MODELS = Table("fit", BaselineModel.to_bytes, BaselineModel.from_bytes)
BASELINE_PREDICTIONS = Table("opinions", BaselinePredictions.to_bytes, BaselinePredictions.from_bytes)
BASELINE_HISTORIES: Table[bytes] = Table("opinion_record", bytes, bytes)


def get_baseline_key(method: BaselineMethod, station_id: str) -> str:
    """Return the key of a model in BASELINE_MODELS."""
    return f"{method}/{station_id}"


def load_baseline_set(store: Store, station_id: str) -> BaselineSet | None:
    """Return the station's trained baselines, or None if it has none."""
    method_by_key = {get_baseline_key(method, station_id): method for method in BaselineMethod}
    models = {method_by_key[key]: model for key, model in BASELINE_MODELS.get_many(store, method_by_key).items()}
    return BaselineSet(models, BASELINE_HISTORIES.get(store, station_id)) if models else None
