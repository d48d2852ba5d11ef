"""An immutable snapshot of every station's risk, ordered from the highest risk to the lowest."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np

from roadice.cluster.settings import Settings
from roadice.errors import NotFoundError
from roadice.gateway.state.risk_filter import RiskFilter
from roadice.gateway.state.risk_summary import RiskSummary, advance_summary, summarise_forecast
from roadice.models.domain.arrays import MINUTE, Doubles, Indices
from roadice.models.domain.forecast import Forecast
from roadice.models.domain.geo import get_coordinates
from roadice.models.domain.health import Health, derive_health
from roadice.models.domain.risk_level import Level
from roadice.models.domain.station import Station, normalise_road_name

# The cache's refresh thread reassesses the snapshot at each clock minute. A query does so only if it is this late.
REASSESSMENT_GRACE_S = 10
MAX_ROADS_IN_ERROR = 30


@dataclass(frozen=True, eq=False)
class StationRisk:
    """A station's served risk. It is replaced when it changes, so caches and streams compare it by identity."""

    station: Station
    forecast: Forecast | None  # the latest, however old; its values may be served only if `summary` is set
    level: Level
    health: Health
    expires_at: int | None  # when the level becomes UNKNOWN; None if it already is
    summary: RiskSummary | None  # None exactly when the level is UNKNOWN
    sort_key: tuple[int, float, float, str]


def compute_station_risk(
    station: Station, forecast: Forecast | None, now: int, settings: Settings, previous: RiskSummary | None = None
) -> StationRisk:
    """Return a station's risk at `now`. `previous`, an earlier summary of the same forecast, saves computation."""
    threshold, stale_after_min = settings.threshold, settings.stale_after_min
    level = forecast.compute_level(now, threshold, stale_after_min) if forecast else Level.UNKNOWN
    health = derive_health(forecast, level)
    if forecast is None or level is Level.UNKNOWN:
        return StationRisk(station, forecast, level, health, None, None, (-level, 0, 0, station.id))
    if previous is None:
        summary = summarise_forecast(forecast, level, now, threshold)
    else:
        summary = advance_summary(previous, level, now, threshold)
    likely_at = summary.likely_at or summary.later_likely_at
    remaining_min = math.inf if likely_at is None else max(0, likely_at // MINUTE - now // MINUTE)
    sort_key = -level, remaining_min, -summary.slippery_probability_sum, station.id
    return StationRisk(station, forecast, level, health, forecast.get_expiry_time(stale_after_min), summary, sort_key)


def _reassess_risk(risk: StationRisk, now: int, settings: Settings) -> StationRisk:
    """Return the risk at `now`: the same object if nothing has changed, so that caches and streams skip it."""
    if risk.summary is None:
        return risk
    current = compute_station_risk(risk.station, risk.forecast, now, settings, risk.summary)
    return risk if (current.sort_key, current.summary) == (risk.sort_key, risk.summary) else current


class RiskSnapshot:
    """Every station's risk at one clock minute. `risks` maps station ids to risks, highest first."""

    def __init__(self, risks: Iterable[StationRisk] = (), assessed_at: int = 0) -> None:
        sorted_risks = sorted(risks, key=lambda risk: risk.sort_key)
        self.risks: Mapping[str, StationRisk] = {risk.station.id: risk for risk in sorted_risks}
        self.expires_at = min((risk.expires_at for risk in sorted_risks if risk.expires_at), default=math.inf)
        self._minute = assessed_at // MINUTE
        self._valid_until = min(self.expires_at, (self._minute + 1) * MINUTE + REASSESSMENT_GRACE_S)
        self._successor: RiskSnapshot | None = None  # the latest reassessment that a query has made

    def get_valid_snapshot(self, now: int, settings: Settings) -> RiskSnapshot:
        """Return this snapshot, reassessed if a forecast has expired or the refresh thread has missed a minute."""
        if now < self._valid_until:
            return self
        snapshot = self._successor or self
        if now >= snapshot._valid_until:
            snapshot = self._successor = self.reassess_risks(now, settings)
        return snapshot

    def reassess_risks(
        self, now: int, settings: Settings, added: Iterable[StationRisk] = (), removed_ids: Collection[str] = ()
    ) -> RiskSnapshot:
        """Return the snapshot at `now`, with the stations of `removed_ids` deleted or replaced by those of `added`."""
        snapshot = self._successor or self
        is_new_minute = now // MINUTE != snapshot._minute
        if not (is_new_minute or removed_ids or now >= snapshot.expires_at):
            return snapshot
        retained = (
            _reassess_risk(risk, now, settings) if is_new_minute or now >= (risk.expires_at or math.inf) else risk
            for station_id, risk in snapshot.risks.items()
            if station_id not in removed_ids
        )
        return RiskSnapshot([*added, *retained], now)

    def get_station_risk(self, station_id: str) -> StationRisk:
        """Return one station's risk, or raise NotFoundError."""
        if station_id not in self.risks:
            shown_id = station_id[:80]
            raise NotFoundError(f"there is no station {shown_id!r}", code="unknown_station", values={"id": shown_id})
        return self.risks[station_id]

    def validate_filter(self, risk_filter: RiskFilter) -> None:
        """Raise NotFoundError for a road with no station, since an empty response would look like a safe road."""
        for road in risk_filter.roads:
            if normalise_road_name(road) not in self._normalised_roads.values():
                known_roads = ", ".join(sorted(filter(None, self._normalised_roads))[:MAX_ROADS_IN_ERROR])
                raise NotFoundError(f"no station is on road {road[:80]!r}; the roads are: {known_roads or 'none'}")

    def select_risks(self, risk_filter: RiskFilter) -> list[StationRisk]:
        """Return the risks that match `risk_filter`, highest first."""
        return list(compress(self.risks.values(), self.get_filter_mask(risk_filter)))

    def get_filter_mask(self, risk_filter: RiskFilter) -> list[bool]:
        """Return whether each station matches `risk_filter`, in the order of `risks`."""
        mask = np.ones(len(self.risks), dtype=bool)
        if risk_filter.min_level or risk_filter.levels:
            mask &= np.array([risk_filter.matches_level(level) for level in sorted(Level)])[self._levels]
        if risk_filter.roads:
            requested = set(map(normalise_road_name, risk_filter.roads))
            roads = {road for road, normalised in self._normalised_roads.items() if normalised in requested}
            mask &= np.array([risk.station.road in roads for risk in self.risks.values()], dtype=bool)
        if risk_filter.area:
            mask &= risk_filter.area.contains_points(*self._coordinates)
        return list(mask.tolist())

    @cached_property
    def _levels(self) -> Indices:
        levels: Indices = np.fromiter((risk.level for risk in self.risks.values()), np.intp)
        return levels

    @cached_property
    def _coordinates(self) -> tuple[Doubles, Doubles]:
        return get_coordinates(risk.station for risk in self.risks.values())

    @cached_property
    def _normalised_roads(self) -> dict[str, str]:
        """The normalised form of each road name that a station has."""
        return {road: normalise_road_name(road) for road in {risk.station.road for risk in self.risks.values()}}
