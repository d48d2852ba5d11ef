"""The client's calls for the journal, look back and reports."""

from collections.abc import Iterable, Iterator
from datetime import date, datetime

from roadice.client.connection import ClientConnection, to_timestamp
from roadice.protos import record_pb2 as pb
from roadice.protos.record_pb2_grpc import RecordStub


class RecordClient(ClientConnection):
    """The methods of `Client` for the journal, look back and reports."""

    def iterate_journal(
        self,
        start: datetime | None = None,
        end: datetime | None = None,
        *,
        road: str = "",
        station_id: str = "",
        event_types: Iterable[str] = (),
    ) -> Iterator[pb.JournalEntry]:
        """Yield the entries from `start` to `end` inclusive, newest first; by default those of the last 24 hours.

        `road` is a road's name, or a part of one. Pages are fetched as the iterator advances.
        """
        request = pb.ListJournalRequest(
            start=to_timestamp(start), end=to_timestamp(end), road=road, station_id=station_id, event_types=event_types
        )
        while True:
            page = self._call_rpc(RecordStub(self._channel).ListJournal, request)
            yield from reversed(page.entries)
            if not page.next_before_id:
                return
            request.before_id, request.end.seconds = page.next_before_id, page.end.seconds

    def look_back(self, station_id: str, at: datetime) -> pb.PastForecast:
        """Return the forecast, level and station details that were served at `at`, with the settings of that time."""
        request = pb.LookBackRequest(station_id=station_id, at=to_timestamp(at))
        return self._call_rpc(RecordStub(self._channel).LookBack, request)

    def get_report(self, first_date: date, last_date: date) -> pb.Report:
        """Return the figures of a period. Both dates are included, and are in the network's time zone."""
        return self._call_rpc(RecordStub(self._channel).GetReport, _build_report_request(first_date, last_date))

    def export_report(
        self, first_date: date, last_date: date, file_format: str = "html", language: str = "en"
    ) -> bytes:
        """Return the report of a period as a file: "html" or "xlsx", in "en" or "zh"."""
        period = _build_report_request(first_date, last_date)
        request = pb.ExportReportRequest(period=period, format=file_format, language=language)
        return self._call_rpc(RecordStub(self._channel).ExportReport, request).data


def _build_report_request(first_date: date, last_date: date) -> pb.ReportRequest:
    return pb.ReportRequest(from_date=first_date.isoformat(), to_date=last_date.isoformat())
