"""Every public name of release 1 still exists with the same type. Additions and new descriptions are allowed."""

import inspect
import json

import msgspec
import pytest

from roadice.actors.coordinator.actor import CoordinatorActor
from roadice.actors.coordinator.actor_pool import ACTOR_NAME_PREFIX
from roadice.actors.fingerprint import serialize_fleet_settings
from roadice.actors.placement import WorkerGroup
from roadice.cluster.settings import Settings
from roadice.cluster.tables.alerts import find_journal_entry
from roadice.cluster.tables.fleet import COORDINATOR_NAME
from roadice.feeds.schema.mapping import load_mapping
from roadice.feeds.sources.directory_watcher import DirectoryWatcher
from roadice.gateway.feed_runner import run_feeds
from roadice.gateway.notifications.payloads import build_webhook_payload
from tests.contracts import public_names
from tests.contracts.comparison import find_differences, load_snapshot
from tests.contracts.stored_records import discover_tables
from tests.support.gateway import scrape_metrics

# Deliberate changes since release 1, by snapshot. Each needs an entry in the changelog.
ACCEPTED_DIFFERENCES = {
    # Readings in the hour that the autumn clock change repeats are no longer dropped.
    "mapping_keys": ["/settings/repeated_hour/default was 'skip' and is 'order'"],
    # These are null for a station without a position, which release 1 did not have.
    "openapi": [f"/schemas/Risk/properties/{name}/type is missing" for name in ("latitude", "longitude")],
}


def assert_compatible(name, current):
    differences = find_differences(load_snapshot(f"names/{name}"), current, ordered=False)
    assert sorted(differences) == ACCEPTED_DIFFERENCES.get(name, [])


def list_required_parameters(functions):
    return {
        (function, name)
        for function, parameters in functions.items()
        for name, parameter in parameters.items()
        if parameter["required"]
    }


@pytest.mark.parametrize("name", ["protos", "settings", "mapping_keys", "errors"])
def test_declared_names_are_kept(name):
    assert_compatible(name, getattr(public_names, f"describe_{name}")())


@pytest.mark.parametrize("name", ["commands", "client"])
def test_released_calls_are_still_valid(name):
    """A required parameter may become optional, but no released call may lack a required one."""
    released, current = load_snapshot(f"names/{name}"), getattr(public_names, f"describe_{name}")()
    required = list_required_parameters({key: current[key] for key in released.keys() & current.keys()})
    assert required <= list_required_parameters(released)
    for parameters in released.values():
        for parameter in parameters.values():
            del parameter["required"]
    assert find_differences(released, current, ordered=False) == []


def test_openapi_document_is_kept(api):
    assert_compatible("openapi", public_names.describe_openapi(api))


def test_csv_columns_keep_their_names_and_indices(api):
    released, current = load_snapshot("names/csv_headers"), public_names.describe_csv_headers(api)
    assert {route: current[route][: len(columns)] for route, columns in released.items()} == released


def test_metrics_keep_their_names_and_labels(gateway, addresses, api, client, tmp_path):
    (tmp_path / "incoming").mkdir()
    api.get("risk")
    client.risk()
    with run_feeds(gateway, [DirectoryWatcher(tmp_path / "incoming", load_mapping())]):
        assert_compatible("metrics", public_names.describe_metrics(addresses.http))
    methods = {
        label
        for name, *labels in scrape_metrics(addresses.http)
        if name == "roadice_requests_total"
        for label in labels
    }
    assert {"HTTP risk", "GetNetworkRisk", "OK"} <= methods


@pytest.mark.slow
def test_backtest_table_keeps_its_columns(tmp_path):
    assert_compatible("backtest_columns", public_names.describe_backtest_columns(tmp_path))


def test_webhook_body_is_kept(store, gateway):
    """The fixture's outbox holds the bodies that release 1 rendered. Only the wording in `text` may change."""
    deliveries = discover_tables()["outbox"].get_all(store).values()
    assert deliveries
    for delivery in deliveries:
        released, entry = json.loads(delivery.body), find_journal_entry(store, delivery.entry_id)
        current = json.loads(msgspec.json.encode(build_webhook_payload(entry, entry.alert_details, gateway.settings)))
        for body in (released, current):
            for text in body["data"]["text"].values():
                text.update({key: type(value) for key, value in text.items()})
        assert find_differences(released, current) == []


def test_ray_names_are_kept():
    """A gateway finds and replaces another release's actors by these names, and Ray nodes declare the resources."""
    assert COORDINATOR_NAME == "coordinator"
    assert ACTOR_NAME_PREFIX == "station"
    assert list(inspect.signature(CoordinatorActor.claim).parameters) == ["self"]
    assert {"roadice_stations", "roadice_training"} <= {group.value for group in WorkerGroup}


def test_fleet_settings_keep_their_json_keys():
    """A gateway sends these to Ray nodes, which may run another release."""
    released = {
        "store": "redis://redis:6379/0",
        "worker_groups": True,
        "stations_per_actor": 3,
        "retrain_days": 2.0,
        "training_effort": 0.5,
        "training_workers": 4,
        "training_nice": 5,
        "patience_s": 6.0,
        "actor_timeout_s": 7.0,
        "exercise": True,
    }
    current = json.loads(serialize_fleet_settings(Settings.model_validate_json(json.dumps(released))))
    assert find_differences(released, current) == []
