"""Building blocks of self-contained HTML reports: charts as inline SVG, tables, sections and the page."""

import io
import math
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import matplotlib.style
import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from numpy.typing import ArrayLike

_TEMPLATES = Environment(
    loader=PackageLoader("roadice.models"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
)
_CHART_WIDTH_PT, _CHART_HEIGHT_PT, _POINTS_PER_INCH = 420, 300, 72
_TEXT_COLOUR = "#46535f"
_CHART_STYLE = {
    "svg.fonttype": "none",  # the browser renders the text, so every script that it has a font for is displayed
    "svg.hashsalt": "roadice",  # makes element ids, and so the whole report, reproducible
    "text.parse_math": False,  # a "$" in a label is literal
    "font.size": 11,
    "text.color": _TEXT_COLOUR,
    "axes.labelcolor": _TEXT_COLOUR,
    "axes.edgecolor": _TEXT_COLOUR,
    "xtick.color": _TEXT_COLOUR,
    "ytick.color": _TEXT_COLOUR,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.color": "#e2e7ec",
    # From the Okabe-Ito palette, which colour-blind readers can distinguish.
    "axes.prop_cycle": cycler(color=["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00"]),
}
_SERIES_STYLES: dict[str, dict[str, Any]] = {
    "line": {"linewidth": 2},
    "dashes": {"linestyle": "--", "color": "#7b8794"},
    "dots": {"linestyle": "none", "marker": "o", "markersize": 5, "markeredgewidth": 0, "alpha": 0.6},
}
_MAX_SHADE_OPACITY = 0.7


@dataclass(frozen=True)
class ChartSeries:
    """One curve or point cloud, with `x` and `y` of equal length. An empty name keeps it out of the legend."""

    name: str
    x: ArrayLike
    y: ArrayLike
    style: Literal["line", "dashes", "dots"] = "line"


class _TableCell(NamedTuple):
    text: str
    shade_opacity: float = 0


def render_chart(title: str, x_label: str, y_label: str, series: Sequence[ChartSeries]) -> Markup:
    """Render a chart whose axes include 0 and every finite point.

    Parameters
    ----------
    title, x_label, y_label : str
        Plain text, in which neither markup nor TeX is interpreted.
    series : sequence of ChartSeries
        The data. Points with a non-finite coordinate are skipped.

    Returns
    -------
    Markup
        A `<figure>` element with inline SVG.
    """
    buffer = io.StringIO()
    with matplotlib.style.context(["default", _CHART_STYLE]), warnings.catch_warnings():
        # Matplotlib's own font only measures the text, so a glyph that it lacks is still displayed.
        warnings.filterwarnings("ignore", "Glyph .* missing from", UserWarning)
        _plot_series(x_label, y_label, series).savefig(buffer, format="svg")
    # The template supplies a responsive root element in place of the XML prolog, root element and metadata.
    document = buffer.getvalue()
    content = Markup(document[document.index("<defs>") : document.rindex("</svg>")])
    return _render_template("chart.html", title=title, content=content, width=_CHART_WIDTH_PT, height=_CHART_HEIGHT_PT)


def render_table(frame: pd.DataFrame, *, shaded: bool = False) -> Markup:
    """Render a data frame as a table, with its index as row headers.

    Parameters
    ----------
    frame : DataFrame
        Floats are rounded, NaN is left blank, and other values are displayed as text.
    shaded : bool
        Whether to shade each number by how far it exceeds its row's minimum.

    Returns
    -------
    Markup
        A horizontally scrollable `<table>`.
    """
    rows = [
        (name, [_format_cell(value, row.min() if shaded else None) for value in row]) for name, row in frame.iterrows()
    ]
    return _render_template("table.html", headers=[frame.index.name or "", *frame.columns], rows=rows)


def render_section(heading: str, text: str, *blocks: Markup) -> Markup:
    """Render one section of a report.

    Parameters
    ----------
    heading, text : str
        The heading and the opening paragraph, as plain text.
    *blocks : Markup
        Charts and tables.

    Returns
    -------
    Markup
        A `<section>` element.
    """
    return _render_template("section.html", heading=heading, text=text, blocks=blocks)


def render_page(title: str, text: str, sections: Iterable[Markup]) -> str:
    """Render a complete report.

    Parameters
    ----------
    title, text : str
        The title and the opening paragraph, as plain text.
    sections : iterable of Markup
        Results of `render_section`.

    Returns
    -------
    str
        An HTML document that references no other file. Save it as UTF-8.
    """
    return str(_render_template("page.html", title=title, text=text, sections=sections))


def _render_template(name: str, **variables: object) -> Markup:
    return Markup(_TEMPLATES.get_template(name).render(variables))


def _plot_series(x_label: str, y_label: str, all_series: Sequence[ChartSeries]) -> Figure:
    figure = Figure((_CHART_WIDTH_PT / _POINTS_PER_INCH, _CHART_HEIGHT_PT / _POINTS_PER_INCH), layout="constrained")
    axes = figure.add_subplot(xlabel=x_label, ylabel=y_label)
    axes.update_datalim([(0, 0)])
    legend_entries = {}
    for series in all_series:
        points = np.array([series.x, series.y], dtype=float)
        x, y = points[:, np.isfinite(points).all(axis=0)]
        [line] = axes.plot(x, y, **_SERIES_STYLES[series.style])
        if len(x) == 1:  # a line through a single point would be invisible
            line.set_marker("o")
        if series.name:
            legend_entries[series.name] = line
    if axes.dataLim.height == 0:  # all values are 0, around which autoscaling would centre the axis
        axes.update_datalim([(0, 1)])
        axes.autoscale()
    if legend_entries:
        figure.legend(legend_entries.values(), legend_entries, loc="outside upper left", ncols=3, frameon=False)
    return figure


def _format_cell(value: object, row_minimum: float | None) -> _TableCell:
    """Format one value. `row_minimum` is None in a table without shading."""
    if not isinstance(value, float):
        return _TableCell(str(value))
    if math.isnan(value):
        return _TableCell("")
    if row_minimum is None:
        return _TableCell(f"{value:,.0f}" if value.is_integer() else f"{value:,.3f}")
    return _TableCell(f"{value:,.2f}", min(value / row_minimum - 1, _MAX_SHADE_OPACITY) if row_minimum else 0)
