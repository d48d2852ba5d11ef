"""The stations' forecasts as arrays on one time axis, which is the input of the interpolation."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from roadice.models.domain.arrays import HOUR, MINUTE, Doubles, Floats, Indices
from roadice.models.domain.forecast import QUANTILES, Event, Forecast
from roadice.models.domain.horizon import DEFAULT_HORIZON, LEADS_MIN
from roadice.models.domain.readings import SurfaceState
from roadice.models.domain.risk_level import LEVEL_WINDOW_MIN

MEDIAN_INDEX = QUANTILES.index(0.5)
LEVEL_CURVE_LEADS_MIN = np.r_[0.0, LEADS_MIN]


@dataclass(frozen=True, eq=False)
class PointFields:
    """The temperature and the probabilities at some stations or sections. NaN is unknown."""

    surface_temp_c: Floats  # [point, QUANTILES, lead]
    probability: Floats  # [point, Event, lead]: cumulative
    hourly_probability: Floats  # [point, Event, hour]
    leads_min: Doubles  # [lead]: from 0. They include each whole hour, unless there are no hours, as in a backtest.

    @property
    def hour_indices(self) -> Indices:
        """The indices of the leads that are whole hours."""
        return np.flatnonzero(self.leads_min % 60 == 0)


@dataclass(frozen=True, eq=False)
class StationFields:
    """The values of `SectionForecasts`, at the stations."""

    issued_at: int
    fields: PointFields
    surface_state: Floats  # [station, hour]
    amounts_mm: Floats  # [station, 3, hour]: rain, snow and water
    # [station, LEVEL_CURVE_LEADS_MIN]: the cumulative probability of a slippery road, from the station's issue time.
    level_times: Doubles
    level_probability: Floats


def align_forecasts(forecasts: Sequence[Forecast], now: int) -> StationFields:
    """Resample forecasts of different issue times and horizons to the present and the leads of the latest issue time.

    Parameters
    ----------
    forecasts : sequence of Forecast
    now : int
        The issue time if there is no forecast, in epoch seconds.

    Returns
    -------
    StationFields
        A forecast's last value lasts for the time by which it is older than the latest, and is NaN after that.
    """
    issued_at = max((forecast.issued_at for forecast in forecasts), default=now)
    hour_count = max((forecast.horizon.end_min for forecast in forecasts), default=LEVEL_WINDOW_MIN) // 60
    leads_min = np.r_[0.0, DEFAULT_HORIZON.extend_hourly(60 * hour_count).lead_array_min]
    by_lead = np.full((len(forecasts), len(QUANTILES) + len(Event), len(leads_min)), np.nan, dtype=np.float32)
    by_hour = np.full((len(forecasts), len(Event) + 4, hour_count), np.nan, dtype=np.float32)
    level_probability = np.empty((len(forecasts), len(LEVEL_CURVE_LEADS_MIN)), dtype=np.float32)
    issue_times = np.array([forecast.issued_at for forecast in forecasts], dtype=np.int64)
    groups = defaultdict(list)
    for index, forecast in enumerate(forecasts):
        groups[forecast.horizon, len(forecast.get_hourly_outlook())].append(index)
    for (horizon, _), rows in groups.items():
        group, own_leads_min = [forecasts[row] for row in rows], np.r_[0.0, horizon.lead_array_min]
        states = np.array([forecast.conditions.surface_state for forecast in group], dtype=np.float32)
        curves = _stack_leads(group, states)
        level_probability[rows] = curves[:, len(QUANTILES) + Event.SLIPPERY, : len(LEVEL_CURVE_LEADS_MIN)]
        lead_count = leads_min.searchsorted(horizon.end_min, side="right")
        ages_min = issued_at // MINUTE - issue_times[rows, None] // MINUTE
        positions = np.interp(ages_min + leads_min[:lead_count], own_leads_min, np.arange(len(own_leads_min)))
        by_lead[rows, :, :lead_count] = _interpolate_columns(curves, positions)[0]
        hours = _resample_hours(_stack_hours(group, states), (issued_at - issue_times[rows]) / HOUR)[..., :hour_count]
        by_hour[rows, :, : hours.shape[-1]] = hours
    surface_temp_c, probability = np.split(by_lead, [len(QUANTILES)], axis=1)
    return StationFields(
        issued_at=issued_at,
        fields=PointFields(surface_temp_c, probability, by_hour[:, : len(Event)], leads_min),
        surface_state=by_hour[:, len(Event)],
        amounts_mm=by_hour[:, len(Event) + 1 :],
        level_times=(issue_times[:, None] // MINUTE + LEVEL_CURVE_LEADS_MIN) * MINUTE,
        level_probability=level_probability,
    )


def _stack_leads(forecasts: Sequence[Forecast], states: Floats) -> Floats:
    """Return [forecast, QUANTILES and Event, lead] for one horizon, with the issue time as an additional first lead."""
    surface_temp_c = np.array([forecast.surface_temp_c for forecast in forecasts])
    probability = np.array([forecast.probability for forecast in forecasts])
    present_c = np.array([[forecast.surface_now_c] for forecast in forecasts], dtype=np.float32)
    is_estimated, first_c = np.array([[forecast.estimated] for forecast in forecasts]), surface_temp_c[..., 0]
    # An estimate is as uncertain as its first lead.
    quantiles_c = present_c + (first_c - first_c[:, [MEDIAN_INDEX]]) * is_estimated
    present = np.hstack([np.where(np.isnan(present_c), first_c, quantiles_c), np.floor(probability[..., 0])])
    curves: Floats = np.dstack([present, np.hstack([surface_temp_c, probability])])
    curves[states >= SurfaceState.SLUSH, len(QUANTILES) + Event.SLIPPERY] = 1
    return curves


def _stack_hours(forecasts: Sequence[Forecast], states: Floats) -> Floats:
    """Return [forecast, row, hour]. The rows are each Event's probability, the state, rain, snow and water."""
    outlooks = [forecast.get_hourly_outlook() for forecast in forecasts]
    others = [(outlook.surface_state, outlook.rain_mm, outlook.snow_mm, outlook.water_mm) for outlook in outlooks]
    hours: Floats = np.hstack([np.array([outlook.probability for outlook in outlooks]), np.array(others)])
    hours[:, len(Event), 0] = np.fmax(hours[:, len(Event), 0], states)
    hours[states >= SurfaceState.SLUSH, Event.SLIPPERY, 0] = 1
    return hours


def _interpolate_columns(values: Floats, positions: Doubles) -> tuple[Floats, Floats]:
    """Return `values` [forecast, row, column] at fractional `positions` [forecast, point], and their upper bounds."""
    columns, forecasts = values.swapaxes(1, 2), np.arange(len(values))[:, None]
    before, after = (columns[forecasts, indices.astype(np.intp)] for indices in (positions, np.ceil(positions)))
    interpolated = before + (after - before) * (positions % 1).astype(np.float32)[..., None]
    return interpolated.swapaxes(1, 2), np.fmax(before, after).swapaxes(1, 2)


def _resample_hours(hours: Floats, ages_h: Doubles) -> Floats:
    """Return the result of `_stack_hours` for hours that start `ages_h` later."""
    hour_count = hours.shape[-1]
    resampled, upper_bounds = _interpolate_columns(
        hours, (np.arange(hour_count) + ages_h[:, None]).clip(max=hour_count - 1)
    )
    # An hour overlaps two of the forecast's own, and an event in either may fall in it.
    resampled[:, : len(Event) + 1] = upper_bounds[:, : len(Event) + 1]
    return resampled
