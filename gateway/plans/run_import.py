"""Imports a spreader's log: matches its tracks to the roads, and logs the runs that are new."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from roadice.cluster.tables.alerting.runs import read_runs
from roadice.errors import InvalidError, LimitError
from roadice.gateway.alerts.run_request import MAX_RUNS_PER_CALL, RunRequest
from roadice.gateway.identity import resolve_author
from roadice.gateway.roads.section_service import SectionService
from roadice.models.decisions.salting import SaltingRun
from roadice.models.domain.arrays import DAY
from roadice.models.domain.station import normalise_road_name
from roadice.models.domain.stretch import Direction
from roadice.models.planning.tracks import (
    MAX_ROAD_DISTANCE_KM,
    START_TOLERANCE_S,
    SpreaderTrack,
    TrackFix,
    find_driven_runs,
    subtract_logged_runs,
)
from roadice.models.roads.section_table import SectionTable

if TYPE_CHECKING:
    from roadice.gateway.application import Gateway

MAX_FIXES_PER_CALL = 120_000
_RANGE_TOLERANCE_KM = 0.1


@dataclass(frozen=True)
class RunImportResult:
    """`unmatched_fix_count` of the `spreading_fix_count` fixes at which salt was spread are on no road."""

    new_runs: list[RunRequest]
    repeated_count: int
    spreading_fix_count: int
    unmatched_fix_count: int


def import_runs(
    gateway: Gateway, runs: Sequence[RunRequest], tracks: Sequence[SpreaderTrack], *, by: str, dry_run: bool
) -> RunImportResult:
    """Log all that is new in `runs` and `tracks`, or nothing. A dry run validates the same and stores nothing."""
    fix_count = sum(len(track.times) for track in tracks)
    if len(runs) > MAX_RUNS_PER_CALL or fix_count > MAX_FIXES_PER_CALL:
        raise LimitError(f"one call imports at most {MAX_RUNS_PER_CALL:,} runs and {MAX_FIXES_PER_CALL:,} fixes")
    author, service = "" if dry_run else resolve_author(by), gateway.alert_service
    roads = {name: service.resolve_road_name(name) for name in {run.road for run in runs}}
    now, sections = gateway.cache.get_current_time(), gateway.get_component(SectionService).get_table()
    if any(run.start is None for run in runs):
        raise InvalidError("each imported run requires its start")
    rows = list(dict.fromkeys(run.normalise_values(roads[run.road]) for run in runs))
    track_times = (time for track in tracks if len(track.times) for time in track.times[[0, -1]].tolist())
    starts = [run.resolve_start(now) for run in (*rows, *(RunRequest("", time) for time in track_times))]
    logged = _LoggedRuns(read_runs(gateway.store, min(starts) - DAY, max(starts) + DAY) if starts else ())

    new_runs = [run for run in rows if not logged.contains_run(run)]
    repeated_count, spreading_count, unmatched_count = len(runs) - len(new_runs), 0, 0
    for track in tracks:
        fixes = _match_fixes(track, sections)
        spreading_count += sum(fix.rate_g_m2 > 0 for fix in fixes)
        unmatched_count += sum(fix.rate_g_m2 > 0 and fix.road is None for fix in fixes)
        for parts in _list_new_parts(track, fixes, logged):
            new_runs += parts
            repeated_count += not parts
    if len(new_runs) > MAX_RUNS_PER_CALL:
        raise LimitError(f"the log has {len(new_runs):,} runs, and one call imports {MAX_RUNS_PER_CALL:,}. Split it")
    if new_runs:
        results = service.log_runs(new_runs, author, dry_run=dry_run)
        repeated_count += sum(not result.is_new for result in results)
        new_runs = [run for run, result in zip(new_runs, results, strict=True) if result.is_new]
    return RunImportResult(new_runs, repeated_count, spreading_count, unmatched_count)


class _LoggedRuns:
    """Finds earlier records of a run: from another export of the log, or as an officer entered it."""

    def __init__(self, runs: Sequence[SaltingRun]) -> None:
        self._runs: dict[tuple[str, str], list[SaltingRun]] = defaultdict(list)
        for run in runs:
            self._runs[self._get_key(run)].append(run)

    def list_candidates(self, request: RunRequest) -> list[SaltingRun]:
        """Return the runs of the request's vehicle on its road, in its direction and with its material."""
        return [
            run
            for run in self._runs[self._get_key(request)]
            if run.direction in (request.direction, Direction.BOTH)
            and (run.material == request.material or not (run.material and request.material))
        ]

    def contains_run(self, request: RunRequest) -> bool:
        low_km = -np.inf if request.from_km is None else request.from_km + _RANGE_TOLERANCE_KM
        high_km = np.inf if request.to_km is None else request.to_km - _RANGE_TOLERANCE_KM
        return any(
            abs(run.start - (request.start or 0)) <= START_TOLERANCE_S
            and run.range_km[0] <= low_km
            and high_km <= run.range_km[1]
            for run in self.list_candidates(request)
        )

    @staticmethod
    def _get_key(run: SaltingRun | RunRequest) -> tuple[str, str]:
        return normalise_road_name(run.road), "".join(filter(str.isalnum, run.vehicle.casefold()))


def _match_fixes(track: SpreaderTrack, sections: SectionTable) -> list[TrackFix]:
    if not (len(sections) and len(track.times)):
        return [TrackFix(0, None, 0, rate) for rate in track.rates_g_m2.tolist()]
    rows, chainage_km, distances_km = sections.locate_positions(track.latitudes, track.longitudes)
    roads = [
        sections.roads[index].name if distance_km <= MAX_ROAD_DISTANCE_KM else None
        for index, distance_km in zip(sections.road_index[rows].tolist(), distances_km.tolist(), strict=True)
    ]
    return list(
        map(TrackFix, track.times.tolist(), roads, chainage_km.tolist(), track.rates_g_m2.tolist(), strict=True)
    )


def _list_new_parts(track: SpreaderTrack, fixes: Sequence[TrackFix], logged: _LoggedRuns) -> Iterator[list[RunRequest]]:
    """Yield, for each run of the track, the parts of it that are not logged yet."""
    for driven in find_driven_runs(fixes):
        template = RunRequest(
            driven.road,
            direction=Direction.BOTH if track.covers_both_directions else driven.direction,
            material=track.material,
            rate_g_m2=round(driven.rate_g_m2, 1),
            vehicle=track.vehicle,
        ).normalise_values(driven.road)
        earlier = [(run.start, *run.range_km) for run in logged.list_candidates(template)]
        parts = subtract_logged_runs(driven, earlier)
        ranges_km = [sorted((round(part.entry_km, 3), round(part.exit_km, 3))) for part in parts]
        yield [
            replace(template, start=part.start, from_km=from_km, to_km=to_km)
            for part, (from_km, to_km) in zip(parts, ranges_km, strict=True)
        ]
