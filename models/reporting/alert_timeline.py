"""Reconstructs from the journal when ice alerts were open, and when they named each station."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from roadice.models.decisions.alert_rules import CLOSING_TRANSITIONS, REMINDER_INTERVAL_S, AlertType
from roadice.models.reporting.inputs import AlertStep, ReportedRun

# An open alert is renewed every REMINDER_INTERVAL_S, so a longer silence means that nothing was being served.
MAX_STEP_DURATION_S = 2 * REMINDER_INTERVAL_S


class AlertSpan(NamedTuple):
    """The time from one step of an open ice alert until the next."""

    step: AlertStep
    end: int


class AlertTimeline:
    """The ice alerts of a network.

    Parameters
    ----------
    steps : sequence of AlertStep
        In the order of the journal.
    runs : sequence of ReportedRun
        An alert stops naming a station once it is salted. Such a station remains warned.
    now : int
        In epoch seconds: the end of the alerts that are still open.

    Attributes
    ----------
    spans : list of AlertSpan
        In the order of their starts.
    """

    def __init__(self, steps: Sequence[AlertStep], runs: Sequence[ReportedRun], now: int) -> None:
        self.spans = sorted(_generate_spans(steps, now), key=lambda span: span.step.timestamp)
        self._runs_by_station: defaultdict[str, list[ReportedRun]] = defaultdict(list)
        for run in runs:
            for station_id in run.station_ids:
                self._runs_by_station[station_id].append(run)
        self._warnings: defaultdict[str, list[tuple[int, int]]] = defaultdict(list)  # disjoint intervals, ascending
        warned_ids: dict[str, set[str]] = {}  # by alert id
        for step, end in self.spans:
            dropped_ids = warned_ids.get(step.alert_id, set()).difference(step.station_ids)
            salted_ids = (station_id for station_id in dropped_ids if self._is_salted(station_id, step.timestamp))
            warned_ids[step.alert_id] = {*step.station_ids, *salted_ids}
            for station_id in warned_ids[step.alert_id]:
                self._extend_warning(self._warnings[station_id], step.timestamp, end)

    def find_warning_s(self, station_id: str, timestamp: int) -> int | None:
        """Find for how long a station had been under an ice alert without a break.

        Parameters
        ----------
        station_id : str
        timestamp : int
            In epoch seconds. An alert that is raised at this very time is no warning.

        Returns
        -------
        int or None
            In seconds. None if no alert named the station then.
        """
        intervals = self._warnings.get(station_id, [])
        index = bisect_left(intervals, timestamp, key=lambda interval: interval[0]) - 1
        return timestamp - intervals[index][0] if index >= 0 and timestamp <= intervals[index][1] else None

    def measure_alerted_s(self, station_id: str, start: int, end: int) -> int:
        """Measure for how long a station was under an ice alert.

        Parameters
        ----------
        station_id : str
        start, end : int
            The interval to measure in, in epoch seconds.

        Returns
        -------
        int
            In seconds.
        """
        return sum(max(0, min(last, end) - max(first, start)) for first, last in self._warnings.get(station_id, ()))

    def _is_salted(self, station_id: str, timestamp: int) -> bool:
        return any(run.start <= timestamp < run.end for run in self._runs_by_station.get(station_id, ()))

    @staticmethod
    def _extend_warning(intervals: list[tuple[int, int]], start: int, end: int) -> None:
        if intervals and start <= intervals[-1][1]:
            intervals[-1] = intervals[-1][0], max(end, intervals[-1][1])
        else:
            intervals.append((start, end))


def _generate_spans(steps: Sequence[AlertStep], now: int) -> Iterator[AlertSpan]:
    last_steps: dict[str, AlertStep] = {}
    for step in steps:
        if step.alert_type is not AlertType.ICE:
            continue
        if previous := last_steps.pop(step.alert_id, None):
            yield AlertSpan(previous, min(step.timestamp, previous.timestamp + MAX_STEP_DURATION_S))
        if step.transition not in CLOSING_TRANSITIONS:
            last_steps[step.alert_id] = step
    for step in last_steps.values():
        yield AlertSpan(step, min(now, step.timestamp + MAX_STEP_DURATION_S))
