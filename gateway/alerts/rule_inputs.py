"""Converts a risk snapshot to the inputs of the alert rules, grouped by road."""

from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from roadice.gateway.alerts.section_inputs import SectionInputBuilder
from roadice.gateway.state.risk_snapshot import RiskSnapshot, StationRisk
from roadice.gateway.state.risk_summary import compute_lowest_temp_c
from roadice.models.decisions.alert_rules import (
    UNAVAILABLE_RETENTION_S,
    StationAlertInput,
    get_road_key,
    normalise_road_key,
)
from roadice.models.decisions.salting import SaltingRun
from roadice.models.domain.arrays import Doubles
from roadice.models.domain.forecast import Event, Forecast
from roadice.models.domain.geo import compute_distances_km, get_coordinates
from roadice.models.domain.readings import Precipitation, SurfaceState
from roadice.models.domain.risk_level import LEVEL_LEADS_MIN, LEVEL_WINDOW_INDEX, Level
from roadice.models.domain.station import Station
from roadice.models.roads.section_forecasts import SectionForecasts

COLD_READING_C = 3  # a road can cool from this temperature to freezing within a few hours
COLD_FORECAST_C = 1
REFERENCE_STATION_COUNT = 3  # the nearest stations with a valid forecast decide whether it is cold at one without
FREEZING_RAIN_RULES = frozenset({"freezing_precipitation", "rain_on_frozen_road"})
SLIPPERY_SURFACE_RULES = frozenset({"ice_film", "snow_film", "low_grip"})


class _ReferenceStations(NamedTuple):
    latitudes: Doubles
    longitudes: Doubles
    is_cold: list[bool]


def is_cold_forecast(forecast: Forecast, threshold: float) -> bool:
    """Return whether a safety rule holds, a slippery road is likely, or the surface falls to COLD_FORECAST_C."""
    lowest_c = compute_lowest_temp_c(forecast)
    return (
        forecast.min_level is not Level.CLEAR
        or bool(forecast.probability[Event.SLIPPERY, LEVEL_WINDOW_INDEX] >= threshold)
        or (lowest_c is not None and lowest_c <= COLD_FORECAST_C)
    )


class RuleInputBuilder:
    """Builds the rule inputs from one risk snapshot and one set of section forecasts, at one time."""

    def __init__(
        self, snapshot: RiskSnapshot, now: int, threshold: float, sections: SectionForecasts | None = None
    ) -> None:
        self.snapshot, self.now, self.threshold = snapshot, now, threshold
        self.sections = SectionInputBuilder(sections, now, threshold)
        self._risks_by_road: dict[str, list[StationRisk]] = {}
        for risk in snapshot.risks.values():
            self._risks_by_road.setdefault(normalise_road_key(get_road_key(risk.station)), []).append(risk)
        # By normalised name: the spelling that most of the road's stations have, or else the imported one.
        self.road_names = {normalise_road_key(name): name for name in self.sections.list_road_names()}
        self.road_names |= {key: _choose_spelling(risks) for key, risks in self._risks_by_road.items()}

    def get_road_name(self, name: str) -> str | None:
        """Return the spelling under which the alerts of a road are listed, or None if there is no such road."""
        return self.road_names.get(normalise_road_key(name))

    def get_risks(self, road: str) -> list[StationRisk]:
        """Return the risks of a road's stations, highest first. The list is empty if all have been retired."""
        return self._risks_by_road.get(normalise_road_key(road), [])

    def get_kilometre(self, station: Station) -> float | None:
        """Return a station's registered kilometre, or else that of the section in which it lies."""
        return (
            self.sections.locate_station(station.id, station.road) if station.kilometre is None else station.kilometre
        )

    def select_station_ids(self, road: str, run: SaltingRun) -> tuple[str, ...]:
        """Return the sorted ids of the road's stations that are on the stretch of `run`."""
        stations = (risk.station for risk in self.get_risks(road))
        return tuple(sorted(station.id for station in stations if run.covers_kilometre(self.get_kilometre(station))))

    def get_extent_km(self, road: str) -> tuple[float, float] | None:
        """Return the first and the last kilometre that is known of a road, or None if it has no chainage."""
        kilometres = [*self.sections.get_extent_km(road), *(kilometre for kilometre, _ in self._list_positions(road))]
        return (min(kilometres), max(kilometres)) if kilometres else None

    def find_nearby_station_ids(self, road: str, start_km: float, end_km: float) -> tuple[str, ...]:
        """Return the stations nearest to a stretch's sections or, without any, the road's next on each side."""
        station_ids = self.sections.find_nearest_station_ids(road, start_km, end_km)
        if not station_ids:
            positions = self._list_positions(road)
            station_ids += [station_id for kilometre, station_id in positions if kilometre < start_km][-1:]
            station_ids += [station_id for kilometre, station_id in positions if kilometre > end_km][:1]
        return tuple(station_id for station_id in station_ids if station_id in self.snapshot.risks)

    def build_inputs(self, road: str) -> list[StationAlertInput]:
        return [self._build_input(risk) for risk in self.get_risks(road)]

    def build_station_inputs(self, station_ids: Iterable[str]) -> list[StationAlertInput]:
        """Return the inputs of those of `station_ids` that are registered."""
        risks = self.snapshot.risks
        return [self._build_input(risks[station_id]) for station_id in station_ids if station_id in risks]

    def _list_positions(self, road: str) -> list[tuple[float, str]]:
        """Return the registered kilometre and the id of each of the road's stations that has one, in order."""
        stations = (risk.station for risk in self.get_risks(road))
        return sorted((station.kilometre, station.id) for station in stations if station.kilometre is not None)

    def _build_input(self, risk: StationRisk) -> StationAlertInput:
        forecast, summary = risk.forecast, risk.summary
        observed_at = (forecast and forecast.observed_at) or 0
        kilometre, depot = self.get_kilometre(risk.station), self.sections.get_station_depot(risk.station.id)
        if forecast is None or summary is None:
            is_cold = self._infer_cold_weather(risk, observed_at)
            return StationAlertInput(
                risk.station.id, observed_at, is_unavailable=True, is_cold=is_cold, kilometre=kilometre, depot=depot
            )
        precipitation, surface_state = forecast.conditions.precipitation, forecast.conditions.surface_state
        return StationAlertInput(
            risk.station.id,
            observed_at,
            probability_2h=forecast.compute_probability(Event.SLIPPERY, LEVEL_LEADS_MIN[Level.RED], self.now),
            probability_6h=forecast.compute_probability(Event.SLIPPERY, LEVEL_LEADS_MIN[Level.ORANGE], self.now),
            likely_at=summary.likely_at,
            is_slippery=(surface_state or 0) >= SurfaceState.SLUSH,
            has_precipitation=(precipitation or 0) > Precipitation.FOG,
            is_cold=is_cold_forecast(forecast, self.threshold),
            min_level=forecast.min_level,
            freezing_rain=precipitation is Precipitation.FREEZING_RAIN or forecast.rule in FREEZING_RAIN_RULES,
            slippery_measured=forecast.rule in SLIPPERY_SURFACE_RULES,
            kilometre=kilometre,
            depot=depot,
        )

    def _infer_cold_weather(self, risk: StationRisk, observed_at: int) -> bool | None:
        """Return whether it is cold at a station without a valid forecast, or None if there is no evidence.

        The evidence is the station's last forecast and readings, and the forecasts of the nearest stations.
        """
        evidence: list[bool] = []
        if risk.forecast and self.now - observed_at < UNAVAILABLE_RETENTION_S:
            if is_cold_forecast(risk.forecast, self.threshold):
                return True
            temps_c = risk.forecast.conditions.surface_temp_c, risk.forecast.conditions.air_temp_c
            evidence += [temp_c <= COLD_READING_C for temp_c in temps_c if temp_c is not None]
        if not risk.station.has_position:
            return any(evidence)  # never None, so that the alert of a mistyped id lapses when its evidence expires
        references = self._reference_stations
        distances_km = compute_distances_km(risk.station, references.latitudes, references.longitudes)
        evidence += [references.is_cold[index] for index in np.argsort(distances_km)[:REFERENCE_STATION_COUNT]]
        return any(evidence) if evidence else None

    @cached_property
    def _reference_stations(self) -> _ReferenceStations:
        """The stations that have a position and a valid forecast."""
        forecasts = [
            (risk.station, risk.forecast)
            for risk in self.snapshot.risks.values()
            if risk.forecast and risk.summary and risk.station.has_position
        ]
        latitudes, longitudes = get_coordinates(station for station, _ in forecasts)
        is_cold = [is_cold_forecast(forecast, self.threshold) for _, forecast in forecasts]
        return _ReferenceStations(latitudes, longitudes, is_cold)


def _choose_spelling(risks: Iterable[StationRisk]) -> str:
    counts = Counter(get_road_key(risk.station) for risk in risks)
    return min(counts, key=lambda spelling: (-counts[spelling], spelling))
