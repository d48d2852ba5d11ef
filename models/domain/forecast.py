"""One station's forecast of its road surface temperature and of ice, with the provenance of both."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum, StrEnum

import numpy as np
from msgspec import UNSET

from roadice.models.domain.arrays import MINUTE, Floats
from roadice.models.domain.forecast_codec import (
    StoredConditions,
    StoredForecastHeader,
    decode_forecast,
    encode_forecast,
)
from roadice.models.domain.horizon import DEFAULT_HORIZON, LEADS_MIN, Horizon
from roadice.models.domain.hourly_outlook import HourlyOutlook
from roadice.models.domain.readings import Precipitation, Quantity, SurfaceState
from roadice.models.domain.risk_level import (
    DEFAULT_THRESHOLD,
    LEVEL_WINDOW_INDEX,
    LEVEL_WINDOW_MIN,
    Level,
    compute_risk_levels,
    find_threshold_lead_min,
)
from roadice.models.domain.station import Fault
from roadice.models.domain.weather import WeatherRunId

QUANTILES = (0.1, 0.5, 0.9)
ONSET_WINDOW_MIN = 120  # the time to ice is learnt and scored for ice that forms within this lead
STALE_AFTER_MIN = 90  # an hourly station may report half an hour late
_QUANTILE_COLUMN = np.array(QUANTILES, dtype=np.float32)[:, None]
_LEAD_STEPS_MIN = np.diff(LEADS_MIN, prepend=0)
_MIN_PROBABILITY_STEP = 1e-12  # avoids a division by zero where the cumulative probability is flat


class Event(IntEnum):
    """The forecast events. The values index the event axis of an array."""

    FREEZE = 0  # surface at or below 0 °C
    ICE = 1  # ice or frost
    SLIPPERY = 2  # ice, frost, snow or slush


class Basis(StrEnum):
    """The source of the station-specific parameters behind a forecast."""

    FALLBACK = "fallback"  # no trained model: persistence, with ice from the physical rules
    TRANSFERRED = "transferred"  # the global model with the donors' parameters
    ADAPTING = "adapting"  # the same, while the station's own parameters are trained in shadow mode
    OWN = "own"


class Cause(StrEnum):
    """The most likely way for a road to become slippery."""

    WET_FREEZING = "wet_freezing"
    HOAR_FROST = "hoar_frost"
    SNOW = "snow"
    FREEZING_RAIN = "freezing_rain"


@dataclass(frozen=True)
class Conditions:
    """The latest readings that passed quality control; None where there is none."""

    surface_temp_c: float | None = None
    surface_state: SurfaceState | None = None
    air_temp_c: float | None = None
    dew_point_c: float | None = None
    precipitation: Precipitation | None = None


@dataclass(frozen=True)
class Onset:
    """Minutes from the issue time to an event, given that it occurs: the median and the 10th and 90th percentiles."""

    median_min: float
    earliest_min: float
    latest_min: float

    def subtract_minutes(self, elapsed_min: int) -> Onset:
        """Count the same onset from a later time.

        Parameters
        ----------
        elapsed_min : int
            Minutes since the issue time.

        Returns
        -------
        Onset
            A percentile that is in the past is 0.
        """
        leads_min = self.median_min, self.earliest_min, self.latest_min
        return Onset(*(max(0.0, lead_min - elapsed_min) for lead_min in leads_min))


@dataclass(frozen=True, eq=False)
class Forecast:
    """A forecast as issued. Its level depends on when it is read, so that is a method and not a field.

    Times are epoch seconds. The arrays are NaN where the station has no temperature. Levels and onsets use only the
    first `LEVEL_WINDOW_MIN` of the horizon.
    """

    station_id: str
    issued_at: int
    observed_at: int | None  # of the reading behind the measured or estimated surface temperature
    model_version: int  # 0 for the fallback
    basis: Basis
    conditions: Conditions
    surface_now_c: float | None  # measured, or estimated if `estimated`
    surface_temp_c: Floats  # [QUANTILES, lead]
    probability: Floats  # [Event, lead]: that the event has occurred by that lead; 1 if it is occurring now
    correction: Floats  # [2, lead]: the online correction's shift in °C and its factor on the prediction interval
    estimated: bool = False  # no healthy road sensor: the temperature is the virtual sensor's
    ice_derived: bool = False  # too little observed ice to learn from: it follows from temperature and moisture
    cause: Cause | None = None
    sensors_out: tuple[tuple[Quantity, Fault], ...] = ()
    raw_probability: tuple[float, ...] = ()  # of each Event within 2 hours, uncorrected: for online correction
    min_level: Level = Level.CLEAR  # the level that a safety rule requires, whatever the probabilities and threshold
    rule: str | None = None  # the name of the rule that set `min_level`
    horizon: Horizon = DEFAULT_HORIZON  # the lead axis of the arrays
    weather_run: WeatherRunId | None = None  # None if no fresh run was available
    hourly: HourlyOutlook | None = None  # None in the forecasts of release 0.1.0; see `get_hourly_outlook`

    def get_hourly_outlook(self) -> HourlyOutlook:
        """Return the state of the road during each hour of the horizon.

        Returns
        -------
        HourlyOutlook
            For a forecast that was stored without one, the cumulative probabilities, which are upper bounds.
        """
        if self.hourly is not None:
            return self.hourly
        columns = np.flatnonzero(self.horizon.lead_array_min % 60 == 0)
        unknown = np.full(len(columns), np.nan, dtype=np.float32)
        return HourlyOutlook(self.probability[:, columns], unknown, unknown, unknown, unknown)

    def get_expiry_time(self, stale_after_min: int = STALE_AFTER_MIN) -> int:
        """Return the first time at which the forecast is stale.

        Parameters
        ----------
        stale_after_min : int
            The greatest age of a usable reading, in minutes.

        Returns
        -------
        int
            In epoch seconds; 0 if the forecast rests on no reading.
        """
        return 0 if self.observed_at is None else self.observed_at + stale_after_min * MINUTE + 1

    def get_elapsed_min(self, now: int) -> int:
        """Return the age of the forecast in clock minutes.

        Parameters
        ----------
        now : int
            In epoch seconds.

        Returns
        -------
        int
            0 before the issue time.
        """
        return max(0, now // MINUTE - self.issued_at // MINUTE)

    def interpolate_probability(self, event: Event, lead_min: float) -> float:
        """Return the probability that an event occurs by a lead after the issue time.

        Parameters
        ----------
        event : Event
        lead_min : float
            In minutes. A lead outside the horizon takes the value of the nearest one.

        Returns
        -------
        float
        """
        return float(np.interp(lead_min, self.horizon.lead_array_min, self.probability[event]))

    def compute_probability(self, event: Event, lead_min: float, now: int) -> float:
        """Return the probability that an event occurs by a lead after the present, as the level counts it.

        Parameters
        ----------
        event : Event
        lead_min : float
            Minutes after `now`. The period ends no later than `LEVEL_WINDOW_MIN` after the issue time.
        now : int
            In epoch seconds.

        Returns
        -------
        float
        """
        return self.interpolate_probability(event, min(self.get_elapsed_min(now) + lead_min, LEVEL_WINDOW_MIN))

    def compute_level(
        self, now: int, threshold: float = DEFAULT_THRESHOLD, stale_after_min: int = STALE_AFTER_MIN
    ) -> Level:
        """Return the level at the present time.

        Parameters
        ----------
        now : int
            In epoch seconds.
        threshold : float
            The probability from which a slippery road is likely: a treatment's cost over the loss that it prevents.
        stale_after_min : int
            The greatest age of a usable reading, in minutes.

        Returns
        -------
        Level
            UNKNOWN if the forecast is stale, and otherwise at least `min_level`.
        """
        if now >= self.get_expiry_time(stale_after_min):
            return Level.UNKNOWN
        return self.compute_levels(now, threshold, [0])[0]

    def compute_levels(self, now: int, threshold: float, offsets_min: Iterable[int]) -> list[Level]:
        """Return the levels at some later times, ignoring expiry.

        Parameters
        ----------
        now : int
            In epoch seconds.
        threshold : float
            The probability from which a slippery road is likely.
        offsets_min : iterable of int
            Minutes after `now`.

        Returns
        -------
        list of Level
            One for each offset, and at least `min_level`.
        """
        elapsed_min = self.get_elapsed_min(now)
        since_issue_min = [elapsed_min + offset_min for offset_min in offsets_min]
        return compute_risk_levels(self.probability[Event.SLIPPERY], threshold, self.min_level, since_issue_min)

    def compute_onset(self, event: Event = Event.ICE, threshold: float = DEFAULT_THRESHOLD) -> Onset | None:
        """Return the time to an event, given that it occurs within `LEVEL_WINDOW_MIN`.

        Parameters
        ----------
        event : Event
        threshold : float
            The probability that the event must reach in that window.

        Returns
        -------
        Onset or None
            None if the probability is below `threshold`, or unknown.
        """
        probability = self.probability[event]
        if not probability[LEVEL_WINDOW_INDEX] >= threshold:
            return None
        if probability[0] == 1:
            return Onset(0, 0, 0)
        quantiles_min = compute_onset_quantile_min(probability, _QUANTILE_COLUMN, LEVEL_WINDOW_MIN)
        earliest_min, median_min, latest_min = quantiles_min.tolist()
        return Onset(median_min, earliest_min, latest_min)

    def find_likely_time(self, event: Event, threshold: float = DEFAULT_THRESHOLD) -> int | None:
        """Return the time from which an event is likely.

        Parameters
        ----------
        event : Event
        threshold : float
            The probability from which it is likely.

        Returns
        -------
        int or None
            In epoch seconds, rounded down to the minute. None if that is not within `LEVEL_WINDOW_MIN`.
        """
        lead_min = find_threshold_lead_min(self.probability[event], threshold)
        return None if math.isinf(lead_min) else (self.issued_at // MINUTE + int(lead_min)) * MINUTE

    def to_bytes(self) -> bytes:
        """Encode the forecast for the store."""
        conditions, run = self.conditions, self.weather_run
        header = StoredForecastHeader(
            station_id=self.station_id,
            issued_at=self.issued_at,
            observed_at=self.observed_at,
            model_version=self.model_version,
            basis=self.basis,
            conditions=StoredConditions(
                surface_temp_c=conditions.surface_temp_c,
                surface_state=conditions.surface_state,
                air_temp_c=conditions.air_temp_c,
                dew_point_c=conditions.dew_point_c,
                precipitation=conditions.precipitation,
            ),
            surface_now_c=self.surface_now_c,
            estimated=self.estimated,
            ice_derived=self.ice_derived,
            cause=self.cause,
            sensors_out=self.sensors_out,
            raw_chance=self.raw_probability,
            min_level=self.min_level,
            rule=self.rule,
            weather_run=UNSET if run is None else (run.source, run.run_at, run.simulated),
            hourly=UNSET if self.hourly is None else self.hourly.to_bytes(),
        )
        return encode_forecast(header, self.horizon, [self.surface_temp_c, self.probability, self.correction])

    @classmethod
    def from_bytes(cls, data: bytes) -> Forecast:
        """Decode a stored forecast.

        Parameters
        ----------
        data : bytes
            The result of `to_bytes`, of this release or an earlier one.

        Returns
        -------
        Forecast
            Its arrays are read-only.
        """
        header, horizon, rows = decode_forecast(data)
        conditions = header.conditions
        return Forecast(
            station_id=header.station_id,
            issued_at=header.issued_at,
            observed_at=header.observed_at,
            model_version=header.model_version,
            basis=Basis(header.basis),
            conditions=Conditions(
                surface_temp_c=conditions.surface_temp_c,
                surface_state=conditions.surface_state,
                air_temp_c=conditions.air_temp_c,
                dew_point_c=conditions.dew_point_c,
                precipitation=conditions.precipitation,
            ),
            surface_now_c=header.surface_now_c,
            surface_temp_c=rows[:3],
            probability=rows[3:6],
            correction=rows[6:],
            estimated=header.estimated,
            ice_derived=header.ice_derived,
            cause=None if header.cause is None else Cause(header.cause),
            sensors_out=header.sensors_out,
            raw_probability=header.raw_chance,
            min_level=header.min_level,
            rule=header.rule,
            horizon=horizon,
            weather_run=None if header.weather_run is UNSET else WeatherRunId(*header.weather_run),
            hourly=None if header.hourly is UNSET else HourlyOutlook.from_bytes(header.hourly),
        )


def compute_onset_quantile_min(probability: Floats, quantile: float | Floats, window_min: int) -> Floats:
    """Compute a quantile of the time to an event, given that it occurs within a window.

    Parameters
    ----------
    probability : ndarray, shape (..., lead)
        The cumulative probability at each lead of any horizon. It is interpolated linearly, from 0 at the issue time.
    quantile : float, or ndarray that broadcasts against shape (..., 1)
        From 0 to 1.
    window_min : int
        A lead of at most `LEVEL_WINDOW_MIN`, in minutes.

    Returns
    -------
    ndarray, shape (...)
        Minutes from the issue time.
    """
    lead_count = DEFAULT_HORIZON.count_leads(window_min)
    zeros = np.zeros((*probability.shape[:-1], 1), dtype=probability.dtype)
    cdf = np.concatenate([zeros, probability[..., :lead_count]], axis=-1)
    probability_steps = np.maximum(cdf[..., 1:] - cdf[..., :-1], _MIN_PROBABILITY_STEP)
    step_fractions = np.maximum((quantile * cdf[..., -1:] - cdf[..., :-1]) / probability_steps, 0)
    return np.asarray(np.minimum(step_fractions, 1) @ _LEAD_STEPS_MIN[:lead_count], dtype=np.float32)
