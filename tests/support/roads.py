"""Straight roads along the meridian 23° E, whose chainage is the distance north of 54° N."""

from dataclasses import replace

import numpy as np

from roadice.models.domain.geo import KM_PER_DEGREE
from roadice.models.domain.hourly_outlook import HourlyOutlook
from roadice.models.domain.readings import SurfaceState
from roadice.models.domain.station import Station
from roadice.models.roads.network import RoadLine
from tests.support.gateway import create_step_forecast


def get_latitude(kilometre):
    return 54 + kilometre / KM_PER_DEGREE


def create_station(kilometre, **fields):
    defaults = {"id": f"km{kilometre}", "longitude": 23, "road": "A1", "kilometre": kilometre}
    return Station(latitude=get_latitude(kilometre), **defaults | fields)


def create_line(from_km, to_km, *, is_measured=True, **fields):
    chainage = {"start_km": from_km, "end_km": to_km} if is_measured else {}
    return RoadLine((get_latitude(from_km), get_latitude(to_km)), (23, 23), **chainage | fields)


def create_flat_forecast(station_id, temp_c=5.0, slippery_hours=(), state=SurfaceState.WET, **fields):
    """Return a forecast of a constant temperature, with a probability of 60% in `slippery_hours` and otherwise 1%."""
    forecast = create_step_forecast(station_id, 60 * min(slippery_hours) + 60 if slippery_hours else None)
    hourly = np.where(np.isin(np.arange(12), slippery_hours), 0.6, 0.01).astype(np.float32)
    zeros = np.zeros(12, dtype=np.float32)
    return replace(
        forecast,
        surface_now_c=temp_c,
        surface_temp_c=np.float32([[-0.5], [0], [0.5]]) + np.full_like(forecast.surface_temp_c, temp_c),
        hourly=HourlyOutlook(np.stack([hourly] * 3), zeros + np.float32(state), zeros, zeros, zeros),
        **fields,
    )
