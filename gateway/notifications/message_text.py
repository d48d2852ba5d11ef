"""The text of an alert in each language. The console loads the same catalogs, so each string exists once."""

import json
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from zoneinfo import ZoneInfo

from roadice.cluster.settings import Settings
from roadice.cluster.tables.alerting.details import AlertDetails
from roadice.models.decisions.alert_rules import (
    CLOSING_TRANSITIONS,
    Alert,
    AlertSeverity,
    AlertStretch,
    AlertTransition,
    AlertType,
)
from roadice.models.domain.arrays import HOUR, MINUTE
from roadice.models.domain.stretch import Direction, format_chainage

LANGUAGE_TAGS = {"en": "en", "zh": "zh-CN"}  # from catalog name to the language tag in CAP messages
LOCALE_DIRECTORY = Path(__file__).with_name("locales")
MESSAGE_CATALOGS: dict[str, dict[str, str]] = {
    language: json.loads((LOCALE_DIRECTORY / f"{language}.json").read_bytes()) for language in LANGUAGE_TAGS
}
MAX_LISTED_STATIONS = 6
MAX_LISTED_STRETCHES = 6
MAX_SUMMARY_STRETCHES = 2
TIME_ONLY_RANGE_S = 12 * HOUR  # a time that is further from the present is given with its date


def get_alert_zone(details: AlertDetails, settings: Settings) -> ZoneInfo:
    """Return the time zone of an alert's text. An entry of format 1 or 2 stores none."""
    return ZoneInfo(details.timezone or settings.network_timezone or "UTC")


def compute_salting_deadline(details: AlertDetails) -> int | None:
    """Return the latest start that gets the road salted before it is likely to be slippery, if salting is advised.

    If that had passed when the officer was called, this is the time of the call.
    """
    alert = details.alert
    if alert.is_suppressed:
        return None
    if details.earliest_deadline and alert.present_severity is AlertSeverity.OBSERVED:
        return details.earliest_deadline
    if alert.likely_at is None:
        return None
    return max(alert.likely_at - details.response_min * MINUTE, details.earliest_deadline)


def select_distinct_stretches(alert: Alert) -> list[AlertStretch]:
    """Return an alert's stretches, worst first, without the stations that only repeat a range which contains them."""
    ranges = [stretch for stretch in alert.stretches if stretch.station_id is None]

    def is_repetition(station: AlertStretch) -> bool:
        kilometre = station.start_km
        if station.station_id is None or kilometre is None or station.ice_seen_at is not None or not station.has_data:
            return False
        return any(
            (other.start_km or 0) <= kilometre <= (other.end_km or 0)
            and other.severity >= station.severity
            and other.treated_until == station.treated_until
            for other in ranges
        )

    return [stretch for stretch in alert.stretches if not is_repetition(stretch)]


@lru_cache(4096)
def format_kilometres(from_km: float | None, to_km: float | None, direction: Direction, language: str) -> str:
    """Format a range of kilometres, such as `K10+000–K35+000`. None is an open end."""
    catalog = MESSAGE_CATALOGS[language]
    start, end = (None if km is None else format_chainage(km) for km in (from_km, to_km))
    if start and end:
        text = start if start == end else f"{start}–{end}"
    else:
        text = catalog["range.from" if start else "range.to" if end else "range.whole"].format(km=start or end)
    return text if direction is Direction.BOTH else catalog[f"range.{direction.name.lower()}"].format(range=text)


class AlertMessageFormatter:
    """Formats one alert in one language. `transition` is None for the current state of an open alert."""

    def __init__(
        self, details: AlertDetails, transition: AlertTransition | None, now: int, language: str, zone: ZoneInfo
    ) -> None:
        self._details, self._alert, self._transition = details, details.alert, transition
        self._now, self._zone, self._language, self._catalog = now, zone, language, MESSAGE_CATALOGS[language]
        self._is_closed = transition in CLOSING_TRANSITIONS
        self._station_names = {station.id: station.name or station.id for station in details.stations}
        self._station_names |= details.treated_station_names
        self.stretches = select_distinct_stretches(details.alert)

    @property
    def event_name(self) -> str:
        return self._translate_key(f"kind.{self._alert.kind}")

    @property
    def headline(self) -> str:
        state = self._format_state()
        worst = self.stretches[0] if self.stretches and not self._is_closed else None
        if worst and worst.severity is AlertSeverity.OBSERVED and worst.ice_seen_at is not None:
            time = self._format_time(worst.ice_seen_at)
            state = self._translate_key("alert.observed_at", where=self.format_position(worst), time=time)
        return self._translate_key("alert.headline", road=self._details.road, state=state)

    @property
    def location(self) -> str:
        """The worst stretches with their states, on one line."""
        return self._format_location(MAX_LISTED_STRETCHES)

    @property
    def description(self) -> str:
        sentences = []
        if any(stretch.station_id not in self._alert.station_ids for stretch in self.stretches):
            sentences.append(self._translate_key("alert.where", where=self.location))
        if self._details.stations:
            sentences.append(self._format_station_list())
        if not self._is_closed:
            if rule := self._details.rule:
                sentences.append(self._translate_key("rule.why", name=self._translate_rule(rule)))
            elif cause := self._details.cause:
                sentences.append(self._translate_key(f"cause.{cause}.why"))
            sentences += self._list_notices()
        return " ".join([*sentences, self._translate_key("guidance")])

    @property
    def instruction(self) -> str:
        details, deadline = self._details, compute_salting_deadline(self._details)
        if self._is_closed:
            return self._translate_key(f"advice.{self._transition}")
        if details.suppressed_until is not None:
            return self._translate_key("advice.salted", time=self._format_time(details.suppressed_until))
        if self._alert.kind is AlertType.BLIND:
            return self._translate_key("advice.inspect")
        if deadline is None:
            return self._translate_key("advice.inspect" if details.rule else "advice.watch")
        if deadline <= self._now:
            return self._translate_key("advice.salt_now")
        return self._translate_key("advice.salt_by", time=self._format_time(deadline))

    @property
    def summary(self) -> str:
        """The whole message for a phone: the state, the worst stretches and what to do."""
        parts = [self._translate_key("alert.headline", road=self._details.road, state=self._format_state())]
        parts += filter(None, [self._format_location(MAX_SUMMARY_STRETCHES)])
        if self._transition is AlertTransition.ACKNOWLEDGED:
            parts.append(self._translate_key("alert.acknowledged_by", by=self._alert.acknowledged_by))
        else:
            parts.append(self.instruction)
        sentences = [self._translate_key("sentence", text=part) for part in parts]
        return self._translate_key("space").join(sentences if self._is_closed else sentences + self._list_notices())

    def format_position(self, stretch: AlertStretch) -> str:
        """Format a stretch's kilometres, after its name if it is a station or a structure."""
        parts = [self._station_names.get(stretch.station_id, stretch.station_id)] if stretch.station_id else []
        parts += [stretch.feature] if stretch.feature else []
        if stretch.start_km is not None:
            parts.append(format_kilometres(stretch.start_km, stretch.end_km, stretch.direction, self._language))
        return " ".join(parts)

    def format_condition(self, stretch: AlertStretch) -> str:
        """Format a stretch's present state, and when ice was last seen there."""
        parts = []
        if stretch.treated_until is not None:
            parts.append(self._translate_key("stretch.salted", time=self._format_time(stretch.treated_until)))
        elif not stretch.has_data:
            parts.append(self._translate_key("stretch.no_data"))
        elif stretch.severity in (AlertSeverity.EARLY, AlertSeverity.IMMINENT) and stretch.likely_at is not None:
            key = "stretch.likely_from" if stretch.likely_at > self._now else "stretch.likely_now"
            parts.append(self._translate_key(key, time=self._format_time(stretch.likely_at)))
        elif stretch.severity is not AlertSeverity.OBSERVED:
            parts.append(self._translate_key(f"stretch.{stretch.severity.name.lower()}"))
        if stretch.ice_seen_at is not None:
            is_present = stretch.has_data and stretch.severity is AlertSeverity.OBSERVED
            key = "stretch.observed" if is_present else "stretch.last_observed"
            parts.append(self._translate_key(key, time=self._format_time(stretch.ice_seen_at)))
        return self._translate_key("comma").join(parts)

    def _format_state(self) -> str:
        alert, rule, severity = self._alert, self._details.rule, self._alert.present_severity
        if self._is_closed:
            return self._translate_key(f"closed.{alert.kind}.{self._transition}")
        if severity is AlertSeverity.NONE:
            return self._translate_key("alert.eased")
        if rule and severity is not AlertSeverity.OBSERVED:
            return self._translate_key("rule.label", name=self._translate_rule(rule))
        if severity in (AlertSeverity.EARLY, AlertSeverity.IMMINENT) and (alert.likely_at or 0) > self._now:
            return self._translate_key("alert.likely_from", time=self._format_time(alert.likely_at or 0))
        return self._translate_key(f"stage.{severity.name.lower()}")

    def _list_notices(self) -> list[str]:
        notices = [f"alert.run_{self._alert.resume_reason}"] if self._alert.resume_reason else []
        return list(map(self._translate_key, notices + ["alert.fallback"] * self._details.is_fallback))

    def _format_location(self, max_count: int) -> str:
        items = [self._format_stretch(stretch) for stretch in self.stretches[:max_count]]
        return self._join_items(items, len(self.stretches), "semicolon")

    def _format_station_list(self) -> str:
        """List the stations worst first, each with its state. An alert of format 1 or 2 has only their names."""
        stations = [stretch for stretch in self._alert.stretches if stretch.station_id in self._alert.station_ids]
        items = list(map(self._format_stretch, stations[:MAX_LISTED_STATIONS]))
        items = items or list(self._station_names.values())[:MAX_LISTED_STATIONS]
        names = self._join_items(items, len(stations or self._station_names), "semicolon" if stations else "comma")
        return self._translate_key("alert.stations", names=names)

    def _format_stretch(self, stretch: AlertStretch) -> str:
        if self._is_closed or self._alert.kind is AlertType.BLIND:
            return self.format_position(stretch)
        return self._translate_key("stretch", where=self.format_position(stretch), state=self.format_condition(stretch))

    def _join_items(self, items: list[str], total_count: int, separator_key: str) -> str:
        omitted = [self._translate_key("more", count=total_count - len(items))] if total_count > len(items) else []
        return self._translate_key(separator_key).join(items + omitted)

    def _translate_key(self, key: str, **values: object) -> str:
        return self._catalog[key].format(**values)

    def _translate_rule(self, rule: str) -> str:
        """Return the translation of a built-in rule, or an agency's rule name unchanged."""
        return self._catalog.get(f"rule.name.{rule}", rule)

    def _format_time(self, timestamp: int) -> str:
        return _format_clock(timestamp, self._zone, has_date=abs(timestamp - self._now) > TIME_ONLY_RANGE_S)


@lru_cache(4096)
def _format_clock(timestamp: int, zone: ZoneInfo, *, has_date: bool) -> str:
    text = datetime.fromtimestamp(timestamp, zone).strftime("%m-%d %H:%M" if has_date else "%H:%M")
    return f"{text} UTC" if zone.key == "UTC" else text
