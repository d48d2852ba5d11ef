"""The records that this process has found to be undecodable, and the stored markers of those that a check has found."""

import logging

from roadice.cluster.store.interface import Record, RecordKey

log = logging.getLogger(__name__)

# A marker's key is `get_marker_key`. Its value is the revision of the damaged record, in decimal.
DAMAGE_MARKER_KIND = "damaged_record"
LOST_VALUE = b"damaged"  # replaces a value that SQLite could not read; every codec rejects it

_damaged_revisions: dict[RecordKey, int] = {}


def get_marker_key(kind: str, key: str) -> str:
    """Return the key of a record's marker. A key may contain any character, but a kind contains no newline."""
    return f"{kind}\n{key}"


def parse_marker_key(marker_key: str) -> RecordKey:
    kind, _, key = marker_key.partition("\n")
    return kind, key


def report_damaged_record(record: Record, error: Exception) -> None:
    """Remember that `record` cannot be decoded, and log that once for each of its revisions."""
    if _damaged_revisions.get((record.kind, record.key)) != record.revision:
        _damaged_revisions[record.kind, record.key] = record.revision
        log.error("record %r of kind %r is damaged (%r); run `roadice check`", record.key, record.kind, error)


def get_reported_revisions() -> dict[RecordKey, int]:
    """Return the revision at which each record was reported in this process. It may have been rewritten since."""
    return dict(_damaged_revisions)
