"""The state of a road during each hour of a forecast."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from roadice.models.domain.arrays import Floats

_EVENT_COUNT = 3
_ROW_COUNT = _EVENT_COUNT + 4


@dataclass(frozen=True, eq=False)
class HourlyOutlook:
    """Index h covers the time from h to h + 1 hours after the issue time. NaN is unknown.

    Unlike a forecast's cumulative probabilities, these fall again in a thaw.
    """

    probability: Floats  # [Event, hour]: that the event is present at some time during the hour
    surface_state: Floats  # [hour]: the value of the likeliest SurfaceState
    rain_mm: Floats  # [hour]: liquid precipitation during the hour
    snow_mm: Floats  # [hour]: solid precipitation during the hour, as water
    water_mm: Floats  # [hour]: water on the road at the end of the hour, in any phase

    def __len__(self) -> int:
        return len(self.surface_state)

    def to_bytes(self) -> bytes:
        """Encode the arrays as rows of little-endian float16."""
        rows = [self.probability.ravel(), self.surface_state, self.rain_mm, self.snow_mm, self.water_mm]
        return np.concatenate(rows).astype("<f2").tobytes()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Decode an outlook.

        Parameters
        ----------
        data : bytes
            The result of `to_bytes`.

        Returns
        -------
        HourlyOutlook
        """
        rows = np.frombuffer(data, dtype="<f2").reshape(_ROW_COUNT, -1).astype(np.float32)
        return cls(rows[:_EVENT_COUNT], *rows[_EVENT_COUNT:])
