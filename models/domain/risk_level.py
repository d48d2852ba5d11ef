"""Risk levels, and the level that follows from the time until a road is likely to be slippery."""

import math
from collections.abc import Iterable
from enum import IntEnum

from roadice.models.domain.arrays import Floats
from roadice.models.domain.horizon import DEFAULT_HORIZON

DEFAULT_THRESHOLD = 0.2  # the probability from which an event is likely: a treatment's cost over the loss it prevents


class Level(IntEnum):
    """Maintenance guidance. A larger value needs attention sooner."""

    CLEAR = 0
    YELLOW = 1
    UNKNOWN = 2
    ORANGE = 3
    RED = 4


LEVEL_LEADS_MIN = {Level.RED: 120, Level.ORANGE: 360, Level.YELLOW: 720}
# Levels, onsets and every `*_12h` value look this far ahead, however long a forecast's horizon is.
LEVEL_WINDOW_MIN = LEVEL_LEADS_MIN[Level.YELLOW]
LEVEL_WINDOW_INDEX = DEFAULT_HORIZON.get_index(LEVEL_WINDOW_MIN)  # the same in every horizon


def classify_lead_time(remaining_min: float) -> Level:
    """Return the level of a road from the time until it is likely to be slippery.

    Parameters
    ----------
    remaining_min : float
        That time, in minutes. Zero or negative if it has passed, and infinity if it is not forecast.

    Returns
    -------
    Level
        RED, ORANGE, YELLOW or CLEAR.
    """
    for level, lead_min in LEVEL_LEADS_MIN.items():
        if remaining_min <= lead_min:
            return level
    return Level.CLEAR


def find_threshold_lead_min(probabilities: Floats, threshold: float) -> float:
    """Return the lead at which a cumulative probability reaches a threshold, by linear interpolation.

    Parameters
    ----------
    probabilities : ndarray, shape (lead,)
        The probability that an event has occurred by each lead of any horizon. 1 means that it is occurring now.
    threshold : float
        A probability above 0.

    Returns
    -------
    float
        Minutes from the issue time, or infinity if the threshold is not reached within `LEVEL_WINDOW_MIN`.
    """
    values: list[float] = probabilities[: LEVEL_WINDOW_INDEX + 1].tolist()
    if values[0] == 1:
        return 0
    previous_lead_min, previous_probability = 0, 0.0
    for lead_min, probability in zip(DEFAULT_HORIZON.leads_min, values, strict=True):
        if probability >= threshold:
            fraction = (threshold - previous_probability) / (probability - previous_probability)
            return previous_lead_min + fraction * (lead_min - previous_lead_min)
        previous_lead_min, previous_probability = lead_min, probability
    return math.inf


def compute_risk_levels(
    slippery_probabilities: Floats, threshold: float, min_level: Level, offsets_min: Iterable[int] = (0,)
) -> list[Level]:
    """Return the levels that one forecast gives at some times after its issue, ignoring expiry.

    Parameters
    ----------
    slippery_probabilities : ndarray, shape (lead,)
        The cumulative probability of a slippery road at each lead of any horizon. NaN without data.
    threshold : float
        The probability from which a slippery road is likely.
    min_level : Level
        The floor that a safety rule sets.
    offsets_min : iterable of int, default (0,)
        Minutes after the issue time.

    Returns
    -------
    list of Level
        One for each offset.
    """
    if math.isnan(slippery_probabilities[0]):
        return [max(Level.UNKNOWN, min_level) for _ in offsets_min]
    lead_min = find_threshold_lead_min(slippery_probabilities, threshold)
    return [max(classify_lead_time(lead_min - offset_min), min_level) for offset_min in offsets_min]
