"""The gateway's HTTP server: health probes, metrics, the JSON API and the console."""

import asyncio
import os
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, cast

import uvicorn
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Mount, Route
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from roadice.errors import PreconditionError
from roadice.gateway.application import Gateway
from roadice.gateway.auth import AuthenticationMiddleware
from roadice.gateway.metrics.http_middleware import MetricsMiddleware
from roadice.gateway.state.connection_limit import get_max_connection_count
from roadice.gateway.web.app import create_console_app
from roadice.gateway.web.connections import ConnectionAcceptor

LISTEN_BACKLOG = 2048


def create_http_app(gateway: Gateway) -> Starlette:
    def get_metrics(_: Request) -> Response:
        return Response(generate_latest(gateway.metrics.registry), media_type=CONTENT_TYPE_LATEST)

    async def get_health(_: Request) -> Response:
        return PlainTextResponse("ok\n")

    # Readiness equals liveness: the cache is filled before the port opens, and a gateway that has lost its store
    # must keep serving, so that clients see UNKNOWN.
    probes = [Route("/healthz", get_health, name="alive"), Route("/readyz", get_health, name="alive")]
    return Starlette(
        routes=[*probes, Route("/metrics", get_metrics, name="metrics"), Mount("/", create_console_app(gateway))],
        middleware=[
            Middleware(MetricsMiddleware, gateway.metrics),
            Middleware(AuthenticationMiddleware, gateway.authenticator),
            # After authentication, which needs the peer's real address: this replaces it by X-Forwarded-For.
            Middleware(cast("Any", ProxyHeadersMiddleware), os.environ.get("FORWARDED_ALLOW_IPS", "127.0.0.1,::1")),
        ],
    )


@asynccontextmanager
async def run_http_server(gateway: Gateway) -> AsyncIterator[int]:
    """Serve HTTP for the duration of the context, and yield the bound port."""
    host, port = gateway.settings.host, gateway.settings.http_port
    try:
        listener = socket.create_server(
            (host, port), backlog=LISTEN_BACKLOG, family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise PreconditionError(f"cannot listen on {host}, port {port}: {reason}. Choose another --http-port") from None
    with listener:
        # Accepted sockets inherit this. Without it, each response body waits 40 ms for the ACK of the headers.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        config = uvicorn.Config(
            create_http_app(gateway),
            ws="none",
            proxy_headers=False,
            log_config=None,
            access_log=False,
            timeout_graceful_shutdown=1,
            ssl_certfile=gateway.settings.tls_cert,
            ssl_keyfile=gateway.settings.tls_key,
        )
        server = uvicorn.Server(config)
        task = asyncio.create_task(server.serve([]))
        acceptor = asyncio.create_task(ConnectionAcceptor(server, get_max_connection_count()).accept_forever(listener))
        try:
            yield listener.getsockname()[1]
        finally:
            acceptor.cancel()
            await asyncio.wait([acceptor])
            server.should_exit = True
            await task
