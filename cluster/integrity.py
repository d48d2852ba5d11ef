"""Detecting damaged records."""

import importlib
import pkgutil
from collections.abc import Callable
from compression import zstd
from functools import cache

from roadice.cluster import tables
from roadice.cluster.store.damage import DAMAGE_MARKER_KIND, LOST_VALUE
from roadice.cluster.store.interface import Record
from roadice.cluster.store.migrations import migrate_record
from roadice.cluster.store.partitions import MANIFEST_KIND_PREFIX, decode_manifest, get_base_kind
from roadice.cluster.store.table import Table, create_json_table
from roadice.cluster.tables.baselines import BASELINE_MODELS
from roadice.cluster.tables.forecasts import FORECASTS
from roadice.cluster.tables.imports.records import get_import_table
from roadice.cluster.tables.model_registry import MODELS
from roadice.cluster.tables.reading_store.days import READINGS_KIND_PREFIX, decode_record, get_damage_key
from roadice.cluster.tables.reading_store.shards import verify_range_record
from roadice.cluster.tables.reading_store.versions import verify_checksum
from roadice.cluster.tables.readings import READING_RANGES

DAMAGE_MARKERS = create_json_table(DAMAGE_MARKER_KIND, int)


def describe_day(damage_key: str) -> str:
    """Return the name of a day of readings, given its `get_damage_key`."""
    date, _, station_id = damage_key.partition("/")
    return f"the readings of station {station_id} for {date}"


def describe_damage(record: Record, format_version: int) -> str | None:
    """Return the name of `record` if it fails its checksum or cannot be decoded, and otherwise None.

    Models are not checked, since one that this release cannot load need not be damaged.
    """
    if record.value is None:
        return None
    if record.kind.startswith(READINGS_KIND_PREFIX):
        return describe_day(get_damage_key(record)) if decode_record(record) is None else None
    description = f"record {record.key!r} of kind {record.kind!r}"
    if record.value == LOST_VALUE and not record.kind.startswith("quarantined_"):
        return description
    try:
        if record.kind == READING_RANGES.kind:
            verify_range_record(record)
        elif decode := _discover_decoders().get(get_base_kind(record.kind)):
            decode(migrate_record(record, format_version).value or b"")
    except Exception:  # arbitrary bytes can make a decoder raise anything
        return description
    return None


@cache
def _discover_decoders() -> dict[str, Callable[[bytes], object]]:
    """Return the decoder of every table, by base kind."""
    modules = (importlib.import_module(m.name) for m in pkgutil.walk_packages(tables.__path__, f"{tables.__name__}."))
    values = (value for module in modules for value in vars(module).values())
    decoders = {
        table.kind: table.decode
        for table in values
        if isinstance(table, Table) and table.kind not in (MODELS.kind, BASELINE_MODELS.kind)
    }
    return decoders | {
        "record": FORECASTS.decode,
        "evidence": FORECASTS.decode,
        "import": get_import_table(0).decode,
        "served": zstd.decompress,
        "served_index": zstd.decompress,
        "tail": verify_checksum,
        get_base_kind(MANIFEST_KIND_PREFIX): decode_manifest,
    }
