"""The file formats of a report."""

from enum import StrEnum

from roadice.models.reporting.report import Report
from roadice.models.reporting.wording import ReportLanguage


class ReportFormat(StrEnum):
    """The values are the file extensions."""

    HTML = "html"
    XLSX = "xlsx"


def render_report(report: Report, file_format: ReportFormat, language: ReportLanguage) -> bytes:
    """Render a report as a file.

    Parameters
    ----------
    report : Report
    file_format : ReportFormat
    language : ReportLanguage

    Returns
    -------
    bytes
    """
    # Imported here, so that a gateway that renders no file does not load Jinja and openpyxl.
    if file_format is ReportFormat.HTML:
        from roadice.models.reporting.printable import render_html

        return render_html(report, language)
    from roadice.models.reporting.workbook import render_workbook

    return render_workbook(report, language)
