"""The model registry. Every version is retained, and one is current."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from roadice.cluster.store.interface import Store, Transaction
from roadice.cluster.store.json_codec import declare_record
from roadice.cluster.store.table import Table, create_json_table
from roadice.errors import NotFoundError, PreconditionError
from roadice.models.domain.station import Station
from roadice.models.model_card import ModelCard

if TYPE_CHECKING:  # slow to import, and most users of the registry load no model
    from roadice.models.inference.model import Model

log = logging.getLogger(__name__)

VERSION_KEY = "version"


@dataclass(frozen=True)
class ModelVersion:
    """The metadata of a stored model."""

    number: int
    card: ModelCard
    reason: str  # why it was promoted or not
    station_reset_times: dict[str, int]  # each station's `renewed_at` at the time of training
    previous_version: int | None = None  # 0 for the fallback; None if this version has never been current


@dataclass(frozen=True)
class SiteAssignment:
    """A station's encoded `SiteParameters`, valid for one model version until the station is renewed."""

    version: int
    renewed_at: int | None
    parameters: bytes

    def is_valid_for(self, version: int, station: Station) -> bool:
        """Return whether the parameters were made for `version` and for the current `station.renewed_at`."""
        return (self.version, self.renewed_at) == (version, station.renewed_at)


declare_record(
    ModelCard,
    trained_at="trained_at",
    data_start="data_start",
    data_end="data_end",
    row_count="rows",
    scores="scores",
    note="note",
    is_imported="foreign",
)
declare_record(
    ModelVersion,
    number="number",
    card="card",
    reason="reason",
    station_reset_times="renewals",
    previous_version="replaced",
)
declare_record(SiteAssignment, version="version", renewed_at="renewed_at", parameters="part")


def _decode_model(data: bytes) -> Model:
    from roadice.models.inference.model import Model

    return Model.from_bytes(data)


MODEL_VERSIONS = create_json_table("version", ModelVersion)
MODELS: Table[Model] = Table("model", lambda model: model.to_bytes(), _decode_model)
CURRENT_VERSION = create_json_table("current", int)
LATEST_VERSION = create_json_table("latest", int, is_counter=True)
SITE_ASSIGNMENTS = create_json_table("site", SiteAssignment)


def get_current_version(store: Store, transaction: Transaction | None = None) -> int:
    """Return the current model version, or 0 for the fallback."""
    return CURRENT_VERSION.get(store, VERSION_KEY, transaction) or 0


def get_next_version(store: Store, transaction: Transaction | None = None) -> int:
    """Return the number that the next model will get."""
    return (LATEST_VERSION.get(store, VERSION_KEY, transaction) or 0) + 1


def add_version(
    store: Store, transaction: Transaction, model: Model, stations: Mapping[str, Station], reason: str, *, promote: bool
) -> ModelVersion:
    """Store `model` under the next version number. See `put_version`."""
    number = get_next_version(store, transaction)
    LATEST_VERSION.put(transaction, VERSION_KEY, number)
    return put_version(store, transaction, replace(model, version=number), stations, reason, promote=promote)


def put_version(
    store: Store, transaction: Transaction, model: Model, stations: Mapping[str, Station], reason: str, *, promote: bool
) -> ModelVersion:
    """Store `model` under `model.version`.

    Args:
        store: The store that `transaction` will be committed to.
        transaction: Receives the writes.
        model: The model.
        stations: The registry that the model was trained on, by id.
        reason: Why the model is or is not promoted.
        promote: Whether to make it the current version.
    """
    number = model.version
    reset_times = {
        station_id: station.renewed_at for station_id, station in stations.items() if station.renewed_at is not None
    }
    version = ModelVersion(
        number, model.card, reason, reset_times, get_current_version(store, transaction) if promote else None
    )
    MODELS.put(transaction, str(number), model)
    MODEL_VERSIONS.put(transaction, str(number), version)
    if promote:
        CURRENT_VERSION.put(transaction, VERSION_KEY, number)
    return version


def load_model(store: Store, number: int) -> Model:
    """Return version `number` as it was trained.

    Raises:
        NotFoundError: There is no such version.
        PreconditionError: This release cannot run it.
    """
    try:
        [record] = store.get([(MODELS.kind, str(number))])
        model = None if record.value is None else MODELS.decode(record.value)
    except ValueError as error:
        raise PreconditionError(f"model version {number} cannot be used: {error}") from error
    if model is None:
        raise NotFoundError(f"there is no model version {number}")
    return model


def load_usable_model(store: Store, number: int) -> Model | None:
    """Return version `number`, or None if it is 0, missing, corrupt or incompatible with this release."""
    try:
        return load_model(store, number) if number else None
    except (PreconditionError, NotFoundError) as error:
        log.error("the fallback is used until a new model is trained, because %s", error)
        return None


def get_model_error(store: Store, number: int) -> str:
    """Return why this release cannot run version `number`; empty if it can, or if `number` is 0."""
    try:
        if number:
            load_model(store, number)
    except (PreconditionError, NotFoundError) as error:
        return str(error)
    return ""


def load_candidate_model(store: Store) -> Model | None:
    """Return the latest version if it has never been current, and otherwise None."""
    latest = MODEL_VERSIONS.get(store, str(get_next_version(store) - 1))
    return load_usable_model(store, latest.number) if latest and latest.previous_version is None else None


def load_serving_model(store: Store, stations: Mapping[str, Station]) -> Model | None:
    """Return the current model with the site parameters that `stations` now use, or None for the fallback."""
    from roadice.models.inference.learnt_forecaster import SiteParameters

    number = get_current_version(store)
    model = load_usable_model(store, number)
    if model is None:
        return None
    assignments = SITE_ASSIGNMENTS.get_many(store, stations)
    site_parameters = {
        station_id: SiteParameters.from_bytes(assignment.parameters)
        for station_id, assignment in assignments.items()
        if assignment.is_valid_for(number, stations[station_id])
    }
    return replace(model, sites={**model.sites, **site_parameters})
