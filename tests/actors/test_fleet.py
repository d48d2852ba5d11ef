"""A real fleet: Ray, the coordinator, an actor for each station, and a gateway."""

import ipaddress
import json
import os
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from roadice.cluster.store.interface import Transaction, run_transaction
from roadice.cluster.tables.fleet import ACTOR_STARTS
from roadice.cluster.tables.forecasts import FORECASTS
from roadice.cluster.tables.model_registry import (
    CURRENT_VERSION,
    MODELS,
    VERSION_KEY,
    add_version,
    get_next_version,
    load_model,
)
from roadice.cluster.tables.training_runs import TRAINING_RUNS
from roadice.errors import PreconditionError, RoadiceError
from roadice.gateway.rpc.converters.readings import readings_to_proto
from roadice.models.domain.arrays import HOUR, MINUTE
from roadice.models.domain.horizon import DEFAULT_HORIZON
from roadice.protos import readings_pb2, risk_pb2, stations_pb2
from tests.support.gateway import run_cli, scrape_metrics, wait_until

pytestmark = pytest.mark.slow


def get_actor_process(fleet, station_id):
    return psutil.Process(ACTOR_STARTS.get(fleet.store, f"station {station_id}").pid)


def has_loaded_library(process, name):
    return name in Path(f"/proc/{process.pid}/maps").read_text()


def read_encoded_forecasts(fleet):
    return {station_id: forecast.to_bytes() for station_id, forecast in FORECASTS.get_all(fleet.store).items()}


def get_issue_times(fleet):
    return {risk.issued_at.seconds for risk in fleet.client.risk().stations}


def get_serving_versions(fleet):
    return {risk.model_version for risk in fleet.client.risk().stations}


def get_metric(fleet, *name_and_labels):
    return scrape_metrics(fleet.service.addresses.http).get(name_and_labels, 0)


def get_station_status(fleet, station_id):
    fleet.service.wait_until_processed()
    return next(status for status in fleet.client.stations().stations if status.station.id == station_id)


def run_command(fleet, *arguments):
    """Run a command against the fleet's gateway, wait for its effect, and return its output."""
    output = run_cli(*arguments, "--server", fleet.service.addresses.grpc).stdout
    fleet.service.wait_until_processed()
    return output


def onboard_station(fleet, station_id, *options):
    """Onboard a station 2 km north of SIM01, and return the command's JSON output."""
    neighbour = fleet.network.stations[0]
    position = f"--latitude={neighbour.latitude + 0.02}", f"--longitude={neighbour.longitude}"
    return json.loads(run_command(fleet, "onboard", station_id, *position, "--json", *options))


def add_model_version(fleet, model, *, promote):
    def put_model(transaction):
        return add_version(fleet.store, transaction, model, {}, "for a test", promote=promote).number

    return run_transaction(fleet.store, put_model)


def test_each_station_has_its_own_actor_without_torch(fleet):
    processes = {get_actor_process(fleet, station.id) for station in fleet.network.stations}
    assert len(processes) == fleet.client.status().actors_ready == len(fleet.network.stations)
    assert not any(has_loaded_library(process, "torch") for process in processes)


def test_forecast_has_an_interval_at_every_lead(fleet):
    forecast = fleet.client.forecast("SIM01")
    assert (forecast.risk.model_version, forecast.risk.issued_at.seconds) == (1, fleet.now)
    assert all(step.surface_temp_p10_c < step.surface_temp_c < step.surface_temp_p90_c for step in forecast.steps)
    assert len(forecast.steps) == len(DEFAULT_HORIZON)


def test_actors_share_the_gateway_session_but_not_its_process_group(fleet):
    """Nice values have an effect only within a session."""
    pid = get_actor_process(fleet, "SIM01").pid
    assert os.getsid(pid) == os.getsid(0)
    assert os.getpgid(pid) != os.getpgid(0)


def test_ray_listens_on_loopback_only(fleet):
    _, driver = get_actor_process(fleet, "SIM01").parents()[:2]
    listening_ips = [
        connection.laddr.ip
        for process in [driver, *driver.children(recursive=True)]
        if process.is_running()
        for connection in process.net_connections()
        if connection.status == psutil.CONN_LISTEN
    ]
    assert len(listening_ips) > len(fleet.network.stations)
    assert all(ipaddress.ip_address(ip.removeprefix("::ffff:")).is_loopback for ip in listening_ips)


def test_killed_actor_restarts_with_the_same_forecast(fleet):
    fleet.advance_clock(HOUR)
    expected_forecasts, process = read_encoded_forecasts(fleet), get_actor_process(fleet, "SIM02")
    restart_count = get_metric(fleet, "roadice_actor_restarts_total")
    FORECASTS.commit_value(fleet.store, "SIM02", None)
    process.kill()
    wait_until(lambda: FORECASTS.get(fleet.store, "SIM02"))
    assert read_encoded_forecasts(fleet) == expected_forecasts
    assert get_actor_process(fleet, "SIM02") != process
    wait_until(lambda: get_metric(fleet, "roadice_actor_restarts_total") == restart_count + 1)


def test_killed_coordinator_restarts_with_the_same_actors_and_forecasts(fleet):
    fleet.advance_clock(HOUR)
    expected = read_encoded_forecasts(fleet), ACTOR_STARTS.get_all(fleet.store)
    pid = fleet.service.wait_for_heartbeat().pid
    FORECASTS.commit_value(fleet.store, "SIM03", None)
    psutil.Process(pid).kill()
    fleet.service.wait_for_heartbeat(lambda heartbeat: heartbeat.pid != pid)
    fleet.service.wait_until_processed()
    assert (read_encoded_forecasts(fleet), ACTOR_STARTS.get_all(fleet.store)) == expected


def test_suspended_actor_blocks_no_other_and_is_replaced(fleet):
    process = get_actor_process(fleet, "SIM04")
    process.suspend()
    fleet.advance_clock(HOUR)
    restart, other_forecast = fleet.store.get([(ACTOR_STARTS.kind, "station SIM04"), (FORECASTS.kind, "SIM01")])
    assert other_forecast.revision < restart.revision
    assert get_issue_times(fleet) == {fleet.now}
    assert get_actor_process(fleet, "SIM04") != process


def test_station_without_readings_is_unknown_until_they_resume(fleet):
    fleet.advance_clock(2 * HOUR, silent_ids={"SIM05"})
    unknown = fleet.client.risk(risk_pb2.RiskFilter(levels=[risk_pb2.LEVEL_UNKNOWN])).stations
    fleet.advance_clock(HOUR)
    assert [(risk.station.id, risk.health) for risk in unknown] == [("SIM05", stations_pb2.HEALTH_SILENT)]
    assert fleet.client.forecast("SIM05").risk.level != risk_pb2.LEVEL_UNKNOWN


def test_future_reading_is_used_only_from_its_timestamp(fleet):
    timestamp = fleet.now + 5 * MINUTE
    temp_c = fleet.client.forecast("SIM01").risk.outlook.surface_temp_c
    fleet.client.ingest([readings_pb2.Reading(station_id="SIM01", time={"seconds": timestamp}, surface_temp_c=temp_c)])
    fleet.service.wait_until_processed()
    assert fleet.client.forecast("SIM01").risk.observed_at.seconds <= fleet.now
    fleet.advance_clock(5 * MINUTE, silent_ids={"SIM01"})
    assert fleet.client.forecast("SIM01").risk.observed_at.seconds == timestamp


def test_muted_sensor_is_excluded_immediately(fleet):
    fleet.client.mute("SIM06", "air_temp_c")
    try:
        fleet.service.wait_until_processed()
        risk = fleet.client.forecast("SIM06").risk
        assert risk.health == stations_pb2.HEALTH_DEGRADED
        assert not risk.outlook.HasField("air_temp_c")
        assert list(risk.sensors_out) == [readings_pb2.SensorFault(quantity="QUANTITY_AIR_TEMP_C", fault="FAULT_MUTED")]
        assert get_metric(fleet, "roadice_sensors_out", "muted") == 1
    finally:
        fleet.client.unmute("SIM06", "air_temp_c")
        fleet.advance_clock(HOUR)
    assert fleet.client.forecast("SIM06").risk.health == stations_pb2.HEALTH_OK


def test_agency_rule_and_freezing_rain_give_red(fleet):
    """The three stations report the same warm, dry road. They register through their readings, without a position."""
    precipitation_by_id = {
        "covered": readings_pb2.PRECIPITATION_NONE,
        "control": readings_pb2.PRECIPITATION_NONE,
        "raining": readings_pb2.PRECIPITATION_FREEZING_RAIN,
    }
    values = {"surface_temp_c": 9, "air_temp_c": 9, "dew_point_c": -5, "surface_state": "SURFACE_STATE_DRY"}
    fleet.client.ingest(
        [
            readings_pb2.Reading(
                station_id=station_id, time={"seconds": fleet.now}, precip_type=precipitation, **values
            )
            for station_id, precipitation in precipitation_by_id.items()
        ]
    )
    fleet.service.wait_until_processed()
    covered, control, raining = (fleet.client.forecast(station_id).risk for station_id in precipitation_by_id)
    [rule] = fleet.service.gateway.settings.rules
    assert (covered.level, covered.rule) == (risk_pb2.LEVEL_RED, rule.name)
    assert (raining.level, raining.rule) == (risk_pb2.LEVEL_RED, "freezing_precipitation")
    assert control.level not in (risk_pb2.LEVEL_RED, risk_pb2.LEVEL_UNKNOWN)
    assert not control.rule


def test_cancelled_training_run_fails_and_changes_nothing(fleet):
    failure_metric = "roadice_training_runs_total", "failed", "retrain"
    failure_count, models = get_metric(fleet, *failure_metric), fleet.client.models()
    run = fleet.client.start_training()
    wait_until(lambda: fleet.client.training(run.number).step)
    fleet.client.cancel_training()
    with pytest.raises(RoadiceError, match="cancelled"):
        fleet.wait_for_training(run)
    assert fleet.client.models() == models
    assert get_metric(fleet, *failure_metric) == failure_count + 1
    fleet.advance_clock(HOUR)
    assert (get_serving_versions(fleet), get_issue_times(fleet)) == ({1}, {fleet.now})


def test_forecasts_continue_during_retraining(fleet):
    version = get_next_version(fleet.store)
    run = fleet.client.start_training()
    assert fleet.client.start_training().number == run.number
    fleet.advance_clock(HOUR)
    assert get_issue_times(fleet) == {fleet.now}
    run = fleet.wait_for_training(run)
    assert (run.model_version, get_serving_versions(fleet)) == (version, {version if run.promoted else 1})
    assert not any(run.is_active for run in TRAINING_RUNS.get_all(fleet.store).values())


def test_activated_imported_and_rolled_back_versions_are_served(fleet, tmp_path):
    version = add_model_version(fleet, load_model(fleet.store, 1), promote=False)
    run_command(fleet, "models", "activate", version)
    assert get_serving_versions(fleet) == {version}

    run_command(fleet, "models", "export", tmp_path / "model")
    assert run_command(fleet, "models", "import", tmp_path / "model") == f"Model {version + 1} is now current.\n"
    assert get_serving_versions(fleet) == {version + 1}
    assert {risk.basis for risk in fleet.client.risk().stations} == {stations_pb2.BASIS_TRANSFERRED}

    run_command(fleet, "models", "rollback")
    run_command(fleet, "models", "rollback")
    assert get_serving_versions(fleet) == {1}
    assert run_command(fleet, "models").splitlines()[-1].split()[:2] == ["1", "current"]


def test_onboarded_station_uses_the_previewed_donors(fleet):
    previous_starts = ACTOR_STARTS.get_all(fleet.store)
    [preview] = onboard_station(fleet, "onboarded", "--dry-run")["previews"]
    assert preview["donors"][0]["station_id"] == "SIM01"
    assert 0 < preview["expected_errors"][0]["mae_c"] < preview["expected_errors"][-1]["mae_c"]

    onboard_station(fleet, "onboarded")
    last_reading = fleet.network.readings["SIM01"].select_time_range(0, fleet.now)[-1:]
    fleet.client.ingest(series=[readings_to_proto("onboarded", last_reading)])
    donors = get_station_status(fleet, "onboarded").donors
    assert [donor.station_id for donor in donors] == [donor["station_id"] for donor in preview["donors"]]
    forecast = fleet.client.forecast("onboarded")
    assert (forecast.risk.basis, len(forecast.steps)) == (stations_pb2.BASIS_TRANSFERRED, len(DEFAULT_HORIZON))
    assert ACTOR_STARTS.get_all(fleet.store).items() > previous_starts.items()


def test_adapted_station_returns_to_its_donors_when_renewed(fleet):
    def get_basis():
        basis = get_station_status(fleet, "adapted").basis
        assert fleet.client.forecast("adapted").risk.basis == basis
        return basis

    # A promoted copy leaves no candidate version, which the adaptation run would evaluate instead.
    add_model_version(fleet, load_model(fleet.store, 1), promote=True)
    onboard_station(fleet, "adapted")
    history = fleet.network.readings["SIM01"].select_time_range(0, fleet.now)
    fleet.client.ingest(series=[readings_to_proto("adapted", history)])
    fleet.wait_for_training(fleet.client.start_training(adapt=True))
    assert get_basis() != stations_pb2.BASIS_TRANSFERRED
    fleet.client.update(stations_pb2.Station(id="adapted", renewed_at={"seconds": fleet.now}))
    assert get_basis() == stations_pb2.BASIS_TRANSFERRED
    assert not has_loaded_library(get_actor_process(fleet, "adapted"), "torch")


def test_retiring_a_station_stops_its_actor(fleet):
    onboard_station(fleet, "retired")
    process = get_actor_process(fleet, "retired")
    fleet.client.retire("retired")
    wait_until(lambda: not process.is_running())


def test_scorecard_verifies_the_replayed_forecasts(fleet):
    response = fleet.client.scorecard(each_station=True)
    first_lead = response.scorecard.temperature[0]
    assert first_lead.cases == sum(card.temperature[0].cases for card in response.stations)
    assert first_lead.cases >= len(fleet.network.stations)
    assert 0 < first_lead.mae_c < 3


def test_candidate_is_promoted_when_it_wins_a_later_evaluation(fleet):
    model = load_model(fleet.store, 1)
    weights = model.global_model.temperature
    biased_weights = weights._replace(output_bias=weights.output_bias + 9)
    biased_model = replace(model, global_model=replace(model.global_model, temperature=biased_weights))
    add_model_version(fleet, biased_model, promote=True)
    candidate_version = add_model_version(fleet, model, promote=False)
    run = fleet.wait_for_training(fleet.client.start_training(adapt=True))
    assert (run.promoted, run.model_version) == (True, candidate_version)
    assert get_serving_versions(fleet) == {candidate_version}


def test_fallback_serves_while_the_stored_model_is_unusable(fleet):
    def replace_model(data):
        transaction = Transaction({(MODELS.kind, "1"): data})
        CURRENT_VERSION.put(transaction, VERSION_KEY, 1)
        fleet.store.commit(transaction)
        fleet.service.wait_until_processed()

    def assert_serving(version):
        status = fleet.client.status()
        assert (get_serving_versions(fleet), get_issue_times(fleet)) == ({version}, {fleet.now})
        assert (status.model_version, bool(status.model_error)) == (version, version == 0)

    [original] = fleet.store.get([(MODELS.kind, "1")])
    try:
        replace_model(b"from another release")
        assert_serving(0)
        with pytest.raises(PreconditionError, match="cannot be used"):
            fleet.client.activate_model(1)
    finally:
        replace_model(original.value)
    assert_serving(1)


def test_attached_baseline_is_trained_and_served_without_sklearn(fleet):
    risk = fleet.client.forecast("SIM01").risk
    try:
        assert not fleet.client.attach("SIM01", "forest").second_opinions[0].steps
        first_step = wait_until(lambda: fleet.client.forecast("SIM01").second_opinions[0].steps)[0]
        assert first_step.lead_min == 0
        assert abs(first_step.surface_temp_c - risk.outlook.surface_temp_c) < 3
        assert fleet.client.forecast("SIM01").risk.level == risk.level
        assert not has_loaded_library(get_actor_process(fleet, "SIM01"), "sklearn")
    finally:
        fleet.client.detach("SIM01", "forest")
