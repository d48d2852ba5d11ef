"""Which records can move to the archive, how they are grouped into files, and the manifest of each file.

A partition is a group of records that one file holds. It is named by the record key of its manifest.
"""

from datetime import date
from functools import lru_cache

import msgspec

from roadice.cluster.store.interface import RecordKey
from roadice.cluster.store.table import Table

MANIFEST_KIND_PREFIX = "archived/"
LOCATION_KEY = "location"
HOURS_PER_WEEK = 7 * 24
# By the part of a kind before its first slash. These kinds have one partition for each range of keys.
KEY_PARTITIONED_KINDS = frozenset({"readings", "record", "weather_values", "model", "plan_revision"})
# These kinds end in a day or an hour, which is the partition of all their records.
TIME_PARTITIONED_KINDS = frozenset({"served", "served_index", "journal", "evidence"})
ARCHIVABLE_KINDS = KEY_PARTITIONED_KINDS | TIME_PARTITIONED_KINDS
_EPOCH_ORDINAL = date(1970, 1, 1).toordinal()
_DAY_S = 86_400


class ArchiveLocation(msgspec.Struct, frozen=True):
    """Where a store's archive is. It contains no credentials."""

    url: str = msgspec.field(name="url")  # an absolute path, or s3://BUCKET/PREFIX
    directory: str = msgspec.field(name="directory")  # below `url`; random, so that two stores never share files


class Manifest(msgspec.Struct, frozen=True):
    """The file that holds a partition. A file is never changed: a later change to the partition makes a new one."""

    path: str = msgspec.field(name="path")  # relative to the archive's directory
    sha256: str = msgspec.field(name="sha256")
    byte_count: int = msgspec.field(name="bytes")
    record_count: int = msgspec.field(name="records")
    max_revision: int = msgspec.field(name="revision")  # of the writes and deletions that the file reflects
    format_version: int = msgspec.field(name="format")  # of the store when the file was written
    kinds: tuple[str, ...] = msgspec.field(name="kinds")


ARCHIVE_LOCATION = Table("archive", msgspec.json.encode, msgspec.json.Decoder(ArchiveLocation).decode)
decode_manifest = msgspec.json.Decoder(Manifest).decode


def get_base_kind(kind: str) -> str:
    """Return `readings` for `readings/STATION`."""
    return kind.partition("/")[0]


def find_partition(kind: str, key: str) -> RecordKey | None:
    """Return the partition of a record, or None if such a record is never archived."""
    base_kind = get_base_kind(kind)
    if base_kind not in ARCHIVABLE_KINDS:
        return None
    if base_kind in TIME_PARTITIONED_KINDS:
        return MANIFEST_KIND_PREFIX + base_kind, kind.rpartition("/")[2]
    prefix = key.partition("/")[0]
    if base_kind in ("model", "plan_revision"):
        return MANIFEST_KIND_PREFIX + kind, prefix
    if not prefix.isdecimal():
        return None
    if base_kind == "readings":
        return MANIFEST_KIND_PREFIX + kind, _format_month(int(prefix))
    return MANIFEST_KIND_PREFIX + kind, str(int(prefix) // (HOURS_PER_WEEK if base_kind == "record" else _DAY_S))


@lru_cache(maxsize=4096)
def _format_month(day: int) -> str:
    return date.fromordinal(_EPOCH_ORDINAL + day).isoformat()[:7]
