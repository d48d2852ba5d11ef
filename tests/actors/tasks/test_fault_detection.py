import pytest

from roadice.actors.tasks.fault_detection import FaultDetectionJob
from roadice.cluster.store.interface import run_transaction
from roadice.cluster.tables.readings import add_readings
from roadice.cluster.tables.stations import OUTAGES
from roadice.feeds.simulator.network import simulate_network
from roadice.gateway.services.sensor_muting import mute_sensor
from roadice.gateway.services.station_registry import ConflictPolicy, register_stations
from roadice.models.domain.arrays import DAY, HOUR
from roadice.models.domain.readings import Quantity
from roadice.models.domain.station import Fault


@pytest.mark.slow
def test_backfilled_fault_is_detected_once_and_mutes_are_kept(store):
    network = simulate_network(12, days=8, faults=False)
    now, faulty_readings = network.start_time, network.readings["SIM03"]
    fault_period = slice(*faulty_readings.times.searchsorted([now - 5 * DAY, now - 4 * DAY]))
    faulty_readings.values[fault_period, Quantity.AIR_TEMP_C] += 14

    def store_readings(start, end):
        batch = {
            station_id: readings.select_time_range(start, end) for station_id, readings in network.readings.items()
        }
        run_transaction(store, lambda transaction: add_readings(store, transaction, batch))

    register_stations(store, network.stations, ConflictPolicy.FAIL)
    mute_sensor(store, "SIM03", Quantity.GRIP, now, None, now)
    job = FaultDetectionJob(store)
    store_readings(now - DAY, now)
    job.detect_faults(now)
    assert [outage.fault for outage in OUTAGES.get(store, "SIM03")] == [Fault.MUTED]

    store_readings(0, now - DAY)
    job.detect_faults(now)
    outages = OUTAGES.get_all(store)
    detected, muted = outages["SIM03"]
    assert (detected.quantity, detected.fault, muted.fault) == (Quantity.AIR_TEMP_C, Fault.NEIGHBOURS, Fault.MUTED)
    assert now - 5 * DAY <= detected.start <= now - 5 * DAY + 9 * HOUR < detected.end < now

    FaultDetectionJob(store).detect_faults(now)
    assert OUTAGES.get_all(store) == outages
