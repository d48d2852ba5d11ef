"""Converts the sections' forecasts to the inputs of the alert rules, as runs of sections that are alike."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from roadice.models.decisions.alert_locations import SectionAlertInput
from roadice.models.decisions.alert_rules import (
    SEVERITY_BY_LEVEL,
    AlertPolicy,
    AlertSeverity,
    RiskAssessment,
    StationAlertInput,
)
from roadice.models.decisions.intervals import Interval
from roadice.models.domain.arrays import MINUTE
from roadice.models.domain.risk_level import Level
from roadice.models.domain.stretch import Direction, Stretch
from roadice.models.roads.alignment import ChainageSource
from roadice.models.roads.section_forecasts import SectionForecasts
from roadice.models.roads.section_table import DIRECTIONS, SectionedRoad

ONSET_RESOLUTION_S = 15 * MINUTE  # sections whose onsets differ by more are separate inputs
_NO_FORECAST = Interval(Direction.BOTH, -math.inf, math.inf, SectionAlertInput(None))


class SectionInputBuilder:
    """`forecasts` is None until they have been computed. No kilometre has data then, so none leaves its alert."""

    def __init__(self, forecasts: SectionForecasts | None, now: int, threshold: float) -> None:
        self.forecasts, self._now, self._policy = forecasts, now, AlertPolicy(threshold)

    def list_road_names(self) -> list[str]:
        return [road.name for road in self.forecasts.table.roads] if self.forecasts else []

    def build_inputs(self, road: str, stations: Sequence[StationAlertInput]) -> list[Interval[SectionAlertInput]]:
        """Return a road's inputs.

        A road without geometry is known only by its `stations`. It ends at the outer ones, so that a run from the first
        to the last covers it, and it has no data unless one of them has.
        """
        if self.forecasts is None:
            return [_NO_FORECAST]
        if (sectioned_road := self._find_road(road)) is None:
            return []
        inputs = self._inputs_by_road[sectioned_road.name]
        if sectioned_road.has_geometry:
            return inputs
        kilometres = [station.kilometre for station in stations if station.kilometre is not None]
        first_km, last_km = min(kilometres, default=0), max(kilometres, default=0)
        has_data = not all(station.is_unavailable for station in stations)
        return [
            Interval(
                direction,
                max(start_km, first_km),
                min(end_km, last_km),
                value if has_data else value._replace(risk=None),
            )
            for direction, start_km, end_km, value in inputs
            if max(start_km, first_km) < min(end_km, last_km)
        ]

    def get_extent_km(self, road: str) -> list[float]:
        """Return the first and the last kilometre of a road's sections, or nothing if it has none."""
        if not (self.forecasts and (sectioned_road := self._find_road(road))):
            return []
        table, rows = self.forecasts.table, sectioned_road.rows
        return [table.start_km[rows].min().item(), table.end_km[rows].max().item()]

    def locate_station(self, station_id: str, road: str) -> float | None:
        """Return the middle kilometre of the section in which a station lies, or None."""
        if not (self.forecasts and self._find_road(road)):
            return None
        table = self.forecasts.table
        rows = table.station_sections.get(station_id)
        return round((table.start_km.item(rows[0]) + table.end_km.item(rows[0])) / 2, 3) if rows else None

    def get_station_depot(self, station_id: str) -> str:
        """Return the depot of the section in which a station lies, or "" if there is none."""
        if not (self.forecasts and (rows := self.forecasts.table.station_sections.get(station_id))):
            return ""
        return self.forecasts.table.depots[self.forecasts.table.depot_index.item(rows[0])]

    def find_nearest_station_ids(self, road: str, start_km: float, end_km: float) -> list[str]:
        """Return the id of the nearest station with data, on any road, of each section of a stretch."""
        if not (self.forecasts and (extent_km := self.get_extent_km(road))):
            return []
        start_km, end_km = max(start_km, extent_km[0]), min(end_km, extent_km[1])
        if start_km > end_km:
            return []
        rows = self.forecasts.table.select_rows(Stretch(road, Direction.BOTH, start_km, end_km))
        indices = np.unique(self.forecasts.station_index[rows[self.forecasts.get_valid_mask(self._now)[rows]]])
        return [self.forecasts.station_ids[index] for index in indices.tolist()]

    def _find_road(self, name: str) -> SectionedRoad | None:
        """Return a road, unless it is only lines between stations without kilometres: no crew could find those."""
        road = self.forecasts.table.find_road(name) if self.forecasts else None
        return road if road and (road.has_geometry or road.chainage_source is ChainageSource.STATIONS) else None

    @cached_property
    def _inputs_by_road(self) -> dict[str, list[Interval[SectionAlertInput]]]:
        assert self.forecasts
        forecasts, table, policy = self.forecasts, self.forecasts.table, self._policy
        inputs: dict[str, list[Interval[SectionAlertInput]]] = {road.name: [] for road in table.roads}
        if not len(table):
            return inputs
        levels = forecasts.compute_levels(self._now, policy.threshold)
        residual_levels = forecasts.compute_levels(self._now, policy.clear_threshold)
        likely_times = forecasts.find_likely_times(policy.threshold)
        likely_times = np.where(np.isin(levels, list(SEVERITY_BY_LEVEL)), likely_times, np.inf)
        onset_steps = np.floor(likely_times.clip(min=self._now) / ONSET_RESOLUTION_S)
        labels = table.road_index, table.direction_index, table.depot_index, table.name_index
        columns = np.stack([*labels, levels, residual_levels, onset_steps])
        is_boundary = (columns[:, 1:] != columns[:, :-1]).any(axis=0) | (table.start_km[1:] != table.end_km[:-1])
        first_rows = np.flatnonzero(np.append(True, is_boundary))
        last_rows = np.append(first_rows[1:], len(table)) - 1
        for (road, direction, depot, name, level, residual_level), start_km, end_km, likely_time in zip(
            columns[:-1, first_rows].astype(np.intp).T.tolist(),
            table.start_km[first_rows].round(3).tolist(),  # to the metre, in which runs are logged
            table.end_km[last_rows].round(3).tolist(),
            np.minimum.reduceat(likely_times, first_rows).tolist(),
            strict=True,
        ):
            risk = RiskAssessment(
                SEVERITY_BY_LEVEL.get(level, AlertSeverity.NONE),
                SEVERITY_BY_LEVEL.get(residual_level, AlertSeverity.NONE),
                int(likely_time) if math.isfinite(likely_time) else None,
            )
            value = SectionAlertInput(
                None if level == Level.UNKNOWN else risk, table.depots[depot], table.feature_names[name]
            )
            inputs[table.roads[road].name].append(Interval(DIRECTIONS[direction], start_km, end_km, value))
        return inputs
