"""Forecasts the positions of withheld stations as road sections, from the other stations' rows of a backtest."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from roadice.models.domain.arrays import Floats
from roadice.models.domain.forecast import Event
from roadice.models.domain.risk_level import DEFAULT_THRESHOLD, LEVEL_WINDOW_MIN, Level, classify_lead_time
from roadice.models.domain.station import Station
from roadice.models.domain.stretch import DEFAULT_MAX_STATION_DISTANCE_KM
from roadice.models.roads.interpolation import Interpolator, describe_stations
from roadice.models.roads.section_forecasts import find_crossings
from roadice.models.roads.station_fields import MEDIAN_INDEX, PointFields

SECTION_BASIS = "section"
_TEMPERATURE_COLUMNS = ("surface_temp_p10_c", "surface_temp_c", "surface_temp_p90_c")
_PROBABILITY_COLUMNS = tuple(f"p_{event.name.lower()}" for event in Event)


def split_withheld_stations(
    stations: Sequence[Station], withheld_ids: Collection[str]
) -> tuple[list[Station], list[Station]]:
    """Separate the stations that a backtest may use from those that it withholds.

    Parameters
    ----------
    stations : sequence of Station
    withheld_ids : collection of str

    Returns
    -------
    retained, withheld : list of Station

    Raises
    ------
    ValueError
        If an id is unknown or has no position, or if no station with a position would remain.
    """
    if unknown_ids := sorted(set(withheld_ids) - {station.id for station in stations if station.has_position}):
        raise ValueError(f"these withheld stations are not listed with a position: {', '.join(unknown_ids)}")
    retained = [station for station in stations if station.id not in withheld_ids]
    if withheld_ids and not any(station.has_position for station in retained):
        raise ValueError("every station with a position is withheld, so none is left to forecast from")
    return retained, [station for station in stations if station.id in withheld_ids]


def forecast_withheld_stations(
    table: pd.DataFrame,
    retained: Sequence[Station],
    withheld: Sequence[Station],
    max_distance_km: float = DEFAULT_MAX_STATION_DISTANCE_KM,
) -> pd.DataFrame:
    """Interpolate a backtest's forecasts to other positions, as the gateway does for sections.

    Parameters
    ----------
    table : DataFrame
        As `build_forecast_table` returns it. Only the rows of `retained` are used.
    retained, withheld : sequence of Station
        The result of `split_withheld_stations`.
    max_distance_km : float
        A position has no row while every station with a forecast is further away.

    Returns
    -------
    DataFrame
        The rows of `withheld`, with the basis `SECTION_BASIS`. Onsets are scored from a clear road, which a station
        observes and a section does not. So ``p_EVENT`` is conditional on the event's absence at the issue time,
        ``p_EVENT_now`` is the probability of its presence, and ``p_EVENT_total``, which sets the level, combines both.
    """
    stations = sorted((station for station in retained if station.has_position), key=lambda station: station.id)
    table = table[table.station_id.isin([station.id for station in stations])]
    issue_times, leads_min = pd.DatetimeIndex(table.issued_at.unique()).sort_values(), np.unique(table.lead_min)
    values = _pivot_table(table, issue_times, [station.id for station in stations], leads_min.tolist())
    targets = describe_stations(withheld)
    estimates = np.full((len(issue_times), len(withheld), *values.shape[2:]), np.nan, dtype=np.float32)
    distances_km = np.full(estimates.shape[:2], np.nan, dtype=np.float32)
    for index, station_values in enumerate(values):
        if len(rows := np.flatnonzero(~np.isnan(station_values[:, MEDIAN_INDEX, 1]))):
            surface_temp_c, probability = np.split(station_values[rows], 2, axis=1)
            fields = PointFields(surface_temp_c, probability, probability[..., :0], np.r_[0.0, leads_min])
            sites = describe_stations([stations[row] for row in rows])
            estimate = Interpolator(sites, fields, max_distance_km).estimate_fields(targets)
            estimates[index] = np.concatenate([estimate.fields.surface_temp_c, estimate.fields.probability], axis=1)
            distances_km[index] = estimate.weights.distances_km[:, 0]
    keys: list[Any] = [issue_times, [station.id for station in withheld], leads_min]
    result = pd.MultiIndex.from_product(keys, names=["issued_at", "station_id", "lead_min"]).to_frame(index=False)
    result = result.assign(
        **_tabulate_estimates(estimates.reshape(-1, *estimates.shape[2:]), leads_min.tolist()),
        station_distance_km=distances_km.repeat(len(leads_min)),
        basis=SECTION_BASIS,
        estimated=True,
        ice_derived=False,
        model_version=0,
        min_level=Level.CLEAR.name.lower(),
    )
    return result[result.surface_temp_c.notna()].sort_values(["station_id", "issued_at", "lead_min"], ignore_index=True)


def _pivot_table(table: pd.DataFrame, issue_times: pd.DatetimeIndex, ids: list[str], leads_min: list[int]) -> Floats:
    """Return [time, station, column, lead]. The present is added as the first lead."""
    columns = [*_TEMPERATURE_COLUMNS, *_PROBABILITY_COLUMNS]
    values = np.full((len(issue_times), len(ids), len(columns), len(leads_min) + 1), np.nan, dtype=np.float32)
    times, stations = (
        issue_times.get_indexer(pd.Index(table.issued_at)),
        pd.Index(ids).get_indexer(pd.Index(table.station_id)),
    )
    values[times, stations, :, np.searchsorted(leads_min, table.lead_min) + 1] = table[columns].to_numpy(np.float32)
    values[times, stations, : len(_TEMPERATURE_COLUMNS), 0] = table[["surface_now_c"]].to_numpy(np.float32)
    values[..., -len(Event) :, 0] = np.floor(values[..., -len(Event) :, 1])
    return values


def _tabulate_estimates(estimates: Floats, leads_min: list[int]) -> dict[str, np.ndarray]:
    surface_temp_c, probability = np.split(estimates, 2, axis=1)
    columns = {name: surface_temp_c[:, index, 1:].ravel() for index, name in enumerate(_TEMPERATURE_COLUMNS)}
    columns["surface_now_c"] = surface_temp_c[:, MEDIAN_INDEX, 0].repeat(len(leads_min))
    for event, name in zip(Event, _PROBABILITY_COLUMNS, strict=True):
        present, total = probability[:, event, :1], probability[:, event, 1:]
        onset = np.where(present > 1 - 1e-4, 1, (total - present) / (1 - present).clip(min=1e-4)).clip(0, 1)
        columns |= {name: onset.ravel(), f"{name}_now": present.repeat(len(leads_min)), f"{name}_total": total.ravel()}
    level_leads_min = np.array([lead for lead in (0, *leads_min) if lead <= LEVEL_WINDOW_MIN], dtype=np.float64)
    slippery = probability[:, Event.SLIPPERY, : len(level_leads_min)]
    crossings_min = find_crossings(np.broadcast_to(level_leads_min, slippery.shape), slippery, DEFAULT_THRESHOLD)
    levels = [classify_lead_time(lead_min).name.lower() for lead_min in crossings_min.tolist()]
    columns["level"] = np.where(np.isnan(slippery[:, -1]), Level.UNKNOWN.name.lower(), levels).repeat(len(leads_min))
    return columns
