"""HTTP requests to a receiver, and the meaning of their failures."""

import logging
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from email.utils import parsedate_to_datetime
from functools import cached_property
from http import HTTPStatus
from typing import Any

import httpx
import msgspec

from roadice.gateway.notifications.channels.interface import SEND_TIMEOUT_S, DeliveryError

logging.getLogger("httpx").setLevel(logging.WARNING)  # at INFO it logs each URL, which often contains a secret

MAX_RESPONSE_BYTES = 65_536
_TRANSIENT_CLIENT_ERRORS = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_EARLY, HTTPStatus.TOO_MANY_REQUESTS)


class HttpEndpoint:
    """One URL. Redirects are not followed."""

    def __init__(self, url: str) -> None:
        self._url = httpx.URL(url)
        self.host = self._url.host

    def post_content(self, content: bytes, headers: Mapping[str, str]) -> None:
        """Post `content` and require a 2xx status. The response body is not read."""
        with self._open_response(content, headers, {}) as response:
            _check_status(response)

    def call_api(
        self,
        content: bytes,
        code_key: str,
        *,
        content_type: str = "application/json; charset=utf-8",
        query: Mapping[str, str] | None = None,
    ) -> dict[str, Any]:
        """Post `content`, and return the JSON object in which the service reports its result under `code_key`."""
        deadline, data = time.monotonic() + 2 * SEND_TIMEOUT_S, b""
        headers = {"content-type": content_type, "accept-encoding": "identity"}
        with self._open_response(content, headers, query or {}) as response:
            for chunk in response.iter_raw():
                data += chunk
                if len(data) > MAX_RESPONSE_BYTES or time.monotonic() > deadline:
                    raise DeliveryError(f"status {response.status_code}, but the response is too long or too slow")
        try:
            result = msgspec.json.decode(data, type=dict[str, Any])
        except msgspec.DecodeError:
            result = {}
        if code_key not in result or response.is_server_error or response.status_code in _TRANSIENT_CLIENT_ERRORS:
            _check_status(response)
            raise DeliveryError(f"status {response.status_code}, but the response has no {code_key!r}")
        return result

    @contextmanager
    def _open_response(
        self, content: bytes, headers: Mapping[str, str], query: Mapping[str, str]
    ) -> Iterator[httpx.Response]:
        url = self._url.copy_merge_params(query) if query else self._url
        try:
            with self._client.stream("POST", url, content=content, headers=headers) as response:
                yield response
        except httpx.HTTPError as error:
            # The message of a connection error names a DNS or TLS cause. Any other may quote the request.
            cause = f": {error}" if isinstance(error, httpx.ConnectError) else ""
            raise DeliveryError(f"{type(error).__name__}{cause}") from None

    @cached_property
    def _client(self) -> httpx.Client:
        return httpx.Client(timeout=SEND_TIMEOUT_S, limits=httpx.Limits(max_keepalive_connections=0))


def _check_status(response: httpx.Response) -> None:
    if not response.is_success:
        raise DeliveryError(
            f"status {response.status_code}",
            is_permanent=response.is_client_error and response.status_code not in _TRANSIENT_CLIENT_ERRORS,
            is_gone=response.status_code == HTTPStatus.GONE,
            retry_after_s=_parse_retry_after(response.headers.get("retry-after", "")),
        )


def _parse_retry_after(value: str) -> float:
    """Return the delay of a Retry-After header, which is in seconds or a date, or 0 if it is neither."""
    try:
        return float(value) if value.isdecimal() else max(parsedate_to_datetime(value).timestamp() - time.time(), 0)
    except ValueError, OverflowError:
        return 0
