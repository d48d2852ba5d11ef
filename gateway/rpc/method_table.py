"""The handler and the required access of each method of a gRPC service.

A handler that is a coroutine function runs on the event loop and must respond from memory. A plain function may block
on the store, and runs in a thread. Either returns a message or its serialised bytes.
"""

from collections.abc import Callable
from enum import Enum
from typing import Any, NamedTuple

from roadice.cluster.tables.access.tokens import Role


class Access(Enum):
    """The role that a method requires, unless the server is open."""

    READ = Role.READER
    OPERATE = Role.OFFICER
    WRITE = Role.ADMINISTRATOR


class MethodBinding(NamedTuple):
    handler: Callable[[Any], Any]
    access: Access
