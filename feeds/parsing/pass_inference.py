"""Infer which pass of the hour that repeats in autumn each row of one time series belongs to.

A series is the rows of one station, or of one of its sensors where each has its own rows, around one clock change.
The evidence is row order, adjacent rows outside the hour and, for live input, the arrival time.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise, takewhile

from roadice.models.domain.arrays import HOUR
from roadice.models.domain.readings import MAX_CLOCK_SKEW_S

_MIN_ORDERED_FRACTION = 0.8  # of the steps between rows, for a file to count as ordered by time


@dataclass(eq=False, slots=True)
class LocalTimeSample:
    """One row, with its UTC time in each pass. The two times are equal outside the repeated hour."""

    first_pass_time: float
    second_pass_time: float
    value_hash: int
    resolved_time: float | None = None  # the inferred UTC time

    @property
    def is_ambiguous(self) -> bool:
        return self.first_pass_time < self.second_pass_time

    @property
    def key(self) -> tuple[float, int]:
        return self.first_pass_time, self.value_hash


@dataclass
class SeriesHistory:
    """What a live source has delivered of one series."""

    times: dict[tuple[float, int], float] = field(default_factory=dict)  # by LocalTimeSample.key
    latency_s: float | None = None  # the minimum delay between a reading and its arrival
    is_descending: bool | None = None

    def record_samples(self, samples: Sequence[LocalTimeSample], arrived_at: float) -> None:
        """Store the resolved times of `samples`, and update the latency."""
        times = {sample.key: sample.resolved_time for sample in samples if sample.resolved_time is not None}
        self.times |= times
        if times:
            latency_s = arrived_at - max(times.values())
            self.latency_s = latency_s if self.latency_s is None else min(self.latency_s, latency_s)


@dataclass
class _Segment:
    """Samples in chronological order, and the ambiguous ones among them whose position is evidence."""

    samples: list[LocalTimeSample]
    is_descending: bool
    run: list[LocalTimeSample] = field(init=False)

    def __post_init__(self) -> None:
        start = min((sample.first_pass_time for sample in self.samples if sample.is_ambiguous), default=math.inf)
        # An ambiguous row that follows a row of a later hour is a correction or a duplicate, in either pass.
        leading = takewhile(lambda sample: sample.is_ambiguous or sample.first_pass_time < start, self.samples)
        self.run = [sample for sample in leading if sample.is_ambiguous]
        context = [sample.first_pass_time for sample in self.samples if not sample.is_ambiguous]
        self.previous_time = max((time for time in context if time < start), default=None)
        self.next_time = min((time for time in context if time > start), default=None)

    def find_rollbacks(self) -> list[int]:
        """Return each index of `run` at which the local time goes back."""
        steps = list(enumerate(pairwise(self.run), 1))
        if rollbacks := [
            index for index, (previous, current) in steps if current.first_pass_time < previous.first_pass_time
        ]:
            return rollbacks
        # In hourly data the local time only repeats. In denser data, repeats are duplicates or the result of sorting.
        repeats = [
            index
            for index, (previous, current) in steps
            if previous.first_pass_time == current.first_pass_time and (previous.key != current.key or len(steps) == 1)
        ]
        distinct_count = len({sample.first_pass_time for sample in self.run})
        return repeats if distinct_count <= 2 or len(repeats) > 1 else []

    def infer_from_context(self) -> int | None:
        """Return the pass of a run that adjoins other rows on one side only."""
        if self.previous_time is not None and self.next_time is None:
            return 1 if self.run[0].first_pass_time - self.previous_time <= HOUR else None
        if self.next_time is not None and self.previous_time is None:
            return 2 if self.next_time - self.run[-1].second_pass_time <= HOUR else None
        return None

    def assign_times(self, second_pass_start: int, now: float) -> None:
        """Set `resolved_time` where it is unset. `second_pass_start` is an index of `run`."""
        for index, sample in enumerate(self.run):
            if sample.resolved_time is None:
                is_second = index >= second_pass_start and sample.second_pass_time <= now + MAX_CLOCK_SKEW_S
                sample.resolved_time = sample.second_pass_time if is_second else sample.first_pass_time


def resolve_series(
    samples_by_file: Sequence[list[LocalTimeSample]],
    newest_first: bool,
    now: float,
    history: SeriesHistory | None = None,
    modified_at: float | None = None,
) -> None:
    """Set `resolved_time` on each sample for which there is evidence. Each file's samples are in row order.

    `history` is given for live input, which arrived at `modified_at` if that is plausible and otherwise at `now`.
    """
    samples = [sample for file_samples in samples_by_file for sample in file_samples]
    newest_time = max(sample.first_pass_time for sample in samples)
    if modified_at is not None and newest_time - MAX_CLOCK_SKEW_S <= modified_at <= now:
        now = modified_at
    if history and history.is_descending is not None:
        newest_first = history.is_descending
    segments = [segment for file_samples in samples_by_file if (segment := _order_samples(file_samples, newest_first))]
    if len(samples_by_file) > 1:
        for segment in segments:
            if len(rollbacks := segment.find_rollbacks()) == 1:
                segment.assign_times(rollbacks[0], now)
        if joined := _order_samples(_join_segments(segments), newest_first=False):
            _resolve_segment(joined, now, None)
    for segment in segments:
        _resolve_segment(segment, now, history)
    known_times = (history.times if history else {}) | {
        sample.key: sample.resolved_time for sample in samples if sample.resolved_time is not None
    }
    for sample in samples:
        if sample.resolved_time is None:
            is_future = sample.second_pass_time > now + MAX_CLOCK_SKEW_S
            sample.resolved_time = sample.first_pass_time if is_future else known_times.get(sample.key)
    if history:
        history.record_samples(samples, now)
        if segments and len({sample.first_pass_time for sample in samples if not sample.is_ambiguous}) > 1:
            history.is_descending = segments[0].is_descending


def _order_samples(samples: list[LocalTimeSample], newest_first: bool) -> _Segment | None:
    """Return `samples` in chronological order, or None if they are neither ascending nor descending."""
    steps = [
        current.first_pass_time > previous.first_pass_time
        for previous, current in pairwise(samples)
        if previous.first_pass_time != current.first_pass_time and not (previous.is_ambiguous and current.is_ambiguous)
    ]
    ascending, descending = _Segment(samples, is_descending=False), _Segment(samples[::-1], is_descending=True)
    if steps:
        if max(sum(steps), len(steps) - sum(steps)) < _MIN_ORDERED_FRACTION * len(steps):
            return None
        return ascending if 2 * sum(steps) > len(steps) else descending
    default, reverse = (descending, ascending) if newest_first else (ascending, descending)
    # Within the hour, a step backwards is either the clock change or the opposite direction.
    return min(default, reverse, key=_compute_span) if default.find_rollbacks() else default


def _compute_span(segment: _Segment) -> float:
    """Return the seconds that `segment.run` covers, or infinity if its time goes back more than once."""
    rollback_count = len(segment.find_rollbacks())
    start, end = segment.run[0], segment.run[-1]
    return (
        math.inf
        if rollback_count > 1
        else (end.second_pass_time if rollback_count else end.first_pass_time) - start.first_pass_time
    )


def _join_segments(segments: Sequence[_Segment]) -> list[LocalTimeSample]:
    """Concatenate the files' samples, without the rows in which a file overlaps an earlier one."""
    joined: list[LocalTimeSample] = []
    keys: set[tuple[float, int]] = set()
    for segment in segments:
        joined += [sample for sample in segment.samples if len(segment.samples) == 1 or sample.key not in keys]
        keys.update(sample.key for sample in segment.samples)
    return joined


def _resolve_segment(segment: _Segment, now: float, history: SeriesHistory | None) -> None:
    rollbacks = segment.find_rollbacks()
    if len(rollbacks) == 1:
        segment.assign_times(rollbacks[0], now)
    elif segment.run and not rollbacks and (pass_number := _infer_single_pass(segment, now, history)):
        segment.assign_times(0 if pass_number == 2 else len(segment.run), now)


def _infer_single_pass(segment: _Segment, now: float, history: SeriesHistory | None) -> int | None:
    """Return 1 or 2 for a run in which the time never goes back, or None without evidence."""
    oldest, newest = segment.run[0], segment.run[-1]
    if newest.second_pass_time > now + MAX_CLOCK_SKEW_S:
        return 1
    context_pass = segment.infer_from_context()
    if history is None:
        return context_pass
    latest_time = max(history.times.values(), default=None)
    known_time = history.times.get(newest.key)
    # A feed repeats a silent station's last reading, which must not become an hour newer.
    if known_time is not None and known_time == latest_time:
        return 1 if known_time == newest.first_pass_time else 2
    if segment.next_time is None:
        if history.latency_s is None:
            if context_pass or now < newest.second_pass_time + HOUR:
                return context_pass or (2 if newest.second_pass_time <= now else 1)
        elif (
            history.latency_s < 2 * HOUR and (expected_time := now - history.latency_s) < newest.second_pass_time + HOUR
        ):
            return 2 if expected_time > (newest.first_pass_time + newest.second_pass_time) / 2 else 1
    if context_pass or known_time is not None or latest_time is None or segment.previous_time is not None:
        return context_pass
    # A backlog of files arrives long after its readings, but still in order.
    if oldest.first_pass_time <= latest_time < oldest.second_pass_time:
        return 2
    return 1 if 0 < oldest.first_pass_time - latest_time <= HOUR else None
