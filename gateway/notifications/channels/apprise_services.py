"""E-mail, and the SMS providers and gateways for which Apprise has a plugin."""

import logging
import re
from typing import Any

import apprise

from roadice.errors import InvalidError
from roadice.gateway.notifications.channels.interface import SEND_TIMEOUT_S, DeliveryError, OutgoingMessage
from roadice.gateway.notifications.routing.receiver_config import SmtpConfig

# Its records quote URLs with their secrets, so they must reach only the result of the call that caused them.
logging.getLogger("apprise").propagate = False
logging.getLogger("apprise").setLevel(logging.DEBUG)

TOTAL_TIMEOUT_S = 4 * SEND_TIMEOUT_S
MAX_SUBJECT_CHARS = 200
MAX_EMAIL_CHARS = 100_000
_SMTP_MODES = {"starttls": "starttls", "tls": "ssl", "none": "insecure"}
_CAUSE_PREFIX = "Socket Exception: "  # Apprise logs the cause of a failure only at DEBUG, with this prefix
_SMTP_REJECTION_PATTERN = re.compile(r"\(5\d\d, b?['\"]")  # a 5xx reply, as smtplib's exceptions print it


class EmailChannel:
    """Sends plain text to one address, so that a retry repeats the message for no other."""

    rate_limits = ()

    def __init__(self, smtp: SmtpConfig, address: str) -> None:
        self.host = smtp.host
        self._service = _create_service(
            {
                "schema": "mailto",
                "host": smtp.host,
                "smtp_host": smtp.host,  # or Apprise would choose a server by the domain
                "port": smtp.port,
                "secure_mode": _SMTP_MODES[smtp.security],
                "user": smtp.user,
                "password": smtp.password and smtp.password.get_secret_value(),
                "from_addr": smtp.sender,
                "targets": [address],
                "format": "text",
                "headers": {"Auto-Submitted": "auto-generated"},
            }
        )

    def send_message(self, message: OutgoingMessage) -> None:
        # "=?" would start an encoded word, which Apprise passes on and a mail client decodes.
        subject = message.text.headline.replace("=?", "= ?")[:MAX_SUBJECT_CHARS]
        if failure := _send_text(self._service, message.fit_text(lambda text: len(text) <= MAX_EMAIL_CHARS), subject):
            raise DeliveryError(failure, is_permanent=bool(_SMTP_REJECTION_PATTERN.search(failure)))


class AppriseSmsChannel:
    """Sends to an Apprise URL. Apprise does not say whether a failure is permanent, so each one is retried."""

    rate_limits = ()

    def __init__(self, url: str, max_chars: int) -> None:
        self._service, self._max_chars = _create_service(url), max_chars
        self._service.overflow_mode = apprise.OverflowMode.SPLIT  # at the provider's own limit
        self.host = str(self._service.service_name)  # the host of an Apprise URL is often a credential

    def send_message(self, message: OutgoingMessage) -> None:
        if failure := _send_text(self._service, message.fit_text(lambda text: len(text) <= self._max_chars)):
            raise DeliveryError(failure)


def _create_service(address: str | dict[str, Any]) -> apprise.NotifyBase:
    service = apprise.Apprise.instantiate(address)
    if service is None:
        raise InvalidError("Apprise does not accept its address")
    service.socket_connect_timeout = service.socket_read_timeout = SEND_TIMEOUT_S
    return service


def _send_text(service: apprise.NotifyBase, body: str, title: str = "") -> str:
    """Send plain text, and return the reason for a failure, or an empty string."""
    result = apprise.Apprise(service).notify(
        body, title, body_format=apprise.NotifyFormat.TEXT, timeout=TOTAL_TIMEOUT_S, log_level=logging.DEBUG
    )
    if result:
        return ""
    reasons = [
        entry.message.removeprefix(_CAUSE_PREFIX)
        for entry in result.logs()
        if entry.level in ("WARNING", "ERROR") or entry.message.startswith(_CAUSE_PREFIX)
    ]
    return " ".join(reasons) or result.status.name.lower()
