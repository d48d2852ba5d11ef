"""The interface between the outbox and a means of sending messages."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from roadice.cluster.tables.outbox import MessageText

SEND_TIMEOUT_S = 15  # of each network operation; Standard Webhooks recommends 15 to 30 s
ELLIPSIS = "…"


class DeliveryError(Exception):
    """A failed attempt. The receiver's secrets are removed from the message before it is logged or stored.

    Args:
        reason: What the receiver or the network reported.
        is_permanent: Whether the same request would fail again, so that it is not retried automatically.
        is_gone: Whether the receiver asked for no further messages.
        retry_after_s: How long the receiver asked to be left alone.
    """

    def __init__(
        self, reason: str, *, is_permanent: bool = False, is_gone: bool = False, retry_after_s: float = 0
    ) -> None:
        super().__init__(reason)
        self.is_permanent, self.is_gone, self.retry_after_s = is_permanent or is_gone, is_gone, retry_after_s


class RateLimit(NamedTuple):
    request_count: int
    window_s: float


@dataclass(frozen=True)
class OutgoingMessage:
    """A message or a digest in its receiver's language."""

    id: str
    json_body: str
    text: MessageText
    footer: str  # the time of the event, and the link
    is_urgent: bool = False

    def fit_text(self, fits: Callable[[str], bool], escape: Callable[[str], str] = str) -> str:
        """Return the escaped body and the footer, with the end of the body cut until the whole `fits`."""
        body = escape(self.text.body)
        if fits(text := f"{body}\n{self.footer}"):
            return text
        low, high = 0, len(body)
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if fits(f"{body[:middle]}{ELLIPSIS}\n{self.footer}") else (low, middle)
        # Half of a kilometre or a time would mislead, so cut after a whole line or a whole word.
        kept = body[:low].rpartition("\n")[0] if body.count("\n", 0, low) > 1 else body[:low].rpartition(" ")[0]
        return f"{kept or body[:low]}{ELLIPSIS}\n{self.footer}"


class NotificationChannel(Protocol):
    """The transport to one receiver. The outbox provides persistence, ordering, rate limiting and retries."""

    @property
    def host(self) -> str:
        """The part of the address that is not secret."""

    @property
    def rate_limits(self) -> tuple[RateLimit, ...]: ...

    def send_message(self, message: OutgoingMessage) -> None:
        """Make one attempt, with SEND_TIMEOUT_S on each network operation. Raise DeliveryError if it fails."""
