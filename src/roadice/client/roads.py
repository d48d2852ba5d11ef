"""The client's calls for roads and their sections."""

from collections.abc import Iterable
from datetime import datetime

from roadice.client.connection import ClientConnection, to_timestamp
from roadice.protos import risk_pb2, roads_pb2
from roadice.protos.alerts_pb2 import DIRECTION_BOTH, Direction
from roadice.protos.roads_pb2_grpc import RoadsStub


class RoadClient(ClientConnection):
    """The methods of `Client` for roads and their sections."""

    def get_sections(
        self,
        risk_filter: risk_pb2.RiskFilter | None = None,
        *,
        from_km: float | None = None,
        to_km: float | None = None,
        direction: Direction.ValueType = DIRECTION_BOTH,
        include_hours: bool = False,
        include_line: bool = False,
    ) -> roads_pb2.SectionList:
        """Return the forecast of each section that passes `risk_filter`. A range or a direction needs a road in it."""
        request = roads_pb2.GetSectionsRequest(
            filter=risk_filter,
            from_km=from_km,
            to_km=to_km,
            direction=direction,
            include_hours=include_hours,
            include_line=include_line,
        )
        return self._call_rpc(RoadsStub(self._channel).GetSections, request)

    def get_route(
        self, *legs: str, depart: datetime | str = "", speed_kmh: float | None = None
    ) -> roads_pb2.RouteForecast:
        """Return what a route will be like. A leg is "ROAD:FROM:TO" or "ROAD".

        `depart` is an aware datetime, or a time such as "05:00" in the network's time zone. The default is now.
        """
        if isinstance(depart, datetime):
            to_timestamp(depart)  # rejects a naive time
            depart = depart.isoformat()
        request = roads_pb2.GetRouteRequest(legs=legs, depart=depart, speed_kmh=speed_kmh)
        return self._call_rpc(RoadsStub(self._channel).GetRoute, request)

    def list_roads(self) -> roads_pb2.RoadList:
        """Return each road that is imported or that a station names."""
        return self._call_rpc(RoadsStub(self._channel).ListRoads, roads_pb2.ListRoadsRequest())

    def import_roads(
        self, roads: Iterable[roads_pb2.ImportedRoad], *, dry_run: bool = False
    ) -> roads_pb2.ImportRoadsResponse:
        """Store all of `roads` or none. Lines replace a road's lines, and features those of their kinds."""
        request = roads_pb2.ImportRoadsRequest(roads=roads, dry_run=dry_run)
        return self._call_rpc(RoadsStub(self._channel).ImportRoads, request)

    def remove_road(self, name: str, part: str = "") -> None:
        """Remove what was imported for a road, or only `part`: "lines" or a kind of feature."""
        self._call_rpc(RoadsStub(self._channel).RemoveRoad, roads_pb2.RemoveRoadRequest(name=name, part=part))
