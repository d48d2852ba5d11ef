"""What was computed from readings that an undo has since removed."""

from roadice.cluster.store.interface import Store
from roadice.cluster.store.table import create_json_table

OUTDATED_MODELS = create_json_table("outdated_model", int)  # the id of the undone import, by model version
# By the id of an undone import: the time from which fault detection must discard its outages and detect them again.
AUDIT_RETRACTIONS = create_json_table("audit_retraction", int)


def is_model_outdated(store: Store, version: int) -> bool:
    """Return whether model `version` may have been trained on readings that have been undone."""
    return OUTDATED_MODELS.get(store, str(version)) is not None
