"""One station as it runs live: its cleaned readings, its forecaster and its recent forecasts.

It uses the same functions as training and backtests. All its state follows from the readings, the outages, the
treatments and the forecast history, so an instance that is rebuilt from those issues identical forecasts.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from roadice.models.domain.arrays import DAY, FORWARD_FILL_LIMIT_S, HOUR, Doubles, Floats
from roadice.models.domain.forecast import Forecast
from roadice.models.domain.readings import Quantity, Readings
from roadice.models.domain.station import Fault, Outage, Station, Treatment
from roadice.models.domain.weather import PointWeather
from roadice.models.features.lag_features import MAX_LOOKBACK_S, LagFeatures, compute_lag_features
from roadice.models.features.neighbour_summary import build_neighbour_summary
from roadice.models.features.signals import Signal, Signals
from roadice.models.inference.bias_correction import RecentErrors, compute_recent_errors
from roadice.models.inference.fallback import FALLBACK_FORECASTER
from roadice.models.inference.forecast_history import FORECAST_HISTORY_S, ForecastHistory
from roadice.models.inference.forecaster import Forecaster
from roadice.models.inference.live.batch import compute_forecasts
from roadice.models.inference.live.reading_history import ReadingHistory
from roadice.models.inference.live.snapshot import CachedHeatBalance, StationSnapshot
from roadice.models.inference.safety_rules import SafetyPolicy
from roadice.models.quality.checks import QUALITY_LOOKBACK_S, CleanedReadings, QualityFlag
from roadice.models.scorecard import SCORED_LEAD_INDICES, Scorecard, compute_scorecard, get_verification_targets

_VERIFICATION_HISTORY_S = FORECAST_HISTORY_S + DAY
READING_HISTORY_S = _VERIFICATION_HISTORY_S + QUALITY_LOOKBACK_S
_QUANTITY_COLUMNS = np.arange(len(Quantity))
_DEFAULT_POLICY = SafetyPolicy()


class _CachedLagFeatures(NamedTuple):
    reading_time: int  # of the latest reading that they were computed from
    lag_features: LagFeatures


class _CachedErrors(NamedTuple):
    hour: int  # since the epoch
    uses_derived_labels: bool
    errors: RecentErrors


class StationForecaster:
    """The live state of one station.

    Parameters
    ----------
    station : Station
    readings : Readings
        The last `READING_HISTORY_S` of its readings, in any order.
    outages : iterable of Outage
        The periods in which a sensor is excluded.
    forecasts : iterable of Forecast
        Its first forecast of each recent clock hour, oldest first.
    treatments : iterable of Treatment
        The periods in which its road was salted.
    policy : SafetyPolicy

    Attributes
    ----------
    model : Forecaster
        The fallback until the caller assigns another.
    forecast_history : ForecastHistory
    """

    def __init__(
        self,
        station: Station,
        readings: Readings,
        outages: Iterable[Outage] = (),
        forecasts: Iterable[Forecast] = (),
        treatments: Iterable[Treatment] = (),
        policy: SafetyPolicy = _DEFAULT_POLICY,
    ) -> None:
        self.station, self._policy = station, policy
        self.model: Forecaster = FALLBACK_FORECASTER
        self._outages, self._treatments = tuple(outages), tuple(treatments)
        self._history = ReadingHistory(station, self._outages)
        self._history.merge_readings(readings)
        self.forecast_history = ForecastHistory(forecasts)
        self._cached_lag_features: _CachedLagFeatures | None = None
        self._cached_errors: _CachedErrors | None = None
        self._heat_balances: dict[Signal, CachedHeatBalance] = {}

    @property
    def cleaned(self) -> CleanedReadings:
        """The readings and their flags. Adding readings or issuing a forecast may overwrite the arrays."""
        return self._history.cleaned

    def add_readings(self, readings: Readings) -> None:
        """Merge new readings, and clean again only the rows that they can affect.

        Parameters
        ----------
        readings : Readings
            They may be late, repeated or out of order.
        """
        if (changed_at := self._history.merge_readings(readings)) is None:
            return
        self._cached_lag_features = None
        if self._cached_errors and changed_at <= self._cached_errors.hour * HOUR:
            self._cached_errors = None
        if any(changed_at <= cached.key.start for cached in self._heat_balances.values()):
            self._heat_balances.clear()

    def build_summary(self, now: int) -> Doubles:
        """Build the summary from which the neighbours compute their context.

        Parameters
        ----------
        now : int
            In epoch seconds. Later readings are ignored.

        Returns
        -------
        ndarray
            One row of `build_neighbour_summary`.
        """
        return np.asarray(build_neighbour_summary(self._get_lag_features(now))[0])

    def issue_forecast(self, now: int, context: Floats, weather: PointWeather | None = None) -> Forecast:
        """Issue a forecast, and add it to `forecast_history`.

        Parameters
        ----------
        now : int
            The issue time, in epoch seconds. Later readings are ignored.
        context : ndarray, shape (CONTEXT_SIZE,)
            This station's row of `Neighbourhood.compute_current_context`.
        weather : PointWeather, optional
            The weather runs that are available at `now`.

        Returns
        -------
        Forecast
        """
        return issue_forecasts([self], now, [context], [weather])[0]

    def build_snapshot(self, now: int, context: Floats, weather: PointWeather | None) -> StationSnapshot:
        """Collect everything that a forecast depends on.

        Parameters
        ----------
        now, context, weather
            As for `issue_forecast`.

        Returns
        -------
        StationSnapshot
        """
        return StationSnapshot(
            self.station,
            self.model,
            self._policy,
            self._history.signals,
            self._get_lag_features(now),
            context,
            weather,
            self._treatments,
            self._get_recent_errors(now) if self.model.uses_online_correction else None,
            self._find_faulty_sensors(now),
            self._heat_balances,
        )

    def record_forecast(self, forecast: Forecast) -> None:
        """Add an issued forecast to `forecast_history`, and once an hour drop the readings that are no longer needed.

        Parameters
        ----------
        forecast : Forecast
        """
        self.forecast_history.add_forecast(forecast)
        if self.forecast_history.contains_forecast(forecast):
            self._history.drop_readings(before=forecast.issued_at - READING_HISTORY_S)

    def compute_scorecard(self, now: int) -> Scorecard:
        """Score the last week's hourly forecasts, as far as readings have verified them.

        Parameters
        ----------
        now : int
            In epoch seconds. Later readings are ignored.

        Returns
        -------
        Scorecard
        """
        rows = self.forecast_history.rows
        is_scored = (rows["issued_at"] > now - FORECAST_HISTORY_S) & ~np.isnan(rows["surface_now_c"])
        signals = self._select_signals(now - _VERIFICATION_HISTORY_S, now)
        return compute_scorecard(
            rows["surface_now_c"][is_scored],
            rows["surface_temp_c"][..., SCORED_LEAD_INDICES][is_scored],
            rows["probability"][..., SCORED_LEAD_INDICES][is_scored],
            *get_verification_targets(
                signals, rows["issued_at"][is_scored], ice_derived=self.model.uses_derived_labels
            ),
        )

    def _select_signals(self, start: int, end: int) -> Signals:
        """Return the signals after `start` and up to `end`."""
        times, values = self._history.signals.times, self._history.signals.values
        columns = slice(*times.searchsorted([start, end], side="right").tolist())
        return Signals.from_values(times[columns], values[:, columns])

    def _get_lag_features(self, now: int) -> LagFeatures:
        """Return the lag features at the latest reading up to `now`, computing them once for each reading."""
        times = self._history.signals.times
        latest = int(times[times.searchsorted(now, side="right") - 1])
        if self._cached_lag_features is None or self._cached_lag_features.reading_time != latest:
            lag_features = compute_lag_features(self._select_signals(latest - MAX_LOOKBACK_S, latest), np.array([now]))
            self._cached_lag_features = _CachedLagFeatures(latest, lag_features)
        return self._cached_lag_features.lag_features

    def _get_recent_errors(self, now: int) -> RecentErrors:
        """Return the errors for online correction, computing them once for each clock hour."""
        hour, uses_derived_labels, cached = now // HOUR, self.model.uses_derived_labels, self._cached_errors
        if cached is None or cached.hour != hour or cached.uses_derived_labels != uses_derived_labels:
            signals = self._select_signals(now - _VERIFICATION_HISTORY_S, hour * HOUR)
            forecasts = self.forecast_history.to_past_forecasts()
            errors = compute_recent_errors(
                self.station, signals, forecasts, np.array([hour]), self._treatments, uses_derived_labels
            )
            self._cached_errors = cached = _CachedErrors(hour, uses_derived_labels, errors)
        return cached.errors

    def _find_faulty_sensors(self, now: int) -> dict[Quantity, Fault]:
        """Return the sensors that are in an outage, flagged, or silent after reporting in the last day."""
        raw, all_flags = self.cleaned.raw, self.cleaned.flags
        times = raw.times
        start_index, end_index = times.searchsorted([now - DAY, now], side="right").tolist()
        faults = {
            outage.quantity: outage.fault
            for outage in self._outages
            if outage.start <= now and (outage.end is None or now < outage.end)
        }
        if start_index < end_index:
            # A sensor with no value all day gets the latest row, so it is neither flagged nor silent.
            is_missing = np.isnan(raw.values[start_index:end_index][::-1])
            last_rows = end_index - 1 - is_missing.argmin(axis=0)
            flags = all_flags[last_rows, _QUANTITY_COLUMNS]
            is_silent = times[end_index - 1] - times[last_rows] > FORWARD_FILL_LIMIT_S
            for column in (flags | is_silent).nonzero()[0].tolist():
                fault = Fault.SILENT if is_silent[column] else Fault[QualityFlag(flags[column]).name]
                faults.setdefault(Quantity(column), fault)
        return faults


def issue_forecasts(
    forecasters: Sequence[StationForecaster],
    now: int,
    contexts: Iterable[Floats],
    weathers: Iterable[PointWeather | None],
) -> list[Forecast]:
    """Issue the forecasts of many stations together, which is faster than one at a time and equal within rounding.

    Parameters
    ----------
    forecasters : sequence of StationForecaster
        If an exception is raised, none of them has recorded a forecast.
    now, contexts, weathers
        As for `StationForecaster.issue_forecast`, with one context and one weather for each station.

    Returns
    -------
    list of Forecast
        In the order of `forecasters`.
    """
    snapshots = [
        forecaster.build_snapshot(now, context, weather)
        for forecaster, context, weather in zip(forecasters, contexts, weathers, strict=True)
    ]
    forecasts = compute_forecasts(snapshots, now)
    for forecaster, forecast in zip(forecasters, forecasts, strict=True):
        forecaster.record_forecast(forecast)
    return forecasts
