"""Creation and revocation of named tokens."""

import secrets
import unicodedata
from typing import NamedTuple

from roadice.cluster.settings import Settings
from roadice.cluster.store.interface import Store, Transaction, run_transaction
from roadice.cluster.tables.access.tokens import REGISTRY_KEY, TOKEN_REGISTRY, NamedToken, Role, TokenRegistry
from roadice.cluster.tables.journal import add_journal_event
from roadice.errors import AlreadyExistsError, InvalidError, LimitError, NotFoundError, PreconditionError
from roadice.gateway.auth import hash_token
from roadice.gateway.identity import MAX_NAME_CHARS, get_current_user

MAX_TOKEN_COUNT = 1000
TOKEN_PREFIX = "roadice_"  # lets a secret scanner recognise a token
TOKEN_BYTES = 32


class CreatedToken(NamedTuple):
    token: NamedToken
    secret: str  # it is not stored, and cannot be shown again


def list_tokens(store: Store) -> list[NamedToken]:
    """Return the valid tokens, by name."""
    registry = TOKEN_REGISTRY.get(store, REGISTRY_KEY)
    return sorted(registry.tokens_by_digest.values(), key=lambda token: token.name) if registry else []


def create_token(
    store: Store, settings: Settings, name: str, role: Role, now: int, *, require_tokens: bool
) -> CreatedToken:
    """Create a token. The first one of an open server ends anonymous access, which `require_tokens` must confirm."""
    name = _normalise_name(name)
    if not (0 < len(name) <= MAX_NAME_CHARS and name.isprintable()) or ":" in name:  # the journal uses "os:USER"
        raise InvalidError(f"name={name[:100]!r} must have 1 to {MAX_NAME_CHARS} printable characters, and no colon")
    secret = TOKEN_PREFIX + secrets.token_urlsafe(TOKEN_BYTES)
    token = NamedToken(name, role, now, get_current_user())

    def prepare_transaction(transaction: Transaction) -> None:
        registry = TOKEN_REGISTRY.get(store, REGISTRY_KEY, transaction)
        is_open = not (registry or settings.read_tokens or settings.write_tokens or settings.trusted_proxies)
        if is_open and not (require_tokens and role is Role.ADMINISTRATOR):
            raise PreconditionError(
                "this server accepts every caller. With its first token, the console, the feeds' clients and "
                "Prometheus will each need one. To confirm, give the first token the role administrator, "
                "and pass --require-tokens (require_tokens in the API)"
            )
        tokens = registry.tokens_by_digest if registry else {}
        if _find_digest(tokens, name):
            raise AlreadyExistsError(f"a token named {name!r} exists; revoke it, or choose another name")
        if len(tokens) >= MAX_TOKEN_COUNT:
            raise LimitError(f"there are {len(tokens)} tokens, which is the limit; revoke one first")
        TOKEN_REGISTRY.put(transaction, REGISTRY_KEY, TokenRegistry(tokens | {hash_token(secret): token}))
        _journal_change(transaction, "token_created", token, now)

    run_transaction(store, prepare_transaction)
    return CreatedToken(token, secret)


def revoke_token(store: Store, settings: Settings, name: str, now: int) -> NamedToken:
    """Revoke a token, unless no administrator would remain. The server never becomes open again."""

    def prepare_transaction(transaction: Transaction) -> NamedToken:
        registry = TOKEN_REGISTRY.get(store, REGISTRY_KEY, transaction)
        tokens = dict(registry.tokens_by_digest) if registry else {}
        digest = _find_digest(tokens, _normalise_name(name))
        if digest is None:
            raise NotFoundError(f"there is no token named {name[:100]!r}")
        token = tokens.pop(digest)
        has_administrator = (
            settings.write_tokens
            or (settings.trusted_proxies and settings.proxy_administrators)
            or any(other.role is Role.ADMINISTRATOR for other in tokens.values())
        )
        if token.role is Role.ADMINISTRATOR and not has_administrator:
            raise PreconditionError(f"{token.name!r} is the last administrator; create another one first")
        TOKEN_REGISTRY.put(transaction, REGISTRY_KEY, TokenRegistry(tokens))
        _journal_change(transaction, "token_revoked", token, now)
        return token

    return run_transaction(store, prepare_transaction)


def _normalise_name(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).split())


def _find_digest(tokens: dict[str, NamedToken], name: str) -> str | None:
    return next((digest for digest, token in tokens.items() if token.name.casefold() == name.casefold()), None)


def _journal_change(transaction: Transaction, event_type: str, token: NamedToken, now: int) -> None:
    details = {"token_name": token.name, "role": token.role.value}
    add_journal_event(transaction, event_type, now, user=get_current_user(), details=details)
