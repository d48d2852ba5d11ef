import csv
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from roadice.cluster.extract import readings as reading_extract
from roadice.cluster.extract.datasets import extract_dataset
from roadice.cluster.extract.writer import write_extract
from roadice.cluster.retention.purge import resolve_local_periods
from roadice.cluster.retention.state import get_retention_state
from roadice.cluster.settings import Settings
from roadice.cluster.store.interface import Transaction
from roadice.cluster.tables.forecasts import put_hourly_forecast
from roadice.cluster.tables.stations import STATIONS
from roadice.cluster.tables.weather.runs import write_run
from roadice.errors import InvalidError, LimitError, NotFoundError, UnavailableError
from roadice.gateway.application import Gateway
from roadice.gateway.rpc.services import data as data_service
from roadice.gateway.server import run_servers
from roadice.gateway.services.retention import LOOK_BACK_INTERVAL_S, RetentionService
from roadice.gateway.services.station_registry import ConflictPolicy, register_stations
from roadice.models.domain.arrays import DAY, HOUR
from roadice.models.domain.readings import Quantity
from roadice.models.domain.station import Station
from roadice.models.quality.checks import QualityFlag, clean_readings
from roadice.protos import stations_pb2 as pb
from tests.support.alerts import advance_scenario, create_alert_gateway, load_alert_scenario
from tests.support.gateway import NOW, publish_forecasts, run_cli, wait_until
from tests.support.history import create_readings, run_purge, write_forecast_records, write_readings
from tests.support.hourly import create_long_forecast
from tests.support.weather import RUN_AT, build_raw_run

START = NOW - 100 * DAY


def to_datetime(timestamp):
    return datetime.fromtimestamp(timestamp, UTC)


def load_frame(store, *arguments):
    return pa.concat_tables(extract_dataset(store, *arguments)).to_pandas()


def test_readings_have_the_flags_of_the_whole_history_across_windows_and_the_archive(
    store, client, tmp_path, monkeypatch
):
    readings = create_readings(START, NOW, HOUR)
    readings.values[100:400, Quantity.SURFACE_TEMP_C] = -3  # stuck, across several windows
    readings.values[500, Quantity.SURFACE_TEMP_C] = 99
    write_readings(store, {"a": readings, "b": readings[:5]})
    run_purge(store, tmp_path / "archive")
    monkeypatch.setattr(reading_extract, "TARGET_ROW_COUNT", 100)
    monkeypatch.setattr(data_service, "MAX_CHUNK_BYTES", 10_000)
    frame = client.extract("readings", "a")
    expected_flags = [QualityFlag(flag).name.lower() for flag in clean_readings(readings).flags[:, 0]]
    assert {"good", "suspect", "stuck"} <= set(expected_flags)
    assert frame.surface_temp_c_flag.tolist() == expected_flags
    assert frame.time.tolist() == list(map(to_datetime, readings.times.tolist()))
    np.testing.assert_array_equal(frame.air_temp_c, readings.values[:, Quantity.AIR_TEMP_C])
    assert (frame.air_temp_c_flag.isna() == frame.air_temp_c.isna()).all()
    assert {"dry", "possible_ice", "ice"} <= set(frame.surface_state)
    period = client.extract("readings", start=to_datetime(START + HOUR), end=to_datetime(START + 3 * HOUR))
    assert period.station_id.tolist() == ["a", "a", "b", "b"]


def test_forecasts_have_a_row_for_each_lead(store, tmp_path):
    STATIONS.commit_value(store, "a", Station("a", 55, 24))
    transaction = Transaction()
    put_hourly_forecast(transaction, "a", START, create_long_forecast("a", [20], START).to_bytes())
    store.commit(transaction)
    write_forecast_records(store, NOW)
    run_purge(store, tmp_path / "archive")
    frame = load_frame(store, "forecasts")
    assert frame.groupby("issued_at").lead_min.max().tolist() == [2880, 720]
    [icy] = frame[frame.surface_state == "ice"].itertuples()
    assert (icy.valid_at, icy.surface_temp_p50_c, icy.weather_source) == (to_datetime(START + 21 * HOUR), -2, "model-a")
    assert (icy.hourly_ice_probability, icy.rain_mm) == pytest.approx((0.6, 0.5), abs=1e-3)
    assert len(load_frame(store, "forecasts", ["a"], START + 1, NOW)) == 0


def test_weather_is_sampled_at_the_stations_in_reach(store, tmp_path):
    STATIONS.commit_value(store, "near", Station("near", 51.3, -0.7))
    STATIONS.commit_value(store, "far", Station("far", 10, 10))
    write_run(store, build_raw_run({0: 4, 2: 0}, available_at=RUN_AT + HOUR))
    run_purge(store, tmp_path / "archive", NOW + 40 * DAY)
    frame = load_frame(store, "weather")
    assert frame.station_id.tolist() == ["near"] * 3
    assert frame.air_temp_c.tolist() == pytest.approx([4, 2, 0], abs=0.1)
    assert frame.valid_at.tolist() == [to_datetime(RUN_AT + hour * HOUR) for hour in range(3)]
    assert len(load_frame(store, "weather", [], RUN_AT + 1)) == 0


def test_weather_is_sampled_where_a_moved_station_was(gateway, store, client):
    register_stations(gateway.store, [Station("a", 51.3, -0.7)], ConflictPolicy.FAIL)
    for run_at in (NOW - 2 * DAY, NOW - HOUR):
        write_run(store, build_raw_run({0: 4, 2: 0}, run_at=run_at // HOUR * HOUR))
    client.update_station(pb.Station(id="a", latitude=53.3), ["latitude"], changed_at=to_datetime(NOW - DAY))
    assert set(load_frame(store, "weather").run_at) == {to_datetime((NOW - 2 * DAY) // HOUR * HOUR)}


def test_alerts_and_runs_are_selected_by_station_and_csv_has_no_formula(store, tmp_path):
    gateway = load_alert_scenario(create_alert_gateway(store))
    advance_scenario(gateway, 0, lake=180, ridge=180)
    gateway.alert_service.record_salting_run("G1", "=1+1", from_km=0, to_km=30, hours=2)
    alerts = load_frame(store, "alerts", ["lake"])
    assert (alerts.event[0], alerts.road[0], set(alerts.station_id)) == ("raised", "G1", {"lake"})
    assert "ridge" in set(load_frame(store, "alerts").station_id)
    assert len(load_frame(store, "runs", ["ridge"])) == 0
    assert write_extract(extract_dataset(store, "runs", ["lake"]), tmp_path / "runs.CSV") == 1
    [run] = csv.DictReader((tmp_path / "runs.CSV").read_text("utf-8-sig").splitlines())
    assert (run["by"], run["to_km"], run["station_ids"]) == ("'=1+1", "30", "lake")


@pytest.mark.parametrize("dataset", ["readings", "forecasts", "weather", "alerts", "runs"])
def test_empty_extract_has_its_columns(store, client, tmp_path, dataset):
    columns = list(client.extract(dataset).columns)
    for name, read_file in (("out.parquet", pd.read_parquet), ("out.csv", pd.read_csv)):
        assert write_extract(extract_dataset(store, dataset), tmp_path / name) == 0
        assert list(read_file(tmp_path / name).columns) == columns


def test_invalid_requests_are_refused(client, monkeypatch):
    with pytest.raises(InvalidError, match="must be one of readings"):
        client.extract("reading")
    with pytest.raises(NotFoundError, match="'typo'"):
        client.extract("readings", ["typo"])
    with pytest.raises(InvalidError, match="must be before"):
        client.extract("readings", start=to_datetime(NOW), end=to_datetime(NOW))
    monkeypatch.setattr(data_service, "MAX_CONCURRENT_EXTRACTS", 1)
    assert client.extract("runs").empty  # the failed requests hold no slot
    monkeypatch.setattr(data_service, "MAX_CONCURRENT_EXTRACTS", 0)
    with pytest.raises(LimitError):
        client.extract("runs")


def test_unreachable_archive_fails_an_extract_and_keeps_the_earlier_file(store, client, tmp_path):
    write_readings(store, {"a": create_readings(START, NOW)})
    run_purge(store, tmp_path / "archive")
    (tmp_path / "archive").rename(tmp_path / "unmounted")
    (tmp_path / "out.parquet").write_bytes(b"earlier")
    with pytest.raises(UnavailableError, match="the archive at"):
        write_extract(client.iterate_extract("readings"), tmp_path / "out.parquet")
    assert (tmp_path / "out.parquet").read_bytes() == b"earlier"


def test_one_of_two_gateways_purges_on_schedule_and_both_report_the_archive(store, tmp_path):
    settings = Settings(
        is_simulation=True, grpc_port=0, http_port=0, archive=str(tmp_path / "archive"), keep_forecasts_days=0
    )
    gateways = [Gateway(settings, store) for _ in range(2)]
    services = [gateway.get_component(RetentionService) for gateway in gateways]
    write_readings(store, {"a": create_readings(START, NOW)})
    completion_times = []
    for now in (NOW, NOW + LOOK_BACK_INTERVAL_S, NOW + DAY):
        for gateway, service in zip(gateways, services, strict=True):
            publish_forecasts(gateway, now=now)
            revision = store.get_changes([]).revision
            service.run_due_purge()
        assert store.get_changes([]).revision == revision
        completion_times.append(get_retention_state(store).completed_at)
    assert completion_times == [NOW, NOW, NOW + DAY]
    periods = resolve_local_periods(store, Settings(keep_weather_days=20))
    assert (periods["keep_forecasts_days"], periods["keep_weather_days"]) == (0, 20)
    with run_servers(gateways[1]):
        wait_until(lambda: services[1].is_archive_available)
        get_metric = gateways[1].metrics.registry.get_sample_value
        assert get_metric("roadice_archive_files") == len(list(tmp_path.rglob("*.parquet"))) == 2
        assert get_metric("roadice_archive_size_bytes") == sum(f.stat().st_size for f in tmp_path.rglob("*.parquet"))
        assert get_metric("roadice_store_size_bytes") > 0
        assert get_metric("roadice_last_backup_timestamp_seconds") == 0
        (tmp_path / "archive").rename(tmp_path / "unmounted")
        with pytest.raises(UnavailableError):
            services[1].refresh_status()
        assert get_metric("roadice_archive_up") == 0
        assert gateways[1].warning_providers["archive_unavailable"]()


@pytest.mark.slow
def test_commands_work_on_a_store_and_through_a_server(store, addresses, tmp_path):
    write_readings(store, {"a": create_readings(START, NOW)})
    purge = run_cli("purge", "--data-dir", tmp_path, env={"ROADICE_ARCHIVE": str(tmp_path / "archive")})
    assert "Archived" in purge.stdout
    assert list(tmp_path.rglob("*.parquet"))
    assert "nothing was changed" in run_cli("purge", "--dry-run", "--server", addresses.grpc).stdout
    run_cli("extract", "readings", tmp_path / "local.csv", "--data-dir", tmp_path, "--station", "a")
    assert "401 rows" in run_cli("extract", "readings", tmp_path / "remote.csv", "--server", addresses.grpc).stdout
    assert (tmp_path / "local.csv").read_bytes() == (tmp_path / "remote.csv").read_bytes()
    assert "no store at" in run_cli("purge", "--data-dir", tmp_path / "typo", expect_success=False).stderr
