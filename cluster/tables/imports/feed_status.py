"""The state of each watched directory and polled URL, as the gateway that reads it last reported."""

from dataclasses import dataclass

from roadice.cluster.store.json_codec import declare_record
from roadice.cluster.store.table import create_json_table
from roadice.cluster.tables.imports.records import SourceKind

MAX_LISTED_FILE_COUNT = 50


@dataclass(frozen=True)
class RefusedFile:
    """A watched file that has not been stored."""

    path: str  # relative to the directory
    reason: str
    refused_at: int  # first
    retry_at: int


@dataclass(frozen=True)
class FeedStatus:
    """No field contains a secret."""

    kind: SourceKind
    name: str
    next_poll_at: int
    newest_reading_at: int | None = None
    error: str = ""  # of the last poll as a whole
    problems: tuple[str, ...] = ()  # the warnings about the last input
    refused_file_count: int = 0
    refused_files: tuple[RefusedFile, ...] = ()  # the latest MAX_LISTED_FILE_COUNT


declare_record(RefusedFile, path="path", reason="reason", refused_at="refused_at", retry_at="retry_at")
declare_record(
    FeedStatus,
    kind="kind",
    name="name",
    next_poll_at="next_at",
    newest_reading_at="newest_at",
    error="error",
    problems="problems",
    refused_file_count="refused_count",
    refused_files="refused",
)

FEED_STATUSES = create_json_table("feed_status", FeedStatus)  # by the feed's name
