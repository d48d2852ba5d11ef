"""Baseline methods over gRPC and on the command line, with the actor's and the trainer's logic in this process."""

import numpy as np
import pytest
from typer.testing import CliRunner

from roadice.actors.coordinator.forecast_round import put_forecast_result
from roadice.actors.station.host import StationHost
from roadice.actors.station.messages import ForecastRequest
from roadice.actors.tasks.baseline_training import train_assigned_baselines
from roadice.cli import app
from roadice.cluster.store.interface import Transaction
from roadice.cluster.tables.baselines import (
    BASELINE_ASSIGNMENTS,
    BASELINE_HISTORIES,
    BASELINE_MODELS,
    BASELINE_PREDICTIONS,
    BaselineAssignment,
)
from roadice.cluster.tables.stations import STATIONS
from roadice.errors import InvalidError, NotFoundError, PreconditionError
from roadice.feeds.simulator.network import simulate_network
from roadice.gateway.rpc.converters.readings import readings_to_proto
from roadice.gateway.services.station_registry import ConflictPolicy
from roadice.models.baselines.methods import BaselineMethod
from roadice.models.domain.arrays import DAY, HOUR
from roadice.models.domain.horizon import LEADS_MIN
from roadice.models.domain.readings import Quantity
from roadice.models.domain.station import Station
from roadice.models.features.neighbour_features import Neighbourhood
from roadice.protos import opinions_pb2 as pb
from tests.support.gateway import NOW, publish_forecasts

SIMULATED_NETWORK = simulate_network(4, days=5, faults=False)
READINGS = SIMULATED_NETWORK.readings["SIM01"]


@pytest.fixture
def run_forecast_round(gateway, client, store):
    """A function that runs the coordinator's forecast round for one station at a given time."""
    gateway.register_stations(SIMULATED_NETWORK.stations[:1], ConflictPolicy.FAIL)
    host, neighbourhood = StationHost(store), Neighbourhood(SIMULATED_NETWORK.stations[:1])

    def run_round(now, host=host):
        publish_forecasts(gateway, now=now)
        client.ingest(series=[readings_to_proto("SIM01", READINGS.select_time_range(0 if now == NOW else NOW, now))])
        summary = host.update_stations(now, ["SIM01"])["SIM01"]
        context = neighbourhood.compute_current_context(summary[None], now, [0])[0]
        result = host.issue_forecasts(now, {"SIM01": ForecastRequest(context, None)}, None)["SIM01"]
        transaction = Transaction()
        put_forecast_result(transaction, "SIM01", result)
        store.commit(transaction)
        publish_forecasts(gateway)
        return client.forecast("SIM01")

    run_round(NOW)
    return run_round


def attach_and_train(client, store, method):
    client.attach("SIM01", method)
    train_assigned_baselines(store, BaselineMethod(method), ["SIM01"], NOW)


@pytest.mark.slow
def test_baseline_is_served_and_scored_across_an_actor_restart(run_forecast_round, client, store, addresses):
    attach_and_train(client, store, "lssvr")
    forecasts = [run_forecast_round(NOW + hour * HOUR) for hour in range(3)]
    run_forecast_round(NOW + 3 * HOUR, StationHost(store))
    [baseline] = forecasts[0].second_opinions
    assert [step.lead_min for step in baseline.steps] == [15, 60, 120, 180, 360, 720]
    assert (baseline.trained_at.seconds, baseline.issued_at.seconds) == (NOW, NOW)

    observed_c = np.interp(NOW + HOUR * np.arange(1, 4), READINGS.times, READINGS.values[:, Quantity.SURFACE_TEMP_C])
    baseline_mae_c = np.abs(
        [forecast.second_opinions[0].steps[1].surface_temp_c for forecast in forecasts] - observed_c
    ).mean()
    main_mae_c = np.abs([forecast.steps[3].surface_temp_c for forecast in forecasts] - observed_c).mean()
    [score] = [score for score in client.scorecard().second_opinions if score.lead_min == 60]
    assert (score.cases, score.error, score.main_error) == pytest.approx((3, baseline_mae_c, main_mae_c), abs=1e-4)

    risk_output, scorecard_output = (
        CliRunner().invoke(app, [command, "SIM01", "--server", addresses.grpc]) for command in ("risk", "scorecard")
    )
    assert "lssvr: Trained 2026-01-1" in risk_output.stdout
    assert ["lssvr", "MAE", "°C", "1:00", "3", f"{baseline_mae_c:.2f}", f"{main_mae_c:.2f}"] in map(
        str.split, scorecard_output.stdout.split("\n")
    )


@pytest.mark.slow
def test_prediction_expires_with_its_readings_and_detaching_deletes_every_record(
    run_forecast_round, client, store, gateway
):
    attach_and_train(client, store, "forest")
    assert run_forecast_round(NOW).second_opinions[0].steps[0].lead_min == 0
    publish_forecasts(gateway, now=NOW + 2 * HOUR)
    assert not client.forecast("SIM01").second_opinions[0].steps
    assert not client.detach("SIM01", "forest").second_opinions
    train_assigned_baselines(store, BaselineMethod.FOREST, ["SIM01"], NOW)  # a task that was already running
    assert not run_forecast_round(NOW + 2 * HOUR).second_opinions
    assert not any(
        table.get_all(store)
        for table in (BASELINE_ASSIGNMENTS, BASELINE_MODELS, BASELINE_PREDICTIONS, BASELINE_HISTORIES)
    )


@pytest.mark.slow
def test_training_failure_is_reported_and_a_corrupt_model_does_not_affect_the_forecast(
    run_forecast_round, client, store
):
    attach_and_train(client, store, "bp")
    store.commit(Transaction({(BASELINE_MODELS.kind, "forest/SIM01"): b"damaged"}))
    forecast = run_forecast_round(NOW)
    [baseline] = forecast.second_opinions
    assert (baseline.method, baseline.HasField("trained_at"), len(forecast.steps)) == (
        pb.METHOD_BP,
        False,
        len(LEADS_MIN),
    )
    assert baseline.note.startswith("training needs 10 onsets of ice")


@pytest.mark.slow
def test_station_renewal_deletes_the_fitted_model(run_forecast_round, client, store):
    attach_and_train(client, store, "lssvr")
    STATIONS.commit_value(store, "SIM01", Station("SIM01", 40, 116, renewed_at=NOW - HOUR))
    train_assigned_baselines(store, BaselineMethod.LSSVR, ["SIM01"], NOW)
    [baseline] = run_forecast_round(NOW).second_opinions
    assert (baseline.HasField("trained_at"), len(baseline.steps)) == (False, 0)


def test_invalid_attach_and_detach_requests_are_rejected(run_forecast_round, client):
    with pytest.raises(NotFoundError):
        client.attach("nowhere", "bp")
    with pytest.raises(InvalidError, match="one of bp, logistic, forest, lssvr"):
        client.attach("SIM01", "oracle")
    with pytest.raises(PreconditionError, match="bp is not attached"):
        client.detach("SIM01", "bp")


@pytest.mark.parametrize(
    ("state", "retrain_days", "expected"),
    [
        ({}, 0, True),
        ({"trained_at": NOW - 6 * DAY, "attempted_at": NOW - 6 * DAY}, 7, False),
        ({"trained_at": NOW - 7 * DAY, "attempted_at": NOW - 7 * DAY}, 7, True),
        ({"trained_at": NOW - 7 * DAY, "attempted_at": NOW - 7 * DAY}, 0, False),
        ({"attempted_at": NOW - 5 * HOUR}, 7, False),
        ({"attempted_at": NOW - 6 * HOUR}, 7, True),
        ({"trained_at": NOW, "attempted_at": NOW, "renewed_at": NOW - DAY}, 7, True),
    ],
)
def test_training_is_due_by_interval_failure_or_renewal(state, retrain_days, expected):
    assert (
        BaselineAssignment(BaselineMethod.BP, **state).is_due(SIMULATED_NETWORK.stations[0], NOW, retrain_days)
        is expected
    )
