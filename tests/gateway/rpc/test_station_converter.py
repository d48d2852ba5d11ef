from roadice.gateway.rpc.converters.stations import station_from_proto, station_to_proto
from roadice.models.domain.station import Station


def test_portal_direction_and_depot_survive_conversion():
    for fields in ({}, {"is_portal": False}, {"is_portal": True, "direction": "上行", "depot": "North"}):
        station = Station("A", 40, 116, **fields)
        assert station_from_proto(station_to_proto(station)) == station
