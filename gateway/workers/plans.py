"""Monitors the accepted plans while a gateway serves."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from roadice.gateway.periodic_tasks import run_periodically
from roadice.gateway.plans.monitor import PlanMonitor

if TYPE_CHECKING:
    from roadice.gateway.application import Gateway

CHECK_INTERVAL_S = 3


@contextmanager
def run_workers(gateway: Gateway) -> Iterator[None]:
    """Check the plans periodically, and warn the console while one is invalidated."""
    monitor = gateway.get_component(PlanMonitor)
    gateway.warning_providers["plan_invalidated"] = monitor.has_invalidated_plan
    with run_periodically(monitor.check_plans, CHECK_INTERVAL_S, "check the accepted plans"):
        yield
