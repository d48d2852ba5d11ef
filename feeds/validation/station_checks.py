"""Check each station of a batch for swapped air and road columns, a clock offset and Fahrenheit temperatures.

An error that most stations share stops the import. An error of a single station marks its values as suspect, so they
are stored but excluded from forecasts. The thresholds are empirical, and are set so that real weather passes.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import numpy as np

from roadice.feeds.errors import InputError, format_setting_hint
from roadice.feeds.import_report import IssueCount
from roadice.feeds.schema.mapping import CheckName, ImportMapping, parse_time_zone
from roadice.feeds.validation.diurnal_cycle import DiurnalCycle, compute_hour_difference, fit_diurnal_cycle
from roadice.feeds.validation.temperature_units import (
    MIN_EVIDENCE_ROWS,
    find_fahrenheit_evidence,
    format_skip_hint,
    select_sample,
    stack_surface_and_air,
)
from roadice.feeds.validation.unit_changes import UnitState, find_fahrenheit_rows
from roadice.models.domain.arrays import HOUR, Floats, Timestamps
from roadice.models.domain.readings import QUANTITY_BITS, SURFACE_TEMPS, Quantity, Readings
from roadice.models.domain.station import Station

_ALL_BITS = QUANTITY_BITS.sum(dtype=np.uint32)
_TEMPERATURE_BITS = QUANTITY_BITS[[quantity.name.endswith("_C") for quantity in Quantity]].sum(dtype=np.uint32)
_SURFACE_AND_AIR_BITS = QUANTITY_BITS[SURFACE_TEMPS].sum(dtype=np.uint32) | QUANTITY_BITS[Quantity.AIR_TEMP_C]

# Swapped columns.
_MAX_AIR_SURFACE_DIFFERENCE_C = 10  # a row with a larger difference has a faulty sensor
_DEW_POINT_TOLERANCE_C = 0.5
_MIN_DEW_EXCESS_FRACTION, _MIN_DEW_EXCESS_RATIO = 0.02, 10
_MAX_PHASE_LEAD_H = 4
_MIN_AIR_AMPLITUDE_C, _MIN_SURFACE_AMPLITUDE_C, _MIN_AMPLITUDE_RATIO = 1.2, 0.5, 1.25
_MAX_SWAP_SCORE = 2

# Clock offsets.
_SURFACE_PEAK_HOUR = 14.0  # in solar time, of the harmonic; single Lithuanian stations range from 12.2 to 16.2
_LONGITUDE_DEG_PER_H = 15
_ZONE_TOLERANCE_H = 1.5  # a zone only approximates the longitude: in western China solar time is 3 hours behind
_WEATHER_TOLERANCE_H_DAYS = 3  # divided by the number of days: weather shifts the peak of a short record
_MAX_STATION_OFFSET_H = 3.5  # shade shifts the peak of one station permanently, but not that of a network
_MAX_NETWORK_OFFSET_H, _MAX_SMALL_NETWORK_OFFSET_H = 2, 2.5
_MIN_NETWORK_STATIONS = 5


@dataclass
class _StationSeries:
    """One station's readings, with the derived values that several checks share."""

    readings: Readings
    station: Station | None

    @cached_property
    def temps_c(self) -> Floats:
        """Shape [2, row]: the lowest surface temperature and the air temperature."""
        return stack_surface_and_air(self.readings)

    @cached_property
    def surface_cycle(self) -> DiurnalCycle:
        return fit_diurnal_cycle(self.readings.times, self.temps_c[0])


def check_stations(
    readings: Mapping[str, Readings],
    stations: Mapping[str, Station],
    mapping: ImportMapping,
    unit_states: dict[str, UnitState],
) -> dict[str, IssueCount]:
    """Raise InputError for an error that most stations share. Set the suspect bits for any other, and return notes.

    `unit_states`, by station id, describes the previous batches, and is updated in place.
    """
    series_by_id = {key: _StationSeries(series, stations.get(key)) for key, series in readings.items()}
    notes = {}

    def mark_station(station_id: str, check_name: CheckName, description: str, suspect_bits: np.uint32) -> None:
        readings[station_id].suspect[:] |= suspect_bits
        note = (
            f"station {station_id}: {description}, so its values are stored as suspect. {format_skip_hint(check_name)}"
        )
        notes[note] = _count_readings(readings[station_id].times)

    if "swap" not in mapping.skip_checks:
        for station_id in _find_swapped_stations(series_by_id):
            mark_station(station_id, "swap", "air and road look swapped", _SURFACE_AND_AIR_BITS)
    if "clock" not in mapping.skip_checks:
        for station_id, offset_h in _find_clock_offsets(series_by_id, mapping).items():
            mark_station(station_id, "clock", f"the clock looks {_format_clock_offset(offset_h)}", _ALL_BITS)
    if "units" not in mapping.skip_checks:
        for station_id in _find_fahrenheit_stations(series_by_id):
            mark_station(station_id, "units", "temperatures look like Fahrenheit", _TEMPERATURE_BITS)
        for station_id, series in readings.items():
            rows, unit_state = find_fahrenheit_rows(
                series.times, series_by_id[station_id].temps_c, unit_states.get(station_id)
            )
            if unit_state:
                unit_states[station_id] = unit_state
            if rows.any():
                series.suspect[rows] |= _TEMPERATURE_BITS
                note = f"station {station_id}: temperatures switch to Fahrenheit, and those rows are suspect."
                notes[f"{note} {format_skip_hint('units')}"] = _count_readings(series.times[rows])
    return notes


def _count_readings(times: Timestamps) -> IssueCount:
    return IssueCount(len(times), f"from {times[0].astype('datetime64[s]')} UTC")


def _find_fahrenheit_stations(series_by_id: dict[str, _StationSeries]) -> list[str]:
    """Return the ids of the stations that report Fahrenheit. The check of each table covers a single station."""
    if len(series_by_id) < 2:
        return []
    return [
        station_id
        for station_id, series in series_by_id.items()
        if len(series.readings) >= MIN_EVIDENCE_ROWS
        and find_fahrenheit_evidence(
            select_sample(series.readings), series.station.latitude if series.station else None
        )
    ]


def _find_swapped_stations(series_by_id: dict[str, _StationSeries]) -> list[str]:
    """Return the ids of the stations whose air and road columns are swapped, or raise InputError if most are."""
    scores = {key: _score_dew_point(series) + _score_diurnal_cycles(series) for key, series in series_by_id.items()}
    swapped_series = [series_by_id[station_id] for station_id, score in scores.items() if score > 0]
    correct_count = sum(score < 0 for score in scores.values())
    # At least 3 stations if there are that many, an eighth of all, and over 3 for each that is known to be correct.
    min_swapped_count = max(min(len(scores), 3), len(scores) / 8, 3 * correct_count + 1)
    swapped_row_count = sum(len(series.readings) for series in swapped_series)
    if len(swapped_series) >= min_swapped_count and swapped_row_count >= MIN_EVIDENCE_ROWS:
        raise InputError(
            "the air and road temperatures look swapped: the air varies more and peaks earlier than the road, or is "
            "below the dew point. Name the right columns as surface_temp_c and air_temp_c in [columns]. "
            + format_skip_hint("swap")
        )
    return [station_id for station_id, score in scores.items() if score == _MAX_SWAP_SCORE]


def _score_dew_point(series: _StationSeries) -> int:
    """Return 1 for swapped columns, -1 for correct ones, or 0. The dew point can exceed the road but not the air."""
    values, (surface_c, air_c) = series.readings.values, series.temps_c
    is_plausible = np.abs(air_c - surface_c) < _MAX_AIR_SURFACE_DIFFERENCE_C
    dew_point_c = np.where(is_plausible, values[:, Quantity.DEW_POINT_C], np.nan)
    above_air_count = int(np.count_nonzero(dew_point_c > air_c + _DEW_POINT_TOLERANCE_C))
    above_surface_count = int(np.count_nonzero(dew_point_c > surface_c + _DEW_POINT_TOLERANCE_C))
    min_count = _MIN_DEW_EXCESS_FRACTION * len(values)
    is_swapped = above_air_count > min_count + _MIN_DEW_EXCESS_RATIO * above_surface_count
    is_correct = above_surface_count > min_count + _MIN_DEW_EXCESS_RATIO * above_air_count
    return int(is_swapped) - int(is_correct)


def _score_diurnal_cycles(series: _StationSeries) -> int:
    """Return 1 for swapped columns, -1 for correct ones, or 0. The road heats the air, which varies less and later."""
    surface = series.surface_cycle
    if not (surface.is_significant or surface.amplitude_c > _MIN_SURFACE_AMPLITUDE_C):
        return 0
    air = fit_diurnal_cycle(series.readings.times, series.temps_c[1])
    is_swapped = (
        air.is_significant
        and -_MAX_PHASE_LEAD_H < compute_hour_difference(air.peak_hour, surface.peak_hour) < 0
        and air.amplitude_c > max(_MIN_AIR_AMPLITUDE_C, _MIN_AMPLITUDE_RATIO * surface.amplitude_c)
        and surface.amplitude_c > _MIN_SURFACE_AMPLITUDE_C
    )
    is_correct = surface.is_significant and surface.amplitude_c > air.amplitude_c
    return int(is_swapped) - int(is_correct)


def _find_clock_offsets(series_by_id: dict[str, _StationSeries], mapping: ImportMapping) -> dict[str, float]:
    """Return the hours by which each wrong clock is fast, by station id, or raise InputError if most are wrong."""
    longitudes = [series.station.longitude for series in series_by_id.values() if series.station]
    zone_offset_h = _get_standard_offset_h(mapping.timezone)
    if not (longitudes or zone_offset_h):  # UTC implies no longitude
        return {}
    default_solar_offset_h = float(np.median(longitudes)) / _LONGITUDE_DEG_PER_H if longitudes else zone_offset_h
    tolerance_h = 0 if longitudes else _ZONE_TOLERANCE_H
    offsets_h, excesses_h = {}, {}
    for station_id, series in series_by_id.items():
        if (cycle := series.surface_cycle).is_significant:
            solar_offset_h = (
                series.station.longitude / _LONGITUDE_DEG_PER_H if series.station else default_solar_offset_h
            )
            offset_h = compute_hour_difference(cycle.peak_hour + solar_offset_h, _SURFACE_PEAK_HOUR)
            offsets_h[station_id] = offset_h
            excesses_h[station_id] = abs(offset_h) - tolerance_h - _WEATHER_TOLERANCE_H_DAYS / cycle.day_count
    limit_h = _MAX_NETWORK_OFFSET_H if len(offsets_h) >= _MIN_NETWORK_STATIONS else _MAX_SMALL_NETWORK_OFFSET_H
    wrong_offsets_h = sorted(offsets_h[station_id] for station_id, excess_h in excesses_h.items() if excess_h > limit_h)
    # Over half of the stations that have a significant cycle, and over a fifth of all.
    if len(wrong_offsets_h) > max(len(offsets_h) / 2, len(series_by_id) / 5):
        median_offset_h = wrong_offsets_h[len(wrong_offsets_h) // 2]
        raise InputError(
            f"the clock looks {_format_clock_offset(median_offset_h)}: "
            f"roads are warmest at {(_SURFACE_PEAK_HOUR + median_offset_h) % 24:02.0f}:00 solar time. "
            f"Check the stations' longitudes, and {format_setting_hint('timezone', 'ZONE')}. "
            + format_skip_hint("clock")
        )
    return {key: offset_h for key, offset_h in offsets_h.items() if excesses_h[key] > _MAX_STATION_OFFSET_H}


def _get_standard_offset_h(zone_name: str | None) -> float:
    """Return the zone's UTC offset in January, in hours, or 0 if `zone_name` is None."""
    offset = datetime(2020, 1, 1, tzinfo=parse_time_zone(zone_name or "UTC")).utcoffset()
    return offset.total_seconds() / HOUR if offset else 0


def _format_clock_offset(offset_h: float) -> str:
    return f"about {abs(offset_h):.0f} hours {'fast' if offset_h > 0 else 'slow'}"
