"""Vectorised backward searches in each column of a [row, column] array."""

import numpy as np
from numpy.typing import NDArray

from roadice.models.domain.arrays import Floats, Indices, Mask, Timestamps


def find_last_rows(mask: Mask) -> Indices:
    """Find, for each cell, the last row up to its own in which its column is True.

    Parameters
    ----------
    mask
        Shape [row, column].

    Returns
    -------
    Indices
        Shape [row, column]. 0 where there is no such row.
    """
    return np.maximum.accumulate(mask * np.arange(len(mask))[:, None], axis=0)


def find_previous_rows(values: Floats) -> Indices:
    """Find, for each cell, the last earlier row in which its column is not NaN.

    Parameters
    ----------
    values
        Shape [row, column], in any unit.

    Returns
    -------
    Indices
        Shape [row, column]. 0 where there is no such row.
    """
    previous_rows = np.zeros_like(values, dtype=np.intp)
    previous_rows[1:] = find_last_rows(~np.isnan(values[:-1]))
    return previous_rows


def take_rows[T: np.generic](table: NDArray[T], rows: Indices) -> NDArray[T]:
    """Index each column by its own rows, as `np.take_along_axis` does along the first axis.

    Parameters
    ----------
    table
        Shape [row, column].
    rows
        Shape [row, column]: for each cell, the row of `table` to read.

    Returns
    -------
    NDArray
        Shape [row, column], with ``table[rows[i, j], j]`` in cell ``[i, j]``.
    """
    if rows.strides[0] < rows.strides[1]:  # Fortran order, which is faster for long series
        return np.asarray(table.T.take(rows.T + len(table) * np.arange(table.shape[1])[:, None]).T)
    return np.asarray(table.take(rows * table.shape[1] + np.arange(table.shape[1])))


def forward_fill(times: Timestamps, values: Floats, limit_s: int) -> Floats:
    """Replace each NaN with its column's last value, if that is recent enough.

    Parameters
    ----------
    times
        Shape [row], in seconds since 1970, ascending.
    values
        Shape [row, column], in any unit.
    limit_s
        The maximum age of a replacement, in seconds.

    Returns
    -------
    Floats
        Shape [row, column], in the unit of `values`.
    """
    rows = find_last_rows(~np.isnan(values))
    return np.where(times[:, None] - times[rows] <= limit_s, take_rows(values, rows), np.float32(np.nan))
