"""Verification scores, kept as sums so that those of several stations can be added."""

import json
from dataclasses import dataclass, field, fields
from functools import partial
from typing import NamedTuple

import numpy as np

from roadice.models.domain.arrays import MINUTE, Doubles, Floats, Mask, Timestamps
from roadice.models.domain.forecast import Event
from roadice.models.domain.horizon import LEADS_MIN
from roadice.models.features.labels import compute_event_labels, interpolate_surface_temp_c
from roadice.models.features.signals import Signals

SCORED_LEADS_MIN = (60, 120, 180, 360, 720)
SCORED_LEAD_INDICES = LEADS_MIN.searchsorted(SCORED_LEADS_MIN)
_SCORED_LEAD_ARRAY_MIN = np.array(SCORED_LEADS_MIN)

# The JSON key of each Scorecard field, in field order. These are part of the storage format.
_STORED_KEYS = (
    "cases",
    "error_sum_c",
    "persistence_error_sum_c",
    "inside_band",
    "event_cases",
    "observed",
    "expected",
    "squared_error_sum",
)


class ErrorSum(NamedTuple):
    """The number of verified cases and the sum of their errors."""

    case_count: Doubles
    total: Doubles

    @property
    def mean(self) -> Doubles:
        """The mean error; NaN where there is no case."""
        return _divide_or_nan(self.total, self.case_count)


def sum_absolute_errors(
    forecast: Floats | Doubles, observed: Floats | Doubles, *, where: Mask | None = None
) -> ErrorSum:
    """Sum absolute errors over the cases. Their mean is the mean absolute error (MAE).

    Parameters
    ----------
    forecast, observed : ndarray, shape (case, ...)
        Values in the same unit, NaN where unknown. They are broadcast against each other.
    where : ndarray of bool, shape (case, ...), optional
        The cases to include; an unknown value among them makes the total NaN. By default, those with both values.

    Returns
    -------
    ErrorSum
        Arrays of shape (...), with the total in the unit of the inputs.
    """
    return _sum_errors(np.abs(forecast - observed), where)


def sum_squared_errors(
    forecast: Floats | Doubles, observed: Floats | Doubles, *, where: Mask | None = None
) -> ErrorSum:
    """Sum squared errors over the cases. For probabilities, their mean is the Brier score.

    Parameters
    ----------
    forecast : ndarray, shape (case, ...)
        Probabilities from 0 to 1, NaN where unknown.
    observed : ndarray, shape (case, ...)
        1 where the event occurred, 0 where it did not, NaN where unknown.
    where : ndarray of bool, shape (case, ...), optional
        As in `sum_absolute_errors`.

    Returns
    -------
    ErrorSum
        Unitless arrays of shape (...).
    """
    return _sum_errors((forecast - observed) ** 2, where)


def compute_brier_skill(brier: Doubles, base_rate: Doubles) -> Doubles:
    """Compute the Brier skill score against a constant forecast of the base rate.

    Parameters
    ----------
    brier : ndarray
        The Brier score.
    base_rate : ndarray
        The fraction of cases in which the event occurred, in the same shape.

    Returns
    -------
    ndarray
        1 for a perfect forecast and 0 for no skill; NaN where the base rate is 0 or 1.
    """
    return 1 - _divide_or_nan(brier, base_rate * (1 - base_rate))


def _sum_errors(errors: Floats | Doubles, where: Mask | None) -> ErrorSum:
    included = ~np.isnan(errors) if where is None else where
    return ErrorSum(included.sum(axis=0, dtype=float), errors.sum(axis=0, dtype=float, where=included))


_create_lead_sums = partial(np.zeros, len(SCORED_LEADS_MIN))
_create_event_sums = partial(np.zeros, (len(Event), len(SCORED_LEADS_MIN)))


@dataclass(frozen=True, eq=False)
class Scorecard:
    """Sums over verified forecasts, and the scores that follow from them. A score without cases is NaN.

    Temperature arrays have shape (SCORED_LEADS_MIN,) and event arrays (Event, SCORED_LEADS_MIN). Events count only
    on a road that had been clear for three hours, where persistence forecasts a probability of 0.
    """

    case_count: Doubles = field(default_factory=_create_lead_sums)
    error_sum_c: Doubles = field(default_factory=_create_lead_sums)
    persistence_error_sum_c: Doubles = field(default_factory=_create_lead_sums)
    inside_interval_count: Doubles = field(default_factory=_create_lead_sums)
    event_case_count: Doubles = field(default_factory=_create_event_sums)
    observed_event_count: Doubles = field(default_factory=_create_event_sums)
    expected_event_count: Doubles = field(default_factory=_create_event_sums)
    squared_error_sum: Doubles = field(default_factory=_create_event_sums)

    def __add__(self, other: Scorecard) -> Scorecard:
        return Scorecard(*(getattr(self, column.name) + getattr(other, column.name) for column in fields(self)))

    @property
    def mae_c(self) -> Doubles:
        return _divide_or_nan(self.error_sum_c, self.case_count)

    @property
    def persistence_mae_c(self) -> Doubles:
        return _divide_or_nan(self.persistence_error_sum_c, self.case_count)

    @property
    def interval_coverage(self) -> Doubles:
        """The fraction of observations inside the 80% prediction interval."""
        return _divide_or_nan(self.inside_interval_count, self.case_count)

    @property
    def brier(self) -> Doubles:
        return _divide_or_nan(self.squared_error_sum, self.event_case_count)

    @property
    def persistence_brier(self) -> Doubles:
        """The Brier score of a probability of 0, which equals the base rate."""
        return _divide_or_nan(self.observed_event_count, self.event_case_count)

    @property
    def brier_skill(self) -> Doubles:
        return compute_brier_skill(self.brier, base_rate=self.persistence_brier)

    def to_json(self) -> str:
        """Serialise the sums, rounded to four decimal places."""
        sums = (getattr(self, column.name).round(4).tolist() for column in fields(self))
        return json.dumps(dict(zip(_STORED_KEYS, sums, strict=True)))

    @classmethod
    def from_json(cls, text: str | bytes) -> Scorecard:
        """Deserialise a scorecard.

        Parameters
        ----------
        text : str or bytes
            The result of `to_json`.

        Returns
        -------
        Scorecard
        """
        stored = json.loads(text)
        return cls(*(np.array(stored[key]) for key in _STORED_KEYS))


def compute_scorecard(
    surface_now_c: Floats, surface_temp_c: Floats, probability: Floats, observed_temp_c: Floats, onset_labels: Floats
) -> Scorecard:
    """Verify forecasts against observations. The lead axis is `SCORED_LEADS_MIN`, and unknown values are NaN.

    Parameters
    ----------
    surface_now_c : ndarray, shape (case,)
        The road temperature at the issue time, which is the persistence forecast. [°C]
    surface_temp_c : ndarray, shape (case, 3, lead)
        The 10th, 50th and 90th percentiles of the forecast. [°C]
    probability : ndarray, shape (case, Event, lead)
        The forecast probability that each event occurs by each lead.
    observed_temp_c, onset_labels : ndarray
        The results of `get_verification_targets`.

    Returns
    -------
    Scorecard
    """
    lower_c, median_c, upper_c = surface_temp_c.transpose(1, 0, 2)
    has_temperature, has_label = ~np.isnan(median_c + observed_temp_c), ~np.isnan(probability + onset_labels)
    errors = sum_absolute_errors(median_c, observed_temp_c, where=has_temperature)
    persistence_errors = sum_absolute_errors(surface_now_c[:, None], observed_temp_c, where=has_temperature)
    squared_errors = sum_squared_errors(probability, onset_labels, where=has_label)
    is_inside = (lower_c <= observed_temp_c) & (observed_temp_c <= upper_c)
    return Scorecard(
        case_count=errors.case_count,
        error_sum_c=errors.total,
        persistence_error_sum_c=persistence_errors.total,
        inside_interval_count=np.sum(is_inside, axis=0, dtype=float, where=has_temperature),
        event_case_count=squared_errors.case_count,
        observed_event_count=np.sum(onset_labels, axis=0, dtype=float, where=has_label),
        expected_event_count=np.sum(probability, axis=0, dtype=float, where=has_label),
        squared_error_sum=squared_errors.total,
    )


def get_verification_targets(
    signals: Signals,
    issue_times: Timestamps,
    *,
    ice_derived: bool = False,
    leads_min: Timestamps = _SCORED_LEAD_ARRAY_MIN,
) -> tuple[Floats, Floats]:
    """Return what a station observed at the scored leads after each issue time.

    Parameters
    ----------
    signals : Signals
        The station's signals.
    issue_times : ndarray of int, shape (case,)
        [s since the epoch]
    ice_derived : bool
        Whether to derive ice from temperature and moisture, for a network without state sensors.
    leads_min : ndarray of int, default `SCORED_LEADS_MIN`

    Returns
    -------
    observed_temp_c : ndarray, shape (case, lead)
        NaN if unknown. [°C]
    onset_labels : ndarray, shape (case, Event, lead)
        1 if the event began by that lead and 0 if not; NaN if unknown, or if the road had not been clear.
    """
    labels, onset_eligible = compute_event_labels(signals, issue_times, ice_derived=ice_derived, leads_min=leads_min)
    observed_temp_c = interpolate_surface_temp_c(signals, issue_times[:, None] + leads_min * MINUTE)
    return observed_temp_c, np.where(onset_eligible[..., None], labels, np.float32(np.nan))


def _divide_or_nan(numerator: Doubles, denominator: Doubles) -> Doubles:
    return numerator / np.where(denominator > 0, denominator, np.nan)
