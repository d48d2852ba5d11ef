"""Changing a station's id with its history."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from roadice.cluster.store.interface import Store, Transaction, run_transaction
from roadice.cluster.store.table import Table
from roadice.cluster.tables import baselines, model_registry
from roadice.cluster.tables.forecasts import FORECASTS, SCORECARDS, SUMMARIES
from roadice.cluster.tables.imports.station_edits import RENAMED_STATIONS, STATION_EDITS
from roadice.cluster.tables.journal import add_journal_event
from roadice.cluster.tables.readings import get_current_ids, move_readings
from roadice.cluster.tables.stations import OUTAGES, RETIRED_STATIONS, STATIONS, TREATMENTS
from roadice.errors import AlreadyExistsError, InvalidError, PreconditionError
from roadice.gateway.services.station_registry import get_registered_station
from roadice.models.baselines.methods import BaselineMethod
from roadice.models.domain.station import Station, validate_station_id
from roadice.models.inference.learnt_forecaster import SiteParameters
from roadice.models.inference.safety_rules import AgencyRule

# The kinds whose key is a station id, and whose values need no change.
_MOVED_KINDS = (
    SUMMARIES.kind,
    SCORECARDS.kind,
    STATION_EDITS.kind,
    baselines.BASELINE_ASSIGNMENTS.kind,
    baselines.BASELINE_PREDICTIONS.kind,
    baselines.BASELINE_HISTORIES.kind,
)


def rename_station(
    store: Store, station_id: str, new_id: str, now: int, user: str | None, rules: Iterable[AgencyRule] = ()
) -> Station:
    """Give a station the id `new_id` in one transaction, and return it.

    Readings that have already arrived under `new_id` become the station's. The journal and the archive of served
    forecasts keep the id that they had at the time.

    Raises:
        AlreadyExistsError: `new_id` belongs to another station that has a position or is retired.
        PreconditionError: One of the safety `rules` would no longer cover the station.
    """
    validate_station_id(new_id)
    if new_id == station_id:
        raise InvalidError(f"station {station_id} already has that id")

    def prepare_transaction(transaction: Transaction) -> Station:
        station = get_registered_station(store, station_id, transaction)
        renamed, existing = replace(station, id=new_id), STATIONS.get(store, new_id, transaction)
        if (existing and existing.has_position) or RETIRED_STATIONS.get(store, new_id, transaction):
            raise AlreadyExistsError(f"the id {new_id} belongs to another station, which is registered or retired")
        if (owner_id := get_current_ids(store, [new_id])[new_id]) not in (new_id, station_id):
            raise AlreadyExistsError(f"{new_id} is a former id of station {owner_id}, whose readings may still use it")
        for rule in rules:
            if rule.covers_station(station) and not rule.covers_station(renamed):
                raise PreconditionError(
                    f"the safety rule {rule.name!r} names station {station_id}; add {new_id} to it and restart first"
                )
        STATIONS.put(transaction, station_id, None)
        STATIONS.put(transaction, new_id, renamed)
        former_ids = RENAMED_STATIONS.get(store, station_id, transaction) or ()
        RENAMED_STATIONS.put(transaction, station_id, None)
        RENAMED_STATIONS.put(transaction, new_id, (*former_ids, station_id))
        move_readings(store, transaction, station_id, new_id)
        _move_records(store, transaction, station_id, new_id)
        _move_forecasts(store, transaction, station_id, new_id)
        _rename_in_models(store, transaction, station_id, new_id)
        add_journal_event(
            transaction,
            "station_renamed",
            now,
            user=user,
            road=station.road,
            station_ids=[station_id, new_id],
            details={"station_id": new_id},
            previous={"station_id": station_id},
        )
        return renamed

    return run_transaction(store, prepare_transaction)


def _move_records(store: Store, transaction: Transaction, old_id: str, new_id: str) -> None:
    new_keys = {(kind, old_id): (kind, new_id) for kind in _MOVED_KINDS}
    for method in BaselineMethod:
        old_key, new_key = (baselines.get_baseline_key(method, station_id) for station_id in (old_id, new_id))
        new_keys[baselines.BASELINE_MODELS.kind, old_key] = baselines.BASELINE_MODELS.kind, new_key
    for record in store.get(list(new_keys)):
        if record.value is not None:
            transaction.writes[record.kind, record.key] = None
            transaction.writes[new_keys[record.kind, record.key]] = record.value
    _merge_periods(store, transaction, OUTAGES, old_id, new_id)
    _merge_periods(store, transaction, TREATMENTS, old_id, new_id)


def _merge_periods[T](
    store: Store, transaction: Transaction, table: Table[tuple[T, ...]], old_id: str, new_id: str
) -> None:
    if periods := table.get_many(store, [old_id, new_id], transaction):  # the new id may have some already
        table.put(transaction, old_id, None)
        table.put(transaction, new_id, tuple(dict.fromkeys((*periods.get(old_id, ()), *periods.get(new_id, ())))))


def _move_forecasts(store: Store, transaction: Transaction, old_id: str, new_id: str) -> None:
    """Move the latest and the hourly forecasts. Copy those behind alerts, which the journal finds by the old id."""
    if forecast := FORECASTS.get(store, old_id):
        FORECASTS.put(transaction, old_id, None)
        FORECASTS.put(transaction, new_id, replace(forecast, station_id=new_id))
    new_kinds = {f"record/{old_id}": f"record/{new_id}"}
    for kind in store.list_kinds():
        prefix, _, day = kind.rpartition("/")
        if prefix == f"evidence/{old_id}":
            new_kinds[kind] = f"evidence/{new_id}/{day}"
    for record in store.get_changes(new_kinds).records:
        if forecast := FORECASTS.decode_record(record):
            transaction.writes[new_kinds[record.kind], record.key] = replace(forecast, station_id=new_id).to_bytes()
            if record.kind.startswith("record/"):
                transaction.writes[record.kind, record.key] = None


def _rename_in_models(store: Store, transaction: Transaction, old_id: str, new_id: str) -> None:
    """Rename the site and the donor in the assignments, and in the current, the previous and the latest model."""
    assignments = model_registry.SITE_ASSIGNMENTS.get_all(store)
    for station_id, assignment in _rename_keys(assignments, old_id, new_id).items():
        parameters = SiteParameters.from_bytes(assignment.parameters)
        renamed_parameters = _rename_donor(parameters, old_id, new_id)
        if station_id == new_id or renamed_parameters.donors != parameters.donors:
            renamed_assignment = replace(assignment, parameters=renamed_parameters.to_bytes())
            model_registry.SITE_ASSIGNMENTS.put(transaction, station_id, renamed_assignment)
    if old_id in assignments:
        model_registry.SITE_ASSIGNMENTS.put(transaction, old_id, None)
    current_number = model_registry.get_current_version(store, transaction)
    versions = model_registry.MODEL_VERSIONS.get_all(store)
    numbers = {current_number, model_registry.get_next_version(store, transaction) - 1}
    if current := versions.get(str(current_number)):
        numbers.add(current.previous_version or 0)
        # This makes the coordinator load the model again.
        model_registry.CURRENT_VERSION.put(transaction, model_registry.VERSION_KEY, current_number)
    for number in numbers:
        if model := model_registry.load_usable_model(store, number):
            sites = {
                key: _rename_donor(site, old_id, new_id)
                for key, site in _rename_keys(model.sites, old_id, new_id).items()
            }
            version = versions[str(number)]
            version = replace(version, station_reset_times=_rename_keys(version.station_reset_times, old_id, new_id))
            model_registry.MODELS.put(transaction, str(number), replace(model, sites=sites))
            model_registry.MODEL_VERSIONS.put(transaction, str(number), version)


def _rename_keys[T](values: Mapping[str, T], old_id: str, new_id: str) -> dict[str, T]:
    if old_id not in values:
        return dict(values)
    return {new_id if key == old_id else key: value for key, value in values.items() if key != new_id}


def _rename_donor(parameters: SiteParameters, old_id: str, new_id: str) -> SiteParameters:
    donors = (replace(donor, station_id=new_id) if donor.station_id == old_id else donor for donor in parameters.donors)
    return replace(parameters, donors=tuple(donors))
