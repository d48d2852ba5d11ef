"""Compute many columns of a matrix in a few array operations, from formulas over the columns of a source matrix."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import pairwise, starmap
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from roadice.models.domain.arrays import Floats, Indices

ZERO_COLUMN = 0  # every source matrix starts with a column of zeros


@dataclass(frozen=True)
class ColumnFormula:
    """Adjacent columns that are ``transform(scale * (source[columns] - source[minus]))``. The arrays broadcast."""

    columns: ArrayLike
    _: KW_ONLY
    minus: ArrayLike = ZERO_COLUMN
    scale: ArrayLike = 1
    transform: Callable[[Floats], Floats] = np.asarray

    @property
    def width(self) -> int:
        return np.broadcast(self.columns, self.minus, self.scale).size


def allocate_columns(first_column: int, *shapes: tuple[int, ...]) -> list[Indices]:
    """Assign consecutive columns of a source matrix to some arrays.

    Parameters
    ----------
    first_column : int
    *shapes : tuple of int
        Of each array, without its row axis.

    Returns
    -------
    list of ndarray of int
        For each shape, the column of each element.
    """
    starts = np.cumsum([first_column, *map(math.prod, shapes)])
    return [start + np.arange(math.prod(shape)).reshape(shape) for start, shape in zip(starts, shapes, strict=False)]


class ColumnProgram:
    """Some formulas, arranged so that each transform runs once.

    Parameters
    ----------
    formulas : sequence of ColumnFormula
        In the order of the result's columns.
    """

    def __init__(self, formulas: Sequence[ColumnFormula]) -> None:
        operands = [np.reshape(np.broadcast_arrays(f.columns, f.minus, f.scale), (3, -1)) for f in formulas]
        outputs_by_transform = defaultdict(list)
        for output, transform in enumerate(f.transform for f in formulas for _ in range(f.width)):
            outputs_by_transform[transform].append(output)
        outputs = np.concatenate(list(outputs_by_transform.values()))
        columns, minus, scales = np.concatenate(operands, axis=1)[:, outputs]
        self._columns, self._minus = columns.astype(np.intp), minus.astype(np.intp)
        self._scales, self._output_order = scales.astype(np.float32)[None], outputs.argsort()
        ends = np.cumsum([len(group) for group in outputs_by_transform.values()]).tolist()
        self._groups = list(zip(outputs_by_transform, starmap(slice, pairwise([0, *ends])), strict=True))

    def compute_columns(self, source_parts: Sequence[NDArray[Any]]) -> Floats:
        """Evaluate the formulas.

        Parameters
        ----------
        source_parts : sequence of ndarray, each of shape (row, column)
            The source matrix after its column of zeros, from left to right.

        Returns
        -------
        ndarray, shape (row, column)
        """
        zeros = np.zeros((len(source_parts[0]), 1), dtype=np.float32)
        source = np.concatenate([zeros, *source_parts], axis=1, dtype=np.float32)
        values = (source.take(self._columns, axis=1) - source.take(self._minus, axis=1)) * self._scales
        transformed = [transform(values[:, columns]) for transform, columns in self._groups]
        return np.concatenate(transformed, axis=1).take(self._output_order, axis=1)
