"""The configured receivers, each with its channel."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from urllib.parse import quote, unquote

from roadice.cluster.settings import Settings
from roadice.errors import InvalidError, NotFoundError
from roadice.gateway.notifications.channels.aliyun_sms import AliyunSmsChannel
from roadice.gateway.notifications.channels.chat_robots import DingTalkChannel, FeishuChannel, WeComChannel
from roadice.gateway.notifications.channels.interface import DeliveryError, NotificationChannel, OutgoingMessage
from roadice.gateway.notifications.channels.webhook import WebhookChannel
from roadice.gateway.notifications.routing import receiver_config as configs
from roadice.gateway.notifications.routing.config_file import NotificationConfig
from roadice.gateway.notifications.routing.route_config import normalise_receiver_name

MAX_ERROR_CHARS = 300
MIN_SECRET_PART_CHARS = 6  # a shorter part of a URL, such as "hook", is a word that an error message may need


@dataclass(frozen=True)
class Receiver:
    id: str
    name: str  # for people; it is not secret
    type: str
    channel: NotificationChannel = field(repr=False)
    secrets: tuple[str, ...] = field(repr=False)
    language: str = "en"
    is_from_environment: bool = False  # it is in ROADICE_WEBHOOKS, and gets every alert without a route

    def attempt_delivery(self, message: OutgoingMessage) -> DeliveryError | None:
        """Send `message` once. Return None if it was accepted, or else an error whose text holds no secret."""
        try:
            self.channel.send_message(message)
        except DeliveryError as error:
            error.args = (self._redact_secrets(str(error)),)
            return error
        except Exception as error:  # a traceback could show a secret
            return DeliveryError(self._redact_secrets(f"{type(error).__name__}: {error}"))
        return None

    def _redact_secrets(self, text: str) -> str:
        for secret in sorted(self.secrets, key=len, reverse=True):
            text = text.replace(secret, "***")
        return "".join(char if char.isprintable() else " " for char in text[:MAX_ERROR_CHARS])


def create_receivers(settings: Settings, config: NotificationConfig) -> dict[str, Receiver]:
    """Return the receivers of ROADICE_WEBHOOKS and of `config`, by id. This contacts none of them."""
    receivers = _create_environment_receivers(settings)
    for name, table in config.receivers.items():
        try:
            channel = _create_channel(table, config)
        except InvalidError as error:
            raise InvalidError(f"{settings.notifications}: receiver {name}: {error}") from None
        tables = (table, config.smtp, config.aliyun_sms)
        secrets = _list_secret_forms((secret for item in tables if item for secret in item.list_secrets()), channel)
        receivers.append(Receiver(name, name, table.type, channel, secrets, table.language or config.language))
    return {receiver.id: receiver for receiver in receivers}


def find_receiver(receivers: Mapping[str, Receiver], name: str) -> Receiver:
    """Return the receiver with the id `name`, or the only one whose host is `name`. Raise NotFoundError if none."""
    name = normalise_receiver_name(name)
    matches = [receiver for receiver in receivers.values() if receiver.name == name]
    if receiver := receivers.get(name) or (matches[0] if len(matches) == 1 else None):
        return receiver
    raise NotFoundError(f"there is no receiver {name[:80]!r}; the receivers are {', '.join(receivers) or 'none'}")


def _create_environment_receivers(settings: Settings) -> list[Receiver]:
    if not settings.webhooks:
        return []
    if not settings.webhook_secret:
        raise InvalidError(
            "ROADICE_WEBHOOKS requires ROADICE_WEBHOOK_SECRET; generate one with `openssl rand -base64 32`"
        )
    secret, receivers = settings.webhook_secret.get_secret_value(), []
    for url in (url.get_secret_value() for url in settings.webhooks):
        channel, receiver_id = WebhookChannel(url, secret), hashlib.sha256(url.encode()).hexdigest()[:16]
        secrets = _list_secret_forms([url, secret], channel)
        receivers.append(Receiver(receiver_id, channel.host, "webhook", channel, secrets, is_from_environment=True))
    return receivers


def _create_channel(table: configs.ReceiverConfig, config: NotificationConfig) -> NotificationChannel:
    match table:
        case configs.WebhookConfig():
            return WebhookChannel(table.url.get_secret_value(), table.secret.get_secret_value())
        case configs.WeComConfig():
            return WeComChannel(table.url.get_secret_value(), "", table.mention)
        case configs.DingTalkConfig() | configs.FeishuConfig():
            channel_type = DingTalkChannel if table.type == "dingtalk" else FeishuChannel
            secret = table.secret.get_secret_value() if table.secret else ""
            return channel_type(table.url.get_secret_value(), secret, table.mention)
        case configs.AliyunSmsConfig():
            assert config.aliyun_sms  # NotificationConfig checks this
            return AliyunSmsChannel(config.aliyun_sms, table.phone)
        case _:
            return _create_apprise_channel(table, config)


def _create_apprise_channel(
    table: configs.EmailConfig | configs.AppriseSmsConfig, config: NotificationConfig
) -> NotificationChannel:
    # Importing Apprise takes most of a second, which a gateway that does not use it is spared.
    from roadice.gateway.notifications.channels.apprise_services import AppriseSmsChannel, EmailChannel

    if isinstance(table, configs.AppriseSmsConfig):
        return AppriseSmsChannel(table.url.get_secret_value(), table.max_chars)
    assert config.smtp  # NotificationConfig checks this
    return EmailChannel(config.smtp, table.address)


def _list_secret_forms(secrets: Iterable[str], channel: NotificationChannel) -> tuple[str, ...]:
    """Return each secret, and each part of one that is a URL, both plain and percent-encoded."""
    parts = set()
    for secret in secrets:
        parts.add(secret)
        if "://" in secret:
            location = secret.partition("://")[2]
            parts.update(part for part in re.split(r"[/?&=:@#]", location) if len(part) >= MIN_SECRET_PART_CHARS)
            if password := re.match(r"[^/@:]*:([^/@]+)@", location):
                parts.add(password[1])
    parts.discard(channel.host)
    return tuple({form for part in parts for form in (part, unquote(part), quote(part, safe=""))})
