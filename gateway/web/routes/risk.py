"""The routes for the network's risk. They read only memory, but run in threads so as not to block the event loop."""

from dataclasses import dataclass, fields
from datetime import datetime
from statistics import mode
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query, Request, Response

from roadice.errors import InvalidError
from roadice.gateway.application import Gateway
from roadice.gateway.notifications.payloads import to_datetime
from roadice.gateway.state.risk_filter import BoundingBox, RiskFilter
from roadice.gateway.web.dependencies import GatewayDependency, get_cached_risks
from roadice.gateway.web.hourly_payloads import HourlyForecastPayload, build_hourly_payload
from roadice.gateway.web.responses import (
    CsvResponse,
    build_network_metadata,
    create_csv_response,
    create_json_response,
    encode_csv_line,
    join_csv_lines,
)
from roadice.gateway.web.risk_cache import CachedRisk
from roadice.gateway.web.schemas import OutlookPayload, RiskPayload, RoadPayload, build_road_payload
from roadice.models.domain.risk_level import Level

router = APIRouter(tags=["risk"])

LevelName = Literal["CLEAR", "YELLOW", "UNKNOWN", "ORANGE", "RED"]
_OMITTED_FIELDS = (
    "route_key",
    "outlook",
    "ice",
    "slippery",
    "hourly_surface_temp_c",
    "hourly_slippery",
    "hourly_level",
    "weather_run",
)
# Spreadsheets may rely on column indices.
_LAST_COLUMNS = ("has_position", "rule", "later_likely_at", "horizon_min", "is_portal", "direction", "depot")
RISK_CSV_COLUMNS = [
    field.name
    for field in (*fields(RiskPayload), *fields(OutlookPayload))
    if field.name not in _OMITTED_FIELDS + _LAST_COLUMNS
] + list(_LAST_COLUMNS)


@dataclass(frozen=True)
class NetworkRiskPayload:
    """`exercise` is true for simulated or replayed data. `threshold` is the probability at which an event is likely."""

    as_of: datetime
    exercise: bool
    threshold: float
    stations: list[RiskPayload]


@dataclass(frozen=True)
class RoadListPayload:
    as_of: datetime
    exercise: bool
    roads: list[RoadPayload]


@dataclass(frozen=True)
class StationHoursPayload:
    """`hourly` is null if the station's level is UNKNOWN."""

    id: str
    hourly: HourlyForecastPayload | None


@dataclass(frozen=True)
class NetworkHoursPayload:
    as_of: datetime
    exercise: bool
    threshold: float
    stations: list[StationHoursPayload]


def _select_risks(
    request: Request,
    road: Annotated[list[str] | None, Query(description="Any of these roads. An unknown road is a 404.")] = None,
    level: Annotated[list[LevelName] | None, Query(description="Any of these levels.")] = None,
    min_level: Annotated[LevelName, Query(description="The lowest level. UNKNOWN is always included.")] = "CLEAR",
    bbox: Annotated[str | None, Query(description="west,south,east,north in degrees.")] = None,
    limit: Annotated[int | None, Query(ge=1, description="The maximum number of stations.")] = None,
) -> list[CachedRisk]:
    levels = tuple(Level[name] for name in level or ())
    risk_filter = RiskFilter(tuple(road or ()), parse_bounding_box(bbox) if bbox else None, Level[min_level], levels)
    risks = get_cached_risks(request)
    risks.snapshot.validate_filter(risk_filter)
    return [risks.stations[risk.station.id] for risk in risks.snapshot.select_risks(risk_filter)[:limit]]


SelectedRisks = Annotated[list[CachedRisk], Depends(_select_risks)]


@router.get("/risk", name="risk", response_model=NetworkRiskPayload)
def get_risk(gateway: GatewayDependency, risks: SelectedRisks) -> Response:
    """Return the risk at each station, highest first."""
    return create_json_response(build_network_metadata(gateway) | {"stations": [entry.json for entry in risks]})


@router.get("/risk.geojson", name="risk_as_geojson")
def export_risk_geojson(gateway: GatewayDependency, risks: SelectedRisks) -> Response:
    """Return a point for each station, with the CSV's columns as properties. Without a position, geometry is null."""
    features = [_build_feature(entry.payload) for entry in risks]
    collection = {"type": "FeatureCollection", **build_network_metadata(gateway), "features": features}
    return create_json_response(collection, media_type="application/geo+json")


@router.get("/risk.csv", name="risk_as_csv", response_class=CsvResponse)
def export_risk_csv(gateway: GatewayDependency, risks: SelectedRisks) -> Response:
    """Return the risk at each station as CSV, with times in the network's time zone."""
    zone = gateway.cache.zone
    for entry in risks:
        if zone not in entry.csv_lines:
            entry.csv_lines[zone] = encode_csv_line(_flatten_risk(entry.payload).values(), zone)
    return join_csv_lines("risk", RISK_CSV_COLUMNS, [entry.csv_lines[zone] for entry in risks])


@router.get("/hourly", name="hourly", response_model=NetworkHoursPayload)
def get_hourly_forecasts(gateway: GatewayDependency, risks: SelectedRisks) -> Response:
    """Return each station's forecast during each hour, to 48 hours, highest risk first."""
    stations = [StationHoursPayload(entry.payload.id, build_hourly_payload(entry.source)) for entry in risks]
    return create_json_response(build_network_metadata(gateway) | {"stations": stations})


@router.get("/roads", name="roads", response_model=RoadListPayload)
def list_roads(request: Request, gateway: GatewayDependency) -> Response:
    """Return a summary of each road, highest risk first."""
    as_of, roads = to_datetime(gateway.cache.get_current_time()), _summarise_roads(request, gateway)
    return create_json_response(RoadListPayload(as_of, gateway.settings.is_simulation, roads))


@router.get("/roads.csv", name="roads_as_csv", response_class=CsvResponse)
def export_roads_csv(request: Request, gateway: GatewayDependency) -> Response:
    """Return the road summaries as CSV."""
    columns = [field.name for field in fields(RoadPayload)]
    return create_csv_response("roads", columns, map(vars, _summarise_roads(request, gateway)), gateway.cache.zone)


def parse_bounding_box(bbox: str) -> BoundingBox:
    try:
        west, south, east, north = map(float, bbox.split(","))
    except ValueError:
        raise InvalidError(f"bbox={bbox[:80]!r} must be four numbers: west,south,east,north") from None
    return BoundingBox(south, west, north, east)


def _build_feature(risk: RiskPayload) -> dict[str, object]:
    geometry = {"type": "Point", "coordinates": [risk.longitude, risk.latitude]} if risk.has_position else None
    return {"type": "Feature", "id": risk.id, "geometry": geometry, "properties": _flatten_risk(risk)}


def _flatten_risk(risk: RiskPayload) -> dict[str, object]:
    values = vars(risk) | (vars(risk.outlook) if risk.outlook else {})
    return {column: values.get(column) for column in RISK_CSV_COLUMNS}


def _summarise_roads(request: Request, gateway: Gateway) -> list[RoadPayload]:
    risks_by_road: dict[str, list[RiskPayload]] = {}
    for entry in get_cached_risks(request).stations.values():
        risks_by_road.setdefault(entry.payload.route_key, []).append(entry.payload)
    roads = {mode(sorted(risk.route for risk in risks)): risks for risks in risks_by_road.values()}
    return [
        build_road_payload(road, risks, gateway.alert_service.get_response_min(road)) for road, risks in roads.items()
    ]
