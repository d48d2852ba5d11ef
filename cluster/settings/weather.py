"""The settings of weather input. No weather service is contacted unless its URL is set."""

import re
from pathlib import Path
from urllib.parse import urlsplit

from pydantic import SecretStr, field_validator

from roadice.cluster.settings.base import SettingsGroup, declare_setting


class WeatherSettings(SettingsGroup):
    """The fields of `Settings` for weather."""

    weather_directory: Path | None = declare_setting("weather_dir", None)
    # the name or path of an import mapping, for the tables in `weather_directory`
    weather_mapping: str | None = declare_setting("weather_mapping", None)
    # A URL's query may hold a key.
    open_meteo_url: SecretStr | None = declare_setting("open_meteo_url", None, exclude=True)
    qweather_url: SecretStr | None = declare_setting("qweather_url", None, exclude=True)
    qweather_key: SecretStr | None = declare_setting("qweather_key", None, exclude=True)
    # The defaults make at most 800 requests for a location each day.
    weather_poll_min: int = declare_setting("weather_poll_min", 180, ge=60, le=720)
    weather_poll_points: int = declare_setting("weather_poll_points", 100, ge=1, le=5000)

    @field_validator(
        "weather_directory", "weather_mapping", "open_meteo_url", "qweather_url", "qweather_key", mode="before"
    )
    @classmethod
    def _strip_weather_text(cls, value: object) -> object:
        """A secret that was made from a file ends in a newline, and an empty variable means unset."""
        return value.strip() or None if isinstance(value, str) else value

    @field_validator("open_meteo_url", "qweather_url")
    @classmethod
    def _validate_weather_url(cls, url: SecretStr | None) -> SecretStr | None:
        if url and not re.fullmatch(r"https?://[^\s/?#]+/[^\s?#]+(\?\S*)?", url.get_secret_value()):
            raise ValueError("must be the whole URL of the forecast endpoint, like https://HOST/PATH")
        return url

    @field_validator("qweather_url")
    @classmethod
    def _validate_qweather_path(cls, url: SecretStr | None) -> SecretStr | None:
        if url and not re.search(r"/(v1/hourly|v7/[a-z-]+/\d+h)/?$", urlsplit(url.get_secret_value()).path):
            raise ValueError("must be like https://HOST/weather/v1/hourly or https://HOST/v7/weather/72h")
        return url

    @field_validator("qweather_key")
    @classmethod
    def _validate_qweather_key(cls, key: SecretStr | None) -> SecretStr | None:
        if key and not re.fullmatch(r"[!-~]+", key.get_secret_value()):  # the HTTP library's error would quote it
            raise ValueError("must be printable ASCII without spaces")
        return key
