"""The additive counts behind a report's figures."""

import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields

from roadice.models.domain.arrays import MINUTE
from roadice.models.reporting.report import ReportFigures


@dataclass
class Tally:
    """The events of one road, depot and month."""

    hit_warnings_s: list[int] = field(default_factory=list)
    miss_count: int = 0
    late_count: int = 0
    ice_alert_count: int = 0
    blind_alert_count: int = 0
    slippery_night_count: int = 0
    salted_night_count: int = 0
    false_night_count: int = 0
    unverified_night_count: int = 0
    acknowledgement_delays_s: list[int] = field(default_factory=list)
    unacknowledged_count: int = 0
    run_tonnes: list[float | None] = field(default_factory=list)
    available_s: int = 0
    in_service_s: int = 0
    alerted_s: int = 0
    scored_s: int = 0  # the part of `in_service_s` since the service began


def compute_figures(name: str, tallies: Iterable[Tally]) -> ReportFigures:
    """Add tallies, and derive the rates and medians of their sum.

    Parameters
    ----------
    name : str
        The name of the group.
    tallies : iterable of Tally

    Returns
    -------
    ReportFigures
    """
    total, field_names = Tally(), [tally_field.name for tally_field in fields(Tally)]
    for tally in tallies:
        for field_name in field_names:
            vars(total)[field_name] += getattr(tally, field_name)
    hit_count = len(total.hit_warnings_s)
    known_tonnes = [tonnes for tonnes in total.run_tonnes if tonnes is not None]
    iceless_night_count = total.salted_night_count + total.false_night_count + total.unverified_night_count
    return ReportFigures(
        name=name,
        onset_count=hit_count + total.miss_count,
        hit_count=hit_count,
        miss_count=total.miss_count,
        late_count=total.late_count,
        hit_rate=compute_ratio(hit_count, hit_count + total.miss_count),
        median_warning_min=_compute_median_min(total.hit_warnings_s),
        time_under_alert=compute_ratio(total.alerted_s, total.scored_s),
        ice_alert_count=total.ice_alert_count,
        blind_alert_count=total.blind_alert_count,
        alert_night_count=total.slippery_night_count + iceless_night_count,
        slippery_night_count=total.slippery_night_count,
        salted_night_count=total.salted_night_count,
        false_night_count=total.false_night_count,
        unverified_night_count=total.unverified_night_count,
        acknowledgement_count=len(total.acknowledgement_delays_s),
        median_acknowledgement_min=_compute_median_min(total.acknowledgement_delays_s),
        unacknowledged_count=total.unacknowledged_count,
        run_count=len(total.run_tonnes),
        unweighed_run_count=len(total.run_tonnes) - len(known_tonnes),
        tonnes=round(sum(known_tonnes), 3) if known_tonnes or not total.run_tonnes else None,
        availability=compute_ratio(total.available_s, total.in_service_s),
    )


def compute_ratio(numerator: int, denominator: int) -> float | None:
    """Divide two counts.

    Parameters
    ----------
    numerator, denominator : int

    Returns
    -------
    float or None
        None if `denominator` is 0.
    """
    return numerator / denominator if denominator else None


def _compute_median_min(durations_s: Sequence[int]) -> float | None:
    return statistics.median(durations_s) / MINUTE if durations_s else None
