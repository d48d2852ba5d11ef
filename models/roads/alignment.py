"""A road's lines with a chainage at each vertex: as the file states it, or fitted to the stations' kilometres."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from roadice.models.domain.arrays import Doubles, Indices
from roadice.models.domain.geo import get_coordinates
from roadice.models.domain.station import Station
from roadice.models.domain.stretch import Direction
from roadice.models.roads.geometry import compute_path_km, project_points, to_points
from roadice.models.roads.network import RoadLine

MAX_ANCHOR_DISTANCE_KM = 3  # a station further from a line says nothing about its chainage
STATION_MARGIN_KM = 0.5  # a road without geometry extends this far beyond its first and last station
MAX_STATION_GAP_KM = 200  # stations further apart are not joined by a line
# Between two anchors, the chainage may differ from the drawn length by this much. A generalised line cuts corners.
_LENGTH_RATIO_RANGE = (0.7, 1.5)
_LENGTH_TOLERANCE_KM = 1


class ChainageSource(StrEnum):
    """Where a road's chainage comes from. The values are public."""

    FILE = "file"
    STATIONS = "stations"
    LENGTH = "length"  # measured from one end, so it need not match the kilometre posts


@dataclass(frozen=True, eq=False)
class Alignment:
    """An unbroken line, in the order of ascending chainage."""

    direction: Direction
    chainage_km: Doubles  # [vertex]
    points: Doubles  # [vertex, 3]
    heights_m: Doubles  # [vertex]; NaN if unknown
    source: ChainageSource


def get_station_points(stations: Sequence[Station]) -> Doubles:
    """Return the stations' positions as `geometry.to_points` does.

    Parameters
    ----------
    stations : sequence of Station

    Returns
    -------
    ndarray, shape (station, 3)
        NaN for a station without a position.
    """
    return to_points(*get_coordinates(stations))


def locate_points(alignments: Sequence[Alignment], points: Doubles) -> tuple[Doubles, Doubles]:
    """Project points onto a road.

    Parameters
    ----------
    alignments : sequence of Alignment
        At least one.
    points : ndarray, shape (point, 3)

    Returns
    -------
    chainage_km, distances_km : ndarray, shape (point,)
    """
    starts = np.concatenate([alignment.points[:-1] for alignment in alignments])
    ends = np.concatenate([alignment.points[1:] for alignment in alignments])
    start_km = np.concatenate([alignment.chainage_km[:-1] for alignment in alignments])
    end_km = np.concatenate([alignment.chainage_km[1:] for alignment in alignments])
    indices, fractions, distances_km = project_points(points, starts, ends)
    return start_km[indices] + fractions * (end_km - start_km)[indices], distances_km


def align_road(lines: Sequence[RoadLine], stations: Sequence[Station]) -> list[Alignment]:
    """Give a road's lines their chainage.

    Parameters
    ----------
    lines : sequence of RoadLine
        Without any, straight lines between the stations stand in.
    stations : sequence of Station
        Those on the road that have a position.

    Returns
    -------
    list of Alignment
    """
    if not lines:
        return _join_stations(stations) if stations else []
    alignments = [_sort_vertices(_measure_line(line)) for line in lines if line.start_km is not None]
    anchors = [station for station in stations if station.kilometre is not None]
    anchor_points, anchor_km = get_station_points(anchors), np.array([station.kilometre for station in anchors])
    for direction in Direction:
        if parts := [_measure_line(line) for line in lines if line.start_km is None and line.direction is direction]:
            fitted = _fit_chainage(_chain_parts(parts), anchor_points, anchor_km)
            if fitted[0].source is ChainageSource.LENGTH and alignments:
                fitted = _copy_chainage(fitted, alignments)
            alignments += map(_sort_vertices, fitted)
    return alignments


def _measure_line(line: RoadLine) -> Alignment:
    points = to_points(line.latitudes, line.longitudes)
    chainage_km, source = compute_path_km(points), ChainageSource.LENGTH
    if line.start_km is not None and line.end_km is not None:
        fractions = chainage_km / chainage_km[-1] if chainage_km[-1] else np.linspace(0, 1, len(points))
        chainage_km, source = line.start_km + fractions * (line.end_km - line.start_km), ChainageSource.FILE
    heights_m = np.array(line.heights_m) if line.heights_m else np.full(len(points), np.nan)
    return Alignment(line.direction, chainage_km, points, heights_m, source)


def _reverse_vertices(part: Alignment) -> Alignment:
    return replace(part, chainage_km=part.chainage_km[::-1], points=part.points[::-1], heights_m=part.heights_m[::-1])


def _sort_vertices(part: Alignment) -> Alignment:
    return _reverse_vertices(part) if part.chainage_km[0] > part.chainage_km[-1] else part


def _order_path(ends: Doubles, first_index: int) -> list[tuple[int, bool]]:
    """Return (index, is_reversed) for a path through all parts, grown at whichever end has the nearest part."""
    path, tips = [(first_index, False)], ends[first_index].copy()
    is_used = np.arange(len(ends)) == first_index
    while not is_used.all():
        gaps_km = np.linalg.norm(ends - tips[:, None, None], axis=-1)  # [tip, part, end]
        gaps_km[:, is_used] = np.inf
        tip, index, end = map(int, np.unravel_index(gaps_km.argmin(), gaps_km.shape))
        path.insert(tip * len(path), (index, tip == end))
        tips[tip], is_used[index] = ends[index, 1 - end], True
    return path


def _chain_parts(parts: Sequence[Alignment]) -> list[Alignment]:
    """Order the parts end to end, in the direction of the longest, with the distance along them and their gaps."""
    ends = np.array([part.points[[0, -1]] for part in parts])
    path = _order_path(ends, int(np.argmax([part.chainage_km[-1] for part in parts])))
    ordered = [_reverse_vertices(parts[index]) if is_reversed else parts[index] for index, is_reversed in path]
    path_km = compute_path_km(np.concatenate([part.points for part in ordered]))
    boundaries = np.cumsum([len(part.points) for part in ordered])[:-1]
    return [replace(part, chainage_km=km) for part, km in zip(ordered, np.split(path_km, boundaries), strict=True)]


def _find_consistent_anchors(path_km: Doubles, anchor_km: Doubles) -> Indices:
    """Return the longest series of anchors whose chainage rises as the path does, so that a typing error is ignored."""
    order = np.argsort(path_km, kind="stable")
    path_km, anchor_km = path_km[order], anchor_km[order]
    counts, predecessors = np.ones(len(order), dtype=np.intp), np.full(len(order), -1)
    for index in range(1, len(order)):
        path_steps, anchor_steps = path_km[index] - path_km[:index], anchor_km[index] - anchor_km[:index]
        is_consistent = (path_steps > 0) & (anchor_steps > 0)
        is_consistent &= anchor_steps >= _LENGTH_RATIO_RANGE[0] * path_steps - _LENGTH_TOLERANCE_KM
        is_consistent &= anchor_steps <= _LENGTH_RATIO_RANGE[1] * path_steps + _LENGTH_TOLERANCE_KM
        if is_consistent.any():
            predecessors[index] = (counts[:index] * is_consistent).argmax()
            counts[index] = counts[predecessors[index]] + 1
    series = [int(counts.argmax())]
    while predecessors[series[-1]] >= 0:
        series.append(int(predecessors[series[-1]]))
    return order[series[::-1]]


def _fit_chainage(parts: Sequence[Alignment], anchor_points: Doubles, anchor_km: Doubles) -> list[Alignment]:
    """Stretch the distance along chained parts so that it passes through the anchors near them."""
    path_km, distances_km = locate_points(parts, anchor_points)
    is_near = distances_km <= MAX_ANCHOR_DISTANCE_KM
    if not is_near.any():
        return list(parts)
    path_km, anchor_km, length_km = path_km[is_near], anchor_km[is_near], parts[-1].chainage_km[-1]
    series = {sign: _find_consistent_anchors(sign * path_km, anchor_km) for sign in (1, -1)}
    sign = 1 if len(series[1]) >= len(series[-1]) else -1
    if len(series[sign]) == 1:
        # One anchor gives no direction, so the line's own is kept unless the road evidently starts at its other end.
        index = series[sign][0]
        forward_km, backward_km = anchor_km[index] - np.array([path_km[index], length_km - path_km[index]])
        tolerance_km = _LENGTH_TOLERANCE_KM + 0.15 * abs(anchor_km[index])
        is_backward = abs(backward_km) < min(abs(forward_km), tolerance_km) or forward_km < -tolerance_km <= backward_km
        sign, series[-1] = -1 if is_backward else 1, series[1]
    knots_km = sign * path_km[series[sign]]
    shifts_km = anchor_km[series[sign]] - knots_km
    origin_km = min(0, sign * length_km)
    if abs(origin_km + shifts_km[0]) <= _LENGTH_TOLERANCE_KM < min(knots_km[0] - origin_km, knots_km[0] + shifts_km[0]):
        knots_km, shifts_km = np.r_[origin_km, knots_km], np.r_[-origin_km, shifts_km]  # the line starts at K0
    return [
        replace(
            part,
            chainage_km=sign * part.chainage_km + np.interp(sign * part.chainage_km, knots_km, shifts_km),
            source=ChainageSource.STATIONS,
        )
        for part in parts
    ]


def _copy_chainage(parts: Sequence[Alignment], references: Sequence[Alignment]) -> list[Alignment]:
    """Fit one carriageway's chainage to that of the other, or of the lines that it continues."""
    points = np.concatenate([reference.points[[0, len(reference.points) // 2, -1]] for reference in references])
    chainage_km, _ = locate_points(references, points)
    fitted = _fit_chainage(parts, points, chainage_km)
    is_fitted = fitted[0].source is not ChainageSource.LENGTH
    return [replace(part, source=references[0].source) for part in fitted] if is_fitted else fitted


def _join_stations(stations: Sequence[Station]) -> list[Alignment]:
    located = [station for station in stations if station.kilometre is not None]
    if located:
        chainage_km, indices = np.unique([station.kilometre or 0.0 for station in located], return_index=True)
        points, source = get_station_points(located)[indices], ChainageSource.STATIONS
    else:
        points, source = get_station_points(stations), ChainageSource.LENGTH
        points = points[[index for index, _ in _order_path(np.stack([points, points], axis=1), 0)]]
        chainage_km = compute_path_km(points) + STATION_MARGIN_KM
    boundaries = np.flatnonzero(np.diff(chainage_km) > MAX_STATION_GAP_KM) + 1
    alignments = []
    for part_km, part_points in zip(np.split(chainage_km, boundaries), np.split(points, boundaries), strict=True):
        start_km = part_km[0] - STATION_MARGIN_KM
        vertex_km = np.r_[max(start_km, 0) if part_km[0] >= 0 else start_km, part_km, part_km[-1] + STATION_MARGIN_KM]
        vertices = np.concatenate([part_points[:1], part_points, part_points[-1:]])
        alignments.append(Alignment(Direction.BOTH, vertex_km, vertices, np.full(len(vertices), np.nan), source))
    return alignments
