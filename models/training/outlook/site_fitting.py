"""Fit each site's physical parameters, by one Gauss-Newton step from the defaults. The constants are empirical."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from roadice.models.domain.arrays import Doubles, Floats, Indices
from roadice.models.domain.station import Station
from roadice.models.physics.site import DEFAULT_SITE_PHYSICS, SitePhysics, limit_site_physics

_PRIOR_DEVIATIONS = np.array([0.15, 0.1, 0.25])  # of each SitePhysics field from its donors'
_FITTED_HOURS = 24
_HOURS_PER_OBSERVATION = 8  # consecutive errors are correlated
_DEFAULT_WEIGHT = 2  # the defaults count as this many donors
_UNIT_PRIOR = np.eye(len(_PRIOR_DEVIATIONS))


class SiteEvidence(NamedTuple):
    """The normal equations of one site, in prior deviations from the defaults."""

    precision: Doubles  # [parameter, parameter]
    gradient: Doubles  # [parameter]


NO_SITE_EVIDENCE = SiteEvidence(0 * _UNIT_PRIOR, 0 * _PRIOR_DEVIATIONS)


def measure_site_evidence(
    forecast_temp_c: Callable[[SitePhysics], Floats], default_temp_c: Floats, half_width_c: Floats, observed_c: Floats
) -> SiteEvidence:
    """Linearise a site's errors in its parameters.

    Parameters
    ----------
    forecast_temp_c : callable
        Runs the heat balance of the site's cases with other parameters.
    default_temp_c, half_width_c, observed_c : ndarray, shape (case, hour)
        Its result with the default parameters, and the observations; NaN where a case does not count.

    Returns
    -------
    SiteEvidence
        With Huber's weights, so that a few badly forecast days do not decide it.
    """
    trials = (SitePhysics(*values) for values in (DEFAULT_SITE_PHYSICS - np.diag(_PRIOR_DEVIATIONS)).tolist())
    changes_c = np.array([default_temp_c - forecast_temp_c(trial) for trial in trials])
    errors = ((observed_c - default_temp_c) / half_width_c)[:, :_FITTED_HOURS]
    is_known = ~np.isnan(errors)
    jacobian, errors = (changes_c / half_width_c)[..., :_FITTED_HOURS][:, is_known], errors[is_known]
    weighted = jacobian / np.maximum(abs(errors), 0.5) / _HOURS_PER_OBSERVATION
    return SiteEvidence(weighted @ jacobian.T, weighted @ errors)


def solve_site_physics(
    stations: Sequence[Station], evidence: Sequence[SiteEvidence], peers: Sequence[Indices], archived_fraction: float
) -> list[SitePhysics]:
    """Solve for each site's parameters, shrunk toward those of its peers with the same structure.

    Parameters
    ----------
    stations : sequence of Station
    evidence : sequence of SiteEvidence
    peers : sequence of ndarray of int
        Each station's peers, as indices into `stations`.
    archived_fraction : float
        Of the cases that had a real weather run. In the others the cloud was unknown, so what all sites have in
        common there describes the sky and is discarded.

    Returns
    -------
    list of SitePhysics
    """
    precisions, gradients = (np.array(part) for part in zip(*evidence, strict=True))
    common = np.linalg.solve(precisions.sum(axis=0) + _UNIT_PRIOR, gradients.sum(axis=0))
    gradients = gradients - precisions @ common
    alone = np.linalg.solve(precisions + _UNIT_PRIOR, gradients[..., None])[..., 0]
    priors = np.zeros_like(alone)
    for index, station in enumerate(stations):
        donors = [peer for peer in peers[index] if peer != index and stations[peer].structure is station.structure]
        priors[index] = alone[donors].sum(axis=0) / (len(donors) + _DEFAULT_WEIGHT)
    steps = (
        np.linalg.solve(precisions + _UNIT_PRIOR, (gradients + priors)[..., None])[..., 0] + archived_fraction * common
    )
    return [limit_site_physics(DEFAULT_SITE_PHYSICS + _PRIOR_DEVIATIONS * step) for step in steps]
