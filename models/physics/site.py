"""The positions and the physical parameters in which sites differ."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from roadice.models.domain.arrays import Doubles
from roadice.models.domain.station import Station, Structure


class SitePhysics(NamedTuple):
    """The defaults describe worn asphalt in open country. The fields' order is stored."""

    absorptivity: float = 0.95  # the absorbed fraction of the open sky's sunshine, so shade lowers it
    sky_view: float = 0.9  # the rest of the hemisphere radiates at the air's temperature
    inertia: float = 1.2  # a factor on the thermal admittance of the standard layers


DEFAULT_SITE_PHYSICS = SitePhysics()
MIN_SITE_PHYSICS, MAX_SITE_PHYSICS = SitePhysics(0.2, 0.3, 0.6), SitePhysics(1.3, 1.0, 2.2)


class SiteRows(NamedTuple):
    """Sites of one structure, one for each row of a batch."""

    latitude: Doubles  # [row, 1]
    longitude: Doubles  # [row, 1]
    structure: Structure


type Sites = Station | SiteRows  # a station stands for every row
type SitePhysicsRows = SitePhysics | Doubles  # for every row, or as [SitePhysics, row, 1]


def locate_stations(stations: Sequence[Station]) -> Sites:
    """Return the sites of a batch.

    Parameters
    ----------
    stations : sequence of Station
        One for each row, all of one structure; or a single one for every row.

    Returns
    -------
    Station or SiteRows
    """
    if len(stations) == 1:
        return stations[0]
    latitude, longitude = np.array([(station.latitude, station.longitude) for station in stations]).T[..., None]
    return SiteRows(latitude, longitude, stations[0].structure)


def check_site_physics(site: SitePhysics) -> None:
    """Raise ValueError if a parameter is outside its range.

    Parameters
    ----------
    site : SitePhysics
    """
    for name, value, minimum, maximum in zip(site._fields, site, MIN_SITE_PHYSICS, MAX_SITE_PHYSICS, strict=True):
        if not minimum <= value <= maximum:
            raise ValueError(f"the site parameter {name}={value} must be from {minimum} to {maximum}")


def limit_site_physics(values: Doubles) -> SitePhysics:
    """Create parameters that are rounded and within their ranges.

    Parameters
    ----------
    values : ndarray, shape (len(SitePhysics),)

    Returns
    -------
    SitePhysics
    """
    return SitePhysics(*np.clip(values.round(3), MIN_SITE_PHYSICS, MAX_SITE_PHYSICS).tolist())
