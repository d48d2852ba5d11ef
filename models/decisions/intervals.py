"""Values along a road's chainage, as intervals on each carriageway.

Alert state is kept by kilometre and not by section, so it survives a new import of the road's geometry, and a salting
run can end inside a section.
"""

from bisect import bisect_left
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from roadice.models.domain.stretch import Direction

CARRIAGEWAYS = (Direction.INCREASING, Direction.DECREASING)


class Interval[T](NamedTuple):
    """A value that holds from `start_km` to `end_km`. Either end may be infinite."""

    direction: Direction
    start_km: float
    end_km: float
    value: T


def overlay_intervals(*layers: Sequence[Interval[Any]]) -> Iterator[Interval[tuple[list[Any], ...]]]:
    """Split the road at the ends of every interval of every layer.

    Parameters
    ----------
    *layers : sequence of Interval
        The intervals of one layer may overlap.

    Yields
    ------
    Interval
        For each part that some layer covers, in order of direction and chainage: the list of each layer's values there.
        The direction is BOTH only if that of every given interval is.
    """
    is_divided = any(interval.direction is not Direction.BOTH for layer in layers for interval in layer)
    for direction in CARRIAGEWAYS if is_divided else (Direction.BOTH,):
        selected = [
            [interval for interval in layer if interval.direction in (direction, Direction.BOTH)] for layer in layers
        ]
        ends = sorted({km for layer in selected for interval in layer for km in (interval.start_km, interval.end_km)})
        values: list[tuple[list[Any], ...]] = [tuple([] for _ in layers) for _ in ends[1:]]
        for layer_index, layer in enumerate(selected):
            for _, start_km, end_km, value in layer:
                for part_index in range(bisect_left(ends, start_km), bisect_left(ends, end_km)):
                    values[part_index][layer_index].append(value)
        for (start_km, end_km), part_values in zip(pairwise(ends), values, strict=True):
            if any(part_values):
                yield Interval(direction, start_km, end_km, part_values)


def merge_intervals[T](intervals: Iterable[Interval[T]], get_key: Callable[[T], Hashable]) -> list[Interval[list[T]]]:
    """Join adjacent intervals that have equal keys, and then those that are the same on both carriageways.

    Parameters
    ----------
    intervals : iterable of Interval
        In order of direction and chainage, as `overlay_intervals` yields them.
    get_key : callable
        Maps a value to what must be equal.

    Returns
    -------
    list of Interval
        Each with the values of the intervals that it joins.
    """
    joined: list[tuple[Hashable, Interval[list[T]]]] = []
    for direction, start_km, end_km, value in intervals:
        key = get_key(value)
        if joined and (joined[-1][0], (last := joined[-1][1]).direction, last.end_km) == (key, direction, start_km):
            last.value.append(value)
            joined[-1] = key, Interval(direction, last.start_km, end_km, last.value)
        else:
            joined.append((key, Interval(direction, start_km, end_km, [value])))
    merged: dict[Hashable, Interval[list[T]]] = {}
    for key, interval in joined:
        extent = key, interval.start_km, interval.end_km
        if opposite := merged.get(extent):
            merged[extent] = interval._replace(direction=Direction.BOTH, value=opposite.value + interval.value)
        else:
            merged[extent] = interval
    return list(merged.values())
