"""The audit, on simulated networks with injected sensor faults."""

from dataclasses import replace

import numpy as np
import pytest

from roadice.feeds.simulator.network import DEFAULT_END_TIME, simulate_network
from roadice.models.domain.arrays import DAY, HOUR, MINUTE
from roadice.models.domain.readings import Quantity, SurfaceState
from roadice.models.domain.station import Fault, Outage
from roadice.models.quality.fault_detection import FaultDetector
from roadice.models.quality.neighbour_statistics import AUDIT_BLOCK_S

pytestmark = pytest.mark.slow

ROAD, AIR, DEW = Quantity.SURFACE_TEMP_C, Quantity.AIR_TEMP_C, Quantity.DEW_POINT_C
STATION_ID = "SIM04"  # the station that gets the faults
DAY_COUNT, STEP_MIN = 40, 30
START_TIME, END_TIME = DEFAULT_END_TIME - DAY_COUNT * DAY, DEFAULT_END_TIME
TIMES = np.arange(START_TIME, END_TIME + 1, STEP_MIN * MINUTE)
FAULT_TIME = START_TIME + 10 * DAY
NO_STATE_EVIDENCE = dict.fromkeys(
    [Quantity.GRIP, Quantity.WATER_FILM_MM, Quantity.PRECIP_MM_H, Quantity.PRECIP_TYPE], np.nan
)


@pytest.fixture(scope="module")
def network():
    """A network with healthy sensors, which has a reading at each of TIMES."""
    return simulate_network(days=DAY_COUNT, step_min=STEP_MIN, faults=False)


def create_detector(network):
    return FaultDetector(
        network.stations, lambda station_id, start, end: network.readings[station_id].select_time_range(start, end)
    )


def detect_outages(network, end=END_TIME, start=START_TIME):
    return create_detector(network).process_period({}, start, end)


def isolate_station(network):
    return replace(network, stations=[station for station in network.stations if station.id == STATION_ID])


def replace_columns(network, columns, station_id=STATION_ID):
    values = network.readings[station_id].values.copy()
    for quantity, column in columns.items():
        values[:, quantity] = column
    return replace(
        network, readings=network.readings | {station_id: replace(network.readings[station_id], values=values)}
    )


def add_offsets(network, offsets_c, station_id=STATION_ID):
    values = network.readings[station_id].values
    columns = {quantity: values[:, quantity] + offset_c for quantity, offset_c in offsets_c.items()}
    return replace_columns(network, columns, station_id)


def inject_steps(network, steps_c, repair_time=END_TIME):
    """Return `network` with each quantity offset by its step after FAULT_TIME, up to `repair_time`."""
    is_faulty = (TIMES > FAULT_TIME) & (repair_time >= TIMES)
    return add_offsets(network, {quantity: step_c * is_faulty for quantity, step_c in steps_c.items()})


def test_healthy_sensors_get_no_outage(network):
    assert detect_outages(network) == {}


def test_empty_network_has_no_outages(network):
    assert detect_outages(replace(network, stations=[])) == {}


@pytest.mark.parametrize(
    ("quantity", "step_c", "expected_fault", "max_delay_s"),
    [
        (ROAD, 2, Fault.DRIFT, 3 * DAY),
        (ROAD, -4, Fault.DRIFT, 3 * DAY),
        (AIR, 4, Fault.DRIFT, 3 * DAY),
        (ROAD, 11, Fault.NEIGHBOURS, 6 * HOUR),
        (DEW, -22, Fault.NEIGHBOURS, 6 * HOUR),
    ],
)
def test_outage_covers_only_the_faulty_sensor_until_its_repair(network, quantity, step_c, expected_fault, max_delay_s):
    repair_time = FAULT_TIME + 5 * DAY
    outages = detect_outages(inject_steps(network, {quantity: step_c}, repair_time), repair_time + 5 * DAY)
    ((station_id, (outage,)),) = outages.items()
    assert (station_id, outage.quantity, outage.fault) == (STATION_ID, quantity, expected_fault)
    assert FAULT_TIME < outage.start <= FAULT_TIME + max_delay_s
    assert repair_time < outage.end <= repair_time + 2 * DAY


def test_warm_bias_never_becomes_the_baseline(network):
    (outage,) = detect_outages(inject_steps(network, {ROAD: 2}))[STATION_ID]
    assert outage.end is None


def test_cold_pool_that_moves_all_sensors_is_no_fault(network):
    network = inject_steps(network, dict.fromkeys([ROAD, AIR, DEW], -9), FAULT_TIME + 10 * HOUR)
    assert detect_outages(network, FAULT_TIME + 3 * DAY) == {}


def test_station_without_peers_is_checked_against_its_own_sensors(network):
    second_road = Quantity.SURFACE_TEMP_2_C
    network = replace_columns(network, {second_road: network.readings[STATION_ID].values[:, ROAD] + 0.3})
    (outage,) = detect_outages(isolate_station(inject_steps(network, {second_road: -22})), FAULT_TIME + DAY)[STATION_ID]
    assert (outage.quantity, outage.fault) == (second_road, Fault.NEIGHBOURS)


def test_hourly_processing_with_restarts_equals_one_call_and_is_idempotent(network):
    network, end = inject_steps(network, {ROAD: 2, DEW: 12}, FAULT_TIME + 3 * DAY), FAULT_TIME + 6 * DAY
    restart_interval_h = 50
    outages = {}
    for hour_index, start in enumerate(range(FAULT_TIME - DAY, end, HOUR)):
        if hour_index % restart_interval_h == 0:
            detector = create_detector(network)
        outages |= detector.process_period(outages, start, start + HOUR)
    assert outages == detect_outages(network, end)
    assert len(outages[STATION_ID]) == 2
    assert detector.process_period(outages, START_TIME, end) == {}


def test_mute_does_not_end_when_the_sensor_recovers(network):
    outages = {STATION_ID: [Outage(ROAD, Fault.MUTED, FAULT_TIME)]}
    detector = create_detector(inject_steps(network, {ROAD: 3}, FAULT_TIME + 2 * DAY))
    assert detector.process_period(outages, START_TIME, FAULT_TIME + 6 * DAY) == {}


def test_renewal_ends_the_outage_and_resets_the_baseline(network):
    renewed_at = FAULT_TIME + 4 * DAY
    stations = [
        replace(station, renewed_at=renewed_at) if station.id == STATION_ID else station for station in network.stations
    ]
    (outage,) = detect_outages(inject_steps(replace(network, stations=stations), {ROAD: 3}))[STATION_ID]
    assert renewed_at <= outage.end <= renewed_at + AUDIT_BLOCK_S


@pytest.mark.parametrize(("seed", "has_heights"), [(0, True), (1, False)])
def test_fault_is_detected_in_mountains_with_few_false_outages(seed, has_heights):
    network = simulate_network(20, seed, days=60, step_min=STEP_MIN, faults=False, terrain="mountain")
    if not has_heights:
        network = replace(network, stations=[replace(station, height_m=None) for station in network.stations])
    times = network.readings[STATION_ID].times
    fault_time = times[0] + 30 * DAY
    outages = detect_outages(add_offsets(network, {ROAD: 5 * (times > fault_time)}), start=int(times[0]))
    assert any(
        outage.quantity is ROAD and fault_time < outage.start < fault_time + 5 * DAY
        for outage in outages.pop(STATION_ID)
    )
    assert sum(map(len, outages.values())) <= 5


def test_air_anomaly_shared_by_five_stations_is_no_fault(network):
    for station in network.stations[:5]:
        network = add_offsets(network, {AIR: -4 * (TIMES > FAULT_TIME)}, station.id)
    assert detect_outages(replace(network, stations=network.stations[:12]), FAULT_TIME + 4 * DAY) == {}


def test_small_cold_road_bias_is_no_fault(network):
    assert detect_outages(inject_steps(network, {ROAD: -1.5}), FAULT_TIME + 6 * DAY) == {}


def test_warm_bias_from_the_first_day_is_an_outage_until_its_repair(network):
    repair_time = START_TIME + 25 * DAY
    ((station_id, (outage,)),) = detect_outages(add_offsets(network, {ROAD: 5.5 * (repair_time > TIMES)})).items()
    assert (station_id, outage.quantity, outage.fault) == (STATION_ID, ROAD, Fault.DRIFT)
    assert outage.start < START_TIME + 7 * DAY
    assert repair_time < outage.end < repair_time + 7 * DAY


def test_cold_air_bias_opens_no_road_outage(network):
    assert detect_outages(add_offsets(network, {AIR: -5}), FAULT_TIME) == {}


def test_drift_over_months_is_detected_also_after_a_restart():
    network = simulate_network(6, days=130, step_min=60, faults=False)
    times = network.readings[STATION_ID].times
    drift_c_per_day, drift_start = 0.03, times[0] + 20 * DAY
    network = add_offsets(network, {ROAD: drift_c_per_day * np.maximum(times - drift_start, 0) / DAY})
    outages = detect_outages(network, start=int(times[0]))
    (outage,) = outages[STATION_ID]
    assert (outage.quantity, outage.fault, outage.end) == (ROAD, Fault.DRIFT, None)
    assert detect_outages(network, start=outage.start - DAY) == outages


@pytest.mark.parametrize("step_c", [3, 11, 15])
def test_outage_stays_open_while_the_sensor_is_silent(network, step_c):
    offsets_c = np.select([TIMES > FAULT_TIME + 4 * DAY, TIMES > FAULT_TIME], [np.nan, step_c])
    (outage,) = detect_outages(add_offsets(network, {ROAD: offsets_c}))[STATION_ID]
    assert outage.end is None


STATE_CHANGE_TIME, STATE_END_TIME = FAULT_TIME + 2 * DAY, FAULT_TIME + 3 * DAY


@pytest.fixture(
    params=[
        (SurfaceState.DRY, Quantity.GRIP, 0.5),
        (SurfaceState.DRY, Quantity.WATER_FILM_MM, 0.6),
        (SurfaceState.DRY, Quantity.PRECIP_MM_H, 2),
        (SurfaceState.MOIST, Quantity.ICE_FILM_MM, 0.5),
        (SurfaceState.WET, Quantity.ICE_FILM_MM, 0.3),
    ],
    ids=lambda param: f"{param[0].name}-{param[1].name}",
)
def stuck_state_network(request, network):
    """One station whose state is constant until STATE_CHANGE_TIME, and contradicted from FAULT_TIME."""
    state, quantity, value = request.param
    columns = {
        quantity: np.where(TIMES > FAULT_TIME, value, np.nan),
        Quantity.SURFACE_STATE: np.where(TIMES < STATE_CHANGE_TIME, state, SurfaceState.ICE),
    }
    return isolate_station(replace_columns(network, NO_STATE_EVIDENCE | columns))


def test_contradicted_state_is_stuck_until_it_changes(stuck_state_network):
    (outage,) = detect_outages(stuck_state_network, STATE_END_TIME)[STATION_ID]
    assert (outage.quantity, outage.fault) == (Quantity.SURFACE_STATE, Fault.STUCK)
    assert FAULT_TIME < outage.start <= FAULT_TIME + 7 * HOUR
    assert STATE_CHANGE_TIME <= outage.end <= STATE_CHANGE_TIME + AUDIT_BLOCK_S


def test_hourly_state_processing_equals_one_call_and_is_idempotent(stuck_state_network):
    outages, detector = {}, create_detector(stuck_state_network)
    for start in range(FAULT_TIME - DAY, STATE_END_TIME, HOUR):
        outages |= detector.process_period(outages, start, start + HOUR)
    assert outages == detect_outages(stuck_state_network, STATE_END_TIME)
    assert detector.process_period(outages, START_TIME, STATE_END_TIME) == {}


@pytest.mark.parametrize(
    ("state", "peer_state", "expected_faults"),
    [(SurfaceState.DRY, SurfaceState.WET, [Fault.STUCK]), (SurfaceState.WET, SurfaceState.DRY, [])],
)
def test_peers_contradict_a_state_only_with_a_worse_one(network, state, peer_state, expected_faults):
    for station in network.stations:
        columns = {Quantity.SURFACE_STATE: state if station.id == STATION_ID else peer_state}
        network = replace_columns(network, NO_STATE_EVIDENCE | columns, station.id)
    outages = detect_outages(network, START_TIME + DAY)
    assert [outage.fault for station_outages in outages.values() for outage in station_outages] == expected_faults
