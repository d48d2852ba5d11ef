"""Test messages, which bypass the routes and the outbox."""

from collections.abc import Callable, Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from roadice.errors import PreconditionError
from roadice.gateway.notifications.delivery.composition import MessageComposer
from roadice.gateway.notifications.delivery.receivers import Receiver, find_receiver

MAX_CONCURRENT_TESTS = 50


class ProbeResult(NamedTuple):
    receiver: Receiver
    error: str  # empty if the receiver accepted the message


def send_test_messages(
    receivers: Mapping[str, Receiver],
    names: Collection[str],
    create_composer: Callable[[Receiver], MessageComposer],
    now: int,
) -> list[ProbeResult]:
    """Make one attempt for each receiver in `names`, or for every receiver if it is empty."""
    if not receivers:
        raise PreconditionError("no receiver is configured: set ROADICE_NOTIFICATIONS or ROADICE_WEBHOOKS")
    selected = [find_receiver(receivers, name) for name in dict.fromkeys(names or receivers)]

    def send_test_message(receiver: Receiver) -> ProbeResult:
        error = receiver.attempt_delivery(create_composer(receiver).compose_test_message(receiver.name, now))
        return ProbeResult(receiver, str(error or ""))

    with ThreadPoolExecutor(MAX_CONCURRENT_TESTS) as executor:
        return list(executor.map(send_test_message, selected))
