from roadice import importer, server_destination
from roadice.cluster.tables.readings import load_readings
from roadice.cluster.tables.stations import STATIONS
from roadice.feeds.reader.batch_builder import ImportBatch
from roadice.feeds.simulator.network import simulate_network
from tests.support.gateway import NOW


def test_import_above_the_batch_limit_is_split_without_loss(client, store, monkeypatch):
    monkeypatch.setattr(server_destination, "MAX_READINGS_PER_BATCH", 70)
    monkeypatch.setattr("roadice.client.imports.MAX_READINGS_PER_BATCH", 70)
    network = simulate_network(3, days=2, end=NOW)
    result = importer.import_batches(
        server_destination.ServerDestination(client), network.stations, [ImportBatch(network.readings)]
    )
    assert result.stored_count == sum(map(len, network.readings.values()))
    assert {station_id: load_readings(store, station_id, 0, NOW) for station_id in network.readings} == network.readings
    assert list(STATIONS.get_all(store).values()) == network.stations
