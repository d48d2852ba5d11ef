"""The observed value of each baseline output, by the rules that verify the main forecast."""

from collections.abc import Iterable

import numpy as np

from roadice.models.baselines.features import read_inputs
from roadice.models.baselines.fitted_model import BASELINE_LEADS_MIN, OutputType, create_missing_outputs
from roadice.models.domain.arrays import MINUTE, Floats, Timestamps
from roadice.models.domain.forecast import ONSET_WINDOW_MIN, Event
from roadice.models.domain.horizon import DEFAULT_HORIZON
from roadice.models.domain.station import Treatment
from roadice.models.features.labels import compute_event_labels, compute_time_to_event_min, interpolate_surface_temp_c
from roadice.models.features.signals import Signal, Signals

# The indices of the baselines' non-zero leads in a Forecast's arrays. They are the same in every horizon.
FORECAST_LEAD_INDICES = DEFAULT_HORIZON.get_indices(BASELINE_LEADS_MIN[1:])
ONSET_LEAD_INDEX = BASELINE_LEADS_MIN.index(ONSET_WINDOW_MIN)


def build_observed_outputs(signals: Signals, timestamps: Timestamps, treatments: Iterable[Treatment] = ()) -> Floats:
    """Build the observations that correspond to `BaselineModel.predict_outputs`.

    Parameters
    ----------
    signals : Signals
        The station's signals, including those after `timestamps`.
    timestamps : ndarray, shape (sample,)
        Issue times, in seconds since 1970.
    treatments : iterable of Treatment, optional
        The periods in which the road was salted.

    Returns
    -------
    ndarray, shape (sample, OutputType, BASELINE_LEADS_MIN)
        °C, 0 or 1 for ice, and minutes. NaN where unobserved, and for an onset unless the road had been free of ice.
    """
    observed = create_missing_outputs(len(timestamps))
    valid_times = timestamps[:, None] + MINUTE * np.array(BASELINE_LEADS_MIN)
    observed[:, OutputType.SURFACE_TEMP_C] = interpolate_surface_temp_c(signals, valid_times)

    event_labels, onset_eligible = compute_event_labels(signals, timestamps, treatments)
    onset_labels = np.where(onset_eligible[:, [Event.ICE]], event_labels[:, Event.ICE, FORECAST_LEAD_INDICES], np.nan)
    observed[:, OutputType.ICE_CHANCE] = np.c_[read_inputs(signals, ["ice"], timestamps), onset_labels]

    has_onset = observed[:, OutputType.ICE_CHANCE, ONSET_LEAD_INDEX] == 1
    minutes_to_ice = compute_time_to_event_min(signals, Signal.ICE, timestamps)
    observed[:, OutputType.MINUTES_TO_ICE, ONSET_LEAD_INDEX] = np.where(has_onset, minutes_to_ice, np.nan)
    return observed
