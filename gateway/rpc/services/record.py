"""The Record service: the journal, look back and reports."""

from datetime import date
from enum import StrEnum

from roadice.errors import InvalidError
from roadice.gateway.application import Gateway
from roadice.gateway.record.journal_payloads import build_journal_entry_payload
from roadice.gateway.record.journal_query import JournalQuery, select_journal_entries
from roadice.gateway.record.look_back import load_past_risk
from roadice.gateway.record.report_service import ReportService
from roadice.gateway.rpc.converters.common import get_timestamp_field, timestamp_to_proto
from roadice.gateway.rpc.converters.record import journal_entry_to_proto, past_risk_to_proto, report_to_proto
from roadice.gateway.rpc.method_table import Access, MethodBinding
from roadice.models.reporting.files import ReportFormat, render_report
from roadice.models.reporting.report import Report
from roadice.models.reporting.wording import ReportLanguage
from roadice.protos import record_pb2 as pb

SERVICE = pb.DESCRIPTOR.services_by_name["Record"]
DEFAULT_PAGE_SIZE, MAX_PAGE_SIZE = 200, 1000


class RecordHandlers:
    """All block on the store."""

    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway

    def list_journal(self, request: pb.ListJournalRequest) -> pb.ListJournalResponse:
        gateway, page_size = self._gateway, request.limit or DEFAULT_PAGE_SIZE
        if page_size > MAX_PAGE_SIZE:
            raise InvalidError(f"limit={page_size} must be at most {MAX_PAGE_SIZE}")
        end = get_timestamp_field(request, "end")
        query = JournalQuery(
            start=get_timestamp_field(request, "start"),
            end=gateway.cache.get_current_time() if end is None else end,
            road=request.road,
            station_id=request.station_id,
            event_types=frozenset(request.event_types),
            before_id=request.before_id,
            limit=page_size + 1,
        )
        entries = select_journal_entries(gateway.store, gateway.cache, query)
        page = entries[-page_size:]
        return pb.ListJournalResponse(
            entries=(journal_entry_to_proto(build_journal_entry_payload(entry, gateway.settings)) for entry in page),
            next_before_id=page[0].id if len(entries) > page_size else "",
            end=timestamp_to_proto(query.end),
        )

    def look_back(self, request: pb.LookBackRequest) -> pb.PastForecast:
        gateway, timestamp = self._gateway, get_timestamp_field(request, "at")
        if timestamp is None or timestamp < 0:
            raise InvalidError("at is required, and must be after 1970")
        now = gateway.cache.get_current_time()
        past = load_past_risk(gateway.store, gateway.settings, request.station_id, timestamp, now)
        return past_risk_to_proto(past, timestamp)

    def get_report(self, request: pb.ReportRequest) -> pb.Report:
        return report_to_proto(self._get_report(request))

    def export_report(self, request: pb.ExportReportRequest) -> pb.ReportFile:
        file_format = _parse_choice("format", request.format, ReportFormat.HTML)
        language = _parse_choice("language", request.language, ReportLanguage.EN)
        return pb.ReportFile(data=render_report(self._get_report(request.period), file_format, language))

    def _get_report(self, request: pb.ReportRequest) -> Report:
        dates = _parse_date("from_date", request.from_date), _parse_date("to_date", request.to_date)
        return self._gateway.get_component(ReportService).get_report(*dates)


def _parse_date(field_name: str, text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise InvalidError(f"{field_name}={text[:40]!r} is not a date such as 2026-01-15") from None


def _parse_choice[T: StrEnum](field_name: str, text: str, default: T) -> T:
    choices = type(default)
    if text and text.lower() not in choices:
        raise InvalidError(f"{field_name}={text[:40]!r} must be {' or '.join(choices)}")
    return choices(text.lower() or default)


def build_method_table(gateway: Gateway) -> dict[str, MethodBinding]:
    """Return the binding of each method, by its name in record.proto."""
    handlers = RecordHandlers(gateway)
    return {
        "ListJournal": MethodBinding(handlers.list_journal, Access.READ),
        "LookBack": MethodBinding(handlers.look_back, Access.READ),
        "GetReport": MethodBinding(handlers.get_report, Access.READ),
        "ExportReport": MethodBinding(handlers.export_report, Access.READ),
    }
