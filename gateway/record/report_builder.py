"""Reads what a report counts from the store. It needs no running gateway."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from roadice.cluster.store.interface import Store
from roadice.cluster.tables.alerting.runs import index_journalled_runs, read_runs
from roadice.cluster.tables.imports.station_edits import RENAMED_STATIONS
from roadice.cluster.tables.journal import iterate_journal
from roadice.cluster.tables.readings import READING_RANGES, ReadingTimeRange, load_readings
from roadice.cluster.tables.record.history import SETTINGS_HISTORY, SETTINGS_KEY, STATION_HISTORY, StationVersion
from roadice.cluster.tables.record.served_forecasts import find_first_served_time
from roadice.cluster.tables.stations import OUTAGES, RETIRED_STATIONS, STATIONS
from roadice.gateway.record.alert_steps import read_alert_steps
from roadice.gateway.record.depots import DepotLocator
from roadice.models.decisions.salting import MIN_TREATMENT_DURATION_S
from roadice.models.domain.arrays import MINUTE
from roadice.models.domain.forecast import STALE_AFTER_MIN
from roadice.models.features.labels import MIN_EVENT_FREE_S
from roadice.models.quality.checks import QUALITY_LOOKBACK_S
from roadice.models.reporting.inputs import ObservedStation, ReportedRun
from roadice.models.reporting.observations import clean_long_history, summarise_readings
from roadice.models.reporting.period import ReportPeriod
from roadice.models.reporting.report import Report
from roadice.models.reporting.scoring import ALERT_LOOKBACK_S, compute_report


def build_report(store: Store, period: ReportPeriod, now: int, *, is_simulation: bool = False) -> Report:
    """Return the report of `period` as of `now`."""
    index_journalled_runs(store)  # for a store that no gateway of this release has opened
    depots = DepotLocator(store)
    start, end = period.month_edges[0] - ALERT_LOOKBACK_S, period.night_edges[-1]
    current_ids = {
        former_id: station_id for station_id, ids in RENAMED_STATIONS.get_all(store).items() for former_id in ids
    }

    def rename_stations(station_ids: tuple[str, ...]) -> tuple[str, ...]:
        """The journal keeps a station's id of the time, whereas its readings move to the new one."""
        return tuple(current_ids.get(key, key) for key in station_ids) if current_ids else station_ids

    runs = [
        ReportedRun(
            start=run.start,
            end=max(run.end, run.start + MIN_TREATMENT_DURATION_S),
            road=run.road,
            depot=depots.find_run_depot(run),
            station_ids=rename_stations(run.station_ids),
            tonnes=run.tonnes,
        )
        for run in read_runs(store, start, end)
    ]
    stations = list(_observe_stations(store, period, now, depots))
    return compute_report(
        period,
        stations,
        read_alert_steps(
            store, start, end, {observed.station.id: observed.depot for observed in stations}, rename_stations
        ),
        runs,
        service_start=_find_service_start(store, now),
        now=now,
        is_simulation=is_simulation,
    )


def _find_service_start(store: Store, now: int) -> int:
    """Return when a gateway first served this store: its first start, or an earlier release's first alert."""
    starts = [version.valid_from for version in SETTINGS_HISTORY.get(store, SETTINGS_KEY) or ()]
    # A simulation's gateway starts at time 0, before its clock does; the first forecast then marks the start.
    if starts and not starts[0]:
        starts = [find_first_served_time(store) or now]
    first_start = starts[0] if starts else now
    return next(
        (entry.timestamp for entry in iterate_journal(store, 0, first_start) if entry.alert_details), first_start
    )


def _observe_stations(store: Store, period: ReportPeriod, now: int, depots: DepotLocator) -> Iterator[ObservedStation]:
    """Yield each station that was in service in `period`, with one station's readings in memory at a time."""
    active, retired = STATIONS.get_all(store), RETIRED_STATIONS.get_all(store)
    histories, time_ranges = STATION_HISTORY.get_all(store), READING_RANGES.get_all(store)
    outages, settings_versions = OUTAGES.get_all(store), SETTINGS_HISTORY.get(store, SETTINGS_KEY)
    max_age_min = settings_versions[-1].values["stale_after_min"] if settings_versions else STALE_AFTER_MIN
    start, end = period.month_edges[0], min(period.month_edges[-1], now + 1)
    for station_id, station in sorted((retired | active).items()):
        time_range = time_ranges.get(station_id)
        versions = list(histories.get(station_id) or [StationVersion(0, station)])
        if station_id not in active and versions[-1].station:  # it was retired before its history began
            versions.append(StationVersion(time_range.last_timestamp if time_range else 0, None))
        spans = _list_service_spans(versions, time_range, now)
        if not any(span_start < end and span_end > start for span_start, span_end in spans):
            continue
        known = [version for version in versions if version.station]
        last_version = next((version for version in reversed(known) if version.valid_from < end), known[0])
        station_then = last_version.station or station
        first, last = start - MIN_EVENT_FREE_S - QUALITY_LOOKBACK_S, min(period.night_edges[-1], now)
        cleaned = clean_long_history(
            load_readings(store, station_id, first, last), outages.get(station_id, ()), station_then
        )
        observations = summarise_readings(cleaned, period, spans, int(max_age_min or 0) * MINUTE)
        yield ObservedStation(station_then, depots.find_station_depot(station_then), observations)


def _list_service_spans(
    versions: Sequence[StationVersion], time_range: ReadingTimeRange | None, now: int
) -> list[tuple[int, int]]:
    """Return when a station was registered. It starts at its first reading if that is earlier or the only evidence."""
    edges = [*(version.valid_from for version in versions), now + 1]
    if time_range:
        edges[0] = min(edges[0] or time_range.first_timestamp, time_range.first_timestamp)
    return [
        (start, end)
        for version, (start, end) in zip(versions, pairwise(edges), strict=True)
        if version.station and start < end
    ]
