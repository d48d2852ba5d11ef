"""The units of weather parameters, as tables, GRIB and CF spell them."""

from functools import cache

from roadice.feeds.parsing.units import SPEED_UNITS, TEMPERATURE_UNITS, Unit, find_unit
from roadice.models.domain.arrays import HOUR, Doubles, Floats
from roadice.models.weather.raw_run import FieldKey, Parameter

_FRACTION_ALIASES = "1 01 0to1 ratio proportion"
_PERCENT_UNITS = (Unit("%", "pct percent %rh rh%"), Unit("fraction", _FRACTION_ALIASES, 100))
_CLOUD_UNITS = (*_PERCENT_UNITS, Unit("oktas", "okta octa octas eighths", 12.5), Unit("tenths", "成", 10))
_FLUX_UNITS = (Unit("W/m²", "wm2 w/m/m watt/m2 瓦/平方米"),)
_RATE_UNITS = (
    Unit("mm/h", "mmh mmh1 mm/hr mmhr mmhr1 mm/hour 毫米/小时"),
    Unit("kg m-2 s-1", "kg/m2/s kg/m2s mm/s mms1", HOUR),
    Unit("m/s", "ms1", 1000 * HOUR),
    Unit("in/h", "in/hr inh inch/h", 25.4),
)
# A total, converted to the parameter's unit times hours.
AMOUNT_UNITS = (
    Unit("mm", "毫米 kgm2 kg/m2"),
    Unit("m", "mofwaterequivalent", 1000),
    Unit("cm", "厘米", 10),
    Unit("in", "inch inches", 25.4),
    Unit("0.1 mm", "", 0.1),
)
_ENERGY_UNITS = (Unit("J/m²", "jm2 wm2s wsm2 ws/m2", 1 / HOUR), Unit("MJ/m²", "mjm2", 1e6 / HOUR))

_RATE_PARAMETERS = [parameter for parameter in Parameter if parameter.endswith("_mm_h")]
# The first unit of each tuple is the parameter's own.
PARAMETER_UNITS: dict[Parameter, tuple[Unit, ...]] = {
    **dict.fromkeys(Parameter, (Unit("fraction", _FRACTION_ALIASES), Unit("%", "pct percent", 0.01))),
    **{p: (*TEMPERATURE_UNITS, Unit("K", "degk degreesk", 1, 273.15)) for p in Parameter if p.endswith("_c")},
    **{parameter: SPEED_UNITS for parameter in Parameter if parameter.endswith("_ms")},
    **{parameter: _FLUX_UNITS + _ENERGY_UNITS for parameter in Parameter if parameter.endswith("_w_m2")},
    **dict.fromkeys(_RATE_PARAMETERS, _RATE_UNITS + AMOUNT_UNITS),
    Parameter.HUMIDITY_PCT: _PERCENT_UNITS,
    Parameter.CLOUD_COVER_PCT: _CLOUD_UNITS,
    Parameter.PRECIP_STEP_MM: AMOUNT_UNITS,
}


def find_parameter_unit(parameter: Parameter, text: str) -> Unit | None:
    """Return the unit of `parameter` that `text` names, or None."""
    return find_unit(text, PARAMETER_UNITS[parameter])


@cache
def is_total(unit: Unit) -> bool:
    """Return whether `unit` measures an amount over a period rather than a rate."""
    return unit in AMOUNT_UNITS or unit in _ENERGY_UNITS


def convert_field(key: FieldKey, unit: Unit, values: Doubles | Floats) -> Floats:
    """Convert `values` to the parameter's unit. A total becomes a mean over the key's period, which is not empty."""
    scale = unit.scale * HOUR / (key.end - key.start) if is_total(unit) else unit.scale
    return ((values - unit.offset) * scale).astype("float32")
