"""The text that a person receives: an alert, another notification, a digest or a test."""

import json
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from itertools import groupby
from pathlib import Path
from zoneinfo import ZoneInfo

import msgspec

from roadice.cluster.tables.journal import generate_entry_id
from roadice.cluster.tables.outbox import Delivery, MessageCategory, MessageContent, MessageText
from roadice.gateway.notifications.channels.interface import OutgoingMessage
from roadice.gateway.notifications.message_text import LANGUAGE_TAGS
from roadice.gateway.notifications.notification import Notification
from roadice.gateway.notifications.payloads import AlertPayload, WebhookPayload, to_datetime
from roadice.models.decisions.alert_rules import AlertTransition

ESCALATION_TYPE = "alert.unacknowledged"
_CATALOGS: dict[str, dict[str, str]] = {
    language: json.loads((Path(__file__).with_name("locales") / f"{language}.json").read_bytes())
    for language in LANGUAGE_TAGS
}
_CATEGORY_RANKS = {category: rank for rank, category in enumerate(MessageCategory)}
_LEVEL_CATEGORIES = (MessageCategory.RED, MessageCategory.ORANGE)


def compose_alert_content(payload: WebhookPayload, *, is_urgent: bool, waited_min: int = 0) -> MessageContent:
    """Return the text of an alert's message. `waited_min` is set for an escalation."""
    alert, texts = payload.data, {}
    category = _categorise_alert(payload.type, alert)
    level_category = MessageCategory(alert.level.lower())
    for language, text in alert.text.items():
        labels = [_translate_key(language, "waiting", minutes=waited_min)] if waited_min else []
        if alert.status in ("open", "acknowledged") and level_category in _LEVEL_CATEGORIES:
            labels.append(_translate_key(language, f"category.{level_category}"))
        lines = (alert.summary[language], text.headline, alert.location[language], text.instruction)
        texts[language] = _add_labels(MessageText(*map(_clean_line, lines)), labels, language)
    return MessageContent(payload.type, int(payload.timestamp.timestamp()), texts, "", category, is_urgent)


def compose_notification_content(notification: Notification, now: int) -> MessageContent:
    texts = {}
    for language in LANGUAGE_TAGS:
        lines = [_clean_line(line) for line in notification.text[language].split("\n")]
        location = lines[1] if len(lines) > 1 else ""
        texts[language] = MessageText("\n".join(lines), lines[0], location, _translate_key(language, "see_console"))
    return MessageContent(notification.type, now, texts, notification.link_path)


def encode_webhook_body(message_type: str, now: int, data: object, *, is_simulation: bool) -> str:
    """Return a webhook body with the keys that an alert's has."""
    body = {"type": message_type, "timestamp": to_datetime(now), "exercise": is_simulation, "data": data}
    return msgspec.json.encode(body).decode()


class MessageComposer:
    """Turns queued deliveries into the message that one attempt sends."""

    def __init__(self, language: str, console_url: str, zone: ZoneInfo, *, is_simulation: bool) -> None:
        self._language, self._zone, self._is_simulation = language, zone, is_simulation
        self._console_url = console_url.rstrip("/")

    def compose_message(self, deliveries: Sequence[Delivery]) -> OutgoingMessage:
        """Return one delivery's message, or a digest of the latest message of each alert. They are in posting order."""
        last = deliveries[-1]
        latest = {item.thread_id: (item.road, item.content) for item in deliveries if item.content}
        if not last.content:
            return OutgoingMessage(last.entry_id, last.body, MessageText("", ""), "")
        text = self._compose_digest(list(latest.values())) if len(latest) > 1 else last.content.texts[self._language]
        is_urgent = any(item.content and item.content.is_urgent for item in deliveries)
        footer = self._format_footer(last.content.event_at, last.content.link_path)
        return OutgoingMessage(last.entry_id, last.body, self._mark_exercise(text), footer, is_urgent)

    def compose_test_message(self, receiver_name: str, now: int) -> OutgoingMessage:
        """Return a test. It is urgent, so that it also tests the mentions."""
        line = _translate_key(self._language, "test", receiver=receiver_name)
        body = encode_webhook_body("test", now, {"text": line}, is_simulation=True)
        footer = self._format_footer(now, "")
        return OutgoingMessage(generate_entry_id(now), body, MessageText(line, line), footer, is_urgent=True)

    def _compose_digest(self, messages: list[tuple[str, MessageContent]]) -> MessageText:
        """List every road before any detail, since a channel cuts a long message from its end."""
        language, separator = self._language, _translate_key(self._language, "separator")
        messages.sort(key=lambda message: _CATEGORY_RANKS[message[1].category or MessageCategory.UNKNOWN])
        counts, road_lines = [], []
        for category, group in groupby(messages, key=lambda message: message[1].category):
            roads, label = [_clean_line(road) for road, _ in group], _translate_key(language, f"category.{category}")
            values = {"category": label, "count": len(roads), "roads": separator.join(roads)}
            counts.append(_translate_key(language, "digest.count", **values))
            road_lines.append(_translate_key(language, "digest.roads", **values))
        headline = _translate_key(language, "digest.headline", count=len(messages))
        body = "\n".join([headline, *road_lines, *(content.texts[language].body for _, content in messages)])
        return MessageText(body, headline, separator.join(counts), _translate_key(language, "see_console"))

    def _mark_exercise(self, text: MessageText) -> MessageText:
        labels = [_translate_key(self._language, "exercise")] if self._is_simulation else []
        return _add_labels(text, labels, self._language)

    def _format_footer(self, event_at: int, link_path: str) -> str:
        """Name the sender, which serves as a robot's keyword, and the event's time, which reveals a late message."""
        time_text = f"{datetime.fromtimestamp(event_at, self._zone):%m-%d %H:%M}"
        zone_suffix = " UTC" if self._zone.key == "UTC" else ""
        return f"roadice {time_text}{zone_suffix} {self._console_url}/{link_path}"


def _categorise_alert(message_type: str, alert: AlertPayload) -> MessageCategory:
    if message_type == ESCALATION_TYPE:
        return MessageCategory.UNACKNOWLEDGED
    if message_type == f"alert.{AlertTransition.LAPSED}":  # it is closed, but the road is not known to be safe
        return MessageCategory.UNKNOWN
    if alert.status == "closed":
        return MessageCategory.CLEARED
    return MessageCategory(alert.level.lower() if alert.status == "open" else alert.status)


def _add_labels(text: MessageText, labels: list[str], language: str) -> MessageText:
    if not labels:
        return text
    label = _translate_key(language, "separator").join(labels)
    body, headline = (_translate_key(language, "tag", label=label, text=line) for line in (text.body, text.headline))
    return replace(text, body=body, headline=headline)


def _clean_line(text: str) -> str:
    """Remove line breaks, control characters and direction overrides, by which a name could forge a message."""
    return " ".join("".join(" " if unicodedata.category(char)[0] == "C" else char for char in text).split())


def _translate_key(language: str, key: str, **values: object) -> str:
    return _CATALOGS[language][key].format(**values)
