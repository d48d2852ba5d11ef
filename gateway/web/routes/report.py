"""The routes for reports."""

from datetime import date
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Response

from roadice.gateway.record.report_service import ReportService
from roadice.gateway.web.dependencies import GatewayDependency
from roadice.gateway.web.responses import create_json_response
from roadice.models.reporting.document import ReportDocument, build_document
from roadice.models.reporting.files import ReportFormat, render_report
from roadice.models.reporting.report import Report
from roadice.models.reporting.wording import ReportLanguage

router = APIRouter(tags=["reports"])

MEDIA_TYPES = {
    ReportFormat.HTML: "text/html",
    ReportFormat.XLSX: "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}


def _get_report(
    gateway: GatewayDependency,
    first_date: Annotated[date, Query(alias="from", description="The first day, in the network's time zone.")],
    last_date: Annotated[date, Query(alias="to", description="The last day, which is included.")],
) -> Report:
    return gateway.get_component(ReportService).get_report(first_date, last_date)


RequestedReport = Annotated[Report, Depends(_get_report)]


@router.get("/report", name="report", response_model=ReportDocument)
def get_report_document(report: RequestedReport, language: ReportLanguage = ReportLanguage.EN) -> Response:
    """Return a report's texts, charts and tables. Each cell has its value and its text."""
    return create_json_response(build_document(report, language))


@router.get("/report.{extension}", name="report_as_file", response_class=Response)
def export_report(
    report: RequestedReport, extension: ReportFormat, language: ReportLanguage = ReportLanguage.EN
) -> Response:
    """Return a report as a printable HTML file or an Excel workbook."""
    file_name = f"report-{report.period.first_date}-{report.period.last_date}.{extension}"
    headers = {"content-disposition": f'attachment; filename="{file_name}"'}
    return Response(render_report(report, extension, language), media_type=MEDIA_TYPES[extension], headers=headers)
