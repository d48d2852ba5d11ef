"""Each scenario changes some series of a healthy fleet with two gateways, and lists the alerts that fire."""

import json
import re

import pytest

from tests.k8s.manifests import ROOT, find_tool, list_alert_rules, load_rule_spec, run_command

pytestmark = pytest.mark.slow

# A value is constant, unless it is in promtool's notation, where N stands for the scenario's length in minutes.
HEALTHY = {
    "up{}": 1,
    "roadice_store_age_seconds{}": 0.1,
    "roadice_store_used_share{}": 0.7,
    'roadice_requests_total{method="GetNetworkRisk",code="OK"}': "0+6000xN",
    'roadice_requests_total{method="Ingest",code="OK"}': "0+1xN",
    'roadice_requests_total{method="GetForecast",code="NOT_FOUND"}': "0+50xN",
    'roadice_request_seconds_bucket{method="GetNetworkRisk",le="0.25"}': "0+999xN",
    'roadice_request_seconds_bucket{method="GetNetworkRisk",le="1"}': "0+1000xN",
    'roadice_request_seconds_bucket{method="GetNetworkRisk",le="+Inf"}': "0+1000xN",
    "roadice_coordinator_age_seconds{}": 2,
    "roadice_coordinator_failures{}": 0,
    "roadice_actors{}": 100,
    "roadice_actors_ready{}": 100,
    "roadice_actor_restarts_total{}": 40,
    'roadice_forecast_delay_seconds_bucket{le="60"}': "0+19xN",
    'roadice_forecast_delay_seconds_bucket{le="300"}': "0+20xN",
    'roadice_forecast_delay_seconds_bucket{le="+Inf"}': "0+20xN",
    'roadice_data_age_seconds{station="hourly"}': 3900,
    'roadice_data_age_seconds{station="dead"}': 900_000,
    'roadice_stations_by_level{level="unknown"}': 8,
    'roadice_stations_by_level{level="red"}': 92,
    'roadice_feed_quiet_seconds{feed="1 a"}': 3900,
    "roadice_readings_accepted_total{}": "0+100xN",
    'roadice_readings_rejected_total{reason="future"}': "0+5xN",
    'roadice_training_runs_total{task="retrain",state="failed"}': 7,
    "roadice_model_version{}": 3,
    "roadice_model_age_seconds{}": 15 * 86400,
    'roadice_temperature_error_celsius{forecaster="model",lead_min="180"}': 0.6,
    'roadice_temperature_error_celsius{forecaster="persistence",lead_min="180"}': 0.9,
    "roadice_alert_review_age_seconds{}": 1,
    "roadice_webhook_wait_seconds{}": 0,
    "roadice_store_write_failing{}": 0,
    "roadice_store_damaged_records{}": 0,
    "roadice_store_rolled_back{}": 0,
    "roadice_last_backup_timestamp_seconds{}": "0+60xN",
    "roadice_last_purge_timestamp_seconds{}": "0+60xN",
    "roadice_archive_up{}": 1,
    'roadice_feed_failures_total{feed="1 a"}': 3,
    "roadice_weather_stopped{}": 0,
    'roadice_weather_source_late{source="gfs"}': 0,
    'roadice_weather_feed_failures_total{feed="directory"}': 5,
    'roadice_deliveries{receiver="duty",status="failed"}': 0,
    'roadice_deliveries{receiver="duty",status="retrying"}': 2,
}
STORE, COORDINATOR = "roadice_store_age_seconds{}", "roadice_coordinator_age_seconds{}"
REVIEW, RESTARTS = "roadice_alert_review_age_seconds{}", "roadice_actor_restarts_total{}"
UNKNOWN = 'roadice_stations_by_level{level="unknown"}'
INGEST_FAILS = 'roadice_requests_total{method="Ingest",code="UNAVAILABLE"}'
TRAINING_FAILS = 'roadice_training_runs_total{task="retrain",state="failed"}'
DISCONNECTED = dict.fromkeys([STORE, COORDINATOR, REVIEW], "0+60xN")

# Minutes, the changes (a pair gives each gateway its own), and what fires at the end.
SCENARIOS = {
    "all is well on an icy night": (90, {}, []),
    "no gateway answers": (3, {"up{}": 0}, ["Down"]),
    "no gateway is found": (3, {"up{}": "_"}, ["Down"]),
    "one gateway is down": (16, {"up{}": (1, 0)}, ["OneGateway"]),
    "a gateway restarts": (5, {"up{}": (1, 0)}, []),
    "redis is down": (10, DISCONNECTED, ["StoreUnreachable"]),
    "one gateway is cut off": (
        10,
        {name: (HEALTHY[name], DISCONNECTED[name]) for name in DISCONNECTED},
        ["StoreUnreachable"],
    ),
    "the store is nearly full": (16, {"roadice_store_used_share{}": 0.85}, ["StoreFilling"]),
    "ingest fails among many good queries": (25, {INGEST_FAILS: "0+1xN"}, ["CallsFailing"]),
    "ingest failed for a minute": (25, {INGEST_FAILS: "0 0 0 9xN"}, []),
    "queries are slow": (
        20,
        {'roadice_request_seconds_bucket{method="GetNetworkRisk",le="0.25"}': "0+900xN"},
        ["QueriesSlow"],
    ),
    "ray is gone": (8, {COORDINATOR: "0+60xN"}, ["FleetStopped"]),
    "ray never started": (6, {COORDINATOR: "Inf " * 7}, ["FleetStopped"]),
    "an upgrade takes five minutes": (6, {COORDINATOR: "0+60x5 2"}, []),
    "the coordinator keeps raising": (10, {"roadice_coordinator_failures{}": "0+2xN"}, ["CoordinatorFailing"]),
    "actors find no room": (16, {"roadice_actors_ready{}": 97}, ["ActorsMissing"]),
    "actors keep dying": (50, {RESTARTS: "0+1xN"}, ["ActorsRestarting"]),
    "a node is drained": (50, {RESTARTS: "0 0 30 80xN"}, []),
    "forecasts lag": (35, {'roadice_forecast_delay_seconds_bucket{le="60"}': "0+10xN"}, ["ForecastsLate"]),
    "readings stop": (76, {'roadice_data_age_seconds{station="hourly"}': "0+60xN"}, ["NoReadings"]),
    "a region is silent": (31, {UNKNOWN: 20}, ["StationsUnknown"]),
    "most stations are silent": (31, {UNKNOWN: 200}, ["NetworkBlind"]),
    "there are no stations yet": (31, {UNKNOWN: 0, 'roadice_stations_by_level{level="red"}': 0}, []),
    "a feed stops": (6, {'roadice_feed_quiet_seconds{feed="2 b"}': 5000}, ["FeedQuiet"]),
    "one gateway still gets the feed": (6, {'roadice_feed_quiet_seconds{feed="2 b"}': (60, 5000)}, []),
    "every reading is rejected": (35, {"roadice_readings_accepted_total{}": 0}, ["ReadingsRejected"]),
    "training fails once": (70, {TRAINING_FAILS: "0 0 1xN"}, []),
    "training fails twice": (70, {TRAINING_FAILS: "0 0 1x60 2xN"}, ["TrainingFailing"]),
    "the fallback stays": (1500, {"roadice_model_version{}": 0}, ["NoModel"]),
    "no model wins for three weeks": (61, {"roadice_model_age_seconds{}": 23 * 86400}, ["ModelOld"]),
    "the model is bad": (
        780,
        {'roadice_temperature_error_celsius{forecaster="model",lead_min="180"}': 1.2},
        ["WorseThanPersistence"],
    ),
    "alerts are not reviewed": (7, {REVIEW: "0+60xN"}, ["AlertsNotReviewed"]),
    "the store grows quickly": (720, {"roadice_store_used_share{}": "0.6+0.00005xN"}, ["StoreFillingSoon"]),
    "the store grows slowly": (720, {"roadice_store_used_share{}": "0.6+0.000001xN"}, []),
    "the disk is full": (4, {"roadice_store_write_failing{}": 1}, ["StoreWritesFailing"]),
    "writes fail while redis is down": (10, DISCONNECTED | {"roadice_store_write_failing{}": 1}, ["StoreUnreachable"]),
    "one gateway finds damage": (6, {"roadice_store_damaged_records{}": (0, 2)}, ["StoreDamaged"]),
    "redis starts from a snapshot": (1, {"roadice_store_rolled_back{}": 1}, ["StoreRolledBack"]),
    "backups stop": (1500, {"roadice_last_backup_timestamp_seconds{}": -3 * 86400}, ["BackupOld"]),
    "the first backup is not due yet": (1380, {"roadice_last_backup_timestamp_seconds{}": -1e9}, []),
    "purges stop": (121, {"roadice_last_purge_timestamp_seconds{}": -3 * 86400}, ["PurgeOverdue"]),
    "the archive is down": (16, {"roadice_archive_up{}": 0}, ["ArchiveDown"]),
    "a feed keeps failing": (50, {'roadice_feed_failures_total{feed="1 a"}': "0+1xN"}, ["FeedFailing"]),
    "one poll fails": (50, {'roadice_feed_failures_total{feed="1 a"}': "0 0 1xN"}, []),
    "weather stops": (16, {"roadice_weather_stopped{}": 1}, ["WeatherStopped"]),
    "a weather source is late": (31, {'roadice_weather_source_late{source="gfs"}': 1}, ["WeatherSourceLate"]),
    "weather files fail": (
        5,
        {'roadice_weather_feed_failures_total{feed="directory"}': "0+1xN"},
        ["WeatherFeedFailing"],
    ),
    "a receiver refuses": (2, {'roadice_deliveries{receiver="duty",status="failed"}': 1}, ["DeliveriesFailed"]),
    "a webhook is down": (14, {"roadice_webhook_wait_seconds{}": "0+60xN"}, ["WebhooksStuck"]),
}


def generate_series(minutes, changes):
    for name, values in (HEALTHY | changes).items():
        for gateway, value in enumerate(values if isinstance(values, tuple) else (values, values)):
            yield {
                "series": name.replace("{", f'{{job="roadice",namespace="roadice",instance="gateway-{gateway}",'),
                "values": (value if isinstance(value, str) else f"{value}xN").replace("xN", f"x{minutes}").strip(),
            }


@pytest.fixture
def promtool_test(tmp_path):
    def run_test(evaluation_interval="1m", **test):
        (tmp_path / "rules.json").write_text(json.dumps(load_rule_spec()))
        (tmp_path / "test.json").write_text(
            json.dumps(
                {
                    "rule_files": ["rules.json"],
                    "evaluation_interval": evaluation_interval,
                    "tests": [{"interval": "1m", **test}],
                }
            )
        )
        run_command(find_tool("promtool"), "test", "rules", tmp_path / "test.json")

    return run_test


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_exactly_these_alerts_fire(scenario, promtool_test):
    minutes, changes, firing = SCENARIOS[scenario]
    check = {
        "expr": 'group by (alertname) (ALERTS{alertstate="firing"})',
        "eval_time": f"{minutes}m",
        "exp_samples": [{"labels": f'{{alertname="Roadice{name}"}}', "value": 1} for name in firing],
    }
    promtool_test(
        "1h" if minutes > 600 else "1m", input_series=list(generate_series(minutes, changes)), promql_expr_test=[check]
    )


def test_alert_summary_states_the_value(promtool_test):
    expected = {
        "exp_labels": {"namespace": "roadice", "severity": "critical"},
        "exp_annotations": {
            "summary": "75% of the stations are UNKNOWN.",
            "runbook": "docs/runbook.md#roadicenetworkblind",
        },
    }
    check = {"alertname": "RoadiceNetworkBlind", "eval_time": "11m", "exp_alerts": [expected]}
    promtool_test(input_series=list(generate_series(11, {UNKNOWN: 276})), alert_rule_test=[check])


def test_every_alert_has_a_scenario_and_a_runbook_entry():
    names = [rule["alert"] for rule in list_alert_rules()]
    assert {f"Roadice{name}" for _, _, firing in SCENARIOS.values() for name in firing} == set(names)
    entries = re.findall(r"^### (\w+)\n\n(\w+)", (ROOT / "docs/runbook.md").read_text(), re.MULTILINE)
    assert entries == [(rule["alert"], rule["labels"]["severity"].title()) for rule in list_alert_rules()]
    assert [rule["annotations"]["runbook"] for rule in list_alert_rules()] == [
        f"docs/runbook.md#{name.lower()}" for name in names
    ]
