"""Distributes the current model, and gives every station site parameters for it."""

from collections.abc import Callable, Mapping, Sequence

from roadice.actors.coordinator.ray_runtime import ObjectRef, RayRuntime
from roadice.cluster.store.interface import Record, Store, Transaction
from roadice.cluster.tables.model_registry import (
    CURRENT_VERSION,
    MODEL_VERSIONS,
    SITE_ASSIGNMENTS,
    VERSION_KEY,
    SiteAssignment,
    load_usable_model,
)
from roadice.models.domain.station import Station
from roadice.models.inference.model import Model
from roadice.models.transfer.donor_selection import initialise_site_parameters


class ModelDistributor:
    """The current model and the site assignments.

    Attributes:
        model_ref: The global model in the object store, or None while the fallback is used.
    """

    def __init__(self, store: Store, runtime: RayRuntime) -> None:
        self._store, self._runtime = store, runtime
        self._current_version: dict[str, int] = {}
        self._model: Model | None = None
        self._station_reset_times: Mapping[str, int] = {}
        self._assignments: dict[str, SiteAssignment] = {}
        self.model_ref: ObjectRef | None = None

    @property
    def version(self) -> int:
        """The model version in use; 0 for the fallback, which also replaces a version that cannot be loaded."""
        return self._model.version if self._model else 0

    def get_site_assignment(self, station_id: str) -> SiteAssignment | None:
        """Return the station's assignment, or None while the fallback is used."""
        return self._assignments[station_id] if self.version else None

    def apply_changes(self, records: Sequence[Record]) -> tuple[bool, list[str]]:
        """Return whether `records` set the current version, and the stations that another process has reassigned."""
        previous = dict(self._assignments) if any(record.kind == SITE_ASSIGNMENTS.kind for record in records) else {}
        changed_ids = [
            station_id
            for station_id in SITE_ASSIGNMENTS.apply_changes(self._assignments, records)
            if self._assignments.get(station_id) != previous.get(station_id)
        ]
        if not CURRENT_VERSION.apply_changes(self._current_version, records):
            return False, changed_ids
        number = self._current_version.get(VERSION_KEY, 0)
        self._model, version = load_usable_model(self._store, number), MODEL_VERSIONS.get(self._store, str(number))
        self._station_reset_times = version.station_reset_times if version else {}
        self.model_ref = self._runtime.put_object(self._model.global_model) if self._model else None
        return True, changed_ids

    def assign_site_parameters(
        self, transaction: Transaction, stations: Mapping[str, Station], find_unhealthy_ids: Callable[[], set[str]]
    ) -> None:
        """Give each of `stations` that has no valid assignment its trained parameters, or else ones from donors.

        `find_unhealthy_ids` reads every forecast, so it is called only if donors are needed.
        """
        model = self._model
        if model is None:
            return
        unhealthy_ids = None
        donors = [station for station_id, station in stations.items() if station_id in model.sites]
        for station_id, station in stations.items():
            if station_id in self._assignments and self._assignments[station_id].is_valid_for(model.version, station):
                continue
            parameters = (
                model.sites.get(station_id) if self._station_reset_times.get(station_id) == station.renewed_at else None
            )
            if parameters is None:
                unhealthy_ids = find_unhealthy_ids() if unhealthy_ids is None else unhealthy_ids
                parameters = initialise_site_parameters(model, station, donors, unhealthy_ids)
            self._assignments[station_id] = SiteAssignment(model.version, station.renewed_at, parameters.to_bytes())
            SITE_ASSIGNMENTS.put(transaction, station_id, self._assignments[station_id])
