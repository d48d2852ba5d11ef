"""The HTML report of a backtest."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

import numpy as np
import pandas as pd
from markupsafe import Markup
from sklearn.metrics import precision_recall_curve

from roadice.models.domain.risk_level import DEFAULT_THRESHOLD
from roadice.models.evaluation.verification import (
    COMPARISON_LEAD_MIN,
    EVENT_NAMES,
    WARNING_LEAD_MIN,
    VerificationResult,
    select_verified_events,
)
from roadice.models.html_report import ChartSeries, render_chart, render_page, render_section, render_table

_CHART_LEADS_MIN = (120, 360, 720)
_PROBABILITY_BIN_EDGES = (0, 0.02, 0.05, 0.1, 0.2, 0.3, 0.45, 0.6, 0.8, 1)
_MIN_BIN_CASE_COUNT = 20
_MAX_WARNING_HOURS = 12
_WORST_STATION_COUNT = 10
_MAE_LABEL = "mean absolute error, °C"


def render_backtest_report(result: VerificationResult, method: str) -> str:
    """Render the report of a backtest. Sections without data are omitted.

    Parameters
    ----------
    result : VerificationResult
        The scores.
    method : str
        The name of the forecasting method.

    Returns
    -------
    str
        A self-contained HTML document.
    """
    first_time, last_time = map(_format_time, result.backtest.issue_times[[0, -1]])
    text = (
        f"Hourly forecasts by {method} for {result.cases.station_id.nunique()} stations, from {first_time} "
        f"to {last_time} UTC, each from earlier readings only. They are scored against the quality-controlled "
        "readings. An event counts only where the road had been clear of it for three hours."
    )
    if "weather_simulated" in result.cases and result.cases.weather_simulated.any():
        text += " The weather runs are simulated, so these are scores with simulated weather."
    return render_page("roadice backtest", text, _render_sections(result))


def _render_sections(result: VerificationResult) -> Iterator[Markup]:
    cases, scores = result.cases, result.scores
    yield _render_lead_scores(scores)
    if event_names := [name for name in EVENT_NAMES if f"{name}_events" in scores]:
        text = f"Calibrated probabilities lie on the dashed line. A bin needs {_MIN_BIN_CASE_COUNT} cases."
        yield render_section("Reliability", text, *(_render_reliability_chart(cases, name) for name in event_names))
        text = "Each point is a threshold. The false alarm ratio is the fraction of warnings that no event followed."
        charts = (_render_detection_chart(cases, name) for name in event_names)
        yield render_section("Hits against false alarms", text, *charts)
    if "slippery" in event_names and result.warning_times_min:
        yield _render_warning_times(result.warning_times_min)
    if "mae_c" in scores:
        text = "The stations with the largest error at 3 hours, in °C. Check their sensors first."
        yield render_section("Worst stations", text, render_table(_tabulate_worst_stations(cases)))
    if result.learning_curve is not None:
        yield _render_learning_curve(result.learning_curve)
    if result.transfer_matrix is not None:
        text = (
            "The error at 3 hours, in °C, at each station (row) with each station's site parameters (column), after "
            "the last model's training data. The new stations come first, then their main donors."
        )
        yield render_section("Transfer between stations", text, render_table(result.transfer_matrix, shaded=True))
    if decisions := result.backtest.promotion_decisions:
        table = pd.DataFrame(
            {"outcome": {_format_time(timestamp): decision.reason for timestamp, decision in decisions}}
        )
        text = "A new model is promoted only if it is no worse than the current one on held-out readings."
        yield render_section("Training", text, render_table(table))


def _render_lead_scores(scores: pd.DataFrame) -> Markup:
    charts = []
    if "mae_c" in scores:
        series = [
            ChartSeries("forecast", scores.index / 60, scores.mae_c),
            ChartSeries("persistence", scores.index / 60, scores.persistence_mae_c),
        ]
        charts.append(render_chart("Surface temperature", "lead time, h", _MAE_LABEL, series))
    table = scores.rename(index=_format_lead, columns=lambda name: name.replace("_", " ")).T
    return render_section("Error by lead", "Persistence forecasts that nothing changes.", *charts, render_table(table))


def _render_reliability_chart(cases: pd.DataFrame, event_name: str) -> Markup:
    series = []
    for lead_min in _CHART_LEADS_MIN:
        labels, probabilities = select_verified_events(cases[cases.lead_min == lead_min], event_name)
        pairs = pd.DataFrame({"observed": labels, "forecast": probabilities})
        bins = pairs.groupby(np.digitize(probabilities, _PROBABILITY_BIN_EDGES))
        means = bins.mean()[bins.size() >= _MIN_BIN_CASE_COUNT]
        series.append(ChartSeries(_format_lead(lead_min), means.forecast, means.observed))
    series.append(ChartSeries("", [0, 1], [0, 1], "dashes"))
    return render_chart(event_name.capitalize(), "forecast probability", "observed frequency", series)


def _render_detection_chart(cases: pd.DataFrame, event_name: str) -> Markup:
    series = []
    for lead_min in _CHART_LEADS_MIN:
        labels, probabilities = select_verified_events(cases[cases.lead_min == lead_min], event_name)
        if labels.any():
            precisions, recalls, _ = precision_recall_curve(labels, probabilities.round(2))
            series.append(ChartSeries(_format_lead(lead_min), recalls[:-1], 1 - precisions[:-1]))
    return render_chart(event_name.capitalize(), "hit rate", "false alarm ratio", series)


def _render_warning_times(warning_times_min: Sequence[float]) -> Markup:
    times_min, hours = np.array(warning_times_min), np.arange(_MAX_WARNING_HOURS + 1)
    fractions = [((times_min > 0) & (times_min >= 60 * hour)).mean() for hour in hours]
    text = (
        f"A warning is a probability of at least {DEFAULT_THRESHOLD:.0%} that the road turns slippery within "
        f"{WARNING_LEAD_MIN // 60} hours, or an orange or red level from a safety rule. Of {len(times_min):,} onsets, "
        f"{fractions[0]:.0%} had a warning, and {fractions[1]:.0%} had one for at least an hour."
    )
    series = [ChartSeries("", hours, fractions)]
    chart = render_chart("Slippery onsets", "minimum warning time, h", "fraction of onsets", series)
    return render_section("Warning time", text, chart)


def _render_learning_curve(curve: pd.DataFrame) -> Markup:
    series = [ChartSeries(name, curve.index.astype(float), curve[name]) for name in ("new stations", "other stations")]
    text = "The error at 3 hours, in °C, by the time since installation. The weather differs between the intervals."
    chart = render_chart("New stations", "time since installation, days", _MAE_LABEL, series)
    return render_section("Learning curve", text, chart, render_table(curve))


def _tabulate_worst_stations(cases: pd.DataFrame) -> pd.DataFrame:
    cases = cases[(cases.lead_min == COMPARISON_LEAD_MIN) & cases.absolute_error_c.notna()]
    groups = cases.assign(bias_c=cases.surface_temp_c - cases.observed_temp_c).groupby("station_id")
    columns = {
        "cases": groups.size(),
        "error": groups.absolute_error_c.mean(),
        "persistence": groups.persistence_error_c.mean(),
        "bias": groups.bias_c.mean(),
        "80% interval coverage": groups.inside_interval.mean(),
    }
    return pd.DataFrame(columns).astype(float).rename_axis("station").nlargest(_WORST_STATION_COUNT, "error")


def _format_lead(lead_min: int) -> str:
    return f"{lead_min // 60} h"


def _format_time(timestamp: int) -> str:
    return f"{datetime.fromtimestamp(timestamp, UTC):%Y-%m-%d %H:%M}"
