"""A report as an Excel workbook: a summary, each table with every figure, and a list of the onsets."""

import io
from collections.abc import Iterable, Sequence
from datetime import datetime

from openpyxl import Workbook
from openpyxl.cell import Cell, WriteOnlyCell
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from openpyxl.styles import Alignment, Font
from openpyxl.utils import get_column_letter
from openpyxl.worksheet._write_only import WriteOnlyWorksheet

from roadice.models.domain.arrays import MINUTE
from roadice.models.reporting.document import ReportColumn, ReportDocument, build_document
from roadice.models.reporting.report import Report
from roadice.models.reporting.wording import CellValue, ReportLanguage, ReportWording, ValueFormat

_NUMBER_FORMATS = {
    ValueFormat.COUNT: "#,##0",
    ValueFormat.DECIMAL: "#,##0.0",
    ValueFormat.PERCENT: "0.0%",
    ValueFormat.MINUTES: "#,##0",
}
_TIME_FORMAT = "yyyy-mm-dd hh:mm"
_TEXT_WIDTH, _NUMBER_WIDTH, _PARAGRAPH_WIDTH = 22, 15, 120  # in characters
_BOLD, _WRAPPED = Font(bold=True), Alignment(wrap_text=True, vertical="top")
_NONCHARACTERS = dict.fromkeys([0xFFFE, 0xFFFF], " ")  # XML forbids them too, but openpyxl does not check


def render_workbook(report: Report, language: ReportLanguage) -> bytes:
    """Render a report as a workbook. Numbers are numbers, and no text is ever a formula.

    Parameters
    ----------
    report : Report
    language : ReportLanguage

    Returns
    -------
    bytes
        An xlsx file.
    """
    document, wording = build_document(report, language, all_figures=True), ReportWording(language, report.period.zone)
    workbook = Workbook(write_only=True)
    _write_summary(workbook.create_sheet(wording.translate("sheet.summary")), document)
    for table in document.tables:
        sheet = workbook.create_sheet(wording.translate(f"sheet.{table.key}"))
        _write_table(sheet, wording, table.columns, (row.values for row in table.rows))
        if table.total:
            sheet.append(_create_row(sheet, table.columns, table.total.values, _BOLD))
    _write_onsets(workbook.create_sheet(wording.translate("sheet.onsets")), wording, report)
    buffer = io.BytesIO()
    workbook.save(buffer)
    return buffer.getvalue()


def _set_column_width(sheet: WriteOnlyWorksheet, column_number: int, width: float) -> None:
    # A write-only sheet has `column_dimensions`, which openpyxl's stubs omit.
    sheet.column_dimensions[get_column_letter(column_number)].width = width  # type: ignore[attr-defined]


def _write_summary(sheet: WriteOnlyWorksheet, document: ReportDocument) -> None:
    _set_column_width(sheet, 1, _PARAGRAPH_WIDTH)
    lines: list[tuple[str, Font | None]] = [(document.title, _BOLD)]
    lines += [(text, None) for text in (document.subtitle, *document.notices, "", *document.summary, "")]
    lines.append((document.definitions_title, _BOLD))
    for definition in document.definitions:
        lines += [(definition.label, _BOLD), (definition.text, None)]
    for text, font in lines:
        cell = _create_cell(sheet, text, ValueFormat.TEXT, font)
        cell.alignment = _WRAPPED
        sheet.append([cell])


def _write_onsets(sheet: WriteOnlyWorksheet, wording: ReportWording, report: Report) -> None:
    text_keys = ("time", "stations", "station_id", "roads", "depots", "outcome")
    columns = [ReportColumn(wording.translate(f"column.{key}"), ValueFormat.TEXT) for key in text_keys]
    columns.append(ReportColumn(wording.translate("column.warning"), ValueFormat.MINUTES))
    outcomes = {key: wording.translate(f"series.{key}") for key in ("hit", "late", "unwarned")}
    onsets = sorted(
        ((onset, row) for row in report.stations for onset in row.onsets), key=lambda pair: pair[0].timestamp
    )
    rows = (
        (
            datetime.fromtimestamp(onset.timestamp, report.period.zone).replace(tzinfo=None),  # Excel has no zones
            *(row.station.name or row.station.id, row.station.id, row.station.road, row.depot),
            outcomes["hit" if onset.is_hit else "unwarned" if onset.warning_s is None else "late"],
            None if onset.warning_s is None else onset.warning_s // MINUTE,
        )
        for onset, row in onsets
    )
    _write_table(sheet, wording, columns, rows)


def _write_table(
    sheet: WriteOnlyWorksheet,
    wording: ReportWording,
    columns: Sequence[ReportColumn],
    rows: Iterable[Sequence[CellValue | datetime]],
) -> None:
    sheet.freeze_panes = "B2"
    headers = []
    for number, column in enumerate(columns, start=1):
        is_text, has_unit = column.format is ValueFormat.TEXT, column.format is ValueFormat.MINUTES
        _set_column_width(sheet, number, _TEXT_WIDTH if is_text else _NUMBER_WIDTH)
        label = wording.translate("column.in_minutes", label=column.label) if has_unit else column.label
        headers.append(_create_cell(sheet, label, ValueFormat.TEXT, _BOLD))
        headers[-1].alignment = _WRAPPED
    sheet.append(headers)
    for values in rows:
        sheet.append(_create_row(sheet, columns, values))


def _create_row(
    sheet: WriteOnlyWorksheet,
    columns: Sequence[ReportColumn],
    values: Sequence[CellValue | datetime],
    font: Font | None = None,
) -> list[Cell]:
    return [_create_cell(sheet, value, column.format, font) for value, column in zip(values, columns, strict=True)]


def _create_cell(
    sheet: WriteOnlyWorksheet, value: CellValue | datetime, value_format: ValueFormat, font: Font | None
) -> Cell:
    if isinstance(value, str):
        cell = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub(" ", value).translate(_NONCHARACTERS))
        cell.data_type = "s"  # openpyxl takes "=1+1" for a formula, and "#N/A" for an error
    else:
        cell = WriteOnlyCell(sheet, value)
        cell.number_format = _TIME_FORMAT if isinstance(value, datetime) else _NUMBER_FORMATS[value_format]
    if font:
        cell.font = font
    return cell
