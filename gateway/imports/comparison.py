"""The comparison of new readings with the stored ones, and the decision to refuse an import that contradicts them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from operator import add

import numpy as np

from roadice.cluster.store.interface import Store
from roadice.cluster.tables.readings import find_frozen_states, get_current_ids, load_many_readings
from roadice.gateway.imports.diagnosis import find_contradictions, find_interleaved_shift, find_likely_cause
from roadice.models.domain.arrays import DAY
from roadice.models.domain.readings import SURFACE_STATES, Quantity, Readings, merge_readings

# An import is refused if it contradicts at least this count and this fraction of the stored values that it repeats.
MIN_CONTRADICTION_COUNT, MIN_CONTRADICTION_FRACTION = 20, 0.3
MAX_DIAGNOSED_STATION_COUNT = 5  # for each batch
MAX_LOADED_DAY_COUNT = 2000  # of all stations in one read, which bounds memory use


def _create_counts() -> list[int]:
    return [0] * len(Quantity)


@dataclass
class Comparison:
    """What storing some readings would do. Those of successive batches can be added."""

    added_reading_count: int = 0  # at a station and time that has none
    added_value_count: int = 0
    changed_value_count: int = 0
    frozen_conflict_count: int = 0  # stored frozen states that a less hazardous one would replace
    compared_counts: list[int] = field(default_factory=_create_counts)  # by Quantity: both new and stored
    contradicted_counts: list[int] = field(default_factory=_create_counts)  # by Quantity: differ by more than rounding
    cause: str = ""  # the mistake that explains the contradictions of a station, if one was found

    def __add__(self, other: Comparison) -> Comparison:
        return Comparison(
            self.added_reading_count + other.added_reading_count,
            self.added_value_count + other.added_value_count,
            self.changed_value_count + other.changed_value_count,
            self.frozen_conflict_count + other.frozen_conflict_count,
            list(map(add, self.compared_counts, other.compared_counts, strict=True)),
            list(map(add, self.contradicted_counts, other.contradicted_counts, strict=True)),
            self.cause or other.cause,
        )

    @property
    def repeated_value_count(self) -> int:
        return sum(self.compared_counts) - self.changed_value_count

    def describe_refusal(self) -> str | None:
        """Return why the readings must not be stored without an override, or None if they may be."""
        names = self.list_contradicted_quantities()
        if not (names or self.cause or self.is_contradictory):
            return None
        contradicted_count, compared_count = sum(self.contradicted_counts), sum(self.compared_counts)
        summary = "the readings contradict the stored ones"
        if contradicted_count:
            summary = (
                f"{contradicted_count:,} of the {compared_count:,} stored values would change by more than rounding"
            )
        if self.cause:
            return f"{summary}. Likely cause: {self.cause}"
        if names:
            summary += f", mostly of {', '.join(names)}"
        return f"{summary}. No time shift, unit or swap of stations explains this"

    @property
    def is_contradictory(self) -> bool:
        return _exceeds_limits(sum(self.contradicted_counts), sum(self.compared_counts))

    def list_contradicted_quantities(self) -> list[str]:
        counts = zip(Quantity, self.contradicted_counts, self.compared_counts, strict=True)
        return [quantity.name.lower() for quantity, *pair in counts if _exceeds_limits(*pair)]


def compare_readings(store: Store, batch: Mapping[str, Readings]) -> Comparison:
    """Compare `batch`, by station id, with the stored readings. Nothing is written."""
    parts: dict[str, list[Readings]] = {}
    for station_id, current_id in get_current_ids(store, batch).items():
        if len(batch[station_id]):
            parts.setdefault(current_id, []).append(batch[station_id])
    new_readings = {station_id: _merge_parts(station_parts) for station_id, station_parts in parts.items()}
    total, contradicted_counts, interleaved_ids = Comparison(), {}, []
    for station_id, stored in _load_overlaps(store, new_readings):
        comparison = _compare_station(new_readings[station_id], stored)
        total += comparison
        if any(comparison.contradicted_counts):
            is_suspect = comparison.is_contradictory or bool(comparison.list_contradicted_quantities())
            contradicted_counts[station_id] = is_suspect, sum(comparison.contradicted_counts)
        elif len(stored) and comparison.added_reading_count >= MIN_CONTRADICTION_COUNT:
            interleaved_ids.append(station_id)
    is_refused = total.describe_refusal() is not None
    worst_ids = sorted(contradicted_counts, key=contradicted_counts.__getitem__, reverse=True)
    suspect_ids = [station_id for station_id in worst_ids if is_refused or contradicted_counts[station_id][0]]
    if suspect_ids:
        total.cause = find_likely_cause(store, new_readings, suspect_ids, MAX_DIAGNOSED_STATION_COUNT)
    for station_id in interleaved_ids[:MAX_DIAGNOSED_STATION_COUNT]:
        total.cause = total.cause or find_interleaved_shift(store, station_id, new_readings[station_id])
    return total


def _merge_parts(parts: list[Readings]) -> Readings:
    """Return the result of `merge_readings`, without a copy if there is nothing to merge."""
    times = parts[0].times
    return parts[0] if len(parts) == 1 and (times[1:] > times[:-1]).all() else merge_readings(parts)


def _exceeds_limits(contradicted_count: int, compared_count: int) -> bool:
    return contradicted_count >= max(MIN_CONTRADICTION_COUNT, MIN_CONTRADICTION_FRACTION * compared_count)


def _load_overlaps(store: Store, new_readings: Mapping[str, Readings]) -> Iterator[tuple[str, Readings]]:
    """Yield each station's id with its stored readings in the period of its new ones."""
    periods, day_count = {}, 0
    for station_id, readings in new_readings.items():
        start, end = periods[station_id] = int(readings.times[0]), int(readings.times[-1])
        day_count += (end - start) // DAY + 1
        if day_count >= MAX_LOADED_DAY_COUNT:
            yield from load_many_readings(store, periods).items()
            periods, day_count = {}, 0
    yield from load_many_readings(store, periods).items()


def _compare_station(new: Readings, stored: Readings) -> Comparison:
    value_count = new.values.size - int(np.count_nonzero(np.isnan(new.values)))
    if not len(stored):
        return Comparison(len(new), value_count)
    _, new_rows, stored_rows = np.intersect1d(new.times, stored.times, assume_unique=True, return_indices=True)
    added_reading_count, new, stored = len(new) - len(new_rows), new[new_rows], stored[stored_rows]
    is_compared = ~(np.isnan(new.values) | np.isnan(stored.values))
    is_as_hazardous = find_frozen_states(new) & (new.values[:, SURFACE_STATES] >= stored.values[:, SURFACE_STATES])
    is_frozen_conflict = is_compared[:, SURFACE_STATES] & find_frozen_states(stored) & ~is_as_hazardous
    return Comparison(
        added_reading_count=added_reading_count,
        added_value_count=value_count - int(is_compared.sum()),
        changed_value_count=int((is_compared & (new.values != stored.values)).sum()),
        frozen_conflict_count=int(is_frozen_conflict.sum()),
        compared_counts=is_compared.sum(axis=0).tolist(),
        contradicted_counts=find_contradictions(new.values, stored.values).sum(axis=0).tolist(),
    )
