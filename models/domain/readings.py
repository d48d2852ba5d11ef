"""The measured quantities and their codes, and one station's readings over time."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from roadice.models.domain.arrays import MINUTE, Floats, Indices, Mask, Timestamps

# 1980-01-01T00:00:00Z. A logger that has lost its clock restarts in 1970.
MIN_READING_TIMESTAMP = 315_532_800

# How far a reading may be ahead of the current time. Empirical: it allows for the drift of an unsynchronised logger,
# and is well below the error that a wrong time zone causes.
MAX_CLOCK_SKEW_S = 15 * MINUTE


class Quantity(IntEnum):
    """A column of readings. The number is stored and the lower-case name is public, so only append members."""

    SURFACE_TEMP_C = 0
    SURFACE_TEMP_2_C = 1
    SURFACE_TEMP_3_C = 2
    SURFACE_TEMP_4_C = 3
    SURFACE_STATE = 4
    SURFACE_STATE_2 = 5
    SURFACE_STATE_3 = 6
    SURFACE_STATE_4 = 7
    AIR_TEMP_C = 8
    DEW_POINT_C = 9
    HUMIDITY_PCT = 10
    WIND_SPEED_MS = 11
    WIND_GUST_MS = 12
    WIND_FROM_DEG = 13
    PRECIP_TYPE = 14
    PRECIP_MM_H = 15
    VISIBILITY_M = 16
    PRESSURE_HPA = 17
    GRIP = 18
    FREEZING_POINT_C = 19
    SALINITY_PCT = 20
    WATER_FILM_MM = 21
    ICE_FILM_MM = 22
    SNOW_FILM_MM = 23
    SUBSURFACE_TEMP_C = 24  # 5 to 10 cm deep
    GROUND_TEMP_C = 25  # 20 to 40 cm deep


SURFACE_TEMPS = slice(Quantity.SURFACE_TEMP_C, Quantity.SURFACE_TEMP_4_C + 1)
SURFACE_STATES = slice(Quantity.SURFACE_STATE, Quantity.SURFACE_STATE_4 + 1)


class SurfaceState(IntEnum):
    """The state of the road surface, in ascending order of hazard. An unknown state is NaN, never DRY."""

    DRY = 0
    MOIST = 1
    SALTED = 2  # moist or wet, with de-icer
    WET = 3
    POSSIBLE_ICE = 4  # a sensor's "ice watch": not observed ice
    SLUSH = 5
    SNOW = 6
    FROST = 7
    ICE = 8


class Precipitation(IntEnum):
    """The type of precipitation, including fog."""

    NONE = 0
    FOG = 1
    UNSPECIFIED = 2
    DRIZZLE = 3
    RAIN = 4
    FREEZING_RAIN = 5
    HAIL = 6
    SLEET = 7
    SNOW = 8


QUANTITY_BITS = np.uint32(1) << np.arange(len(Quantity), dtype=np.uint32)


@dataclass(frozen=True, eq=False)
class Readings:
    """One station's raw readings.

    Attributes
    ----------
    times
        Shape [row], in seconds since 1970.
    values
        Shape [row, Quantity], in each quantity's unit. NaN where nothing was measured.
    suspect
        Shape [row]: bit q is set where the supplier's quality flag or an import check marks quantity q as suspect.
    """

    times: Timestamps
    values: Floats
    suspect: NDArray[np.uint32]

    @classmethod
    def from_columns(cls, times: ArrayLike = (), columns: Mapping[Quantity, ArrayLike] | None = None) -> Self:
        """Create readings from the columns that were measured. Without arguments, create empty readings.

        Parameters
        ----------
        times
            Shape [row], in seconds since 1970.
        columns
            By quantity, a scalar or an array of shape [row], in the quantity's unit.

        Returns
        -------
        Readings
            With NaN in every other column, and no suspect value.
        """
        timestamps = np.asarray(times, dtype=np.int64)
        values = np.full((len(timestamps), len(Quantity)), np.nan, dtype=np.float32)
        for quantity, column in (columns or {}).items():
            values[:, quantity] = column
        return cls(timestamps, values, np.zeros(len(timestamps), dtype=np.uint32))

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, rows: slice | Indices | Mask) -> Readings:
        return Readings(self.times[rows], self.values[rows], self.suspect[rows])

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Readings)
            and np.array_equal(self.times, other.times)
            and np.array_equal(self.values, other.values, equal_nan=True)
            and np.array_equal(self.suspect, other.suspect)
        )

    def starts_with(self, prefix: Readings) -> bool:
        """Test whether these readings begin with others.

        Parameters
        ----------
        prefix
            The readings to compare the first rows with.

        Returns
        -------
        bool
            True if the times, values and suspect bits of those rows are bit-identical.
        """
        pairs = (self.times, prefix.times), (self.values, prefix.values), (self.suspect, prefix.suspect)
        return all(array[: len(prefix_array)].tobytes() == prefix_array.tobytes() for array, prefix_array in pairs)

    def select_time_range(self, start: int, end: int) -> Readings:
        """Select the rows in a time range. The readings must be in ascending order of time.

        Parameters
        ----------
        start, end
            In seconds since 1970, both included.

        Returns
        -------
        Readings
            A view of those rows.
        """
        return self[self.times.searchsorted(start) : self.times.searchsorted(end, side="right")]


_EMPTY_READINGS = Readings.from_columns()


def concatenate_readings(batches: Iterable[Readings]) -> Readings:
    """Concatenate batches of readings, without sorting them.

    Parameters
    ----------
    batches
        Any number of batches, including none.

    Returns
    -------
    Readings
        A copy of all their rows, in order.
    """
    parts = [_EMPTY_READINGS, *batches]
    return Readings(
        np.concatenate([part.times for part in parts]),
        np.concatenate([part.values for part in parts]),
        np.concatenate([part.suspect for part in parts]),
    )


def merge_readings(batches: Iterable[Readings]) -> Readings:
    """Merge batches of readings into one row for each timestamp.

    Where a timestamp repeats, each quantity takes the last value that arrived, with its suspect bit. A missing value
    erases nothing. So a correction replaces the old value, and a duplicate changes nothing.

    Parameters
    ----------
    batches
        One station's batches, in order of arrival.

    Returns
    -------
    Readings
        In strictly ascending order of time.
    """
    combined = concatenate_readings(batches)
    if not np.count_nonzero(combined.times[1:] <= combined.times[:-1]):
        return combined
    combined = combined[np.argsort(combined.times, kind="stable")]
    is_first = np.r_[True, combined.times[1:] > combined.times[:-1]]
    merged = combined[is_first]
    duplicate_rows = np.flatnonzero(~is_first | np.r_[~is_first[1:], False])
    if len(duplicate_rows):
        group_starts = np.flatnonzero(is_first[duplicate_rows])
        known_rows = np.where(np.isnan(combined.values[duplicate_rows]), -1, duplicate_rows[:, None])
        source_rows = np.maximum(np.maximum.reduceat(known_rows, group_starts), duplicate_rows[group_starts, None])
        target_rows = np.cumsum(is_first)[duplicate_rows[group_starts]] - 1
        merged.values[target_rows] = np.take_along_axis(combined.values, source_rows, axis=0)
        merged.suspect[target_rows] = np.bitwise_or.reduce(combined.suspect[source_rows] & QUANTITY_BITS, axis=1)
    return merged
