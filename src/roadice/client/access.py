"""The client's calls for tokens."""

from roadice.client.connection import ClientConnection
from roadice.errors import InvalidError
from roadice.protos import access_pb2 as pb
from roadice.protos.access_pb2_grpc import AccessControlStub


class AccessClient(ClientConnection):
    """The methods of `Client` for tokens."""

    def get_caller(self) -> pb.Caller:
        """Return the name and the role that this client's token has."""
        return self._call_rpc(AccessControlStub(self._channel).GetCaller, pb.GetCallerRequest())

    def list_tokens(self) -> pb.ListTokensResponse:
        """Return the named tokens, without their secrets."""
        return self._call_rpc(AccessControlStub(self._channel).ListTokens, pb.ListTokensRequest())

    def create_token(self, name: str, role: str, *, require_tokens: bool = False) -> pb.CreateTokenResponse:
        """Create a token for a "reader", an "officer" or an "administrator". Only this response has its secret.

        The first token of an open server ends anonymous access, so it must be an administrator's, and
        `require_tokens` must be set.
        """
        role_name = f"ROLE_{role.strip().upper()}"
        if role_name not in pb.Role.DESCRIPTOR.values_by_name:
            raise InvalidError(f"role={role!r} must be reader, officer or administrator")
        request = pb.CreateTokenRequest(name=name, role=pb.Role.Value(role_name), require_tokens=require_tokens)
        return self._call_rpc(AccessControlStub(self._channel).CreateToken, request)

    def revoke_token(self, name: str) -> pb.TokenInfo:
        """Revoke a named token on every gateway, and end its open streams."""
        return self._call_rpc(AccessControlStub(self._channel).RevokeToken, pb.RevokeTokenRequest(name=name))
