"""Assemble everything that a forecast needs, for a batch of issue times."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from roadice.models.domain.arrays import MINUTE, NAN, ZERO, Floats, Indices, Mask, Timestamps, create_scalar
from roadice.models.domain.forecast import STALE_AFTER_MIN
from roadice.models.features.derived import estimate_dampness
from roadice.models.features.feature_matrix import build_features
from roadice.models.features.labels import get_event_signals
from roadice.models.features.lag_features import WINDOW_1H, LagFeatures, compute_lag_features
from roadice.models.features.neighbour_checks import reject_spatial_outliers
from roadice.models.features.neighbour_features import MEDIAN_SURFACE_OVER_AIR_COLUMN
from roadice.models.features.neighbour_summary import SummaryField
from roadice.models.features.signals import ROAD_SENSOR_SIGNALS, Signal, Signals, select_road_sensor
from roadice.models.physics.site import Sites

_RECENT_FREEZING_RAIN_H = create_scalar(
    1
)  # empirical: glaze outlasts the rain, and showers are reported intermittently
_EVENT_SIGNALS = np.array([get_event_signals(ice_derived=False), get_event_signals(ice_derived=True)])


@dataclass(frozen=True, eq=False)
class ModelInput:
    """The input of a forecaster, with a row for each issue time. Values that are unknown or stale are NaN.

    Attributes
    ----------
    features
        Shape [time, FEATURE_NAMES].
    surface_c
        Shape [time]: the measured surface temperature in °C.
    estimated_surface_c
        Shape [time]: the air temperature plus the neighbours' difference of road and air, in °C.
    current_events
        Shape [time, by sensor and by rule, Event]: 1 if the event is in progress, else 0.
    dampness
        Shape [time], from `estimate_dampness`.
    snowfall
        Shape [time]: the fraction of the last hour with snow, here or at the close neighbours; 0 if unknown.
    current_values
        Shape [time, Signal]: the accepted current values.
    recent_freezing_rain
        Shape [time]: whether freezing rain was reported within the last hour.
    """

    features: Floats
    surface_c: Floats
    estimated_surface_c: Floats
    current_events: Floats
    dampness: Floats
    snowfall: Floats
    current_values: Floats
    recent_freezing_rain: Mask

    def __len__(self) -> int:
        return len(self.surface_c)

    def __getitem__(self, rows: slice | Indices | Mask) -> ModelInput:
        return ModelInput(*(getattr(self, name)[rows] for name in self.__match_args__))

    @cached_property
    def is_estimated(self) -> Mask:
        """The rows without a measured surface temperature."""
        return np.isnan(self.surface_c)

    @cached_property
    def reference_temp_c(self) -> Floats:
        """The temperature in °C that predicted changes are added to; NaN if it is neither measured nor estimated."""
        return np.where(self.is_estimated, self.estimated_surface_c, self.surface_c)


def build_model_input(
    station: Sites,
    lag_features: LagFeatures,
    context: Floats,
    timestamps: Timestamps,
    stale_after_min: int = STALE_AFTER_MIN,
) -> ModelInput:
    """Build the model input of one station, or of one for each row, without the temperatures that its peers rule out.

    Parameters
    ----------
    station
        Gives the position and the structure.
    lag_features
        The station's lag features, one row for each timestamp.
    context
        Shape [time, CONTEXT_SIZE], from `Neighbourhood`.
    timestamps
        Shape [time]: the issue times, in seconds since 1970.
    stale_after_min
        The maximum age of a current value, in minutes.

    Returns
    -------
    ModelInput
        One row for each of `timestamps`.
    """
    lag_features = reject_spatial_outliers(station, lag_features, context, timestamps)
    is_fresh = timestamps[:, None] - lag_features.last_value_times <= stale_after_min * MINUTE
    current = np.where(is_fresh, lag_features.current_values, NAN)
    # With too few peers for a median, one faulty sensor could decide the mean, so it may only lower the estimate.
    median_contrast_c = context[:, MEDIAN_SURFACE_OVER_AIR_COLUMN]
    mean_contrast_c = np.fmin(context[:, SummaryField.SURFACE_OVER_AIR], ZERO)
    contrast_c = np.where(np.isnan(median_contrast_c), mean_contrast_c, median_contrast_c)
    snowfall = np.fmax(lag_features.window_means[:, Signal.SNOWING, WINDOW_1H], context[:, SummaryField.SNOWING])
    had_freezing_rain = lag_features.hours_since[:, Signal.FREEZING_RAIN] <= _RECENT_FREEZING_RAIN_H
    return ModelInput(
        features=build_features(station, lag_features, context, timestamps),
        surface_c=current[:, Signal.SURFACE],
        estimated_surface_c=current[:, Signal.AIR] + contrast_c,
        current_events=current.take(_EVENT_SIGNALS, axis=1),
        dampness=estimate_dampness(lag_features),
        snowfall=np.fmax(snowfall, ZERO),
        current_values=current,
        recent_freezing_rain=had_freezing_rain & ~np.isnan(current[:, Signal.FREEZING_RAIN]),
    )


def find_concurrent_sensors(model_input: ModelInput) -> list[int]:
    """Find the road sensors of a station that has several.

    Parameters
    ----------
    model_input
        One station's input.

    Returns
    -------
    list of int
        The indices, from 0 to 3, of the road sensors with a current value in any row. Empty if there is only one.
    """
    is_reporting = (~np.isnan(model_input.current_values[:, ROAD_SENSOR_SIGNALS])).any(axis=0)
    indices: list[int] = is_reporting.nonzero()[0].tolist()
    return indices if len(indices) > 1 else []


def build_sensor_input(
    station: Sites, signals: Signals, sensor_index: int, context: Floats, timestamps: Timestamps, stale_after_min: int
) -> ModelInput:
    """Build the model input as it would be if the station had only one road temperature sensor.

    Parameters
    ----------
    signals
        The station's signals.
    sensor_index
        The road sensor, from 0 to 3.
    station, context, timestamps, stale_after_min
        As for `build_model_input`.

    Returns
    -------
    ModelInput
        One row for each of `timestamps`.
    """
    lag_features = compute_lag_features(select_road_sensor(signals, sensor_index), timestamps)
    return build_model_input(station, lag_features, context, timestamps, stale_after_min)
