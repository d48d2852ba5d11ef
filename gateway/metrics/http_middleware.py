"""HTTP request metrics. They use the gRPC instruments and status codes, so that one alerting rule covers both."""

import time

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from roadice.errors import InvalidError, RoadiceError
from roadice.gateway.metrics.instruments import GatewayMetrics

_GRPC_CODES_BY_HTTP_STATUS = {error.http_status: error.grpc_code for error in RoadiceError.__subclasses__()}


class MetricsMiddleware:
    """ASGI middleware that counts requests and times them to the start of the response, since a stream has no end."""

    def __init__(self, app: ASGIApp, metrics: GatewayMetrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started_at, has_responded = time.perf_counter(), False

        def record_request(status: int) -> None:
            # Label by route, never by path or verb, whose cardinality a client controls.
            route = scope.get("route")
            method = f"HTTP {route.name}" if route and getattr(route, "methods", None) else "HTTP other"
            self._metrics.request_counter.labels(method, _get_grpc_code(status)).inc()
            self._metrics.latency_histogram.labels(method).observe(time.perf_counter() - started_at)

        async def send_message(message: Message) -> None:
            nonlocal has_responded
            if message["type"] == "http.response.start":
                has_responded = True
                record_request(message["status"])
            await send(message)

        try:
            await self._app(scope, receive, send_message)
        except Exception:
            if scope["type"] == "http" and not has_responded:
                record_request(500)
            raise


def _get_grpc_code(http_status: int) -> str:
    if http_status < 400:
        return "OK"
    default_error = InvalidError if http_status < 500 else RoadiceError
    return _GRPC_CODES_BY_HTTP_STATUS.get(http_status, default_error.grpc_code)
