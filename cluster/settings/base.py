"""What every group of settings shares."""

from typing import Any

from pydantic import Field
from pydantic_settings import BaseSettings, SettingsConfigDict


def declare_setting(external_name: str, default: object, **constraints: Any) -> Any:
    """Declare a field. `external_name` is its JSON key and, after ROADICE_, its environment variable."""
    return Field(default, alias=external_name, **constraints)


class SettingsGroup(BaseSettings):
    """A base class of `Settings` that holds the fields of one feature."""

    model_config = SettingsConfigDict(
        env_prefix="ROADICE_",
        env_prefix_target="all",
        validate_by_name=True,
        serialize_by_alias=True,
        frozen=True,
        allow_inf_nan=False,
        hide_input_in_errors=True,
    )
