"""The settings of notifications."""

import base64
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AnyHttpUrl, SecretStr, ValidationError, field_validator
from pydantic_settings import NoDecode

from roadice.cluster.settings.base import SettingsGroup, declare_setting

MIN_SIGNING_KEY_BYTES = 24


def validate_http_url(url: SecretStr) -> SecretStr:
    """Return `url`, or raise a ValueError that does not quote it."""
    text = url.get_secret_value()
    try:
        AnyHttpUrl(text)
    except ValidationError:
        text = ""
    # Pydantic repairs a missing "//" and white space, but the URL is used as it was given.
    if not (text.startswith(("http://", "https://")) and urlsplit(text).hostname and text.split() == [text]):
        raise ValueError("a webhook's URL is like https://HOST/PATH or http://HOST:PORT/PATH")
    return url


def validate_signing_secret(secret: SecretStr) -> SecretStr:
    """Return a Standard Webhooks secret, or raise a ValueError that does not quote it."""
    try:  # Pydantic's Base64Bytes skips invalid characters, and so would accept a passphrase
        key = base64.b64decode(secret.get_secret_value().removeprefix("whsec_"), validate=True)
    except ValueError:
        key = b""
    if len(key) < MIN_SIGNING_KEY_BYTES:
        raise ValueError(f"must be at least {MIN_SIGNING_KEY_BYTES} bytes in base64, as from `openssl rand -base64 32`")
    return secret


class NotificationSettings(SettingsGroup):
    """The fields of `Settings` for notifications."""

    # the TOML file of receivers and routes; only a gateway reads it, so that its secrets reach no Ray process
    notifications: Path | None = declare_setting("notifications", None)
    webhooks: Annotated[tuple[SecretStr, ...], NoDecode] = declare_setting("webhooks", (), exclude=True)
    webhook_secret: SecretStr | None = declare_setting("webhook_secret", None, exclude=True)

    @field_validator("notifications", mode="before")
    @classmethod
    def _resolve_notification_path(cls, path: str | Path | None) -> Path | None:
        return Path(path).expanduser().absolute() if path else None

    @field_validator("webhooks", mode="before")
    @classmethod
    def _split_webhooks(cls, value: object) -> object:
        return value.split() if isinstance(value, str) else value

    @field_validator("webhooks")
    @classmethod
    def _validate_webhooks(cls, urls: tuple[SecretStr, ...]) -> tuple[SecretStr, ...]:
        for number, url in enumerate(urls, start=1):
            try:
                validate_http_url(url)
            except ValueError as error:
                raise ValueError(f"URL {number} is invalid: {error}") from None
        return urls

    @field_validator("webhook_secret")
    @classmethod
    def _validate_webhook_secret(cls, secret: SecretStr | None) -> SecretStr | None:
        return secret and validate_signing_secret(secret)
