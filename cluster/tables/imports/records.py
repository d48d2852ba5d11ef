"""One record for each import of files and for each batch of a feed, numbered in order of arrival."""

import time
from collections.abc import Iterable, Sequence
from enum import StrEnum
from itertools import batched

import msgspec

from roadice.cluster.store.interface import Store, Transaction
from roadice.cluster.store.table import Table, create_json_table
from roadice.errors import InvalidError, NotFoundError
from roadice.models.domain.arrays import HOUR, MINUTE

IDS_PER_KIND = 10_000  # an export loads one kind at a time
MAX_LISTED_STATION_COUNT = 20
MAX_DESCRIPTION_CHARS = 200
# Past this many batches in a clock hour, a source's batches share one record for each minute.
MAX_HOURLY_RECORD_COUNT = 120
MAX_PAGE_SIZE = 1000
MAX_SCANNED_RECORD_COUNT = 20_000  # for one page of a filtered list
_COUNTER_KEY = "last"


class SourceKind(StrEnum):
    """How readings arrived. The values are stored and public."""

    FILES = "files"  # `roadice import`
    WATCH = "watch"
    POLL = "poll"
    API = "api"  # the Ingest call


class ImportState(StrEnum):
    """The values are stored and public."""

    INCOMPLETE = "incomplete"  # in progress, or interrupted
    COMPLETE = "complete"
    UNDOING = "undoing"
    UNDONE = "undone"


class ImportSource(msgspec.Struct, frozen=True, array_like=True):
    """Where readings came from. The fields are stored by position, so only append fields."""

    kind: SourceKind
    name: str = ""  # of the feed
    description: str = ""  # the names of the files
    user: str | None = None


class ImportRecord(msgspec.Struct, array_like=True):
    """What an import wrote. The fields are stored by position, so only append fields."""

    id: int
    source: ImportSource
    state: ImportState
    started_at: int  # by the fleet's clock
    received_at: int  # by the wall clock
    batch_count: int = 0
    reading_count: int = 0
    changed_value_count: int | None = None  # None if the readings were not compared with the stored ones
    first_timestamp: int | None = None
    last_timestamp: int | None = None
    day_ranges: tuple[tuple[int, int], ...] = ()  # the UTC days with readings, as inclusive ranges
    station_ids: tuple[str, ...] | None = ()  # None if there are more than MAX_LISTED_STATION_COUNT
    undone_at: int | None = None
    undone_by: str | None = None

    def list_days(self) -> list[int]:
        return [day for first_day, last_day in self.day_ranges for day in range(first_day, last_day + 1)]

    def add_days(self, days: Iterable[int]) -> None:
        all_days = {*self.list_days(), *days}
        first_days = sorted(day for day in all_days if day - 1 not in all_days)
        last_days = sorted(day for day in all_days if day + 1 not in all_days)
        self.day_ranges = tuple(zip(first_days, last_days, strict=True))

    def add_station_ids(self, station_ids: Iterable[str]) -> None:
        if self.station_ids is not None:
            all_ids = {*self.station_ids, *station_ids}
            self.station_ids = tuple(sorted(all_ids)) if len(all_ids) <= MAX_LISTED_STATION_COUNT else None


class _Counter(msgspec.Struct):
    last_id: int = msgspec.field(default=0, name="last_id")
    hour: int = msgspec.field(default=0, name="hour")
    # For each source that has sent a batch in `hour`: the number of its records, and the id of the last.
    sources: dict[str, tuple[int, int]] = msgspec.field(default_factory=dict, name="sources")


IMPORT_COUNTER_KIND = "import_counter"
_COUNTER = Table(IMPORT_COUNTER_KIND, msgspec.json.encode, msgspec.json.Decoder(_Counter).decode, is_counter=True)
_RECORD_DECODER = msgspec.msgpack.Decoder(ImportRecord)
FILE_IMPORT_IDS = create_json_table("file_import", int)  # an index, since the batches of feeds far outnumber these
PENDING_UNDO_IDS = create_json_table("pending_undo", int)


def get_import_table(import_id: int) -> Table[ImportRecord]:
    """Return the table that holds `import_id`, with the id as the key."""
    return Table(f"import/{import_id // IDS_PER_KIND}", msgspec.msgpack.encode, _RECORD_DECODER.decode)


def get_import(store: Store, import_id: int, transaction: Transaction | None = None) -> ImportRecord:
    """Return an import, or raise NotFoundError. `transaction` then commits only if it is unchanged."""
    record = get_import_table(import_id).get(store, str(import_id), transaction)
    if record is None:
        raise NotFoundError(f"there is no import {import_id}; `roadice imports list` shows the ids")
    return record


def put_import(transaction: Transaction, record: ImportRecord) -> None:
    get_import_table(record.id).put(transaction, str(record.id), record)


def get_next_import_id(store: Store) -> int:
    """Return the id that the next new record will have."""
    return (_COUNTER.get(store, _COUNTER_KEY) or _Counter()).last_id + 1


def create_import(store: Store, transaction: Transaction, source: ImportSource, now: int) -> ImportRecord:
    """Return the record for new input from `source`, which the caller must put. See MAX_HOURLY_RECORD_COUNT."""
    counter = _COUNTER.get(store, _COUNTER_KEY, transaction) or _Counter()
    if counter.hour != now // HOUR:
        counter = _Counter(counter.last_id, now // HOUR)
    source = msgspec.structs.replace(source, description=_shorten_text(source.description))
    state = ImportState.COMPLETE
    if source.kind is SourceKind.FILES:
        state = ImportState.INCOMPLETE
        FILE_IMPORT_IDS.put(transaction, str(counter.last_id + 1), counter.last_id + 1)
    else:
        source_key = f"{source.kind}/{source.name}/{source.user or ''}"
        record_count, last_id = counter.sources.get(source_key, (0, 0))
        if record_count >= MAX_HOURLY_RECORD_COUNT:
            last = get_import(store, last_id, transaction)
            if last.state is ImportState.COMPLETE and last.started_at // MINUTE == now // MINUTE:
                return last
        counter.sources[source_key] = record_count + 1, counter.last_id + 1
    counter.last_id += 1
    _COUNTER.put(transaction, _COUNTER_KEY, counter)
    return ImportRecord(counter.last_id, source, state, now, int(time.time()))


def list_imports(
    store: Store, limit: int, before_id: int | None = None, kind: SourceKind | None = None, name: str = ""
) -> tuple[list[ImportRecord], int | None]:
    """Return up to `limit` imports below `before_id`, newest first, and the `before_id` of the next page, if any.

    `kind` and the feed's `name` filter them. A page may be short although there is a next one.
    """
    if not 0 < limit <= MAX_PAGE_SIZE:
        raise InvalidError(f"limit={limit} must be from 1 to {MAX_PAGE_SIZE}")
    end_id = get_next_import_id(store)
    end_id = min(end_id, before_id or end_id)
    candidate_ids: Sequence[int] = range(end_id - 1, 0, -1)
    if kind is SourceKind.FILES:
        file_ids = FILE_IMPORT_IDS.get_all(store).values()
        candidate_ids = sorted((import_id for import_id in file_ids if import_id < end_id), reverse=True)
    records: list[ImportRecord] = []
    for import_ids in batched(candidate_ids[:MAX_SCANNED_RECORD_COUNT], max(limit + 1, 100), strict=False):
        stored = store.get([(get_import_table(import_id).kind, str(import_id)) for import_id in import_ids])
        decoded = (item for _, item in get_import_table(0).decode_records(stored))
        records += [item for item in decoded if kind in (None, item.source.kind) and name in ("", item.source.name)]
        if len(records) > limit:
            return records[:limit], records[limit - 1].id
    has_more = len(candidate_ids) > MAX_SCANNED_RECORD_COUNT
    return records, candidate_ids[MAX_SCANNED_RECORD_COUNT - 1] if has_more else None


def _shorten_text(text: str) -> str:
    text = text.encode(errors="backslashreplace").decode()  # a file's name need not be valid Unicode
    return text if len(text) <= MAX_DESCRIPTION_CHARS else text[: MAX_DESCRIPTION_CHARS - 3] + "..."


def encode_import_counter(last_id: int) -> bytes:
    """Return a replacement for a damaged counter."""
    return _COUNTER.encode(_Counter(last_id))
