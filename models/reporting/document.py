"""A report in words, tables and charts, which the HTML file, the workbook and the console all display."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from roadice.models.reporting.report import Report, ReportFigures
from roadice.models.reporting.wording import CellValue, ReportLanguage, ReportWording, ValueFormat

MAX_CHART_ROWS = 12
POOR_AVAILABILITY = 0.9  # the summary counts the stations below this (a convention)
FIGURE_FORMATS = {
    "onset_count": ValueFormat.COUNT,
    "hit_count": ValueFormat.COUNT,
    "miss_count": ValueFormat.COUNT,
    "late_count": ValueFormat.COUNT,
    "hit_rate": ValueFormat.PERCENT,
    "median_warning_min": ValueFormat.MINUTES,
    "time_under_alert": ValueFormat.PERCENT,
    "ice_alert_count": ValueFormat.COUNT,
    "blind_alert_count": ValueFormat.COUNT,
    "alert_night_count": ValueFormat.COUNT,
    "slippery_night_count": ValueFormat.COUNT,
    "salted_night_count": ValueFormat.COUNT,
    "false_night_count": ValueFormat.COUNT,
    "unverified_night_count": ValueFormat.COUNT,
    "acknowledgement_count": ValueFormat.COUNT,
    "median_acknowledgement_min": ValueFormat.MINUTES,
    "unacknowledged_count": ValueFormat.COUNT,
    "run_count": ValueFormat.COUNT,
    "unweighed_run_count": ValueFormat.COUNT,
    "tonnes": ValueFormat.DECIMAL,
    "availability": ValueFormat.PERCENT,
}
# A page has no room for these, so only the workbook has them by group.
_DETAIL_FIGURES = frozenset(
    {"late_count", "blind_alert_count", "slippery_night_count", "salted_night_count", "unverified_night_count"}
    | {"acknowledgement_count", "unweighed_run_count"}
)
_HEADLINE_FIGURES = (
    *("onset_count", "hit_rate", "median_warning_min", "false_night_count"),
    *("median_acknowledgement_min", "run_count", "tonnes", "availability"),
)
_DEFINED_TERMS = (
    "onset",
    "hit",
    "warning",
    "time_under_alert",
    "night",
    "false_night",
    "acknowledgement",
    "run",
    "availability",
    "depot",
)


@dataclass(frozen=True)
class LabelledText:
    """A headline figure, or a term with its definition."""

    label: str
    text: str


@dataclass(frozen=True)
class ReportColumn:
    """A table's column."""

    label: str
    format: ValueFormat


@dataclass(frozen=True)
class ReportRow:
    """A table's row: each cell's value, and the same as text."""

    values: tuple[CellValue, ...]
    texts: tuple[str, ...]


@dataclass(frozen=True)
class ReportTable:
    """A table, whose `key` is months, depots, roads or stations."""

    key: str
    title: str
    columns: tuple[ReportColumn, ...]
    rows: tuple[ReportRow, ...]
    total: ReportRow | None


@dataclass(frozen=True)
class BarSeries:
    """A part of each bar. `tone` selects its colour: good, caution, bad, accent or neutral."""

    label: str
    tone: str


@dataclass(frozen=True)
class StackedBar:
    """A bar with one value for each series, and their sum as text."""

    label: str
    values: tuple[float, ...]
    text: str


@dataclass(frozen=True)
class BarChart:
    """Horizontal stacked bars, on an axis from 0 to `maximum`."""

    title: str
    series: tuple[BarSeries, ...]
    bars: tuple[StackedBar, ...]
    maximum: float


@dataclass(frozen=True)
class ReportDocument:
    """Everything that a report displays, in one language. Every string is plain text."""

    language_tag: str
    title: str
    subtitle: str
    notices: tuple[str, ...]
    headline_figures: tuple[LabelledText, ...]
    summary: tuple[str, ...]
    charts: tuple[BarChart, ...]
    tables: tuple[ReportTable, ...]
    definitions_title: str
    definitions: tuple[LabelledText, ...]


def build_document(report: Report, language: ReportLanguage, *, all_figures: bool = False) -> ReportDocument:
    """Put a report into words.

    Parameters
    ----------
    report : Report
    language : ReportLanguage
    all_figures : bool
        Whether the tables have a column for every figure, rather than only those that fit a page.

    Returns
    -------
    ReportDocument
    """
    period, wording = report.period, ReportWording(language, report.period.zone)
    translate = wording.translate
    figure_names = [name for name in FIGURE_FORMATS if all_figures or name not in _DETAIL_FIGURES]
    has_depots = any(figures.name for figures in report.depots)
    groups = {
        "months": [(_format_month(wording, figures.name), figures) for figures in report.months],
        "depots": [(figures.name or translate("no_depot"), figures) for figures in report.depots],
        "roads": [(figures.name, figures) for figures in report.roads],
    }
    notices = [translate("notice.simulation")] if report.is_simulation else []
    if report.scored_from is not None:
        notices.append(translate("notice.scored_from", time=wording.format_time(report.scored_from)))
    if report.generated_at < period.month_edges[-1]:
        notices.append(translate("notice.unfinished"))
    return ReportDocument(
        language_tag=translate("language_tag"),
        title=translate("title"),
        subtitle=translate(
            "subtitle",
            first=wording.format_date(period.first_date),
            last=wording.format_date(period.last_date),
            zone=period.zone.key,
            time=wording.format_time(report.generated_at),
        ),
        notices=tuple(notices),
        headline_figures=tuple(
            LabelledText(translate(f"figure.{name}"), _format_figure(wording, report.total, name))
            for name in _HEADLINE_FIGURES
        ),
        summary=_write_summary(wording, report),
        charts=_build_charts(wording, groups["months"], groups["roads"]),
        tables=(
            *(_build_group_table(wording, key, rows, report.total, figure_names) for key, rows in groups.items()),
            _build_station_table(wording, report, has_depots=has_depots),
        ),
        definitions_title=translate("definitions"),
        definitions=tuple(
            LabelledText(translate(f"term.{term}"), translate(f"definition.{term}")) for term in _DEFINED_TERMS
        ),
    )


def _format_month(wording: ReportWording, month: str) -> str:
    return wording.format_date(date.fromisoformat(f"{month}-01"), "format.month")


def _format_figure(wording: ReportWording, figures: ReportFigures, name: str) -> str:
    return wording.format_value(getattr(figures, name), FIGURE_FORMATS[name])


def _write_summary(wording: ReportWording, report: Report) -> tuple[str, ...]:
    """Return a paragraph on each topic. A sentence whose count is 0 is replaced by its `.none` text, or omitted."""
    total = report.total
    texts = {name: _format_figure(wording, total, name) for name in FIGURE_FORMATS}

    def write_sentence(key: str, count: int, *, has_none_text: bool = False) -> str:
        if not count:
            return wording.translate(f"summary.{key}.none") if has_none_text else ""
        return wording.translate(f"summary.{key}", count=count, **texts)

    availabilities = [row.availability for row in report.stations if row.availability is not None]
    paragraphs = (
        [
            write_sentence("onsets", total.onset_count, has_none_text=True),
            write_sentence("warning", total.hit_count),
            write_sentence("late", total.late_count),
        ],
        [
            write_sentence("alerts", total.ice_alert_count, has_none_text=True),
            write_sentence("time_under_alert", total.alert_night_count if total.time_under_alert else 0),
            write_sentence("nights", total.alert_night_count),
            write_sentence("blind_alerts", total.blind_alert_count),
        ],
        [
            write_sentence("acknowledgements", total.acknowledgement_count),
            write_sentence("unacknowledged", total.unacknowledged_count),
        ],
        [
            write_sentence("runs", total.run_count, has_none_text=True),
            write_sentence("tonnes", total.run_count - total.unweighed_run_count),
            write_sentence("unweighed", total.unweighed_run_count),
        ],
        [
            write_sentence("availability", len(availabilities), has_none_text=True),
            write_sentence("poor_stations", sum(availability < POOR_AVAILABILITY for availability in availabilities)),
        ],
    )
    separator = wording.translate("sentence_separator")
    return tuple(separator.join(filter(None, sentences)) for sentences in paragraphs if any(sentences))


def _build_charts(
    wording: ReportWording, months: Sequence[tuple[str, ReportFigures]], roads: Sequence[tuple[str, ReportFigures]]
) -> tuple[BarChart, ...]:
    """Return the charts that have something to show."""

    def build_chart(key: str, tones: dict[str, str], rows: Sequence[tuple[str, tuple[float, ...]]]) -> BarChart:
        value_format = ValueFormat.DECIMAL if "tonnes" in tones else ValueFormat.COUNT
        return BarChart(
            title=wording.translate(f"chart.{key}"),
            series=tuple(BarSeries(wording.translate(f"series.{name}"), tone) for name, tone in tones.items()),
            bars=tuple(
                StackedBar(label, values, wording.format_value(sum(values), value_format)) for label, values in rows
            ),
            maximum=max((sum(values) for _, values in rows), default=0),
        )

    def split_onsets(figures: ReportFigures) -> tuple[float, ...]:
        return figures.hit_count, figures.late_count, figures.miss_count - figures.late_count

    def split_nights(row: ReportFigures) -> tuple[float, ...]:
        return row.slippery_night_count, row.salted_night_count, row.false_night_count, row.unverified_night_count

    onset_tones = {"hit": "good", "late": "caution", "unwarned": "bad"}
    night_tones = {"slippery": "good", "salted": "accent", "false": "bad", "unverified": "neutral"}
    iciest_roads = sorted((row for row in roads if row[1].onset_count), key=lambda row: -row[1].onset_count)
    charts = (
        build_chart("onsets", onset_tones, [(label, split_onsets(figures)) for label, figures in months]),
        build_chart("nights", night_tones, [(label, split_nights(figures)) for label, figures in months]),
        build_chart("roads", onset_tones, [(label, split_onsets(row)) for label, row in iciest_roads[:MAX_CHART_ROWS]]),
        build_chart("tonnes", {"tonnes": "accent"}, [(label, (figures.tonnes or 0,)) for label, figures in months]),
    )
    return tuple(chart for chart in charts if chart.maximum)


def _build_row(wording: ReportWording, columns: Sequence[ReportColumn], values: Sequence[CellValue]) -> ReportRow:
    texts = (wording.format_value(value, column.format) for value, column in zip(values, columns, strict=True))
    return ReportRow(tuple(values), tuple(texts))


def _build_group_table(
    wording: ReportWording,
    key: str,
    rows: Sequence[tuple[str, ReportFigures]],
    total: ReportFigures,
    figure_names: Sequence[str],
) -> ReportTable:
    columns = (
        ReportColumn(wording.translate(f"column.{key}"), ValueFormat.TEXT),
        *(ReportColumn(wording.translate(f"figure.{name}"), FIGURE_FORMATS[name]) for name in figure_names),
    )
    *group_rows, total_row = (
        _build_row(wording, columns, [label, *(getattr(figures, name) for name in figure_names)])
        for label, figures in (*rows, (wording.translate("total"), total))
    )
    return ReportTable(key, wording.translate(f"table.{key}"), columns, tuple(group_rows), total_row)


def _build_station_table(wording: ReportWording, report: Report, *, has_depots: bool) -> ReportTable:
    text_keys = ("stations", "station_id", "roads", *(["depots"] if has_depots else []))
    figure_names = ("onset_count", "hit_count", "miss_count", "availability")
    months = report.period.months if len(report.period.months) > 1 else []
    columns = (
        *(ReportColumn(wording.translate(f"column.{key}"), ValueFormat.TEXT) for key in text_keys),
        ReportColumn(wording.translate("column.kilometre"), ValueFormat.DECIMAL),
        *(ReportColumn(wording.translate(f"figure.{name}"), FIGURE_FORMATS[name]) for name in figure_names),
        *(ReportColumn(_format_month(wording, month), ValueFormat.PERCENT) for month in months),
    )
    rows = []
    for row in report.stations:
        station, hit_count = row.station, row.hit_count
        texts = (station.name or station.id, station.id, station.road, row.depot)[: len(text_keys)]
        figures = (len(row.onsets), hit_count, len(row.onsets) - hit_count, row.availability)
        values = (*texts, station.kilometre, *figures, *row.monthly_availability[: len(months)])
        rows.append(_build_row(wording, columns, values))
    return ReportTable("stations", wording.translate("table.stations"), columns, tuple(rows), None)
