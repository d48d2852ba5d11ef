"""Recognise the NetCDF variables that hold a weather parameter."""

from typing import Any

from roadice.models.weather.raw_run import Parameter

# CF standard names, then the variable names that cfgrib, wgrib2 and THREDDS write, in lower case.
_NAMES = {
    Parameter.AIR_TEMP_C: "air_temperature t2m 2t t2 tas t_2m tmp2m tmp_2maboveground temperature_height_above_ground",
    Parameter.DEW_POINT_C: "dew_point_temperature d2m 2d td_2m dpt2m dpt_2maboveground "
    "dewpoint_temperature_height_above_ground",
    Parameter.HUMIDITY_PCT: "relative_humidity r2 rh2m hurs rh_2maboveground relative_humidity_height_above_ground",
    Parameter.WIND_SPEED_MS: "wind_speed si10 sfcwind wind_10maboveground",
    Parameter.WIND_U_MS: "eastward_wind x_wind u10 10u uas ugrd_10maboveground u-component_of_wind_height_above_ground",
    Parameter.WIND_V_MS: "northward_wind y_wind v10 10v vas vgrd_10maboveground "
    "v-component_of_wind_height_above_ground",
    Parameter.CLOUD_COVER_PCT: "cloud_area_fraction tcc tcdc clt clct tcdc_entireatmosphere "
    "total_cloud_cover_entire_atmosphere",
    Parameter.PRECIP_MM_H: "precipitation_amount precipitation_flux lwe_precipitation_rate "
    "lwe_thickness_of_precipitation_amount tp prate pr tot_prec apcp apcp_surface prate_surface "
    "total_precipitation_surface_mixed_intervals_accumulation total_precipitation_surface_1_hour_accumulation",
    Parameter.SNOWFALL_MM_H: "snowfall_amount snowfall_flux lwe_snowfall_rate lwe_thickness_of_snowfall_amount sf",
    Parameter.SHORTWAVE_W_M2: "surface_downwelling_shortwave_flux_in_air surface_downwelling_shortwave_flux "
    "integral_of_surface_downwelling_shortwave_flux_in_air_wrt_time "
    "integral_wrt_time_of_surface_downwelling_shortwave_flux_in_air ssrd dswrf sdswrf rsds dswrf_surface",
    Parameter.LONGWAVE_W_M2: "surface_downwelling_longwave_flux_in_air surface_downwelling_longwave_flux "
    "integral_of_surface_downwelling_longwave_flux_in_air_wrt_time "
    "integral_wrt_time_of_surface_downwelling_longwave_flux_in_air strd dlwrf sdlwrf rlds dlwrf_surface",
}
_PARAMETERS_BY_NAME = {name: parameter for parameter, names in _NAMES.items() for name in names.split()}
_TERRAIN_NAMES = ("surface_altitude", "altitude", "orog", "hsurf", "hgt_surface", "elevation")
_UPPER_AIR_UNITS = ("Pa", "hPa", "mbar", "millibar", "millibars")


def get_attribute(variable: Any, name: str) -> str:
    """Return an attribute as text, or "" if `variable` lacks it."""
    return str(getattr(variable, name, ""))


def identify_variable(dataset: Any, variable: Any) -> Parameter | None:
    """Return the parameter that `variable` holds near the ground, or None."""
    if any(method in get_attribute(variable, "cell_methods") for method in ("maximum", "minimum")):
        return None
    for name in (*variable.dimensions, *get_attribute(variable, "coordinates").split()):
        if name in dataset.variables:
            level = dataset[name]
            is_model_level = "formula_terms" in level.ncattrs() or "model_level" in get_attribute(
                level, "standard_name"
            )
            if is_model_level or get_attribute(level, "units") in _UPPER_AIR_UNITS:
                return None
    if get_attribute(variable, "GRIB_typeOfLevel") == "surface" and variable.name == "t":  # the skin temperature
        return None
    standard_name = get_attribute(variable, "standard_name")
    return _PARAMETERS_BY_NAME.get(standard_name) or _PARAMETERS_BY_NAME.get(variable.name.lower())


def has_conventional_name(variable: Any) -> bool:
    """Return whether the name of `variable` is one that implies the standard level."""
    return variable.name.lower() in _PARAMETERS_BY_NAME or variable.name.lower().endswith(("_2m", "_10m"))


def is_terrain_height(variable: Any) -> bool:
    """Return whether `variable` is the height of the ground, in metres."""
    names = get_attribute(variable, "standard_name"), variable.name.lower()
    return any(name in _TERRAIN_NAMES for name in names) and get_attribute(variable, "units") in ("m", "gpm")
