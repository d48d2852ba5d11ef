"""The grid of lead times that a model predicts and a forecast holds."""

from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise

import numpy as np

from roadice.models.domain.arrays import Indices

# Every 15 minutes to 3 h, then hourly to 12 h. Stored forecasts and models that name no grid have this one.
LEADS_MIN = np.r_[15:181:15, 240:721:60]
TRAJECTORY_LEADS_H = np.r_[0, LEADS_MIN].astype(np.float32) / 60  # the issue time, then each of LEADS_MIN
LONG_LEAD_MIN = 180  # beyond this lead, a day of forecasts holds only a few independent cases
MAX_LEAD_MIN = 10 * 24 * 60
_BASE_LEADS_MIN: tuple[int, ...] = tuple(LEADS_MIN.tolist())


@dataclass(frozen=True)
class Horizon:
    """A grid of lead times in minutes: `LEADS_MIN`, optionally followed by longer leads.

    So a lead of up to 12 hours has the same index in every horizon. Look a lead up with `get_index`: index -1 is
    12 hours only in `DEFAULT_HORIZON`.
    """

    leads_min: tuple[int, ...]

    def __post_init__(self) -> None:
        if self.leads_min[: len(_BASE_LEADS_MIN)] != _BASE_LEADS_MIN:
            raise ValueError(f"leads_min={self.leads_min} must start with the 12-hour grid {_BASE_LEADS_MIN}")
        if self.end_min > MAX_LEAD_MIN or any(earlier >= later for earlier, later in pairwise(self.leads_min)):
            raise ValueError(f"leads_min={self.leads_min} must increase strictly, to at most {MAX_LEAD_MIN}")

    def __len__(self) -> int:
        return len(self.leads_min)

    @property
    def end_min(self) -> int:
        """The longest lead, in minutes."""
        return self.leads_min[-1]

    @cached_property
    def lead_array_min(self) -> Indices:
        """`leads_min` as a read-only array."""
        leads_min = np.array(self.leads_min)
        leads_min.flags.writeable = False
        return leads_min

    def get_index(self, lead_min: int) -> int:
        """Return the index of a lead on the lead axis of a forecast's arrays.

        Parameters
        ----------
        lead_min : int
            A lead time of the grid, in minutes.

        Returns
        -------
        int

        Raises
        ------
        ValueError
            If `lead_min` is not on the grid.
        """
        try:
            return self.leads_min.index(lead_min)
        except ValueError:
            raise ValueError(f"lead_min={lead_min} is not one of the horizon's leads {self.leads_min}") from None

    def get_indices(self, leads_min: Iterable[int]) -> Indices:
        """Return the index of each of several leads, as `get_index` does.

        Parameters
        ----------
        leads_min : iterable of int
            Lead times of the grid, in minutes.

        Returns
        -------
        ndarray of int, shape (len(leads_min),)
        """
        return np.array([self.get_index(lead_min) for lead_min in leads_min], dtype=np.intp)

    def count_leads(self, max_lead_min: float) -> int:
        """Count the leads up to a limit.

        Parameters
        ----------
        max_lead_min : float
            The inclusive limit, in minutes. It need not be on the grid.

        Returns
        -------
        int
        """
        return bisect_right(self.leads_min, max_lead_min)

    def extend_hourly(self, end_min: int) -> Horizon:
        """Return this grid with a further lead for each hour.

        Parameters
        ----------
        end_min : int
            The inclusive limit of the added leads, in minutes.

        Returns
        -------
        Horizon
        """
        return Horizon((*self.leads_min, *range(self.end_min + 60, end_min + 1, 60)))


DEFAULT_HORIZON = Horizon(_BASE_LEADS_MIN)
LONG_HORIZON = DEFAULT_HORIZON.extend_hourly(48 * 60)  # the longest that is forecast, with a weather run


@cache
def get_horizon(hour_count: int) -> Horizon:
    """Return the horizon that ends after a number of hours.

    Parameters
    ----------
    hour_count : int

    Returns
    -------
    Horizon
        At least `DEFAULT_HORIZON`.
    """
    return DEFAULT_HORIZON.extend_hourly(60 * hour_count)
