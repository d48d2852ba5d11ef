"""The coordinator with the real station logic and a real store, but without Ray."""

import pytest

from roadice.actors.coordinator.actor_pool import ACTOR_MEMORY_BYTES
from roadice.actors.coordinator.control_loop import CAPACITY_CHECK_INTERVAL_S, Coordinator
from roadice.cluster.settings import Settings
from roadice.cluster.store.interface import run_transaction
from roadice.cluster.tables.clock import CLOCK_KEY, SIMULATED_TIME
from roadice.cluster.tables.fleet import ACTOR_STARTS, COORDINATOR_NAME, HEARTBEATS, ActorStart
from roadice.cluster.tables.forecasts import FORECASTS, SCORECARDS, load_hourly_forecasts
from roadice.cluster.tables.readings import add_readings
from roadice.cluster.tables.stations import OUTAGES, STATIONS
from roadice.cluster.tables.training_runs import queue_run
from roadice.models.domain.arrays import HOUR, MINUTE
from roadice.models.domain.readings import Quantity, Readings
from roadice.models.domain.station import Fault, Outage, Station
from roadice.models.training.schedule import TrainingTask
from tests.support.gateway import NOW

SETTINGS = Settings(is_simulation=True, retrain_days=0)
STATION_IDS = {"a", "b", "c"}
MAX_ITERATIONS = 10


def add_reading(store, station_id, timestamp):
    readings = Readings.from_columns([timestamp])
    readings.values[:, [Quantity.SURFACE_TEMP_C, Quantity.AIR_TEMP_C]] = 5, 4
    run_transaction(store, lambda transaction: add_readings(store, transaction, {station_id: readings}))


def set_time(store, now):
    SIMULATED_TIME.commit_value(store, CLOCK_KEY, now)


def process_changes(coordinator, store):
    """Iterate until the heartbeat reports the current revision, and return the stations that got a new forecast."""
    revision = store.get_changes([]).revision
    for _ in range(MAX_ITERATIONS):
        coordinator.run_iteration()
        if HEARTBEATS.get(store, COORDINATOR_NAME).processed_revision >= revision:
            return {record.key for record in store.get_changes([FORECASTS.kind], revision).records}
    pytest.fail(f"revision {revision} was not processed in {MAX_ITERATIONS} iterations")


@pytest.fixture(autouse=True)
def registered_stations(store):
    for index, station_id in enumerate(sorted(STATION_IDS)):
        STATIONS.commit_value(store, station_id, Station(station_id, 54 + index / 10, 23))
        add_reading(store, station_id, NOW)
    set_time(store, NOW)


@pytest.fixture
def coordinator(store, runtime):
    coordinator = Coordinator(SETTINGS, store, runtime)
    assert process_changes(coordinator, store) == STATION_IDS
    return coordinator


def test_idle_coordinator_calls_no_actor(coordinator):
    assert not coordinator.run_iteration()


def test_reading_schedules_only_its_station_and_the_hour_keeps_its_first_forecast(coordinator, store):
    set_time(store, NOW + 10 * MINUTE)
    add_reading(store, "b", NOW + 10 * MINUTE)
    assert process_changes(coordinator, store) == {"b"}
    assert FORECASTS.get(store, "b").issued_at == NOW + 10 * MINUTE
    assert [forecast.issued_at for forecast in load_hourly_forecasts(store, "b", NOW, NOW + HOUR)] == [NOW]
    assert SCORECARDS.get_all(store).keys() == STATION_IDS


def test_new_hour_schedules_every_station(coordinator, store):
    set_time(store, NOW + HOUR - 1)
    assert process_changes(coordinator, store) == set()
    set_time(store, NOW + HOUR)
    assert process_changes(coordinator, store) == STATION_IDS


def test_outage_schedules_every_station(coordinator, store):
    OUTAGES.commit_value(store, "a", (Outage(Quantity.AIR_TEMP_C, Fault.MUTED, NOW),))
    assert process_changes(coordinator, store) == STATION_IDS


def test_future_reading_schedules_its_station_at_its_timestamp(coordinator, store):
    add_reading(store, "a", NOW + 5 * MINUTE)
    process_changes(coordinator, store)
    set_time(store, NOW + 5 * MINUTE)
    assert process_changes(coordinator, store) == {"a"}
    assert FORECASTS.get(store, "a").observed_at == NOW + 5 * MINUTE


def test_actor_restart_schedules_its_station(coordinator, store, runtime):
    runtime.find_actor("station c").kill_process(restart=True)
    ACTOR_STARTS.commit_value(store, "station c", ActorStart("session", 1, 1))
    assert process_changes(coordinator, store) == {"c"}


def test_revision_is_not_reported_while_an_actor_is_busy(coordinator, store, runtime):
    processed_revision = HEARTBEATS.get(store, COORDINATOR_NAME).processed_revision
    runtime.find_actor("station a").is_suspended = True
    set_time(store, NOW + HOUR)
    coordinator.run_iteration()
    issue_times = {station_id: forecast.issued_at for station_id, forecast in FORECASTS.get_all(store).items()}
    assert issue_times == {"a": NOW, "b": NOW + HOUR, "c": NOW + HOUR}
    assert HEARTBEATS.get(store, COORDINATOR_NAME).processed_revision == processed_revision
    runtime.find_actor("station a").resume_calls()
    assert process_changes(coordinator, store) == {"a"}


@pytest.mark.parametrize(("stations_per_actor", "expected_ids"), [(1, {"b"}), (2, {"b", "c"})])
def test_station_without_a_position_is_served_only_after_the_capacity_grows(
    store, runtime, stations_per_actor, expected_ids
):
    STATIONS.commit_value(store, "a", Station("a", 54, 23, has_position=False))
    runtime.resources["memory"] = 2 * ACTOR_MEMORY_BYTES  # one actor, after the share for training
    coordinator = Coordinator(SETTINGS.model_copy(update={"stations_per_actor": stations_per_actor}), store, runtime)
    assert process_changes(coordinator, store) == expected_ids
    runtime.resources["memory"] *= 10
    runtime.time_s += CAPACITY_CHECK_INTERVAL_S + 1
    process_changes(coordinator, store)
    assert FORECASTS.get_all(store).keys() == STATION_IDS


def test_training_waits_for_fault_detection(store, runtime):
    coordinator = Coordinator(SETTINGS, store, runtime)
    [detector] = runtime.unnamed_actors
    detector.is_suspended = True
    queue_run(store, TrainingTask.RETRAIN, NOW)
    for _ in range(MAX_ITERATIONS):
        coordinator.run_iteration()
    assert FORECASTS.get_all(store).keys() == STATION_IDS
    assert not runtime.tasks
    detector.resume_calls()
    process_changes(coordinator, store)
    assert len(runtime.tasks) == 1


def test_failure_count_is_reset_once_all_changes_are_processed(store, runtime):
    coordinator = Coordinator(SETTINGS, store, runtime, failure_count=2)
    coordinator.run_iteration()
    assert HEARTBEATS.get(store, COORDINATOR_NAME).failure_count == 2
    process_changes(coordinator, store)
    assert HEARTBEATS.get(store, COORDINATOR_NAME).failure_count == 0
