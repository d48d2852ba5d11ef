"""The read position in each file of each watched directory, so that a restart does not store old rows again."""

import msgspec

from roadice.cluster.store.table import create_json_table


class FileCheckpointRecord(msgspec.Struct, frozen=True, omit_defaults=True):
    """The version of a file that was stored, and the last line that was read from it."""

    modified_ns: int = msgspec.field(name="modified_ns")
    size_bytes: int = msgspec.field(name="size")
    digest: str = msgspec.field(name="digest")
    last_line: int = msgspec.field(name="last_line")
    missing_since: int | None = msgspec.field(default=None, name="missing_since")


# The key is the directory's absolute path, and each value maps a relative file path to its checkpoint.
FEED_CHECKPOINTS = create_json_table("watched", dict[str, FileCheckpointRecord])
