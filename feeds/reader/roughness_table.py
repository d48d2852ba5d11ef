"""Read a table of pavement surveys, one row per visit to a section, in any format that readings may have."""

import io
import re
import time
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self, cast

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from roadice.feeds.errors import InputError, add_path_to_errors, quote_headers, quote_value
from roadice.feeds.formats.detection import SAMPLE_BYTES, read_tables
from roadice.feeds.formats.text_table import TextTable
from roadice.feeds.parsing.numbers import (
    detect_decimal_mark,
    encode_distinct_cells,
    is_missing,
    normalise_identifier,
    parse_number,
    parse_numeric_column,
)
from roadice.feeds.parsing.text import clean_cell, normalise_key
from roadice.feeds.parsing.timestamps import YEAR_S, parse_timestamps
from roadice.feeds.parsing.units import Unit
from roadice.feeds.schema.mapping import ColumnMapping, ImportMapping
from roadice.models.domain.arrays import Doubles, Indices, Mask
from roadice.models.roughness.dataset import RoughnessDataset, build_roughness_dataset

MAX_CELLS = 20_000_000
MAX_INPUTS = 100

_MAX_INPUT_CATEGORIES = 12  # a categorical column with more values is treated as a region, such as a state
_MAX_REGION_CATEGORIES = 64
_MIN_ROWS_PER_REGION = 20
_NUMERIC_SAMPLE_CELLS = 1000
_PREVIOUS_IRI_TOLERANCE, _MAX_MISMATCH_FRACTION = 0.25, 0.05
_MAX_FUTURE_YEARS = 40  # a later two-digit year, as in 3/17/92, belongs to the previous century
_DIMENSIONLESS, _PERCENT = Unit(""), Unit("%")
# The headers of each role, in order of preference. A comma joins the columns of a composite key: LTPP's section ids
# are unique only within a state.
_DEFAULT_HEADERS = {
    "target": ("mean_iri", "iri", "IRI (m/km)", "IRI (in/mi)", "mri", "roughness", "平整度", "国际平整度指数"),
    "section": ("state_code,shrp_id", "section_id", "section", "segment_id", "segment", "路段编号", "路段"),
    "date": ("visit_date", "survey_date", "date", "检测日期", "日期", "year", "年份"),
    "previous": ("prev_iri", "previous_iri", "iri_prev", "last_iri"),
}
_IDENTIFIER_HEADER_PATTERN = re.compile(r"(?i)(^|[\W_])(id|code|index_level_0|unnamed)([\W_]*\d*|_*)$|编号$|^$")
_ROUGHNESS_HEADER_PATTERN = re.compile(r"(?i)(^|[\W_])(iri|prev|previous)($|[\W_])|平整度")


@dataclass(frozen=True)
class SurveyColumns:
    """The header of each role and input. None means that `read_survey` detects it."""

    target: str | None = None
    section: Sequence[str] | None = None
    date: str | None = None
    previous: str | None = None
    numbers: Sequence[str] | None = None  # the numeric inputs; a request for training may list categorical ones too
    categories: dict[str, list[str]] = field(default_factory=dict)  # the values of each categorical input

    def to_dict(self) -> dict[str, Any]:
        """Return the form that roughness model files store. Its keys must not change."""
        return {
            "target": self.target,
            "section": self.section,
            "date": self.date,
            "previous": self.previous,
            "numbers": self.numbers,
            "categories": self.categories,
        }

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        """Build an instance from the result of `to_dict`. A missing key takes the field's default."""
        return cls(
            target=stored.get("target"),
            section=stored.get("section"),
            date=stored.get("date"),
            previous=stored.get("previous"),
            numbers=stored.get("numbers"),
            categories=stored.get("categories", {}),
        )


@dataclass(frozen=True, eq=False)
class SurveyFile:
    """The result of `read_survey`."""

    survey: RoughnessDataset
    columns: SurveyColumns
    row_keys: pd.DataFrame  # the section and date cells of each row, unparsed
    notes: list[str]


def read_survey(
    path: Path,
    mapping: ImportMapping,
    requested_columns: SurveyColumns,
    ignore: Sequence[str] = (),
    *,
    for_training: bool,
) -> SurveyFile:
    """Read the survey table in `path`, or raise InputError.

    With `for_training`, the columns that `requested_columns` leaves as None are detected, and the headers in `ignore`
    are not used as inputs. Otherwise `requested_columns` is from a trained model, and only its inputs must exist.
    """
    with add_path_to_errors(path):
        table = _SurveyTable(path, mapping, requested_columns)
        columns = _resolve_roles(table, requested_columns, for_training)
        if for_training:
            columns = _select_inputs(table, columns, ignore)
        inputs, regions = _parse_inputs(table, columns)
        iri, stated_previous_iri = table.parse_iri(columns.target), table.parse_iri(columns.previous)
        section_indices, years = table.parse_section_indices(columns.section or ()), table.parse_years(columns.date)
        dataset = build_roughness_dataset(inputs, iri, section_indices, years, stated_previous_iri, regions)
    mismatch_count = (np.abs(dataset.previous_iri / stated_previous_iri - 1) > _PREVIOUS_IRI_TOLERANCE).sum()
    if mismatch_count > _MAX_MISMATCH_FRACTION * len(iri):
        table.notes.append(
            f"in {mismatch_count:,} rows {columns.previous} is over {_PREVIOUS_IRI_TOLERANCE:.0%} off the section's "
            "earlier visit, which is used instead"
        )
    key_headers = [*(columns.section or ()), *([columns.date] if columns.date else [])]
    row_keys = pd.DataFrame({header: table.columns[header].to_pylist() for header in key_headers})
    return SurveyFile(dataset, columns, row_keys, table.notes)


def _resolve_roles(table: _SurveyTable, requested: SurveyColumns, for_training: bool) -> SurveyColumns:
    """Return `requested` with the table's own headers for the target, section, date and previous IRI."""
    headers = {role: table.resolve_role(role, getattr(requested, role), for_training) for role in _DEFAULT_HEADERS}
    target, date, previous = (next(iter(headers[role]), None) for role in ("target", "date", "previous"))
    if for_training and not (target and headers["section"]):
        description, option = ("the section id", "--section") if target else ("the IRI", "--target")
        raise InputError(f"no column is known to contain {description}: name it with {option}. {table.header_hint}")
    return replace(requested, target=target, section=headers["section"], date=date, previous=previous)


def _select_inputs(table: _SurveyTable, columns: SurveyColumns, ignored_headers: Sequence[str]) -> SurveyColumns:
    """Classify the inputs as numeric or categorical.

    By default every column is an input, except ids, free text and other measures of roughness, which leak the target.
    """
    excluded_headers = {columns.target, columns.date, columns.previous, *(columns.section or ())}
    excluded_headers.update(map(table.find_header, ignored_headers))
    requested_headers = [table.find_header(name) for name in columns.numbers or ()]
    if columns.target in requested_headers:
        raise InputError(f"{columns.target} is the target, so it cannot be an input")
    max_categories = np.clip(table.row_count / _MIN_ROWS_PER_REGION, _MAX_INPUT_CATEGORIES, _MAX_REGION_CATEGORIES)
    numeric_headers, categories, unused_headers = [], {}, []
    # Sorting makes the result independent of the column order.
    for header in sorted(requested_headers or table.columns.keys() - excluded_headers, key=normalise_key):
        labels = [label for label, _ in Counter(table.parse_labels(header)).most_common() if label]
        is_excluded_name = _IDENTIFIER_HEADER_PATTERN.search(header) or _ROUGHNESS_HEADER_PATTERN.search(header)
        if not requested_headers and (len(labels) < 2 or is_excluded_name):
            unused_headers.append(header)
        elif table.is_numeric(header):
            numeric_headers.append(header)
        elif requested_headers or len(labels) <= max_categories:
            categories[header] = sorted(labels[:_MAX_REGION_CATEGORIES])
        else:
            unused_headers.append(header)
    if unused_headers:
        table.notes.append(f"not used as inputs, unless --inputs names them: {', '.join(filter(None, unused_headers))}")
    input_count = len(numeric_headers) + len(categories)
    if not 0 < input_count <= MAX_INPUTS:
        raise InputError(f"{input_count} columns are inputs: name 1 to {MAX_INPUTS} with --inputs")
    return replace(columns, numbers=numeric_headers, categories=categories)


def _parse_inputs(table: _SurveyTable, columns: SurveyColumns) -> tuple[dict[str, Doubles], dict[str, Doubles]]:
    """Return the inputs and the regions by name. Each categorical column is one-hot encoded."""
    inputs = {name: table.parse_numbers(table.find_header(name)) for name in columns.numbers or ()}
    regions: dict[str, Doubles] = {}
    for name, categories in columns.categories.items():
        labels = table.parse_labels(table.find_header(name))
        destination = inputs if len(categories) <= _MAX_INPUT_CATEGORIES else regions
        for category in categories:
            destination[f"{name} = {category}"] = np.where(labels == "", np.nan, labels == category)
    return inputs, regions


class _SurveyTable:
    """The data rows of a file, as one column of strings per header."""

    def __init__(self, path: Path, mapping: ImportMapping, requested_columns: SurveyColumns) -> None:
        tables, self.notes = _read_survey_tables(path, mapping, requested_columns)
        headers = tables[0].headers
        keys = [normalise_key(header) for header in headers]
        for header, key in zip(headers, keys, strict=True):
            if key and keys.count(key) > 1:
                raise InputError(f"two columns have the header {quote_value(header)}")
        self._parts = [(table, table.find_data_rows()) for table in tables]
        for table, rows in self._parts:
            if table.headers != headers:
                raise InputError(f"{table.format_location(0)}: the headers change. Put each table in a separate file")
            if malformed_rows := table.malformed_rows.keys() & set(rows.tolist()):
                row_index = min(malformed_rows)
                raise InputError(f"{table.format_location(row_index)}: {table.malformed_rows[row_index]}")
        self.row_count = sum(len(rows) for _, rows in self._parts)
        if not self.row_count:
            raise InputError("the file contains no rows")
        self.columns = {
            header: pa.concat_arrays([table.columns[index].take(rows) for table, rows in self._parts])
            for index, header in enumerate(headers)
        }
        self.header_hint = f"The columns are {quote_headers(headers)}"
        self._mapping = mapping
        self._headers_by_key = dict(zip(keys, headers, strict=True))
        self._decimal_mark = mapping.decimal or detect_decimal_mark(
            column for column in self.columns.values() if parse_number(column[0].as_py())
        )

    def find_header(self, name: str) -> str:
        """Return the header that equals `name` after normalisation, or raise InputError."""
        if normalise_key(name) not in self._headers_by_key:
            raise InputError(f"no column {quote_value(name)}. {self.header_hint}")
        return self._headers_by_key[normalise_key(name)]

    def resolve_role(self, role: str, requested: str | Sequence[str] | None, is_required: bool) -> list[str]:
        """Return the `requested` headers or else the default ones of `role`. `is_required` forbids that fallback."""
        names = [requested] if isinstance(requested, str) else requested or []
        if names and is_required:
            return [self.find_header(name) for name in names]
        for candidate in filter(None, [names, *(default.split(",") for default in _DEFAULT_HEADERS[role])]):
            if all(normalise_key(name) in self._headers_by_key for name in candidate):
                return [self.find_header(name) for name in candidate]
        return []

    def is_numeric(self, header: str) -> bool:
        """Return whether most of the column's distinct, non-missing cells are numbers."""
        cells, _ = encode_distinct_cells(self.columns[header])
        sample = [cell for cell in cells if not is_missing(cell)][:_NUMERIC_SAMPLE_CELLS]
        return sum(parse_number(cell) is not None for cell in sample) > len(sample) / 2

    def parse_labels(self, header: str) -> NDArray[np.object_]:
        """Return the case-folded text of each row, or "" where it is missing."""
        cells, cell_indices = encode_distinct_cells(self.columns[header])
        labels = (unicodedata.normalize("NFKC", normalise_identifier(cell)).casefold().rstrip(".") for cell in cells)
        return np.array(["" if is_missing(label) else label for label in labels], dtype=object)[cell_indices]

    def parse_numbers(self, header: str) -> Doubles:
        """Return the number in each row, or NaN where it is missing."""
        values, is_invalid = parse_numeric_column(
            self.columns[header],
            _DIMENSIONLESS,
            (_PERCENT,),
            self._mapping.missing,
            self._decimal_mark,
            allow_thousands=True,
            word_values={},
        )
        self._raise_on_invalid_cell(header, is_invalid, "is not a number")
        return values

    def parse_iri(self, header: str | None) -> Doubles:
        """Return the IRI of each row, or NaN throughout if there is no `header`."""
        if not header:
            return np.full(self.row_count, np.nan)
        values = self.parse_numbers(header)
        reason = "is not an IRI, which must be above 0. Leave the cell empty if none was measured"
        self._raise_on_invalid_cell(header, values <= 0, reason)
        return values

    def parse_section_indices(self, headers: Sequence[str]) -> Indices:
        """Number the sections in order of first appearance. Without `headers`, each row is a separate section."""
        if not headers:
            return np.arange(self.row_count, dtype=np.intp)
        labels = pd.DataFrame({header: self.parse_labels(header) for header in headers})
        is_blank = (labels == "").all(axis=1).to_numpy()
        self._raise_on_invalid_cell(headers[0], is_blank, "is not a section id, which every data row requires")
        return np.array(labels.groupby(list(headers), sort=False).ngroup(), dtype=np.intp)

    def parse_years(self, header: str | None) -> Doubles:
        """Return each row's year or date as a decimal year, or NaN where it is missing."""
        if header is None:
            return np.full(self.row_count, np.nan)
        labels = self.parse_labels(header)
        if all(re.fullmatch(r"(\d{4})?", label) for label in set(labels)):
            return self.parse_numbers(header)
        timestamps = parse_timestamps(self.columns[header], self._mapping.date_order).local_times
        self._raise_on_invalid_cell(header, np.isnan(timestamps) & (labels != ""), "is not a date")
        is_previous_century = timestamps > time.time() + _MAX_FUTURE_YEARS * YEAR_S
        return np.asarray(1970 + timestamps / YEAR_S - 100 * is_previous_century)

    def _raise_on_invalid_cell(self, header: str, is_invalid: Mask, reason: str) -> None:
        """Raise InputError with the location and text of the first invalid cell, if there is one."""
        if is_invalid.any():
            index = int(is_invalid.argmax())
            table, row_index = [(table, row_index) for table, rows in self._parts for row_index in rows][index]
            cell = quote_value(clean_cell(self.columns[header][index].as_py()))
            raise InputError(f"{table.format_location(int(row_index))}: {cell} in {header} {reason}")


def _read_survey_tables(
    path: Path, mapping: ImportMapping, requested: SurveyColumns
) -> tuple[list[TextTable], list[str]]:
    """Return the non-empty tables and the notes of `path`. The default and requested names identify the header row."""
    default_names = (name for defaults in _DEFAULT_HEADERS.values() for names in defaults for name in names.split(","))
    requested_names = (requested.target, requested.date, *(requested.section or ()), *(requested.numbers or ()))
    known_names = filter(None, (*default_names, *requested_names, *requested.categories))
    mapping = mapping.model_copy(update={"columns": {name: ColumnMapping(column=name) for name in known_names}})
    tables, notes, cell_count = [], dict[str, None](), 0
    with path.open("rb", buffering=SAMPLE_BYTES) as file:
        try:
            for table in read_tables(cast(io.BufferedReader, file), path.stat().st_size, mapping):
                notes |= dict.fromkeys(table.notes)
                if len(table):
                    tables.append(table)
                cell_count += len(table) * len(table.headers)
                if cell_count > MAX_CELLS:
                    raise InputError(f"the file has over {MAX_CELLS:,} cells, which is the limit. Split it")
        except InputError as error:
            cause, _, mapping_hint = str(error).partition(" Name the columns in a mapping")
            option_hint = " Name the columns with --target and --section" if mapping_hint else ""
            raise InputError(cause + option_hint) from error
    if not tables:
        raise InputError("the file contains no rows")
    return tables, list(notes)
