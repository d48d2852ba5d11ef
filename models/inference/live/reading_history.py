"""One station's recent readings with their flags and signals, in buffers that a new reading does not copy."""

from collections.abc import Sequence

import numpy as np

from roadice.models.domain.readings import Quantity, Readings, merge_readings
from roadice.models.domain.station import Outage, Station
from roadice.models.features.signals import (
    DAMP_AFTER_PRECIPITATION_S,
    SENTINEL_TIMESTAMP,
    Signal,
    Signals,
    derive_signals,
)
from roadice.models.quality.checks import QUALITY_LOOKBACK_S, CleanedReadings, clean_readings

_SPARE_FRACTION, _MIN_SPARE_ROW_COUNT = 0.05, 16  # of a new buffer


class ReadingHistory:
    """The readings in ascending order of time.

    Parameters
    ----------
    station : Station
    outages : sequence of Outage

    Attributes
    ----------
    cleaned : CleanedReadings
    signals : Signals
        Both are views of the buffers, and are valid until the next change.
    """

    def __init__(self, station: Station, outages: Sequence[Outage]) -> None:
        self._station, self._outages = station, outages
        # Each buffer has the signals' sentinel in row `_start - 1`, and the readings in the rows from `_start`.
        self._start = 1
        self._raw = Readings.from_columns([SENTINEL_TIMESTAMP])
        self._flags = np.zeros((1, len(Quantity)), dtype=np.uint8)
        self._signal_values = np.empty((len(Signal), 1), dtype=np.float32)
        self._write_sentinel()
        self._set_row_count(0)

    def merge_readings(self, readings: Readings) -> int | None:
        """Merge new readings, and clean again only the rows that they can affect.

        Parameters
        ----------
        readings : Readings
            They may be late, repeated or out of order.

        Returns
        -------
        int or None
            The time of the earliest row that changed, in epoch seconds; None if none did.
        """
        stored = self.cleaned.raw
        if len(readings) and len(stored) and readings.times[0] <= stored.times[-1]:
            overlap = stored[stored.times.searchsorted(readings.times[0]) :]
            if readings.starts_with(overlap):
                readings = readings[len(overlap) :]  # the store repeats its latest rows
        if not len(readings):
            return None
        earliest = int(readings.times.min())
        tail_start, signal_start, first = stored.times.searchsorted(
            [earliest - QUALITY_LOOKBACK_S, earliest - DAMP_AFTER_PRECIPITATION_S, earliest]
        ).tolist()
        replaced = stored[first:]
        merged = merge_readings([replaced, readings])
        if len(merged) == len(replaced) and merged == replaced:
            return None
        row_count = first + len(merged)
        self._reserve_rows(row_count)
        rows = slice(self._start + first, self._start + row_count)
        self._raw.times[rows], self._raw.values[rows] = merged.times, merged.values
        self._raw.suspect[rows] = merged.suspect
        self._set_row_count(row_count)
        tail = self.cleaned.raw[tail_start:]
        flags = clean_readings(tail, self._outages, self._station, first_row=first - tail_start).flags
        self._flags[rows] = flags[-len(merged) :]
        self._signal_values[:, rows] = derive_signals(self.cleaned[signal_start:]).values[:, -len(merged) :]
        return earliest

    def drop_readings(self, before: int) -> None:
        """Drop the readings before a time.

        Parameters
        ----------
        before : int
            In epoch seconds.
        """
        times = self.cleaned.raw.times
        if dropped_count := int(times.searchsorted(before)):
            self._start += dropped_count
            self._write_sentinel()
            self._set_row_count(len(times) - dropped_count)

    def _write_sentinel(self) -> None:
        self._raw.times[self._start - 1], self._signal_values[:, self._start - 1] = SENTINEL_TIMESTAMP, np.nan

    def _set_row_count(self, row_count: int) -> None:
        rows, columns = slice(self._start, self._start + row_count), slice(self._start - 1, self._start + row_count)
        self.cleaned = CleanedReadings(self._raw[rows], self._flags[rows])
        self.signals = Signals(self._raw.times[columns], self._signal_values[:, columns])

    def _reserve_rows(self, row_count: int) -> None:
        """Move the rows to new buffers, unless `row_count` readings fit in the present ones."""
        if self._start + row_count > len(self._raw):
            capacity = 1 + row_count + max(int(_SPARE_FRACTION * row_count), _MIN_SPARE_ROW_COUNT)
            rows = np.minimum(self._start - 1 + np.arange(capacity), len(self._raw) - 1)
            self._raw, self._flags = self._raw[rows], self._flags[rows]
            self._signal_values, self._start = self._signal_values.take(rows, axis=1), 1
