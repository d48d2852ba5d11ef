"""Parse one column of a table as the values of a quantity or as quality flags."""

import math
import re
from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from roadice.feeds.errors import InputError, format_setting_hint, quote_value
from roadice.feeds.formats.text_table import TextTable
from roadice.feeds.parsing.code_lists import (
    BAD_FLAG_WORDS,
    COMPASS_WORDS,
    GOOD_FLAG_WORDS,
    NTCIP_STATE_OBJECTS,
    PRECIP_CODE_LISTS,
    PRECIP_WORDS,
    STATE_CODE_LISTS,
    STATE_WORDS,
    rank_hazard,
)
from roadice.feeds.parsing.numbers import (
    convert_numbers,
    is_missing,
    list_missing_numbers,
    map_distinct_cells,
    parse_number,
    parse_numeric_column,
)
from roadice.feeds.parsing.text import clean_cell, normalise_key
from roadice.feeds.parsing.units import UNITS_BY_QUANTITY
from roadice.feeds.reader.column_resolution import SourceColumn
from roadice.feeds.schema.mapping import CodeSetting, ImportMapping
from roadice.models.domain.arrays import Doubles, Mask
from roadice.models.domain.readings import Quantity

type CodeList = Mapping[str, int | None]

_QUANTITIES_WITH_THOUSANDS = (Quantity.VISIBILITY_M, Quantity.PRESSURE_HPA)
_WORD_SEPARATOR_PATTERN = re.compile(r"[/,;+&|、，；／和]|\band\b|\bor\b", re.IGNORECASE)


class UnlistedCodesError(InputError):
    """A column contains numeric codes, and the mapping specifies no code list."""


def parse_values(
    table: TextTable, quantity: Quantity, source: SourceColumn, mapping: ImportMapping, decimal_mark: str | None
) -> tuple[Doubles, Mask]:
    """Return the values of `quantity` in its canonical unit or code, and a mask of the invalid cells, which are NaN."""
    missing_values = mapping.missing + source.missing_values
    allowed_units = UNITS_BY_QUANTITY.get(quantity)
    if allowed_units and source.index in table.numbers and decimal_mark != ",":
        unit = source.unit or allowed_units[0]
        return convert_numbers(table.numbers[source.index], unit, list_missing_numbers(missing_values))
    column = table.columns[source.index]
    if allowed_units:
        return parse_numeric_column(
            column,
            source.unit or allowed_units[0],
            allowed_units,
            missing_values,
            decimal_mark,
            allow_thousands=quantity in _QUANTITIES_WITH_THOUSANDS,
            word_values=COMPASS_WORDS if quantity is Quantity.WIND_FROM_DEG else {},
        )
    if quantity is Quantity.PRECIP_TYPE:
        precip_codes = mapping.precip_codes
        return _parse_coded_column(
            column, "precip_codes", precip_codes, PRECIP_CODE_LISTS, PRECIP_WORDS, missing_values
        )
    state_codes = _select_state_codes(source.header, mapping.state_codes)
    return _parse_coded_column(column, "state_codes", state_codes, STATE_CODE_LISTS, STATE_WORDS, missing_values)


def _select_state_codes(header: str, configured_codes: CodeSetting | None) -> CodeSetting | None:
    """Return the NTCIP list whose object `header` names, unless `configured_codes` is another supplier's."""
    if configured_codes not in (None, *NTCIP_STATE_OBJECTS):
        return configured_codes
    return next((name for name, key in NTCIP_STATE_OBJECTS.items() if key in normalise_key(header)), configured_codes)


def _normalise_code(text: str) -> str:
    """Return the lookup key of a code or a word. A number keeps its sign, so that -1 differs from 1."""
    parsed = parse_number(text)
    return repr(parsed[0] + 0.0).removesuffix(".0") if parsed and not parsed[1] else normalise_key(clean_cell(text))


def _parse_coded_column(
    column: pa.Array,
    setting_name: str,
    configured_codes: CodeSetting | None,
    code_lists: Mapping[str, CodeList],
    known_words: CodeList,
    missing_values: tuple[str, ...],
) -> tuple[Doubles, Mask]:
    """Look up each cell in `configured_codes`, then in `known_words`. Return the values and the invalid cells.

    Raise UnlistedCodesError if `configured_codes` is None and most cells are numeric codes.
    """
    code_list = code_lists[configured_codes] if isinstance(configured_codes, str) else {}
    if isinstance(configured_codes, dict):
        code_list = {_normalise_code(code): known_words[normalise_key(word)] for code, word in configured_codes.items()}
    missing_codes = set(map(_normalise_code, missing_values))

    def parse_cell(text: str) -> float | None:
        code = _normalise_code(text)
        if code in missing_codes:
            return math.nan
        for lookup_table in (code_list, known_words):
            if code in lookup_table:
                return math.nan if lookup_table[code] is None else lookup_table[code]
        return math.nan if is_missing(text) else _parse_word_list(text, known_words)

    values, is_invalid = map_distinct_cells(column, parse_cell)
    if configured_codes is None and is_invalid.sum() > np.isfinite(values).sum():
        example = column.filter(is_invalid)[0].as_py()
        if parse_number(example):
            raise UnlistedCodesError(
                f"numeric codes such as {quote_value(example)} differ between suppliers: "
                f"{format_setting_hint(setting_name, 'LIST')}, where LIST is one of {', '.join(code_lists)}; "
                f"or give each code's meaning under [{setting_name}]"
            )
    return values, is_invalid


def _parse_word_list(text: str, known_words: CodeList) -> int | None:
    """Return the most hazardous code in a cell such as "Snow/Frost", or None if any of its words is unknown."""
    keys = [key for word in _WORD_SEPARATOR_PATTERN.split(clean_cell(text)) if (key := normalise_key(word))]
    codes = [code for key in keys if (code := known_words.get(key)) is not None]
    return max(codes, key=rank_hazard, default=None) if len(codes) == len(keys) else None


def find_missing_cells(column: pa.Array, source: SourceColumn, mapping: ImportMapping) -> Mask:
    """Return a mask of the cells that are blank, a conventional missing-value marker or listed under `missing`."""
    missing_codes = set(map(_normalise_code, mapping.missing + source.missing_values))
    return map_distinct_cells(column, lambda text: is_missing(text) or _normalise_code(text) in missing_codes)[0] > 0


def parse_quality_flags(column: pa.Array, mapping: ImportMapping) -> Mask:
    """Return a mask of the rows whose flag marks the value as suspect. Raise InputError for an ambiguous flag."""
    good_flags = set(map(_normalise_code, mapping.good_flags + GOOD_FLAG_WORDS))

    def is_suspect(text: str) -> bool:
        flag = _normalise_code(text)
        if is_missing(text) or flag in good_flags:
            return False
        if mapping.good_flags or flag in BAD_FLAG_WORDS:
            return True
        if flag == "unknown":  # the supplier has not assessed the value
            return False
        raise InputError(
            f"the quality flag {quote_value(clean_cell(text))} is good for some suppliers and bad for others: "
            'list the good ones in the mapping, as in good_flags = ["0"]'
        )

    return map_distinct_cells(column, is_suspect)[0] > 0
