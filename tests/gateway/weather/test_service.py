import json
from dataclasses import replace

import httpx
import numpy as np
import pytest

from roadice.cluster.tables.journal import read_journal
from roadice.cluster.tables.weather.runs import WEATHER_RUNS, RunFollower, load_runs
from roadice.errors import InvalidError
from roadice.gateway.services.station_registry import ConflictPolicy
from roadice.gateway.weather.converters import run_to_requests
from roadice.models.domain.arrays import DAY, HOUR
from roadice.models.domain.station import Station
from roadice.models.domain.weather import WeatherVariable as Variable
from roadice.models.weather.raw_run import Parameter
from roadice.protos import weather_pb2 as pb
from tests.support.gateway import NOW, publish_forecasts, run_cli, scrape_metrics
from tests.support.weather import RUN_AT, STATIONS, build_raw_run, encode_grib

Response = pb.ImportWeatherRunResponse
TEMPS_C = {lead_h: -lead_h / 6 for lead_h in range(0, 61, 6)}


def send_run(client, run):
    [request] = run_to_requests(run)
    return client.import_weather_run(request)


def test_a_repeat_changes_nothing_and_a_correction_is_available_from_its_arrival(gateway, client):
    assert send_run(client, build_raw_run(TEMPS_C)).outcome == Response.OUTCOME_ADDED
    publish_forecasts(gateway, now=NOW + HOUR)
    repeat = send_run(client, build_raw_run(TEMPS_C))
    assert (repeat.outcome, repeat.run.available_at.seconds) == (Response.OUTCOME_UNCHANGED, NOW)
    correction = send_run(client, build_raw_run({6: 4}))
    assert (correction.outcome, correction.run.available_at.seconds) == (Response.OUTCOME_UPDATED, NOW + HOUR)
    assert load_runs(gateway.store, NOW, NOW) == []
    [run] = load_runs(gateway.store, NOW, NOW + HOUR)
    assert run.values[0, Variable.AIR_TEMP_C, [0, 6, 12]] == pytest.approx([0, 4, -2])
    assert len(read_journal(gateway.store, NOW, NOW + DAY)) == 1


def test_totals_that_arrive_before_the_temperature_are_kept_and_the_label_stays(gateway, client):
    first = build_raw_run({}, fields={(Parameter.PRECIP_MM_H, 0, 6): 1})
    assert not send_run(client, replace(first, id=replace(first.id, simulated=True))).run.HasField("valid_until")
    assert client.get_weather_status().sources[0].state == pb.WeatherStatus.STATE_INCOMPLETE
    send_run(client, build_raw_run({}, fields={(Parameter.PRECIP_MM_H, 0, 12): 2}))
    assert send_run(client, build_raw_run({0: 0, 6: 0, 12: 0, 20: 0})).run.gap_hours == 7
    [run] = load_runs(gateway.store, NOW, NOW)
    assert run.values[0, Variable.PRECIPITATION_MM_H, [6, 7]] == pytest.approx([1, 3])
    assert run.id.simulated


def test_late_and_archived_runs_are_stored_and_reported(client):
    send_run(client, build_raw_run(TEMPS_C))
    assert "after a newer run" in send_run(client, build_raw_run(TEMPS_C, RUN_AT - 6 * HOUR)).warnings[0]
    archived = send_run(client, build_raw_run(TEMPS_C, RUN_AT - 9 * DAY))
    assert archived.run.available_at.seconds == RUN_AT - 9 * DAY + 6 * HOUR
    assert [run.run_at.seconds for run in client.list_weather_runs(limit=2).runs] == [RUN_AT, RUN_AT - 6 * HOUR]
    assert client.get_weather_status().sources[0].age_s == 4 * HOUR


@pytest.mark.parametrize(
    ("run", "expected"),
    [
        (build_raw_run(TEMPS_C, NOW + 8 * HOUR), "Check its time zone"),
        (build_raw_run(TEMPS_C, 0), "before 1980"),
        (build_raw_run(TEMPS_C, source="a\nb"), "printable"),
        (build_raw_run(TEMPS_C, available_at=RUN_AT - 1), "before run_at"),
        (build_raw_run(TEMPS_C, point=(np.nan, 0)), "latitudes"),
        (build_raw_run({0: 270, 1: np.inf}), "no plausible value"),
    ],
)
def test_an_invalid_run_is_refused(client, run, expected):
    with pytest.raises(InvalidError, match=expected):
        send_run(client, run)
    assert not client.list_weather_runs().runs


def test_a_point_may_be_a_station_and_each_field_needs_one_value_for_each_point(gateway, client):
    gateway.register_stations(STATIONS, ConflictPolicy.FAIL)
    [request] = run_to_requests(build_raw_run(TEMPS_C))
    request.points[0].CopyFrom(pb.WeatherPoint(station_id="54511"))
    client.import_weather_run(request)
    assert load_runs(gateway.store, NOW, NOW)[0].elevation_m.tolist() == [300]
    request.points.add(station_id="B")
    with pytest.raises(InvalidError, match="1 values for 2 points"):
        client.import_weather_run(request)


def test_grids_are_sampled_at_the_stations_and_along_their_road(gateway, client):
    stations = [Station("a", 55, 24, road="A1", kilometre=0), Station("b", 55.45, 24, road="A1", kilometre=50)]
    gateway.register_stations(stations, ConflictPolicy.FAIL)
    points = client.list_weather_points().points
    assert [point.station_id for point in points[:3]] == ["a", "b", ""]
    assert np.diff(sorted(point.latitude for point in points)).max() < 0.07  # under 8 km


def test_the_follower_loads_only_runs_in_use_and_keeps_them(gateway, client):
    for run_at, available_at in ((RUN_AT - 9 * DAY, None), (RUN_AT - 6 * HOUR, None), (RUN_AT, NOW + HOUR)):
        send_run(client, build_raw_run(TEMPS_C, run_at, available_at=available_at))
    follower = RunFollower(gateway.store)
    assert follower.apply_changes(gateway.store.get_changes([WEATHER_RUNS.kind]).records)
    [first] = follower.get_runs(NOW)
    assert first.id.run_at == RUN_AT - 6 * HOUR
    assert [run is first for run in follower.get_runs(NOW + HOUR)] == [True, False]


def test_a_source_turns_late_and_then_stale_everywhere(gateway, client, addresses):
    def get_json(path):
        return httpx.get(f"{addresses.http}/api/v1/{path}", trust_env=False).json()

    assert "weather" not in get_json("live")["trouble"]
    send_run(client, build_raw_run(TEMPS_C, RUN_AT - 6 * HOUR, available_at=RUN_AT))
    send_run(client, build_raw_run(TEMPS_C))
    for elapsed_h, state in ((8, "current"), (9, "late"), (21, "stale")):
        publish_forecasts(gateway, now=NOW + elapsed_h * HOUR)
        assert get_json("weather")["sources"][0]["state"] == state
        assert ("weather" in get_json("live")["trouble"]) == (state == "stale")
        metrics = scrape_metrics(addresses.http)
        assert metrics["roadice_weather_run_age_seconds", "model"] == (elapsed_h + 4) * HOUR
        assert metrics["roadice_weather_source_late", "model"] == (state != "current")
        assert metrics["roadice_weather_stopped",] == (state == "stale")


@pytest.mark.slow
def test_the_command_line_stores_what_it_can_read_and_shows_its_age(gateway, addresses, tmp_path):
    gateway.register_stations(STATIONS, ConflictPolicy.FAIL)
    (tmp_path / "good").write_bytes(b"".join(encode_grib("2t", lead_h, 270) for lead_h in (0, 6, 12)))
    (tmp_path / "bad").write_bytes(encode_grib("2t", 0, 270, "elsewhere"))
    server = "--server", addresses.grpc
    process = run_cli("weather", "import", tmp_path / "bad", tmp_path / "good", "--json", *server, expect_success=False)
    result = json.loads(process.stdout)
    assert (result["added"], result["runs"][0]["point_count"] >= 2) == (1, True)
    assert "misses the network" in result["errors"][0]
    assert "ecmf: current; run of 2026-01-15 06:00 UTC, 4.0 h old" in run_cli("status", *server).stdout
