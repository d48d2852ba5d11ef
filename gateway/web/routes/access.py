"""The routes for the caller's identity, and for named tokens."""

from dataclasses import dataclass

from fastapi import APIRouter, Response
from pydantic import BaseModel, ConfigDict, Field

from roadice.cluster.tables.access.tokens import Role
from roadice.gateway.identity import current_identity
from roadice.gateway.services import named_tokens
from roadice.gateway.web.dependencies import GatewayDependency
from roadice.gateway.web.responses import create_json_response

router = APIRouter(tags=["access"])


@dataclass(frozen=True)
class CallerPayload:
    """`name` is null for a shared token, and on a server that requires no authentication."""

    name: str | None
    role: Role


@dataclass(frozen=True)
class CreatedTokenPayload:
    """`secret` is the bearer token. It cannot be retrieved later."""

    name: str
    role: Role
    secret: str


class TokenNameRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: str


class TokenCreationRequest(TokenNameRequest):
    role: Role
    require_tokens: bool = Field(False, description="Confirms that an open server's first token ends anonymous access.")


@router.get("/me", name="me", response_model=CallerPayload)
async def get_caller() -> Response:
    """Return the caller's name and role."""
    return create_json_response(CallerPayload(*current_identity.get()))


@router.post("/tokens", name="create_token", response_model=CreatedTokenPayload, status_code=201)
def create_token(gateway: GatewayDependency, body: TokenCreationRequest) -> Response:
    """Create a named token, with which an administrator who signs in through a proxy can use gRPC."""
    now = gateway.cache.get_current_time()
    token, secret = gateway.apply_write(
        named_tokens.create_token, gateway.settings, body.name, body.role, now, require_tokens=body.require_tokens
    )
    return create_json_response(CreatedTokenPayload(token.name, token.role, secret), 201)


@router.post("/tokens/revoke", name="revoke_token", status_code=204)
def revoke_token(gateway: GatewayDependency, body: TokenNameRequest) -> None:
    """Revoke a named token, and end its open streams."""
    gateway.apply_write(named_tokens.revoke_token, gateway.settings, body.name, gateway.cache.get_current_time())
