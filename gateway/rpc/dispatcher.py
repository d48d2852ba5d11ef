"""The authorisation, dispatch and timing of gRPC calls, and the mapping of exceptions to status codes."""

import asyncio
import inspect
import logging
import time
from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import aclosing
from functools import partial
from typing import Any, NamedTuple, NoReturn

import grpc
from google.protobuf.message import DecodeError

from roadice.cluster.tables.access.tokens import Role
from roadice.discovery import find_modules
from roadice.errors import RoadiceError
from roadice.gateway.application import Gateway
from roadice.gateway.identity import Identity, current_identity
from roadice.gateway.metrics.instruments import GatewayMetrics
from roadice.gateway.rpc import services
from roadice.gateway.rpc.request_limits import create_request_parser

log = logging.getLogger(__name__)

SERVICE_MODULES = find_modules(services, "SERVICE")
REAUTHORIZATION_INTERVAL_S = 1  # of an idle stream
MAX_ERROR_MESSAGE_CHARS = 1500  # the message is sent in a header, whose size is limited


class MethodDispatcher(grpc.GenericRpcHandler):
    """Routes each call through the method table. Unlike a generated servicer, it can send pre-serialised bytes."""

    def __init__(self, gateway: Gateway, executor: Executor) -> None:
        self._authenticator = gateway.authenticator
        self._methods: dict[str, _Method] = {}
        for module in SERVICE_MODULES:
            bindings = module.build_method_table(gateway)
            for method in module.SERVICE.methods:
                handler, access = bindings[method.name]
                parse_request = create_request_parser(method.input_type)
                invoker = _MethodInvoker(method.name, parse_request, handler, gateway.metrics, executor)
                path = f"/{module.SERVICE.full_name}/{method.name}"
                self._methods[path] = _Method(invoker, method.server_streaming, access.value)

    def service(self, details: grpc.HandlerCallDetails) -> grpc.RpcMethodHandler[Any, Any] | None:
        if details.method not in self._methods:
            return None
        invoker, is_streaming, required_role = self._methods[details.method]
        authorization = str(dict(details.invocation_metadata).get("authorization", ""))
        try:
            identity = self._authorize_caller(authorization, required_role)
        except RoadiceError as error:
            # A client-streaming handler, so that an unauthorised request is never read into memory.
            return grpc.stream_unary_rpc_method_handler(partial(invoker.reject_call, error))
        if is_streaming:
            reauthorize = partial(self._authorize_caller, authorization, required_role)
            return grpc.unary_stream_rpc_method_handler(partial(invoker.handle_stream, reauthorize))
        return grpc.unary_unary_rpc_method_handler(partial(invoker.handle_unary, identity))

    def _authorize_caller(self, authorization: str, required_role: Role) -> Identity:
        """Return the caller's identity, or raise UnauthenticatedError or ForbiddenError."""
        identity = self._authenticator.authenticate_caller(authorization)
        identity.require_role(required_role)
        return identity


class _Method(NamedTuple):
    invoker: _MethodInvoker
    is_streaming: bool
    required_role: Role


class _MethodInvoker:
    """Parses the requests of one method, calls its handler, and records its metrics."""

    def __init__(
        self,
        method_name: str,
        parse_request: Callable[[bytes], Any],
        handler: Callable[[Any], Any],
        metrics: GatewayMetrics,
        executor: Executor,
    ) -> None:
        self._method_name, self._parse_request, self._handler = method_name, parse_request, handler
        self._metrics, self._executor = metrics, executor
        self._is_coroutine = inspect.iscoroutinefunction(handler)
        self._success_counter = metrics.request_counter.labels(method_name, "OK")
        self._latency_histogram = metrics.latency_histogram.labels(method_name)

    async def handle_unary(
        self, identity: Identity, data: bytes, context: grpc.aio.ServicerContext[bytes, bytes]
    ) -> bytes:
        started_at = time.perf_counter()
        try:
            if self._is_coroutine:
                with current_identity.set(identity):
                    response = _serialise_response(await self._handler(self._parse_request(data)))
            else:
                loop = asyncio.get_running_loop()
                response = await loop.run_in_executor(self._executor, self._call_blocking_handler, identity, data)
        except Exception as error:
            await self._abort_call(error, context)
        finally:
            self._latency_histogram.observe(time.perf_counter() - started_at)
        self._success_counter.inc()
        return response

    async def handle_stream(
        self, reauthorize: Callable[[], Identity], data: bytes, context: grpc.aio.ServicerContext[bytes, bytes]
    ) -> None:
        """Write the responses until the handler ends, or until `reauthorize` raises because a token was revoked."""
        writer = asyncio.create_task(self._write_responses(reauthorize, data, context))
        try:
            while not (await asyncio.wait([writer], timeout=REAUTHORIZATION_INTERVAL_S))[0]:
                reauthorize()
            writer.result()
        except (RoadiceError, DecodeError) as error:
            writer.cancel()
            await self._abort_call(error, context)
        finally:
            writer.cancel()

    async def reject_call(self, error: Exception, _: object, context: grpc.aio.ServicerContext[bytes, bytes]) -> None:
        await self._abort_call(error, context)

    async def _write_responses(
        self, reauthorize: Callable[[], Identity], data: bytes, context: grpc.aio.ServicerContext[bytes, bytes]
    ) -> None:
        current_identity.set(reauthorize())  # in this task's own context
        async with aclosing(self._handler(self._parse_request(data))) as responses:
            first_response = await anext(responses)
            self._success_counter.inc()
            await context.write(first_response)
            async for response in responses:
                reauthorize()
                await context.write(response)

    def _call_blocking_handler(self, identity: Identity, data: bytes) -> bytes:
        with current_identity.set(identity):
            return _serialise_response(self._handler(self._parse_request(data)))

    async def _abort_call(self, error: Exception, context: grpc.aio.ServicerContext[bytes, bytes]) -> NoReturn:
        if isinstance(error, RoadiceError):
            code, message = error.grpc_code, str(error)
        elif isinstance(error, ValueError | DecodeError):
            log.warning("%s refused a request: %r", self._method_name, error)
            code, message = "INVALID_ARGUMENT", str(error)
        else:
            log.error("%s failed", self._method_name, exc_info=error)
            code, message = "INTERNAL", "internal error; see the server log"
        self._metrics.request_counter.labels(self._method_name, code).inc()
        await context.abort(grpc.StatusCode[code], message[:MAX_ERROR_MESSAGE_CHARS])


def _serialise_response(response: Any) -> bytes:
    return response if isinstance(response, bytes) else bytes(response.SerializeToString())
