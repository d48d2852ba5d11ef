"""The units that road agencies use, and their conversion to the canonical unit of each quantity."""

from dataclasses import dataclass
from functools import lru_cache

from roadice.feeds.parsing.text import normalise_key
from roadice.models.domain.readings import Quantity


@dataclass(frozen=True, eq=False)
class Unit:
    """A source unit. The canonical value is (source value - offset) * scale."""

    name: str
    aliases: str = ""  # space-separated, in the form that normalise_key returns
    scale: float = 1
    offset: float = 0


CELSIUS = Unit("°C", "degc oc celsius degreesc degreec degreescelsius degreecelsius centigrade 摄氏度 度")
FAHRENHEIT = Unit("°F", "degf of fahrenheit degreesf degreef degreesfahrenheit 华氏度", 5 / 9, 32)
KELVIN = Unit("K", "kelvin degk", 1, 273.15)
TENTH_CELSIUS = Unit("0.1 °C", "0.1degc", 0.1)
METRE = Unit("m", "metres meters metre meter masl 米")
KILOMETRE = Unit("km", "公里 千米", 1000)

# The first unit of each tuple is the canonical one.
TEMPERATURE_UNITS = (CELSIUS, FAHRENHEIT, KELVIN, TENTH_CELSIUS)
SPEED_UNITS = (
    Unit("m/s", "ms mps ms1 m/sec meter/sec meter/second meters/second metres/second 米/秒"),
    Unit("km/h", "kmh kph kmph km/hr 公里/小时", 1 / 3.6),
    Unit("mph", "mi/h miles/hour", 0.44704),
    Unit("kn", "kt kts knot knots", 1852 / 3600),
    Unit("0.1 m/s", "", 0.1),
)
PRECIP_RATE_UNITS = (
    Unit("mm/h", "mmh mm/hr mmhr mmph mmperhour 毫米/小时"),
    Unit("in/h", "in/hr inh inhr iph", 25.4),
    Unit("mm/min", "毫米/分钟", 60),
    Unit("0.1 mm/min", "", 6),
    Unit("m/s", "meter/second meter/sec ms1", 3.6e6),
)
DISTANCE_UNITS = (
    METRE,
    KILOMETRE,
    Unit("mi", "mile miles", 1609.344),
    Unit("ft", "feet", 0.3048),
)
PRESSURE_UNITS = (
    Unit("hPa", "mb mbar millibar 百帕"),
    Unit("kPa", "", 10),
    Unit("Pa", "pascal", 0.01),
    Unit("inHg", "", 33.8639),
    Unit("mmHg", "", 1.33322),
    Unit("0.1 hPa", "", 0.1),
)
DEPTH_UNITS = (
    Unit("mm", "millimeter 毫米"),
    Unit("µm", "um", 0.001),
    Unit("cm", "厘米", 10),
    Unit("m", "meter", 1000),
    Unit("in", "inch inches", 25.4),
)
PERCENTAGE_UNITS = (Unit("%", "pct percent %rh rh% rh"), Unit("fraction", "", 100))
BEARING_UNITS = (Unit("degrees", "deg degree 度"),)
RATIO_UNITS = (Unit("ratio", "μ mu"), Unit("%", "pct percent", 0.01))

UNITS_BY_QUANTITY: dict[Quantity, tuple[Unit, ...]] = {
    **{quantity: TEMPERATURE_UNITS for quantity in Quantity if quantity.name.endswith("_C")},
    **{quantity: SPEED_UNITS for quantity in Quantity if quantity.name.endswith("_MS")},
    **{quantity: DEPTH_UNITS for quantity in Quantity if quantity.name.endswith("_MM")},
    **{quantity: PERCENTAGE_UNITS for quantity in Quantity if quantity.name.endswith("_PCT")},
    Quantity.WIND_FROM_DEG: BEARING_UNITS,
    Quantity.PRECIP_MM_H: PRECIP_RATE_UNITS,
    Quantity.VISIBILITY_M: DISTANCE_UNITS,
    Quantity.PRESSURE_HPA: PRESSURE_UNITS,
    Quantity.GRIP: RATIO_UNITS,
}


@lru_cache(maxsize=4096)
def find_unit(text: str, allowed_units: tuple[Unit, ...]) -> Unit | None:
    """Return the one of `allowed_units` whose name or alias is `text`, or None."""
    key = normalise_key(text)
    return next(
        (unit for unit in allowed_units if key == normalise_key(unit.name) or key in unit.aliases.split()), None
    )
