"""A salting run: where and how long it suppresses a road's alerts, what cancels that, and the salt that it leaves."""

import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum

from roadice.models.decisions.alert_locations import RunCoverage
from roadice.models.decisions.alert_rules import RunStatus, StationAlertInput
from roadice.models.decisions.intervals import CARRIAGEWAYS, Interval
from roadice.models.domain.arrays import HOUR
from roadice.models.domain.station import Treatment
from roadice.models.domain.stretch import Direction

ACTIVATION_DELAY_S = HOUR  # for salt to act on the ice or snow that was there at the start of the run (empirical)
MIN_TREATMENT_DURATION_S = 12 * HOUR  # residual salt outlasts the suppression by up to a night (empirical)
RETURN_TRIP_S = 3 * HOUR  # runs on opposite carriageways that start this close together are one treatment
# The mass fraction of sodium chloride. Pre-wetted salt is 70 parts of salt to 30 of 23% brine.
SALT_FRACTIONS = {"dry_salt": 1.0, "prewetted_salt": 0.77, "brine": 0.23, "salt_abrasive": 0.2}
# The fraction that misses the road or is blown off it, as in NCAR's Maintenance Decision Support System.
SPREADING_LOSSES = {"dry_salt": 0.2, "prewetted_salt": 0.1, "brine": 0.05, "salt_abrasive": 0.2}


class CancellationReason(StrEnum):
    """Why a salting run stops suppressing alerts early. The values are stored and published."""

    ICE = "ice"  # or frost, snow or slush
    PRECIPITATION = "precipitation"
    FREEZING_RAIN = "freezing_rain"


@dataclass(frozen=True)
class SaltingRun:
    """A logged treatment of a stretch of road. Times are epoch seconds."""

    id: str
    by: str  # the officer who logged it
    start: int
    end: int  # of the suppression, unless it is cut short or withdrawn
    station_ids: tuple[str, ...]  # the stations on its stretch when it was logged
    initial_conditions: tuple[tuple[str, CancellationReason], ...] = ()  # by station id, when the run was logged
    note: str = ""
    road: str = ""
    direction: Direction = Direction.BOTH
    from_km: float | None = None  # None for the start of the road
    to_km: float | None = None  # None for its end; not less than `from_km`
    has_kilometres: bool = False  # False in a run of format 1 or 2, of which only the stations were stored
    material: str = ""
    rate_g_m2: float | None = None
    tonnes: float | None = None
    vehicle: str = ""
    plan_id: str = ""
    logged_at: int | None = None
    nearby_station_ids: tuple[str, ...] = ()  # if it has no station: those whose precipitation cancels it
    cut_short_at: int | None = None
    withdrawn_at: int | None = None
    withdrawn_by: str | None = None

    @property
    def salt_g_m2(self) -> float:
        """The sodium chloride that reached the road, in g/m²: 0 if the rate or the material is unknown."""
        if self.rate_g_m2 is None or self.material not in SALT_FRACTIONS:
            return 0
        return round(self.rate_g_m2 * SALT_FRACTIONS[self.material] * (1 - SPREADING_LOSSES[self.material]), 2)

    @property
    def range_km(self) -> tuple[float, float]:
        """`from_km` and `to_km`, with infinity for an open end."""
        return -math.inf if self.from_km is None else self.from_km, math.inf if self.to_km is None else self.to_km

    def covers_kilometre(self, kilometre: float | None) -> bool:
        """Return whether a position is on the run's stretch, in either direction.

        Parameters
        ----------
        kilometre : float or None
            None for an unknown position, which only a run on the whole road covers.

        Returns
        -------
        bool
        """
        if kilometre is None:
            return self.from_km is None and self.to_km is None
        return self.range_km[0] <= kilometre <= self.range_km[1]

    def get_status(self, now: int) -> RunStatus:
        """Return whether the run suppresses alerts.

        Parameters
        ----------
        now : int
            In epoch seconds.

        Returns
        -------
        RunStatus
        """
        if self.withdrawn_at is not None:
            return RunStatus.WITHDRAWN
        if self.cut_short_at is not None:
            return RunStatus.CUT_SHORT
        return RunStatus.ACTIVE if now < self.end else RunStatus.ENDED

    def find_cancellation_reason(self, inputs: Iterable[StationAlertInput]) -> tuple[str, CancellationReason] | None:
        """Find the first of the run's stations whose reading since its start cancels the suppression.

        A condition that is in `initial_conditions` counts only after `ACTIVATION_DELAY_S`.

        Parameters
        ----------
        inputs : iterable of StationAlertInput
            Only precipitation counts at those in `nearby_station_ids`, and nothing at those in neither list.

        Returns
        -------
        tuple of (str, CancellationReason), or None
            The station's id and the reason.
        """
        for station in inputs:
            is_on_stretch = station.station_id in self.station_ids
            if not is_on_stretch and station.station_id not in self.nearby_station_ids:
                continue
            for station_id, reason in list_cancellation_conditions(station):
                if reason is CancellationReason.ICE and not is_on_stretch:
                    continue
                is_initial = (station_id, reason) in self.initial_conditions
                # observed_at is the time of the temperature reading, which can precede that of the rain.
                is_new_freezing_rain = reason is CancellationReason.FREEZING_RAIN and not is_initial
                if is_new_freezing_rain or station.observed_at > self.start + (ACTIVATION_DELAY_S if is_initial else 0):
                    return station_id, reason
        return None


def list_cancellation_conditions(station: StationAlertInput) -> Iterator[tuple[str, CancellationReason]]:
    """List a station's current conditions that can cancel a salting run.

    Parameters
    ----------
    station : StationAlertInput

    Yields
    ------
    tuple of (str, CancellationReason)
        The station's id and a reason, the most severe first.
    """
    if station.freezing_rain:
        yield station.station_id, CancellationReason.FREEZING_RAIN
    if station.is_slippery or station.slippery_measured:
        yield station.station_id, CancellationReason.ICE
    if station.has_precipitation:
        yield station.station_id, CancellationReason.PRECIPITATION


def compute_run_coverage(
    runs: Sequence[SaltingRun],
    stations: Sequence[StationAlertInput],
    directions: Collection[Direction] = (),
) -> RunCoverage:
    """Compute which stations and kilometres of one road are suppressed, and until when.

    Parameters
    ----------
    runs : sequence of SaltingRun
        The road's active runs.
    stations : sequence of StationAlertInput
        The road's stations.
    directions : collection of Direction, optional
        Those of the road's sections. A station stands for both carriageways, so both must be treated to suppress it,
        unless the road has only one.

    Returns
    -------
    RunCoverage
    """
    ranges_km = [_find_range_km(run, stations) for run in runs]
    carriageways = directions if len(directions) == 1 and Direction.BOTH not in directions else CARRIAGEWAYS
    station_ends = {}
    for station in stations if runs else ():
        covering = [run for run in runs if _covers_station(run, station)]
        if end := min(
            max((run.end for run in covering if run.direction in (carriageway, Direction.BOTH)), default=0)
            for carriageway in carriageways
        ):
            station_ends[station.station_id] = end
    intervals = [Interval(run.direction, *range_km, run.end) for run, range_km in zip(runs, ranges_km, strict=True)]
    return RunCoverage(station_ends, intervals)


def derive_treatments(runs: Iterable[SaltingRun]) -> Iterator[tuple[str, Treatment]]:
    """Derive the stations' treatments from one road's runs.

    Any run masks training labels. Salt is credited only once both carriageways have it, because a station's forecast
    stands for both.

    Parameters
    ----------
    runs : iterable of SaltingRun
        Withdrawn runs are ignored.

    Yields
    ------
    tuple of (str, Treatment)
        A station id and its treatment, for each station of each run.
    """
    runs_by_station: dict[str, list[SaltingRun]] = {}
    for run in runs:
        for station_id in run.station_ids if run.withdrawn_at is None else ():
            runs_by_station.setdefault(station_id, []).append(run)
    for station_id, station_runs in runs_by_station.items():
        outbound_runs = [run for run in station_runs if run.direction is Direction.INCREASING]
        for run in station_runs:
            salt_g_m2 = run.salt_g_m2 if run.direction is Direction.BOTH else 0
            if run.direction is Direction.DECREASING:
                opposite = (other.salt_g_m2 for other in outbound_runs if abs(other.start - run.start) <= RETURN_TRIP_S)
                salt_g_m2 = min(run.salt_g_m2, max(opposite, default=0))
            yield station_id, Treatment(run.start, max(run.end, run.start + MIN_TREATMENT_DURATION_S), salt_g_m2)


def _covers_station(run: SaltingRun, station: StationAlertInput) -> bool:
    return run.covers_kilometre(station.kilometre) if run.has_kilometres else station.station_id in run.station_ids


def _find_range_km(run: SaltingRun, stations: Sequence[StationAlertInput]) -> tuple[float, float]:
    """Return the run's kilometres. If they were not stored, they are the whole road or span the run's stations."""
    covered = [station for station in stations if station.station_id in run.station_ids]
    if run.has_kilometres or len(covered) == len(stations) > 0:
        return run.range_km
    kilometres = [station.kilometre for station in covered if station.kilometre is not None]
    return min(kilometres, default=0), max(kilometres, default=0)
