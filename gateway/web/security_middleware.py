"""Protection against DNS rebinding and cross-site requests, the body size limit, and security headers.

An officer's browser can reach this server, and sends requests on behalf of any page that is open in it.
"""

import ipaddress
from http import HTTPStatus
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from roadice.cluster.settings import Settings
from roadice.gateway.auth import is_loopback

MAX_BODY_BYTES = 16_384


class SecurityMiddleware:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._allowed_hosts = {"localhost", *(name.lower() for name in settings.http_names)}
        self._allows_any_host = not settings.http_names and not is_loopback(settings.host)
        self._response_headers = _build_security_headers(settings.map_tiles)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(self._response_headers)
            await send(message)

        rejection = self._check_request(scope["method"], Headers(scope=scope)) if scope["type"] == "http" else None
        await (rejection or self._app)(scope, receive, send_with_headers)

    def _check_request(self, method: str, headers: Headers) -> JSONResponse | None:
        """Return an error response, or None if the request is allowed."""
        # DNS rebinding: a site that resolves its own name to this machine would count as the same origin.
        host = headers.get("host", "").lower()
        hostname = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        if not (self._allows_any_host or hostname in self._allowed_hosts or _is_ip_address(hostname)):
            detail = f"host {hostname[:80]!r} is not allowed; add it to ROADICE_HTTP_NAMES"
            return _create_error_response(HTTPStatus.MISDIRECTED_REQUEST, detail)
        if method in ("GET", "HEAD"):
            return None
        if self._is_cross_origin(host, headers):
            return _create_error_response(HTTPStatus.BAD_REQUEST, "cross-origin write requests are not allowed")
        # A form cannot send this type, and a cross-origin script needs a CORS preflight, which is never granted.
        content_type = headers.get("content-type", "").partition(";")[0].strip().lower()
        if content_type != "application/json":
            detail = f"Content-Type is {content_type[:80]!r}, but must be application/json"
            return _create_error_response(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, detail)
        length = headers.get("content-length", "")
        if not length.isdecimal() or int(length) > MAX_BODY_BYTES or "transfer-encoding" in headers:
            detail = f"a request body needs a Content-Length of at most {MAX_BODY_BYTES:,} bytes"
            return _create_error_response(HTTPStatus.CONTENT_TOO_LARGE, detail)
        return None

    def _is_cross_origin(self, host: str, headers: Headers) -> bool:
        if "sec-fetch-site" in headers:  # browsers send this header only to HTTPS and loopback origins
            return headers["sec-fetch-site"] not in ("same-origin", "none")
        origin = headers.get("origin", f"://{host}").lower().partition("://")[2]
        return origin != host and origin.partition(":")[0] not in self._allowed_hosts - {"localhost"}


def _build_security_headers(tile_url_template: str | None) -> dict[str, str]:
    tile_url = urlsplit(tile_url_template or "")
    tile_source = f" {tile_url.scheme}://{tile_url.netloc.replace('{s}', '*')}" if tile_url.netloc else ""
    return {
        "content-security-policy": (
            f"default-src 'self'; img-src 'self' data:{tile_source}; object-src 'none'; base-uri 'none'; "
            "form-action 'none'; frame-ancestors 'none'"
        ),
        "x-content-type-options": "nosniff",
        "cross-origin-resource-policy": "same-origin",
        "cache-control": "no-cache",  # a cached forecast must never be shown as the current one
    }


def _create_error_response(status: HTTPStatus, detail: str) -> JSONResponse:
    return JSONResponse({"detail": detail}, status.value)


def _is_ip_address(hostname: str) -> bool:
    try:
        ipaddress.ip_address(hostname)
    except ValueError:
        return False
    return True
