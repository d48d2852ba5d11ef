"""The caller of the request that is being handled."""

from contextvars import ContextVar
from typing import Any, NamedTuple

from roadice.cluster.tables.access.tokens import Role
from roadice.errors import ForbiddenError, InvalidError

MAX_NAME_CHARS = 80
ROLE_EXTENSION = "x-required-role"
# The `openapi_extra` of an HTTP route that officers may call. Any other route that writes requires an administrator.
OFFICER_ROUTE: dict[str, Any] = {ROLE_EXTENSION: Role.OFFICER.value}


class Identity(NamedTuple):
    name: str | None  # None for a shared token, and on a server that requires no authentication
    role: Role

    def require_role(self, required_role: Role) -> None:
        """Raise ForbiddenError unless this caller's role includes `required_role`."""
        if self.role.includes_role(required_role):
            return
        raise ForbiddenError(
            f"this operation requires the role {required_role}, but {self.name!r} has the role {self.role}"
            if self.name
            else "this operation requires a write token, but the given token is read-only",
            code=f"requires_{required_role}",
        )


_NO_CALLER = Identity(None, Role.READER)  # outside a request
current_identity: ContextVar[Identity] = ContextVar("current_identity", default=_NO_CALLER)


def get_current_user() -> str | None:
    """Return the authenticated user's name, or None for a shared token, an open server or a background task."""
    return current_identity.get().name


def resolve_author(typed_name: str | None) -> str:
    """Return the authenticated user's name, or else `typed_name`. Raise InvalidError if there is neither."""
    author = get_current_user() or (typed_name or "").strip()
    if not 0 < len(author) <= MAX_NAME_CHARS:
        raise InvalidError(
            f"by must be the officer's name, of 1 to {MAX_NAME_CHARS} characters, unless a named token is used",
            code="name_required",
        )
    return author
