"""Floors on the level and the probabilities, which no learnt model, calibration or threshold can lower.

The physical floors are built in. An agency's own rules can only add to them.
"""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Literal, NamedTuple

import numpy as np

from roadice.models.domain.arrays import ONE, ZERO, Floats, Indices, Mask, create_scalar
from roadice.models.domain.forecast import STALE_AFTER_MIN, Event
from roadice.models.domain.horizon import LEADS_MIN
from roadice.models.domain.readings import Precipitation, SurfaceState
from roadice.models.domain.risk_level import Level
from roadice.models.domain.station import MAX_TEXT_LENGTH, Station, Structure, normalise_road_name
from roadice.models.features.model_input import ModelInput
from roadice.models.features.signals import Signal

MIN_ICE_FILM_MM = create_scalar(0.005)  # half the resolution of optical sensors, so any reported film counts
MIN_SNOW_FILM_MM = create_scalar(0.1)  # empirical
MAX_FILM_SURFACE_C = create_scalar(5)  # on a warmer road, a reported film is taken for dirt on the lens (empirical)
# The limits of the logistic method of Liu Xin et al. (see docs/methods.md).
MAX_SLIPPERY_GRIP, MAX_LOW_GRIP_TEMP_C = create_scalar(0.6), create_scalar(2)
MIN_WET_DAMPNESS = 0.5  # with no state reading, a road that is more likely damp than not counts as wet
_DRY, _POSSIBLE_ICE, _RAIN = map(create_scalar, (SurfaceState.DRY, SurfaceState.POSSIBLE_ICE, Precipitation.RAIN))
_NO_RULE_INDEX = -1


class PhysicalRule(NamedTuple):
    """A built-in floor: the minimum level, and the minimum probabilities of ice and of a slippery road."""

    name: str
    level: Level
    min_ice_probability: float = 0
    min_slippery_probability: float = 0
    formation_min: float = 1  # the probabilities rise linearly to their full values at this lead


# In order of precedence. The level does not depend on the probabilities, so these state how often the hazard follows.
# On the salted Lithuanian roads, a clear road turned slippery within 2 h in half of the cases of low grip, in 15% of
# those of rain on a frozen road (rounded up to the default threshold), and in 10% of those of other precipitation,
# which the model already predicts. Those logs have no films and almost no freezing rain, for which the probabilities
# are judgements.
PHYSICAL_RULES = (
    PhysicalRule("freezing_precipitation", Level.RED, 0.9, 0.9, formation_min=30),
    PhysicalRule("ice_film", Level.RED, 0.9, 0.9),
    PhysicalRule("snow_film", Level.RED, 0, 0.9),
    PhysicalRule("low_grip", Level.RED, 0, 0.5),
    PhysicalRule("rain_on_frozen_road", Level.RED, 0, 0.201, formation_min=120),  # reported as rain
    PhysicalRule("rain_on_frozen_road", Level.RED),  # drizzle, sleet, or a type that is unknown
    PhysicalRule("possible_ice", Level.YELLOW),
    PhysicalRule("unknown_state", Level.YELLOW),
)
# [rule, Event, lead]
_PROBABILITY_FLOORS = np.array(
    [
        np.outer(
            [0, rule.min_ice_probability, rule.min_slippery_probability], np.minimum(LEADS_MIN / rule.formation_min, 1)
        )
        for rule in PHYSICAL_RULES
    ],
    dtype=np.float32,
)


@dataclass(frozen=True)
class AgencyRule:
    """An agency's own floor on the level. It applies where all of its conditions hold; None is no condition.

    The field names are the keys of the rule file.
    """

    __pydantic_config__: ClassVar = {"extra": "forbid", "allow_inf_nan": False}

    name: str
    level: Literal["yellow", "orange", "red"]
    structure: Structure | None = None
    roads: tuple[str, ...] | None = None
    stations: tuple[str, ...] | None = None
    surface_temp_below_c: float | None = None  # measured, or else estimated
    air_temp_below_c: float | None = None
    min_surface_state: Literal["moist", "salted", "wet", "possible_ice"] | None = None  # that state, or a worse one
    precipitation: Literal[True] | None = None

    def __post_init__(self) -> None:
        has_control_character = any(unicodedata.category(character) == "Cc" for character in self.name)
        if has_control_character or not 0 < len(self.name.strip()) <= MAX_TEXT_LENGTH:
            raise ValueError(f"name must have 1 to {MAX_TEXT_LENGTH} printable characters, got {self.name!r:.80}")
        if () in (self.roads, self.stations):
            raise ValueError(f"rule {self.name!r} has an empty list of roads or stations, and would never apply")
        conditions = self.surface_temp_below_c, self.air_temp_below_c, self.min_surface_state, self.precipitation
        if all(condition is None for condition in conditions):
            raise ValueError(
                f"rule {self.name!r} needs surface_temp_below_c, air_temp_below_c, min_surface_state or precipitation"
            )

    def covers_station(self, station: Station) -> bool:
        """Return whether a station has the rule's structure, road and id.

        Parameters
        ----------
        station : Station
            Its road is compared regardless of case and of surrounding spaces.

        Returns
        -------
        bool
        """
        return (
            self.structure in (None, station.structure)
            and (not self.roads or normalise_road_name(station.road) in map(normalise_road_name, self.roads))
            and (not self.stations or station.id in self.stations)
        )

    def match_conditions(self, inputs: ModelInput, surface_now_c: Floats) -> Mask:
        """Return where the rule's weather conditions hold.

        Parameters
        ----------
        inputs : ModelInput
            One row for each issue time.
        surface_now_c : ndarray, shape (row,)
            The measured or estimated surface temperature in °C, which also stands in for a missing air temperature.
            A row with NaN never matches.

        Returns
        -------
        ndarray of bool, shape (row,)
        """
        values, matches = inputs.current_values.T, ~np.isnan(surface_now_c)
        if self.surface_temp_below_c is not None:
            matches &= surface_now_c < self.surface_temp_below_c
        if self.air_temp_below_c is not None:
            matches &= np.where(np.isnan(values[Signal.AIR]), surface_now_c, values[Signal.AIR]) < self.air_temp_below_c
        if self.min_surface_state:
            may_be_wet = _is_state_unknown(inputs) & (inputs.dampness >= MIN_WET_DAMPNESS)
            matches &= (values[Signal.STATE] >= SurfaceState[self.min_surface_state.upper()]) | may_be_wet
        if self.precipitation:
            matches &= (values[Signal.RAINING] == 1) | (values[Signal.SNOWING] == 1) | (values[Signal.PRECIP_RATE] > 0)
        return matches


@dataclass(frozen=True)
class SafetyPolicy:
    """The operator's settings that a forecast depends on."""

    stale_after_min: int = STALE_AFTER_MIN
    rules: tuple[AgencyRule, ...] = ()

    @cached_property
    def rule_names(self) -> list[str | None]:
        """The name for each value of `SafetyFloors.rule_index`. The last is None, for no rule."""
        return [*(rule.name for rule in PHYSICAL_RULES), *(rule.name for rule in self.rules), None]


class SafetyFloors(NamedTuple):
    """What the rules require at each issue time."""

    level: Indices  # [row]: a Level, CLEAR where no rule applies
    rule_index: Indices  # [row]: into SafetyPolicy.rule_names, -1 where no rule applies
    probability: Floats  # [row, Event, lead]: the forecast's probabilities, raised to the floors


def apply_safety_rules(
    stations: Sequence[Station],
    inputs: ModelInput,
    surface_now_c: Floats,
    probability: Floats,
    rules: Sequence[AgencyRule] = (),
) -> SafetyFloors:
    """Apply the physical floors and the agency's rules to a batch of forecasts.

    Parameters
    ----------
    stations : sequence of Station
        They select the agency's rules: one for each row, or a single one for every row.
    inputs : ModelInput
        One row for each issue time.
    surface_now_c : ndarray, shape (row,)
        The surface temperature at the issue time in °C, measured or estimated; NaN if unknown.
    probability : ndarray, shape (row, Event, lead)
        Cumulative probabilities; NaN where the station has no temperature. It is not modified.
    rules : sequence of AgencyRule

    Returns
    -------
    SafetyFloors
        For each row, the first rule that gives the highest level.
    """
    physical_matches = _match_physical_rules(inputs, surface_now_c)
    agency_matches = [
        rule.match_conditions(inputs, surface_now_c) & [rule.covers_station(station) for station in stations]
        for rule in rules
    ]
    matches = np.array([*physical_matches, *agency_matches])
    if not np.count_nonzero(matches):
        return SafetyFloors(np.zeros(len(inputs), dtype=np.intp), np.array([_NO_RULE_INDEX] * len(inputs)), probability)
    rule_levels = [*(rule.level for rule in PHYSICAL_RULES), *(Level[rule.level.upper()] for rule in rules)]
    levels = matches * np.array(rule_levels)[:, None]
    rule_indices = np.where(matches.any(axis=0), levels.argmax(axis=0), _NO_RULE_INDEX)
    return SafetyFloors(levels.max(axis=0), rule_indices, _apply_probability_floors(probability, physical_matches))


def _apply_probability_floors(probability: Floats, physical_matches: Sequence[Mask]) -> Floats:
    """Return a copy of [row, Event, lead] that is raised to the floor of each matching physical rule."""
    probability = probability.copy()
    for rows, floor in zip(physical_matches, _PROBABILITY_FLOORS, strict=True):
        if np.count_nonzero(rows):
            probability[rows] = np.where(floor > 0, np.fmax(probability[rows], floor), probability[rows])
    ice, slippery = probability[:, Event.ICE], probability[:, Event.SLIPPERY]
    probability[:, Event.ICE] = np.where(ice > slippery, slippery, ice)
    return probability


def _match_physical_rules(inputs: ModelInput, surface_now_c: Floats) -> list[Mask]:
    """Return a mask of rows for each of PHYSICAL_RULES. A negated comparison also holds for a missing value."""
    values = inputs.current_values.T
    is_frozen = surface_now_c < np.fmin(values[Signal.FREEZING_POINT], ZERO)
    is_film_plausible = ~(surface_now_c > MAX_FILM_SURFACE_C)
    is_cold = ~(np.fmin(surface_now_c, values[Signal.AIR]) > MAX_LOW_GRIP_TEMP_C)
    return [
        inputs.recent_freezing_rain,
        (values[Signal.ICE_FILM] > MIN_ICE_FILM_MM) & is_film_plausible,
        (values[Signal.SNOW_FILM] >= MIN_SNOW_FILM_MM) & is_film_plausible,
        (values[Signal.GRIP] <= MAX_SLIPPERY_GRIP) & is_cold & ~(values[Signal.STATE] > _DRY),
        (values[Signal.PRECIP_TYPE] == _RAIN) & is_frozen,
        (values[Signal.POSSIBLY_LIQUID] == ONE) & is_frozen,
        (values[Signal.STATE] == _POSSIBLE_ICE) & is_cold,
        _is_state_unknown(inputs) & (surface_now_c <= ZERO),
    ]


def _is_state_unknown(inputs: ModelInput) -> Mask:
    values = inputs.current_values
    return np.asarray(np.isnan(values[:, Signal.STATE]) | (values[:, Signal.STATE_OVERDUE] == ONE))
