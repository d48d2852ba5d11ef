"""Headers, conditional requests, paging and the configuration file, against a server on loopback."""

import gzip
import io
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pyarrow as pa
import pyarrow.parquet
import pytest

from roadice.feeds.errors import InputError
from roadice.feeds.schema.mapping import load_mapping
from roadice.feeds.sources.configuration import load_feed_sources
from roadice.feeds.sources.url_poller import UrlPoller
from tests.feeds.builders import CURRENT_TIME, build_single_reading, poll_surface_temps


class RequestHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.headers)
        status, headers, body = self.server.responses[self.path]
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), RequestHandler) as instance:
        instance.requests, instance.responses = [], {}
        instance.url = f"http://127.0.0.1:{instance.server_port}"
        threading.Thread(target=instance.serve_forever, args=[0.01]).start()
        yield instance
        instance.shutdown()


@pytest.fixture
def poller(server):
    return UrlPoller(server.url + "/", load_mapping(), clock=lambda: CURRENT_TIME)


def build_record(value):
    return {"station": f"s{value}", "time": "2024-01-14T09:55Z", "surface_temp_c": value}


def build_page(value, **fields):
    return json.dumps({"items": [build_record(value)], **fields}).encode()


def test_conditional_request_and_no_content_are_no_failures(server, poller):
    results = []
    for server.responses["/"] in [(200, {"ETag": '"v1"'}, build_single_reading(1)), (304, {}, b""), (204, {}, b"")]:
        results.append(poll_surface_temps(poller))
    assert (results, poller.failure_count) == ([[1], [], []], 0)
    assert [request["If-None-Match"] for request in server.requests] == [None, '"v1"', '"v1"']


@pytest.mark.parametrize(
    ("value", "delay_s"), [("1800", 1800), ("Sun, 14 Jan 2024 10:25:00 GMT", 1200), ("soon", 120), ("9" * 30, 3600)]
)
def test_retry_after_delays_the_next_poll(server, poller, value, delay_s):
    server.responses["/"] = 429, {"Retry-After": value}, b""
    assert (poll_surface_temps(poller), poller.delay_s) == ([], delay_s)


def test_gzip_encoded_parquet_is_read(server, poller):
    pyarrow.parquet.write_table(pa.Table.from_pylist([build_record(2)]), file := io.BytesIO())
    server.responses["/"] = 200, {"Content-Encoding": "gzip"}, gzip.compress(file.getvalue())
    assert poll_surface_temps(poller) == [2]


@pytest.mark.parametrize(
    ("headers", "fields"),
    [
        ({"Link": '</?page=2>; rel="next"'}, {}),
        ({}, {"next": "?page=2", "total": 2}),
        ({}, {"@odata.nextLink": "/?page=2"}),
        ({}, {"links": {"next": {"href": "/?page=2"}}}),
    ],
)
def test_every_page_is_read(server, poller, headers, fields):
    server.responses = {"/": (200, headers, build_page(1, **fields)), "/?page=2": (200, {}, build_page(2, total=2))}
    assert (poll_surface_temps(poller), poller.last_error) == ([1, 2], None)


@pytest.mark.parametrize(
    "fields", [{"has_more": True}, {"page": 1, "total_pages": 3}, {"meta": {"next_cursor": "x"}}, {"total": 9}]
)
def test_pages_that_cannot_be_requested_are_reported(server, poller, fields):
    server.responses["/"] = 200, {}, build_page(1, **fields)
    assert (poll_surface_temps(poller), poller.failure_count, poller.delay_s) == ([1], 1, 60)
    assert "only one page" in poller.last_error


def test_link_to_another_origin_is_not_followed(server, poller):
    server.responses["/"] = 200, {}, build_page(1, next=server.url.replace("http:", "https:") + "/")
    assert (poll_surface_temps(poller), "another server" in poller.last_error) == ([1], True)


def test_response_without_readings_counts_as_a_failure(server, poller):
    server.responses["/"] = 200, {}, b'{"error": "quota exceeded", "data": []}'
    assert (poll_surface_temps(poller), poll_surface_temps(poller), poller.failure_count) == ([], [], 2)


def test_each_configured_feed_has_its_own_settings_and_shows_no_secret(server, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("FEED_KEY", "s3cr3t-key")
    (tmp_path / "inbox").mkdir()
    (tmp_path / "inbox/a.csv").write_text("time,surface_temp_c\n2024-01-14 18:00,3\n")
    (tmp_path / "feeds.toml").write_text(f"""
        [[watch]]
        name = "north"
        directory = "inbox"
        timezone = "Asia/Shanghai"
        station = 7
        [[poll]]
        name = "south"
        url = "{server.url}/${{FEED_KEY}}"
        headers = {{ Authorization = "Bearer ${{FEED_KEY}}", User-Agent = "depot" }}
    """)
    watcher, poller = load_feed_sources(tmp_path / "feeds.toml")
    [batch] = [*watcher.poll_batches(), *watcher.poll_batches()]
    assert batch.readings["7"].times.tolist() == [CURRENT_TIME - 300]
    server.responses["/s3cr3t-key"] = 200, {}, b"time,unknown key s3cr3t-key\n2024-01-14T09:55Z,1\n"
    assert (poll_surface_temps(poller), "unknown key ***" in poller.last_error) == ([], True)
    assert (server.requests[0]["Authorization"], server.requests[0]["User-Agent"]) == ("Bearer s3cr3t-key", "depot")
    assert "s3cr3t" not in poller.name + caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "from 1 to"),
        ("[[poll]]\nname='a'\nurl='http://127.0.0.1/'\nzone='UTC'", r"unknown field `zone`.*poll\[0\]"),
        ("[[poll]]\nname='a'\nurl='http://127.0.0.1/${UNSET_FEED_KEY}'", "feed 'a'.*UNSET_FEED_KEY is not set"),
        ("[[poll]]\nname='a'\nurl='http://127.0.0.1/'\nheaders={Key='s3cr3t密'}", "header 1 needs"),
        ("[[watch]]\nname='a'\ndirectory='.'\ntimezone='Beijing'", "feed 'a'.*not a time zone"),
        ("[[watch]]\nname='a'\ndirectory='.'\n" * 2, "2 feeds have the name"),
    ],
)
def test_invalid_configuration_is_named(tmp_path, text, message):
    (tmp_path / "feeds.toml").write_text(text)
    with pytest.raises(InputError, match=message) as error:
        load_feed_sources(tmp_path / "feeds.toml")
    assert "s3cr3t" not in str(error.value)
