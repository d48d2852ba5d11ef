"""Array type aliases and units of time. A timestamp is a whole number of seconds since 1970, in UTC."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

type Floats = NDArray[np.float32]
type Doubles = NDArray[np.float64]
type Timestamps = NDArray[np.int64]
type Indices = NDArray[np.intp]
type Mask = NDArray[np.bool_]

MINUTE = 60
HOUR = 3600
DAY = 86400
# The maximum age of a value that replaces a missing one: the interval of an hourly station, plus jitter.
FORWARD_FILL_LIMIT_S = 65 * MINUTE


def create_scalar(value: float) -> Floats:
    """Create a constant for the code that runs for each reading.

    On one station's small arrays, NumPy's overhead exceeds the arithmetic. An operation with a 0-dimensional array of
    the same dtype takes half the time of one with a Python number.

    Parameters
    ----------
    value

    Returns
    -------
    Floats
        0-dimensional and read-only.
    """
    scalar = np.array(value, dtype=np.float32)
    scalar.flags.writeable = False
    return scalar


def create_row(values: ArrayLike) -> Floats:
    """Create a constant with a row axis, so that an operation with one station's row needs no broadcasting.

    Parameters
    ----------
    values
        Of any shape.

    Returns
    -------
    Floats
        Shape [1, ...].
    """
    return np.array(values, dtype=np.float32)[None]


ZERO, HALF, ONE, NAN = map(create_scalar, (0, 0.5, 1, np.nan))


def compute_logistic(log_odds: Floats) -> Floats:
    """Convert log-odds to a probability, without overflow.

    Parameters
    ----------
    log_odds
        Of any shape.

    Returns
    -------
    Floats
    """
    return HALF + HALF * np.tanh(HALF * log_odds)


def stack_columns(*columns: Floats) -> Floats:
    """Stack arrays along a new second axis, as `np.stack` does, but with less overhead for small arrays.

    Parameters
    ----------
    *columns
        Arrays of one shape, [row, ...].

    Returns
    -------
    Floats
        Shape [row, column, ...].
    """
    return np.array(columns).swapaxes(0, 1)


def concatenate_rows[T](parts: Sequence[T]) -> T:
    """Join batches along their first axis.

    Parameters
    ----------
    parts
        At least one array, or named tuples or dataclasses of one type whose fields are such batches.

    Returns
    -------
    object
        Of the parts' type. A single part is returned itself.
    """
    first: Any = parts[0]
    if len(parts) > 1 and isinstance(first, np.ndarray):
        first = np.concatenate(parts)
    elif len(parts) > 1:
        first = type(first)(
            *(concatenate_rows([getattr(part, name) for part in parts]) for name in first.__match_args__)
        )
    result: T = first
    return result
