"""Every section's level at one clock minute, and the selection of sections by a query."""

import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

import numpy as np

from roadice.errors import InvalidError, NotFoundError
from roadice.gateway.state.risk_filter import RiskFilter
from roadice.gateway.state.risk_snapshot import MAX_ROADS_IN_ERROR
from roadice.models.domain.arrays import MINUTE, Indices
from roadice.models.domain.risk_level import Level
from roadice.models.domain.stretch import MAX_CHAINAGE_KM, Direction, Stretch
from roadice.models.roads.section_forecasts import SectionForecasts
from roadice.models.roads.section_table import SectionedRoad

MAX_HOURLY_SECTION_COUNT = 2000
MAX_CACHED_BYTES = 64 << 20
MAX_CACHED_RESPONSES = 256


@dataclass(frozen=True)
class SectionQuery:
    """A section matches if it meets every criterion that is set. A bounding box tests its midpoint."""

    risk_filter: RiskFilter = field(default_factory=RiskFilter)
    from_km: float | None = None
    to_km: float | None = None
    direction: Direction = Direction.BOTH
    include_hours: bool = False
    include_line: bool = False


class SectionSnapshot:
    """The served values of `forecasts` at `as_of`, and the encoded responses that were made from them."""

    def __init__(self, forecasts: SectionForecasts, now: int, threshold: float) -> None:
        self.forecasts, self.table, self.as_of, self.threshold = forecasts, forecasts.table, now, threshold
        self.levels = forecasts.compute_levels(now, threshold)
        self.is_valid = forecasts.get_valid_mask(now)
        self.likely_times = np.where(self.is_valid, forecasts.find_likely_times(threshold), np.inf)
        self._valid_until = int(forecasts.expires_at.min(where=self.is_valid, initial=(now // MINUTE + 1) * MINUTE))
        self.responses: dict[Hashable, bytes] = {}
        self._lock = threading.Lock()

    def is_valid_at(self, now: int) -> bool:
        return self.as_of <= now < self._valid_until

    def get_response(self, key: Hashable, encode: Callable[[SectionSnapshot], bytes]) -> bytes:
        """Return `encode(self)`, which is called once for each key. This blocks while any response is encoded."""
        with self._lock:
            if (response := self.responses.get(key)) is None:
                response = encode(self)
                is_full = sum(map(len, self.responses.values())) > MAX_CACHED_BYTES
                if is_full or len(self.responses) >= MAX_CACHED_RESPONSES:
                    self.responses = {}
                self.responses[key] = response
            return response

    def get_road(self, name: str) -> SectionedRoad:
        """Return a road in any spelling or raise NotFoundError, since an empty response would look safe."""
        if road := self.table.find_road(name):
            return road
        known_roads = ", ".join(road.name for road in self.table.roads[:MAX_ROADS_IN_ERROR]) or "none"
        message = f"the road {name[:80]!r} has no sections; the roads are: {known_roads}"
        raise NotFoundError(message, code="road_has_no_sections", values={"road": name[:80]})

    def select_rows(self, query: SectionQuery) -> Indices:
        """Return the matching rows of the table in ascending order.

        Raises:
            NotFoundError: A road is unknown, or has no section in the range of chainage.
            InvalidError: The range is invalid or has no road, or `include_hours` is set for too many sections.
        """
        risk_filter, mask = query.risk_filter, np.ones(len(self.table), dtype=bool)
        if risk_filter.roads:
            mask[:] = False
            for name in dict.fromkeys(risk_filter.roads):
                mask[self._select_range(self.get_road(name), query)] = True
        elif (query.from_km, query.to_km, query.direction) != (None, None, Direction.BOTH):
            raise InvalidError("from_km, to_km and direction need a road")
        mask &= np.array([risk_filter.matches_level(level) for level in sorted(Level)])[self.levels]
        if risk_filter.area:
            mask &= risk_filter.area.contains_points(*self.table.coordinates)
        rows = np.flatnonzero(mask)
        if query.include_hours and len(rows) > MAX_HOURLY_SECTION_COUNT:
            limit = f"hourly values are served for at most {MAX_HOURLY_SECTION_COUNT:,}"
            raise InvalidError(f"{len(rows):,} sections match, but {limit}. Select a road or a range")
        return rows

    def _select_range(self, road: SectionedRoad, query: SectionQuery) -> Indices:
        from_km = -MAX_CHAINAGE_KM if query.from_km is None else query.from_km
        to_km = MAX_CHAINAGE_KM if query.to_km is None else query.to_km
        try:
            rows = self.table.select_rows(Stretch(road.name, query.direction, *sorted([from_km, to_km])))
        except ValueError as error:
            raise InvalidError(str(error)) from None
        if not len(rows):
            first, last = f"{self.table.start_km[road.rows].min():g}", f"{self.table.end_km[road.rows].max():g}"
            raise NotFoundError(
                f"the road {road.name!r} has no section in that range; it runs from {first} to {last} km",
                code="range_off_road",
                values={"road": road.name, "first": first, "last": last},
            )
        return rows
