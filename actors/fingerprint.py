"""Detects outdated actors. They outlive gateways, and keep the code and settings that they started with."""

import hashlib
from functools import cache
from pathlib import Path

import roadice.actors
import roadice.cluster
import roadice.models
from roadice.cluster.settings import Settings

FLEET_SETTINGS = {
    *("stations_per_actor", "worker_groups", "round_timeout_s", "actor_timeout_s", "is_simulation", "stale_after_min"),
    *("retrain_days", "training_effort", "training_workers", "training_nice"),
}


def serialize_fleet_settings(settings: Settings) -> str:
    """Return the settings that actors need as JSON. It has no others, since the nodes may run another release."""
    names = {"store", *FLEET_SETTINGS, *(["rules"] if settings.rules else [])}
    return settings.model_copy(update={"store": settings.store_url}).model_dump_json(include=names)


def compute_deployment_fingerprint(settings: Settings) -> str:
    """Return a short hash of the fleet's settings and of the source code that this process started with."""
    return hashlib.sha256(_hash_source_files() + serialize_fleet_settings(settings).encode()).hexdigest()[:8]


@cache
def _hash_source_files() -> bytes:
    digest = hashlib.sha256()
    for package in (roadice.actors, roadice.cluster, roadice.models):
        for path in sorted(Path(package.__path__[0]).rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.digest()
