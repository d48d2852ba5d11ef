"""Computes every section's forecast from those of the stations, in one batch."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from roadice.models.domain.arrays import Floats, Indices
from roadice.models.domain.forecast import QUANTILES, STALE_AFTER_MIN, Event, Forecast
from roadice.models.domain.risk_level import Level
from roadice.models.domain.station import Station
from roadice.models.domain.stretch import DEFAULT_MAX_STATION_DISTANCE_KM
from roadice.models.roads.corrections import compute_wetness, reconcile_states
from roadice.models.roads.interpolation import Estimate, Interpolator, Sites, describe_stations
from roadice.models.roads.section_forecasts import SectionForecasts
from roadice.models.roads.section_table import SectionStructure, SectionTable
from roadice.models.roads.station_fields import LEVEL_CURVE_LEADS_MIN, StationFields, align_forecasts

SAFETY_RULE_RANGE_KM = 5  # a station's minimum level also holds this far from it, where it is the nearest
_MAX_SHARED_WARMING_C = 0.5  # except on a section that is warmer by its height, structure or offset
_MAX_SITE_DISTANCE_KM = 4  # from a section's midpoint to a station that lies in it
_CHUNK_SIZE = 2048  # sections; the intermediate arrays then fit the CPU's cache, whatever the network's size


def compute_section_forecasts(
    table: SectionTable,
    stations: Iterable[Station],
    forecasts: Mapping[str, Forecast],
    now: int,
    *,
    stale_after_min: int = STALE_AFTER_MIN,
    max_distance_km: float = DEFAULT_MAX_STATION_DISTANCE_KM,
) -> SectionForecasts:
    """Forecast every section.

    Parameters
    ----------
    table : SectionTable
    stations : iterable of Station
    forecasts : mapping of str to Forecast
        The latest by station id. Those that have expired at `now` are not used.
    now : int
        In epoch seconds.
    stale_after_min : int
        The greatest age of a usable reading, in minutes.
    max_distance_km : float
        A section has no forecast if every usable station is further away.

    Returns
    -------
    SectionForecasts
    """
    usable = [s for s in stations if s.has_position and s.id in forecasts]
    usable = sorted((s for s in usable if now < forecasts[s.id].get_expiry_time(stale_after_min)), key=lambda s: s.id)
    if not usable or not len(table):
        return _create_unknown_forecasts(table, now, align_forecasts([], now).surface_state.shape[1])
    aligned = align_forecasts([forecasts[station.id] for station in usable], now)
    expiry_times = np.array([forecasts[station.id].get_expiry_time(stale_after_min) for station in usable])
    station_levels = np.array([forecasts[station.id].min_level for station in usable])
    sites, (site_stations, site_rows) = describe_stations(usable), _list_sites(table, usable)
    # Where a station's chainage and position disagree, it only sets a floor on the section at that chainage.
    is_near = np.linalg.norm(sites.points[site_stations] - table.midpoints[site_rows], axis=1) <= _MAX_SITE_DISTANCE_KM
    sections = _share_sites(table, sites, site_stations[is_near], site_rows[is_near])
    wetness = compute_wetness(aligned.surface_state, aligned.amounts_mm, aligned.fields.hour_indices)
    interpolator = Interpolator(sites, aligned.fields, max_distance_km, wetness)
    result = replace(
        _create_unknown_forecasts(table, aligned.issued_at, aligned.surface_state.shape[1]),
        station_ids=tuple(station.id for station in usable),
        site_rows=site_rows,
        site_times=aligned.level_times[site_stations],
        site_probability=aligned.level_probability[site_stations],
    )
    for start in range(0, len(table), _CHUNK_SIZE):
        rows = slice(start, start + _CHUNK_SIZE)
        estimate = interpolator.estimate_fields(sections.select_rows(rows))
        indices, distances_km = estimate.weights.indices, estimate.weights.distances_km
        result.station_index[rows], result.distance_km[rows] = indices[:, 0], distances_km[:, 0]
        result.expires_at[rows] = (expiry_times[indices] * (distances_km <= max_distance_km)).max(axis=1)
        shares_floor = (distances_km[:, 0] <= SAFETY_RULE_RANGE_KM) & (estimate.shift_c[:, 0] < _MAX_SHARED_WARMING_C)
        result.min_level[rows] = station_levels[indices[:, 0]] * shares_floor
        _write_estimate(result, rows, estimate, aligned)

    # Whatever the interpolation gives, a section is never safer than a station that lies in it.
    np.maximum.at(result.expires_at, site_rows, expiry_times[site_stations])
    np.maximum.at(result.min_level, site_rows, station_levels[site_stations])
    result.surface_state[site_rows[is_near]] = np.nan
    fields, hour_indices = aligned.fields, aligned.fields.hour_indices
    for select_worse, section_values, station_values in (
        (np.fmin, result.surface_temp_c, fields.surface_temp_c[..., hour_indices]),
        (np.fmax, result.probability, fields.probability[..., hour_indices]),
        (np.fmax, result.slippery_probability, fields.probability[:, Event.SLIPPERY, : len(LEVEL_CURVE_LEADS_MIN)]),
        (np.fmax, result.hourly_probability, fields.hourly_probability),
        (np.fmax, result.surface_state, aligned.surface_state),
    ):
        select_worse.at(section_values, site_rows, station_values[site_stations])
    return result


def _share_sites(table: SectionTable, stations: Sites, station_indices: Indices, rows: Indices) -> Sites:
    """Return the sites of the sections, of which `rows` take the positions of the stations that lie in them.

    Those `stations` take their section's structure and offset in place, so that a surveyed cold spot does not cool
    its neighbours.
    """
    is_bridge = table.structure == SectionStructure.BRIDGE
    sections = Sites(table.midpoints.copy(), table.height_m.copy(), is_bridge, table.offset_c)
    sections.points[rows], sections.height_m[rows] = (
        stations.points[station_indices],
        stations.height_m[station_indices],
    )
    stations.is_bridge[station_indices] |= is_bridge[rows]
    stations.offset_c[station_indices] = table.offset_c[rows]
    return sections


def _write_estimate(result: SectionForecasts, rows: slice, estimate: Estimate, stations: StationFields) -> None:
    """Set the temperatures, probabilities, amounts and states of `rows` in `result`."""
    fields, weights = estimate.fields, estimate.weights
    result.surface_temp_c[rows] = fields.surface_temp_c[..., fields.hour_indices]
    result.probability[rows] = fields.probability[..., fields.hour_indices]
    result.slippery_probability[rows] = fields.probability[:, Event.SLIPPERY, : len(LEVEL_CURVE_LEADS_MIN)]
    result.hourly_probability[rows] = fields.hourly_probability
    rain_mm, snow_mm, result.water_mm[rows] = weights.compute_mean(stations.amounts_mm).swapaxes(0, 1)
    is_open = (result.table.structure[rows] != SectionStructure.TUNNEL)[:, None]
    result.rain_mm[rows], result.snow_mm[rows] = rain_mm * is_open, snow_mm * is_open
    nearest_states = stations.surface_state[weights.indices[:, 0]]
    result.surface_state[rows] = reconcile_states(nearest_states, fields.hourly_probability, result.snow_mm[rows])


def _list_sites(table: SectionTable, stations: Sequence[Station]) -> tuple[Indices, Indices]:
    """Return the index of a station and the row of a section, for each station that lies in a section."""
    pairs = [(index, row) for index, s in enumerate(stations) for row in table.station_sections.get(s.id, ())]
    station_indices, rows = np.array(pairs, dtype=np.intp).reshape(-1, 2).T
    return station_indices, rows


def _create_unknown_forecasts(table: SectionTable, issued_at: int, hour_count: int) -> SectionForecasts:
    count = len(table)

    def create_unknown(*shape: int) -> Floats:
        return np.full((count, *shape), np.nan, dtype=np.float32)

    return SectionForecasts(
        table=table,
        issued_at=issued_at,
        station_ids=(),
        station_index=np.full(count, -1),
        distance_km=create_unknown(),
        expires_at=np.zeros(count, dtype=np.int64),
        min_level=np.full(count, Level.CLEAR),
        surface_temp_c=create_unknown(len(QUANTILES), hour_count + 1),
        probability=create_unknown(len(Event), hour_count + 1),
        slippery_probability=create_unknown(len(LEVEL_CURVE_LEADS_MIN)),
        hourly_probability=create_unknown(len(Event), hour_count),
        surface_state=create_unknown(hour_count),
        rain_mm=create_unknown(hour_count),
        snow_mm=create_unknown(hour_count),
        water_mm=create_unknown(hour_count),
        site_rows=np.empty(0, dtype=np.intp),
        site_times=np.empty((0, 1)),
        site_probability=np.empty((0, 1), dtype=np.float32),
    )
