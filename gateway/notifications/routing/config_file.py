"""The notification file as a whole, and its reader."""

import tomllib
from collections import Counter
from pathlib import Path
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, ValidationError, model_validator

from roadice.errors import InvalidError
from roadice.gateway.notifications.routing.receiver_config import (
    AliyunAccountConfig,
    ConfigTable,
    Language,
    ReceiverConfig,
    SmtpConfig,
)
from roadice.gateway.notifications.routing.route_config import ReceiverName, ReceiverNames, RouteConfig

MAX_FILE_BYTES = 1 << 20
MAX_RECEIVER_COUNT = 200
MAX_ROUTE_COUNT = 500
MAX_RECEIVER_NAME_CHARS = 40


class DigestConfig(ConfigTable):
    threshold: int = Field(default=3, ge=1, le=100)  # messages are merged while more alerts than this are recent
    interval_s: float = Field(default=120, ge=0, le=600)  # the least time between messages meanwhile


def _name_routes(tables: object) -> object:
    if not isinstance(tables, list):
        raise ValueError("write each route as [[route]], with double brackets")
    return [
        {"name": f"route {number}"} | table if isinstance(table, dict) else table
        for number, table in enumerate(tables, start=1)
    ]


class NotificationConfig(ConfigTable):
    console_url: str = Field(default="", pattern=r"^https?://[^\s@<>?#]+$", max_length=100)
    language: Language = "en"
    fallback: ReceiverNames = ()  # they get what no route matches
    digest: DigestConfig = DigestConfig()
    smtp: SmtpConfig | None = None
    aliyun_sms: AliyunAccountConfig | None = None
    receivers: dict[ReceiverName, ReceiverConfig] = Field(default={}, alias="receiver", max_length=MAX_RECEIVER_COUNT)
    routes: Annotated[tuple[RouteConfig, ...], BeforeValidator(_name_routes)] = Field(
        default=(), alias="route", max_length=MAX_ROUTE_COUNT
    )

    @model_validator(mode="after")
    def _check_receivers(self) -> Self:
        for name, receiver in self.receivers.items():
            if not (0 < len(name) <= MAX_RECEIVER_NAME_CHARS and name.isprintable()) or "/" in name:
                raise ValueError(f"a receiver's name has 1 to {MAX_RECEIVER_NAME_CHARS} characters, and no slash")
            if receiver.type == "email" and not self.smtp:
                raise ValueError(f"receiver {name!r} needs an [smtp] table")
            if receiver.type == "aliyun_sms" and not self.aliyun_sms:
                raise ValueError(f"receiver {name!r} needs an [aliyun_sms] table")
            if receiver.type != "webhook" and not self.console_url:
                raise ValueError(f"receiver {name!r} needs console_url, the address that its messages link to")
        return self

    @model_validator(mode="after")
    def _check_routes(self) -> Self:
        for name, count in Counter(route.name for route in self.routes).items():
            if count > 1:
                raise ValueError(f"{count} routes are named {name!r}")
        references = [("fallback", self.fallback)]
        for route in self.routes:
            references += [(route.name, route.to), *((route.name, step.to) for step in route.escalate)]
        for source, names in references:
            if unknown := [name for name in names if name not in self.receivers]:
                defined = ", ".join(self.receivers) or "none"
                raise ValueError(f"{source}: there is no receiver {unknown[0]!r}; the file defines {defined}")
        return self


def read_notification_config(path: Path | None) -> NotificationConfig:
    """Read a notification file. Raise InvalidError, with a message that quotes no secret, if it is invalid."""
    if path is None:
        return NotificationConfig()
    try:
        if (size := path.stat().st_size) > MAX_FILE_BYTES:
            raise ValueError(f"it has {size:,} bytes, and the limit is {MAX_FILE_BYTES:,}")
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError, RecursionError) as error:
        raise InvalidError(f"cannot read {path} as UTF-8 TOML: {error}") from None
    try:
        config = NotificationConfig.model_validate(document)
    except ValidationError as error:
        # A misspelt key also causes a "missing" error, which says less.
        first_error = min(error.errors(), key=lambda item: item["type"] != "extra_forbidden")
        location = " ".join(str(part + 1 if isinstance(part, int) else part) for part in first_error["loc"])
        message = "unknown key" if first_error["type"] == "extra_forbidden" else first_error["msg"]
        raise InvalidError(
            ": ".join(filter(None, [str(path), location, message.removeprefix("Value error, ")]))
        ) from None
    if not (config.routes or config.fallback):
        raise InvalidError(f"{path} has no [[route]] and no fallback, so it would notify nobody")
    return config
