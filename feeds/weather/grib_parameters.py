"""Recognise the GRIB messages that hold a weather parameter."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from roadice.models.weather.raw_run import Parameter

type GribTarget = Parameter | Literal["terrain"]

STANDARD_GRAVITY_M_S2 = 9.80665
# The snow fraction of each precipitation type in WMO code table 4.201. Freezing rain and drizzle arrive as liquid.
SNOW_FRACTIONS_BY_TYPE = {1: 0, 2: 0, 3: 0, 4: 0.5, 5: 1, 6: 1, 7: 0.5, 8: 1, 9: 1, 10: 1, 11: 0, 12: 0}


class GribParameter(NamedTuple):
    """What a message holds."""

    target: GribTarget
    unit: str  # empty if ecCodes' `units` key states it
    level: str  # a key of _LEVEL_TYPES
    total_unit: str = ""  # the unit if the message is an accumulation


_SCREEN, _MAST, _SURFACE, _COLUMN = "screen", "mast", "surface", "column"
_LEVEL_TYPES = {
    _SCREEN: ("heightAboveGround",),
    _MAST: ("heightAboveGround",),
    _SURFACE: ("surface",),
    _COLUMN: ("surface", "atmosphere", "entireAtmosphere", "atmosphereSingleLayer"),
}
_HEIGHTS_M = {_SCREEN: (1, 2), _MAST: (10,)}  # ecCodes rounds 1.5 m to a whole number
_RATE, _AMOUNT = "kg m-2 s-1", "kg m-2"

# By discipline, category and number in WMO code table 4.2, which also fixes the unit.
_WMO_PARAMETERS = {
    (0, 0, 0): GribParameter(Parameter.AIR_TEMP_C, "K", _SCREEN),
    (0, 0, 6): GribParameter(Parameter.DEW_POINT_C, "K", _SCREEN),
    (0, 1, 1): GribParameter(Parameter.HUMIDITY_PCT, "%", _SCREEN),
    (0, 1, 7): GribParameter(Parameter.PRECIP_MM_H, _RATE, _SURFACE, _AMOUNT),
    (0, 1, 8): GribParameter(Parameter.PRECIP_MM_H, _AMOUNT, _SURFACE),
    (0, 1, 9): GribParameter(Parameter.LARGE_SCALE_PRECIP_MM_H, _AMOUNT, _SURFACE),
    (0, 1, 10): GribParameter(Parameter.CONVECTIVE_PRECIP_MM_H, _AMOUNT, _SURFACE),
    (0, 1, 19): GribParameter(Parameter.SNOW_FRACTION, "1", _SURFACE),
    (0, 1, 33): GribParameter(Parameter.RAIN_FLAG, "1", _SURFACE),
    (0, 1, 34): GribParameter(Parameter.FREEZING_RAIN_FLAG, "1", _SURFACE),
    (0, 1, 35): GribParameter(Parameter.ICE_PELLET_FLAG, "1", _SURFACE),
    (0, 1, 36): GribParameter(Parameter.SNOW_FLAG, "1", _SURFACE),
    (0, 1, 52): GribParameter(Parameter.PRECIP_MM_H, _RATE, _SURFACE, _AMOUNT),
    (0, 1, 53): GribParameter(Parameter.SNOWFALL_MM_H, _RATE, _SURFACE, _AMOUNT),
    (0, 2, 1): GribParameter(Parameter.WIND_SPEED_MS, "m/s", _MAST),
    (0, 2, 2): GribParameter(Parameter.WIND_U_MS, "m/s", _MAST),
    (0, 2, 3): GribParameter(Parameter.WIND_V_MS, "m/s", _MAST),
    (0, 3, 4): GribParameter("terrain", "m**2 s**-2", _SURFACE),
    (0, 3, 5): GribParameter("terrain", "m", _SURFACE),
    (0, 3, 6): GribParameter("terrain", "m", _SURFACE),
    (0, 4, 7): GribParameter(Parameter.SHORTWAVE_W_M2, "W m-2", _SURFACE, "J m-2"),
    (0, 5, 3): GribParameter(Parameter.LONGWAVE_W_M2, "W m-2", _SURFACE, "J m-2"),
    (0, 6, 1): GribParameter(Parameter.CLOUD_COVER_PCT, "%", _COLUMN),
}
# By ecCodes' short name, for GRIB 1 and for the centres' local numbers.
_NAMED_PARAMETERS = {
    name: parameter
    for names, parameter in {
        "2t t": GribParameter(Parameter.AIR_TEMP_C, "", _SCREEN),
        "2d dpt td": GribParameter(Parameter.DEW_POINT_C, "", _SCREEN),
        "2r r": GribParameter(Parameter.HUMIDITY_PCT, "", _SCREEN),
        "10si ws": GribParameter(Parameter.WIND_SPEED_MS, "", _MAST),
        "10u u": GribParameter(Parameter.WIND_U_MS, "", _MAST),
        "10v v": GribParameter(Parameter.WIND_V_MS, "", _MAST),
        "tcc": GribParameter(Parameter.CLOUD_COVER_PCT, "", _COLUMN),
        "tp prate tprate": GribParameter(Parameter.PRECIP_MM_H, "", _SURFACE),
        "cp acpcp": GribParameter(Parameter.CONVECTIVE_PRECIP_MM_H, "", _SURFACE),
        "lsp ncpcp": GribParameter(Parameter.LARGE_SCALE_PRECIP_MM_H, "", _SURFACE),
        "sf": GribParameter(Parameter.SNOWFALL_MM_H, "", _SURFACE),
        "ptype": GribParameter(Parameter.SNOW_FRACTION, "1", _SURFACE),
        "crain": GribParameter(Parameter.RAIN_FLAG, "1", _SURFACE),
        "cfrzr": GribParameter(Parameter.FREEZING_RAIN_FLAG, "1", _SURFACE),
        "cicep": GribParameter(Parameter.ICE_PELLET_FLAG, "1", _SURFACE),
        "csnow": GribParameter(Parameter.SNOW_FLAG, "1", _SURFACE),
        "ssrd sdswrf dswrf avg_sdswrf grad": GribParameter(Parameter.SHORTWAVE_W_M2, "", _SURFACE, "J m-2"),
        "strd sdlwrf dlwrf avg_sdlwrf": GribParameter(Parameter.LONGWAVE_W_M2, "", _SURFACE, "J m-2"),
        "orog z": GribParameter("terrain", "", _SURFACE),
    }.items()
    for name in names.split()
}
_FIRST_LOCAL_NUMBER = 192


def identify_message(get_key: Callable[[str], Any]) -> GribParameter | None:
    """Return what the message with the keys `get_key` holds, with its unit, or None if it is of no use."""
    parameter, has_implied_level = None, False
    code = None
    if get_key("edition") == 2:
        code = get_key("discipline"), get_key("parameterCategory"), get_key("parameterNumber")
        parameter = _WMO_PARAMETERS.get(code)
    if code is None or max(code) >= _FIRST_LOCAL_NUMBER:
        name = get_key("shortName")
        # ECMWF's GRIB 1 puts 2t and 10u on the surface.
        parameter, has_implied_level = _NAMED_PARAMETERS.get(name), name[0].isdigit()
    if parameter is None:
        return None
    if not has_implied_level:
        if get_key("typeOfLevel") not in _LEVEL_TYPES[parameter.level]:
            return None
        if parameter.level in _HEIGHTS_M and get_key("level") not in _HEIGHTS_M[parameter.level]:
            return None
    return parameter if parameter.unit else parameter._replace(unit=get_key("units"))
