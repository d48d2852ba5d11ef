"""How a plan divides the sections among depots, stretches and runs."""

import numpy as np

from roadice.models.domain.arrays import Indices
from roadice.models.domain.stretch import Stretch
from roadice.models.planning.merging import SectionChains
from roadice.models.roads.section_table import SectionTable

NO_DEPOT = "-"  # the name under which the roads that no depot serves are planned
_MAX_CHAIN_GAP_KM = 0.001


def find_chains(sections: SectionTable) -> SectionChains:
    """Find the unbroken roads of each depot.

    Parameters
    ----------
    sections : SectionTable

    Returns
    -------
    SectionChains
    """
    starts_chain = np.ones(len(sections), dtype=bool)
    starts_chain[1:] = np.abs(sections.start_km[1:] - sections.end_km[:-1]) > _MAX_CHAIN_GAP_KM
    for key in (sections.road_index, sections.depot_index, sections.direction_index):
        starts_chain[1:] |= key[1:] != key[:-1]
    return SectionChains(sections.end_km - sections.start_km, starts_chain)


def find_covered_rows(sections: SectionTable, stretch: Stretch) -> Indices:
    """Find the sections whose midpoint is on a stretch, and that share a direction with it.

    Parameters
    ----------
    sections : SectionTable
    stretch : Stretch

    Returns
    -------
    ndarray
        In ascending order.
    """
    rows = sections.select_rows(stretch)
    middle_km = (sections.start_km[rows] + sections.end_km[rows]) / 2
    return rows[(middle_km >= stretch.start_km) & (middle_km < stretch.end_km)]


def group_rows_by_depot(sections: SectionTable) -> dict[str, Indices]:
    """Find each depot's sections.

    Parameters
    ----------
    sections : SectionTable

    Returns
    -------
    dict
        By the depot's name or NO_DEPOT, the rows in ascending order.
    """
    names, indices = np.unique([name or NO_DEPOT for name in sections.depots], return_inverse=True)
    keys = indices[sections.depot_index]
    groups = np.split(np.argsort(keys, kind="stable"), np.bincount(keys, minlength=len(names)).cumsum()[:-1])
    return dict(zip(names.tolist(), groups, strict=True))
