"""Manual activation and rollback of model versions, and the export and import of models."""

from dataclasses import replace

from roadice.cluster.store.interface import Store, Transaction, run_transaction
from roadice.cluster.tables.model_registry import (
    CURRENT_VERSION,
    MODEL_VERSIONS,
    VERSION_KEY,
    ModelVersion,
    add_version,
    get_current_version,
    load_model,
)
from roadice.cluster.tables.stations import STATIONS
from roadice.errors import NotFoundError, PreconditionError
from roadice.models.inference.model import Model
from roadice.models.transfer.donor_selection import strip_site_parameters


def activate_model(store: Store, number: int) -> ModelVersion:
    """Make version `number` the current one, and record the version that it replaces."""

    def prepare_transaction(transaction: Transaction) -> ModelVersion:
        version, current_number = _get_version(store, number, transaction), get_current_version(store, transaction)
        load_model(store, number)  # raises if this release cannot run it
        if number != current_number:
            version = replace(version, previous_version=current_number)
            MODEL_VERSIONS.put(transaction, str(number), version)
            CURRENT_VERSION.put(transaction, VERSION_KEY, number)
        return version

    return run_transaction(store, prepare_transaction)


def roll_back_model(store: Store) -> ModelVersion:
    """Restore the version that the current one replaced. Each call undoes one more promotion."""

    def prepare_transaction(transaction: Transaction) -> ModelVersion:
        current_number = get_current_version(store, transaction)
        previous_number = _get_version(store, current_number, transaction).previous_version if current_number else None
        if not previous_number:
            raise PreconditionError(f"no trained model was current before version {current_number}")
        load_model(store, previous_number)  # raises if this release cannot run it
        CURRENT_VERSION.put(transaction, VERSION_KEY, previous_number)
        return _get_version(store, previous_number, transaction)

    return run_transaction(store, prepare_transaction)


def export_model(store: Store, number: int | None = None) -> bytes:
    """Return the model file of version `number`, by default the current one, without site parameters."""
    number = number or get_current_version(store)
    if not number:
        raise PreconditionError("no model has been trained yet")
    return strip_site_parameters(load_model(store, number)).to_bytes()


def import_model(store: Store, data: bytes) -> ModelVersion:
    """Store a model file as the current version. Its site parameters are removed: its station ids are not ours."""
    model = strip_site_parameters(Model.from_bytes(data))
    return run_transaction(
        store,
        lambda transaction: add_version(store, transaction, model, STATIONS.get_all(store), "imported", promote=True),
    )


def _get_version(store: Store, number: int, transaction: Transaction) -> ModelVersion:
    version = MODEL_VERSIONS.get(store, str(number), transaction)
    if version is None:
        raise NotFoundError(f"there is no model version {number}")
    return version
