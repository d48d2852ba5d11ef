"""The checks, records and status of watched directories."""

import pytest

from roadice.feeds.schema.mapping import load_mapping
from roadice.feeds.sources.directory_watcher import DirectoryWatcher
from roadice.gateway.feed_runner import run_feeds
from roadice.models.domain.arrays import HOUR
from roadice.models.domain.readings import Quantity
from tests.gateway.imports.builders import build_weather, load_all_readings, run_import, shift_readings
from tests.support.gateway import NOW, wait_until

WEATHER = build_weather(1)


def write_readings(path, readings):
    columns = Quantity.SURFACE_TEMP_C, Quantity.AIR_TEMP_C, Quantity.WIND_SPEED_MS
    rows = (
        f"a,{time}," + ",".join(f"{row[column]:.1f}" for column in columns)
        for time, row in zip(readings.times, readings.values, strict=True)
    )
    path.write_text("\n".join(["station,time,surface_temp_c,air_temp_c,wind_speed_ms", *rows]))


@pytest.fixture
def watcher(tmp_path):
    (tmp_path / "inbox").mkdir()
    clock = [NOW]
    source = DirectoryWatcher(tmp_path / "inbox", load_mapping(), 0.02, clock=lambda: clock[0], name="north")
    source.test_clock = clock
    return source


def test_contradicting_file_is_shown_and_stored_once_the_wrong_import_is_undone(gateway, client, api, watcher):
    wrong_id = run_import(gateway.store, {"a": shift_readings(WEATHER, 8 * HOUR)}).import_id
    write_readings(watcher.directory / "day.csv", WEATHER)
    with run_feeds(gateway, [watcher]):
        wait_until(gateway.warning_providers["feed_failing"])
        [feed] = api.get("feeds").json()["feeds"]
        [file] = feed["refused_files"]
        assert (feed["name"], file["path"], "time shift of 8 h" in file["reason"]) == ("north", "day.csv", True)
        assert [item.id for item in client.list_imports().imports] == [wrong_id]
        client.undo_import(wrong_id)
        watcher.test_clock[0] += 60
        wait_until(lambda: not gateway.warning_providers["feed_failing"]())
    assert load_all_readings(gateway.store) == {"a": WEATHER}
    assert client.list_feeds().feeds[0].newest_reading_at.seconds == WEATHER.times[-1]
    [item] = api.get("imports", params={"feed": "north"}).json()["imports"]
    assert (item["kind"], item["description"], item["reading_count"]) == ("watch", "day.csv", len(WEATHER))


def test_forced_feed_stores_a_contradicting_file(gateway, watcher):
    run_import(gateway.store, {"a": build_weather(2)})
    write_readings(watcher.directory / "day.csv", WEATHER)
    watcher.force = True
    with run_feeds(gateway, [watcher]):
        wait_until(lambda: watcher.checkpoints)
    assert load_all_readings(gateway.store) == {"a": WEATHER}
