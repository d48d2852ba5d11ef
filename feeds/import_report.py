"""Counts of what an import accepted and rejected, with the reasons. Reports of successive batches can be added."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from operator import add

IGNORED_BY_MAPPING = "listed under ignore in the mapping"


@dataclass(frozen=True)
class IssueCount:
    """The number of occurrences of an issue, and the location of the first."""

    count: int
    example: str

    def __add__(self, other: IssueCount) -> IssueCount:
        return IssueCount(self.count + other.count, self.example)


@dataclass(frozen=True)
class ValueRange:
    """The count, minimum and maximum of a set of values."""

    count: int = 0
    minimum: float = math.inf
    maximum: float = -math.inf

    def __add__(self, other: ValueRange) -> ValueRange:
        return ValueRange(self.count + other.count, min(self.minimum, other.minimum), max(self.maximum, other.maximum))


@dataclass(frozen=True)
class ColumnUsage:
    """The quantity or role that a column was parsed as, and its source unit."""

    header: str
    target: str
    unit: str = ""
    is_unit_assumed: bool = False  # neither the file nor the mapping specifies the unit


@dataclass
class ImportReport:
    """Statistics and issues of one batch, or the sum of several."""

    file_count: int = 0
    row_count: int = 0  # data rows: accepted, rejected or empty
    empty_row_count: int = 0  # rows with a station and a time, but no value in any parsed column
    duplicate_row_count: int = 0  # accepted rows that were merged with another of the same station and time
    conflicts: IssueCount | None = None  # those of them in which a value differs
    last_line: int = 0  # the highest line number read from a text file
    time_ranges: dict[str, ValueRange] = field(default_factory=dict)  # timestamps of the readings, by station id
    columns: dict[ColumnUsage, ValueRange] = field(default_factory=dict)  # values in canonical units
    ignored_columns: dict[str, str] = field(default_factory=dict)  # reason, by header
    rejections: dict[str, IssueCount] = field(default_factory=dict)  # whole rows, by reason
    dropped_values: dict[str, IssueCount] = field(default_factory=dict)  # single cells, by reason
    notes: dict[str, IssueCount] = field(default_factory=dict)
    inferred_settings: dict[str, str | int] = field(default_factory=dict)  # mapping settings that the data determines

    @property
    def rejected_row_count(self) -> int:
        return sum(issue.count for issue in self.rejections.values())

    @property
    def accepted_row_count(self) -> int:
        return self.row_count - self.empty_row_count - self.rejected_row_count

    def __add__(self, other: ImportReport) -> ImportReport:
        return ImportReport(
            file_count=self.file_count + other.file_count,
            row_count=self.row_count + other.row_count,
            empty_row_count=self.empty_row_count + other.empty_row_count,
            duplicate_row_count=self.duplicate_row_count + other.duplicate_row_count,
            conflicts=(
                self.conflicts + other.conflicts
                if self.conflicts and other.conflicts
                else self.conflicts or other.conflicts
            ),
            last_line=max(self.last_line, other.last_line),
            time_ranges=_merge_by_key(self.time_ranges, other.time_ranges, add),
            columns=_merge_by_key(self.columns, other.columns, add),
            ignored_columns=self.ignored_columns | other.ignored_columns,
            rejections=_merge_by_key(self.rejections, other.rejections, add),
            dropped_values=_merge_by_key(self.dropped_values, other.dropped_values, add),
            notes=_merge_by_key(self.notes, other.notes, add),
            inferred_settings=self.inferred_settings | other.inferred_settings,
        )

    def list_problems(self) -> list[str]:
        """Return one warning line for each kind of rejected, dropped, assumed or ignored input."""
        lines = [
            f"{issue.count:,} {label}: {reason} (first: {issue.example})"
            for label, issues in (("rows rejected", self.rejections), ("values dropped", self.dropped_values))
            for reason, issue in issues.items()
        ]
        if self.conflicts:
            lines.append(
                f"{self.conflicts.count:,} rows contradict another of the same station and time; the later value is "
                f"used, except over slush, snow, frost or ice (first: {self.conflicts.example})"
            )
        lines += [f"{note} ({issue.example})" for note, issue in self.notes.items()]
        assumed_units = [
            f"{usage.header} as {usage.unit}"
            for usage, value_range in self.columns.items()
            if usage.is_unit_assumed and value_range.count
        ]
        if assumed_units:
            lines.append(f"no unit stated, so read: {', '.join(assumed_units)}")
        headers_by_reason: dict[str, list[str]] = {}
        for header, reason in self.ignored_columns.items():
            if reason != IGNORED_BY_MAPPING:
                headers_by_reason.setdefault(reason, []).append(header)
        for reason, headers in headers_by_reason.items():
            lines.append(f"columns not read: {', '.join(headers)} ({reason})")
        return lines


def _merge_by_key[K, V](first: dict[K, V], second: dict[K, V], combine: Callable[[V, V], V]) -> dict[K, V]:
    """Return the union of two dictionaries, applying `combine` to the values of keys that are in both."""
    return first | {key: combine(first[key], value) if key in first else value for key, value in second.items()}
