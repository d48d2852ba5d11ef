"""`roadice scorecard`."""

from typing import TYPE_CHECKING, Annotated

import typer

from roadice.cli.options import JsonOption, ServerOption, create_client

if TYPE_CHECKING:
    from roadice.protos.scores_pb2 import GetScorecardResponse, Scorecard

RANKING_LEAD_MIN = 180
_TEMPERATURE_HEADERS = (">Lead", ">Cases", ">MAE °C", ">Persistence", ">80% interval coverage")
_ONSET_HEADERS = ("Onset of", ">Within", ">Cases", ">Observed", ">Expected", ">Brier", ">Persistence", ">Skill")


def show_scorecard(
    station_id: Annotated[
        str, typer.Argument(metavar="[STATION]", help="Station id; by default the whole network.")
    ] = "",
    each_station: Annotated[
        bool, typer.Option("--each", help="Also list each station's 3 h error, largest first.")
    ] = False,
    as_json: JsonOption = False,
    server: ServerOption = None,
) -> None:
    """Show the verification scores of the last week's forecasts."""
    from roadice.cli.baseline_tables import print_baseline_scores
    from roadice.cli.output import print_json, print_result, render_table, stdout_console

    with create_client(server) as client:
        response = client.scorecard(station_id, each_station=each_station)
    scorecard = response.scorecard
    if as_json:
        print_json(response)
    elif not scorecard.temperature and not scorecard.onsets:
        print_result("No forecast has been verified yet. Verification starts one hour after the first forecast.")
    else:
        stdout_console.print(render_table(_TEMPERATURE_HEADERS, map(_build_temperature_row, scorecard.temperature)), "")
        _print_onset_scores(scorecard)
        print_baseline_scores(response.second_opinions)
        _print_station_ranking(response)


def _build_temperature_row(score: Scorecard.Temperature) -> tuple[str, ...]:
    errors = f"{score.mae_c:.2f}", f"{score.persistence_mae_c:.2f}"
    return f"{score.lead_min // 60} h", f"{score.cases:,}", *errors, f"{score.band_share:.0%}"


def _print_onset_scores(scorecard: Scorecard) -> None:
    from roadice.cli.output import format_enum, format_field, render_table, stdout_console
    from roadice.protos.scores_pb2 import Event

    rows = (
        (
            format_enum(Event, score.event),
            f"{score.lead_min // 60} h",
            f"{score.cases:,}",
            f"{score.observed:,}",
            f"{score.expected:,.1f}",
            f"{score.brier:.4f}",
            f"{score.persistence_brier:.4f}",
            format_field(score, "brier_skill", ".2f"),
        )
        for score in scorecard.onsets
    )
    stdout_console.print(render_table(_ONSET_HEADERS, rows))


def _print_station_ranking(response: GetScorecardResponse) -> None:
    """Print the stations by descending temperature error at `RANKING_LEAD_MIN`."""
    from roadice.cli.output import render_table, stdout_console

    station_scores = [
        (scorecard.station_id, score)
        for scorecard in response.stations
        for score in scorecard.temperature
        if score.lead_min == RANKING_LEAD_MIN
    ]
    if station_scores:
        station_scores.sort(key=lambda pair: -pair[1].mae_c)
        rows = ((station_id, *_build_temperature_row(score)) for station_id, score in station_scores)
        stdout_console.print("", render_table(("Station", *_TEMPERATURE_HEADERS), rows))


def register_commands(root: typer.Typer) -> None:
    root.command("scorecard")(show_scorecard)
