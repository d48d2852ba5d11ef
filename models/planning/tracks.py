"""Turn a spreader's GPS track into runs by road and chainage."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from roadice.errors import InvalidError
from roadice.models.domain.arrays import HOUR, MINUTE, Doubles, Timestamps
from roadice.models.domain.stretch import Direction

MAX_LOGGED_RATE_G_M2 = 1000
_VALID_RANGES = {
    "times": (0, 2**33),
    "latitudes": (-90, 90),
    "longitudes": (-180, 180),
    "rates_g_m2": (0, MAX_LOGGED_RATE_G_M2),
}
# These are empirical.
MAX_ROAD_DISTANCE_KM = 0.1  # a fix that is further from every line is on no road
MAX_FIX_INTERVAL_S = 5 * MINUTE  # nothing is assumed about a longer gap
MAX_SPEED_KMH = 130  # a faster step is a jump between two parts of a road
MIN_STEP_KM = 0.03  # a shorter step is GPS noise
MIN_RUN_KM = 0.1
RATE_SPLIT_RATIO = 1.25
MIN_SPEED_KMH = 10  # of a run whose end was not logged
START_TOLERANCE_S = 10 * MINUTE  # between two records of one run


@dataclass(frozen=True, eq=False)
class SpreaderTrack:
    """One vehicle's fixes, in order of time. A rate holds from its fix to the next."""

    vehicle: str
    material: str
    times: Timestamps
    latitudes: Doubles
    longitudes: Doubles
    rates_g_m2: Doubles
    covers_both_directions: bool = False  # one trip spreads the road's whole width

    def __post_init__(self) -> None:
        if not len(self.times) == len(self.latitudes) == len(self.longitudes) == len(self.rates_g_m2):
            raise InvalidError("a track's times, latitudes, longitudes and rates_g_m2 must have one length")
        if (np.diff(self.times) < 0).any():
            raise InvalidError("a track's times must be in ascending order")
        for name, (low, high) in _VALID_RANGES.items():
            values = getattr(self, name)
            if not ((values >= low) & (values <= high)).all():
                raise InvalidError(f"a track's {name} must be from {low} to {high}")


class TrackFix(NamedTuple):
    """A fix that has been matched to the roads."""

    time: int
    road: str | None  # None if it is on none
    km: float
    rate_g_m2: float


@dataclass(frozen=True)
class DrivenRun:
    """Unbroken spreading on one road, in the order in which it was driven. Times are epoch seconds."""

    road: str
    start: int
    end: int
    entry_km: float
    exit_km: float
    rate_g_m2: float = 0

    @property
    def length_km(self) -> float:
        return abs(self.exit_km - self.entry_km)

    @property
    def direction(self) -> Direction:
        return Direction.INCREASING if self.exit_km > self.entry_km else Direction.DECREASING


def find_driven_runs(fixes: Sequence[TrackFix]) -> list[DrivenRun]:
    """Join the steps between fixes into runs.

    A run ends where spreading stops, the vehicle turns or leaves the road, the rate changes, or the log has a gap.

    Parameters
    ----------
    fixes : sequence of TrackFix
        In order of time.

    Returns
    -------
    list of DrivenRun
        Those of at least MIN_RUN_KM, each with its mean rate by distance.
    """
    runs: list[DrivenRun] = []
    anchor: TrackFix | None = None  # where the present step began
    is_continuous = False  # whether the last run ended there
    for index, fix in enumerate(fixes):
        if anchor and fix.road != anchor.road and fix.rate_g_m2 and _is_stray(fixes, index):
            continue
        if not (anchor and anchor.rate_g_m2 and _is_plausible_step(anchor, fix)):
            anchor, is_continuous = fix, False
        elif abs(fix.km - anchor.km) < MIN_STEP_KM:
            anchor = fix._replace(km=anchor.km)
        else:
            step = DrivenRun(fix.road or "", anchor.time, fix.time, anchor.km, fix.km, anchor.rate_g_m2)
            if is_continuous and _can_join(runs[-1], step):
                runs[-1] = _join_runs(runs[-1], step)
            else:
                runs.append(step)
            anchor, is_continuous = fix, True
    return [run for run in runs if run.length_km >= MIN_RUN_KM]


def _is_stray(fixes: Sequence[TrackFix], index: int) -> bool:
    """Return whether a fix lies between two on one road, as at a junction or after a bad position."""
    return index + 1 < len(fixes) and fixes[index - 1].road == fixes[index + 1].road


def _is_plausible_step(first: TrackFix, second: TrackFix) -> bool:
    interval_s = second.time - first.time
    is_reachable = abs(second.km - first.km) <= MAX_SPEED_KMH * interval_s / HOUR + MIN_STEP_KM
    return first.road is not None and first.road == second.road and interval_s <= MAX_FIX_INTERVAL_S and is_reachable


def _can_join(run: DrivenRun, step: DrivenRun) -> bool:
    low_rate, high_rate = sorted((run.rate_g_m2, step.rate_g_m2))
    return run.direction is step.direction and high_rate <= RATE_SPLIT_RATIO * low_rate


def _join_runs(run: DrivenRun, step: DrivenRun) -> DrivenRun:
    mass = run.rate_g_m2 * run.length_km + step.rate_g_m2 * step.length_km
    return replace(run, end=step.end, exit_km=step.exit_km, rate_g_m2=mass / (run.length_km + step.length_km))


def subtract_logged_runs(run: DrivenRun, logged_runs: Iterable[tuple[int, float, float]]) -> list[DrivenRun]:
    """Remove the kilometres that are already logged, so that overlapping exports of a log count once.

    Parameters
    ----------
    run : DrivenRun
    logged_runs : iterable of (start, low_km, high_km)
        The same vehicle's runs on that road and in that direction. Those of another time are ignored.

    Returns
    -------
    list of DrivenRun
        The parts of `run` that are new, of at least MIN_RUN_KM.
    """
    sign = 1 if run.direction is Direction.INCREASING else -1
    parts = [(0.0, run.length_km)]  # in km from the run's entry
    for start, low_km, high_km in logged_runs:
        first_km, last_km = sorted((sign * (low_km - run.entry_km), sign * (high_km - run.entry_km)))
        head_start_s = min(max(0, -first_km), last_km - first_km) / MIN_SPEED_KMH * HOUR
        if run.start - head_start_s - START_TOLERANCE_S <= start <= run.end + START_TOLERANCE_S:
            parts = [
                part
                for low, high in parts
                for part in ((low, min(high, first_km)), (max(low, last_km), high))
                if part[1] - part[0] >= MIN_RUN_KM
            ]
    seconds_per_km = (run.end - run.start) / run.length_km
    return [
        replace(
            run,
            start=run.start + round(low * seconds_per_km),
            end=run.start + round(high * seconds_per_km),
            entry_km=run.entry_km + sign * low,
            exit_km=run.entry_km + sign * high,
        )
        for low, high in parts
    ]
