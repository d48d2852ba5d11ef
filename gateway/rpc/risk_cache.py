"""Serialised station risks, so that a query only concatenates bytes."""

import math
from collections.abc import Iterable
from weakref import WeakKeyDictionary

from roadice.gateway.rpc.converters.risk import compute_data_age_min, risk_to_proto, set_time_dependent_fields
from roadice.gateway.state.risk_snapshot import RiskSnapshot, StationRisk
from roadice.models.domain.arrays import MINUTE
from roadice.protos import risk_pb2 as pb


class _CacheEntry:
    """One station, serialised as field 1 of NetworkRisk or RiskChanges. Concatenating messages merges them."""

    def __init__(self, risk: StationRisk, message: pb.StationRisk) -> None:
        self.message = message  # never modified, so the refresh thread may copy it during a query
        self._observed_at = risk.forecast.observed_at if risk.forecast else None
        self._data = b""
        self._valid_until = -math.inf

    def get_bytes(self, now: int) -> bytes:
        """Return the serialised station, which is serialised again whenever its `data_age_min` changes."""
        if now >= self._valid_until:
            wrapper = pb.NetworkRisk()
            station = wrapper.stations.add()
            station.CopyFrom(self.message)
            if self._observed_at is None:
                self._valid_until = math.inf
            else:
                age_min = station.data_age_min = compute_data_age_min(self._observed_at, now)
                self._valid_until = self._observed_at + (age_min + 1) * MINUTE
            self._data = wrapper.SerializeToString()
        return self._data


class ProtoRiskCache:
    """Holds an entry for each StationRisk for as long as a snapshot or a stream refers to that risk."""

    def __init__(self) -> None:
        self._entries: WeakKeyDictionary[StationRisk, _CacheEntry] = WeakKeyDictionary()
        self._snapshot = RiskSnapshot()

    def prepare_entries(self, snapshot: RiskSnapshot, *_: object) -> None:
        """Convert the new risks of `snapshot`. As a refresh listener, it keeps that work off the event loop."""
        if snapshot is not self._snapshot:
            for risk in snapshot.risks.values():
                self._get_entry(risk)
            self._snapshot = snapshot

    def serialise_risks(self, risks: Iterable[StationRisk], now: int) -> list[bytes]:
        return [self._get_entry(risk).get_bytes(now) for risk in risks]

    def _get_entry(self, risk: StationRisk) -> _CacheEntry:
        return self._entries.get(risk) or self._entries.setdefault(risk, _CacheEntry(risk, self._build_message(risk)))

    def _build_message(self, risk: StationRisk) -> pb.StationRisk:
        """Convert `risk`. If only the time has changed since the previous snapshot, update a copy of that message."""
        previous = self._snapshot.risks.get(risk.station.id)
        if not (risk.summary and previous and previous.summary):
            return risk_to_proto(risk)
        if previous.forecast is not risk.forecast or previous.station is not risk.station:
            return risk_to_proto(risk)
        message = pb.StationRisk()
        message.CopyFrom(self._entries[previous].message)
        set_time_dependent_fields(message, risk.level, risk.summary)
        return message
