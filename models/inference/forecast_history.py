"""A ring buffer of a station's first forecast of each clock hour, for online correction and the scorecard."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from roadice.models.domain.arrays import HOUR
from roadice.models.domain.forecast import QUANTILES, Event, Forecast
from roadice.models.domain.horizon import DEFAULT_HORIZON
from roadice.models.inference.bias_correction import CORRECTION_WINDOW_H, PastForecasts, remove_correction

FORECAST_HISTORY_S = (CORRECTION_WINDOW_H + 1) * HOUR
_SLOT_COUNT = FORECAST_HISTORY_S // HOUR + 1
_EMPTY_SLOT_TIME = -FORECAST_HISTORY_S
_LEAD_COUNT = len(DEFAULT_HORIZON)  # longer leads are neither corrected nor scored
_MISSING_PROBABILITIES = (np.nan,) * len(Event)
# The fields of a Forecast that are verified later. A missing value is NaN.
_ROW_DTYPE = np.dtype(
    [
        ("issued_at", "i8"),
        ("surface_now_c", "f4"),
        ("surface_temp_c", "f4", (len(QUANTILES), _LEAD_COUNT)),
        ("probability", "f4", (len(Event), _LEAD_COUNT)),
        ("correction", "f4", (2, _LEAD_COUNT)),
        ("raw_probability", "f4", len(Event)),
        ("estimated", "?"),
    ],
    align=True,
)


class ForecastHistory:
    """The last `FORECAST_HISTORY_S` of one station's forecasts, one for each clock hour.

    Parameters
    ----------
    forecasts : iterable of Forecast
        The initial contents, oldest first.

    Attributes
    ----------
    rows : structured ndarray, shape (slot,)
        Indexed by the clock hour modulo the slot count. An empty slot has a negative ``issued_at``.
    """

    def __init__(self, forecasts: Iterable[Forecast] = ()) -> None:
        self.rows: NDArray[np.void] = np.zeros(_SLOT_COUNT, dtype=_ROW_DTYPE)
        self._issued_at = self.rows["issued_at"]
        self._issued_at[:] = _EMPTY_SLOT_TIME
        for forecast in forecasts:
            self.add_forecast(forecast)

    def add_forecast(self, forecast: Forecast) -> None:
        """Store a forecast if it is the first of its clock hour, or a reissue of that one.

        Parameters
        ----------
        forecast : Forecast
            Of any horizon. Its first 12 hours are stored.
        """
        hour = forecast.issued_at // HOUR
        stored_issue_time = int(self._issued_at[hour % _SLOT_COUNT])
        if stored_issue_time == forecast.issued_at or stored_issue_time // HOUR != hour:
            self.rows[hour % _SLOT_COUNT] = (
                forecast.issued_at,
                np.nan if forecast.surface_now_c is None else forecast.surface_now_c,
                forecast.surface_temp_c[:, :_LEAD_COUNT],
                forecast.probability[:, :_LEAD_COUNT],
                forecast.correction[:, :_LEAD_COUNT],
                forecast.raw_probability or _MISSING_PROBABILITIES,
                forecast.estimated,
            )

    def contains_forecast(self, forecast: Forecast) -> bool:
        """Return whether a forecast is the one that is stored for its clock hour.

        Parameters
        ----------
        forecast : Forecast
            Identified by its issue time.

        Returns
        -------
        bool
        """
        return bool(self._issued_at[forecast.issued_at // HOUR % _SLOT_COUNT] == forecast.issued_at)

    def to_past_forecasts(self) -> PastForecasts:
        """Return the stored forecasts as they were before online correction, in slot order."""
        rows, is_filled = self.rows, self._issued_at != _EMPTY_SLOT_TIME
        is_measured = ~(rows["estimated"] | np.isnan(rows["surface_now_c"]))
        trajectory_c = remove_correction(rows["surface_temp_c"][is_filled], rows["correction"][is_filled])
        return PastForecasts(
            self._issued_at[is_filled], trajectory_c, rows["raw_probability"][is_filled], is_measured[is_filled]
        )
