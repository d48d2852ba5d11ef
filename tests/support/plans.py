"""Roads, forecasts and gateways for the tests of treatment plans."""

from dataclasses import replace

import numpy as np

from roadice.cluster.tables.roads.network import ROADS
from roadice.gateway.services.station_registry import ConflictPolicy
from roadice.models.domain.arrays import HOUR
from roadice.models.domain.hourly_outlook import HourlyOutlook
from roadice.models.domain.readings import SurfaceState
from roadice.models.domain.station import Station
from roadice.models.planning.assessment import PlanningInput, assess_sections
from roadice.models.planning.dosing.conditions import NOT_DUE, HourlyForecast
from roadice.models.planning.planner import build_plan
from roadice.models.planning.table import load_default_table
from roadice.models.roads.network import FeatureKind, Road, RoadFeature, RoadLine
from roadice.models.roads.sectioning import build_section_table
from tests.support.gateway import NOW, publish_forecasts
from tests.support.hourly import LONG_HORIZON, create_long_forecast

PLAN_END = NOW + 23 * HOUR  # 09:00 UTC on the next day
KM_PER_DEGREE = 111.195


def get_latitude(km):
    return 54 + km / KM_PER_DEGREE


def create_road(length_km=20, features=(), name="A1", longitude=24.0):
    """Return a road that runs north from latitude 54."""
    line = RoadLine((54.0, get_latitude(length_km)), (longitude, longitude), start_km=0, end_km=length_km)
    return Road(name, (line,), tuple(features))


class PlanScenario:
    """One road of 1 km sections at 3 °C, damp and safe for `hour_count` hours from NOW, until it is changed."""

    def __init__(self, length_km=20, features=(), hour_count=36):
        self.sections = build_section_table([create_road(length_km, features)], [])
        self.table, self.runs = load_default_table(), []
        self.precipitation_at = np.zeros(len(self.sections), dtype=np.int64)
        self.level_hour, self.protection_hour = np.full(len(self.sections), NOT_DUE), None
        defaults = {"probability": 0.01, "temp_c": 3, "surface_state": SurfaceState.MOIST, "water_mm": 0.05}
        self.arrays = {
            name: np.full((len(self.sections), hour_count), value, dtype=np.float32)
            for name, value in (defaults | {"rain_mm": 0, "snow_mm": 0}).items()
        }

    def set_hours(self, start, end=None, km=(-np.inf, np.inf), **values):
        rows = (self.sections.start_km >= km[0]) & (self.sections.end_km <= km[1])
        for name, value in values.items():
            self.arrays[name][rows, start:end] = value
        return self

    def add_frost(self, start=14, end=21, temp_c=-1.5, **values):
        return self.set_hours(start, end, **{"probability": 0.6, "temp_c": temp_c} | values)

    def assess_needs(self, elapsed_hours=0):
        now = NOW + elapsed_hours * HOUR
        arrays = {name: array[:, elapsed_hours:] for name, array in self.arrays.items()}
        protection_hour = self.level_hour if self.protection_hour is None else self.protection_hour
        arrays["window_probability"] = arrays["probability"]
        inputs = PlanningInput(
            now=now,
            sections=self.sections,
            forecast=HourlyForecast(now, self.level_hour, protection_hour, low_temp_c=arrays["temp_c"] - 1, **arrays),
            threshold=0.2,
            precipitation_at=self.precipitation_at,
            response_s={"A1": HOUR},
            runs=self.runs,
        )
        return assess_sections(inputs, self.table, PLAN_END)

    def build_items(self, elapsed_hours=0):
        return [item for items in build_plan(self.assess_needs(elapsed_hours), PLAN_END).values() for item in items]

    def build_passes(self, elapsed_hours=0):
        [item] = self.build_items(elapsed_hours)
        return item.passes


def create_frost_forecast(station_id, frost_hours=(), temp_c=-1.5, issued_at=NOW):
    """Return 48 hours of a damp road, with frost at `temp_c` during `frost_hours`, which count from NOW."""
    forecast = create_long_forecast(station_id, [hour - (issued_at - NOW) // HOUR for hour in frost_hours], issued_at)
    is_frosty = forecast.hourly.probability[0] > 0.5
    states = np.where(is_frosty, SurfaceState.FROST, SurfaceState.MOIST).astype(np.float32)
    temps_c = np.where(is_frosty, temp_c, 1)[(LONG_HORIZON.lead_array_min - 1) // 60]
    return replace(
        forecast,
        surface_temp_c=np.float32([[-1], [0], [1]]) + np.float32(temps_c),
        hourly=HourlyOutlook(forecast.hourly.probability, states, *np.float32([[0], [0], [0.05]]).repeat(48, axis=1)),
    )


def add_depot_roads(gateway):
    """Store A1 of depot North and A2 of depot 南, each of 20 km with one station, 200 km apart."""
    stations = []
    for name, depot, longitude in (("A1", "North", 24.0), ("A2", "南", 27.0)):
        road = create_road(20, [RoadFeature(FeatureKind.DEPOT, 0, 20, name=depot)], name, longitude)
        ROADS.commit_value(gateway.store, name.lower(), road)
        stations.append(Station(name, get_latitude(10.5), longitude, road=name, kilometre=10.5))
    gateway.register_stations(stations, ConflictPolicy.FAIL)
    publish_frost(gateway, range(14, 21))
    return gateway


def publish_frost(gateway, frost_hours, temp_c=-1.5, now=NOW):
    """Publish frost on A1 and none on A2."""
    forecasts = create_frost_forecast("A1", frost_hours, temp_c, now), create_frost_forecast("A2", issued_at=now)
    publish_forecasts(gateway, *forecasts, now=now)
