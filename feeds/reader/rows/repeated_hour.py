"""Defer rows in the hour that repeats in autumn until all files are read, because later rows may resolve them."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from roadice.feeds.import_report import ImportReport, IssueCount
from roadice.feeds.parsing.pass_inference import LocalTimeSample, SeriesHistory, resolve_series
from roadice.feeds.reader.rows.row_parser import ClockChangeRows, ParsedRows
from roadice.feeds.schema.mapping import ImportMapping

type SeriesKey = tuple[str, str, int]  # station id, sensor name and year

_UNRESOLVED_REASON = (
    "in the hour that repeats in autumn, and neither row order nor arrival time identifies the pass; "
    'export times with a UTC offset, or set unresolved_hour = "first" or "second"'
)
_SORTED_REASON = (
    "in the hour that repeats in autumn, and the file is sorted by local time, which mixes the two passes; "
    "export it in order of measurement, or with a UTC offset"
)


class _DeferredRows(NamedTuple):
    """The ambiguous rows of one table, with a sample and a location for each."""

    file_name: str
    rows: ParsedRows
    samples: list[LocalTimeSample]
    locations: list[str]


@dataclass
class RepeatedHourResolver:
    """Collects the rows around clock changes. `histories` is given for live input, and is updated in place."""

    mapping: ImportMapping
    now: int
    histories: dict[SeriesKey, SeriesHistory] | None = None
    modified_at: float | None = None
    _samples: dict[SeriesKey, dict[str, list[LocalTimeSample]]] = field(default_factory=dict)  # by series and file
    _deferred: list[_DeferredRows] = field(default_factory=list)

    def add_rows(self, file_name: str, clock_change_rows: ClockChangeRows) -> None:
        """Record the rows as evidence, and defer those whose time is ambiguous."""
        rows, second_pass_times = clock_change_rows.rows, clock_change_rows.second_pass_times
        first_pass_times = rows.readings.times
        years = first_pass_times.astype("datetime64[s]").astype("datetime64[Y]").astype(int).tolist()
        ambiguous_samples = []
        for index, times in enumerate(zip(first_pass_times.tolist(), second_pass_times.tolist(), strict=True)):
            sample = LocalTimeSample(*times, value_hash=hash(rows.readings.values[index].tobytes()))
            key = rows.station_ids[rows.station_indices[index]], clock_change_rows.sensor_names[index], years[index]
            self._samples.setdefault(key, {}).setdefault(file_name, []).append(sample)
            if sample.is_ambiguous:
                ambiguous_samples.append(sample)
            else:
                sample.resolved_time = sample.first_pass_time
        if ambiguous_samples:
            ambiguous_rows = rows[first_pass_times < second_pass_times]
            locations = clock_change_rows.locations
            self._deferred.append(_DeferredRows(file_name, ambiguous_rows, ambiguous_samples, locations))

    def resolve_rows(self, report: ImportReport) -> Iterator[ParsedRows]:
        """Yield the deferred rows, in order of arrival. Unresolved rows are counted in `report`."""
        for key, samples_by_file in self._samples.items():
            history = None if self.histories is None else self.histories.setdefault(key, SeriesHistory())
            resolve_series([*samples_by_file.values()], self.mapping.newest_first, self.now, history, self.modified_at)
        step = -1 if self.mapping.newest_first else 1
        parts_by_file: dict[str, list[ParsedRows]] = defaultdict(list)
        for file_name, rows, samples, locations in self._deferred:
            times = np.array([self._get_time(sample) for sample in samples], dtype=np.float64)
            is_unresolved = np.isnan(times)
            if is_unresolved.any():
                issue = IssueCount(int(is_unresolved.sum()), locations[is_unresolved.argmax()])
                is_sorted = _has_interleaved_passes(rows[is_unresolved])
                reason = _SORTED_REASON if is_sorted else _UNRESOLVED_REASON
                previous_issue = report.rejections.get(reason)
                report.rejections[reason] = previous_issue + issue if previous_issue else issue
            readings = replace(rows.readings, times=np.nan_to_num(times).astype(np.int64))
            parts_by_file[file_name].append(replace(rows, readings=readings)[~is_unresolved][::step])
        for parts in parts_by_file.values():
            yield from parts[::step]

    def _get_time(self, sample: LocalTimeSample) -> float | None:
        """Return the inferred UTC time or, without one, that of the pass that `unresolved_hour` names."""
        default_times = {"first": sample.first_pass_time, "second": sample.second_pass_time}
        return sample.resolved_time or default_times.get(self.mapping.unresolved_hour)


def _has_interleaved_passes(rows: ParsedRows) -> bool:
    """Return whether some station has two values for one local time, and every station's times are monotonic."""
    order = np.argsort(rows.station_indices, kind="stable")
    is_same_station = np.diff(rows.station_indices[order]) == 0
    steps_s = np.diff(rows.readings.times[order])[is_same_station]
    differs = (np.abs(np.diff(rows.readings.values[order], axis=0)) > 0).any(axis=1)[is_same_station]
    return bool((differs & (steps_s == 0)).any() and ((steps_s >= 0).all() or (steps_s <= 0).all()))
