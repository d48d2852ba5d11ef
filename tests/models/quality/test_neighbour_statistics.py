from roadice.models.domain.station import Station
from roadice.models.quality.neighbour_statistics import find_nearest_peers


def test_station_without_position_has_no_peers_and_is_no_peer():
    unpositioned_index = 3
    stations = [
        Station(str(index), 55, 24 + index / 10, has_position=index != unpositioned_index) for index in range(6)
    ]
    peers = find_nearest_peers(stations)
    assert (peers[unpositioned_index] == len(stations)).all()
    assert unpositioned_index not in peers
    assert peers[0, :5].tolist() == [1, 2, 4, 5, len(stations)]
