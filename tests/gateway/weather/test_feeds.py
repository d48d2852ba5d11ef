import gzip
import json
import logging
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest

from roadice.cluster.settings import Settings
from roadice.cluster.tables.weather.runs import load_runs
from roadice.feeds.weather.endpoints import WeatherEndpoint
from roadice.gateway.application import Gateway
from roadice.gateway.server import run_servers
from roadice.gateway.services.station_registry import ConflictPolicy
from roadice.gateway.weather import watcher as watcher_module
from roadice.gateway.weather.monitor import WeatherMonitor
from roadice.gateway.weather.poller import EndpointPoller
from roadice.gateway.weather.reader_process import ReaderCrashError, ReadResponse
from roadice.gateway.weather.watcher import WeatherDirectoryWatcher
from roadice.models.domain.arrays import HOUR, MINUTE
from tests.support.gateway import NOW, publish_forecasts, wait_until
from tests.support.weather import STATIONS, build_open_meteo_location, build_qweather_document, encode_grib

API_KEY = "secret-key-123"


class ProviderHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        self.server.requests.append((url.path, query, self.headers["X-QW-Api-Key"]))
        if self.server.status != 200:
            document = {"error": True, "reason": f"{self.path} is refused"}
        elif "latitude" in query:
            document = [build_open_meteo_location(start=NOW) for _ in query["latitude"].split(",")]
        else:
            document = build_qweather_document("v7" if "v7" in url.path else "v1")
        self.send_response(self.server.status)
        self.send_header("Content-Encoding", "gzip")
        self.end_headers()
        self.wfile.write(gzip.compress(json.dumps(document).encode()))

    def log_message(self, *_):
        pass


@pytest.fixture
def provider(gateway, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    gateway.register_stations(STATIONS, ConflictPolicy.FAIL)
    with HTTPServer(("127.0.0.1", 0), ProviderHandler) as server:
        server.requests, server.status, server.url = [], 200, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_a_gateway_polls_the_endpoint_that_its_settings_name(gateway, provider):
    url = f"{provider.url}/v1/forecast?models=icon_eu&apikey={API_KEY}"
    settings = Settings(is_simulation=True, grpc_port=0, http_port=0, open_meteo_url=url)
    assert API_KEY not in repr(settings) + settings.model_dump_json()
    with run_servers(Gateway(settings, gateway.store)):
        [run] = wait_until(lambda: load_runs(gateway.store, NOW, NOW))
    assert (run.id.source, run.id.run_at, run.available_at) == ("open-meteo", NOW, NOW)
    assert run.latitude == pytest.approx([51.3, 52.1])
    [(_, query, _)] = provider.requests
    assert (query["models"], query["apikey"], query["longitude"]) == ("icon_eu", API_KEY, "-0.700,1.200")


@pytest.mark.parametrize(
    ("path", "expected_path", "expected_query"),
    [
        ("/v7/weather/72h", "/v7/weather/72h", {"location": "-0.70,51.30", "unit": "m"}),
        ("/weather/v1/hourly", "/weather/v1/hourly/51.30/-0.70", {"hours": "72"}),
    ],
)
def test_qweather_is_asked_once_for_each_point_and_interval(gateway, provider, path, expected_path, expected_query):
    endpoint = WeatherEndpoint("qweather", provider.url + path, API_KEY)
    for elapsed_h, expected_count in ((0, 2), (2, 2), (3, 4)):
        publish_forecasts(gateway, now=NOW + elapsed_h * HOUR)
        EndpointPoller(gateway, endpoint).poll_if_due()  # a new poller each time, as after a restart
        assert len(provider.requests) == expected_count
    assert provider.requests[0] == (expected_path, expected_query, API_KEY)
    assert [len(run.latitude) for run in load_runs(gateway.store, NOW, NOW + 3 * HOUR)] == [2, 2]


def test_a_failed_poll_is_visible_without_its_key_and_is_retried_later(gateway, provider, caplog):
    caplog.set_level(logging.INFO)
    provider.status = 429
    poller = EndpointPoller(gateway, WeatherEndpoint("open-meteo", f"{provider.url}/v1/forecast?apikey={API_KEY}"))
    monitor = gateway.get_component(WeatherMonitor)
    monitor.feeds.append(poller.status)
    poller.poll_if_due()
    poller.poll_if_due()
    assert (len(provider.requests), monitor.has_stopped()) == (1, True)
    assert "HTTP status 429" in poller.status.error
    assert API_KEY not in caplog.text + repr(poller.status)
    provider.status = 200
    publish_forecasts(gateway, now=NOW + 5 * MINUTE)
    poller.poll_if_due()
    assert (poller.status.error, monitor.has_stopped()) == ("", False)


def poll_twice(gateway, directory):
    watcher = WeatherDirectoryWatcher(gateway, directory, threading.Event())
    watcher.poll_directory()
    watcher.poll_directory()
    return watcher


@pytest.mark.slow
def test_the_watcher_stores_good_files_once_and_reports_a_bad_one(gateway, tmp_path, monkeypatch):
    gateway.register_stations(STATIONS, ConflictPolicy.FAIL)
    directory = tmp_path / "weather"
    directory.mkdir()
    for lead_h in (0, 6):
        (directory / f"f{lead_h:03}").write_bytes(encode_grib("2t", lead_h, 270.15))
    (directory / "bad").write_bytes(encode_grib("2t", 0, 270, "elsewhere"))
    watcher = poll_twice(gateway, directory)
    [run] = load_runs(gateway.store, NOW, NOW)
    assert (run.available_at, run.values[0, 0]) == (NOW, pytest.approx([-3] * 7))
    assert watcher.status.error.startswith("bad: the grid")
    monkeypatch.setattr(watcher_module, "read_in_subprocess", None)  # any further read fails the test
    watcher.poll_directory()
    (directory / "bad").unlink()
    assert not poll_twice(gateway, directory).status.error


def test_a_file_that_crashes_the_reader_does_not_block_the_others(gateway, tmp_path, monkeypatch):
    directory, read_names = tmp_path / "weather", []

    def read_files(paths, *_):
        if directory / "2" in paths:
            raise ReaderCrashError("crashed")
        read_names.extend(path.name for path in paths)
        return ReadResponse({}, [])

    monkeypatch.setattr(watcher_module, "read_in_subprocess", read_files)
    directory.mkdir()
    for name in "01234":
        (directory / name).touch()
    assert poll_twice(gateway, directory).status.error == "2: crashed"
    assert sorted(read_names) == list("0134")
