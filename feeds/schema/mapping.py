"""The import mapping: a user's settings for columns, units, time zone, date order, encoding and code lists."""

import codecs
import re
import tomllib
from collections.abc import Collection
from datetime import timedelta, timezone, tzinfo
from difflib import get_close_matches
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo, available_timezones

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, field_validator

from roadice.feeds.errors import InputError, quote_value
from roadice.feeds.parsing.code_lists import PRECIP_CODE_LISTS, PRECIP_WORDS, STATE_CODE_LISTS, STATE_WORDS
from roadice.feeds.parsing.text import normalise_key
from roadice.feeds.parsing.timestamps import DateOrder
from roadice.feeds.parsing.units import DISTANCE_UNITS, TEMPERATURE_UNITS, UNITS_BY_QUANTITY, Unit, find_unit
from roadice.feeds.schema.column_roles import ColumnRole
from roadice.models.domain.readings import Quantity

type ColumnTarget = Quantity | ColumnRole
# By the key that selects the target in a mapping's [columns] table.
COLUMN_TARGETS: dict[str, ColumnTarget] = {target.name.lower(): target for target in (*ColumnRole, *Quantity)}

# These are not `type` statements, which pydantic would turn into references in the JSON schema.
CheckName = Literal["units", "swap", "clock"]
CodeSetting = str | dict[str, str]  # the name of a code list, or a table from code to word
StringList = Annotated[tuple[str, ...], BeforeValidator(lambda value: value if isinstance(value, list) else [value])]

_BUILTIN_MAPPING_DIRECTORY = files("roadice.feeds") / "mappings"


class _StrictModel(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)


class ColumnMapping(_StrictModel):
    """One entry of the [columns] table. The field names are the TOML keys, and must not change."""

    column: str
    unit: str | None = None
    missing: StringList = ()
    quality: str | None = None  # the header of the column that holds this column's quality flags


def _expand_column_shorthand(value: object) -> object:
    """Accept `time = "Zeit"` for `time = { column = "Zeit" }`."""
    return {"column": value} if isinstance(value, str) else value


class ImportMapping(_StrictModel):
    """The settings of docs/importing.md. The field names are the TOML keys, and must not change.

    Every setting is optional. One that is unset must be inferable from the file.
    """

    format: Literal[1] = 1
    timezone: str | None = None
    date_order: DateOrder | None = None
    repeated_hour: Literal["skip", "first", "second", "order"] = "order"
    unresolved_hour: Literal["skip", "first", "second"] = "skip"
    midnight: Literal["order", "start", "end"] = "order"
    first_sensor: Literal[0, 1] | None = None
    newest_first: bool = False
    encoding: str | None = None
    decimal: Literal[".", ","] | None = None
    temperature_unit: str | None = None
    missing: StringList = ()
    state_codes: CodeSetting | None = None
    precip_codes: CodeSetting | None = None
    good_flags: StringList = ()
    ignore: StringList = ()
    skip_checks: tuple[CheckName, ...] = ()
    columns: dict[str, Annotated[ColumnMapping, BeforeValidator(_expand_column_shorthand)]] = {}

    @field_validator("timezone")
    @classmethod
    def _validate_time_zone(cls, name: str) -> str:
        parse_time_zone(name)
        return name

    @field_validator("encoding")
    @classmethod
    def _validate_encoding(cls, name: str) -> str:
        try:
            "".encode(name)  # unlike codecs.lookup, this rejects binary codecs such as base64
        except LookupError:
            raise ValueError(f"{quote_value(name)} is not a known text encoding") from None
        return codecs.lookup(name).name

    @field_validator("temperature_unit")
    @classmethod
    def _validate_temperature_unit(cls, name: str) -> str:
        _validate_unit(name, TEMPERATURE_UNITS)
        return name

    @field_validator("state_codes")
    @classmethod
    def _validate_state_codes(cls, codes: CodeSetting) -> CodeSetting:
        return _validate_codes(codes, STATE_CODE_LISTS, STATE_WORDS)

    @field_validator("precip_codes")
    @classmethod
    def _validate_precip_codes(cls, codes: CodeSetting) -> CodeSetting:
        return _validate_codes(codes, PRECIP_CODE_LISTS, PRECIP_WORDS)

    @field_validator("columns")
    @classmethod
    def _validate_columns(cls, columns: dict[str, ColumnMapping]) -> dict[str, ColumnMapping]:
        for name, column in columns.items():
            if name not in COLUMN_TARGETS:
                suggestion = _format_suggestion(name, COLUMN_TARGETS)
                raise ValueError(f"{quote_value(name)} is not a known quantity or column role{suggestion}")
            if column.unit is not None:
                _validate_unit(column.unit, get_allowed_units(COLUMN_TARGETS[name]))
        return columns

    def merge_onto(self, base: ImportMapping) -> ImportMapping:
        """Return a copy of `base` in which the settings and columns that this mapping sets are overridden."""
        overrides = {name: getattr(self, name) for name in self.model_fields_set}
        return base.model_copy(update=overrides | {"columns": base.columns | self.columns})


def get_allowed_units(target: ColumnTarget) -> tuple[Unit, ...]:
    """Return the units that a column of `target` may have, or none for a column of codes or text."""
    if isinstance(target, Quantity):
        return UNITS_BY_QUANTITY.get(target, ())
    return DISTANCE_UNITS if target in (ColumnRole.HEIGHT_M, ColumnRole.KILOMETRE) else ()


def load_mapping(name_or_path: str | Path | None = None, **overrides: str | None) -> ImportMapping:
    """Load a built-in mapping or a TOML file, and apply the `overrides` that are not None, such as timezone="UTC"."""
    settings = {} if name_or_path is None else _read_settings(name_or_path)
    settings |= {name: value for name, value in overrides.items() if value is not None}
    try:
        return ImportMapping.model_validate(settings)
    except ValidationError as error:
        detail = error.errors()[0]
        reason = detail["msg"].removeprefix("Value error, ")
        if detail["type"] == "extra_forbidden":
            valid_keys = [*ImportMapping.model_fields, *ColumnMapping.model_fields]
            reason = "no such setting" + _format_suggestion(str(detail["loc"][-1]), valid_keys)
        source = "settings" if name_or_path is None else f"mapping {name_or_path}"
        raise InputError(f"{source}: {'.'.join(map(str, detail['loc']))}: {reason}") from None


def _read_settings(name_or_path: str | Path) -> dict[str, Any]:
    builtin_names = sorted(entry.name.removesuffix(".toml") for entry in _BUILTIN_MAPPING_DIRECTORY.iterdir())
    path = _BUILTIN_MAPPING_DIRECTORY / f"{name_or_path}.toml" if name_or_path in builtin_names else Path(name_or_path)
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(
            f"mapping {name_or_path}: {error.strerror}. The built-in mappings are {', '.join(builtin_names)}"
        ) from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"mapping {name_or_path} is not TOML in UTF-8: {error}") from None


@cache
def parse_time_zone(name: str) -> tzinfo:
    """Parse an IANA name such as Asia/Shanghai, in any case, or a fixed offset such as +08:00 or UTC-5."""
    if match := re.fullmatch(r"(?i)(?:utc|gmt)? ?([+-])(0?\d|1[0-4])(?::?([0-5]\d))?", name):
        sign, hours, minutes = match.groups("0")
        return timezone(int(sign + "1") * timedelta(hours=int(hours), minutes=int(minutes)))
    zone_names = {zone_name.casefold(): zone_name for zone_name in available_timezones()}
    if name.casefold() not in zone_names:
        suggestion = _format_suggestion(name, zone_names.values())
        raise ValueError(f"{quote_value(name)} is not a time zone such as Asia/Shanghai, UTC or +08:00{suggestion}")
    return ZoneInfo(zone_names[name.casefold()])


def _validate_unit(name: str, allowed_units: tuple[Unit, ...]) -> None:
    if find_unit(name, allowed_units) is None:
        unit_names = ", ".join(unit.name for unit in allowed_units) or "none"
        raise ValueError(f"the unit {quote_value(name)} is not one of: {unit_names}")


def _validate_codes(codes: CodeSetting, list_names: Collection[str], known_words: Collection[str]) -> CodeSetting:
    if isinstance(codes, str):
        if codes.lower() not in list_names:
            raise ValueError(f"{quote_value(codes)} is not one of the lists {', '.join(list_names)}")
        return codes.lower()
    for word in codes.values():
        if normalise_key(word) not in known_words:
            raise ValueError(f"{quote_value(word)} is not a known word{_format_suggestion(word, known_words)}")
    return codes


def _format_suggestion(word: str, valid_words: Collection[str]) -> str:
    """Return a message suffix that names the closest of `valid_words`, or "" if none is close."""
    return "".join(f"; did you mean {match}?" for match in get_close_matches(word, valid_words, n=1))
