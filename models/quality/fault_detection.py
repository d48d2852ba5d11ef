"""The audit: find sensors that disagree with their peers, drift, or repeat one state, and keep their outages.

Every sensor is tested at the end of each block, on earlier readings only. An outage starts when it is detected, never
earlier, and ends when the sensor agrees again, never for lack of data. Many short periods give the same outages as
one long one.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import batched

import numpy as np

from roadice.models.domain.arrays import DAY, Doubles, Floats, Mask
from roadice.models.domain.readings import Quantity, Readings
from roadice.models.domain.station import Fault, Outage, Station
from roadice.models.quality.checks import QUALITY_LOOKBACK_S, CleanedReadings, clean_readings
from roadice.models.quality.drift import MIN_DECISIVE_HOURS, RECENT_BLOCK_COUNT, WINDOW_BLOCK_COUNT, measure_drift
from roadice.models.quality.neighbour_statistics import (
    AUDIT_BLOCK_S,
    TEMPERATURE_SENSORS,
    Statistic,
    compute_hourly_means,
    compute_neighbour_statistics,
    find_nearest_peers,
)
from roadice.models.quality.road_offset import (
    EXCESS_PERIOD_S,
    MIN_SLOW_DRIFT_C,
    compute_mean_excess_c,
    list_reference_starts,
    measure_offset,
)
from roadice.models.quality.sensor_layout import SensorLayout
from roadice.models.quality.stuck_state import (
    STATE_SENSORS,
    StateEvidence,
    compute_hourly_extremes,
    compute_state_evidence,
    has_state_changed,
    is_state_stuck,
)

_LATE_BLOCK_COUNT = DAY // AUDIT_BLOCK_S  # the newest blocks are recomputed, to include readings that arrive late
_BATCH_BLOCK_COUNT = WINDOW_BLOCK_COUNT  # bounds the memory of a long period
_RECOVERY_BLOCK_COUNT = 2  # without an outlier hour, to end an outage for a gross error (empirical)

type _OutagesBySensor = dict[tuple[int, Quantity], list[Outage]]  # by station index and quantity


class FaultDetector:
    """Opens and closes the outages of a network's sensors.

    It caches three weeks of statistics between calls, and can always recompute them. Create a new detector when the
    stations change, or after importing old readings.

    Parameters
    ----------
    stations
        The network.
    load_readings
        ``load_readings(station_id, start, end)`` returns a station's raw readings between two timestamps, both
        included, in ascending order of time.
    """

    def __init__(self, stations: Sequence[Station], load_readings: Callable[[str, int, int], Readings]) -> None:
        self._stations = sorted(stations, key=lambda station: station.id)
        self._load_readings = load_readings
        self._peers = find_nearest_peers(self._stations)
        self._renewal_times = np.array([station.renewed_at for station in self._stations], dtype=np.float64)  # or NaN
        self._statistics = np.zeros((0, len(stations), len(TEMPERATURE_SENSORS), len(Statistic)), dtype=np.float32)
        self._state_evidence = np.zeros((0, len(stations), len(STATE_SENSORS), len(StateEvidence)), dtype=np.float32)
        self._first_block = 0  # of both caches; block b ends at b * AUDIT_BLOCK_S
        self._reference_excess_c: dict[tuple[int, int], Doubles] = {}  # by station index and period start

    def process_period(
        self, outages: Mapping[str, Sequence[Outage]], start: int, end: int
    ) -> dict[str, tuple[Outage, ...]]:
        """Test every sensor at the end of each block that ends in a period. If none does, no reading is loaded.

        Parameters
        ----------
        outages
            The outages known so far, by station id.
        start, end
            In seconds since 1970. The period excludes `start` and includes `end`.

        Returns
        -------
        dict
            All the outages of each station whose outages changed, by station id.
        """
        blocks = range(start // AUDIT_BLOCK_S + 1, end // AUDIT_BLOCK_S + 1)
        if not (blocks and self._stations):
            return {}
        by_sensor: _OutagesBySensor = {}
        for station_index, station in enumerate(self._stations):
            for outage in outages.get(station.id, ()):
                by_sensor.setdefault((station_index, outage.quantity), []).append(outage)
        for batch in batched(blocks, _BATCH_BLOCK_COUNT, strict=False):
            self._process_blocks(by_sensor, batch)
        by_station: dict[str, list[Outage]] = {}
        for (station_index, _), sensor_outages in by_sensor.items():
            by_station.setdefault(self._stations[station_index].id, []).extend(sensor_outages)
        return {
            station_id: tuple(sorted(station_outages, key=lambda outage: (outage.start, outage.quantity)))
            for station_id, station_outages in by_station.items()
            if set(station_outages) != set(outages.get(station_id, ()))
        }

    def _process_blocks(self, outages: _OutagesBySensor, blocks: Sequence[int]) -> None:
        """Update `outages` at the end of each of the consecutive `blocks`."""
        self._update_caches(blocks[0] - WINDOW_BLOCK_COUNT + 1, blocks[-1])
        layout = SensorLayout(np.asarray(self._statistics.any(axis=0).any(axis=-1)), self._peers)
        statistics = np.ascontiguousarray(self._statistics[:, layout.station_indices, layout.columns])
        for block in blocks:
            window_end, now = block - self._first_block + 1, block * AUDIT_BLOCK_S
            window = slice(window_end - WINDOW_BLOCK_COUNT, window_end)
            self._end_renewed_outages(outages, now)
            self._update_temperature_outages(outages, statistics[window], layout, now)
            self._update_state_outages(outages, self._state_evidence[window], now)

    def _update_caches(self, first_block: int, last_block: int) -> None:
        """Make the caches cover `first_block` to `last_block`, both included, reusing the blocks that are final."""
        offset = first_block - self._first_block
        final_count = len(self._statistics) - _LATE_BLOCK_COUNT - offset
        kept_count = max(min(final_count, last_block - first_block), 0) if offset >= 0 else 0
        kept = slice(offset, offset + kept_count)
        start, end = (first_block + kept_count - 1) * AUDIT_BLOCK_S, last_block * AUDIT_BLOCK_S
        means, extremes = [], []
        for station in self._stations:
            cleaned = self._load_cleaned_readings(station, start, end)
            means.append(compute_hourly_means(cleaned, start, end))
            extremes.append(compute_hourly_extremes(cleaned, start, end))
        statistics = compute_neighbour_statistics(self._stations, self._peers, np.array(means), start)
        self._statistics = np.concatenate([self._statistics[kept], statistics])
        state_evidence = compute_state_evidence(np.array(extremes), self._peers)
        self._state_evidence = np.concatenate([self._state_evidence[kept], state_evidence])
        self._first_block = first_block

    def _load_cleaned_readings(self, station: Station, start: int, end: int) -> CleanedReadings:
        # No outages are applied: a sensor in an outage must still be able to show that it has recovered.
        return clean_readings(self._load_readings(station.id, start - QUALITY_LOOKBACK_S, end), (), station)

    def _end_renewed_outages(self, outages: _OutagesBySensor, now: int) -> None:
        """End the outages of each station that was renewed after they started."""
        for (station_index, _), sensor_outages in outages.items():
            outage = _find_open_outage(sensor_outages, now)
            if outage and outage.start < (self._stations[station_index].renewed_at or 0) <= now:
                _end_outage(sensor_outages, outage, now)

    def _update_temperature_outages(
        self, outages: _OutagesBySensor, window: Floats, layout: SensorLayout, now: int
    ) -> None:
        """Open and close outages from `window` [block, sensor, Statistic], which ends at `now`."""
        last_block = window[-1]
        if not last_block.any():  # daylight, or no readings
            return
        is_usable, open_outages = self._find_usable_blocks(outages, layout, now)
        is_in_outage = np.isin(np.arange(len(last_block)), list(open_outages))
        drift = measure_drift(window, is_usable, is_in_outage, layout)
        offset = measure_offset(window, is_usable | is_in_outage, layout)
        is_inlier = last_block[:, Statistic.INLIER_HOURS] >= MIN_DECISIVE_HOURS
        is_inlier &= window[-_RECOVERY_BLOCK_COUNT:, :, Statistic.OUTLIER_HOURS].sum(axis=0) == 0
        is_candidate = drift.is_outlier | drift.has_drifted | offset.is_faulty | offset.is_suspect | is_in_outage
        for index in np.flatnonzero(is_candidate & last_block.any(axis=1)).tolist():
            station_index, quantity = int(layout.station_indices[index]), TEMPERATURE_SENSORS[layout.columns[index]]
            sensor_outages = outages.setdefault((station_index, quantity), [])
            if outage := open_outages.get(index):
                if outage.fault is not Fault.DRIFT:
                    has_recovered = is_inlier[index]
                elif outage.baseline_bias_c is None:
                    has_recovered = offset.has_recovered[index]
                else:
                    is_road = bool(layout.is_road[index])
                    has_recovered = drift.has_recovered(index, outage.baseline_bias_c, is_road=is_road)
                if has_recovered:
                    _end_outage(sensor_outages, outage, now)
            elif drift.is_outlier[index]:
                sensor_outages.append(Outage(quantity, Fault.NEIGHBOURS, now))
            elif drift.has_drifted[index]:
                baseline_bias_c = round(float(drift.baseline_bias_c[index]), 2)
                sensor_outages.append(Outage(quantity, Fault.DRIFT, now, baseline_bias_c=baseline_bias_c))
            elif offset.is_faulty[index] or (
                offset.excess_c[index] - self._find_min_reference_excess_c(outages, station_index, quantity, now)
                > MIN_SLOW_DRIFT_C
            ):
                sensor_outages.append(Outage(quantity, Fault.DRIFT, now))

    def _find_usable_blocks(
        self, outages: _OutagesBySensor, layout: SensorLayout, now: int
    ) -> tuple[Mask, dict[int, Outage]]:
        """Return the representative blocks as [block, sensor], and the open outages by sensor index."""
        block_ends = now - AUDIT_BLOCK_S * np.arange(WINDOW_BLOCK_COUNT)[::-1]
        block_starts = block_ends - AUDIT_BLOCK_S
        renewal_times = self._renewal_times[layout.station_indices]
        is_usable = ~((renewal_times <= now) & (block_starts[:, None] < renewal_times))
        open_outages = {}
        for sensor, sensor_outages in outages.items():
            if (index := layout.sensor_indices.get(sensor)) is None:
                continue
            for outage in sensor_outages:
                precedes_fault = block_ends <= outage.start - RECENT_BLOCK_COUNT * AUDIT_BLOCK_S
                if outage.end is None or outage.end > now:
                    # This includes an outage that starts after `now`, so that repeating a period changes nothing.
                    open_outages[index] = outage
                    is_usable[:-RECENT_BLOCK_COUNT, index] &= precedes_fault[:-RECENT_BLOCK_COUNT]
                elif outage.end > block_starts[0]:
                    is_usable[:, index] &= precedes_fault | (block_starts >= outage.end)
        return is_usable, open_outages

    def _find_min_reference_excess_c(
        self, outages: _OutagesBySensor, station_index: int, quantity: Quantity, now: int
    ) -> float:
        """Return a road sensor's lowest excess in °C in its reference periods, or infinity if it has none.

        A renewal or the end of an outage may be a repair or an engineer's approval, so earlier periods do not count.
        """
        outage_ends = [
            outage.end or now
            for outage_quantity in (quantity, Quantity.AIR_TEMP_C)
            for outage in outages.get((station_index, outage_quantity), ())
            if outage.start <= now
        ]
        reset_time = _find_latest_time([*outage_ends, self._stations[station_index].renewed_at], now)
        min_excess_c = np.inf
        for start in list_reference_starts(now - _LATE_BLOCK_COUNT * AUDIT_BLOCK_S):
            if start < reset_time:
                break
            key = station_index, start
            if key not in self._reference_excess_c:
                self._reference_excess_c[key] = self._compute_reference_excess_c(station_index, start)
            min_excess_c = np.fmin(min_excess_c, self._reference_excess_c[key][TEMPERATURE_SENSORS.index(quantity)])
        return float(min_excess_c)

    def _compute_reference_excess_c(self, station_index: int, start: int) -> Doubles:
        """Return a station's excess in °C, as [TEMPERATURE_SENSORS], in the reference period from `start`."""
        indices = (station_index, *self._peers[station_index])
        group = [self._stations[index] for index in indices if index < len(self._stations)]
        end = start + EXCESS_PERIOD_S
        means = [compute_hourly_means(self._load_cleaned_readings(member, start, end), start, end) for member in group]
        statistics = compute_neighbour_statistics(group, find_nearest_peers(group), np.array(means), start)
        return compute_mean_excess_c(statistics[:, 0])

    def _update_state_outages(self, outages: _OutagesBySensor, window: Floats, now: int) -> None:
        """Open and close outages from `window` [block, station, STATE_SENSORS, StateEvidence], which ends at `now`."""
        for (station_index, quantity), sensor_outages in outages.items():
            if quantity in STATE_SENSORS and (outage := _find_open_outage(sensor_outages, now)) and outage.start < now:
                first_block = max(WINDOW_BLOCK_COUNT - 1 - (now - outage.start) // AUDIT_BLOCK_S, 0)
                if has_state_changed(window[first_block:, station_index, STATE_SENSORS.index(quantity)]):
                    _end_outage(sensor_outages, outage, now)
        for station_index, column in np.argwhere(window[-1, ..., StateEvidence.CONTRADICTION] > 0).tolist():
            quantity = STATE_SENSORS[column]
            sensor_outages = outages.get((station_index, quantity), [])
            if _find_open_outage(sensor_outages, now):
                continue
            # Evidence from before a renewal or the end of an outage does not count again.
            reset_times = [self._stations[station_index].renewed_at, *(outage.end for outage in sensor_outages)]
            block_count = min((now - _find_latest_time(reset_times, now)) // AUDIT_BLOCK_S, WINDOW_BLOCK_COUNT)
            if block_count and is_state_stuck(window[-block_count:, station_index, column]):
                outages[station_index, quantity] = [*sensor_outages, Outage(quantity, Fault.STUCK, now)]


def _find_latest_time(timestamps: Sequence[int | None], now: int) -> int:
    """Return the latest of `timestamps` that is not after `now`, or 0 if there is none."""
    return max((timestamp for timestamp in timestamps if timestamp is not None and timestamp <= now), default=0)


def _find_open_outage(sensor_outages: list[Outage], now: int) -> Outage | None:
    """Return the last outage that has not ended by `now`. It may start later, when a period is processed again."""
    return next((outage for outage in reversed(sensor_outages) if outage.end is None or outage.end > now), None)


def _end_outage(sensor_outages: list[Outage], outage: Outage, now: int) -> None:
    """End `outage` at `now`, unless it is a mute, has an end already or has not started."""
    if outage.end is None and outage.start < now and outage.fault is not Fault.MUTED:
        sensor_outages[sensor_outages.index(outage)] = replace(outage, end=now)
