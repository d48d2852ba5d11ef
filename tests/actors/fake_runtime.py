"""An in-process substitute for `RayRuntime`, with a manual clock. Station actors run the product's own logic."""

from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace

from ray.exceptions import GetTimeoutError, RayActorError, RayError

from roadice.actors.coordinator.actor import CoordinatorActor
from roadice.actors.fingerprint import compute_deployment_fingerprint
from roadice.actors.station.actor import StationActor, StationEndpoint
from roadice.actors.station.host import StationHost
from roadice.actors.tasks.fault_detection import FaultDetectionJob
from roadice.cluster.settings import Settings


@dataclass(eq=False)
class FakeRef:
    """The result of a call. A task stays pending until the test calls `set_result`."""

    arguments: tuple = ()
    is_ready: bool = False
    value: object = None
    error: RayError | None = None

    def set_result(self, value=None, error=None):
        self.is_ready, self.value, self.error = True, value, error


class FakeActor:
    """An actor handle that executes each call immediately, unless the actor is suspended."""

    def __init__(self, create_instance):
        self._create_instance = create_instance
        self._instance = create_instance()
        self._pending_calls = []
        self.is_suspended = self.is_dead = False
        self.restart_count = 0
        self.calls = []

    def __getattr__(self, method_name):
        method = SimpleNamespace(remote=partial(self._submit_call, method_name))
        method.options = lambda **_: method
        return method

    def resume_calls(self):
        self.is_suspended = False
        while self._pending_calls:
            method_name, ref = self._pending_calls.pop(0)
            try:
                ref.set_result(getattr(self._instance, method_name)(*ref.arguments))
            except Exception as error:
                ref.set_result(error=RayError(repr(error)))

    def kill_process(self, *, restart):
        while self._pending_calls:
            self._pending_calls.pop()[1].set_result(error=RayActorError())
        self._instance, self.is_suspended, self.is_dead = self._create_instance(), False, not restart
        self.restart_count += restart

    def _submit_call(self, method_name, *arguments):
        ref = FakeRef(arguments)
        self.calls.append((method_name, ref))
        if self.is_dead:
            ref.set_result(error=RayActorError())
        else:
            self._pending_calls.append((method_name, ref))
            if not self.is_suspended:
                self.resume_calls()
        return ref


class FakeRuntime:
    def __init__(self, store):
        self._store = store
        self.time_s = 1000.0
        self.resources = {"CPU": 2, "memory": 8 << 30}
        self.suspend_new_actors = False
        self.named_actors, self.unnamed_actors = {}, []
        self.tasks, self.cancelled_tasks = [], []

    def find_actor(self, name):
        """Return the live actor whose name, without the deployment fingerprint, is `name`."""
        [actor] = [self.named_actors[key] for key in self.list_actor_names() if key.partition(" @")[0] == name]
        return actor

    def start_actor(self, actor_type, *arguments, name=None, **_):
        if name in self.list_actor_names():
            return self.named_actors[name]
        actor = FakeActor(partial(self._create_instance, actor_type, arguments))
        actor.is_suspended = self.suspend_new_actors
        if name:
            self.named_actors[name] = actor
        else:
            self.unnamed_actors.append(actor)
        return actor

    def start_task(self, function, *arguments, **_):
        self.tasks.append(FakeRef(arguments))
        return self.tasks[-1]

    def wait_for_results(self, refs, count, timeout_s):
        ready = [ref for ref in refs if ref.is_ready][:count]
        if len(ready) < count:
            self.time_s += timeout_s
        return ready, [ref for ref in refs if ref not in ready]

    def is_ready(self, ref):
        return ref.is_ready

    def get_result(self, ref, timeout_s=None):
        if not ref.is_ready:
            self.time_s += timeout_s
            raise GetTimeoutError("timed out")
        if ref.error:
            raise ref.error
        return ref.value

    def put_object(self, value):
        return value

    def cancel_task(self, ref):
        self.cancelled_tasks.append(ref)

    def kill_actor(self, handle, *, restart=False):
        handle.kill_process(restart=restart)

    def kill_named_actor(self, name):
        self.kill_actor(self.named_actors[name])

    def list_actor_names(self):
        return [name for name, actor in self.named_actors.items() if not actor.is_dead]

    def get_station_resource(self, resource):
        return self.resources[resource]

    def check_connection(self):
        pass

    def get_monotonic_time(self):
        return self.time_s

    def _create_instance(self, actor_type, arguments):
        if actor_type is StationActor:
            _, _, policy = arguments
            return StationEndpoint(StationHost(self._store, policy))
        if actor_type is CoordinatorActor:
            settings_json, started_at = arguments
            fingerprint = compute_deployment_fingerprint(Settings.model_validate_json(settings_json))
            return SimpleNamespace(claim=lambda: (fingerprint, started_at))
        return FaultDetectionJob(self._store)
