"""Terminal tables of baseline predictions beside a forecast, and of baseline scores."""

from collections.abc import Sequence

from roadice.cli.output import (
    format_enum,
    format_field,
    format_lead,
    format_number,
    format_time,
    print_result,
    render_table,
    stdout_console,
)
from roadice.protos.opinions_pb2 import Method, OpinionScore, SecondOpinion
from roadice.protos.risk_pb2 import StationForecast

_MAIN_FORECAST_NAME = "roadice"
# The label, the field that a forecast step and a baseline step share, and its format.
_PREDICTED_QUANTITIES = (("road °C", "surface_temp_c", "z.1f"), ("ice", "ice", ".0%"))
_SCORE_FORMATS = {
    OpinionScore.MEASURE_SURFACE_TEMP_C: ("MAE °C", ".2f"),
    OpinionScore.MEASURE_ICE_CHANCE: ("Brier score of ice", ".4f"),
    OpinionScore.MEASURE_MINUTES_TO_ICE: ("MAE of onset, min", ".0f"),
}


def print_baseline_predictions(forecast: StationForecast) -> None:
    """Print each baseline's predictions below those of the main forecast, and then its training state."""
    baselines = forecast.second_opinions
    if not baselines:
        return
    print_result("")
    leads_min = sorted({step.lead_min for baseline in baselines for step in baseline.steps})
    rows = [
        [name, label, *(cells_by_lead.get(lead_min, "") for lead_min in leads_min)]
        for label, field_name, format_spec in _PREDICTED_QUANTITIES
        for name, cells_by_lead in _format_predictions(forecast, field_name, format_spec).items()
    ]
    if rows:
        headers = ["Baselines", "", *(f">{format_lead(lead_min)}" for lead_min in leads_min)]
        stdout_console.print(render_table(headers, rows))
    for baseline in baselines:
        state = f"Trained {format_time(baseline.trained_at)}" if baseline.HasField("trained_at") else "Not trained yet"
        sentences = _describe_prediction(baseline), ": ".join(filter(None, [state, baseline.note]))
        print_result(f"{format_enum(Method, baseline.method)}: {'. '.join(filter(None, sentences))}")


def print_baseline_scores(scores: Sequence[OpinionScore]) -> None:
    """Print each baseline's errors beside those of the main forecast on the same cases."""
    rows = []
    for score in scores:
        label, format_spec = _SCORE_FORMATS[score.measure]
        errors = format(score.error, format_spec), format_field(score, "main_error", format_spec)
        rows.append(
            [format_enum(Method, score.method), label, format_lead(score.lead_min), f"{score.cases:,}", *errors]
        )
    if rows:
        headers = "Method", "Score", ">Lead", ">Cases", ">Baseline", f">{_MAIN_FORECAST_NAME}"
        stdout_console.print("", render_table(headers, rows))


def _format_predictions(forecast: StationForecast, field_name: str, format_spec: str) -> dict[str, dict[int, str]]:
    """Return the cells by model name and lead, the main forecast first. Return none if no baseline has the field."""
    baseline_cells = {
        format_enum(Method, baseline.method): {
            step.lead_min: format_field(step, field_name, format_spec) for step in baseline.steps
        }
        for baseline in forecast.second_opinions
        if any(format_field(step, field_name) for step in baseline.steps)
    }
    main_cells = {step.lead_min: format_number(getattr(step, field_name), format_spec) for step in forecast.steps}
    return {_MAIN_FORECAST_NAME: main_cells} | baseline_cells if baseline_cells else {}


def _describe_prediction(baseline: SecondOpinion) -> str:
    """Describe the outputs that have no column in the table, or why there is no prediction."""
    if baseline.HasField("minutes_to_ice"):
        return f"If ice forms within 2 h, it is expected in {baseline.minutes_to_ice:.0f} min"
    if baseline.band:
        return f"Probability band of current ice: {format_enum(baseline.Band, baseline.band)}"
    return "No prediction: no recent readings" if baseline.HasField("trained_at") and not baseline.steps else ""
