"""The lifecycle of a gateway's gRPC and HTTP servers, which share one event loop in a background thread."""

import gc
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from anyio.from_thread import start_blocking_portal

from roadice.discovery import find_modules
from roadice.gateway import workers
from roadice.gateway.application import Gateway
from roadice.gateway.auth import check_listener_security
from roadice.gateway.rpc.server import format_address, serve_grpc
from roadice.gateway.web.server import run_http_server

GC_THRESHOLD = 20_000  # net allocations between collections of the youngest generation


class ServerAddresses(NamedTuple):
    grpc: str  # host:port, prefixed with tls:// if TLS is enabled
    http: str  # a URL


@contextmanager
def _reduce_gc_frequency() -> Iterator[None]:
    """Freeze the existing objects and raise the GC threshold, since each collection pauses every call in progress."""
    thresholds = gc.get_threshold()
    gc.freeze()
    gc.set_threshold(GC_THRESHOLD)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
        gc.unfreeze()


@contextmanager
def _run_workers(gateway: Gateway) -> Iterator[None]:
    with ExitStack() as stack:
        for module in find_modules(workers, "run_workers"):
            stack.enter_context(module.run_workers(gateway))
        yield


@contextmanager
def run_servers(gateway: Gateway) -> Iterator[ServerAddresses]:
    """Serve within the context. The cache is loaded before the ports open, so the first response is current."""
    check_listener_security(gateway.settings, has_named_tokens=gateway.authenticator.has_named_tokens)
    with (
        gateway.cache.run_refresh_threads(),
        gateway.alert_service.run_workers(),
        _run_workers(gateway),
        start_blocking_portal(backend_options={"use_uvloop": True}) as portal,
        portal.wrap_async_context_manager(run_http_server(gateway)) as http_port,
        portal.wrap_async_context_manager(serve_grpc(gateway)) as grpc_port,
        _reduce_gc_frequency(),
    ):
        host = gateway.settings.host
        grpc_scheme, http_scheme = ("tls://", "https://") if gateway.settings.tls_cert else ("", "http://")
        yield ServerAddresses(
            grpc_scheme + format_address(host, grpc_port), http_scheme + format_address(host, http_port)
        )
