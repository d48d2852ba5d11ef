"""The settings of treatment plans."""

from pathlib import Path
from typing import Annotated

from pydantic import field_validator
from pydantic_settings import NoDecode

from roadice.cluster.settings.base import SettingsGroup, declare_setting
from roadice.models.planning.table import TreatmentTable, load_table


class PlanSettings(SettingsGroup):
    """The fields of `Settings` for treatment plans."""

    # given as the path of a TOML file; None for the default table
    plan_table: Annotated[TreatmentTable | None, NoDecode] = declare_setting("plan_table", None, exclude=True)

    @field_validator("plan_table", mode="before")
    @classmethod
    def _read_table_file(cls, value: object) -> object:
        if not isinstance(value, str | Path):
            return value
        return load_table(Path(value).expanduser()) if value else None
