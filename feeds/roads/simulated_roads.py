"""Simulated lines, structures and depots for the roads of a simulated network."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy.interpolate import PchipInterpolator

from roadice.models.domain.geo import KM_PER_DEGREE
from roadice.models.domain.station import Station, Structure
from roadice.models.roads.network import FeatureKind, Road, RoadFeature, RoadLine
from roadice.models.roads.sectioning import group_stations_by_road

_VERTEX_SPACING_KM = 1
_MARGIN_KM = 6  # beyond the first and the last station
_BEND_KM = 1.5
_DEPOT_LENGTH_KM = 80
_BRIDGE_SPACING_KM = 45
_DEPOT_NAMES = ("North Gate", "Riverside", "Quarry", "Orchard", "Old Fort", "Meadow", "Harbour", "Kiln")


def simulate_roads(stations: Sequence[Station], seed: int = 0) -> list[Road]:
    """Return a winding line through each road's stations, with bridges, a tunnel, a cold spot and depots.

    The stations need a road, a kilometre and a height. A road with a single station is omitted.
    """
    rng, roads, depot_count = np.random.default_rng(seed), [], 0
    for group in group_stations_by_road(stations).values():
        by_kilometre = dict(sorted({station.kilometre or 0.0: station for station in group}.items()))
        if len(by_kilometre) < 2:
            continue
        station_km = np.array(list(by_kilometre))
        start_km, end_km = max(0.0, np.floor(station_km[0]) - _MARGIN_KM), np.ceil(station_km[-1]) + _MARGIN_KM
        vertex_km = np.union1d(np.arange(start_km, end_km + _VERTEX_SPACING_KM, _VERTEX_SPACING_KM), station_km)
        knots = [(station.latitude, station.longitude, station.height_m) for station in by_kilometre.values()]
        vertices = PchipInterpolator(station_km, np.array(knots, dtype=np.float64))(vertex_km)
        phases = np.pi * np.interp(vertex_km, station_km, np.arange(len(station_km)))  # no bend at a station
        vertices[:, :2] += _BEND_KM / KM_PER_DEGREE * np.sin(np.outer(phases, [2, 3]))
        heights_m = np.interp(vertex_km, station_km, [knot[2] or 0 for knot in knots])
        latitudes, longitudes = vertices[:, :2].round(5).T.tolist()
        line = RoadLine(tuple(latitudes), tuple(longitudes), tuple(heights_m.round().tolist()))

        features = [
            RoadFeature(FeatureKind.BRIDGE, round(km - 0.2, 1), round(km + 0.2, 1), name=station.name)
            for km, station in by_kilometre.items()
            if station.structure is Structure.BRIDGE
        ]
        length_km = end_km - start_km
        tunnel_km, cold_km, *bridges_km = (
            rng.uniform(start_km, end_km - 2, 3 + int(length_km // _BRIDGE_SPACING_KM)).round(1).tolist()
        )
        features.append(RoadFeature(FeatureKind.TUNNEL, tunnel_km, tunnel_km + 1.2, name=f"Tunnel {tunnel_km:.0f}"))
        features.append(RoadFeature(FeatureKind.COLD_SPOT, cold_km, cold_km + 2, name="Shaded cutting", offset_c=-1.5))
        features += [RoadFeature(FeatureKind.BRIDGE, km, km + 0.5, name=f"Viaduct {km:.0f}") for km in bridges_km]
        boundaries_km = np.linspace(start_km, end_km, 2 + int(length_km // _DEPOT_LENGTH_KM)).round()
        boundaries_km[[0, -1]] += -_MARGIN_KM, _MARGIN_KM  # the fitted chainage of the line's ends may differ a little
        for depot_start_km, depot_end_km in pairwise(boundaries_km.tolist()):
            series, index = divmod(depot_count, len(_DEPOT_NAMES))
            name, depot_count = f"{_DEPOT_NAMES[index]} {series + 1 if series else ''}".strip(), depot_count + 1
            features.append(RoadFeature(FeatureKind.DEPOT, depot_start_km, depot_end_km, name=name))
        roads.append(Road(group[0].road, (line,), tuple(features)))
    return roads
