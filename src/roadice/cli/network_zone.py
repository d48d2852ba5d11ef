"""The time zone in which a command prints times: that of the network which it queries."""

from collections.abc import Iterator
from contextvars import ContextVar
from datetime import MAXYEAR, MINYEAR, datetime
from functools import cache
from zoneinfo import ZoneInfo

from roadice.errors import RoadiceError

queried_address: ContextVar[str | None] = ContextVar("queried_address", default=None)
times_without_offset: list[datetime] = []  # the options that were read as UTC, until `describe_utc_times` takes them


def get_display_zone() -> ZoneInfo | None:
    """Return the zone of the network at `queried_address`, or None (this machine's zone) if there is none."""
    address = queried_address.get()
    return _fetch_zone(address) if address else None


def describe_utc_times() -> Iterator[str]:
    """Yield what each time without an offset means in the network's zone, since the output is not in UTC."""
    while times_without_offset:
        time = times_without_offset.pop(0)
        is_convertible = MINYEAR < time.year < MAXYEAR
        if is_convertible and (zone := get_display_zone()) and time.astimezone(zone).utcoffset():
            yield (
                f"{time:%FT%H:%M} has no offset, so it is UTC: {time.astimezone(zone):%F %H:%M %Z}. "
                f"For the network's time, write {time.replace(tzinfo=zone).isoformat(timespec='minutes')}."
            )


@cache
def _fetch_zone(address: str) -> ZoneInfo | None:
    """Use a connection of its own, since a command may print after it has closed its client."""
    from roadice.client.network import NetworkClient

    try:
        with NetworkClient(address, timeout_s=5) as client:
            name = client.get_timezone()
    except RoadiceError:  # every printed time names its zone, so the result is still correct
        return None
    return ZoneInfo(name) if name else None
