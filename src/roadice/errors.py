"""Exceptions whose message is for the user. The gateway and the client convert them to and from status codes."""

from collections.abc import Mapping


class RoadiceError(Exception):
    """The base class, and an internal error that has no more specific type.

    `code` identifies the message, and `values` are its JSON-encodable parameters, so that a client can translate it.
    """

    grpc_code = "INTERNAL"
    http_status = 500

    def __init__(self, *args: object, code: str | None = None, values: Mapping[str, object] | None = None) -> None:
        super().__init__(*args)
        self.code, self.values = code, values or {}


class InvalidError(RoadiceError, ValueError):
    """An argument is malformed or out of range."""

    grpc_code = "INVALID_ARGUMENT"
    http_status = 400


class UnauthenticatedError(RoadiceError):
    """The token is missing or unknown."""

    grpc_code = "UNAUTHENTICATED"
    http_status = 401


class ForbiddenError(RoadiceError):
    """The caller lacks permission for the request."""

    grpc_code = "PERMISSION_DENIED"
    http_status = 403


class NotFoundError(RoadiceError):
    """The requested resource does not exist."""

    grpc_code = "NOT_FOUND"
    http_status = 404


class AlreadyExistsError(RoadiceError):
    """The resource to create already exists."""

    grpc_code = "ALREADY_EXISTS"
    http_status = 409


class PreconditionError(RoadiceError):
    """The request is valid, but the fleet's current state does not allow it."""

    grpc_code = "FAILED_PRECONDITION"
    http_status = 409


class LimitError(RoadiceError):
    """The request exceeds a limit of size, rate or capacity."""

    grpc_code = "RESOURCE_EXHAUSTED"
    http_status = 429


class UnavailableError(RoadiceError):
    """The server or its store is temporarily unavailable. The request is safe to retry."""

    grpc_code = "UNAVAILABLE"
    http_status = 503
