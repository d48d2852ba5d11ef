"""Merge sections into stretches that a crew can drive."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from roadice.models.domain.arrays import Doubles, Floats, Indices, Mask
from roadice.models.planning.table import OperatingLimits

# Neighbouring sections that differ by this much are worth separate stretches (empirical).
SPLIT_ONSET_HOURS = 3
SPLIT_DOSE_RATIO = 1.5
_TOLERANCE_KM = 1e-6


@dataclass(frozen=True, eq=False)
class SectionChains:
    """Sections in driving order. A chain is unbroken road with one depot, road name and direction."""

    length_km: Doubles
    starts_chain: Mask

    def find_group_starts(self, *keys: Mask | Indices) -> Indices:
        """Return the first section of each group of neighbours that share a chain and their keys.

        Parameters
        ----------
        *keys : ndarray, shape (section,)

        Returns
        -------
        ndarray
        """
        starts_group = self.starts_chain.copy()
        for key in keys:
            starts_group[1:] |= key[1:] != key[:-1]
        return np.flatnonzero(starts_group)

    def compute_edges_km(self) -> Doubles:
        """Return the distance to each section's start, and to the last one's end, with the chains laid end to end.

        Returns
        -------
        ndarray, shape (section + 1,)
        """
        return np.concatenate([[0], self.length_km.cumsum()])


def extend_treatment(chains: SectionChains, is_needed: Mask, is_eligible: Mask, limits: OperatingLimits) -> Mask:
    """Close short gaps between the sections that need treatment, and lengthen short stretches.

    Parameters
    ----------
    chains : SectionChains
    is_needed : ndarray, shape (section,)
    is_eligible : ndarray, shape (section,)
        The sections that may be treated, including all of `is_needed`. The others end a stretch.
    limits : OperatingLimits

    Returns
    -------
    ndarray, shape (section,)
        The sections to treat.
    """
    starts_chain = np.zeros_like(is_needed)
    starts_chain[chains.find_group_starts(is_eligible)] = True
    chains = SectionChains(chains.length_km, starts_chain)
    is_treated = _close_gaps(chains, is_needed, limits.max_gap_km)
    return _close_gaps(chains, _lengthen_stretches(chains, is_treated, limits.min_stretch_km), limits.max_gap_km)


def _close_gaps(chains: SectionChains, is_treated: Mask, max_gap_km: float) -> Mask:
    starts = chains.find_group_starts(is_treated)
    is_at_chain_end = chains.starts_chain[starts] | np.append(chains.starts_chain[starts[1:]], True)
    is_short = np.add.reduceat(chains.length_km, starts) <= max_gap_km + _TOLERANCE_KM
    return is_treated | np.repeat(is_short & ~is_at_chain_end, np.diff(starts, append=len(is_treated)))


def _lengthen_stretches(chains: SectionChains, is_treated: Mask, min_length_km: float) -> Mask:
    edges_km, bounds = chains.compute_edges_km(), np.append(chains.find_group_starts(is_treated), len(is_treated))
    is_short = is_treated[bounds[:-1]] & (np.diff(edges_km[bounds]) < min_length_km - _TOLERANCE_KM)
    starts, ends = bounds[:-1][is_short], bounds[1:][is_short]
    chain_bounds = np.append(np.flatnonzero(chains.starts_chain), len(is_treated))
    chain = np.searchsorted(chain_bounds, starts, side="right") - 1
    chain_start_km, chain_end_km = edges_km[chain_bounds[chain]], edges_km[chain_bounds[chain + 1]]
    from_km = np.minimum((edges_km[starts] + edges_km[ends] - min_length_km) / 2, chain_end_km - min_length_km)
    from_km = np.maximum(from_km, chain_start_km)
    to_km = np.minimum(from_km + min_length_km, chain_end_km)
    depth_steps = np.zeros(len(edges_km), dtype=np.intp)
    np.add.at(depth_steps, np.searchsorted(edges_km, from_km + _TOLERANCE_KM) - 1, 1)
    np.add.at(depth_steps, np.searchsorted(edges_km, to_km - _TOLERANCE_KM), -1)
    return is_treated | (depth_steps.cumsum()[:-1] > 0)


def split_stretch(edges_km: Doubles, due_hour: Indices, dose_g_m2: Floats, limits: OperatingLimits) -> list[int]:
    """Cut unbroken treated road where its time or its dose changes, and into lengths that one crew can drive.

    Parameters
    ----------
    edges_km : ndarray, shape (section + 1,)
    due_hour : ndarray, shape (section,)
        The hour of each section's first pass, or -1 for one that is only treated on the way.
    dose_g_m2 : ndarray, shape (section,)
        The mass that this pass spreads.
    limits : OperatingLimits

    Returns
    -------
    list of int
        The first section of each part. Each part has a section with a `due_hour`.
    """
    edges: list[float] = edges_km.tolist()
    needed = np.flatnonzero(due_hour >= 0)
    hours, doses = due_hour[needed].tolist(), dose_g_m2[needed].tolist()
    starts, part_hour, part_dose = [0], hours[0], doses[0]
    for index, hour, dose in zip(needed.tolist(), hours, doses, strict=True):
        is_other_dose = max(dose, part_dose) > SPLIT_DOSE_RATIO * min(dose, part_dose)
        shorter_part_km = min(edges[index] - edges[starts[-1]], edges[-1] - edges[index])
        is_different = is_other_dose or abs(hour - part_hour) >= SPLIT_ONSET_HOURS
        if is_different and shorter_part_km >= limits.min_split_km - _TOLERANCE_KM:
            starts.append(index)
            part_hour, part_dose = hour, dose
        else:
            part_hour, part_dose = min(hour, part_hour), max(dose, part_dose)
    cuts = set(starts)
    for start, end in pairwise([*starts, len(due_hour)]):
        part_count = math.ceil((edges[end] - edges[start] - _TOLERANCE_KM) / limits.max_stretch_km)
        if part_count > 1:
            cuts_km = np.linspace(edges[start], edges[end], part_count + 1)[1:-1]
            candidates = needed[(needed >= start) & (needed < end)][1:]
            positions = np.searchsorted(edges_km[candidates], cuts_km - _TOLERANCE_KM)
            cuts.update(candidates[positions[positions < len(candidates)]].tolist())
    return sorted(cuts)
