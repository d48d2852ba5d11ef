"""Read weather files into a destination, and report the result."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from roadice.cli.output import format_enum, format_time, print_result, print_status, print_warnings, show_progress
from roadice.cli.weather.destinations import WeatherDestination
from roadice.cli.weather.tables import convert_to_dict, print_runs
from roadice.errors import InvalidError, LimitError
from roadice.feeds.weather.context import ReadContext, WeatherOptions
from roadice.feeds.weather.reader import read_raw_runs
from roadice.gateway.weather.ingestion import describe_missing_data
from roadice.models.domain.station import Station
from roadice.protos.weather_pb2 import ImportWeatherRunResponse

_MAX_LISTED_RUNS = 10
_MAX_LISTED_ERRORS = 20


@dataclass
class WeatherImportResult:
    """The final state of each run, by its run time and source, and the problems."""

    responses: dict[tuple[int, str], ImportWeatherRunResponse] = field(default_factory=dict)
    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    file_count: int = 0

    def add_response(self, response: ImportWeatherRunResponse) -> None:
        """Record a write. Over several writes of one run, added outranks updated, which outranks unchanged."""
        key = response.run.run_at.seconds, response.run.source
        response.outcome = min(response.outcome, self.responses.get(key, response).outcome)
        self.responses[key] = response


def import_files(
    destination: WeatherDestination, paths: Sequence[Path], listed_stations: Sequence[Station], options: WeatherOptions
) -> WeatherImportResult:
    """Store every run that can be read. A file or a run that is invalid does not stop the others."""
    registered_stations, road_positions = destination.network
    stations = {station.id: station for station in (*registered_stations, *listed_stations)}
    context, result = ReadContext(list(stations.values()), options, road_positions), WeatherImportResult()
    with show_progress("Reading") as report_progress:
        for run in read_raw_runs(paths, context):
            report_progress(context.report.file_count, len(paths))
            try:
                for response in destination.store_run(run):
                    result.add_response(response)
                    for warning in response.warnings:
                        context.report.add_warning(warning)
            except (InvalidError, LimitError) as error:
                result.errors.append(str(error))
    for _, response in sorted(result.responses.items()):
        summary = response.run
        if missing := describe_missing_data(summary.HasField("valid_until"), summary.gap_hours):
            context.report.add_warning(f"the run of {summary.source} at {format_time(summary.run_at)} {missing}")
    result.errors[:0] = [f"{path}: {reason}" for path, reason in context.report.errors.items()]
    result.warnings, result.file_count = context.report.warnings, context.report.file_count
    return result


def print_import_result(result: WeatherImportResult, destination: str, *, as_json: bool) -> None:
    """Print the problems, the newest runs and the totals."""
    responses = [response for _, response in sorted(result.responses.items(), reverse=True)]
    counts = Counter(format_enum(ImportWeatherRunResponse.Outcome, response.outcome) for response in responses)
    if as_json:
        summary = {
            "destination": destination,
            "files": result.file_count,
            **{outcome: counts[outcome] for outcome in ("added", "updated", "unchanged")},
            "runs": [convert_to_dict(response.run) for response in responses],
            "errors": result.errors,
            "warnings": result.warnings,
        }
        print(json.dumps(summary, indent=2))
        return
    print_warnings(result.warnings)
    for error in result.errors[:_MAX_LISTED_ERRORS]:
        print_status(f"Error: {error}", "red")
    if len(result.errors) > _MAX_LISTED_ERRORS:
        print_status(f"{len(result.errors) - _MAX_LISTED_ERRORS:,} more errors; --json lists all.", "red")
    if not responses:
        print_result("No weather run was stored.")
        return
    print_runs([response.run for response in responses[:_MAX_LISTED_RUNS]])
    totals = ", ".join(f"{count:,} {outcome}" for outcome, count in sorted(counts.items()))
    print_result(f"Weather runs in {destination}: {totals}.")
