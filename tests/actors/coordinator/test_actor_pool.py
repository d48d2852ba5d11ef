import pytest

from roadice.actors.coordinator import actor_pool
from roadice.actors.coordinator.actor_pool import (
    ACTOR_MEMORY_BYTES,
    MAX_ACTORS_PER_CORE,
    MAX_STARTS_PER_CORE,
    RESTART_DELAY_S,
    StationActorPool,
)
from roadice.actors.station.messages import StationFailure
from roadice.cluster.settings import Settings
from roadice.cluster.tables.stations import STATIONS
from roadice.models.domain.station import Station
from tests.support.gateway import NOW

SETTINGS = Settings()


@pytest.fixture(autouse=True)
def registered_stations(store):
    for station_id in "abc":
        STATIONS.commit_value(store, station_id, Station(station_id, 54, 23))


def start_actors(pool):
    """Start the missing actors, and return their stations."""
    pool.supervise_actors()
    pool.collect_results([])
    return pool.pop_restarted_station_ids()


def create_pool(runtime, station_ids="ab", settings=SETTINGS):
    pool = StationActorPool(settings, runtime)
    pool.set_stations(set(station_ids))
    assert start_actors(pool) == set(station_ids)
    return pool


def update_stations(pool, station_ids):
    groups = pool.group_by_idle_actor(station_ids)
    for actor, group in groups.items():
        pool.request_update(actor, NOW, group)
    return dict(pool.collect_results(groups))


def test_capacity_is_limited_by_cores_or_by_memory(runtime):
    pool = StationActorPool(Settings(stations_per_actor=3), runtime)
    runtime.resources = {"CPU": 1, "memory": 1 << 40}
    assert pool.measure_capacity() == 3 * MAX_ACTORS_PER_CORE
    runtime.resources["memory"] = 10 * ACTOR_MEMORY_BYTES
    assert pool.measure_capacity() == 3 * 8


def test_new_station_fills_a_vacancy_in_an_existing_actor(runtime):
    pool = create_pool(runtime, "abc", Settings(stations_per_actor=2))
    pool.set_stations(set("bcd"))
    assert {name: actor.station_ids for name, actor in pool.actors.items()} == {
        "stations 0": {"b", "d"},
        "stations 1": {"c"},
    }
    method_name, ref = runtime.find_actor("stations 0").calls[-1]
    assert (method_name, ref.arguments) == ("evict_stations", (["a"],))


def test_new_pool_reuses_needed_actors_and_kills_the_others(runtime):
    create_pool(runtime, "ab")
    needed, unneeded = runtime.find_actor("station a"), runtime.find_actor("station b")
    create_pool(runtime, "a")
    assert runtime.find_actor("station a") is needed
    assert unneeded.is_dead


def test_actors_of_another_deployment_are_replaced(runtime):
    create_pool(runtime)
    outdated = runtime.find_actor("station a")
    create_pool(runtime, settings=Settings(stale_after_min=120))
    assert runtime.find_actor("station a") is not outdated


def test_concurrent_starts_are_limited(runtime):
    runtime.suspend_new_actors = True
    pool = StationActorPool(SETTINGS, runtime)
    pool.set_stations(set(map(str, range(50))))
    assert start_actors(pool) == start_actors(pool) == set()
    assert len(runtime.named_actors) == MAX_STARTS_PER_CORE * runtime.resources["CPU"]


def test_only_the_first_round_waits_for_a_slow_actor(runtime):
    pool = create_pool(runtime)
    slow_actor, started_at = runtime.find_actor("station a"), runtime.time_s
    slow_actor.is_suspended = True
    assert update_stations(pool, "ab").keys() == {"b"}
    assert 0 < runtime.time_s - started_at <= SETTINGS.round_timeout_s

    runtime.time_s += SETTINGS.round_timeout_s
    slow_actor.resume_calls()
    assert dict(pool.collect_results([])).keys() == {"a"}
    slow_actor.is_suspended, started_at = True, runtime.time_s
    assert update_stations(pool, "ab").keys() == {"b"}
    assert runtime.time_s == started_at


def test_round_timeout_grows_with_the_stations_of_an_actor(runtime, monkeypatch):
    monkeypatch.setattr(actor_pool, "ROUND_TIMEOUT_PER_STATION_S", SETTINGS.round_timeout_s)
    pool = create_pool(runtime, "abc", Settings(stations_per_actor=2))
    large_actor, started_at = runtime.find_actor("stations 0"), runtime.time_s
    large_actor.is_suspended = True
    assert update_stations(pool, "abc").keys() == {"c"}
    assert runtime.time_s - started_at == 2.5 * SETTINGS.round_timeout_s

    large_actor.resume_calls()  # within the allowance for three stations, so the next round waits for it again
    assert dict(pool.collect_results([])).keys() == {"a", "b"}
    assert not pool.actors["stations 0"].is_slow


def test_actor_is_restarted_after_its_timeout(runtime):
    pool = create_pool(runtime)
    actor = runtime.find_actor("station a")
    actor.is_suspended = True
    update_stations(pool, "a")
    assert (start_actors(pool), actor.restart_count) == (set(), 0)
    runtime.time_s += SETTINGS.actor_timeout_s
    assert (start_actors(pool), actor.restart_count) == (set(), 1)
    assert pool.is_busy
    runtime.time_s += RESTART_DELAY_S
    assert start_actors(pool) == {"a"}
    assert not pool.is_busy


def test_failing_station_does_not_affect_the_others_of_its_actor(runtime):
    pool = create_pool(runtime, ["a", "unregistered"], Settings(stations_per_actor=2))
    results = update_stations(pool, ["a", "unregistered"])
    assert "not in the registry" in results["unregistered"].traceback
    assert not isinstance(results["a"], StationFailure)
    assert not pool.is_busy


def test_model_is_sent_again_only_after_a_restart(runtime):
    def is_model_sent():
        pool.request_forecasts(pool.actors["station a"], NOW, {}, 1, "model")
        pool.collect_results([])
        return "model" in actor.calls[-1][1].arguments

    pool = create_pool(runtime, "a")
    actor = runtime.find_actor("station a")
    assert [is_model_sent(), is_model_sent()] == [True, False]
    actor.kill_process(restart=True)
    assert not is_model_sent()  # the actor refuses this call, which reveals the restart
    runtime.time_s += RESTART_DELAY_S
    assert start_actors(pool) == {"a"}
    assert is_model_sent()
