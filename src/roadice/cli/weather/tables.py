"""Weather runs and sources as text."""

from collections.abc import Sequence
from typing import Any

from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message

from roadice.cli.output import (
    format_duration,
    format_enum,
    format_time,
    format_weather_source,
    print_result,
    render_table,
    stdout_console,
)
from roadice.protos.weather_pb2 import StoredWeatherRun, WeatherStatus

_VARIABLE_LABELS = {
    "air_temp_c": "air",
    "dew_point_c": "dew",
    "wind_speed_m_s": "wind",
    "cloud_fraction": "cloud",
    "precipitation_mm_h": "precipitation",
    "snow_fraction": "phase",
    "shortwave_w_m2": "shortwave",
    "longwave_w_m2": "longwave",
}


def convert_to_dict(message: Message) -> dict[str, Any]:
    """Return what `print_json` prints for `message`."""
    return MessageToDict(message, preserving_proto_field_name=True, always_print_fields_with_no_presence=True)


def print_runs(runs: Sequence[StoredWeatherRun]) -> None:
    """Print a table of `runs`."""
    if not runs:
        print_result("No weather run is stored.")
        return
    rows = [
        (
            _format_source(run),
            format_time(run.run_at),
            format_time(run.available_at),
            f"{(run.valid_until.seconds - run.run_at.seconds) // 3600} h" if run.HasField("valid_until") else "",
            f"{run.point_count:,}",
            " ".join(_VARIABLE_LABELS.get(name, name) for name in run.variables) or "no air temperature yet",
        )
        for run in runs
    ]
    stdout_console.print(render_table(["Source", "Run", "Available", ">Lead", ">Points", "Variables"], rows))


def describe_weather_status(status: WeatherStatus) -> list[str]:
    """Return a line for each source and each feed."""
    lines = [
        f"{_format_source(source.run)}: {format_enum(WeatherStatus.State, source.state)}; "
        f"run of {format_time(source.run.run_at)}, {format_duration(source.age_s / 60)} old"
        for source in status.sources
    ]
    if not any(source.state in (WeatherStatus.STATE_CURRENT, WeatherStatus.STATE_LATE) for source in status.sources):
        lines.insert(0, "no usable run, so forecasts end at 12 hours")
    return lines + [f"{feed.name}: {feed.error or 'no error'}" for feed in status.feeds]


def _format_source(run: StoredWeatherRun) -> str:
    return format_weather_source(run.source, is_simulated=run.simulated)
