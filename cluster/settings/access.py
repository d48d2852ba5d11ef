"""The settings of access."""

from typing import Annotated

from pydantic import IPvAnyNetwork, field_validator
from pydantic_settings import NoDecode

from roadice.cluster.settings.base import SettingsGroup, declare_setting

_HEADER_NAME_PATTERN = r"^[A-Za-z0-9-]+$"


class AccessSettings(SettingsGroup):
    """The fields of `Settings` for a sign-in proxy."""

    # the addresses from which `proxy_user_header` is accepted
    trusted_proxies: Annotated[tuple[IPvAnyNetwork, ...], NoDecode] = declare_setting("trusted_proxies", ())
    proxy_user_header: str = declare_setting("proxy_user_header", "X-Forwarded-User", pattern=_HEADER_NAME_PATTERN)
    # User names, or "*" for every user. Any other user of the proxy is a reader.
    proxy_officers: Annotated[tuple[str, ...], NoDecode] = declare_setting("proxy_officers", ())
    proxy_administrators: Annotated[tuple[str, ...], NoDecode] = declare_setting("proxy_administrators", ())

    @field_validator("trusted_proxies", mode="before")
    @classmethod
    def _split_addresses(cls, value: object) -> object:
        return value.replace(",", " ").split() if isinstance(value, str) else value

    @field_validator("proxy_officers", "proxy_administrators", mode="before")
    @classmethod
    def _split_user_names(cls, value: object) -> object:
        """Split at commas, since a user's name may contain spaces."""
        if not isinstance(value, str):
            return value
        return [name.strip() for name in value.replace("\N{FULLWIDTH COMMA}", ",").split(",") if name.strip()]

    @field_validator("trusted_proxies")
    @classmethod
    def _validate_proxies(cls, networks: tuple[IPvAnyNetwork, ...]) -> tuple[IPvAnyNetwork, ...]:
        for network in networks:
            if not network.prefixlen:
                raise ValueError(f"{network} would let every client choose its user name; list the proxy's addresses")
        return networks
