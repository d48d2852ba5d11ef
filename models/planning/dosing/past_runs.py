"""The salt that logged runs have left on each section."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from roadice.models.domain.arrays import DAY, HOUR, Mask, Timestamps
from roadice.models.domain.stretch import Direction, Stretch
from roadice.models.planning.dosing.rates import get_bound
from roadice.models.planning.dosing.salt_balance import SaltStore, compute_hourly_retention
from roadice.models.planning.layout import find_covered_rows
from roadice.models.planning.table import TreatmentTable
from roadice.models.roads.section_table import DIRECTIONS, SectionTable

MAX_RUN_AGE_S = DAY
_TRAVEL_DIRECTIONS = (Direction.INCREASING, Direction.DECREASING)


@dataclass(frozen=True)
class PastRun:
    """A logged run that has not been withdrawn."""

    stretch: Stretch
    start: int  # epoch seconds
    material: str = ""  # empty for the table's first
    rate_g_m2: float | None = None  # None for the table's lowest
    has_failed: bool = False  # a station has seen ice or precipitation on it


def compute_initial_salt(
    sections: SectionTable,
    runs: Iterable[PastRun],
    table: TreatmentTable,
    start: int,
    is_draining: Mask,
    precipitation_at: Timestamps,
) -> SaltStore:
    """Compute what remains of the runs of the last MAX_RUN_AGE_S.

    A material that is not in the table counts for nothing. So does a run on one side of a section of both directions.

    Parameters
    ----------
    sections : SectionTable
    runs : iterable of PastRun
    table : TreatmentTable
    start : int
        The start of hour 0, in epoch seconds.
    is_draining : ndarray, shape (section,)
        Whether water runs off the road now. That is assumed to have held since each run.
    precipitation_at : ndarray, shape (section,)
        When precipitation was last observed, or 0. It has removed the salt of all earlier runs.

    Returns
    -------
    SaltStore
    """
    section_count = len(sections)
    salt = SaltStore.create_empty(section_count * len(_TRAVEL_DIRECTIONS))  # [section, direction], flattened
    retention = compute_hourly_retention(is_draining, np.zeros(section_count, dtype=np.float32))
    lowest_rate_g_m2 = min(rate for rule in table.rule for rate in rule.rates.values())
    for run in sorted(runs, key=lambda run: run.start):
        material = table.find_material(run.material) if run.material else table.material[0]
        if material is None or run.start < start - MAX_RUN_AGE_S or run.rate_g_m2 == 0:
            continue
        dose_g_m2 = (run.rate_g_m2 or lowest_rate_g_m2) * material.retained_fraction
        rows, hour = find_covered_rows(sections, run.stretch), (run.start - start) / HOUR
        is_intact = (precipitation_at[rows] <= run.start) & (not run.has_failed)
        remaining_g_m2 = dose_g_m2 * is_intact * retention[rows] ** max(0, -hour)
        is_one_way = sections.direction_index[rows] != DIRECTIONS.index(Direction.BOTH)
        for side, direction in enumerate(_TRAVEL_DIRECTIONS):
            is_covered = is_one_way | (run.stretch.direction in (direction, Direction.BOTH))
            cells = rows[is_covered] * len(_TRAVEL_DIRECTIONS) + side
            # Runs within the shortest repeat interval are applications of one pass.
            is_same_pass = hour - salt.last_pass_hour[cells] < table.operations.min_repeat_hours
            earlier_g_m2 = np.maximum(salt.last_dose_g_m2[cells] * is_same_pass, salt.remaining_g_m2[cells])
            salt.last_dose_g_m2[cells] = earlier_g_m2 + dose_g_m2
            salt.remaining_g_m2[cells] += remaining_g_m2[is_covered]
            salt.last_pass_hour[cells] = hour
            salt.min_temp_c[cells] = get_bound(material.min_temp_c)
    cells = np.arange(len(salt.remaining_g_m2))
    return salt.take_worst(cells, cells[:: len(_TRAVEL_DIRECTIONS)])
