"""Idle connections to a gateway, and a gateway that vanishes from a client."""

import socket
import threading
from contextlib import ExitStack, suppress
from urllib.parse import urlsplit

import httpx
import pytest

from roadice.client import Client, connection
from roadice.errors import UnavailableError
from roadice.gateway.server import run_servers
from roadice.gateway.web import connections, server


def connect_to_http(addresses):
    return socket.create_connection(("127.0.0.1", urlsplit(addresses.http).port), timeout=60)


def wait_until_closed(peer):
    with suppress(ConnectionResetError):
        while peer.recv(4096):
            pass


def test_incomplete_requests_time_out(gateway, monkeypatch):
    monkeypatch.setattr(connections, "REQUEST_TIMEOUT_S", 0.2)
    monkeypatch.setattr(connections, "CHECK_INTERVAL_S", 0.05)
    post = b"POST /api/v1/tokens HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    with run_servers(gateway) as addresses:
        for data in (b"", b"GET /healthz HTTP/1.1\r\nHo", post + b"Content-Length: 9\r\n\r\n{"):
            with connect_to_http(addresses) as peer:
                peer.sendall(data)
                wait_until_closed(peer)
        assert httpx.get(f"{addresses.http}/healthz", trust_env=False).status_code == 200


def test_new_connection_replaces_the_longest_idle_one_at_the_limit(gateway, monkeypatch):
    monkeypatch.setattr(server, "get_max_connection_count", lambda: 5)
    monkeypatch.setattr(connections, "REQUEST_TIMEOUT_S", 3600)
    with run_servers(gateway) as addresses, ExitStack() as stack:
        peers = [stack.enter_context(connect_to_http(addresses)) for _ in range(40)]
        assert httpx.get(f"{addresses.http}/healthz", trust_env=False).status_code == 200
        for peer in peers[:36]:
            wait_until_closed(peer)
        peers[-1].sendall(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert peers[-1].recv(4096).startswith(b"HTTP/1.1 200")


def test_watch_fails_when_the_gateway_stops_answering_silently(addresses, monkeypatch):
    monkeypatch.setattr(connection, "KEEPALIVE_INTERVAL_MS", 1000)
    monkeypatch.setattr(connection, "KEEPALIVE_TIMEOUT_MS", 1000)
    is_dropping = threading.Event()

    def forward_data(source, target):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                if not is_dropping.is_set():
                    target.sendall(data)

    def run_proxy():
        downstream = stack.enter_context(listener.accept()[0])
        threading.Thread(target=forward_data, args=[upstream, downstream], daemon=True).start()
        forward_data(downstream, upstream)

    with ExitStack() as stack:
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        upstream = stack.enter_context(socket.create_connection(("127.0.0.1", int(addresses.grpc.split(":")[1]))))
        threading.Thread(target=run_proxy, daemon=True).start()
        changes = stack.enter_context(Client(f"127.0.0.1:{listener.getsockname()[1]}")).watch()
        next(changes)
        is_dropping.set()
        with pytest.raises(UnavailableError, match=r"(?i)ping|keepalive"):
            next(changes)
