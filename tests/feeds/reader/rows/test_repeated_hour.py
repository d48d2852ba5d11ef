"""Local times on the night when the clocks go back. Each road temperature encodes its true time."""

import os
import random
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from roadice.feeds.formats import delimited
from roadice.feeds.reader import file_reader
from roadice.feeds.schema.mapping import load_mapping
from roadice.feeds.sources.directory_watcher import DirectoryWatcher
from roadice.feeds.sources.url_poller import UrlPoller
from roadice.models.domain.readings import merge_readings
from tests.feeds.assertions import parse_utc

ZONE = "Europe/Vilnius"
CHANGE_TIME = parse_utc("2021-10-31 01:00")
HEADER = "station,time,road temp °C\n"


def list_times(step_min, start_min=-180, end_min=180, change=CHANGE_TIME):
    return [change + 60 * minute for minute in range(start_min, end_min, step_min)]


def format_row(time, station="A", zone=ZONE, change=CHANGE_TIME):
    return f"{station},{datetime.fromtimestamp(time, ZoneInfo(zone)):%Y-%m-%d %H:%M},{(time - change) / 3600}\n"


def build_export(times, stations="A"):
    return HEADER + "".join(format_row(time, station) for time in times for station in stations)


def assert_times(readings, expected, change=CHANGE_TIME):
    assert readings.times.tolist() == expected
    assert readings.values[:, 0].tolist() == pytest.approx([(time - change) / 3600 for time in expected], abs=1e-5)


@pytest.mark.parametrize("step_min", [10, 30, 45, 60])
@pytest.mark.parametrize(("direction", "toml"), [(1, ""), (-1, ""), (-1, "newest_first = true")])
@pytest.mark.parametrize("block_chars", [70, 100_000])
def test_row_order_resolves_interleaved_stations(read_batch, monkeypatch, step_min, direction, toml, block_chars):
    monkeypatch.setattr(delimited, "BLOCK_CHARS", block_chars)
    monkeypatch.setattr(file_reader, "BATCH_ROWS", 5)
    times = list_times(step_min, -120, 120)
    batch = read_batch(build_export(times[::direction], "AB"), timezone=ZONE, toml=toml)
    for station in "AB":
        assert_times(batch.readings[station], times)
    assert (batch.report.accepted_row_count, batch.report.list_problems()) == (2 * len(times), [])


@pytest.mark.parametrize(
    ("zone", "change_utc"),
    [("America/Chicago", "2021-11-07 07:00"), ("Australia/Lord_Howe", "2021-04-03 15:00")],
)
def test_repeated_hour_is_resolved_in_other_zones(read_batch, zone, change_utc):
    change = parse_utc(change_utc)
    times = list_times(10, change=change)
    text = HEADER + "".join(format_row(time, zone=zone, change=change) for time in times)
    assert_times(read_batch(text, timezone=zone).readings["A"], times, change)


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize("rows_per_file", [1, 2, 5, 12])
def test_passes_split_across_files(read_batch, direction, rows_per_file):
    times = list_times(15)
    exports = [build_export(times[i : i + rows_per_file][::direction]) for i in range(0, len(times), rows_per_file)]
    assert_times(read_batch(*exports, timezone=ZONE).readings["A"], times)


@pytest.mark.parametrize("direction", [1, -1])
def test_file_that_holds_only_the_repeated_hours(read_batch, direction):
    times = list_times(15, -60, 60)
    assert_times(read_batch(build_export(times[::direction]), timezone=ZONE).readings["A"], times)


def test_duplicate_rows_and_overlapping_files(read_batch):
    times = list_times(15)
    assert_times(read_batch(build_export(sorted(times * 2)), timezone=ZONE).readings["A"], times)
    assert_times(read_batch(build_export(times * 2), timezone=ZONE).readings["A"], times)
    exports = build_export(times[:11]), build_export(times[9:14]), build_export(times[12:])
    assert_times(read_batch(*exports, timezone=ZONE).readings["A"], times)


@pytest.mark.parametrize(
    ("header", "sensors"), [("parameter,value", ("road temp", "air temp")), ("sensor id,road temp", ("1", "2"))]
)
def test_sensors_in_separate_rows_are_resolved_separately(read_batch, header, sensors):
    times = list_times(60)
    cells = [format_row(time).rpartition(",") for time in times]
    text = f"station,time,{header}\n" + "".join(f"{a},{sensor},{b}" for a, _, b in cells for sensor in sensors)
    assert_times(read_batch(text, timezone=ZONE).readings["A"], times)


@pytest.mark.parametrize("order", ["sorted", "shuffled", "one pass"])
def test_rows_without_evidence_are_rejected(read_batch, order):
    times = list_times(15)
    expected = [time for time in times if not CHANGE_TIME - 3600 <= time < CHANGE_TIME + 3600]
    rows = [format_row(time) for time in times if order != "one pass" or not CHANGE_TIME - 3600 <= time < CHANGE_TIME]
    if order == "sorted":
        rows.sort()
    elif order == "shuffled":
        random.Random(0).shuffle(rows)
    batch = read_batch(HEADER + "".join(rows), timezone=ZONE)
    assert_times(batch.readings["A"], expected)
    ((reason, issue),) = batch.report.rejections.items()
    expected_text = "sorted by local time" if order == "sorted" else "unresolved_hour"
    assert (expected_text in reason, issue.count) == (True, len(rows) - len(expected))


def test_unresolved_hour_applies_only_without_evidence(read_batch):
    times = list_times(15)
    second_pass_only = [time for time in times if not CHANGE_TIME - 3600 <= time < CHANGE_TIME]
    for expected in (times, second_pass_only):
        batch = read_batch(build_export(expected), timezone=ZONE, toml='unresolved_hour = "second"')
        assert_times(batch.readings["A"], expected)


def poll_readings(source, poll_count=2):
    return [batch.readings["A"] for _ in range(poll_count) for batch in source.poll_batches() if batch.readings]


@pytest.mark.parametrize("step_min", [10, 60])
@pytest.mark.parametrize("mode", ["append", "new file", "replace"])
@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.slow
def test_watched_directory_resolves_passes(tmp_path, step_min, mode, restarts):
    times, parts, clock, watcher = list_times(step_min, -120, 120), [], [0], None
    for count, time in enumerate(times, 1):
        clock[0] = time + 90
        if watcher is None or restarts:
            checkpoints = watcher.checkpoints if watcher else {}
            watcher = DirectoryWatcher(tmp_path, load_mapping(timezone=ZONE), clock=lambda: clock[0])
            watcher.checkpoints = checkpoints
        path = tmp_path / (f"{time}.csv" if mode == "new file" else "log.csv")
        path.write_text(build_export(times[:count] if mode == "append" else [time]))
        os.utime(path, (clock[0], clock[0]))
        parts += poll_readings(watcher)
        assert watcher.get_data_age_s() == 90
    assert_times(merge_readings(parts), times)


@pytest.mark.parametrize("keeps_modification_times", [False, True])
def test_backlog_in_a_watched_directory(tmp_path, keeps_modification_times):
    times, now = list_times(15, -120, 120), CHANGE_TIME + 86_400
    for index, time in enumerate(times):
        (path := tmp_path / f"{time}.csv").write_text(build_export([time]))
        modified_at = time + 30 if keeps_modification_times else now - 100 + index
        os.utime(path, (modified_at, modified_at))
    watcher = DirectoryWatcher(tmp_path, load_mapping(timezone=ZONE), clock=lambda: now)
    assert_times(merge_readings(poll_readings(watcher)), times)


def run_poller(feed_server, responses):
    """Poll once for each (arrival time, body) and return station A's readings."""
    clock, parts = [0], []
    poller = UrlPoller(feed_server.url, load_mapping(timezone=ZONE), clock=lambda: clock[0])
    for clock[0], body in responses:
        feed_server.response = 200, body.encode()
        parts += poll_readings(poller, poll_count=1)
    return merge_readings(parts)


@pytest.mark.parametrize("latency_min", [-4, 2, 70])
@pytest.mark.parametrize(("step_min", "row_count", "direction"), [(15, 1, 1), (60, 1, 1), (20, 3, 1), (30, 2, -1)])
@pytest.mark.slow
def test_polled_feed_resolves_passes(feed_server, latency_min, step_min, row_count, direction):
    times = list_times(step_min, -120, 120)
    responses = [
        (time + 60 * latency_min, build_export(times[: index + 1][-row_count:][::direction]))
        for index, time in enumerate(times)
    ]
    assert_times(run_poller(feed_server, responses), times)


@pytest.mark.slow
def test_silent_station_does_not_move_to_the_second_pass(feed_server):
    last_time = CHANGE_TIME - 2400
    responses = [
        (time + 60, HEADER + format_row(min(time, last_time)) + format_row(time, "B")) for time in list_times(20, -120)
    ]
    assert_times(run_poller(feed_server, responses), list_times(20, -120, -39))
