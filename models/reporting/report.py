"""A report's figures. The field names are public: they are the JSON keys and the protobuf fields."""

from dataclasses import dataclass

from roadice.models.domain.station import Station
from roadice.models.reporting.period import ReportPeriod


@dataclass(frozen=True, kw_only=True)
class ReportFigures:
    """The figures of the network, or of one road, depot or month. A figure that cannot be computed is None.

    docs/record.md defines each. Hits and misses add up to the onsets, and the four kinds of night to the alert nights.
    """

    name: str
    onset_count: int
    hit_count: int
    miss_count: int
    late_count: int  # the misses that were warned of, but too late
    hit_rate: float | None
    median_warning_min: float | None
    time_under_alert: float | None  # a permanent alert would make every onset a hit, so this qualifies `hit_rate`
    ice_alert_count: int
    blind_alert_count: int
    alert_night_count: int
    slippery_night_count: int
    salted_night_count: int
    false_night_count: int
    unverified_night_count: int
    acknowledgement_count: int
    median_acknowledgement_min: float | None
    unacknowledged_count: int
    run_count: int
    unweighed_run_count: int
    tonnes: float | None
    availability: float | None


@dataclass(frozen=True)
class ScoredOnset:
    """The start of a slippery road at a station."""

    timestamp: int
    warning_s: int | None  # for how long an ice alert had named the station; None if none did
    is_hit: bool


@dataclass(frozen=True, kw_only=True)
class StationFigures:
    """One station's figures. An availability is None where the station was not in service."""

    station: Station
    depot: str
    onsets: tuple[ScoredOnset, ...]
    availability: float | None
    monthly_availability: tuple[float | None, ...]

    @property
    def hit_count(self) -> int:
        """The number of its onsets that were warned of in time."""
        return sum(onset.is_hit for onset in self.onsets)


@dataclass(frozen=True, kw_only=True)
class Report:
    """The figures of one period. Each of `roads`, `depots` and `months` adds up to `total`."""

    period: ReportPeriod
    generated_at: int
    scored_from: int | None  # when the service began, if that was after the period's start; earlier onsets are omitted
    is_simulation: bool
    total: ReportFigures
    roads: tuple[ReportFigures, ...]
    depots: tuple[ReportFigures, ...]
    months: tuple[ReportFigures, ...]
    stations: tuple[StationFigures, ...]  # the least available first
