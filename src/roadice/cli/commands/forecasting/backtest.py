"""`roadice backtest`."""

import json
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from roadice.cli.file_options import FileOptions, FilesArgument, add_file_options
from roadice.cli.options import (
    JsonOption,
    RuleFileOption,
    check_time_range,
    declare_option,
    declare_time_option,
    load_settings,
)
from roadice.models.baselines.methods import METHOD_NAMES

if TYPE_CHECKING:
    import pandas as pd

    from roadice.models.training.data_source import TrainingDataSource

MAIN_METHOD, PHYSICS_METHOD = "roadice", "physics"


@add_file_options
def backtest_method(
    files: FilesArgument,
    start: Annotated[datetime, declare_time_option("--start", "First issue time.")],
    end: Annotated[datetime, declare_time_option("--end", "End of the issue times, exclusive.")],
    output_path: Annotated[
        Path, declare_option("--out", "FILE", "Forecast table, as .parquet; the .html report is written beside it.")
    ],
    method: Annotated[
        str,
        declare_option(
            "--method",
            "NAME",
            f"{MAIN_METHOD}; {PHYSICS_METHOD}, which needs no training; or a baseline: {', '.join(METHOD_NAMES)}.",
        ),
    ] = MAIN_METHOD,
    retrain_days: Annotated[
        float, typer.Option("--retrain-days", metavar="DAYS", min=1, max=400, help="Retraining interval.")
    ] = 7,
    new_stations: Annotated[
        str, declare_option("--new-stations", "ID,ID", "Treat these stations as installed at --start.")
    ] = "",
    withheld_stations: Annotated[
        str,
        declare_option(
            "--withhold-stations", "ID,ID", "Use none of their readings, and score their positions as sections."
        ),
    ] = "",
    effort: Annotated[
        float, typer.Option("--effort", min=0.01, max=10, help="Multiplier of the number of training steps.")
    ] = 1,
    weather_paths: Annotated[
        list[Path] | None,
        declare_option(
            "--weather", "FILES", "Weather runs: a file, directory or pattern; repeatable. Adds leads to 48 h."
        ),
    ] = None,
    every_hour: Annotated[
        bool, typer.Option("--every-hour", help="Write every hour of lead, not only those that are scored.")
    ] = False,
    rules_path: RuleFileOption = None,
    as_json: JsonOption = False,
    *,
    options: FileOptions,
) -> None:
    """Run a walk-forward backtest on recorded readings, and score its forecasts. It needs no server."""
    given_options = {
        "--effort": effort != 1,
        "--rules": rules_path,
        "--weather": weather_paths,
        "--every-hour": every_hour,
        "--withhold-stations": withheld_stations,
    }
    _check_method(method, [flag for flag, value in given_options.items() if value])
    check_time_range(start, end)
    if output_path.suffix != ".parquet":
        raise typer.BadParameter(f"{output_path} must end in .parquet", param_hint="--out")
    output_path.parent.mkdir(parents=True, exist_ok=True)
    start_time, end_time = int(start.timestamp()), int(end.timestamp())
    new_station_ids, withheld_ids = _split_ids(new_stations), _split_ids(withheld_stations)
    policy = load_settings(rules=rules_path).safety_policy
    data_source = replace(read_data_source(files, options), policy=policy)
    if not any(len(data_source.load_readings(station.id, start_time, end_time)) for station in data_source.stations):
        raise ValueError(f"the files have no readings from {start:%Y-%m-%d} to {end:%Y-%m-%d}")
    if weather_paths:
        data_source = _add_weather(data_source, weather_paths, options, start_time, end_time)

    # These imports take seconds, so they follow the validation.
    import pandas as pd

    from roadice.cli.output import print_status, print_warnings, show_progress
    from roadice.models.evaluation.backtest import run_backtest, run_physics_backtest
    from roadice.models.evaluation.baseline_backtest import run_baseline_backtest
    from roadice.models.evaluation.report import render_backtest_report
    from roadice.models.evaluation.verification import verify_backtest
    from roadice.models.evaluation.withheld_stations import forecast_withheld_stations, split_withheld_stations
    from roadice.models.training.task_runners import ProcessRunner

    retained, withheld = split_withheld_stations(data_source.stations, withheld_ids)
    with ProcessRunner() as runner, show_progress("Backtesting") as report_progress:
        if method == PHYSICS_METHOD:
            run_method = partial(run_physics_backtest, every_hour=every_hour)
        else:
            run_trained = (
                partial(run_backtest, effort=effort, every_hour=every_hour)
                if method == MAIN_METHOD
                else partial(run_baseline_backtest, method)
            )
            run_method = partial(run_trained, retrain_days=retrain_days, report_progress=report_progress)
        result = run_method(
            replace(data_source, stations=retained), start_time, end_time, runner, new_stations=new_station_ids
        )
        table = result.table
        if withheld:  # only these are scored
            scored_source = replace(result.data_source, stations=[*result.data_source.stations, *withheld])
            result = replace(
                result, data_source=scored_source, table=forecast_withheld_stations(table, retained, withheld)
            )
            table = pd.concat([table, result.table], ignore_index=True)
        table.to_parquet(output_path, index=False)
        verification = verify_backtest(result, new_station_ids, runner)
    report_path = output_path.with_suffix(".html")
    report_path.write_text(render_backtest_report(verification, method), encoding="utf-8")
    decisions = [decision for _, decision in result.promotion_decisions]
    if decisions and not any(decision.promoted for decision in decisions):
        print_warnings([f"the fallback made every forecast: {decisions[-1].reason}"])
    if verification.scores.empty:
        print_warnings(["nothing could be scored: the files have no observations at the forecasts' valid times"])
    _print_scores(verification.scores, as_json=as_json)
    print_status(
        f"Wrote {len(table):,} forecasts over {len(result.issue_times):,} hours to {output_path}, "
        f"and the report to {report_path}."
    )


def read_data_source(files: list[Path], options: FileOptions) -> TrainingDataSource:
    """Load all stations and readings of `files` into memory, and print the import warnings."""
    from roadice.cli.output import print_warnings
    from roadice.feeds.import_report import ImportReport
    from roadice.models.domain.readings import Readings, merge_readings
    from roadice.models.domain.station import Station, compute_median_position
    from roadice.models.training.data_source import InMemoryLoader, TrainingDataSource

    stations = {station.id: station for station in options.listed_stations}
    chunks: dict[str, list[Readings]] = {}
    report = ImportReport()
    for batch in options.read_batches(files):
        report += batch.report
        stations = {station.id: station for station in batch.stations} | stations
        for station_id, readings in batch.readings.items():
            chunks.setdefault(station_id, []).append(readings)
    print_warnings(report.list_problems())
    if not stations.keys() & chunks.keys():
        raise ValueError("no station in the files has a position: list them with --stations")
    if unpositioned_ids := sorted(chunks.keys() - stations.keys()):
        print_warnings([f"no position, so forecast without neighbours: {', '.join(unpositioned_ids)}"])
        position = compute_median_position(stations.values())
        stations |= {station_id: Station(station_id, *position, has_position=False) for station_id in unpositioned_ids}
    merged = {station_id: merge_readings(chunks.pop(station_id)) for station_id in stations if station_id in chunks}
    return TrainingDataSource(list(stations.values()), InMemoryLoader(merged))


def _split_ids(text: str) -> list[str]:
    return sorted({station_id.strip() for station_id in text.split(",")} - {""})


def _add_weather(
    data_source: TrainingDataSource, paths: list[Path], options: FileOptions, start: int, end: int
) -> TrainingDataSource:
    """Return `data_source` with the weather runs of `paths`, which must reach the period from `start` to `end`."""
    from roadice.cli.output import print_warnings
    from roadice.feeds.weather.context import WeatherOptions
    from roadice.feeds.weather.reader import read_weather_files
    from roadice.models.training.data_source import InMemoryWeatherLoader
    from roadice.models.weather.timeline import STALE_AFTER_S

    runs, report = read_weather_files(paths, data_source.stations, WeatherOptions(mapping=options.loaded_mapping))
    print_warnings(report.warnings)
    if not any(run.available_at < end and run.id.run_at > start - STALE_AFTER_S for run in runs):
        raise ValueError(f"none of the {len(runs)} weather runs of --weather was available between --start and --end")
    if any(run.id.simulated for run in runs):
        print_warnings(["the weather runs are simulated, so these are scores with simulated weather"])
    return replace(data_source, load_weather=InMemoryWeatherLoader(runs))


def _check_method(method: str, given_flags: list[str]) -> None:
    """Raise a usage error for an unknown method, or for an option that the method would ignore."""
    if method not in (methods := (MAIN_METHOD, PHYSICS_METHOD, *METHOD_NAMES)):
        raise typer.BadParameter(f"unknown method {method!r}; choose from {', '.join(methods)}", param_hint="--method")
    for flag in given_flags:
        accepting = (MAIN_METHOD,) if flag == "--effort" else (MAIN_METHOD, PHYSICS_METHOD)
        if method not in accepting:
            raise typer.BadParameter(
                f"applies only to --method {' or '.join(accepting)}, not to {method}", param_hint=flag
            )


def _print_scores(scores: pd.DataFrame, *, as_json: bool) -> None:
    """Print `scores`, which has a row for each lead in minutes, with a column for each lead."""
    from roadice.cli.output import format_number, render_table, stdout_console

    if as_json:
        print(json.dumps(json.loads(scores.to_json(orient="index")), indent=2))
        return
    rows = []
    for name, values in scores.T.iterrows():
        format_spec = ",.0f" if str(name).endswith(("cases", "events")) else ".3f"
        rows.append([str(name), *(format_number(value, format_spec) for value in values)])
    if rows:
        stdout_console.print(render_table(["", *(f">{lead_min // 60} h" for lead_min in scores.index)], rows))


def register_commands(root: typer.Typer) -> None:
    root.command("backtest")(backtest_method)
