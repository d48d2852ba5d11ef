"""The report of `roadice roughness fit`, as one HTML file."""

from collections.abc import Iterator, Sequence

import numpy as np
from markupsafe import Markup

from roadice.models.html_report import ChartSeries, render_chart, render_page, render_section, render_table
from roadice.models.roughness.cross_validation import FOLD_COUNT, CrossValidationResult

_MAX_POINT_COUNT = 2000  # in one scatter plot


def render_report(results: Sequence[CrossValidationResult]) -> str:
    """Render the scatter plots, scores and input importances of each task.

    Parameters
    ----------
    results : sequence of CrossValidationResult

    Returns
    -------
    str
        A self-contained HTML document.
    """
    introduction = f"All estimates are out of fold, from {FOLD_COUNT}-fold cross-validation over whole sections."
    sections = (section for result in results for section in _render_sections(result))
    return render_page("roadice roughness", introduction, sections)


def format_title(result: CrossValidationResult) -> str:
    """Name the task of a result.

    Parameters
    ----------
    result : CrossValidationResult

    Returns
    -------
    str
    """
    return f"{'Given' if result.uses_previous_iri else 'Without'} the previous IRI"


def format_summary(result: CrossValidationResult) -> str:
    """State the size of a result's dataset, and the selected model.

    Parameters
    ----------
    result : CrossValidationResult

    Returns
    -------
    str
    """
    section_count = len(np.unique(result.visits.section_ids))
    model_type = result.selected_model.model_type
    return f"{len(result.visits):,} visits to {section_count:,} sections; selected model: {model_type}"


def _render_sections(result: CrossValidationResult) -> Iterator[Markup]:
    iri, stride = result.visits.iri, 1 + len(result.visits) // _MAX_POINT_COUNT
    diagonal = ChartSeries("", [0, iri.max()], [0, iri.max()], "dashes")
    charts = []
    for model_type, predictions in result.holdout_predictions.items():
        points = ChartSeries("", iri[::stride], predictions[::stride], "dots")
        charts.append(render_chart(model_type, "measured IRI", "estimated IRI", [points, diagonal]))
    title = format_title(result)
    yield render_section(title, f"{format_summary(result)}.", *charts, render_table(result.scores))
    caption = "The permutation importance is for the selected model. An empty cell means that the input was removed."
    yield render_section(f"{title}: inputs", caption, render_table(result.importances))
