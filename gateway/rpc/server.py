"""The gRPC server, with health checking, reflection and optional TLS."""

from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from roadice.errors import PreconditionError
from roadice.gateway.application import MAX_PENDING_BATCHES, Gateway
from roadice.gateway.rpc.dispatcher import SERVICE_MODULES, MethodDispatcher
from roadice.gateway.state.connection_limit import get_max_connection_count
from roadice.protos import MAX_MESSAGE_BYTES

MAX_CONCURRENT_CALLS = 1024  # in addition to streams
# Threads beyond one for each pending batch, so that a flood of Ingest calls cannot starve the other methods.
RESERVED_THREAD_COUNT = 8
SHUTDOWN_GRACE_S = 1
SERVER_OPTIONS = [
    ("grpc.so_reuseport", 0),  # otherwise a second server would silently share the port
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    ("grpc.enable_channelz", 0),  # nothing reads its counters
    # Keepalive pings detect clients that disconnected without closing their streams.
    ("grpc.keepalive_time_ms", 60_000),
    ("grpc.keepalive_timeout_ms", 20_000),
    ("grpc.http2.min_ping_interval_without_data_ms", 5000),  # by default, a client's keepalive is refused as abuse
    ("grpc.server_handshake_timeout_ms", 10_000),  # closes a connection that sends nothing
]


def format_address(host: str, port: int) -> str:
    """Return host:port, with an IPv6 host in brackets."""
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


@asynccontextmanager
async def serve_grpc(gateway: Gateway) -> AsyncIterator[int]:
    """Serve gRPC within the context, and yield the bound port."""
    settings = gateway.settings
    server = grpc.aio.server(
        options=[*SERVER_OPTIONS, ("grpc.max_allowed_incoming_connections", get_max_connection_count())],
        maximum_concurrent_rpcs=MAX_CONCURRENT_CALLS + settings.max_streams,
    )
    health_servicer = health.aio.HealthServicer()
    health_pb2_grpc.add_HealthServicer_to_server(health_servicer, server)
    service_names = [module.SERVICE.full_name for module in SERVICE_MODULES]
    reflection.enable_server_reflection([*service_names, health.SERVICE_NAME, reflection.SERVICE_NAME], server)
    for service_name in service_names:
        await health_servicer.set(service_name, health_pb2.HealthCheckResponse.SERVING)
    address = format_address(settings.host, settings.grpc_port)
    with ThreadPoolExecutor(MAX_PENDING_BATCHES + RESERVED_THREAD_COUNT, "rpc") as executor:
        server.add_generic_rpc_handlers([MethodDispatcher(gateway, executor)])
        try:
            if settings.tls_cert and settings.tls_key:
                key_and_certificate = settings.tls_key.read_bytes(), settings.tls_cert.read_bytes()
                port = server.add_secure_port(address, grpc.ssl_server_credentials([key_and_certificate]))
            else:
                port = server.add_insecure_port(address)
        except RuntimeError:
            raise PreconditionError(
                f"cannot listen on {address}: it may be in use. Choose another --grpc-port"
            ) from None
        await server.start()
        try:
            yield port
        finally:
            await health_servicer.enter_graceful_shutdown()
            await server.stop(SHUTDOWN_GRACE_S)
