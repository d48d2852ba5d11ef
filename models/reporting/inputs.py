"""The stations, alerts and runs that a report counts. Times are epoch seconds, and a depot is empty if unknown."""

from dataclasses import dataclass

from roadice.models.decisions.alert_rules import AlertTransition, AlertType
from roadice.models.domain.station import Station
from roadice.models.reporting.observations import StationObservations


@dataclass(frozen=True)
class ObservedStation:
    """A station with its last details in the period, and what it observed."""

    station: Station
    depot: str
    observations: StationObservations


@dataclass(frozen=True)
class AlertStep:
    """A journal entry about an alert."""

    timestamp: int
    transition: AlertTransition
    alert_id: str
    alert_type: AlertType
    road: str
    depot: str
    station_ids: tuple[str, ...]
    notified_at: int  # when the alert last required an acknowledgement


@dataclass(frozen=True)
class ReportedRun:
    """A salting run that has not been withdrawn."""

    start: int
    end: int  # of the time in which a clear road may be due to its salt
    road: str
    depot: str
    station_ids: tuple[str, ...]
    tonnes: float | None
