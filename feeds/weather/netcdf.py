"""Read CF NetCDF: grids and series at points. Only the window around the network is read, one time step at a time."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from roadice.feeds.errors import InputError, quote_headers
from roadice.feeds.formats.libraries import NETCDF_LOCK, import_reader_library
from roadice.feeds.parsing.units import Unit
from roadice.feeds.weather.context import ReadContext, format_extent
from roadice.feeds.weather.grid import GridSampler, build_grid_sampler, check_grid_size
from roadice.feeds.weather.netcdf_parameters import (
    get_attribute,
    has_conventional_name,
    identify_variable,
    is_terrain_height,
)
from roadice.feeds.weather.netcdf_times import read_variable_times
from roadice.feeds.weather.units import convert_field, find_parameter_unit, is_total
from roadice.models.domain.arrays import HOUR, Doubles, Floats
from roadice.models.weather.raw_run import FieldKey, Parameter, RawRun, is_lead_kept

_BUCKET_S = 6 * HOUR  # NCEP's totals restart at this interval
_MAX_HEIGHT_ERROR_M = 8  # between a variable's level and the standard one
_TOTAL_TOLERANCE = 1e-3  # the fraction of its maximum by which packing may make a running total decrease


def read_netcdf(path: Path, context: ReadContext) -> Iterator[RawRun]:
    """Yield one part for each variable of each run."""
    netcdf = import_reader_library("netCDF4", "NetCDF")
    try:
        _check_classic_length(path)
        with NETCDF_LOCK, netcdf.Dataset(path.absolute()) as dataset:
            yield from _read_dataset(dataset, context)
    except InputError:
        raise
    except (OSError, RuntimeError, ValueError, IndexError, TypeError, OverflowError) as error:
        raise InputError(f"the NetCDF file is corrupt, truncated or not CF-compliant ({error})") from error


def _check_classic_length(path: Path) -> None:
    """Raise ValueError if a file in the classic format is truncated, since libnetcdf reads missing data as zeros."""
    from scipy.io import netcdf_file

    with path.open("rb") as file:
        if file.read(4) in (b"CDF\x01", b"CDF\x02"):
            file.seek(0)
            with warnings.catch_warnings(action="ignore"):  # about closing the memory map after an error
                netcdf_file(file, mmap=True).close()


def _read_dataset(dataset: Any, context: ReadContext) -> Iterator[RawRun]:
    variables: dict[Parameter, Any] = {}
    for variable in sorted(dataset.variables.values(), key=lambda variable: not has_conventional_name(variable)):
        parameter = identify_variable(dataset, variable)
        if parameter and _select_levels(dataset, variable, parameter) is not None:
            variables.setdefault(parameter, variable)
    if not variables:
        raise InputError(
            "no variable is air_temperature, or another near-surface parameter, by its standard_name or its name. "
            f"The file has {quote_headers(list(dataset.variables))}"
        )
    window = _GridWindow(dataset, context)
    elevation_m = window.sampler.unknown_elevation_m
    for variable in filter(is_terrain_height, dataset.variables.values()):
        if window.has_dimensions(variable):
            elevation_m = window.read_points(variable, {}).astype(np.float32)
    for parameter, variable in variables.items():
        unit_name = get_attribute(variable, "units")
        if (unit := find_parameter_unit(parameter, unit_name)) is None:
            context.report.add_warning(f"{variable.name} is not read: its unit {unit_name!r} is unknown")
        elif not window.has_dimensions(variable):
            context.report.add_warning(f"{variable.name} is not read: it is not on the grid of latitude and longitude")
        else:
            for run_at, fields in _read_variable(dataset, variable, parameter, unit, window, context):
                run_id = context.build_run_id("netcdf", run_at)
                yield RawRun(run_id, None, window.sampler.latitude, window.sampler.longitude, elevation_m, fields)


def _select_levels(dataset: Any, variable: Any, parameter: Parameter) -> dict[str, int] | None:
    """Return the index of the standard height in each vertical dimension, or None if the variable is far from it."""
    standard_height_m = 10 if parameter.startswith("wind") else 2
    indices = {}
    for name in (*variable.dimensions, *get_attribute(variable, "coordinates").split()):
        level = dataset.variables.get(name)
        if level is None or level.ndim > 1 or not name.lower().startswith("height"):
            continue
        errors_m = abs(np.atleast_1d(level[...]).astype(np.float64) - standard_height_m)
        if errors_m.min() > _MAX_HEIGHT_ERROR_M:
            return None
        indices[name] = int(errors_m.argmin())
    return indices


def _read_variable(
    dataset: Any, variable: Any, parameter: Parameter, unit: Unit, window: _GridWindow, context: ReadContext
) -> Iterator[tuple[int, dict[FieldKey, Floats]]]:
    """Yield the run time and the fields of each run."""
    times = read_variable_times(dataset, variable, context)
    level_indices = _select_levels(dataset, variable, parameter) or {}
    for run_at in np.unique(times.run_at[~np.isnan(times.run_at)]).astype(int).tolist():
        steps = [
            tuple(step) for step in np.argwhere(times.run_at == run_at) if is_lead_kept(times.end[tuple(step)] - run_at)
        ]
        steps.sort(key=lambda step: float(times.end[step]))
        samples = [
            window.read_points(variable, level_indices | dict(zip(times.dimensions, map(int, step), strict=True)))
            for step in steps
        ]
        ends = [int(times.end[step]) for step in steps]
        starts = [int(np.fmin(times.start[step], times.end[step])) for step in steps]
        if is_total(unit) and steps and starts == ends:
            starts = _infer_period_starts(variable.name, run_at, ends, np.array(samples), context)
        keys = [FieldKey(parameter, start, end) for start, end in zip(starts, ends, strict=True)]
        fields = {
            key: convert_field(key, unit, sample)
            for key, sample in zip(keys, samples, strict=True)
            if key.start < key.end or not is_total(unit)
        }
        yield run_at, fields


def _infer_period_starts(name: str, run_at: int, ends: list[int], totals: Doubles, context: ReadContext) -> list[int]:
    """Return when each of `totals` [step, point] began, for a variable without bounds, from when they decrease."""
    decreases = (np.diff(totals, axis=0) < -_TOTAL_TOLERANCE * np.nan_to_num(totals).max()).any(axis=1)
    bucket_starts = [run_at + (end - run_at - 1) // _BUCKET_S * _BUCKET_S for end in ends]
    if not decreases.any():
        meaning, starts = "totals since the run time", [min(run_at, end) for end in ends]
    elif name.lower().startswith("apcp") and not (decreases & (np.diff(bucket_starts) == 0)).any():
        meaning, starts = "totals that restart every 6 hours", bucket_starts
    else:
        meaning, starts = "totals since the previous time step", [2 * ends[0] - ends[1], *ends[:-1]]
    context.report.add_warning(f"{name} has no time bounds; its values are read as {meaning}")
    return starts


class _GridWindow:
    """The smallest block of the horizontal dimensions that contains the nodes around the network."""

    def __init__(self, dataset: Any, context: ReadContext) -> None:
        latitude, longitude = _find_coordinate(dataset, "latitude"), _find_coordinate(dataset, "longitude")
        self._dimensions = tuple(dict.fromkeys(latitude.dimensions + longitude.dimensions))
        shape = [len(dataset.dimensions[name]) for name in self._dimensions]
        check_grid_size(int(np.prod(shape)))
        north, east = (np.ma.filled(c[...].astype(np.float64), np.nan) for c in (latitude, longitude))
        if np.prod(shape) == 1 or len(shape) == 1:
            self.sampler = _select_points(north.ravel(), east.ravel(), context)
        elif latitude.dimensions == longitude.dimensions:
            self.sampler = build_grid_sampler(north.ravel(), east.ravel(), context)
        else:
            self.sampler = build_grid_sampler(north[:, None], east[None, :], context)
        node_indices = np.unravel_index(self.sampler.node_indices.ravel(), shape or (1,))
        self._slices = [slice(int(indices.min()), int(indices.max()) + 1) for indices in node_indices]
        self._window_indices = tuple(indices - indices.min() for indices in node_indices)

    def has_dimensions(self, variable: Any) -> bool:
        """Return whether `variable` has all the horizontal dimensions."""
        return set(self._dimensions) <= set(variable.dimensions)

    def read_points(self, variable: Any, indices: dict[str, int]) -> Doubles:
        """Return `variable` at the points. Other dimensions, such as the ensemble member, take `indices` or 0."""
        selection: dict[str, int | slice] = {**indices, **dict(zip(self._dimensions, self._slices, strict=False))}
        block = variable[tuple(selection.get(name, 0) for name in variable.dimensions)]
        block_dimensions = [name for name in variable.dimensions if name in self._dimensions]
        block = np.ma.asarray(block).transpose([block_dimensions.index(name) for name in self._dimensions])
        node_values = np.ma.filled(np.ma.atleast_1d(block)[self._window_indices].astype(np.float64), np.nan)
        return self.sampler.interpolate_nodes(node_values.reshape(self.sampler.weights.shape))


def _find_coordinate(dataset: Any, name: str) -> Any:
    unit = "degrees_north" if name == "latitude" else "degrees_east"
    for variable in dataset.variables.values():
        is_named = variable.name.lower() in (name, name[:3]) or get_attribute(variable, "standard_name") == name
        if is_named and variable.ndim <= 2:
            return variable
    for variable in dataset.variables.values():
        if get_attribute(variable, "units") == unit and variable.ndim <= 2:
            return variable
    raise InputError(f"the file has no {name} variable, which CF requires for a projected or rotated grid too")


def _select_points(latitude: Doubles, longitude: Doubles, context: ReadContext) -> GridSampler:
    """Return a sampler that takes the file's own points, where they are near the network."""
    indices = np.flatnonzero(context.find_points_in_reach(latitude, longitude))
    if not len(indices):
        raise InputError(f"the points ({format_extent(latitude, longitude)}) are all too far from the network")
    east = (longitude[indices] + 180) % 360 - 180
    weights = np.ones((len(indices), 1))
    return GridSampler(latitude[indices].astype(np.float32), east.astype(np.float32), indices[:, None], weights)
