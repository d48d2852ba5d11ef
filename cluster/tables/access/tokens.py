"""Named tokens. Only the digest of a token is stored."""

from dataclasses import dataclass
from enum import StrEnum

from roadice.cluster.store.json_codec import declare_record
from roadice.cluster.store.table import create_json_table

REGISTRY_KEY = "all"


class Role(StrEnum):
    """What a caller may do. Each role includes those before it. The values are stored and published."""

    READER = "reader"
    OFFICER = "officer"
    ADMINISTRATOR = "administrator"

    def includes_role(self, other: Role) -> bool:
        return _RANKS[self] >= _RANKS[other]


_RANKS = {role: rank for rank, role in enumerate(Role)}


@dataclass(frozen=True)
class NamedToken:
    name: str
    role: Role
    created_at: int
    created_by: str | None


@dataclass(frozen=True)
class TokenRegistry:
    """Every valid token. Once this record exists, even with no tokens, every caller must authenticate."""

    tokens_by_digest: dict[str, NamedToken]


declare_record(NamedToken, name="name", role="role", created_at="created_at", created_by="created_by")
declare_record(TokenRegistry, tokens_by_digest="tokens")

# One record, so that a transaction can check that a name is unique and that an administrator remains.
TOKEN_REGISTRY = create_json_table("tokens", TokenRegistry, is_required=True)
