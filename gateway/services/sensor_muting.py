"""Manual muting of sensors. A muted sensor is excluded from forecasts, training and its neighbours' inputs."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np

from roadice.cluster.store.interface import Store, Transaction, run_transaction
from roadice.cluster.tables.readings import READING_RANGES
from roadice.cluster.tables.stations import OUTAGES
from roadice.errors import InvalidError, PreconditionError
from roadice.gateway.services.station_registry import get_registered_station
from roadice.models.domain.arrays import DAY, FORWARD_FILL_LIMIT_S, MINUTE
from roadice.models.domain.readings import MIN_READING_TIMESTAMP, Quantity
from roadice.models.domain.station import Fault, Outage

MAX_MUTE_LEAD_S = 366 * DAY  # how far ahead a mute may start


def mute_sensor(
    store: Store, station_id: str, quantity: Quantity, start: int | None, end: int | None, now: int
) -> None:
    """Add an outage from `start` to `end`, or until the sensor is unmuted.

    `start` defaults to the forward-fill limit before the latest reading, so that no earlier value of the sensor is
    carried forward as the current one.
    """
    if start is None:
        time_range = READING_RANGES.get(store, station_id)
        start = min(time_range.last_timestamp, now) - FORWARD_FILL_LIMIT_S if time_range else now
    if not MIN_READING_TIMESTAMP <= start <= now + MAX_MUTE_LEAD_S:
        raise InvalidError(f"start={np.datetime64(start, 's')}Z must be from 1980 until a year from now")
    if end is not None and end <= start:
        raise InvalidError(f"end={np.datetime64(end, 's')}Z must be after start={np.datetime64(start, 's')}Z")
    added = Outage(quantity, Fault.MUTED, start, end)
    _update_outages(store, station_id, lambda outages: [*(outage for outage in outages if outage != added), added])


def unmute_sensor(store: Store, station_id: str, quantity: Quantity, now: int) -> None:
    """End a sensor's outages at `now`, whether manual or from fault detection. Earlier readings stay excluded."""

    def close_outages(outages: tuple[Outage, ...]) -> list[Outage]:
        active = [outage for outage in select_active_outages(outages, now) if outage.quantity is quantity]
        if not active:
            raise PreconditionError(f"{quantity.name.lower()} of station {station_id} is not muted")
        closed = [replace(outage, end=now) for outage in active if outage.start < now]
        return [*(outage for outage in outages if outage not in active), *closed]

    _update_outages(store, station_id, close_outages)


def delete_mutes(store: Store, station_id: str, quantity: Quantity, start: int | None) -> None:
    """Delete the sensor's mute that begins in the minute of `start`, so that its readings are used again.

    The mute may have ended. `start` is optional if the sensor has only one.
    """

    def remove_mutes(outages: tuple[Outage, ...]) -> list[Outage]:
        mutes = [outage for outage in outages if outage.quantity is quantity and outage.fault is Fault.MUTED]
        selected = mutes if start is None else [mute for mute in mutes if mute.start // MINUTE == start // MINUTE]
        if not selected or (start is None and len(mutes) > 1):
            starts = ", ".join(f"{datetime.fromtimestamp(mute.start, UTC):%Y-%m-%dT%H:%MZ}" for mute in mutes[-20:])
            problem = f"has mutes that start at {starts}; give one of these as start" if mutes else "has no mute"
            raise PreconditionError(f"{quantity.name.lower()} of station {station_id} {problem}")
        return [outage for outage in outages if outage not in selected]

    _update_outages(store, station_id, remove_mutes)


def select_active_outages(outages: Iterable[Outage], now: int) -> list[Outage]:
    """Return the outages that have not ended at `now`, including those that start later."""
    return [outage for outage in outages if outage.end is None or outage.end > now]


def _update_outages(store: Store, station_id: str, transform: Callable[[tuple[Outage, ...]], list[Outage]]) -> None:
    def prepare_transaction(transaction: Transaction) -> None:
        get_registered_station(store, station_id)
        outages = OUTAGES.get(store, station_id, transaction) or ()
        OUTAGES.put(transaction, station_id, tuple(transform(outages)))

    run_transaction(store, prepare_transaction)
