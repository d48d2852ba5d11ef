"""Parse numbers and identifiers, allowing for locale and spreadsheet formatting.

A column of plain numbers is cast in one operation. Any other column is parsed once per distinct cell.
"""

import math
import re
import unicodedata
from collections.abc import Callable, Container, Iterable, Mapping
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from roadice.feeds.errors import InputError, quote_value
from roadice.feeds.parsing.code_lists import MISSING_WORDS
from roadice.feeds.parsing.text import clean_cell, normalise_key
from roadice.feeds.parsing.units import Unit, find_unit
from roadice.models.domain.arrays import Doubles, Indices, Mask

# Groups: sign, digits, exponent and suffix.
_NUMBER_PATTERN = re.compile(r"([+-]?) ?(\d[\d.,' ’]*|[.,]\d+)(e[+-]?\d{1,3})? ?(\D*)", re.IGNORECASE)
_AMBIGUOUS_MARK_PATTERN = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")  # 1,234: a decimal mark or a thousands separator
_DECIMAL_MARK_PATTERN = re.compile(r"\d([.,])(?:\d{1,2}|\d{4,})\s*$")
_GROUPED_DIGITS_PATTERN = re.compile(r"[1-9]\d{0,2}(?:[ .,'’]\d{3})+")
_DECIMAL_MARK_SAMPLE_ROWS = 100
_EMPTY_STRING = pa.scalar("")


def encode_distinct_cells(column: pa.Array) -> tuple[list[str], Indices]:
    """Return the distinct cells of `column`, and each row's index into that list."""
    encoded = column.dictionary_encode()
    return encoded.dictionary.to_pylist(), encoded.indices.to_numpy().astype(np.intp)


def map_distinct_cells(column: pa.Array, parse_cell: Callable[[str], float | None]) -> tuple[Doubles, Mask]:
    """Apply `parse_cell` to `column`. Return the values, and a mask of the rows that are NaN because it gave None."""
    cells, cell_indices = encode_distinct_cells(column)
    values = [parse_cell(cell) for cell in cells]
    is_invalid = np.array([value is None for value in values], dtype=bool)
    return np.array(values, dtype=np.float64)[cell_indices], is_invalid[cell_indices]


def is_missing(text: str) -> bool:
    """Return whether `text` is blank or a conventional marker of a missing value, such as N/A or ///."""
    return normalise_key(text).strip("/") in MISSING_WORDS


@lru_cache(maxsize=8192)
def normalise_identifier(text: str) -> str:
    """Clean a station id or a code, and undo a spreadsheet's conversion of 206 to 206.0."""
    return re.sub(r"^(\d+)[.,]0+$", r"\1", clean_cell(text))


def resolve_station_id(text: str, known_ids: Container[str]) -> str:
    """Return `normalise_identifier(text)`, or the known id to which a spreadsheet has added thousands separators."""
    station_id = normalise_identifier(text)
    if station_id not in known_ids and _GROUPED_DIGITS_PATTERN.fullmatch(cell := clean_cell(text)):
        return digits if (digits := re.sub(r"\D", "", cell)) in known_ids else station_id
    return station_id


def detect_decimal_mark(columns: Iterable[pa.Array]) -> str | None:
    """Return the first mark in the leading rows of `columns` that cannot be a thousands separator, if any."""
    cells = (cell for column in columns for cell in column[:_DECIMAL_MARK_SAMPLE_ROWS].to_pylist())
    return next((match[1] for cell in cells if (match := _DECIMAL_MARK_PATTERN.search(cell))), None)


def parse_number(text: str, decimal_mark: str | None = None, allow_thousands: bool = False) -> tuple[float, str] | None:
    """Return the number in `text` and the suffix that follows it, or None if there is no number.

    With `allow_thousands`, 1,234 is ambiguous and raises InputError unless `decimal_mark` is given.
    """
    text = re.sub("[−–—‐]", "-", unicodedata.normalize("NFKC", clean_cell(text).replace("º", "°")))
    # Accounting formats write a negative number as (1.5) or 1.5-.
    match = _NUMBER_PATTERN.fullmatch(re.sub(r"^\((.*)\)$|^([\d.,]+)-$", r"-\1\2", text))
    if match is None:
        return None
    sign, digits, exponent, suffix = match.groups("")
    digits = re.sub(r"(?<=\d)[' ’](?=\d{3}(?!\d))", "", digits).strip()
    marks = re.findall("[.,]", digits)
    if allow_thousands and _AMBIGUOUS_MARK_PATTERN.fullmatch(digits):
        if decimal_mark is None and marks == [","]:
            raise InputError(
                f'{quote_value(text)} may have a decimal comma or a thousands separator: set decimal = "," or "."'
            )
        digits = digits if marks == [decimal_mark or "."] else digits.replace(marks[0], "")
    elif len(marks) > 1 and re.fullmatch(rf"\d{{1,3}}([{marks[0]}]\d{{3}})+([.,]\d+)?", digits):
        digits = digits.replace(marks[0], "")
    try:
        return float(sign + digits.replace(",", ".") + exponent), suffix
    except ValueError:
        return None


def parse_numeric_column(
    column: pa.Array,
    column_unit: Unit,
    allowed_units: tuple[Unit, ...],
    missing_values: Iterable[str],
    decimal_mark: str | None,
    allow_thousands: bool,
    word_values: Mapping[str, float],
) -> tuple[Doubles, Mask]:
    """Return the values in the canonical unit, and a mask of the invalid cells, which are NaN.

    One of `allowed_units` within a cell overrides `column_unit`. Cells that equal one of `missing_values` are NaN but
    not invalid. `word_values` gives the values of non-numeric cells, such as compass points, by normalised key.
    """
    missing_words = {normalise_key(text) for text in missing_values if parse_number(text) is None}
    missing_numbers = list_missing_numbers(missing_values)

    def parse_cell(text: str) -> float | None:
        if (parsed := parse_number(text, decimal_mark, allow_thousands)) is None:
            key = normalise_key(text)
            return math.nan if is_missing(text) or key in missing_words else word_values.get(key)
        value, suffix = parsed
        unit = find_unit(suffix, allowed_units) if normalise_key(suffix) else column_unit
        if unit is None:
            return None
        return math.nan if value in missing_numbers else (value - unit.offset) * unit.scale

    # With a decimal comma, the cast would take the thousands separator of 1.500 for a decimal point.
    raw_values = None if allow_thousands and decimal_mark == "," else _cast_to_float(column)
    if raw_values is not None:
        return convert_numbers(raw_values, column_unit, missing_numbers)
    values, is_invalid = map_distinct_cells(column, parse_cell)
    return values, is_invalid | _erase_overflows(values)


def list_missing_numbers(missing_values: Iterable[str]) -> list[float]:
    """Return those of `missing_values` that are numbers."""
    return [parsed[0] for text in missing_values if (parsed := parse_number(text))]


def convert_numbers(raw_values: Doubles, unit: Unit, missing_numbers: Iterable[float]) -> tuple[Doubles, Mask]:
    """Return the result of `parse_numeric_column` for a column of plain numbers, in which NaN is a blank cell."""
    values = raw_values - unit.offset
    values *= unit.scale
    for missing_number in missing_numbers:
        values[raw_values == missing_number] = np.nan
    return values, _erase_overflows(values)


def _erase_overflows(values: Doubles) -> Mask:
    """Set to NaN the `values` that float32 cannot hold, and return a mask of them."""
    overflows: Mask = np.abs(values) > np.finfo(np.float32).max
    values[overflows] = np.nan
    return overflows


def _cast_to_float(column: pa.Array) -> Doubles | None:
    """Cast `column` with empty cells as NaN, or return None if any other cell is not a plain number."""
    column = pa.concat_arrays([column]) if column.offset else column
    try:
        # A new validity bitmap makes the empty cells null without copying the strings.
        validity = pc.not_equal(column, _EMPTY_STRING).buffers()[1]
        nullable = pa.Array.from_buffers(pa.string(), len(column), [validity, *column.buffers()[1:]])
        return np.asarray(nullable.cast(pa.float64()).to_numpy(zero_copy_only=False))
    except pa.ArrowInvalid:
        return None
