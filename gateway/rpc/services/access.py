"""The AccessControl service: named tokens, and the identity of the caller."""

from roadice.cluster.tables.access.tokens import NamedToken, Role
from roadice.errors import InvalidError
from roadice.gateway.application import Gateway
from roadice.gateway.identity import current_identity
from roadice.gateway.rpc.converters.common import enum_to_proto, timestamp_to_proto
from roadice.gateway.rpc.method_table import Access, MethodBinding
from roadice.gateway.services import named_tokens
from roadice.protos import access_pb2 as pb

SERVICE = pb.DESCRIPTOR.services_by_name["AccessControl"]
_ROLES_BY_NUMBER = {enum_to_proto(pb.Role, role): role for role in Role}


class AccessHandlers:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway

    async def get_caller(self, _: pb.GetCallerRequest) -> pb.Caller:
        name, role = current_identity.get()
        return pb.Caller(name=name or "", role=enum_to_proto(pb.Role, role))

    def list_tokens(self, _: pb.ListTokensRequest) -> pb.ListTokensResponse:
        return pb.ListTokensResponse(tokens=map(_token_to_proto, named_tokens.list_tokens(self._gateway.store)))

    def create_token(self, request: pb.CreateTokenRequest) -> pb.CreateTokenResponse:
        if request.role not in _ROLES_BY_NUMBER:
            raise InvalidError(f"role={request.role} is not a valid Role")
        gateway = self._gateway
        token, secret = gateway.apply_write(
            named_tokens.create_token,
            gateway.settings,
            request.name,
            _ROLES_BY_NUMBER[request.role],
            gateway.cache.get_current_time(),
            require_tokens=request.require_tokens,
        )
        return pb.CreateTokenResponse(token=_token_to_proto(token), secret=secret)

    def revoke_token(self, request: pb.RevokeTokenRequest) -> pb.TokenInfo:
        gateway, now = self._gateway, self._gateway.cache.get_current_time()
        return _token_to_proto(gateway.apply_write(named_tokens.revoke_token, gateway.settings, request.name, now))


def build_method_table(gateway: Gateway) -> dict[str, MethodBinding]:
    """Return the binding of each method, by its name in access.proto."""
    handlers = AccessHandlers(gateway)
    return {
        "GetCaller": MethodBinding(handlers.get_caller, Access.READ),
        "ListTokens": MethodBinding(handlers.list_tokens, Access.WRITE),
        "CreateToken": MethodBinding(handlers.create_token, Access.WRITE),
        "RevokeToken": MethodBinding(handlers.revoke_token, Access.WRITE),
    }


def _token_to_proto(token: NamedToken) -> pb.TokenInfo:
    return pb.TokenInfo(
        name=token.name,
        role=enum_to_proto(pb.Role, token.role),
        created_at=timestamp_to_proto(token.created_at),
        created_by=token.created_by or "",
    )
