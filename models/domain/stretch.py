"""A stretch of road, and the notation of its chainage and direction."""

import math
import re
import unicodedata
from dataclasses import dataclass
from enum import StrEnum

MAX_CHAINAGE_KM = 100_000
DEFAULT_MAX_STATION_DISTANCE_KM = 50.0  # a stretch further from every working station has no forecast
_KILOMETRES = r"(?:[a-z]{0,2}k|km\.?)?\s*(-?\d+)"  # ZK and YK are the left and right carriageways in Chinese surveys
_POST_AND_METRES = re.compile(_KILOMETRES + r"\s*\+\s*(\d+(?:[.,]\d+)?)\s*m?", re.ASCII)
_DECIMAL_KILOMETRES = re.compile(_KILOMETRES + r"(?:[.,](\d+))?\s*(?:km|公里)?", re.ASCII)


class Direction(StrEnum):
    """The carriageway, named by how the chainage changes for its traffic. The values are stored and public."""

    BOTH = "both"
    INCREASING = "increasing"
    DECREASING = "decreasing"


_DIRECTION_NAMES = {
    name: direction
    for direction, names in {
        Direction.BOTH: ("", "both", "all", "双向", "双幅", "全幅", "上下行"),
        Direction.INCREASING: ("increasing", "inc", "+", "forward", "上行", "上行线", "上行方向", "右幅", "正向"),
        Direction.DECREASING: ("decreasing", "dec", "-", "reverse", "下行", "下行线", "下行方向", "左幅", "反向"),
    }.items()
    for name in names
}


@dataclass(frozen=True)
class Stretch:
    """A range of one road's chainage, in km. The constructor raises ValueError unless `start_km <= end_km`."""

    road: str
    direction: Direction
    start_km: float
    end_km: float

    def __post_init__(self) -> None:
        if not -MAX_CHAINAGE_KM <= self.start_km <= self.end_km <= MAX_CHAINAGE_KM:
            raise ValueError(
                f"start_km={self.start_km} must not exceed end_km={self.end_km}, "
                f"and both must be within {MAX_CHAINAGE_KM} km of 0"
            )

    @property
    def length_km(self) -> float:
        return self.end_km - self.start_km


def parse_direction(text: str) -> Direction:
    """Parse the name of a carriageway.

    Parameters
    ----------
    text : str
        An English or Chinese name. 上行 is the direction of increasing chainage. Empty text means both.

    Returns
    -------
    Direction

    Raises
    ------
    ValueError
        For any other text, including a compass direction, which does not determine a carriageway's chainage.
    """
    name = unicodedata.normalize("NFKC", text).strip().casefold()
    if name not in _DIRECTION_NAMES:
        raise ValueError(f"direction {text[:40]!r} must be increasing (上行), decreasing (下行) or both (双向)")
    return _DIRECTION_NAMES[name]


def parse_chainage(text: str) -> float:
    """Parse a position along a road.

    Parameters
    ----------
    text : str
        A kilometre post and metres (``K123+450``, ``123+450``), or kilometres (``123.45``, ``123,45``, ``km 123``).

    Returns
    -------
    float
        In km.

    Raises
    ------
    ValueError
        If `text` has neither form, or is beyond `MAX_CHAINAGE_KM`.
    """
    normalised = unicodedata.normalize("NFKC", text).strip().casefold()
    chainage_km = math.nan
    if match := _POST_AND_METRES.fullmatch(normalised):
        chainage_km = round(float(match[1]) + float(match[2].replace(",", ".")) / 1000, 6)
    elif match := _DECIMAL_KILOMETRES.fullmatch(normalised):
        chainage_km = float(f"{match[1]}.{match[2] or 0}")
    if not abs(chainage_km) <= MAX_CHAINAGE_KM:
        raise ValueError(f"chainage {text[:40]!r} must be like K123+450 or 123.45, within {MAX_CHAINAGE_KM} km of 0")
    return chainage_km


def format_chainage(chainage_km: float) -> str:
    """Format a position along a road, to the nearest metre.

    Parameters
    ----------
    chainage_km : float

    Returns
    -------
    str
        Such as ``K123+450``. The metres are never negative, so -0.2 km is ``K-1+800``.
    """
    kilometres, metres = divmod(round(chainage_km * 1000), 1000)
    return f"K{kilometres}+{metres:03}"
