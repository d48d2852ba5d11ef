import contextlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from roadice.feeds.import_report import ImportReport
from roadice.feeds.reader.batch_builder import ImportBatch
from roadice.feeds.reader.file_reader import read_files
from roadice.feeds.schema.mapping import load_mapping
from roadice.models.domain.readings import merge_readings

GZIP_SIGNATURE = b"\x1f\x8b"


@pytest.fixture
def write_file(tmp_path):
    """Return a function that writes text or bytes under `tmp_path` and returns the path."""

    def write_content(content, name="export.csv"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write_content


@pytest.fixture
def read_batch(write_file):
    """Return a function that reads text, bytes or paths as one batch, with a mapping given as TOML."""

    def read_contents(*contents, toml="", timezone="UTC", station_id=None, now=None, stations=(), **settings):
        paths = [
            write_file(content, f"export{index}.csv") if isinstance(content, str | bytes) else content
            for index, content in enumerate(contents)
        ]
        mapping = load_mapping(write_file(toml, "mapping.toml"), timezone=timezone, **settings)
        batches = list(read_files(paths, mapping, station_id, now, stations=stations))
        parts_by_id = {}
        for batch in batches:
            for key, readings in batch.readings.items():
                parts_by_id.setdefault(key, []).append(readings)
        return ImportBatch(
            {key: merge_readings(parts) for key, parts in parts_by_id.items()},
            [station for batch in batches for station in batch.stations],
            sum((batch.report for batch in batches), ImportReport()),
        )

    return read_contents


class FeedRequestHandler(BaseHTTPRequestHandler):
    """Sends the server's `response`, a status and a body. With `streams_forever`, the body never ends."""

    def do_GET(self):
        status, body = self.server.response
        self.send_response(status)
        if body.startswith(GZIP_SIGNATURE):
            self.send_header("Content-Encoding", "gzip")
        self.end_headers()
        with contextlib.suppress(OSError):
            self.wfile.write(body)
            while self.server.streams_forever and not self.server.shutdown_event.wait(0.02):
                self.wfile.write(b"\n")

    def log_message(self, *_):
        pass


@pytest.fixture
def feed_server(monkeypatch):
    """Yield an HTTP server on loopback, whose `url` contains the word "secret" as a password and as a key."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), FeedRequestHandler) as server:
        server.streams_forever, server.shutdown_event = False, threading.Event()
        server.url = f"http://user:secret@127.0.0.1:{server.server_port}/feed?key=secret"
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01}).start()
        yield server
        server.shutdown_event.set()
        server.shutdown()
