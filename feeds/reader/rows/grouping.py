"""Sort parsed rows by station and time, merge those that coincide, and tell conflicts from harmless repeats."""

from collections.abc import Sequence

import numpy as np

from roadice.feeds.errors import InputError
from roadice.feeds.import_report import IssueCount
from roadice.feeds.limits import MAX_STATIONS
from roadice.feeds.parsing.units import UNITS_BY_QUANTITY
from roadice.feeds.reader.rows.row_parser import ParsedRows
from roadice.models.domain.arrays import Floats, Indices, Timestamps
from roadice.models.domain.readings import (
    QUANTITY_BITS,
    SURFACE_STATES,
    Precipitation,
    Quantity,
    Readings,
    SurfaceState,
    merge_readings,
)

_TIME_BITS = 40  # a sort key is the station's index, followed by the timestamp
_TIME_MASK = (1 << _TIME_BITS) - 1
_ROW_TYPE = np.dtype((np.void, 4 * len(Quantity)))  # copying a row as one item is faster


def group_by_station(parts: Sequence[ParsedRows]) -> tuple[dict[str, Readings], IssueCount | None]:
    """Merge `parts`, given in order of arrival. Return time-ordered readings by station id, and the conflicts."""
    index_by_id: dict[str, int] = {}
    part_indices = []
    for part in parts:
        batch_indices = [index_by_id.setdefault(station_id, len(index_by_id)) for station_id in part.station_ids]
        part_indices.append(np.array(batch_indices, dtype=np.int64)[part.station_indices])
    if len(index_by_id) > MAX_STATIONS:
        raise InputError(
            f"{len(index_by_id):,} stations exceed the limit of {MAX_STATIONS:,}. Check the station column"
        )
    if not parts:
        return {}, None
    keys = np.concatenate(part_indices) << _TIME_BITS | np.concatenate([part.readings.times for part in parts])
    # With keys as times, all stations merge as one series.
    order = np.argsort(keys, kind="stable")
    is_first = np.diff(keys[order], prepend=-1) != 0
    merged, conflicts = _scatter_rows(parts, keys, order[is_first]), None
    if not is_first.all():
        duplicates = _scatter_rows(parts, keys, order[~(is_first & np.roll(is_first, -1))])
        conflicts = _find_conflicts(duplicates, list(index_by_id))
        _keep_frozen_states(duplicates)
        resolved = merge_readings([duplicates])
        targets = merged.times.searchsorted(resolved.times)
        merged.values[targets], merged.suspect[targets] = resolved.values, resolved.suspect
    bounds = merged.times.searchsorted(np.arange(len(index_by_id) + 1) << _TIME_BITS).tolist()
    merged.times[:] &= _TIME_MASK
    ranges = zip(index_by_id, bounds, bounds[1:], strict=False)
    return {station_id: merged[start:end] for station_id, start, end in ranges if start < end}, conflicts


def _scatter_rows(parts: Sequence[ParsedRows], keys: Timestamps, rows: Indices) -> Readings:
    """Return `rows` of the concatenation of `parts`, with `keys` as times, without concatenating their values."""
    targets = np.full(len(keys), -1)
    targets[rows] = np.arange(len(rows))
    values = np.empty((len(rows) + 1, len(Quantity)), dtype=np.float32)  # the last row receives the unselected ones
    for part, part_targets in zip(parts, np.split(targets, np.cumsum(list(map(len, parts)))), strict=False):
        used_rows = np.flatnonzero(part_targets >= 0) if 2 * len(rows) < len(keys) else slice(None)
        source = np.ascontiguousarray(part.readings.values[used_rows])
        values.view(_ROW_TYPE)[part_targets[used_rows], 0] = source.view(_ROW_TYPE)[:, 0]
    return Readings(keys[rows], values[:-1], np.concatenate([part.readings.suspect for part in parts])[rows])


def _get_previous_values(duplicates: Readings) -> Floats:
    """Return, for each cell of sorted `duplicates`, the last value of an earlier row with the same key, or NaN."""
    row_indices = np.arange(len(duplicates), dtype=np.int32)[:, None]
    last_rows = np.maximum.accumulate(np.where(np.isnan(duplicates.values), -1, row_indices))
    source_rows = np.vstack([np.full_like(last_rows[:1], -1), last_rows[:-1]])
    is_same_key = source_rows >= duplicates.times.searchsorted(duplicates.times)[:, None]
    return np.where(is_same_key, np.take_along_axis(duplicates.values, source_rows, axis=0), np.float32(np.nan))


def _find_conflicts(duplicates: Readings, station_ids: list[str]) -> IssueCount | None:
    """Count the rows of sorted `duplicates` that change a value. Repeating or adding values is no conflict."""
    previous = _get_previous_values(duplicates)
    differs = (duplicates.values < previous) | (duplicates.values > previous)
    rows = np.flatnonzero(differs.any(axis=1))
    if not len(rows):
        return None
    row, quantity = rows[0], Quantity(differs[rows[0]].argmax())
    key = int(duplicates.times[row])
    first, second = (_format_value(quantity, float(values[row, quantity])) for values in (previous, duplicates.values))
    location = f"station {station_ids[key >> _TIME_BITS]} at {np.datetime64(key & _TIME_MASK, 's')} UTC"
    return IssueCount(len(rows), f"{location}, {quantity.name.lower()} {first} and {second}")


def _format_value(quantity: Quantity, value: float) -> str:
    if quantity in UNITS_BY_QUANTITY:
        return f"{value:g}"
    return (Precipitation if quantity is Quantity.PRECIP_TYPE else SurfaceState)(int(value)).name.lower()


def _keep_frozen_states(duplicates: Readings) -> None:
    """Copy each frozen state in sorted `duplicates` to the next row with its key, so that merging cannot replace it."""
    states, state_bits = duplicates.values[:, SURFACE_STATES], QUANTITY_BITS[SURFACE_STATES]
    frozen_keys = duplicates.times[(states >= SurfaceState.SLUSH).any(axis=1)]
    rows = np.flatnonzero(np.isin(duplicates.times, frozen_keys))
    positions = rows - duplicates.times.searchsorted(duplicates.times[rows])
    for position in range(1, positions.max(initial=0) + 1):
        later = rows[positions == position]
        earlier_states, is_reliable = states[later - 1], (duplicates.suspect[later - 1, None] & state_bits) == 0
        is_as_hazardous = (states[later] >= earlier_states) & ((duplicates.suspect[later, None] & state_bits) == 0)
        must_copy = is_reliable & (earlier_states >= SurfaceState.SLUSH) & ~is_as_hazardous
        states[later] = np.where(must_copy, earlier_states, states[later])
        duplicates.suspect[later] &= ~(must_copy * state_bits).sum(axis=1, dtype=np.uint32)
