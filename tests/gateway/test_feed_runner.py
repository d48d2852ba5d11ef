"""Ingestion from a polled URL and from a watched directory."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from roadice.cluster.tables.imports.feed_checkpoints import FEED_CHECKPOINTS
from roadice.cluster.tables.readings import READING_RANGES
from roadice.cluster.tables.stations import STATIONS
from roadice.errors import UnavailableError
from roadice.feeds.schema.mapping import load_mapping
from roadice.feeds.sources.directory_watcher import DirectoryWatcher
from roadice.feeds.sources.url_poller import UrlPoller
from roadice.gateway.application import Gateway
from roadice.gateway.feed_runner import run_feeds
from roadice.gateway.services.station_registry import ConflictPolicy
from roadice.models.domain.station import Station
from tests.support.gateway import NOW, scrape_metrics, wait_until

FEED_CSV = b"""station,latitude,longitude,time,surface_temp_c
old,54,23,2026-01-15T09:50Z,1
new,55,24,2026-01-15T09:55Z,2
ahead,55,25,2026-01-16T09:55Z,2
"""


class FeedRequestHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(FEED_CSV)


@pytest.mark.slow
def test_polled_feed_is_stored_after_a_failed_commit(gateway, addresses, monkeypatch):
    corrected = Station("old", 54.5, 23.5)
    gateway.register_stations([corrected], ConflictPolicy.FAIL)

    def fail_first_commit(_):
        monkeypatch.undo()
        raise UnavailableError("the disk is full")

    monkeypatch.setattr(gateway.store, "commit", fail_first_commit)
    with HTTPServer(("127.0.0.1", 0), FeedRequestHandler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/feed"
        source = UrlPoller(f"{url}?key=secret", load_mapping(), interval_s=0.05, clock=lambda: NOW)
        with run_feeds(gateway, [source]):
            wait_until(lambda: source.get_data_age_s() == 300)
        server.shutdown()
    assert {
        station_id: time_range.last_timestamp
        for station_id, time_range in READING_RANGES.get_all(gateway.store).items()
    } == {
        "old": NOW - 600,
        "new": NOW - 300,
    }
    assert (gateway.cache[STATIONS]["old"], gateway.cache[STATIONS]["new"].latitude) == (corrected, 55)
    metrics = scrape_metrics(addresses.http)
    assert metrics["roadice_feed_failures_total", f"1 {url}"] == 1
    assert metrics["roadice_feed_rows_rejected_total", f"1 {url}"] == 1


def test_watched_file_is_not_stored_again_after_a_restart(gateway, tmp_path):
    directory = tmp_path / "inbox"
    directory.mkdir()
    time_ranges = []
    for name in ("first", "second"):
        (directory / f"{name}.csv").write_text(f"station,time,surface_temp_c\n{name},2026-01-15T09:50Z,1\n")
        source = DirectoryWatcher(directory, load_mapping(), interval_s=0.02, clock=lambda: NOW)
        with run_feeds(Gateway(gateway.settings, gateway.store) if time_ranges else gateway, [source]):
            wait_until(
                lambda key=source.name, file=f"{name}.csv": file in (FEED_CHECKPOINTS.get(gateway.store, key) or {})
            )
        time_ranges.append(READING_RANGES.get(gateway.store, "first"))
    assert time_ranges[0] == time_ranges[1] is not None
