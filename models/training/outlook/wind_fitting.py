"""Fit how the regional wind changes a sunlit road's temperature when no weather run gives the cloud.

The sign depends on the climate: wind comes with cloud in one region, and with clear skies behind a front in another.
"""

import numpy as np

from roadice.models.domain.arrays import Doubles, Floats
from roadice.models.outlook.outlook_model import MAX_WIND_SUN_GAIN
from roadice.models.outlook.physical_forecast import PhysicalForecast, Series

# Both are empirical.
_MAX_ERROR_C = 6
_PRIOR_SQUARES = 1000 * (0.4 * 200) ** 2  # toward a gain of 0: 1,000 hours of a typical wind excess under an autumn sun


def measure_wind_evidence(physical: PhysicalForecast, wind_excess: Floats, observed_c: Floats) -> Doubles:
    """Build one station's normal equations.

    Parameters
    ----------
    physical : PhysicalForecast
        Of its cases, without weather.
    wind_excess : ndarray, shape (case, 1)
    observed_c : ndarray, shape (case, hour)
        At least as many hours as `physical` has; NaN where unknown.

    Returns
    -------
    ndarray, shape (3, 4)
        The regressors' products with each other and with the error. They are the wind excess times the sunshine, and
        then each of those alone, so that neither a mild night wind nor a bias in the sunshine is taken for the product.
    """
    sunshine = physical.hourly[Series.SUNSHINE_W_M2].astype(np.float64)
    error_c = observed_c[:, : sunshine.shape[1]] - physical.hourly[Series.SURFACE_TEMP_C]
    columns = [wind_excess * sunshine, wind_excess + 0 * sunshine, sunshine, error_c.clip(-_MAX_ERROR_C, _MAX_ERROR_C)]
    known_columns = np.array(columns)[:, ~np.isnan(error_c)]
    return known_columns[:-1] @ known_columns.T


def solve_wind_sun_gain(evidence: Doubles) -> float:
    """Solve for `OutlookModel.wind_sun_gain`.

    Parameters
    ----------
    evidence : ndarray, shape (3, 4)
        The sum of all stations' `measure_wind_evidence`.

    Returns
    -------
    float
    """
    gain = np.linalg.solve(evidence[:, :-1] + np.diag([_PRIOR_SQUARES, 1, 1]), evidence[:, -1])[0]
    return round(float(gain.clip(-MAX_WIND_SUN_GAIN, MAX_WIND_SUN_GAIN)), 6)
