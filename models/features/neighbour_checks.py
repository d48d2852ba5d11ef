"""Reject a station's current temperatures where its peers rule them out.

This runs at each forecast, in daylight too. It covers the hours until the audit opens an outage, and stations that
have no air sensor for the consistency check. Unless a comment gives a source, the constants are empirical.
"""

from dataclasses import replace

import numpy as np

from roadice.models.domain.arrays import Floats, Timestamps
from roadice.models.features.lag_features import LagFeatures
from roadice.models.features.neighbour_features import MEDIAN_COLUMNS, SPREAD_COLUMNS
from roadice.models.features.signals import Signal
from roadice.models.physics.site import Sites
from roadice.models.physics.solar import compute_recent_elevation_sine
from roadice.models.quality.consistency import MAX_DEFICIT_C, MAX_SOLAR_EXCESS_C

_MAX_WARM_DEPARTURE_C = 7.0  # as in the audit, for a road sensor whose own air sensor does not depart with it
_MAX_UNCORROBORATED_DEPARTURE_C = 10.0  # the smallest failing difference for a road surface in FHWA's Clarus checks
_SPREAD_FACTOR = 3.0  # the limits widen by this many median absolute deviations of the peers, as in mountains
_SURFACE_SIGNALS = np.array([Signal.SURFACE, Signal.SURFACE_OVER_AIR, Signal.FROZEN, Signal.ICE_BY_RULE])


def reject_spatial_outliers(
    station: Sites, lag_features: LagFeatures, context: Floats, timestamps: Timestamps
) -> LagFeatures:
    """Remove the current road or air temperatures that are far from the median of the station's peers.

    A valley or a summit shifts road and air together, so a road temperature is rejected only if its difference
    from the station's own air is an outlier too. The air is checked only where it substitutes for the road.

    Parameters
    ----------
    station
        Gives the sun's position.
    lag_features
        The station's lag features, one row for each timestamp.
    context
        Shape [time, CONTEXT_SIZE], from `Neighbourhood`.
    timestamps
        Shape [time], in seconds since 1970.

    Returns
    -------
    LagFeatures
        `lag_features` with NaN for the rejected current values and the signals derived from them.
    """
    surface_c, air_c = lag_features.current_values[:, Signal.SURFACE], lag_features.current_values[:, Signal.AIR]
    departures_c = np.array([air_c, surface_c, surface_c - air_c]) - context[:, MEDIAN_COLUMNS].T
    magnitudes_c = np.abs(departures_c)
    if not np.count_nonzero(magnitudes_c > _MAX_WARM_DEPARTURE_C):
        return lag_features
    margins_c = _SPREAD_FACTOR * context[:, SPREAD_COLUMNS].T
    air_excess_c, surface_excess_c, contrast_excess_c = np.sign(departures_c) * np.maximum(magnitudes_c - margins_c, 0)
    solar_c = MAX_SOLAR_EXCESS_C * compute_recent_elevation_sine(timestamps, station.latitude, station.longitude)
    warm_limit_c = (
        np.where(np.isnan(contrast_excess_c), _MAX_UNCORROBORATED_DEPARTURE_C, _MAX_WARM_DEPARTURE_C) + solar_c
    )
    # The comparisons of the contrast are negated so that a contrast of NaN excuses nothing.
    is_surface_rejected = (surface_excess_c > warm_limit_c) & ~(contrast_excess_c <= warm_limit_c)
    is_surface_rejected |= (surface_excess_c < -MAX_DEFICIT_C - solar_c) & ~(contrast_excess_c >= -MAX_DEFICIT_C)
    is_air_rejected = (is_surface_rejected | np.isnan(surface_c)) & (air_excess_c > _MAX_UNCORROBORATED_DEPARTURE_C)
    current_values = lag_features.current_values.copy()
    current_values[np.ix_(is_surface_rejected, _SURFACE_SIGNALS)] = np.nan
    current_values[is_air_rejected, Signal.AIR] = np.nan
    return replace(lag_features, current_values=current_values)
