"""The routes for imports, their undo, and the state of the feeds."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, ConfigDict, Field

from roadice.cluster.tables.imports.records import MAX_PAGE_SIZE, ImportRecord, ImportState, SourceKind, list_imports
from roadice.gateway.identity import get_current_user
from roadice.gateway.imports.feeds import FeedMonitor, MonitoredFeed
from roadice.gateway.imports.undo import undo_import
from roadice.gateway.notifications.payloads import to_datetime
from roadice.gateway.web.dependencies import GatewayDependency
from roadice.gateway.web.responses import create_json_response

router = APIRouter(tags=["imports"])


class UndoImportRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    id: int = Field(ge=1, lt=2**31)


@dataclass(frozen=True)
class ImportPayload:
    """`changed_value_count` is null for an Ingest call, and `station_ids` if there are more than 20."""

    id: int
    state: ImportState
    kind: SourceKind
    feed: str
    description: str
    user: str | None
    started_at: datetime | None
    batch_count: int
    reading_count: int
    changed_value_count: int | None
    first_reading_at: datetime | None
    last_reading_at: datetime | None
    station_ids: tuple[str, ...] | None
    undone_at: datetime | None
    undone_by: str | None


@dataclass(frozen=True)
class ImportPagePayload:
    """Pass `next_before` as `before` for the next page. It is null on the last one."""

    imports: list[ImportPayload]
    next_before: int | None


@dataclass(frozen=True)
class RefusedFilePayload:
    path: str
    reason: str
    refused_at: datetime | None
    retry_at: datetime | None


@dataclass(frozen=True)
class ReadingFeedPayload:
    """`stopped` means that no gateway polls it. `refused_files` has the latest 50."""

    name: str
    kind: SourceKind
    stopped: bool
    newest_reading_at: datetime | None
    error: str
    problems: tuple[str, ...]
    refused_file_count: int
    refused_files: list[RefusedFilePayload]


@dataclass(frozen=True)
class DamagedDayPayload:
    """A stored UTC day that is skipped until it is imported again."""

    date: str
    station_id: str


@dataclass(frozen=True)
class FeedListPayload:
    feeds: list[ReadingFeedPayload]
    damaged_days: list[DamagedDayPayload]
    stale_after_min: int


@router.get("/imports", name="imports", response_model=ImportPagePayload)
def list_import_records(
    gateway: GatewayDependency,
    limit: Annotated[int, Query(ge=1, le=MAX_PAGE_SIZE)] = 30,
    before: Annotated[int | None, Query(ge=1, description="Only imports with a lower id.")] = None,
    kind: SourceKind | None = None,
    feed: Annotated[str, Query(description="Only the batches of the feed with this name.")] = "",
) -> Response:
    """Return the imports of files and the batches of feeds, newest first."""
    records, next_before_id = list_imports(gateway.store, limit, before, kind, feed)
    return create_json_response(ImportPagePayload(list(map(_build_import_payload, records)), next_before_id))


@router.post("/imports/undo", name="undo_import", response_model=ImportPayload)
def undo_import_record(gateway: GatewayDependency, body: UndoImportRequest) -> Response:
    """Remove what an import wrote, as if it had never happened."""
    record = gateway.apply_write(undo_import, body.id, gateway.cache.get_current_time(), get_current_user())
    return create_json_response(_build_import_payload(record))


@router.get("/feeds", name="feeds", response_model=FeedListPayload)
def list_feeds(gateway: GatewayDependency) -> Response:
    """Return each watched directory and polled URL with its refused files, and the damaged stored days."""
    monitor = gateway.get_component(FeedMonitor)
    damaged_days = [DamagedDayPayload(*day) for day in monitor.list_damaged_days()]
    feeds = list(map(_build_feed_payload, monitor.list_feeds()))
    return create_json_response(FeedListPayload(feeds, damaged_days, gateway.settings.stale_after_min))


def _build_import_payload(record: ImportRecord) -> ImportPayload:
    return ImportPayload(
        id=record.id,
        state=record.state,
        kind=record.source.kind,
        feed=record.source.name,
        description=record.source.description,
        user=record.source.user,
        started_at=to_datetime(record.started_at),
        batch_count=record.batch_count,
        reading_count=record.reading_count,
        changed_value_count=record.changed_value_count,
        first_reading_at=to_datetime(record.first_timestamp),
        last_reading_at=to_datetime(record.last_timestamp),
        station_ids=record.station_ids,
        undone_at=to_datetime(record.undone_at),
        undone_by=record.undone_by,
    )


def _build_feed_payload(feed: MonitoredFeed) -> ReadingFeedPayload:
    status = feed.status
    refused_files = [
        RefusedFilePayload(file.path, file.reason, to_datetime(file.refused_at), to_datetime(file.retry_at))
        for file in status.refused_files
    ]
    return ReadingFeedPayload(
        name=status.name,
        kind=status.kind,
        stopped=feed.is_stopped,
        newest_reading_at=to_datetime(status.newest_reading_at),
        error=status.error,
        problems=status.problems,
        refused_file_count=status.refused_file_count,
        refused_files=refused_files,
    )
