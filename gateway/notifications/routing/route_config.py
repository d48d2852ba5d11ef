"""The routes of the notification file: which messages go to whom, and when."""

import re
import unicodedata
from collections.abc import Collection
from datetime import datetime
from typing import Annotated, Literal, NamedTuple, get_args

from pydantic import AfterValidator, BeforeValidator, Field

from roadice.gateway.notifications.routing.receiver_config import ConfigTable, normalise_keyword, wrap_in_list
from roadice.models.decisions.alert_rules import normalise_road_key

ALERT_TOPIC = "alert"
MINUTES_PER_DAY = 24 * 60
_Weekday = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
_WEEKDAYS = get_args(_Weekday)
_HOURS_PATTERN = re.compile(r"(\d\d?):([0-5]\d)\s*[-~\N{EN DASH}\N{EM DASH}]\s*(\d\d?):([0-5]\d)")


class DutyHours(NamedTuple):
    """A shift in local minutes after midnight. It ends on the next day unless `end_min` is after `start_min`."""

    start_min: int
    end_min: int


class MessageScope(NamedTuple):
    """What routes know of a message. Empty `roads` or `depots` mean all; an empty name means an unknown one."""

    topic: str
    roads: tuple[str, ...] = ()
    depots: tuple[str, ...] = ()
    level: str | None = None


def _parse_hours(value: object) -> DutyHours:
    if match := _HOURS_PATTERN.fullmatch(unicodedata.normalize("NFKC", str(value)).strip()):
        start_hour, start_minute, end_hour, end_minute = map(int, match.groups())
        hours = DutyHours(start_hour * 60 + start_minute, end_hour * 60 + end_minute)
        if hours.start_min < MINUTES_PER_DAY and hours.end_min <= MINUTES_PER_DAY:
            return hours
    raise ValueError('must be two times of day, such as "18:00-08:00"')


def normalise_receiver_name(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).split())


_AS_LIST, _AS_KEYWORD = BeforeValidator(wrap_in_list), BeforeValidator(normalise_keyword)
# An empty filter could mean all or none, so it is refused.
type _Filter[T] = Annotated[tuple[T, ...], Field(min_length=1), _AS_LIST] | None
_PlaceName = Annotated[str, Field(min_length=1, coerce_numbers_to_str=True), AfterValidator(normalise_road_key)]
ReceiverName = Annotated[str, AfterValidator(normalise_receiver_name)]
ReceiverNames = Annotated[tuple[ReceiverName, ...], _AS_LIST]


class EscalationStep(ConfigTable):
    after_min: int = Field(ge=1, le=MINUTES_PER_DAY)
    to: ReceiverNames = Field(min_length=1)


class RouteConfig(ConfigTable):
    """A filter that is absent matches everything. An empty `to` leaves the matching alerts to the console."""

    name: str = Field(min_length=1, max_length=80)
    topics: _Filter[Annotated[Literal["alert", "plan"], _AS_KEYWORD]] = None
    roads: _Filter[_PlaceName] = None
    depots: _Filter[_PlaceName] = None
    levels: _Filter[Annotated[Literal["red", "orange", "unknown"], _AS_KEYWORD]] = None
    days: _Filter[Annotated[_Weekday, _AS_KEYWORD]] = None  # on which a shift starts
    hours: Annotated[DutyHours, BeforeValidator(_parse_hours)] = DutyHours(0, MINUTES_PER_DAY)
    to: ReceiverNames
    escalate: Annotated[tuple[EscalationStep, ...], _AS_LIST] = Field((), max_length=10)

    def accepts_topic(self, topic: str) -> bool:
        """Return whether the route carries `topic`. With `levels` and no `topics`, it carries only alerts."""
        return topic in self.topics if self.topics else topic == ALERT_TOPIC or not self.levels

    def matches_scope(self, scope: MessageScope) -> bool:
        return (
            self.accepts_topic(scope.topic)
            and _has_common_name(self.roads, scope.roads)
            and _has_common_name(self.depots, scope.depots)
            and (not self.levels or scope.level is None or scope.level in self.levels)
        )

    def is_on_duty(self, local_time: datetime) -> bool:
        """Return whether a shift includes `local_time`. It includes its start, and excludes its end."""
        (start_min, end_min), minute = self.hours, local_time.hour * 60 + local_time.minute
        if start_min < end_min:
            is_within, days_since_start = start_min <= minute < end_min, 0
        else:
            is_within, days_since_start = not end_min <= minute < start_min, int(minute < start_min)
        return is_within and (not self.days or _WEEKDAYS[local_time.weekday() - days_since_start] in self.days)


def _has_common_name(accepted_names: Collection[str] | None, names: Collection[str]) -> bool:
    return not (accepted_names and names) or any(normalise_road_key(name) in accepted_names for name in names)
