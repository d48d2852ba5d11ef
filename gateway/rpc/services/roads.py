"""The Roads service: imported roads, and the forecasts of sections and routes."""

import asyncio
from functools import partial

from roadice.cluster.tables.roads.network import ROADS
from roadice.cluster.tables.stations import STATIONS
from roadice.gateway.application import Gateway
from roadice.gateway.identity import get_current_user
from roadice.gateway.roads.registry import import_roads, remove_road
from roadice.gateway.roads.route_query import build_route_payload, parse_departure
from roadice.gateway.roads.section_service import SectionService
from roadice.gateway.rpc.converters import roads as converters
from roadice.gateway.rpc.method_table import Access, MethodBinding
from roadice.models.roads.review import describe_roads
from roadice.protos import roads_pb2 as pb

SERVICE = pb.DESCRIPTOR.services_by_name["Roads"]


class RoadHandlers:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway, self._cache, self._is_simulation = gateway, gateway.cache, gateway.settings.is_simulation
        self._sections = gateway.get_component(SectionService)

    async def get_sections(self, request: pb.GetSectionsRequest) -> bytes:
        """Return a cached response on the event loop, or else compute it in a thread."""
        key, snapshot = request.SerializeToString(), self._sections.find_snapshot()
        if snapshot and (response := snapshot.responses.get(key)):
            return response
        encode = partial(converters.encode_sections, request, is_simulation=self._is_simulation)
        return await asyncio.to_thread(lambda: self._sections.get_snapshot().get_response(key, encode))

    def get_route(self, request: pb.GetRouteRequest) -> pb.RouteForecast:
        snapshot, speed_kmh = (
            self._sections.get_snapshot(),
            request.speed_kmh if request.HasField("speed_kmh") else None,
        )
        departure = parse_departure(request.depart, snapshot.as_of, self._cache.zone)
        route = build_route_payload(snapshot, request.legs, departure, speed_kmh, is_simulation=self._is_simulation)
        return converters.route_to_proto(route)

    def list_roads(self, _: pb.ListRoadsRequest) -> pb.RoadList:
        roads = describe_roads(self._sections.get_table(), self._cache[ROADS].values(), self._cache[STATIONS].values())
        return pb.RoadList(roads=converters.descriptions_to_proto(roads))

    def import_roads(self, request: pb.ImportRoadsRequest) -> pb.ImportRoadsResponse:
        roads, now = list(map(converters.road_from_proto, request.roads)), self._cache.get_current_time()
        result = self._gateway.apply_write(
            import_roads, roads, now=now, user=get_current_user(), dry_run=request.dry_run
        )
        return converters.import_result_to_proto(result)

    def remove_road(self, request: pb.RemoveRoadRequest) -> pb.RemoveRoadResponse:
        now = self._cache.get_current_time()
        self._gateway.apply_write(remove_road, request.name, request.part, now=now, user=get_current_user())
        return pb.RemoveRoadResponse()


def build_method_table(gateway: Gateway) -> dict[str, MethodBinding]:
    """Return the binding of each method, by its name in roads.proto."""
    handlers = RoadHandlers(gateway)
    return {
        "GetSections": MethodBinding(handlers.get_sections, Access.READ),
        "GetRoute": MethodBinding(handlers.get_route, Access.READ),
        "ListRoads": MethodBinding(handlers.list_roads, Access.READ),
        "ImportRoads": MethodBinding(handlers.import_roads, Access.WRITE),
        "RemoveRoad": MethodBinding(handlers.remove_road, Access.WRITE),
    }
