"""Builds a gateway's reports one at a time, and keeps the last for the downloads that follow its display."""

import threading
import time
from datetime import date
from typing import TYPE_CHECKING

from roadice.cluster.tables.journal import iterate_journal
from roadice.errors import LimitError
from roadice.gateway.record.report_builder import build_report
from roadice.models.reporting.period import ReportPeriod
from roadice.models.reporting.report import Report

if TYPE_CHECKING:
    from roadice.gateway.application import Gateway

MAX_PENDING_REPORTS = 3  # each occupies one of the threads that serve blocking calls
CACHE_LIFETIME_S = 120


class ReportService:
    """A gateway component. A report is reused until it is CACHE_LIFETIME_S old or the journal has a new entry."""

    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        self._slots, self._lock = threading.Semaphore(MAX_PENDING_REPORTS), threading.Lock()
        self._report: Report | None = None
        self._latest_entry_id = ""
        self._finished_at, self._finished_at_monotonic = 0, 0.0  # a simulated clock may run fast, or stand still

    def get_report(self, first_date: date, last_date: date) -> Report:
        """Return the report of two inclusive local dates. Raise LimitError if too many requests are waiting."""
        period = ReportPeriod(first_date, last_date, self._gateway.cache.zone)
        if not self._slots.acquire(blocking=False):
            raise LimitError(f"{MAX_PENDING_REPORTS} reports are being prepared; retry shortly", code="report_busy")
        try:
            with self._lock:
                return self._get_or_build_report(period)
        finally:
            self._slots.release()

    def _get_or_build_report(self, period: ReportPeriod) -> Report:
        gateway, report, now = self._gateway, self._report, self._gateway.cache.get_current_time()
        if (
            report
            and report.period == period
            and max(now - self._finished_at, time.monotonic() - self._finished_at_monotonic) < CACHE_LIFETIME_S
            and self._find_latest_entry_id(report.generated_at, now) == self._latest_entry_id
        ):
            return report
        latest_entry_id = self._find_latest_entry_id(now, now)
        report = build_report(gateway.store, period, now, is_simulation=gateway.settings.is_simulation)
        self._report, self._latest_entry_id = report, latest_entry_id
        self._finished_at, self._finished_at_monotonic = gateway.cache.get_current_time(), time.monotonic()
        return report

    def _find_latest_entry_id(self, start: int, end: int) -> str:
        return next((entry.id for entry in iterate_journal(self._gateway.store, start, end, newest_first=True)), "")
