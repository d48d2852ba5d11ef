"""The stores and exports of release 1 open with no key or value lost."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest
from google.protobuf.json_format import MessageToDict

from roadice.actors.station.host import StationHost
from roadice.actors.station.messages import ForecastRequest
from roadice.cluster.store.interface import Record
from roadice.cluster.tables.model_registry import load_model
from roadice.cluster.tables.readings import load_readings
from roadice.models.features.neighbour_features import Neighbourhood
from roadice.models.features.signals import derive_signals
from roadice.models.inference.bias_correction import remove_correction
from roadice.models.quality.checks import clean_readings
from tests.contracts.comparison import find_differences, load_snapshot
from tests.contracts.stored_records import discover_tables, get_base_kind, parse_record, reencode_record

TRAINED_AT = 1_768_471_200
STORED_AT = TRAINED_AT + 3 * 3600 + 900  # the simulated clock in the fixtures
RELEASED_KINDS = {
    *("actor", "attached", "audited", "backfill", "clock", "current", "evidence", "fit", "forecast", "format"),
    *("heartbeat", "journal", "last-run", "latest", "model", "opinion_record", "opinions", "outages", "outbox"),
    *("readings", "record", "response", "retired", "route", "run", "scorecard", "site", "span", "station", "summary"),
    *("treatments", "version", "watched"),
}
PROCESS_KINDS = {"actor", "heartbeat"}  # an export omits these

on_each_store = pytest.mark.parametrize(
    "store", ["sqlite-file", "sqlite-export", pytest.param("redis-export", marks=pytest.mark.slow)], indirect=True
)


@pytest.fixture
def released_records(database_path):
    """The rows of release 1's SQLite file. Request it before `store`, which may migrate that file."""
    with closing(sqlite3.connect(database_path)) as connection:
        return [Record(*row) for row in connection.execute("SELECT kind, key, revision, value FROM records")]


@on_each_store
def test_every_record_is_reencoded_without_loss(released_records, store, request):
    assert set(map(get_base_kind, released_records)) == RELEASED_KINDS
    omitted_kinds = {"format", *(PROCESS_KINDS if "export" in request.node.callspec.id else ())}
    expected = [record for record in released_records if record.kind not in omitted_kinds]
    differences = []
    for released, stored in zip(expected, store.get([record[:2] for record in expected]), strict=True):
        path = f"{released.kind} {released.key}"
        assert (stored.value is None) == (released.value is None), path
        if released.value is not None:
            reencoded = stored._replace(value=reencode_record(stored))
            differences += find_differences(parse_record(released), parse_record(reencoded), path=path)
    assert differences == []


@on_each_store
def test_gateway_returns_the_released_responses(store, api, client):
    expected = load_snapshot("http")
    actual = {route: api.get(route).json() for route in expected}
    assert find_differences(expected, actual) == []
    responses = {"stations": client.stations(), "models": client.models(), "training": client.training()}
    actual = {name: MessageToDict(response) for name, response in responses.items()}
    assert find_differences(load_snapshot("grpc"), actual) == []


def test_readings_keep_their_columns(store, released_outputs):
    readings = load_readings(store, "SIM02", 0, STORED_AT)
    expected_values = released_outputs["readings.values"]
    np.testing.assert_array_equal(readings.times, released_outputs["readings.times"])
    np.testing.assert_array_equal(readings.suspect, released_outputs["readings.suspect"])
    np.testing.assert_array_equal(readings.values[:, : expected_values.shape[1]], expected_values)


@pytest.mark.parametrize("method", ["bp", "logistic", "forest", "lssvr"])
def test_stored_fit_returns_the_released_predictions(store, released_outputs, method):
    fit = discover_tables()["fit"].get(store, f"{method}/SIM01")
    history = derive_signals(clean_readings(load_readings(store, "SIM01", 0, STORED_AT)))
    expected = released_outputs[f"fit.{method}/SIM01"]
    assert np.isfinite(expected).any()
    np.testing.assert_allclose(
        fit.predict_outputs(history, TRAINED_AT + 3600 * np.arange(4)), expected, rtol=1e-3, atol=1e-3
    )


def test_stored_model_reproduces_the_stored_forecast(store):
    """This covers the features too: a model is valid only while each of its inputs keeps its meaning."""
    tables, host = discover_tables(), StationHost(store)
    stations = dict(sorted(tables["station"].get_all(store).items()))
    summaries = np.stack(list(host.update_stations(STORED_AT, list(stations)).values()))
    [context] = Neighbourhood(list(stations.values())).compute_current_context(
        summaries, STORED_AT, [list(stations).index("SIM01")]
    )
    requests = {"SIM01": ForecastRequest(context, tables["site"].get(store, "SIM01"))}
    result = host.issue_forecasts(STORED_AT, requests, load_model(store, 1).global_model)["SIM01"]
    actual, expected = tables["forecast"].decode(result.forecast), tables["forecast"].get(store, "SIM01")
    assert actual.model_version == 1
    # Unlike in release 1, each neighbour's values are clipped to the range of its peers, which moves this by 0.02 °C.
    # The heat balance is part of the correction, so removing that leaves the model's own prediction.
    actual_c, expected_c = (remove_correction(f.surface_temp_c[None], f.correction[None]) for f in (actual, expected))
    np.testing.assert_allclose(actual_c, expected_c, atol=0.05)
