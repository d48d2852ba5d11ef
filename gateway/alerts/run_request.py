"""A request to log a salting run, as every interface passes it to the alert service."""

import hashlib
import math
from dataclasses import astuple, dataclass, replace

from roadice.cluster.settings import MAX_SALT_HOURS
from roadice.errors import InvalidError
from roadice.gateway.notifications.payloads import format_timestamp, to_datetime
from roadice.models.decisions.salting import SALT_FRACTIONS
from roadice.models.domain.arrays import DAY, MINUTE
from roadice.models.domain.station import MAX_TEXT_LENGTH
from roadice.models.domain.stretch import Direction

MAX_CLOCK_SKEW_S = 5 * MINUTE
MAX_RUN_AGE_S = 300 * DAY  # a whole winter, and less than a mistyped year
MAX_RUNS_PER_CALL = 5000
MAX_RATE_G_M2 = 1000
MAX_TONNES = 10_000
MAX_KILOMETRE = 100_000
MAX_TEXT_LENGTHS = {
    "road": MAX_TEXT_LENGTH,
    "material": 40,
    "vehicle": 80,
    "plan_id": 120,
    "note": 500,
    "request_id": 200,
}


@dataclass(frozen=True)
class RunRequest:
    """The constructor raises InvalidError, naming the field, for an invalid value.

    Attributes:
        road: In any spelling.
        start: In epoch seconds; by default now.
        hours: How long the run suppresses the ice alert; by default the setting `salt_hours`.
        from_km, to_km: In either order. With neither, the run covers the whole road.
        material: Free text. Those in SALT_FRACTIONS also feed the heat balance.
        request_id: Chosen by the caller. A second request with the same id returns the first one's run.
    """

    road: str
    start: int | None = None
    hours: float | None = None
    direction: Direction = Direction.BOTH
    from_km: float | None = None
    to_km: float | None = None
    material: str = ""
    rate_g_m2: float | None = None
    tonnes: float | None = None
    vehicle: str = ""
    plan_id: str = ""
    note: str = ""
    request_id: str = ""

    def __post_init__(self) -> None:
        for name, max_length in MAX_TEXT_LENGTHS.items():
            if len(getattr(self, name)) > max_length:
                raise InvalidError(f"{name} has {len(getattr(self, name))} characters, but may have {max_length}")
        for name, min_value, max_value in (
            ("hours", math.ulp(0), MAX_SALT_HOURS),
            ("from_km", -MAX_KILOMETRE, MAX_KILOMETRE),
            ("to_km", -MAX_KILOMETRE, MAX_KILOMETRE),
            ("rate_g_m2", 0, MAX_RATE_G_M2),
            ("tonnes", 0, MAX_TONNES),
        ):
            if (value := getattr(self, name)) is not None and not min_value <= value <= max_value:
                lower_bound = "above 0" if name == "hours" else f"at least {min_value}"
                raise InvalidError(f"{name}={value:g} must be {lower_bound} and at most {max_value}")

    def normalise_values(self, road: str) -> RunRequest:
        """Return the request on `road`, with its kilometres in ascending order and a known material's usual name."""
        from_km, to_km = self.from_km, self.to_km
        if from_km is not None and to_km is not None and from_km > to_km:
            from_km, to_km = to_km, from_km
        material = "_".join(self.material.casefold().replace("-", "").split())
        material = material if material in SALT_FRACTIONS else self.material.strip()
        return replace(self, road=road, from_km=from_km, to_km=to_km, material=material)

    def compute_digest(self) -> str:
        """Return a hash of all that the request says about the run."""
        values = astuple(replace(self, request_id=""))
        text = repr([float(value) if isinstance(value, int) else value for value in values])
        return hashlib.sha256(text.encode()).hexdigest()[:32]

    def resolve_start(self, now: int) -> int:
        """Return the run's start. Raise InvalidError if it is in the future or more than MAX_RUN_AGE_S ago."""
        start = now if self.start is None else self.start
        if not now - MAX_RUN_AGE_S <= start <= now + MAX_CLOCK_SKEW_S:
            raise InvalidError(
                f"start={format_timestamp(max(start, 0))} must be within the {MAX_RUN_AGE_S // DAY} days "
                f"before the current time {format_timestamp(now)}",
                code="run_start_out_of_range",
                values={"days": MAX_RUN_AGE_S // DAY, "now": to_datetime(now)},
            )
        return start
