"""The gRPC channel that every part of the client shares, and the translation of its errors."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Self

import grpc
from google.protobuf.timestamp_pb2 import Timestamp

from roadice import errors
from roadice.protos import DEFAULT_ADDRESS

KEEPALIVE_INTERVAL_MS = 20_000
KEEPALIVE_TIMEOUT_MS = 20_000
_ERRORS_BY_GRPC_CODE = {error.grpc_code: error for error in errors.RoadiceError.__subclasses__()}


class ClientConnection:
    """The base class of `Client`, which documents the arguments."""

    def __init__(
        self, address: str = DEFAULT_ADDRESS, timeout_s: float = 60, *, token: str = "", ca: str | Path = ""
    ) -> None:
        self.address, self._timeout_s = address, timeout_s
        token, ca = (token or os.environ.get("ROADICE_TOKEN", "")).strip(), ca or os.environ.get("ROADICE_TLS_CA", "")
        if not (token.isascii() and token.isprintable()):  # gRPC's own error would disclose the token
            raise errors.InvalidError("token must contain only letters, digits and ._~+/=-")
        self._metadata = (("authorization", f"Bearer {token}"),) if token else ()
        target = address.removeprefix("tls://")
        is_remote = not target.startswith(("127.", "localhost:", "[::1]"))  # a proxy cannot reach loopback
        options = [
            ("grpc.max_receive_message_length", -1),
            ("grpc.enable_http_proxy", int(is_remote)),
            ("grpc.max_reconnect_backoff_ms", 2000),  # the default delays reconnection by up to 2 minutes
            # Pings during a call detect a gateway that vanished without closing the connection, within 40 s.
            ("grpc.keepalive_time_ms", KEEPALIVE_INTERVAL_MS),
            ("grpc.keepalive_timeout_ms", KEEPALIVE_TIMEOUT_MS),
            ("grpc.http2.ping_timeout_ms", KEEPALIVE_TIMEOUT_MS),  # it applies to keepalive pings too
            ("grpc.http2.max_pings_without_data", 0),  # by default, pings stop on a stream that only receives
        ]
        if target == address:
            self._channel = grpc.insecure_channel(target, options)
        else:
            credentials = grpc.ssl_channel_credentials(Path(ca).read_bytes() if ca else None)
            self._channel = grpc.secure_channel(target, credentials, options)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the connection."""
        self._channel.close()

    def _call_rpc[Request, Response](
        self, method: grpc.UnaryUnaryMultiCallable[Request, Response], request: Request
    ) -> Response:
        with self._translate_errors():
            return method(request, timeout=self._timeout_s, metadata=self._metadata)

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        """Convert `grpc.RpcError` to the corresponding exception of `roadice.errors`."""
        try:
            yield
        except grpc.RpcError as error:
            code, details = error.code().name, error.details() or ""
            if code == "DEADLINE_EXCEEDED":
                raise errors.UnavailableError(f"{self.address} did not respond within {self._timeout_s:g} s") from error
            if code == "UNAVAILABLE":
                if "failed to connect" in details and not self.address.startswith("tls://"):
                    details += f". If it serves TLS, use tls://{self.address}"
                raise errors.UnavailableError(f"roadice is not available at {self.address}: {details}") from error
            raise _ERRORS_BY_GRPC_CODE.get(code, errors.RoadiceError)(details) from error


def to_timestamp(value: datetime | None) -> Timestamp | None:
    if value is not None and value.utcoffset() is None:
        raise errors.InvalidError(f"{value} has no time zone")
    return None if value is None else Timestamp(seconds=int(value.timestamp()))
