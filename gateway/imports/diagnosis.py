"""Finding the mistake that makes new readings contradict stored ones: a unit, a time shift, or a swap."""

from collections.abc import Mapping, Sequence

import numpy as np

from roadice.cluster.store.interface import Store
from roadice.cluster.tables.readings import READING_RANGES, load_many_readings, load_readings
from roadice.models.domain.arrays import DAY, HOUR, MINUTE, Floats, Mask
from roadice.models.domain.readings import Quantity, Readings

MIN_MATCH_COUNT, MIN_MATCH_FRACTION = 8, 0.9  # of the compared values, for a cause to explain them
MAX_SAMPLE_ROW_COUNT = 500
MAX_SHIFT_S = 26 * HOUR  # between the two most distant time zones
MAX_INTERLEAVED_SHIFT_S = 14 * HOUR
SHIFT_STEP_S = 15 * MINUTE
MIN_DISTINCT_VALUE_COUNT = 10  # for a shift to be evident where no stored value is contradicted

_IS_TEMPERATURE = np.array([quantity.name.endswith("_C") for quantity in Quantity])
# Two exports of one measurement may round it differently. Codes differ by at least 1, which exceeds these.
_ABSOLUTE_TOLERANCES = np.where(_IS_TEMPERATURE, 0.11, 0.051).astype(np.float32)
_RELATIVE_TOLERANCE = 0.01
# The scale and offset from the stored unit, by the name of the other unit.
_TEMPERATURE_UNITS = {"°F": (1.8, 32.0), "K": (1.0, 273.15), "tenths of a degree": (10.0, 0.0)}
_SPEED_UNITS = {"km/h": (3.6, 0.0), "knots": (1.94384, 0.0), "mph": (2.23694, 0.0)}
_DECIMAL_UNITS = {f"a unit {factor} times smaller": (float(factor), 0.0) for factor in (10, 100, 1000)}


def find_contradictions(new_values: Floats, stored_values: Floats) -> Mask:
    """Return where two arrays [row, Quantity] both have a value, and differ by more than rounding."""
    tolerances = _ABSOLUTE_TOLERANCES + _RELATIVE_TOLERANCE * np.abs(stored_values)
    with np.errstate(over="ignore", invalid="ignore"):
        is_contradicted: Mask = np.abs(new_values - stored_values) > tolerances
    return is_contradicted


def find_likely_cause(
    store: Store, new_readings: Mapping[str, Readings], station_ids: Sequence[str], max_station_count: int
) -> str:
    """Return the mistake that explains the contradictions of `station_ids`, worst first, or "" if none is found."""

    for station_id in station_ids[:max_station_count]:
        sample, stored = _load_sample(store, station_id, new_readings[station_id])
        cause = (
            _find_unit(*_align_values(sample, stored))
            or _find_shift(station_id, sample, stored, MAX_SHIFT_S)
            or _find_swapped_columns(*_align_values(sample, stored))
            or _find_swapped_station(store, station_id, sample)
        )
        if cause:
            return cause
    # A feed's batch may have one reading of each station, which is too little evidence by itself.
    pooled = {station_id: new_readings[station_id][:10] for station_id in station_ids[:MAX_SAMPLE_ROW_COUNT]}
    periods = {station_id: (int(rows.times[0]), int(rows.times[-1])) for station_id, rows in pooled.items()}
    pairs = [_align_values(pooled[key], stored) for key, stored in load_many_readings(store, periods).items()]
    new_values, stored_values = (np.concatenate(arrays) for arrays in zip(*pairs, strict=True))
    return _find_unit(new_values, stored_values) or _find_swapped_columns(new_values, stored_values)


def find_interleaved_shift(store: Store, station_id: str, new: Readings) -> str:
    """Return the shift by which `new` copies stored readings whose timestamps it misses, or "" if there is none."""
    sample, stored = _load_sample(store, station_id, new)
    temperatures = sample.values[:, _IS_TEMPERATURE]
    if len(np.unique(temperatures)) < MIN_DISTINCT_VALUE_COUNT or np.isin(sample.times, stored.times).mean() > 0.1:
        return ""
    return _find_shift(station_id, sample, stored, MAX_INTERLEAVED_SHIFT_S, is_exact=True)


def _load_sample(store: Store, station_id: str, new: Readings) -> tuple[Readings, Readings]:
    """Return a few days of `new` from its first conflict with the store, and the stored readings around them."""
    stored = load_readings(store, station_id, int(new.times[0]) - MAX_SHIFT_S, int(new.times[-1]) + MAX_SHIFT_S)
    common_times = np.intersect1d(new.times, stored.times, assume_unique=True)
    conflict_times = common_times[find_contradictions(*_align_values(new, stored)).any(axis=1)]
    start = int(conflict_times[0]) if len(conflict_times) else int(stored.times[0]) if len(stored) else 0
    start = max(start, int(new.times[0]))
    sample = new.select_time_range(start, start + 4 * DAY)[:MAX_SAMPLE_ROW_COUNT]
    return sample if len(sample) else new[:1], stored.select_time_range(start - MAX_SHIFT_S, start + 6 * DAY)


def _align_values(new: Readings, stored: Readings, shift_s: int = 0) -> tuple[Floats, Floats]:
    """Return the values of both at their common times, after moving `new` back by `shift_s`."""
    _, new_rows, stored_rows = np.intersect1d(new.times - shift_s, stored.times, True, return_indices=True)
    return new.values[new_rows], stored.values[stored_rows]


def _count_matches(new_values: Floats, stored_values: Floats, columns: Mask | list[Quantity]) -> int:
    """Return how many values of `columns` agree, or 0 if too few of them do."""
    compared_count = np.count_nonzero(~(np.isnan(new_values) | np.isnan(stored_values))[:, columns])
    match_count = int(compared_count - find_contradictions(new_values, stored_values)[:, columns].sum())
    return match_count if match_count >= max(MIN_MATCH_COUNT, MIN_MATCH_FRACTION * compared_count) else 0


def _list_contradicted(new_values: Floats, stored_values: Floats) -> list[Quantity]:
    """Return the quantities that have enough contradictions to explain, and that mostly disagree."""
    counts = find_contradictions(new_values, stored_values).sum(axis=0)
    compared_counts = (~(np.isnan(new_values) | np.isnan(stored_values))).sum(axis=0)
    return [
        quantity for quantity in Quantity if counts[quantity] >= max(MIN_MATCH_COUNT, compared_counts[quantity] / 3)
    ]


def _find_unit(new_values: Floats, stored_values: Floats) -> str:
    for quantity in _list_contradicted(new_values, stored_values):
        units = _SPEED_UNITS if quantity.name.endswith("_MS") else {}
        for unit, (scale, offset) in (
            _TEMPERATURE_UNITS if _IS_TEMPERATURE[quantity] else units | _DECIMAL_UNITS
        ).items():
            if _count_matches((new_values - offset) / scale, stored_values, [quantity]):
                return f"a unit. The new {quantity.name.lower()} is the stored one in {unit}"
            if _count_matches(new_values, (stored_values - offset) / scale, [quantity]):
                return f"a unit. The stored {quantity.name.lower()} is the new one in {unit}"
    return ""


def _find_shift(station_id: str, new: Readings, stored: Readings, max_shift_s: int, *, is_exact: bool = False) -> str:
    """Find the shift at which the most values agree. With `is_exact`, a third of the rows must be identical."""
    match_counts = {}
    for shift_s in range(-max_shift_s, max_shift_s + 1, SHIFT_STEP_S):
        new_values, stored_values = _align_values(new, stored, shift_s)
        is_identical = 3 * len(new_values) >= len(new) and np.array_equal(new_values, stored_values, equal_nan=True)
        if is_identical or not is_exact:
            match_counts[shift_s] = _count_matches(new_values, stored_values, np.ones(len(Quantity), dtype=bool))
    # Constant values agree at every shift, so temperatures must disagree without it.
    if not any(match_counts.values()) or _count_matches(*_align_values(new, stored), _IS_TEMPERATURE):
        return ""
    shift_s = max(
        match_counts, key=lambda shift_s: _score_shift(new, stored, shift_s) if match_counts[shift_s] else (-1, 0)
    )
    if not shift_s:
        return ""
    return (
        f"a time shift of {abs(shift_s) / HOUR:g} h. The readings of station {station_id} equal those stored for "
        f"{abs(shift_s) / HOUR:g} h {'earlier' if shift_s > 0 else 'later'}, so one of them has the wrong time zone"
    )


def _score_shift(new: Readings, stored: Readings, shift_s: int) -> tuple[float, int]:
    """Rank a shift by the fraction of identical values, since weather changes slowly, and then by its overlap."""
    new_values, stored_values = _align_values(new, stored, shift_s)
    compared_count = np.count_nonzero(~(np.isnan(new_values) | np.isnan(stored_values)))
    return np.count_nonzero(new_values == stored_values) / compared_count, len(new_values)


def _find_swapped_columns(new_values: Floats, stored_values: Floats) -> str:
    for quantity in _list_contradicted(new_values, stored_values):
        for other in Quantity:
            if other is not quantity and _IS_TEMPERATURE[quantity] and _IS_TEMPERATURE[other]:
                other_values = np.broadcast_to(stored_values[:, other, None], stored_values.shape)
                if _count_matches(new_values, other_values, [quantity]):
                    return f"swapped columns. The new {quantity.name.lower()} is the stored {other.name.lower()}"
    return ""


def _find_swapped_station(store: Store, station_id: str, new: Readings) -> str:
    new = new.select_time_range(int(new.times[0]), int(new.times[0]) + DAY // 2)
    other_ids = sorted(READING_RANGES.get_all(store).keys() - {station_id})
    for index in range(0, len(other_ids), MAX_SAMPLE_ROW_COUNT):
        periods = dict.fromkeys(
            other_ids[index : index + MAX_SAMPLE_ROW_COUNT], (int(new.times[0]), int(new.times[-1]))
        )
        for other_id, stored in load_many_readings(store, periods).items():
            if _count_matches(*_align_values(new, stored), _IS_TEMPERATURE):
                return f"swapped stations. The readings of station {station_id} equal those stored for {other_id}"
    return ""
