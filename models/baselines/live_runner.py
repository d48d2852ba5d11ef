"""A live station's baseline predictions, and their errors beside those of the main forecast."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from roadice.models.baselines.features import BASELINE_LOOKBACK_S
from roadice.models.baselines.fitted_model import BASELINE_LEADS_MIN, BaselineModel, OutputType, create_missing_outputs
from roadice.models.baselines.labels import FORECAST_LEAD_INDICES, ONSET_LEAD_INDEX, build_observed_outputs
from roadice.models.baselines.methods import BaselineMethod
from roadice.models.domain.arrays import DAY, HOUR, Floats
from roadice.models.domain.forecast import ONSET_WINDOW_MIN, Event, Forecast, compute_onset_quantile_min
from roadice.models.domain.serialization import pack_tensors, unpack_tensors
from roadice.models.features.signals import derive_signals
from roadice.models.inference.forecast_history import FORECAST_HISTORY_S
from roadice.models.quality.checks import CleanedReadings
from roadice.models.scorecard import sum_absolute_errors, sum_squared_errors

_MAIN_FORECAST_KEY = "main"  # a stored tensor name, beside the methods' names
_SLOT_COUNT = FORECAST_HISTORY_S // HOUR
_MEDIAN_INDEX = 1  # on the quantile axis of Forecast.surface_temp_c


@dataclass(frozen=True, eq=False)
class BaselinePredictions:
    """The predictions of a station's baselines at one issue time, and their errors over the last week."""

    issued_at: int
    observed_at: int  # the time of the latest reading up to `issued_at`
    predictions: Mapping[BaselineMethod, Floats]  # (OutputType, BASELINE_LEADS_MIN); NaN where there is none
    # (3, OutputType, BASELINE_LEADS_MIN): the case count, the baseline's error sum, and the main forecast's on the
    # same cases. Errors are absolute, but squared for probabilities. The main forecast has no lead 0, so that is NaN.
    error_sums: Mapping[BaselineMethod, Floats]

    def to_bytes(self) -> bytes:
        """Serialise as safetensors, with one tensor for each method: its predictions, then its error sums."""
        arrays = {
            str(method): np.concatenate([prediction[None], self.error_sums[method]])
            for method, prediction in self.predictions.items()
        }
        return pack_tensors({"issued_at": self.issued_at, "observed_at": self.observed_at}, arrays)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Deserialise predictions.

        Parameters
        ----------
        data : bytes
            The result of `to_bytes`.

        Returns
        -------
        BaselinePredictions
        """
        header, arrays = unpack_tensors(data)
        predictions = {BaselineMethod(name): array[0] for name, array in arrays.items()}
        error_sums = {BaselineMethod(name): array[1:] for name, array in arrays.items()}
        return cls(header["issued_at"], header["observed_at"], predictions, error_sums)


class BaselineSet:
    """A station's baseline models, with a ring buffer of the last week's hourly predictions.

    Parameters
    ----------
    models : mapping of BaselineMethod to BaselineModel
        The trained models.
    history_bytes : bytes, optional
        An earlier instance's `history_bytes`, to continue from.
    """

    def __init__(self, models: Mapping[BaselineMethod, BaselineModel], history_bytes: bytes | None = None) -> None:
        self._models = models
        header, arrays = unpack_tensors(history_bytes) if history_bytes else ({"issued": [0] * _SLOT_COUNT}, {})
        self._issue_times = np.array(header["issued"], dtype=np.int64)
        empty_history = create_missing_outputs(_SLOT_COUNT)
        self._history = {str(key): arrays.get(key, empty_history).copy() for key in (_MAIN_FORECAST_KEY, *models)}
        self._error_sums: dict[BaselineMethod, Floats] | None = None

    @property
    def history_bytes(self) -> bytes:
        """The ring buffer, as safetensors."""
        return pack_tensors({"issued": self._issue_times.tolist()}, self._history)

    def predict_all(
        self, cleaned: CleanedReadings, main_forecast: Forecast, *, add_to_history: bool
    ) -> BaselinePredictions:
        """Run every baseline at the main forecast's issue time.

        Parameters
        ----------
        cleaned : CleanedReadings
            The station's readings. Those after the issue time are ignored.
        main_forecast : Forecast
            The forecast that the baselines are compared with.
        add_to_history : bool
            Whether to record the predictions for this hour and recompute the error sums.

        Returns
        -------
        BaselinePredictions
        """
        now = main_forecast.issued_at
        history_start, lookback_start, end = cleaned.raw.times.searchsorted(
            [now - FORECAST_HISTORY_S - DAY, now - BASELINE_LOOKBACK_S, now], side="right"
        )
        signals = derive_signals(cleaned[lookback_start:end])
        predictions = {
            method: model.predict_outputs(signals, np.array([now]))[0] for method, model in self._models.items()
        }
        if add_to_history:
            slot = now // HOUR % _SLOT_COUNT
            self._issue_times[slot] = now
            for key, prediction in ((_MAIN_FORECAST_KEY, to_baseline_layout(main_forecast)), *predictions.items()):
                self._history[key][slot] = prediction
        if add_to_history or self._error_sums is None:
            self._error_sums = self._verify_history(cleaned[history_start:end], now)
        return BaselinePredictions(now, int(signals.times[-1]), predictions, self._error_sums)

    def _verify_history(self, cleaned: CleanedReadings, now: int) -> dict[BaselineMethod, Floats]:
        """Return each method's error sums over the week up to `now`."""
        slots = np.flatnonzero((now - FORECAST_HISTORY_S < self._issue_times) & (self._issue_times <= now))
        observed = build_observed_outputs(derive_signals(cleaned), self._issue_times[slots])
        main = self._history[_MAIN_FORECAST_KEY][slots]
        return {method: _sum_paired_errors(self._history[method][slots], main, observed) for method in self._models}


def to_baseline_layout(forecast: Forecast) -> Floats:
    """Convert a main forecast to the layout of a baseline's prediction.

    Parameters
    ----------
    forecast : Forecast

    Returns
    -------
    ndarray, shape (OutputType, BASELINE_LEADS_MIN)
        The median temperature in °C, the probability of ice, and the median time to ice in minutes. NaN at lead 0.
    """
    prediction: Floats = create_missing_outputs(1)[0]
    prediction[OutputType.SURFACE_TEMP_C, 1:] = forecast.surface_temp_c[_MEDIAN_INDEX, FORECAST_LEAD_INDICES]
    prediction[OutputType.ICE_CHANCE, 1:] = forecast.probability[Event.ICE, FORECAST_LEAD_INDICES]
    median_onset_min = compute_onset_quantile_min(forecast.probability[Event.ICE], 0.5, ONSET_WINDOW_MIN)
    prediction[OutputType.MINUTES_TO_ICE, ONSET_LEAD_INDEX] = median_onset_min
    return prediction


def _sum_paired_errors(baseline: Floats, main: Floats, observed: Floats) -> Floats:
    """Return one value of `BaselinePredictions.error_sums`, over the cases that both forecasts cover."""
    is_lead_zero = np.array(BASELINE_LEADS_MIN) == 0
    is_paired = ~np.isnan(baseline - observed) & (~np.isnan(main) | is_lead_zero)
    error_sums = np.empty((3, *observed.shape[1:]), dtype=np.float32)
    for output in OutputType:
        sum_errors = sum_squared_errors if output is OutputType.ICE_CHANCE else sum_absolute_errors
        baseline_sum, main_sum = (
            sum_errors(forecast[:, output], observed[:, output], where=is_paired[:, output])
            for forecast in (baseline, main)
        )
        error_sums[:, output] = baseline_sum.case_count, baseline_sum.total, main_sum.total
    return error_sums
