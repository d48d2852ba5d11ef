"""What a new station would start with, and the error to expect on its first day. All coefficients are empirical."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from roadice.models.domain.geo import compute_distances_km, get_coordinates
from roadice.models.domain.station import Station
from roadice.models.inference.learnt_forecaster import Donor
from roadice.models.inference.model import Model
from roadice.models.physics.site import DEFAULT_SITE_PHYSICS, SitePhysics
from roadice.models.scorecard import SCORED_LEADS_MIN, Scorecard
from roadice.models.transfer.donor_selection import (
    GLOBAL_MODEL_WEIGHT,
    MAX_DONORS,
    initialise_site_parameters,
    rank_donor_candidates,
)

# A donor beyond either limit has another climate, so its error says nothing about the station's.
MAX_DONOR_DISTANCE_KM, MAX_DONOR_HEIGHT_DIFFERENCE_M = 200, 600
_NETWORK_ERROR_WEIGHT = 8  # in identical donors; large, since a week's error mostly shows the local weather
_COMPARED_LEAD_INDEX, _MIN_CASE_COUNT = SCORED_LEADS_MIN.index(180), 48
_MAX_DISSIMILARITY_PENALTY = 0.5  # the relative increase of the error for a station that resembles no donor


@dataclass(frozen=True)
class OnboardingPreview:
    """The defaults describe a network with no model."""

    donors: tuple[Donor, ...] = ()
    physics: SitePhysics = DEFAULT_SITE_PHYSICS
    expected_error_c: dict[int, float] = field(default_factory=dict)  # the MAE by lead in minutes; empty if unknown


def compute_relative_errors(scorecards: Mapping[str, Scorecard]) -> dict[str, float]:
    """Compare each station's error at 3 hours in the last week with the network's mean.

    Parameters
    ----------
    scorecards : mapping of str to Scorecard
        By station id.

    Returns
    -------
    dict of str to float
        A positive ratio for each station that has enough verified forecasts.
    """
    maes_c = {
        station_id: mae_c
        for station_id, card in scorecards.items()
        if card.case_count[_COMPARED_LEAD_INDEX] >= _MIN_CASE_COUNT
        and (mae_c := float(card.mae_c[_COMPARED_LEAD_INDEX]))
    }
    total_c = sum(maes_c.values())
    return {station_id: mae_c * len(maes_c) / total_c for station_id, mae_c in maes_c.items()}


def preview_onboarding(
    model: Model,
    station: Station,
    stations: Sequence[Station],
    unhealthy_ids: Collection[str],
    relative_errors: Mapping[str, float],
) -> OnboardingPreview:
    """Choose a new station's donors, and estimate its error.

    The estimate is the model's holdout error, scaled by the relative error of the donors in reach, and increased as
    they are fewer, or differ more from the station in position, height and structure.

    Parameters
    ----------
    model, station, stations, unhealthy_ids
        As for `initialise_site_parameters`.
    relative_errors : mapping of str to float
        The result of `compute_relative_errors`. A station that it lacks counts as typical.

    Returns
    -------
    OnboardingPreview
        With an error for each scored lead that the model's card has, or with none if no donor is in reach.
    """
    site, scores = initialise_site_parameters(model, station, stations, unhealthy_ids), model.card.scores
    donor_ids, similarities = rank_donor_candidates(model, station, stations, unhealthy_ids, MAX_DONORS)
    stations_by_id = {other.id: other for other in stations}
    in_reach = {
        donor_id: similarity
        for donor_id, similarity in zip(donor_ids, similarities.tolist(), strict=True)
        if _is_in_reach(station, stations_by_id[donor_id])
    }
    if not in_reach:
        return OnboardingPreview(site.donors, site.physics)
    penalty = _MAX_DISSIMILARITY_PENALTY * GLOBAL_MODEL_WEIGHT / (sum(in_reach.values()) + GLOBAL_MODEL_WEIGHT)
    total_weight = sum(in_reach.values()) + _NETWORK_ERROR_WEIGHT
    donor_factor = math.prod(relative_errors.get(key, 1) ** (weight / total_weight) for key, weight in in_reach.items())
    factor = donor_factor * (1 + penalty)
    score_keys = {lead_min: f"mae_c_{lead_min // 60}h" for lead_min in SCORED_LEADS_MIN}
    errors_c = {lead_min: round(factor * scores[key], 2) for lead_min, key in score_keys.items() if key in scores}
    return OnboardingPreview(site.donors, site.physics, errors_c)


def _is_in_reach(station: Station, donor: Station) -> bool:
    [distance_km] = compute_distances_km(station, *get_coordinates([donor]))
    difference_m = 0 if station.height_m is None or donor.height_m is None else abs(station.height_m - donor.height_m)
    return bool(distance_km <= MAX_DONOR_DISTANCE_KM) and difference_m <= MAX_DONOR_HEIGHT_DIFFERENCE_M
