"""Authentication by token or sign-in proxy, and the security checks on the listening address and the certificate."""

import hashlib
import ipaddress
import logging
import ssl
from collections.abc import Callable

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from roadice.cluster.settings import Settings
from roadice.cluster.tables.access.tokens import Role, TokenRegistry
from roadice.errors import PreconditionError, RoadiceError, UnauthenticatedError
from roadice.gateway.identity import MAX_NAME_CHARS, Identity, current_identity

log = logging.getLogger(__name__)

PUBLIC_PATHS = {"/", "/healthz", "/readyz"}  # /static/ is public too: the console's files hold no data
SAFE_METHODS = ("GET", "HEAD")
_ANONYMOUS_ADMINISTRATOR = Identity(None, Role.ADMINISTRATOR)


class Authenticator:
    """Identifies a caller from memory. It compares digests, so its timing reveals no token."""

    def __init__(self, settings: Settings, get_registry: Callable[[], TokenRegistry | None]) -> None:
        self._settings, self._get_registry = settings, get_registry
        self._shared_identities = {
            hash_token(token.get_secret_value()): Identity(None, role)
            for tokens, role in ((settings.write_tokens, Role.ADMINISTRATOR), (settings.read_tokens, Role.READER))
            for token in tokens
        }
        self._proxy_roles = {
            name.casefold(): role
            for names, role in (
                (settings.proxy_officers, Role.OFFICER),
                (settings.proxy_administrators, Role.ADMINISTRATOR),
            )
            for name in names
        }

    @property
    def has_named_tokens(self) -> bool:
        """Whether a named token has ever been created."""
        return self._get_registry() is not None

    @property
    def is_open(self) -> bool:
        """Whether every caller is an administrator, because no means of authentication has been set up."""
        return not (self._shared_identities or self._settings.trusted_proxies or self.has_named_tokens)

    def authenticate_caller(self, authorization: str, proxy_user: str | None = None) -> Identity:
        """Return the identity of the header value `authorization`, or else that of `proxy_user`.

        Raises:
            UnauthenticatedError: Neither identifies a caller, and the server is not open.
        """
        if self.is_open:
            return _ANONYMOUS_ADMINISTRATOR
        scheme, _, token = authorization.partition(" ")
        if scheme.lower() == "bearer" and (identity := self._find_token_identity(hash_token(token.strip()))):
            return identity
        if proxy_user:  # an unknown bearer token may be the proxy's own
            default_role = self._proxy_roles.get("*", Role.READER)
            return Identity(proxy_user, self._proxy_roles.get(proxy_user.casefold(), default_role))
        problem = "does not accept the given token" if authorization else "requires a token"
        raise UnauthenticatedError(f"this server {problem}: set ROADICE_TOKEN, or send `authorization: Bearer …`")

    def get_proxy_user(self, peer_host: str, headers: Headers) -> str | None:
        """Return the user that a trusted proxy names, or None if `peer_host` is not one or names no user."""
        values = headers.getlist(self._settings.proxy_user_header)
        if not (values and self._is_trusted_proxy(peer_host)):
            return None
        name = values[0].encode("latin-1").decode(errors="replace").strip()  # Starlette decodes headers as Latin-1
        # A second value means that the proxy appends to the client's header, instead of replacing it.
        if len(values) > 1 or len(name) > MAX_NAME_CHARS or not name.isprintable() or "\ufffd" in name:
            raise UnauthenticatedError(
                f"the proxy must send one {self._settings.proxy_user_header} header, "
                f"of at most {MAX_NAME_CHARS} printable characters in UTF-8"
            )
        return name or None

    def _find_token_identity(self, digest: str) -> Identity | None:
        registry = self._get_registry()
        if registry and (token := registry.tokens_by_digest.get(digest)):
            return Identity(token.name, token.role)
        return self._shared_identities.get(digest)

    def _is_trusted_proxy(self, peer_host: str) -> bool:
        if not (self._settings.trusted_proxies and peer_host):
            return False
        address = ipaddress.ip_address(peer_host)
        return any(address in network for network in self._settings.trusted_proxies)


class AuthenticationMiddleware:
    """ASGI middleware that authenticates on every path but the public ones, so a new route is never open.

    It sets `current_identity`, and rejects a reader's writes before their body is read.
    """

    def __init__(self, app: ASGIApp, authenticator: Authenticator) -> None:
        self._app, self._authenticator = app, authenticator

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] in PUBLIC_PATHS or scope["path"].startswith("/static/"):
            await self._app(scope, receive, send)
            return
        try:
            identity = self._authenticate_request(scope)
        except RoadiceError as error:
            body = {"detail": str(error)} | ({"code": error.code} if error.code else {})
            await JSONResponse(body, error.http_status, {"www-authenticate": "Bearer"})(scope, receive, send)
            return
        with current_identity.set(identity):
            await self._app(scope, receive, send)

    def _authenticate_request(self, scope: Scope) -> Identity:
        headers, (peer_host, _) = Headers(scope=scope), scope.get("client") or ("", 0)
        proxy_user = self._authenticator.get_proxy_user(peer_host, headers)
        identity = self._authenticator.authenticate_caller(headers.get("authorization", ""), proxy_user)
        identity.require_role(Role.READER if scope["method"] in SAFE_METHODS else Role.OFFICER)
        return identity


def check_listener_security(settings: Settings, *, has_named_tokens: bool = False) -> None:
    """Raise PreconditionError for an unusable TLS certificate, or an unprotected non-loopback host."""
    if settings.tls_cert and settings.tls_key:
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(settings.tls_cert, settings.tls_key, password="")
        except OSError as error:  # the message omits the paths, in case one was set to the key itself
            raise PreconditionError(
                f"ROADICE_TLS_CERT and ROADICE_TLS_KEY must name a PEM certificate and its unencrypted key: {error}"
            ) from None
    elif settings.tls_cert or settings.tls_key:
        raise PreconditionError("TLS needs both ROADICE_TLS_CERT and ROADICE_TLS_KEY")
    if not is_loopback(settings.host):
        if not (settings.write_tokens or settings.trusted_proxies or has_named_tokens):
            raise PreconditionError(
                f"listening on {settings.host!r} would let anyone who reaches it change the forecasts. "
                "Set ROADICE_WRITE_TOKENS, and ROADICE_READ_TOKENS for read-only clients: `openssl rand -hex 24`"
            )
        if not settings.tls_cert:
            log.warning("tokens are sent in plaintext unless a proxy terminates TLS; see ROADICE_TLS_CERT")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def hash_token(token: str) -> str:
    """Return a token's digest. A generated token has 256 random bits, so it needs no salt or key stretching."""
    return hashlib.sha256(token.encode()).hexdigest()
