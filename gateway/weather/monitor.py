"""The age of each weather source, and the state of this gateway's weather feeds."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from itertools import pairwise
from statistics import median
from typing import TYPE_CHECKING

from prometheus_client.core import CounterMetricFamily, Metric
from prometheus_client.registry import Collector

from roadice.cluster.tables.weather.runs import WEATHER_RUNS, RunSummary
from roadice.gateway.metrics.gauges import build_gauge
from roadice.models.domain.arrays import DAY, HOUR
from roadice.models.weather.timeline import STALE_AFTER_S

if TYPE_CHECKING:
    from roadice.gateway.application import Gateway

RETIRED_AFTER_S = 7 * DAY  # a source that is this far behind another is no longer listed
_LATE_MARGIN_S = 2 * HOUR  # beyond the source's usual interval between runs
_DEFAULT_INTERVAL_S = 12 * HOUR
_RECENT_RUN_COUNT = 9


class SourceState(StrEnum):
    """Forecasts use a source that is current or late."""

    CURRENT = "current"
    LATE = "late"
    STALE = "stale"
    INCOMPLETE = "incomplete"  # no run has an air temperature


@dataclass(frozen=True)
class SourceStatus:
    """A source's newest available run, preferring one that has an air temperature."""

    state: SourceState
    age_s: int  # since `run.run_at`
    run: RunSummary

    @property
    def is_usable(self) -> bool:
        return self.state in (SourceState.CURRENT, SourceState.LATE)


@dataclass
class WeatherFeedStatus:
    """The state of a watched directory or a polled endpoint. It contains no secret."""

    name: str
    error: str = ""
    failure_count: int = 0


def assess_sources(summaries: Iterable[RunSummary], now: int) -> list[SourceStatus]:
    """Return the status of each source that has a run available at `now`, by name."""
    runs_by_source = defaultdict(list)
    for summary in summaries:
        if summary.available_at <= now:
            runs_by_source[summary.source].append(summary)
    statuses = [_assess_source(runs, now) for _, runs in sorted(runs_by_source.items())]
    min_age_s = min((status.age_s for status in statuses), default=0)
    return [status for status in statuses if status.age_s - min_age_s <= RETIRED_AFTER_S]


def _assess_source(runs: list[RunSummary], now: int) -> SourceStatus:
    runs.sort(key=lambda run: run.run_at)
    usable_runs = [run for run in runs if run.valid_until is not None][-_RECENT_RUN_COUNT:]
    run = (usable_runs or runs)[-1]
    intervals_s = [later.run_at - earlier.run_at for earlier, later in pairwise(usable_runs)]
    state = SourceState.CURRENT
    if run.valid_until is None:
        state = SourceState.INCOMPLETE
    elif not any(now - other.run_at <= STALE_AFTER_S and now < (other.valid_until or 0) for other in usable_runs):
        state = SourceState.STALE
    elif now - run.available_at > median(intervals_s or [_DEFAULT_INTERVAL_S]) + _LATE_MARGIN_S:
        state = SourceState.LATE
    return SourceStatus(state, now - run.run_at, run)


class WeatherMonitor(Collector):
    """A gateway component that answers from the cache."""

    def __init__(self, gateway: Gateway) -> None:
        self._cache = gateway.cache
        self._cache.add_table(WEATHER_RUNS)
        self._assessment: tuple[object, int, list[SourceStatus]] = (None, 0, [])  # the summaries, the time, the result
        self.feeds: list[WeatherFeedStatus] = []

    def list_runs(self, source: str = "") -> list[RunSummary]:
        """Return the stored runs of `source`, or of all sources, newest first."""
        runs = (run for run in self._cache[WEATHER_RUNS].values() if source in ("", run.source))
        return sorted(runs, key=lambda run: (-run.run_at, run.source))

    def list_sources(self) -> list[SourceStatus]:
        """Return the status of each source."""
        summaries, now = self._cache[WEATHER_RUNS], self._cache.get_current_time()
        assessed_summaries, assessed_at, statuses = self._assessment
        if assessed_summaries is not summaries or assessed_at != now:
            statuses = assess_sources(summaries.values(), now)
            self._assessment = summaries, now, statuses
        return statuses

    def has_stopped(self) -> bool:
        """Return whether the network takes weather runs, or tries to, and has no usable one."""
        sources = self.list_sources()
        is_expected = bool(sources) or any(feed.error for feed in self.feeds)
        return is_expected and not any(source.is_usable for source in sources)

    def collect(self) -> Iterator[Metric]:
        sources = {(status.run.source,): status for status in self.list_sources()}
        ages_s = {label: status.age_s for label, status in sources.items()}
        yield build_gauge("weather_run_age_seconds", "Age of each source's newest run.", ["source"], ages_s)
        is_late = {label: status.state is not SourceState.CURRENT for label, status in sources.items()}
        yield build_gauge("weather_source_late", "1 if a source is late, stale or incomplete.", ["source"], is_late)
        yield build_gauge("weather_stopped", "1 if runs are expected and none is usable.", [], {(): self.has_stopped()})
        failures = CounterMetricFamily("roadice_weather_feed_failures", "Failed polls and files.", labels=["feed"])
        for feed in self.feeds:
            failures.add_metric([feed.name], feed.failure_count)
        yield failures
