"""Logging, repeating and withdrawing salting runs, and what that does to an alert."""

import gzip
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from roadice.cluster.store.factory import open_store
from roadice.cluster.tables.alerting.runs import read_runs
from roadice.cluster.tables.journal import read_journal
from roadice.cluster.tables.stations import TREATMENTS
from roadice.errors import AlreadyExistsError, InvalidError, LimitError
from roadice.gateway.alerts.run_request import MAX_RUNS_PER_CALL, RunRequest
from roadice.gateway.imports.station_changes import rename_station
from roadice.gateway.notifications.payloads import build_salting_run_payload, to_datetime
from roadice.models.domain.arrays import DAY, HOUR
from roadice.models.domain.readings import Precipitation, SurfaceState
from roadice.models.domain.station import Treatment
from roadice.models.domain.stretch import Direction
from tests.contracts.comparison import RELEASE_DIRECTORY
from tests.gateway.alerts.payloads import get_last_webhook, list_alert_payloads
from tests.support.alerts import advance_scenario, create_alert_gateway, read_journal_event_types
from tests.support.gateway import NOW


@pytest.fixture
def service(gateway):
    return gateway.alert_service


@pytest.fixture
def partial_run(gateway, service):
    """Both stations of G1 are at risk, the alert is acknowledged, and the stretch of "lake" is salted until 20:00."""
    advance_scenario(gateway, 0, lake=180, ridge=180)
    service.acknowledge_alert(list_alert_payloads(gateway)[0].id, "officer")
    return service.record_salting_run("g-1", "officer", from_km=30, to_km=0, hours=2)


def test_partial_run_is_sent_with_its_kilometres_and_leaves_the_rest_alerted(gateway, partial_run):
    webhook = get_last_webhook(gateway)
    assert (webhook.type, webhook.data.status, webhook.data.quiet_until) == ("alert.updated", "acknowledged", None)
    assert [station.id for station in webhook.data.stations] == ["ridge"]
    assert webhook.data.stretches[-1].condition["en"] == "salted, suppressed until 20:00"
    run = build_salting_run_payload(partial_run.road, partial_run)
    assert (run.road, run.from_km, run.to_km, run.location["en"]) == ("G1", 0, 30, "K0+000–K30+000")


@pytest.mark.parametrize(
    ("reason", "elapsed_min", "conditions"),
    [
        ("ended", 120, {}),
        ("withdrawn", 15, {}),
        ("cut_short", 15, {"precipitation": Precipitation.RAIN}),
        ("cut_short", 15, {"surface_state": SurfaceState.ICE}),
    ],
)
def test_end_of_a_partial_run_calls_the_officer_again(gateway, service, partial_run, reason, elapsed_min, conditions):
    advance_scenario(gateway, elapsed_min, conditions, lake=180, ridge=180)
    if reason == "withdrawn":
        service.withdraw_salting_run(partial_run.id, "officer")
    webhook = get_last_webhook(gateway)
    assert (webhook.type, webhook.data.status, webhook.data.resume_reason) == ("alert.resumed", "open", reason)
    assert [run.get_status(NOW + 2 * HOUR) for run in service.list_runs(NOW)] == [reason]


def test_longer_suppression_is_sent(gateway, service):
    for hours in (2, 5):
        service.record_salting_run("G1", "officer", hours=hours)
    webhook = get_last_webhook(gateway)
    assert (webhook.type, webhook.data.quiet_until) == ("alert.updated", to_datetime(NOW + 5 * HOUR))


def test_withdrawal_after_the_probability_fell_leaves_no_alert_salted(gateway, service):
    run = service.record_salting_run("G1", "officer")
    advance_scenario(gateway, 15)
    service.withdraw_salting_run(run.id, "officer")
    assert [alert.status for alert in list_alert_payloads(gateway)] == ["open"]


@pytest.mark.parametrize(
    ("conditions", "expected"),
    [({"precipitation": Precipitation.RAIN}, "cut_short"), ({"surface_state": SurfaceState.ICE}, "active")],
)
def test_run_between_stations_fails_by_their_rain_but_not_by_their_ice(gateway, service, conditions, expected):
    run = service.record_salting_run("G1", "officer", from_km=20, to_km=30)
    assert (run.station_ids, list_alert_payloads(gateway)[0].status) == ((), "open")
    advance_scenario(gateway, 15, conditions, lake=60)
    assert [run.get_status(NOW + HOUR) for run in service.list_runs(NOW)] == [expected]


def test_past_run_masks_training_until_it_is_withdrawn(service, store):
    start = NOW - 20 * DAY
    run = service.record_salting_run("G1", "officer", start=start, material="Pre-wetted salt", rate_g_m2=10)
    assert (run.get_status(NOW), TREATMENTS.get(store, "lake")) == (
        "ended",
        (Treatment(start, start + 12 * HOUR, 6.93),),
    )
    for officer in ("first", "second"):
        assert service.withdraw_salting_run(run.id, officer).withdrawn_by == "first"
    assert (TREATMENTS.get(store, "lake"), read_runs(store, 0, NOW)) == ((), [])
    assert read_journal_event_types(store) == ["raised", "salted", "withdrawn"]


def test_withdrawal_removes_the_treatment_of_a_renamed_station(service, store):
    run = service.record_salting_run("G1", "officer")
    rename_station(store, "lake", "pond", NOW, None)
    service.withdraw_salting_run(run.id, "officer")
    assert (TREATMENTS.get(store, "pond"), TREATMENTS.get(store, "lake")) == ((), None)


def test_withdrawal_of_one_carriageway_removes_the_salt_of_the_other(service, store):
    outbound, _ = (
        service.record_salting_run("G1", "officer", start=start, direction=direction, material="dry_salt", rate_g_m2=10)
        for start, direction in ((NOW - 11 * HOUR, Direction.INCREASING), (NOW - 9 * HOUR, Direction.DECREASING))
    )
    assert [treatment.salt_g_m2 for treatment in TREATMENTS.get(store, "lake")] == [0, 8]
    service.withdraw_salting_run(outbound.id, "officer")
    assert [treatment.salt_g_m2 for treatment in TREATMENTS.get(store, "lake")] == [0]


@pytest.mark.parametrize(
    ("values", "elapsed_min", "expected_count"),
    [({}, 5, 1), ({}, 60, 2), ({"start": NOW}, 60, 1), ({"request_id": "a"}, 60, 1)],
)
def test_retry_logs_a_run_once(gateway, service, store, values, elapsed_min, expected_count):
    service.record_salting_run("G1", "officer", **values)
    advance_scenario(gateway, elapsed_min, lake=180)
    service.record_salting_run("g1", "officer", **values)
    assert read_journal_event_types(store).count("salted") == len(TREATMENTS.get(store, "lake")) == expected_count


def test_concurrent_retries_on_several_gateways_log_a_run_once(gateway, store):
    services = [create_alert_gateway(store).alert_service for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda service: service.record_salting_run("G1", "officer").id, services))) == 1


def test_request_id_cannot_be_reused_for_other_values(service):
    service.record_salting_run("G1", "officer", request_id="a", tonnes=4)
    with pytest.raises(AlreadyExistsError, match="request_id='a' has already logged"):
        service.record_salting_run("G1", "officer", request_id="a", tonnes=5)


def test_withdrawn_run_can_be_logged_again_but_not_by_a_retry(service):
    run = service.record_salting_run("G1", "officer", start=NOW, request_id="a")
    service.withdraw_salting_run(run.id, "officer")
    assert service.record_salting_run("G1", "officer", start=NOW, request_id="a").withdrawn_at == NOW
    assert service.record_salting_run("G1", "officer", start=NOW, request_id="b").get_status(NOW) == "active"


def test_batch_is_logged_whole_or_not_at_all(service, store):
    requests = [RunRequest(road, NOW - days * DAY, tonnes=2) for road, days in (("G1", 9), ("G2", 9), ("G1", 9))]
    with pytest.raises(InvalidError, match=r"run 4: start=.* must be within"):
        service.log_runs([*requests, RunRequest("G1", NOW + DAY)], "officer")
    with pytest.raises(LimitError):
        service.log_runs(requests[:1] * (MAX_RUNS_PER_CALL + 1), "officer")
    assert read_runs(store, 0, NOW) == []
    assert [result.is_new for result in service.log_runs(requests, "officer")] == [True, True, False]
    assert sum(run.tonnes for run in read_runs(store, 0, NOW)) == 4


def test_runs_of_release_1_are_listed_and_can_be_withdrawn(tmp_path):
    (tmp_path / "old.db").write_bytes(gzip.decompress((RELEASE_DIRECTORY / "roadice.db.gz").read_bytes()))
    with closing(open_store(f"sqlite://{tmp_path}/old.db")) as store:
        gateway = create_alert_gateway(store)
        service, now = gateway.alert_service, gateway.cache.get_current_time()
        journalled = [entry.salting_run.id for entry in read_journal(store, 0, now) if entry.event_type == "salted"]
        runs = service.list_runs(NOW - DAY)
        statuses = {run.id: run.get_status(now) for run in runs}
        assert [statuses[run_id] for run_id in journalled] == ["withdrawn", "cut_short", "active"]
        alert_ids = [alert.id for alert in list_alert_payloads(gateway)]
        service.evaluate_alerts()
        assert [(alert.id, alert.status) for alert in list_alert_payloads(gateway)] == list(
            zip(alert_ids, ["acknowledged", "salted"], strict=True)
        )
        for run in runs:
            service.withdraw_salting_run(run.id, "officer")
        assert TREATMENTS.get(store, "SIM01") == ()
        assert list_alert_payloads(gateway)[0].resume_reason == "withdrawn"
