"""An agency's treatment table: its materials, spread rates and operating limits, read from TOML."""

import tomllib
import unicodedata
from difflib import get_close_matches
from enum import StrEnum
from functools import cache, cached_property
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from roadice.models.domain.station import normalise_road_name
from roadice.models.physics.brine import FREEZING_CURVES, Chemical

MAX_TABLE_BYTES = 1 << 20
MAX_RATE_G_M2 = 500  # abrasives are spread at up to about 350
MAX_APPLICATIONS = 4


class Hazard(StrEnum):
    """What a pass is against. The values are stored and published."""

    FROST = "frost"  # forecast hoar frost, or water that will freeze
    SNOW = "snow"  # forecast or falling
    FREEZING_RAIN = "freezing_rain"  # forecast
    FREEZING_RAIN_FALLING = "freezing_rain_falling"
    ICE = "ice"  # on the road now
    LYING_SNOW = "lying_snow"  # on the road now


def _normalise_word(value: object) -> object:
    if not isinstance(value, str):
        return value
    return "_".join(unicodedata.normalize("NFKC", value).casefold().replace("-", " ").split())


_Word = BeforeValidator(_normalise_word)
_MaterialName = Annotated[str, _Word, Field(min_length=1, max_length=40)]
_Temperature = Annotated[float, Field(ge=-60, le=10)]


class _TableModel(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class OperatingLimits(_TableModel):
    """The [operations] table. default_table.toml explains each key."""

    morning_hour: int = Field(ge=0, le=23)
    lane_width_m: float = Field(ge=2, le=6)
    lanes_per_direction: int = Field(ge=1, le=10)
    spread_width_m: float = Field(ge=2, le=30)
    truck_capacity_t: float = Field(ge=0.1, le=50)
    spreading_speed_kmh: float = Field(ge=5, le=100)
    window_hours: float = Field(ge=0, le=12)
    min_repeat_hours: int = Field(ge=1, le=12)
    lookahead_hours: int = Field(ge=1, le=24)
    min_rate_g_m2: float = Field(ge=1, le=50)
    max_surface_temp_c: float = Field(ge=0, le=10)
    plough_from_snow_mm: float = Field(gt=0, le=1000)
    min_stretch_km: float = Field(ge=0, le=100)
    max_gap_km: float = Field(ge=0, le=100)
    min_split_km: float = Field(ge=1, le=1000)
    max_stretch_km: float = Field(ge=1, le=1000)

    @model_validator(mode="after")
    def _check_stretch_lengths(self) -> Self:
        if self.min_stretch_km > self.max_stretch_km:
            raise ValueError(f"min_stretch_km={self.min_stretch_km:g} exceeds max_stretch_km={self.max_stretch_km:g}")
        return self


class CrossSection(_TableModel):
    """A [road."NAME"] table. None takes the value of [operations]."""

    lane_width_m: float | None = Field(default=None, ge=2, le=6)
    lanes_per_direction: int | None = Field(default=None, ge=1, le=10)


class MaterialSpec(_TableModel):
    """A [[material]] table."""

    name: _MaterialName
    chemical: Annotated[Chemical, _Word]
    salt_fraction: float = Field(gt=0, le=1)
    spreading_loss: float = Field(ge=0, lt=1)
    min_temp_c: _Temperature | None = None  # None for a mix with abrasive, which needs no melting

    @model_validator(mode="after")
    def _check_eutectic(self) -> Self:
        eutectic_c = FREEZING_CURVES[self.chemical].eutectic_temp_c
        if self.min_temp_c is not None and self.min_temp_c < eutectic_c:
            raise ValueError(f"min_temp_c={self.min_temp_c:g} is below {eutectic_c:g}, where {self.chemical} freezes")
        return self

    @property
    def retained_fraction(self) -> float:
        """The mass of salt that stays on the road, over the mass that is spread."""
        return self.salt_fraction * (1 - self.spreading_loss)


class RateRule(_TableModel):
    """A [[rule]] table. A condition of None matches anything."""

    hazards: tuple[Annotated[Hazard, _Word], ...] = Field(min_length=1)
    min_temp_c: _Temperature | None = None
    wet: bool | None = None
    max_snow_mm: float | None = Field(None, gt=0)
    rates: dict[_MaterialName, Annotated[float, Field(ge=1, le=MAX_RATE_G_M2)]] = Field(min_length=1)
    applications: int = Field(1, ge=1, le=MAX_APPLICATIONS)
    plough: bool = False
    repeat_hours: int | None = Field(None, ge=1, le=24)  # None repeats when the salt has gone


class TreatmentTable(_TableModel):
    """The whole file. The field names are the TOML keys, and must not change."""

    operations: OperatingLimits
    road: dict[str, CrossSection] = {}
    material: tuple[MaterialSpec, ...] = Field(min_length=1, max_length=20)
    rule: tuple[RateRule, ...] = Field(min_length=1, max_length=200)

    @model_validator(mode="after")
    def _check_references(self) -> Self:
        if len(self.materials_by_name) < len(self.material):
            raise ValueError("two [[material]] tables have the same name")
        if len(self._cross_sections) < len(self.road):
            raise ValueError("two [road] tables name the same road")
        for number, rule in enumerate(self.rule, start=1):
            for name in sorted(rule.rates.keys() - self.materials_by_name.keys()):
                raise ValueError(
                    f"rule {number}, rates: {name!r} is not one of the materials {', '.join(self.materials_by_name)}"
                )
        if missing := [hazard for hazard in Hazard if not any(hazard in rule.hazards for rule in self.rule)]:
            raise ValueError(f"no [[rule]] lists these hazards: {', '.join(missing)}")
        return self

    @cached_property
    def materials_by_name(self) -> dict[str, MaterialSpec]:
        """The materials, in order of preference."""
        return {material.name: material for material in self.material}

    @cached_property
    def _cross_sections(self) -> dict[str, CrossSection]:
        return {normalise_road_name(road): cross_section for road, cross_section in self.road.items()}

    def find_material(self, name: str) -> MaterialSpec | None:
        """Return a material by its name as a person typed it.

        Parameters
        ----------
        name : str
            In any case, with spaces or underscores.

        Returns
        -------
        MaterialSpec or None
        """
        return self.materials_by_name.get(str(_normalise_word(name)))

    def get_carriageway_width_m(self, road: str) -> float:
        """Return the width of one direction of a road.

        Parameters
        ----------
        road : str
            In any spelling.

        Returns
        -------
        float
            In metres.
        """
        own, default = self._cross_sections.get(normalise_road_name(road), _DEFAULT_CROSS_SECTION), self.operations
        return (own.lane_width_m or default.lane_width_m) * (own.lanes_per_direction or default.lanes_per_direction)


_DEFAULT_CROSS_SECTION = CrossSection()
_MODELS = (TreatmentTable, OperatingLimits, CrossSection, MaterialSpec, RateRule)


def read_default_text() -> str:
    """Read the default table as TOML, with its comments.

    Returns
    -------
    str
    """
    return (files("roadice.models.planning") / "default_table.toml").read_text(encoding="utf-8")


@cache
def load_default_table() -> TreatmentTable:
    """Load the table that applies when an agency names none.

    Returns
    -------
    TreatmentTable
    """
    return _merge_onto_default({})


def load_table(path: Path) -> TreatmentTable:
    """Load an agency's table. What it leaves out is taken from the default.

    Parameters
    ----------
    path : Path
        A TOML file in UTF-8, of at most MAX_TABLE_BYTES.

    Returns
    -------
    TreatmentTable

    Raises
    ------
    ValueError
        The message names the file, the key and the cause.
    """
    try:
        if (size := path.stat().st_size) > MAX_TABLE_BYTES:
            raise ValueError(f"it has {size:,} bytes, and the limit is {MAX_TABLE_BYTES:,}")
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        if not document:
            raise ValueError("it has no keys")
    except (OSError, ValueError, RecursionError) as error:
        raise ValueError(f"cannot read {path} as UTF-8 TOML: {error}") from None
    try:
        return _merge_onto_default(document)
    except ValidationError as error:
        raise ValueError(f"{path}: {_describe_error(error)}") from None


def _merge_onto_default(document: dict[str, Any]) -> TreatmentTable:
    default = tomllib.loads(read_default_text())
    merged = default | document
    if isinstance(merged["operations"], dict):
        merged["operations"] = default["operations"] | merged["operations"]
    return TreatmentTable.model_validate(merged)


def _describe_error(error: ValidationError) -> str:
    # A misspelt key also makes the correct key missing, so it is reported first.
    detail = min(error.errors(), key=lambda detail: detail["type"] != "extra_forbidden")
    location = "".join(f" {part + 1}" if isinstance(part, int) else f", {part}" for part in detail["loc"])
    reason = detail["msg"].removeprefix("Value error, ")
    if detail["type"] == "extra_forbidden":
        matches = get_close_matches(str(detail["loc"][-1]), [key for model in _MODELS for key in model.model_fields], 1)
        reason = "no such key here" + "".join(f"; did you mean {match}?" for match in matches)
    elif isinstance(detail["input"], str | int | float):
        reason += f", not {str(detail['input'])[:60]!r}"
    return f"{location.removeprefix(', ')}: {reason}" if location else reason
