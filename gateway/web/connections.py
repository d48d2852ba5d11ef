"""Accepting HTTP connections, with a limit on their number and a timeout for each request's arrival.

uvicorn has neither: its keep-alive timeout starts only after a response, and its concurrency limit closes nothing.
"""

import asyncio
import logging
import socket
import time
from dataclasses import dataclass
from typing import Any

import uvicorn

log = logging.getLogger(__name__)

REQUEST_TIMEOUT_S = 30  # for the TLS handshake, the headers and the body together
CHECK_INTERVAL_S = 1
ACCEPT_RETRY_DELAY_S = 0.1


@dataclass(eq=False)
class _Connection:
    protocol: Any  # uvicorn's; its `cycle` is the latest request whose headers have arrived
    setup: asyncio.Task[Any]  # ends with the TLS handshake
    active_at: float
    last_cycle: object = None

    @property
    def is_closed(self) -> bool:
        return self.setup.done() and (
            self.setup.cancelled() or bool(self.setup.exception()) or self.protocol not in self.protocol.connections
        )

    @property
    def is_responding(self) -> bool:
        """Whether a whole request has arrived, and its response is incomplete."""
        cycle = self.protocol.cycle
        return bool(cycle) and not (cycle.more_body or cycle.response_complete)

    def abort(self) -> None:
        if not self.setup.cancel() and not self.is_closed:
            self.protocol.transport.abort()


class ConnectionAcceptor:
    """Passes connections to `server`. At the limit, a new one replaces the one that has been idle for longest."""

    def __init__(self, server: uvicorn.Server, max_connection_count: int) -> None:
        self._server, self._max_connection_count = server, max_connection_count
        self._connections: list[_Connection] = []

    async def accept_forever(self, listener: socket.socket) -> None:
        """Accept connections on `listener` until cancelled."""
        listener.setblocking(False)
        while not self._server.started:
            await asyncio.sleep(0.001)
        async with asyncio.TaskGroup() as group:
            group.create_task(self._close_idle_connections())
            while True:
                try:
                    accepted, _ = await asyncio.get_running_loop().sock_accept(listener)
                except OSError as error:
                    log.warning("cannot accept an HTTP connection: %s", error)
                    await asyncio.sleep(ACCEPT_RETRY_DELAY_S)
                else:
                    self._enforce_limit()
                    self._add_connection(accepted)
                    await asyncio.sleep(0)  # lets its setup start, and an aborted connection release its descriptor

    def _add_connection(self, accepted: socket.socket) -> None:
        server = self._server
        protocol_type: Any = server.config.http_protocol_class
        protocol = protocol_type(
            config=server.config, server_state=server.server_state, app_state=server.lifespan.state
        )
        setup = asyncio.get_running_loop().connect_accepted_socket(lambda: protocol, accepted, ssl=server.config.ssl)
        self._connections.append(_Connection(protocol, asyncio.create_task(setup), time.monotonic()))

    def _enforce_limit(self) -> None:
        if len(self._connections) >= self._max_connection_count:
            self._refresh_connections()
        if len(self._connections) >= self._max_connection_count:
            idlest = min(self._connections, key=lambda connection: (connection.is_responding, connection.active_at))
            self._connections.remove(idlest)
            idlest.abort()

    def _refresh_connections(self) -> None:
        now = time.monotonic()
        self._connections = [connection for connection in self._connections if not connection.is_closed]
        for connection in self._connections:
            if connection.is_responding or connection.protocol.cycle is not connection.last_cycle:
                connection.active_at, connection.last_cycle = now, connection.protocol.cycle

    async def _close_idle_connections(self) -> None:
        while True:
            await asyncio.sleep(CHECK_INTERVAL_S)
            self._refresh_connections()
            for connection in self._connections:
                if time.monotonic() - connection.active_at > REQUEST_TIMEOUT_S:
                    connection.abort()
