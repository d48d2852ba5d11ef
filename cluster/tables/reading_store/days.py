"""The record of each station's UTC day. A damaged one is logged, marked and skipped."""

import logging
import time
from contextlib import suppress

from roadice.cluster.store.interface import ConflictError, Record, Store, Transaction
from roadice.cluster.store.table import Table
from roadice.cluster.tables.reading_codec import from_rows
from roadice.cluster.tables.reading_store.versions import ReadingVersions, assemble_blocks, decode_day, decompress_day
from roadice.errors import UnavailableError
from roadice.models.domain.arrays import DAY

log = logging.getLogger(__name__)

READINGS_KIND_PREFIX = "readings/"
STATION_TAIL_KEY = "tail"  # in stores of formats 1 and 2: rows that are newer than the station's days
BACKFILL_KIND = "backfill"  # a marker for each changed day that precedes a station's latest two days
# A marker, by `get_damage_key`, from the detection of a damaged day until that day is sent again.
DAMAGED_DAYS: Table[bytes] = Table("damaged_day", bytes, bytes)
QUARANTINED_DAYS: Table[bytes] = Table("quarantined_day", bytes, bytes)  # the bytes of a damaged day that was replaced


def get_readings_kind(station_id: str) -> str:
    return READINGS_KIND_PREFIX + station_id


def get_damage_key(record: Record) -> str:
    """Return `DATE/STATION` for the record of a day."""
    day = int(record.key) if record.key != STATION_TAIL_KEY else None
    date = STATION_TAIL_KEY if day is None else time.strftime("%Y-%m-%d", time.gmtime(day * DAY))
    return f"{date}/{record.kind.removeprefix(READINGS_KIND_PREFIX)}"


def decode_record(record: Record) -> ReadingVersions | None:
    """Return the versions in an existing record of a day or of a station's tail, or None if it is damaged."""
    assert record.value is not None
    try:
        if record.key == STATION_TAIL_KEY:
            return ReadingVersions.from_readings(from_rows(record.value))
        return decode_day(record.value, int(record.key))
    except ValueError as error:
        _log_damage(record, error)
        return None


def decode_records(store: Store, records: list[Record], *, by_column: bool = False) -> list[ReadingVersions]:
    """Return the rows of one station's intact `records` in order of arrival. Mark the damaged ones in DAMAGED_DAYS."""
    blocks, tails = [], []
    for record in records:
        if not record.value:
            continue
        try:
            if record.key == STATION_TAIL_KEY:
                tails.append(ReadingVersions.from_readings(from_rows(record.value)))
            else:
                blocks += decompress_day(record.value, int(record.key))
        except ValueError as error:
            _log_damage(record, error)
            _mark_damaged(store, record)
    return [assemble_blocks(blocks, by_column=by_column), *tails] if blocks else tails


def _log_damage(record: Record, error: ValueError) -> None:
    date, _, station_id = get_damage_key(record).partition("/")
    log.error(
        "the readings of station %s for %s (UTC) are damaged and are skipped (%s); send them again to repair them",
        *(station_id, date, error),
    )


def _mark_damaged(store: Store, record: Record) -> None:
    with suppress(ConflictError, UnavailableError):  # a read must succeed on a full store too
        if DAMAGED_DAYS.get(store, get_damage_key(record)) is None:
            transaction = Transaction()
            transaction.expect_unchanged(record)
            DAMAGED_DAYS.put(transaction, get_damage_key(record), b"")
            store.commit(transaction)
