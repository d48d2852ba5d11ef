"""The routes for road sections. They read only memory, but may compute a batch, so they run in threads."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Annotated

import msgspec
from fastapi import APIRouter, Depends, Query, Response

from roadice.cluster.tables.stations import STATIONS
from roadice.errors import InvalidError
from roadice.gateway.application import Gateway
from roadice.gateway.notifications.payloads import to_datetime
from roadice.gateway.roads.map_payloads import (
    MapGeometryPayload,
    MapLevelsPayload,
    build_map_geometry,
    build_map_levels,
)
from roadice.gateway.roads.route_query import RoutePayload, build_route_payload, parse_departure
from roadice.gateway.roads.section_payloads import SectionPayload, build_section_payloads
from roadice.gateway.roads.section_service import SectionService
from roadice.gateway.roads.section_snapshot import SectionQuery, SectionSnapshot
from roadice.gateway.state.risk_filter import RiskFilter
from roadice.gateway.web.dependencies import GatewayDependency
from roadice.gateway.web.responses import create_json_response
from roadice.gateway.web.routes.risk import LevelName, parse_bounding_box
from roadice.models.decisions.alert_rules import get_road_key, normalise_road_key
from roadice.models.domain.risk_level import Level
from roadice.models.domain.stretch import Direction, parse_chainage

router = APIRouter(tags=["sections"])

ChainageQuery = Annotated[str | None, Query(description="123.45 or K123+450. It needs a road.")]


@dataclass(frozen=True)
class SectionListPayload:
    """`as_of` is when the levels were computed, within the current minute. Hourly values start at `issued_at`."""

    as_of: datetime
    exercise: bool
    threshold: float
    issued_at: datetime
    sections: list[SectionPayload]


def _parse_query(
    road: Annotated[list[str] | None, Query(description="Any of these roads. An unknown road is a 404.")] = None,
    from_km: ChainageQuery = None,
    to_km: ChainageQuery = None,
    direction: Direction = Direction.BOTH,
    level: Annotated[list[LevelName] | None, Query(description="Any of these levels.")] = None,
    min_level: Annotated[LevelName, Query(description="The lowest level. UNKNOWN is always included.")] = "CLEAR",
    bbox: Annotated[str | None, Query(description="west,south,east,north in degrees.")] = None,
    hours: Annotated[bool, Query(description="Add each hour's values, for at most 2,000 sections.")] = False,
) -> SectionQuery:
    levels, area = tuple(Level[name] for name in level or ()), parse_bounding_box(bbox) if bbox else None
    try:
        # A plus sign that was not escaped arrives as a space.
        start_km, end_km = (parse_chainage(km.strip().replace(" ", "+")) if km else None for km in (from_km, to_km))
    except ValueError as error:
        raise InvalidError(str(error)) from None
    return SectionQuery(
        RiskFilter(tuple(road or ()), area, Level[min_level], levels), start_km, end_km, direction, hours
    )


ParsedSectionQuery = Annotated[SectionQuery, Depends(_parse_query)]


def _get_snapshot(gateway: Gateway) -> SectionSnapshot:
    return gateway.get_component(SectionService).get_snapshot()


def _build_section_list(gateway: Gateway, snapshot: SectionSnapshot, query: SectionQuery) -> SectionListPayload:
    as_of, issued_at = to_datetime(snapshot.as_of), to_datetime(snapshot.forecasts.issued_at)
    sections = build_section_payloads(snapshot, query)
    return SectionListPayload(as_of, gateway.settings.is_simulation, snapshot.threshold, issued_at, sections)


@router.get("/sections", name="sections", response_model=SectionListPayload)
def list_sections(gateway: GatewayDependency, query: ParsedSectionQuery) -> Response:
    """Return the forecast of each section, by road, direction and chainage."""

    def encode_list(snapshot: SectionSnapshot) -> bytes:
        return msgspec.json.encode(_build_section_list(gateway, snapshot, query))

    return Response(_get_snapshot(gateway).get_response(query, encode_list), media_type="application/json")


@router.get("/sections.geojson", name="sections_as_geojson")
def export_sections_geojson(gateway: GatewayDependency, query: ParsedSectionQuery) -> Response:
    """Return a line for each section, with its forecast as properties."""
    query = replace(query, include_line=True)

    def encode_collection(snapshot: SectionSnapshot) -> bytes:
        collection = dict(vars(_build_section_list(gateway, snapshot, query)))
        features = [_build_feature(section) for section in collection.pop("sections")]
        return msgspec.json.encode({"type": "FeatureCollection", **collection, "features": features})

    return Response(_get_snapshot(gateway).get_response(query, encode_collection), media_type="application/geo+json")


@router.get("/route", name="route", response_model=RoutePayload)
def get_route(
    gateway: GatewayDependency,
    leg: Annotated[list[str], Query(description="ROAD:FROM:TO, or ROAD for all of it. Repeat it in driving order.")],
    depart: Annotated[str, Query(description="05:00 in the network's time zone, or ISO 8601. Now by default.")] = "",
    speed_kmh: float | None = None,
) -> Response:
    """Return what a route will be like when a vehicle passes each part of it."""
    snapshot, is_simulation = _get_snapshot(gateway), gateway.settings.is_simulation
    departure = parse_departure(depart, snapshot.as_of, gateway.cache.zone)
    return create_json_response(build_route_payload(snapshot, leg, departure, speed_kmh, is_simulation=is_simulation))


@router.get("/sections/geometry", name="section_geometry", response_model=MapGeometryPayload)
def get_map_geometry(gateway: GatewayDependency) -> Response:
    """Return all sections' lines as packed columns. This serves the console, and may change between releases."""
    return create_json_response(build_map_geometry(gateway.get_component(SectionService).get_table()))


@router.get("/sections/levels", name="section_levels", response_model=MapLevelsPayload)
def get_map_levels(gateway: GatewayDependency) -> Response:
    """Return all sections' levels as packed columns. This serves the console, and may change between releases."""
    response = _get_snapshot(gateway).get_response("levels", lambda item: msgspec.json.encode(build_map_levels(item)))
    return Response(response, media_type="application/json")


@router.get("/sections/response-times", name="section_response_times")
def list_response_times(gateway: GatewayDependency) -> dict[str, int]:
    """Return the response time in minutes by normalised road name, including the roads that have no station."""
    names = {road.name for road in gateway.get_component(SectionService).get_table().roads}
    names |= {get_road_key(station) for station in gateway.cache[STATIONS].values()}
    return {normalise_road_key(name): gateway.alert_service.get_response_min(name) for name in names}


def _build_feature(section: SectionPayload) -> dict[str, object]:
    properties = {name: value for name, value in vars(section).items() if name not in ("line", "hourly")}
    return {
        "type": "Feature",
        "geometry": {"type": "LineString", "coordinates": section.line},
        "properties": properties | ({"hourly": section.hourly} if section.hourly else {}),
    }
