"""A versioned cache of each station's risk as JSON, so that the console can request only the changes."""

import secrets
import threading
from functools import cached_property
from typing import NamedTuple
from zoneinfo import ZoneInfo

import msgspec

from roadice.gateway.state.risk_snapshot import RiskSnapshot, StationRisk
from roadice.gateway.state.store_cache import StoreCache
from roadice.gateway.web.hourly_payloads import build_console_hours
from roadice.gateway.web.schemas import RiskPayload, build_risk_payload


class CachedHours:
    """The console's hourly series of one forecast. They are encoded at first use, so risk queries do not pay for it."""

    def __init__(self, risk: StationRisk, version_number: int) -> None:
        self.risk, self.version_number = risk, version_number

    @cached_property
    def json(self) -> msgspec.Raw:
        return msgspec.Raw(msgspec.json.encode(build_console_hours(self.risk)))


class CachedRisk(NamedTuple):
    source: StationRisk
    payload: RiskPayload
    json: msgspec.Raw
    version_number: int  # of the first version that contained this entry
    hours: CachedHours | None  # None if the level is UNKNOWN
    csv_lines: dict[ZoneInfo, bytes]  # filled at first use, by the zone of its times


class RiskCacheVersion(NamedTuple):
    cache_id: str  # random, so that a cursor from another gateway or from before a restart is recognised
    number: int
    snapshot: RiskSnapshot
    stations: dict[str, CachedRisk]  # by station id, highest risk first

    @property
    def cursor(self) -> str:
        return f"{self.cache_id}.{self.number}"

    def get_changes_since(self, cursor: str) -> list[CachedRisk]:
        """Return the entries that are newer than `cursor`, or all of them if this cache did not issue it."""
        client_version = self._parse_cursor(cursor)
        return [entry for entry in self.stations.values() if entry.version_number > client_version]

    def get_hours_since(self, cursor: str) -> list[CachedHours]:
        """Return the hourly series that are newer than `cursor`. They change with the forecast, not each minute."""
        client_version = self._parse_cursor(cursor)
        all_hours = (entry.hours for entry in self.stations.values())
        return [hours for hours in all_hours if hours and hours.version_number > client_version]

    def _parse_cursor(self, cursor: str) -> int:
        cache_id, _, number = cursor.partition(".")
        return int(number) if cache_id == self.cache_id and number.isdecimal() else 0


class JsonRiskCache:
    """Encodes each StationRisk once, on the first request after it has changed."""

    def __init__(self, store_cache: StoreCache) -> None:
        self._store_cache = store_cache
        self._version = RiskCacheVersion(secrets.token_hex(4), 0, RiskSnapshot(), {})
        self._lock = threading.Lock()

    def get_latest_version(self) -> RiskCacheVersion:
        """Return the version for the current snapshot. After a forecast round this encodes every station."""
        with self._lock:
            snapshot, previous = self._store_cache.get_risk_snapshot(), self._version
            if snapshot is not previous.snapshot:
                stations = {station_id: _encode_risk(risk, previous) for station_id, risk in snapshot.risks.items()}
                self._version = RiskCacheVersion(previous.cache_id, previous.number + 1, snapshot, stations)
            return self._version


def _encode_risk(risk: StationRisk, previous: RiskCacheVersion) -> CachedRisk:
    """Return the cache entry of `risk`, reusing that of the previous version if the risk is unchanged."""
    entry = previous.stations.get(risk.station.id)
    if entry and entry.source is risk:
        return entry
    payload, version_number = build_risk_payload(risk), previous.number + 1
    hours = entry.hours if entry and entry.source.forecast is risk.forecast else None
    hours = (hours or CachedHours(risk, version_number)) if risk.summary else None
    return CachedRisk(risk, payload, msgspec.Raw(msgspec.json.encode(payload)), version_number, hours, {})
