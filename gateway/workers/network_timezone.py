"""Stores the configured time zone when a gateway starts."""

from collections.abc import Iterator
from contextlib import contextmanager

from roadice.cluster.tables.network import set_network_timezone
from roadice.gateway.application import Gateway


@contextmanager
def run_workers(gateway: Gateway) -> Iterator[None]:
    if gateway.settings.network_timezone:
        gateway.apply_write(set_network_timezone, gateway.settings.network_timezone)
    yield
