"""Counts a period's onsets, alerts, nights and runs by road, depot and month."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from roadice.models.decisions.alert_rules import (
    CLOSING_TRANSITIONS,
    REQUIRES_ACKNOWLEDGEMENT,
    AlertTransition,
    AlertType,
    get_road_key,
    normalise_road_key,
)
from roadice.models.domain.arrays import DAY, HOUR
from roadice.models.reporting.alert_timeline import MAX_STEP_DURATION_S, AlertTimeline
from roadice.models.reporting.inputs import AlertStep, ObservedStation, ReportedRun
from roadice.models.reporting.period import ReportPeriod
from roadice.models.reporting.report import Report, ReportFigures, ScoredOnset, StationFigures
from roadice.models.reporting.tally import Tally, compute_figures, compute_ratio

MIN_WARNING_S = HOUR  # the time in which a crew can reach a road (a convention)
MAX_WARNING_S = 2 * DAY  # a longer warning counts as this long, so that it does not depend on the period's start
ALERT_LOOKBACK_S = MAX_WARNING_S + MAX_STEP_DURATION_S
_normalise_road = lru_cache(maxsize=4096)(normalise_road_key)  # every event has one of a few roads


class _GroupKey(NamedTuple):
    road: str
    depot: str
    month: str


def compute_report(
    period: ReportPeriod,
    stations: Sequence[ObservedStation],
    steps: Sequence[AlertStep],
    runs: Sequence[ReportedRun],
    *,
    service_start: int,
    now: int,
    is_simulation: bool = False,
) -> Report:
    """Compute a report.

    Parameters
    ----------
    period : ReportPeriod
    stations : sequence of ObservedStation
    steps : sequence of AlertStep
        In the order of the journal, from `ALERT_LOOKBACK_S` before the period until the end of its last night.
    runs : sequence of ReportedRun
        Those that started in the same interval.
    service_start : int
        In epoch seconds. Earlier readings are imported history, of which nothing could have warned.
    now : int
        In epoch seconds.
    is_simulation : bool
        Whether the data come from a demo or a replay.

    Returns
    -------
    Report
    """
    counter, timeline = _EventCounter(period), AlertTimeline(steps, runs, now)
    station_figures = [counter.count_station(station, timeline, service_start, now) for station in stations]
    counter.count_alert_steps(steps)
    counter.count_runs(runs)
    counter.count_nights(stations, timeline, runs, now)
    station_figures.sort(key=lambda row: (row.availability is None, row.availability, row.station.id))
    tallies = counter.tallies
    return Report(
        period=period,
        generated_at=now,
        scored_from=service_start if service_start > period.month_edges[0] else None,
        is_simulation=is_simulation,
        total=compute_figures("", tallies.values()),
        roads=_group_tallies(tallies, "road"),
        depots=_group_tallies(tallies, "depot"),
        months=_group_tallies(tallies, "month", period.months),
        stations=tuple(station_figures),
    )


class _EventCounter:
    """Adds each event to exactly one tally, so that every grouping has the same total."""

    def __init__(self, period: ReportPeriod) -> None:
        self._period = period
        self._road_names: dict[str, str] = {}  # the first spelling of each normalised name
        self.tallies: defaultdict[_GroupKey, Tally] = defaultdict(Tally)

    def count_station(
        self, observed: ObservedStation, timeline: AlertTimeline, service_start: int, now: int
    ) -> StationFigures:
        station, observations, road = observed.station, observed.observations, get_road_key(observed.station)
        available_s, in_service_s = observations.available_s.tolist(), observations.in_service_s.tolist()
        for month_index, (month_start, month_end) in enumerate(pairwise(self._period.month_edges)):
            tally = self._get_tally(road, observed.depot, month_start)
            tally.available_s += available_s[month_index]
            tally.in_service_s += in_service_s[month_index]
            scored_s = min(in_service_s[month_index], max(0, min(month_end, now) - max(month_start, service_start)))
            tally.scored_s += scored_s
            tally.alerted_s += min(timeline.measure_alerted_s(station.id, month_start, month_end), scored_s)
        onsets = []
        for timestamp in observations.onset_times.tolist():
            if timestamp < service_start or self._period.find_month_index(timestamp) is None:
                continue
            warning_s = timeline.find_warning_s(station.id, timestamp)
            warning_s = warning_s and min(warning_s, MAX_WARNING_S)
            tally, is_hit = self._get_tally(road, observed.depot, timestamp), False
            if warning_s is not None and (is_hit := warning_s >= MIN_WARNING_S):
                tally.hit_warnings_s.append(warning_s)
            else:
                tally.miss_count += 1
                tally.late_count += warning_s is not None
            onsets.append(ScoredOnset(timestamp, warning_s, is_hit))
        return StationFigures(
            station=station,
            depot=observed.depot,
            onsets=tuple(onsets),
            availability=compute_ratio(sum(available_s), sum(in_service_s)),
            monthly_availability=tuple(map(compute_ratio, available_s, in_service_s, strict=True)),
        )

    def count_alert_steps(self, steps: Iterable[AlertStep]) -> None:
        waiting_since: dict[str, int] = {}  # by alert id: its first call for an acknowledgement that has had no answer
        for step in steps:
            tally = self._get_tally(step.road, step.depot, step.timestamp)
            if step.transition is AlertTransition.RAISED:
                tally.ice_alert_count += step.alert_type is AlertType.ICE
                tally.blind_alert_count += step.alert_type is not AlertType.ICE
            if step.transition in REQUIRES_ACKNOWLEDGEMENT:
                waiting_since.setdefault(step.alert_id, step.timestamp)
            elif step.transition is AlertTransition.ACKNOWLEDGED:
                called_at = waiting_since.pop(step.alert_id, step.notified_at)
                tally.acknowledgement_delays_s.append(step.timestamp - called_at)
            elif step.transition is AlertTransition.QUIETED:  # salting answers the call too
                waiting_since.pop(step.alert_id, None)
            elif step.transition in CLOSING_TRANSITIONS:
                tally.unacknowledged_count += waiting_since.pop(step.alert_id, None) is not None

    def count_runs(self, runs: Iterable[ReportedRun]) -> None:
        for run in runs:
            self._get_tally(run.road, run.depot, run.start).run_tonnes.append(run.tonnes)

    def count_nights(
        self, stations: Sequence[ObservedStation], timeline: AlertTimeline, runs: Iterable[ReportedRun], now: int
    ) -> None:
        """Classify each night on which a road had an ice alert. It belongs to the depot of its first alert."""
        observations = {observed.station.id: observed.observations for observed in stations}
        ids_by_road = defaultdict(set)
        for observed in stations:
            ids_by_road[_normalise_road(get_road_key(observed.station))].add(observed.station.id)
        runs_by_night = defaultdict(list)
        for run in runs:
            for night in self._list_nights(run.start, run.end):
                runs_by_night[_normalise_road(run.road), night].append(run)
        steps_by_night = defaultdict(list)
        for step, end in timeline.spans:
            for night in self._list_nights(step.timestamp, end):
                steps_by_night[_normalise_road(step.road), night].append(step)
        for (road, night), steps in steps_by_night.items():
            named_ids = {station_id for step in steps for station_id in step.station_ids} & observations.keys()
            night_start, night_end = self._period.night_edges[night : night + 2]
            tally = self._get_tally(steps[0].road, steps[0].depot, night_start)
            if any(observations[station_id].is_night_slippery[night] for station_id in named_ids | ids_by_road[road]):
                tally.slippery_night_count += 1
            elif any(_may_have_protected(run, named_ids) for run in runs_by_night[road, night]):
                tally.salted_night_count += 1
            elif night_end <= now and any(observations[id_].is_night_observed[night] for id_ in named_ids):
                tally.false_night_count += 1
            else:
                tally.unverified_night_count += 1

    def _list_nights(self, start: int, end: int) -> range:
        """Return the indices of the period's nights that overlap the interval from `start` until before `end`."""
        edges = self._period.night_edges
        return range(max(bisect_right(edges, start) - 1, 0), min(bisect_left(edges, end), len(edges) - 1))

    def _get_tally(self, road: str, depot: str, timestamp: int) -> Tally:
        """Return the tally of an event. Outside the period, return one that belongs to no group."""
        if (month_index := self._period.find_month_index(timestamp)) is None:
            return Tally()
        road_name = self._road_names.setdefault(_normalise_road(road), road)
        return self.tallies[_GroupKey(road_name, depot, self._period.months[month_index])]


def _may_have_protected(run: ReportedRun, alerted_ids: set[str]) -> bool:
    """Return False only if the run's stations show that it was on another stretch than the alert."""
    return not (run.station_ids and alerted_ids) or not alerted_ids.isdisjoint(run.station_ids)


def _group_tallies(
    tallies: Mapping[_GroupKey, Tally], dimension: str, required_names: Iterable[str] = ()
) -> tuple[ReportFigures, ...]:
    groups: dict[str, list[Tally]] = {name: [] for name in required_names}
    for key, tally in tallies.items():
        groups.setdefault(getattr(key, dimension), []).append(tally)
    return tuple(compute_figures(name, groups[name]) for name in sorted(groups, key=_get_natural_sort_key))


def _get_natural_sort_key(name: str) -> tuple[bool, str]:
    """Order G2 before G15, and an empty name last."""
    return not name, re.sub(r"[0-9]+", lambda match: match[0].zfill(12), name.casefold())
