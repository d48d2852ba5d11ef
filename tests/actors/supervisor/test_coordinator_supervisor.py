from roadice.actors.fingerprint import compute_deployment_fingerprint
from roadice.actors.supervisor.coordinator_supervisor import START_TIMEOUT_S, CoordinatorSupervisor
from roadice.cluster.settings import Settings

SETTINGS = Settings(store="redis://localhost")
OTHER_SETTINGS = Settings(store="redis://localhost", stations_per_actor=2)


def start_supervisor(runtime, settings=SETTINGS, started_at=1):
    supervisor = CoordinatorSupervisor(settings, started_at, runtime)
    supervisor.ensure_coordinator()
    return supervisor


def test_gateways_with_the_same_fingerprint_share_one_coordinator(runtime):
    start_supervisor(runtime)
    coordinator = runtime.find_actor("coordinator")
    start_supervisor(runtime, started_at=2)
    assert runtime.find_actor("coordinator") is coordinator


def test_later_gateway_replaces_the_coordinator_and_the_earlier_one_warns_once(runtime, caplog):
    earlier = start_supervisor(runtime)
    later = start_supervisor(runtime, OTHER_SETTINGS, started_at=2)
    coordinator = runtime.find_actor("coordinator")
    for supervisor in [earlier, later] * 3:
        supervisor.ensure_coordinator()
    assert runtime.find_actor("coordinator") is coordinator
    assert coordinator.claim.remote().value == (compute_deployment_fingerprint(OTHER_SETTINGS), 2)
    assert caplog.text.count("later gateway") == 1


def test_unresponsive_coordinator_is_replaced_after_the_actor_timeout(runtime):
    supervisor = start_supervisor(runtime)
    coordinator = runtime.find_actor("coordinator")
    coordinator.is_suspended = True
    supervisor.ensure_coordinator()
    assert not coordinator.is_dead
    runtime.time_s += SETTINGS.actor_timeout_s
    supervisor.ensure_coordinator()
    supervisor.ensure_coordinator()
    assert runtime.find_actor("coordinator") is not coordinator


def test_starting_coordinator_has_a_longer_timeout(runtime):
    runtime.suspend_new_actors = True
    supervisor = start_supervisor(runtime)
    coordinator = runtime.find_actor("coordinator")
    runtime.time_s += SETTINGS.actor_timeout_s
    supervisor.ensure_coordinator()
    assert not coordinator.is_dead
    runtime.time_s += START_TIMEOUT_S
    supervisor.ensure_coordinator()
    assert coordinator.is_dead
