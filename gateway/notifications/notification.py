"""A message that is not an alert transition, such as a treatment plan."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Notification:
    """Pass one to `Outbox.enqueue_notification`. It has the same text for all receivers, so send one for each depot."""

    type: str  # "<topic>.<event>", such as "plan.accepted"; routes select by the topic
    text: Mapping[str, str]  # short plain text by language, with the most important line first; no link
    data: object = None  # the `data` of the webhook body; anything that msgspec encodes
    roads: tuple[str, ...] = ()  # if empty, it concerns every road
    depots: tuple[str, ...] = ()  # if empty, it concerns every depot
    link_path: str = ""  # relative to the console's URL, such as "#/plan?depot=North"
    thread_id: str = ""  # each receiver gets the messages of one thread in order

    @property
    def topic(self) -> str:
        return self.type.partition(".")[0]
