"""The state that the coordinator and the station actors report about themselves."""

from dataclasses import dataclass

from roadice.cluster.store.json_codec import declare_record
from roadice.cluster.store.table import create_json_table

COORDINATOR_NAME = "coordinator"
HEARTBEAT_INTERVAL_S = 3


@dataclass(frozen=True)
class Heartbeat:
    """The coordinator's status, written every HEARTBEAT_INTERVAL_S and whenever it has processed all changes."""

    sent_at: float  # wall-clock time
    processed_revision: int  # every change up to this revision of the store is in the forecasts
    capacity: int  # the maximum number of stations in the cluster
    actor_count: int
    ready_actor_count: int
    pid: int
    failure_count: int = 0  # consecutive failures of the control loop


@dataclass(frozen=True)
class ActorStart:
    """The record that a station actor writes each time its process starts."""

    session_name: str  # of the Ray cluster; the first start in a new cluster is not counted as a restart
    pid: int
    restart_count: int


declare_record(
    Heartbeat,
    sent_at="at",
    processed_revision="settled",
    capacity="capacity",
    actor_count="actors",
    ready_actor_count="actors_ready",
    pid="pid",
    failure_count="failures",
)
declare_record(ActorStart, session_name="cluster", pid="pid", restart_count="restarts")

HEARTBEATS = create_json_table("heartbeat", Heartbeat)  # the only key is COORDINATOR_NAME
ACTOR_STARTS = create_json_table("actor", ActorStart)  # by the actor's name
