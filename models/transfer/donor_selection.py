"""Initialising a new station's parameters from donor stations, and a new road network from another's model.

All coefficients are empirical.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from roadice.models.domain.arrays import Doubles
from roadice.models.domain.forecast import Basis
from roadice.models.domain.geo import compute_distances_km, get_coordinates
from roadice.models.domain.station import Station
from roadice.models.inference.learnt_forecaster import Donor, SiteParameters
from roadice.models.inference.model import Model
from roadice.models.physics.site import DEFAULT_SITE_PHYSICS, limit_site_physics

MAX_DONORS = 8
_MIN_DONOR_WEIGHT = 0.005
GLOBAL_MODEL_WEIGHT = 2  # the zero embedding counts as this many identical donors
NEW_STATION_INTERVAL_FACTOR = 1.08
IMPORTED_MODEL_INTERVAL_FACTOR = 1.3  # for a model from another road network, with no donor
# A donor's similarity is exp(-dissimilarity). It is halved at _DISTANCE_SCALE_KM, and falls by a factor of e for each
# _HEIGHT_SCALE_M of difference in height.
_DISTANCE_SCALE_KM = 60
_HEIGHT_SCALE_M = 200
_OTHER_STRUCTURE_DISSIMILARITY = 3


def initialise_site_parameters(
    model: Model, station: Station, stations: Sequence[Station], unhealthy_ids: Collection[str]
) -> SiteParameters:
    """Create the parameters of a station that has no readings, from the most similar donors.

    Parameters
    ----------
    model : Model
    station : Station
        The new station.
    stations : sequence of Station
        The possible donors. It may include `station`.
    unhealthy_ids : collection of str
        The stations that must not be donors.

    Returns
    -------
    SiteParameters
        With the basis TRANSFERRED.
    """
    donor_ids, similarities = rank_donor_candidates(model, station, stations, unhealthy_ids, MAX_DONORS)
    weights = similarities / (similarities.sum() + GLOBAL_MODEL_WEIGHT)
    return average_embeddings(model, donor_ids, weights, Basis.TRANSFERRED)


def rank_donor_candidates(
    model: Model, station: Station, stations: Sequence[Station], unhealthy_ids: Collection[str], max_count: int
) -> tuple[list[str], Doubles]:
    """Rank the healthy stations that have their own parameters by similarity in position, height and structure.

    Parameters
    ----------
    model : Model
    station : Station
        The station that needs donors. Without a position, it has no candidates.
    stations : sequence of Station
        The possible donors. Those without a position are left out.
    unhealthy_ids : collection of str
        The stations that must not be donors.
    max_count : int

    Returns
    -------
    station_ids : list of str
        At most `max_count`, the most similar first.
    similarities : ndarray, shape (len(station_ids),)
        From 0 to 1.
    """
    candidates = [
        other
        for other in sorted(stations, key=lambda other: other.id)
        if other.id != station.id
        and station.has_position
        and other.has_position
        and other.id not in unhealthy_ids
        and other.id in model.sites
        and model.sites[other.id].basis is Basis.OWN
    ]
    height_differences_m = [
        0 if other.height_m is None or station.height_m is None else abs(other.height_m - station.height_m)
        for other in candidates
    ]
    distances_km = compute_distances_km(station, *get_coordinates(candidates))
    dissimilarities = (
        np.log1p((distances_km / _DISTANCE_SCALE_KM) ** 2)
        + np.array(height_differences_m) / _HEIGHT_SCALE_M
        + _OTHER_STRUCTURE_DISSIMILARITY * np.array([other.structure is not station.structure for other in candidates])
    )
    ranking = np.argsort(dissimilarities, kind="stable")[:max_count]
    return [candidates[index].id for index in ranking], np.exp(-dissimilarities[ranking])


def average_embeddings(model: Model, donor_ids: Sequence[str], weights: Doubles, basis: Basis) -> SiteParameters:
    """Create site parameters as a weighted mean of the donors' temperature embeddings and physics.

    The event embeddings stay zero: how readily ice is reported is a property of each sensor, and does not transfer.

    Parameters
    ----------
    model : Model
    donor_ids : sequence of str
        Keys of `model.sites`. At most `MAX_DONORS` are used, those with the largest weights.
    weights : ndarray, shape (len(donor_ids),)
        Their sum is at most 1, and the remainder is the weight of the zero embedding.
    basis : Basis
        The basis of the result.

    Returns
    -------
    SiteParameters
    """
    ranking = np.argsort(-weights, kind="stable")[:MAX_DONORS]
    ranked_donors = (Donor(donor_ids[index], round(float(weights[index]), 3)) for index in ranking)
    donors = tuple(donor for donor in ranked_donors if donor.weight >= _MIN_DONOR_WEIGHT)
    global_model = model.global_model
    embedding = global_model.create_zero_embedding()
    temperature_rows = slice(global_model.temperature.member_count + global_model.virtual.member_count)
    for donor in donors:
        embedding[temperature_rows] += donor.weight * model.sites[donor.station_id].embedding[temperature_rows]
    lacks_local_data = model.card.is_imported and not donors
    interval_factor = IMPORTED_MODEL_INTERVAL_FACTOR if lacks_local_data else NEW_STATION_INTERVAL_FACTOR
    physics = np.array(DEFAULT_SITE_PHYSICS)
    physics += sum(donor.weight * (model.sites[donor.station_id].physics - physics) for donor in donors)
    return SiteParameters(basis, embedding, donors, interval_factor, physics=limit_site_physics(physics))


def strip_site_parameters(model: Model) -> Model:
    """Prepare a model for export to another road network.

    Parameters
    ----------
    model : Model

    Returns
    -------
    Model
        Without any station's id or parameters, and marked as imported.
    """
    return replace(model, sites={}, card=replace(model.card, is_imported=True))
