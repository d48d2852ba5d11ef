"""Where in a Ray cluster each kind of work runs."""

from enum import StrEnum
from typing import Any

import ray

from roadice.cluster.settings import Settings

MIN_RESOURCE_AMOUNT = 0.0001  # Ray's minimum, since the resource only labels a node and must not run out


class WorkerGroup(StrEnum):
    """The resource that a node declares in order to take this work, with --worker-groups."""

    STATIONS = "roadice_stations"  # also the coordinator and fault detection
    TRAINING = "roadice_training"


def get_placement_options(group: WorkerGroup, settings: Settings) -> dict[str, Any]:
    """Return the Ray options that confine an actor or a task to `group`, if worker groups are enabled."""
    return {"resources": {group.value: MIN_RESOURCE_AMOUNT}} if settings.worker_groups else {}


def get_resource_total(resource: str, group: WorkerGroup, settings: Settings) -> float:
    """Return the total of `resource`, such as "CPU", on the live nodes of `group`."""
    nodes: Any = ray.nodes
    live_resources = (node["Resources"] for node in nodes() if node["Alive"])
    return float(
        sum(
            resources.get(resource, 0)
            for resources in live_resources
            if group in resources or not settings.worker_groups
        )
    )
