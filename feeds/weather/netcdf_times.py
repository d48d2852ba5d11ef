"""The run time and valid times of a NetCDF variable."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from roadice.feeds.errors import InputError
from roadice.feeds.formats.libraries import import_reader_library
from roadice.feeds.weather.context import ReadContext
from roadice.feeds.weather.netcdf_parameters import get_attribute
from roadice.models.domain.arrays import DAY, HOUR, MINUTE, Doubles

MAX_TIME_STEPS = 1_000_000
_RUN_TIME_NAMES = ("forecast_reference_time", "reftime", "reference_time", "init_time", "run_at")
_SECONDS_BY_INITIAL = {"s": 1, "m": MINUTE, "h": HOUR, "d": DAY}  # of a unit of time


@dataclass(frozen=True)
class VariableTimes:
    """Seconds since 1970, in arrays over the variable's time `dimensions`. `start` is NaN without bounds."""

    dimensions: tuple[str, ...]
    run_at: Doubles
    start: Doubles
    end: Doubles


def read_variable_times(dataset: Any, variable: Any, context: ReadContext) -> VariableTimes:
    """Return the times of `variable`, from a valid time, or from a reference time and a forecast period."""
    coordinates = [c for c in dataset.variables.values() if set(c.dimensions) <= set(variable.dimensions)]
    listed_names = get_attribute(variable, "coordinates").split()
    coordinates.sort(key=lambda c: (c.name != "valid_time", -c.ndim, c.name not in listed_names))
    times = [c for c in coordinates if " since " in get_attribute(c, "units")]
    run = next((c for c in times if {c.name, get_attribute(c, "standard_name")} & set(_RUN_TIME_NAMES)), None)
    valid = next((c for c in times if c is not run and get_attribute(c, "standard_name") != _RUN_TIME_NAMES[0]), None)
    period = next((c for c in coordinates if get_attribute(c, "standard_name") == "forecast_period"), None)
    used_names = {name for c in (run, valid, period) if c is not None for name in c.dimensions}
    dimensions = tuple(name for name in variable.dimensions if name in used_names)
    if np.prod([len(dataset.dimensions[name]) for name in dimensions]) > MAX_TIME_STEPS:
        raise InputError(f"{variable.name} has more than the limit of {MAX_TIME_STEPS:,} time steps")

    def align_values(coordinate: Any, values: Doubles) -> Doubles:
        own_names = [name for name in dimensions if name in coordinate.dimensions]
        values = values.transpose([coordinate.dimensions.index(name) for name in own_names])
        return values.reshape([len(dataset.dimensions[name]) if name in own_names else 1 for name in dimensions])

    run_at = None if run is None else align_values(run, _decode_times(run, run[...]))
    period_s = None
    if period is not None and (unit_s := _SECONDS_BY_INITIAL.get(get_attribute(period, "units")[:1].lower())):
        period_s = align_values(period, np.ma.filled(period[...].astype(np.float64), np.nan)) * unit_s
    start: Doubles = np.array(np.nan)
    if valid is not None:
        end = align_values(valid, _decode_times(valid, valid[...]))
        if (bounds_name := get_attribute(valid, "bounds")) in dataset.variables and _is_aggregate(variable):
            bounds = _decode_times(valid, dataset[bounds_name][...])
            start, end = align_values(valid, bounds[..., 0]), align_values(valid, bounds[..., -1])
    elif run_at is not None and period_s is not None:
        end = run_at + period_s
    else:
        raise InputError(f"{variable.name} has no time coordinate with units such as 'hours since 2026-01-01'")
    if run_at is None:
        run_at = end - period_s if period_s is not None else np.array(_find_run_time(valid, end, context))
    return VariableTimes(dimensions, *np.broadcast_arrays(run_at, start, end))


def _find_run_time(valid: Any, end: Doubles, context: ReadContext) -> float:
    """Return the run time of a variable that has no coordinate for it."""
    if context.options.run_at is not None:
        return context.options.run_at
    if "reference_time" in valid.ncattrs():  # wgrib2 writes seconds since 1970
        return float(valid.reference_time)
    context.report.add_warning(
        "a NetCDF file has no forecast_reference_time, so its first valid time is the run time. --run-at overrides it"
    )
    return float(np.nanmin(end))


def _is_aggregate(variable: Any) -> bool:
    """Return whether the bounds of the time coordinate apply to `variable`, which otherwise may share it."""
    text = " ".join(get_attribute(variable, name) for name in ("name", "cell_methods", "standard_name")).lower()
    is_precipitation = any(word in text for word in ("amount", "accum", "apcp", "prec")) or variable.name == "tp"
    return is_precipitation or any(word in text for word in (": mean", ": sum", "integral", "average"))


def _decode_times(coordinate: Any, numbers: Any) -> Doubles:
    netcdf = import_reader_library("netCDF4", "NetCDF")
    units, calendar = get_attribute(coordinate, "units"), get_attribute(coordinate, "calendar") or "standard"
    if calendar.lower() not in ("standard", "gregorian", "proleptic_gregorian"):
        raise InputError(f"{coordinate.name} has calendar={calendar!r}; only the Gregorian calendar is supported")
    # The scale is linear, so two dates define it.
    origin, later = netcdf.date2num(netcdf.num2date([0, 1], units, calendar), "seconds since 1970-01-01", calendar)
    return np.asarray(np.rint(origin + np.ma.filled(numbers.astype(np.float64), np.nan) * (later - origin)))
