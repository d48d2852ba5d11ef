"""Reads a season's alert steps from the journal. Decoding only the stored keys below is many times faster."""

import logging
from collections.abc import Callable, Mapping
from itertools import chain

import msgspec

from roadice.cluster.store.interface import Store
from roadice.cluster.tables.journal import iterate_encoded_entries
from roadice.models.decisions.alert_rules import AlertTransition, AlertType
from roadice.models.reporting.inputs import AlertStep

log = logging.getLogger(__name__)


class _StoredStretch(msgspec.Struct, gc=False):
    depots: tuple[str, ...] = ()


class _StoredAlert(msgspec.Struct, gc=False):
    kind: AlertType
    station_ids: tuple[str, ...]
    asked_at: int
    stretches: tuple[_StoredStretch, ...] = ()


class _StoredChain(msgspec.Struct, gc=False):
    id: str


class _StoredDetails(msgspec.Struct, gc=False):
    thread: _StoredChain
    alert: _StoredAlert


class _StoredEntry(msgspec.Struct, gc=False):
    at: int
    what: str
    road: str
    notice: _StoredDetails | None = None
    write_index: int = 0


_decode_entry = msgspec.json.Decoder(_StoredEntry).decode


def read_alert_steps(
    store: Store,
    start: int,
    end: int,
    station_depots: Mapping[str, str],
    rename_stations: Callable[[tuple[str, ...]], tuple[str, ...]],
) -> list[AlertStep]:
    """Return the steps from `start` to `end` inclusive, in write order, with the ids that `rename_stations` returns.

    An alert whose stretches have no depot gets that of its first station in `station_depots`.
    """
    ordered_steps = []
    for revision, data in iterate_encoded_entries(store, start, end):
        try:
            entry = _decode_entry(data)
        except ValueError as error:
            log.error("a journal entry of revision %d is damaged, and is skipped: %s", revision, error)
            continue
        if entry.notice is None or not start <= entry.at <= end:
            continue
        alert = entry.notice.alert
        station_ids = rename_stations(alert.station_ids)
        depots = chain(*(stretch.depots for stretch in alert.stretches), map(station_depots.get, station_ids))
        step = AlertStep(
            timestamp=entry.at,
            transition=AlertTransition(entry.what),
            alert_id=entry.notice.thread.id,
            alert_type=alert.kind,
            road=entry.road,
            depot=next(filter(None, depots), ""),
            station_ids=station_ids,
            notified_at=alert.asked_at,
        )
        ordered_steps.append(((revision, entry.write_index), step))
    return [step for _, step in sorted(ordered_steps, key=lambda pair: pair[0])]
