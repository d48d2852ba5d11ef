"""The routes for the journal."""

from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Response

from roadice.gateway.application import Gateway
from roadice.gateway.record.journal_payloads import JournalEntryPayload, build_journal_entry_payload
from roadice.gateway.record.journal_query import JournalQuery, select_journal_entries
from roadice.gateway.web.dependencies import DatetimeQuery, GatewayDependency, to_epoch_seconds
from roadice.gateway.web.responses import CsvResponse, create_csv_response, create_json_response

router = APIRouter(tags=["alerts"])

JOURNAL_CSV_COLUMNS = (
    *("at", "what", "road", "by", "alert_id", "kind", "stage", "station_ids", "likely_at", "salt_by"),
    *("threshold", "start", "quiet_until", "note", "spoiled_by", "detail", "rule"),
    *("user", "details", "previous", "location", "ice_seen_at", "run_id", "direction", "from_km", "to_km"),
    *("material", "rate_g_m2", "tonnes", "vehicle", "plan_id", "present_stage", "fallback"),
)


async def _parse_query(
    start: DatetimeQuery = None,
    end: DatetimeQuery = None,
    road: Annotated[str | None, Query(description="A road's name, or a part of one.")] = None,
    station: Annotated[str, Query(description="Only the entries that concern this station.")] = "",
    what: Annotated[list[str] | None, Query(description="Only this event type. May be repeated.")] = None,
) -> JournalQuery:
    return JournalQuery(
        start=to_epoch_seconds(start),
        end=to_epoch_seconds(end),
        road=road or "",
        station_id=station,
        event_types=frozenset(what or ()),
    )


RequestedQuery = Annotated[JournalQuery, Depends(_parse_query)]


@router.get("/journal", name="journal", response_model=list[JournalEntryPayload])
def list_journal_entries(
    gateway: GatewayDependency,
    query: RequestedQuery,
    limit: Annotated[int | None, Query(ge=1, description="Return only this many of the latest entries.")] = None,
    before: Annotated[str, Query(max_length=40, description="The id of the previous page's first entry.")] = "",
) -> Response:
    """Return the entries from `start` to `end` inclusive, oldest first; by default those of the last 24 hours."""
    return create_json_response(_load_payloads(gateway, replace(query, limit=limit, before_id=before)))


@router.get("/journal.csv", name="journal_as_csv", response_class=CsvResponse)
def export_journal_csv(gateway: GatewayDependency, query: RequestedQuery) -> Response:
    """Return the journal as CSV."""
    rows = map(_flatten_entry, _load_payloads(gateway, query))
    return create_csv_response("journal", JOURNAL_CSV_COLUMNS, rows, gateway.cache.zone)


def _load_payloads(gateway: Gateway, query: JournalQuery) -> list[JournalEntryPayload]:
    entries = select_journal_entries(gateway.store, gateway.cache, query)
    return [build_journal_entry_payload(entry, gateway.settings) for entry in entries]


def _flatten_entry(entry: JournalEntryPayload) -> dict[str, object]:
    row: dict[str, object] = {}
    if subject := entry.alert or entry.run:
        row = vars(subject) | {"alert_id" if entry.alert else "run_id": subject.id, "location": subject.location["en"]}
    return row | vars(entry)
