"""The outbox: undelivered messages, the state of each receiver, and who has been told of each open alert."""

from dataclasses import dataclass, field
from enum import StrEnum

from roadice.cluster.store.json_codec import declare_record
from roadice.cluster.store.table import create_json_table

WEBHOOK_LIST_KEY = "environment"


class MessageCategory(StrEnum):
    """The heading of an alert's message in a digest, most urgent first. The values are stored."""

    UNACKNOWLEDGED = "unacknowledged"
    RED = "red"
    ORANGE = "orange"
    UNKNOWN = "unknown"
    ACKNOWLEDGED = "acknowledged"
    SALTED = "salted"
    CLEARED = "cleared"


@dataclass(frozen=True)
class MessageText:
    """A message in one language. An SMS template takes the last three fields instead of `body`."""

    body: str
    headline: str
    location: str = ""
    advice: str = ""


@dataclass(frozen=True)
class MessageContent:
    """What a person reads. It suits any channel, so a delivery can be moved to another receiver."""

    type: str  # such as "alert.raised"
    event_at: int  # on the fleet's clock
    texts: dict[str, MessageText]  # by language
    link_path: str = ""
    category: MessageCategory | None = None  # only messages that have one are merged into digests
    is_urgent: bool = False  # it asks for an acknowledgement


@dataclass(frozen=True)
class Delivery:
    """One message for one receiver. Its own timestamps are wall-clock time, even under a simulated clock."""

    receiver_id: str  # a name, or the digest of a URL; empty if no route matched. An address is never stored
    host: str
    entry_id: str  # the message id, which for an alert is that of its journal entry
    thread_id: str  # an alert's id, for example; a thread's messages are sent in the order of `posted_at`
    road: str
    body: str  # the JSON for a webhook
    posted_at: float
    previous_entry_id: str | None = None  # only in records of release 0.2
    due_at: float = 0
    attempt_count: int = 0
    channel: str = "webhook"
    content: MessageContent | None = None  # None in records of release 0.2
    receiver_name: str = ""  # empty for a URL of ROADICE_WEBHOOKS
    last_error: str = ""
    failed_at: float | None = None  # set when automatic retries end
    is_superseded: bool = False  # it failed, and a later message of its thread has been delivered

    @property
    def key(self) -> str:
        return f"{self.receiver_id}/{self.entry_id}"


@dataclass(frozen=True)
class ReceiverState:
    """What the gateways share about one receiver. The times are wall-clock time."""

    leased_until: float = 0  # one gateway is sending to it
    paused_until: float = 0  # it asked for a delay
    is_gone: bool = False  # it responded with 410
    attempted_at: tuple[float, ...] = ()  # the latest attempts, as many as its rate limits count
    alerted_at: dict[str, float] = field(default_factory=dict)  # by alert id: the latest message of recent alerts
    delivered_at: float | None = None


@dataclass(frozen=True)
class AlertAudience:
    """Who has been told of an open alert. Each transition rewrites it, so an escalation cannot overtake one."""

    routes_by_receiver: dict[str, tuple[str, ...]] = field(default_factory=dict)  # the routes that selected each
    asked_receivers: tuple[str, ...] = ()  # those told since the alert last required an acknowledgement
    # By route, on the fleet's clock: since when the alert has matched it without being acknowledged.
    waiting_since: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class WebhookList:
    """The receiver ids of ROADICE_WEBHOOKS at the latest start, by which a corrected URL is recognised."""

    receiver_ids: tuple[str, ...]


declare_record(MessageText, body="body", headline="headline", location="location", advice="advice")
declare_record(
    MessageContent,
    type="type",
    event_at="at",
    texts="texts",
    link_path="link",
    category="category",
    is_urgent="urgent",
)
declare_record(
    Delivery,
    receiver_id="receiver",
    host="host",
    entry_id="entry_id",
    thread_id="alert_id",
    road="road",
    body="body",
    posted_at="posted_at",
    previous_entry_id="after",
    due_at="due_at",
    attempt_count="attempts",
    channel="channel",
    content="content",
    receiver_name="name",
    last_error="error",
    failed_at="failed_at",
    is_superseded="superseded",
)
declare_record(
    ReceiverState,
    leased_until="leased_until",
    paused_until="paused_until",
    is_gone="gone",
    attempted_at="attempted_at",
    alerted_at="alerted_at",
    delivered_at="delivered_at",
)
declare_record(AlertAudience, routes_by_receiver="routes", asked_receivers="asked", waiting_since="waiting_since")
declare_record(WebhookList, receiver_ids="receivers")

OUTBOX = create_json_table("outbox", Delivery)  # by `Delivery.key`
RECEIVER_STATES = create_json_table("receiver", ReceiverState)  # by receiver id
ALERT_AUDIENCES = create_json_table("audience", AlertAudience)  # by alert id
WEBHOOK_LISTS = create_json_table("webhooks", WebhookList)
