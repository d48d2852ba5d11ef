"""Terminal tables of the network's risk, a station's forecast and its readings."""

import json
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import tzinfo
from functools import cache

from google.protobuf.timestamp_pb2 import Timestamp
from rich.console import Group
from rich.segment import Segments
from rich.text import Text

from roadice.cli.output import (
    TableCell,
    format_clock,
    format_duration,
    format_enum,
    format_field,
    format_lead,
    format_number,
    format_time,
    format_weather_source,
    render_table,
    strip_control_characters,
)
from roadice.protos import readings_pb2, risk_pb2, stations_pb2
from roadice.protos.enums import get_enum_name

LEVEL_STYLES = {  # in the order of priority
    risk_pb2.LEVEL_RED: "bold white on red",
    risk_pb2.LEVEL_ORANGE: "bold black on dark_orange",
    risk_pb2.LEVEL_UNKNOWN: "bold white on dark_violet",
    risk_pb2.LEVEL_YELLOW: "black on yellow",
    risk_pb2.LEVEL_CLEAR: "green",
}
_STATION_HEADERS = ("Level", "Station", "Name", "Road", ">km")
_OUTLOOK_HEADERS = (">Road °C", "State", ">2 h", ">6 h", ">12 h", "Risk from")
_STEP_HEADERS = (">Lead", ">Road °C", ">10%", ">90%", ">Freeze", ">Ice", ">Slippery")
_HOUR_HEADERS = (
    "From",
    "To",
    ">Road °C",
    ">10%",
    ">90%",
    "State",
    ">Freeze",
    ">Ice",
    ">Slippery",
    ">Rain mm",
    ">Snow mm",
)
_FIRST_QUANTITY_FIELD_INDEX = 3  # the earlier fields of Reading are not measurements


def format_level(level: int) -> str:
    """Return "RED" for LEVEL_RED."""
    return format_enum(risk_pb2.Level, level).upper()


def format_level_counts(risks: Iterable[risk_pb2.StationRisk]) -> str:
    """Return the number of stations at each level, such as "2 RED, 5 CLEAR"."""
    counts = Counter(risk.level for risk in risks)
    return (
        ", ".join(f"{counts[level]} {format_level(level)}" for level in LEVEL_STYLES if counts[level]) or "no stations"
    )


def format_probability(probability: float) -> str:
    """Format a percentage, rounded down so that a value below the threshold never reads as reaching it."""
    return "" if math.isnan(probability) else f"{round(probability * 1000) // 10}%"


def format_donors(donors: Iterable[stations_pb2.Donor]) -> str:
    """Return the donors' ids with their weights."""
    return ", ".join(f"{donor.station_id} ({donor.weight:.0%})" for donor in donors)


def format_faults(faults: Iterable[readings_pb2.SensorFault | stations_pb2.Outage]) -> list[str]:
    """Return each distinct pair of quantity and fault, such as "air_temp_c muted"."""
    labels = (
        f"{get_enum_name(readings_pb2.Quantity, fault.quantity)} {format_enum(readings_pb2.Fault, fault.fault)}"
        for fault in faults
    )
    return list(dict.fromkeys(labels))


def format_rule(rule: str) -> str:
    """Return the console's English name of a built-in safety rule. An agency's rule is returned unchanged."""
    name = _load_english_messages().get(f"rule.name.{rule}")
    return name[0].lower() + name[1:] if name else rule


@cache
def _load_english_messages() -> Mapping[str, str]:
    """Read the catalogue directly: the gateway's own loader imports numpy, which would slow the start-up."""
    from importlib.resources import read_text

    messages: dict[str, str] = json.loads(read_text("roadice.gateway.notifications", "locales/en.json"))
    return messages


def render_network_risk(
    network: risk_pb2.NetworkRisk | risk_pb2.RiskChanges, zone: tzinfo | None = None, max_rows: int | None = None
) -> Group:
    """Render the risk table below a title. `max_rows` limits the table, but the title counts all stations."""
    clock = format_clock(network.as_of, zone, is_simulation=network.exercise)
    title = Text(f"{clock}: {format_level_counts(network.stations)}", "bold")
    hidden_count = len(network.stations[max_rows:]) if max_rows else 0
    footer = [Text(f"and {hidden_count} more", "dim")] if hidden_count else []
    return Group(title, render_risk_table(network.stations[:max_rows], network.as_of, zone), *footer)


def render_risk_table(risks: Sequence[risk_pb2.StationRisk], as_of: Timestamp, zone: tzinfo | None = None) -> Segments:
    """Render one row for each station."""
    rows = (_build_risk_row(risk, as_of, zone) for risk in risks)
    return render_table((*_STATION_HEADERS, *_OUTLOOK_HEADERS, "Notes"), rows)


def render_forecast(forecast: risk_pb2.StationForecast) -> Group:
    """Render a station's risk row, the origin of its forecast, and the cumulative probabilities at each lead time."""
    rows = []
    for step in forecast.steps:
        temps_c = step.surface_temp_c, step.surface_temp_p10_c, step.surface_temp_p90_c
        row = [format_lead(step.lead_min), *(format_number(temp_c, "z.1f") for temp_c in temps_c)]
        rows.append(row + list(map(format_probability, (step.freeze, step.ice, step.slippery))))
    return Group(*_render_forecast_heading(forecast), *([render_table(_STEP_HEADERS, rows)] if rows else []))


def render_hourly_forecast(forecast: risk_pb2.StationForecast) -> Group:
    """Render a station's risk row, the origin of its forecast, and the state of the road during each hour."""
    hourly, rows = forecast.hourly, []
    temps_c = hourly.surface_temp_c, hourly.surface_temp_p10_c, hourly.surface_temp_p90_c
    for hour, state in enumerate(hourly.surface_state):
        start, end = (Timestamp(seconds=hourly.start.seconds + offset * 3600) for offset in (hour, hour + 1))
        rows.append(
            [
                format_time(start, time_format="%a %H:%M"),
                format_time(end, time_format="%H:%M"),
                *(format_number(series[hour], "z.1f") for series in temps_c),
                format_enum(readings_pb2.SurfaceState, state),
                *(format_probability(series[hour]) for series in (hourly.freeze, hourly.ice, hourly.slippery)),
                *(format_number(series[hour], ".1f") for series in (hourly.rain_mm, hourly.snow_mm)),
            ]
        )
    return Group(*_render_forecast_heading(forecast), *([render_table(_HOUR_HEADERS, rows)] if rows else []))


def _render_forecast_heading(forecast: risk_pb2.StationForecast) -> tuple[Segments, Text]:
    risk = forecast.risk
    lines = [format_clock(forecast.as_of, is_simulation=forecast.exercise)]
    if risk.HasField("observed_at"):
        model = f"model {risk.model_version}, " if risk.model_version else ""
        lines.append(
            f"Issued {format_time(risk.issued_at)} ({model}{format_enum(stations_pb2.Basis, risk.basis)}); "
            f"the data are {format_duration(risk.data_age_min)} old."
        )
    if forecast.HasField("hourly"):
        lines.append(_describe_weather_run(forecast.hourly))
    if risk.outlook.cause:
        lines.append(f"Most probable cause: {format_enum(risk_pb2.Cause, risk.outlook.cause)}.")
    if forecast.donors:
        lines.append(f"Donor stations: {format_donors(forecast.donors)}.")
    details = Text("\n".join(["", *map(strip_control_characters, lines), ""]))
    return render_risk_table([risk], forecast.as_of), details


def _describe_weather_run(hourly: risk_pb2.HourlyForecast) -> str:
    run, extent = hourly.weather_run, f"the forecast covers {len(hourly.surface_state)} hours"
    if not hourly.HasField("weather_run"):
        return f"No fresh weather run: {extent}."
    source = format_weather_source(run.source, is_simulated=run.simulated)
    return f"Weather run: {source} of {format_time(run.run_at)}; {extent}."


def render_history(history: readings_pb2.GetHistoryResponse) -> Segments:
    """Render the readings, with a column for each quantity that occurs and the fault beside each flagged value."""
    readings = history.readings
    faults = {(flag.index, get_enum_name(readings_pb2.Quantity, flag.quantity)): flag.fault for flag in history.flags}
    present_fields = {field for reading in readings for field, _ in reading.ListFields()}
    quantity_fields = readings_pb2.Reading.DESCRIPTOR.fields[_FIRST_QUANTITY_FIELD_INDEX:]
    fields = [field for field in quantity_fields if field in present_fields]

    def build_cell(row_index: int, field_name: str, is_enum: bool) -> TableCell:
        text = format_field(readings[row_index], field_name, ".5g")
        if text and is_enum:
            enum = readings_pb2.Precipitation if field_name == "precip_type" else readings_pb2.SurfaceState
            text = format_enum(enum, int(text))
        fault = faults.get((row_index, field_name))
        return (f"{text} ({format_enum(readings_pb2.Fault, fault)})", "red") if fault else text

    rows = (
        [format_time(reading.time), *(build_cell(row_index, field.name, bool(field.enum_type)) for field in fields)]
        for row_index, reading in enumerate(readings)
    )
    return render_table(["Time", *(f">{field.name}" for field in fields)], rows)


def _build_risk_row(risk: risk_pb2.StationRisk, as_of: Timestamp, zone: tzinfo | None) -> list[TableCell]:
    station, outlook = risk.station, risk.outlook
    row: list[TableCell] = [(format_level(risk.level), LEVEL_STYLES[risk.level])]
    row += [station.id, station.name, station.road, format_field(station, "kilometre")]
    notes = ["no position"] if station.position_unknown else []
    if not risk.HasField("outlook"):
        return [*row, *[""] * len(_OUTLOOK_HEADERS), ", ".join([_explain_missing_outlook(risk), *notes])]
    if risk.rule:
        notes.insert(0, f"rule: {format_rule(risk.rule)}")
    notes += format_faults(risk.sensors_out)
    if outlook.ice_derived:
        notes.append("ice derived")
    if risk.basis != stations_pb2.BASIS_OWN:
        notes.append(format_enum(stations_pb2.Basis, risk.basis))
    probabilities = outlook.slippery_2h, outlook.slippery_6h, outlook.slippery_12h
    return [
        *row,
        ("~" if outlook.estimated else "") + format_field(outlook, "surface_temp_c"),
        format_enum(readings_pb2.SurfaceState, outlook.surface_state),
        *map(format_probability, probabilities),
        _format_risk_start(risk, as_of, zone),
        ", ".join(notes),
    ]


def _explain_missing_outlook(risk: risk_pb2.StationRisk) -> str:
    if not risk.HasField("issued_at"):
        return "no forecast yet"
    return f"no data for {format_duration(risk.data_age_min)}" if risk.HasField("data_age_min") else "no recent data"


def _format_risk_start(risk: risk_pb2.StationRisk, as_of: Timestamp, zone: tzinfo | None) -> str:
    """Return when a slippery road becomes likely. Under a safety rule, never report that there is no risk."""
    outlook = risk.outlook
    if outlook.HasField("likely_at"):
        return "now" if outlook.likely_at.seconds <= as_of.seconds else format_time(outlook.likely_at, zone, "%a %H:%M")
    if risk.rule:
        return ""
    if outlook.HasField("later_likely_at"):
        return format_time(outlook.later_likely_at, zone, "%a %H:%M")
    return f"none in {(outlook.horizon_min or 720) // 60} h"
