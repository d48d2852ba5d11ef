"""Tables of roads, of an import's findings, of sections and of a route."""

from collections.abc import Iterable, Sequence
from itertools import groupby

from google.protobuf.timestamp_pb2 import Timestamp
from rich.segment import Segments

from roadice.cli.output import TableCell, format_enum, format_field, format_number, format_time, render_table
from roadice.cli.risk_tables import LEVEL_STYLES, format_level, format_probability
from roadice.models.domain.arrays import HOUR
from roadice.models.domain.stretch import format_chainage
from roadice.protos import alerts_pb2, readings_pb2, risk_pb2
from roadice.protos import roads_pb2 as pb

DAY_TIME_FORMAT = "%a %H:%M"
_CHAINAGE_SOURCES = {"file": "from the file", "stations": "from stations", "length": "measured from one end", "": ""}
_PROBLEMS = {
    "off_road": "off its road",
    "wrong_chainage": "at another chainage",
    "road_has_no_line": "its road has no line",
}
_CONDITION_LEVELS = {
    pb.ROUTE_CONDITION_CLEAR: risk_pb2.LEVEL_CLEAR,
    pb.ROUTE_CONDITION_UNKNOWN: risk_pb2.LEVEL_UNKNOWN,
    pb.ROUTE_CONDITION_SLIPPERY: risk_pb2.LEVEL_RED,
}


def render_roads(roads: Iterable[pb.RoadDescription]) -> Segments:
    headers = "Road", ">From", ">To", ">km", ">Sections", ">Stations", "Line", "Chainage", "Rows"
    rows = [
        [
            road.name,
            *(format_chainage(km) if road.section_count else "" for km in (road.start_km, road.end_km)),
            f"{road.length_km:,.1f}" + (" × 2" if road.is_divided else ""),
            f"{road.section_count:,}",
            f"{road.station_count:,}",
            "imported" if road.has_geometry else "between stations" if road.section_count else "none",
            _CHAINAGE_SOURCES.get(road.chainage_source, road.chainage_source),
            ", ".join(f"{count:,} {kind}" for kind, count in sorted(road.feature_counts.items())),
        ]
        for road in roads
    ]
    return render_table(headers, rows)


def render_findings(findings: Iterable[pb.ImportRoadsResponse.Finding]) -> Segments:
    rows = [
        [
            finding.station_id,
            finding.station_name,
            f"{finding.road} {format_chainage(finding.kilometre) if finding.HasField('kilometre') else ''}",
            _PROBLEMS.get(finding.problem, finding.problem),
            f"{finding.nearest_road} {format_chainage(finding.chainage_km)}",
            f"{finding.distance_km:,.2f}",
        ]
        for finding in findings
    ]
    return render_table(("Station", "Name", "Listed at", "Problem", "Nearest point", ">Distance, km"), rows)


def _describe_structure(item: pb.Section | pb.RouteForecast.Stretch) -> str:
    is_road = item.structure == pb.SECTION_STRUCTURE_ROAD
    return ": ".join(filter(None, ["" if is_road else format_enum(pb.SectionStructure, item.structure), item.name]))


def _format_interval(*items: pb.Section | pb.RouteForecast.Stretch) -> str:
    """Format the range that spans the 80% intervals of `items`."""
    if not (known := [item for item in items if item.HasField("surface_temp_p10_c")]):
        return ""
    lower_c, upper_c = min(item.surface_temp_p10_c for item in known), max(item.surface_temp_p90_c for item in known)
    return f"{lower_c:z.1f} to {upper_c:z.1f}"


def _group_sections(sections: Sequence[pb.Section]) -> list[list[pb.Section]]:
    """Group adjoining sections that have one level and structure."""
    keys, gap_count = [], 0
    for index, section in enumerate(sections):
        gap_count += index > 0 and sections[index - 1].end_km != section.start_km
        keys.append((gap_count, section.road, section.direction, section.level, section.structure, section.name))
    groups = groupby(zip(keys, sections, strict=True), key=lambda pair: pair[0])
    return [[section for _, section in group] for _, group in groups]


def render_sections(sections: Sequence[pb.Section], *, merge: bool) -> Segments:
    """Render each section or, with `merge`, each stretch of one level by the worst values of its sections."""
    rows: list[list[TableCell]] = []
    for group in _group_sections(sections) if merge else [[section] for section in sections]:
        first, coldest = group[0], min(group, key=lambda section: section.surface_temp_c)
        likely_times = [section.likely_at for section in group if section.HasField("likely_at")]
        probabilities = [
            format_probability(max(getattr(section, name) for section in group)) if first.HasField(name) else ""
            for name in ("slippery_2h", "slippery_6h", "slippery_12h")
        ]
        rows.append(
            [
                (format_level(first.level), LEVEL_STYLES[first.level]),
                first.road,
                ""
                if first.direction == alerts_pb2.DIRECTION_BOTH
                else format_enum(alerts_pb2.Direction, first.direction),
                format_chainage(first.start_km),
                format_chainage(group[-1].end_km),
                format_time(min(likely_times, key=lambda time: time.seconds), None, DAY_TIME_FORMAT)
                if likely_times
                else "",
                *probabilities,
                format_field(coldest, "surface_temp_c"),
                _format_interval(*group),
                format_field(min(group, key=lambda section: section.lowest_surface_temp_c), "lowest_surface_temp_c"),
                format_field(max(group, key=lambda section: section.station_distance_km), "station_distance_km", ".0f"),
                _describe_structure(first),
            ]
        )
    headers = "Level", "Road", "Direction", ">From", ">To", "Risk from", ">2 h", ">6 h", ">12 h"
    return render_table((*headers, ">°C", ">80% interval", ">Lowest", ">Station, km", "Structure"), rows)


def render_section_hours(hourly: risk_pb2.HourlyForecast) -> Segments:
    rows = [
        [
            format_time(Timestamp(seconds=hourly.start.seconds + (hour + 1) * HOUR), None, DAY_TIME_FORMAT),
            *(
                format_number(values[hour], "z.1f")
                for values in (hourly.surface_temp_c, hourly.surface_temp_p10_c, hourly.surface_temp_p90_c)
            ),
            *(format_number(values[hour], ".0%") for values in (hourly.freeze, hourly.ice, hourly.slippery)),
            format_enum(readings_pb2.SurfaceState, state),
        ]
        for hour, state in enumerate(hourly.surface_state)
    ]
    return render_table(("Hour until", ">°C", ">10%", ">90%", ">Freeze", ">Ice", ">Slippery", "State"), rows)


def render_route(stretches: Iterable[pb.RouteForecast.Stretch]) -> Segments:
    rows: list[list[TableCell]] = [
        [
            format_time(stretch.enter_at, None, DAY_TIME_FORMAT),
            stretch.road,
            format_chainage(stretch.from_km),
            format_chainage(stretch.to_km),
            (format_enum(pb.RouteCondition, stretch.condition), LEVEL_STYLES[_CONDITION_LEVELS[stretch.condition]]),
            format_probability(stretch.slippery) if stretch.HasField("slippery") else "",
            format_field(stretch, "surface_temp_c"),
            _format_interval(stretch),
            format_enum(readings_pb2.SurfaceState, stretch.surface_state),
            _describe_structure(stretch),
        ]
        for stretch in stretches
    ]
    headers = "At", "Road", ">From", ">To", "Condition", ">Slippery", ">°C", ">80% interval", "State", "Structure"
    return render_table(headers, rows)
