"""One station's cases for the outlook: what the heat balance starts from, and what followed in the next 48 hours."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from roadice.models.domain.arrays import HOUR, Floats, Mask, Timestamps
from roadice.models.domain.forecast import Event
from roadice.models.domain.station import Treatment
from roadice.models.features.derived import get_wind_excess
from roadice.models.features.labels import get_event_signals, interpolate_surface_temp_c
from roadice.models.features.signals import Signals
from roadice.models.outlook.conditions import sample_conditions
from roadice.models.outlook.hazard_features import RoadEvidence, gather_evidence
from roadice.models.outlook.weather_axis import LONG_HOUR_COUNT
from roadice.models.physics.timeline import RecentConditions
from roadice.models.training.dataset import Dataset

_HOUR_EDGES_S = HOUR * np.arange(LONG_HOUR_COUNT + 1)


@dataclass(frozen=True, eq=False)
class OutlookCases:
    """Cases with a measured road temperature. Unknown labels are NaN."""

    timestamps: Timestamps
    conditions: RecentConditions
    evidence: RoadEvidence
    wind_excess: Floats  # [case, 1]
    observed_temp_c: Floats  # [case, hour]
    labels: Floats  # [HazardTarget, case, hour]


def build_outlook_cases(
    signals: Signals, cases: Dataset, treatments: Sequence[Treatment], *, ice_derived: bool
) -> OutlookCases:
    """Sample and label one station's cases.

    Parameters
    ----------
    signals : Signals
    cases : Dataset
        Of that station.
    treatments : sequence of Treatment
        Salted hours have no label, since the hazards are those of a road for which no run is logged.
    ice_derived : bool
        Whether ice is labelled by rule.

    Returns
    -------
    OutlookCases
    """
    timestamps = cases.timestamps
    edges = timestamps[:, None] + _HOUR_EDGES_S
    event_values = signals.values[get_event_signals(ice_derived)[Event.ICE :]]
    edge_indices = signals.times.searchsorted(edges, side="right") - 1
    known_counts, event_counts = (
        np.diff(is_counted.cumsum(axis=1)[:, edge_indices])
        for is_counted in (~np.isnan(event_values), event_values == 1)
    )
    presence = np.where((known_counts > 0) & ~_find_treated_hours(edges, treatments), event_counts > 0, np.nan)
    occurred = np.maximum.accumulate(presence, axis=2)  # NaN from the first unobserved hour on
    is_at_risk = np.insert(occurred[..., :-1] == 0, 0, True, axis=2) & cases.onset_eligible.T[Event.ICE :, :, None]
    return OutlookCases(
        timestamps,
        sample_conditions(signals, cases.inputs, timestamps),
        gather_evidence(signals, cases.inputs, timestamps),
        get_wind_excess(cases.inputs.features),
        interpolate_surface_temp_c(signals, edges[:, 1:]),
        np.concatenate([np.where(is_at_risk, presence, np.nan), presence]).astype(np.float32),
    )


def _find_treated_hours(edges: Timestamps, treatments: Sequence[Treatment]) -> Mask:
    is_treated = np.zeros((len(edges), LONG_HOUR_COUNT), dtype=bool)
    for treatment in treatments:
        is_treated |= (edges[:, :-1] < treatment.end) & (edges[:, 1:] > treatment.start)
    return is_treated
