"""Conversion of readings to and from protobuf messages."""

from collections.abc import Iterable

import numpy as np

from roadice.cluster.tables.readings import ReadingBatch
from roadice.errors import InvalidError, LimitError
from roadice.gateway.rpc.converters.common import enum_to_proto, quantity_from_proto, timestamp_to_proto
from roadice.gateway.rpc.converters.merged_readings import copy_single_readings
from roadice.gateway.services.history import HistoryPage
from roadice.models.domain.readings import QUANTITY_BITS, SURFACE_STATES, Quantity, Readings
from roadice.models.quality.checks import QualityFlag
from roadice.protos import MAX_READINGS_PER_BATCH, MAX_STATIONS_PER_BATCH
from roadice.protos import readings_pb2 as pb
from roadice.protos.merged_series_pb2 import MergedSeries

QUANTITY_FIELDS = [quantity.name.lower() for quantity in Quantity]
# The columns that hold enums. In protobuf 0 means unknown, so their numbers are 1 above the domain values.
ENUM_COLUMNS = [*range(len(Quantity))[SURFACE_STATES], int(Quantity.PRECIP_TYPE)]


def reading_batch_from_proto(request: pb.IngestRequest) -> ReadingBatch:
    """Return the request's readings followed by the rows of its series, the order that rejection indices refer to."""
    if (message_count := len(request.readings) + len(request.series)) > MAX_READINGS_PER_BATCH:
        raise LimitError(
            f"a batch has at most {MAX_READINGS_PER_BATCH:,} readings or series, not {message_count:,}; split it"
        )
    all_series = request.series[:]
    row_counts = [len(series.times) for series in all_series]
    row_count = len(request.readings) + sum(row_counts)
    if row_count > MAX_READINGS_PER_BATCH:
        raise LimitError(f"a batch has at most {MAX_READINGS_PER_BATCH:,} readings, not {row_count:,}; split it")
    readings, single_count = Readings.from_columns(np.zeros(row_count)), len(request.readings)
    station_ids = copy_single_readings(readings[:single_count], request) if single_count else []
    if all_series:
        _copy_series(readings[single_count:], all_series, row_counts)
        station_ids += [series.station_id for series in all_series]
    indices_by_id: dict[str, int] = {}
    message_indices = [indices_by_id.setdefault(station_id, len(indices_by_id)) for station_id in station_ids]
    station_indices = np.array(message_indices, dtype=np.intp).repeat([1] * single_count + row_counts)
    if len(indices_by_id) > MAX_STATIONS_PER_BATCH:
        raise LimitError(
            f"a batch has at most {MAX_STATIONS_PER_BATCH:,} stations, not {len(indices_by_id):,}; split it"
        )
    enum_values = readings.values[:, ENUM_COLUMNS]
    readings.values[:, ENUM_COLUMNS] = np.where(enum_values == 0, np.nan, enum_values - 1)
    return ReadingBatch(list(indices_by_id), station_indices, readings)


def _copy_series(readings: Readings, all_series: list[pb.Series], row_counts: list[int]) -> None:
    """Copy `all_series`, which have `row_counts` timestamps, into `readings`, a view with one row for each."""
    if 0 in row_counts:  # an empty column is not encoded, so it would misalign the merged ones
        _validate_series(series for series in all_series if not series.times)
        all_series, row_counts = [series for series in all_series if series.times], list(filter(None, row_counts))
    merged = MergedSeries.FromString(b"".join([series.SerializeToString() for series in all_series]))
    column_counts = [len(series.columns) for series in all_series]
    series_lengths = np.array(row_counts, dtype=np.intp)
    series_starts = series_lengths.cumsum() - series_lengths
    lengths, first_rows = series_lengths.repeat(column_counts), series_starts.repeat(column_counts)
    quantities, encoded_values = np.asarray(merged.columns.quantities, dtype=np.intp) - 1, merged.columns.values[:]
    has_valid_quantities = len(quantities) == len(lengths) and ((quantities >= 0) & (quantities < len(Quantity))).all()
    if not has_valid_quantities or list(map(len, encoded_values)) != (4 * lengths).tolist():
        _validate_series(all_series)
    readings.times[:] = np.asarray(merged.times)
    rows = np.arange(lengths.sum()) + (first_rows + lengths - lengths.cumsum()).repeat(lengths)
    readings.values[rows, quantities.repeat(lengths)] = np.frombuffer(b"".join(encoded_values), dtype="<f4")
    if merged.columns.suspect_rows:
        for series, start in zip(all_series, series_starts.tolist(), strict=True):
            if MergedSeries.FromString(series.SerializeToString()).columns.suspect_rows:
                _validate_series([series])
                for column in series.columns:
                    suspect_rows = [start + row for row in column.suspect_rows]
                    readings.suspect[suspect_rows] |= QUANTITY_BITS[column.quantity - 1]


def _validate_series(all_series: Iterable[pb.Series]) -> None:
    """Raise InvalidError for the first column whose quantity, length or suspect rows are invalid."""
    for series in all_series:
        row_count = len(series.times)
        for column in series.columns:
            quantity = quantity_from_proto(column.quantity)
            if len(column.values) != row_count or max(column.suspect_rows, default=-1) >= row_count:
                raise InvalidError(
                    f"station {series.station_id[:80]!r} has {row_count} times, "
                    f"but the values or suspect rows of {QUANTITY_FIELDS[quantity]} do not match that"
                )


def history_page_to_proto(station_id: str, page: HistoryPage) -> pb.GetHistoryResponse:
    raw, flags = page.cleaned.raw, page.cleaned.flags
    response = pb.GetHistoryResponse(next_start=timestamp_to_proto(page.next_start))
    messages = [response.readings.add(station_id=station_id) for _ in range(len(raw))]
    for message, timestamp in zip(messages, raw.times.tolist(), strict=True):
        message.time.seconds = timestamp
    for column, name in enumerate(QUANTITY_FIELDS):
        rows = np.flatnonzero(~np.isnan(raw.values[:, column]))
        values = raw.values[rows, column]
        if column in ENUM_COLUMNS:
            values = values.astype(int) + 1
        for row, value in zip(rows.tolist(), values.tolist(), strict=True):
            setattr(messages[row], name, value)
    for row, column in np.argwhere(raw.suspect[:, None] & QUANTITY_BITS).tolist():
        messages[row].suspect.append(enum_to_proto(pb.Quantity, Quantity(column)))
    for row, column in np.argwhere(flags).tolist():
        fault = enum_to_proto(pb.Fault, QualityFlag(flags[row, column]))
        response.flags.add(index=row, quantity=column + 1, fault=fault)
    return response


def readings_to_proto(station_id: str, readings: Readings) -> pb.Series:
    """Return a series with a column for each quantity that has a value or a suspect flag."""
    has_value = ~np.isnan(readings.values).all(axis=0)
    has_suspect_flag = (np.bitwise_or.reduce(readings.suspect) & QUANTITY_BITS) != 0
    series = pb.Series(station_id=station_id, times=readings.times.tolist())
    for column in np.flatnonzero(has_value | has_suspect_flag).tolist():
        values = readings.values[:, column] + 1 if column in ENUM_COLUMNS else readings.values[:, column]
        suspect_rows = np.flatnonzero(readings.suspect & QUANTITY_BITS[column])
        series.columns.add(quantity=column + 1, values=values.tolist(), suspect_rows=suspect_rows.tolist())
    return series
