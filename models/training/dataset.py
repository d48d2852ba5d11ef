"""Labelled datasets. A case is one station's model input at one issue time, with the observations that followed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from itertools import chain, pairwise

import numpy as np

from roadice.models.domain.arrays import HOUR, MINUTE, Floats, Indices, Mask, Timestamps, concatenate_rows
from roadice.models.domain.horizon import LEADS_MIN
from roadice.models.features.labels import MAX_OBSERVATION_GAP_S, compute_event_labels, interpolate_surface_temp_c
from roadice.models.features.lag_features import MAX_LOOKBACK_S, compute_lag_features
from roadice.models.features.model_input import (
    ModelInput,
    build_model_input,
    build_sensor_input,
    find_concurrent_sensors,
)
from roadice.models.features.neighbour_features import Neighbourhood
from roadice.models.features.neighbour_summary import build_neighbour_summary, select_fresh_fields
from roadice.models.features.signals import Signal, Signals
from roadice.models.training.data_source import TrainingDataSource
from roadice.models.training.task_runners import TaskRunner

_LABEL_OFFSETS_S = np.r_[0, LEADS_MIN] * MINUTE
_SIGNAL_LOOKBACK_S = MAX_LOOKBACK_S + 2 * HOUR  # with a margin for the readings before the longest lag
_MIN_REPORTING_FRACTION = 0.1  # of the median number of reporting stations, for an hour to count as covered
_PARTITIONS_PER_WORKER = 2  # more than one, so that no worker waits long for the slowest


@dataclass(frozen=True, eq=False)
class Dataset:
    """Cases, ordered by station. Unknown labels are NaN.

    Attributes
    ----------
    inputs : ModelInput
        The model input of each case.
    station_indices : ndarray of int, shape (case,)
        Indices into `TrainingDataSource.stations`.
    timestamps : ndarray of int, shape (case,)
        Issue times. [s since the epoch]
    observed_temp_c : ndarray, shape (case, 1 + lead)
        The road temperature at the issue time and at each lead. [°C]
    event_labels : ndarray, shape (case, Event, lead)
        1 if the event occurred by that lead, and otherwise 0.
    onset_eligible : ndarray of bool, shape (case, Event)
        Whether the road had been free of the event for long enough that an occurrence is an onset.
    """

    inputs: ModelInput
    station_indices: Indices
    timestamps: Timestamps
    observed_temp_c: Floats
    event_labels: Floats
    onset_eligible: Mask

    def __len__(self) -> int:
        return len(self.timestamps)

    def __getitem__(self, rows: slice | Indices | Mask) -> Dataset:
        return Dataset(*(getattr(self, field.name)[rows] for field in fields(self)))

    def mask_labels_after(self, cutoff: int) -> Dataset:
        """Remove the labels that may depend on a reading after `cutoff`.

        Parameters
        ----------
        cutoff : int
            The time of the last usable reading. [s since the epoch]

        Returns
        -------
        Dataset
            The same cases, with those labels set to NaN.
        """
        is_known = self.timestamps[:, None] + _LABEL_OFFSETS_S + MAX_OBSERVATION_GAP_S <= cutoff
        return replace(
            self,
            observed_temp_c=np.where(is_known, self.observed_temp_c, np.nan),
            event_labels=np.where(is_known[:, None, 1:], self.event_labels, np.nan),
        )

    def group_by_station(self) -> Iterator[tuple[int, Dataset]]:
        """Yield the index and the cases of each station that has any."""
        indices, starts = np.unique(self.station_indices, return_index=True)
        for index, (start, end) in zip(indices, pairwise([*starts, len(self)]), strict=True):
            yield int(index), self[start:end]


@dataclass(frozen=True)
class DataCoverage:
    """How much usable data a source holds.

    Attributes
    ----------
    hour_timestamps : ndarray of int, shape (hour,)
        The start of each hour in which enough stations reported a road temperature. [s since the epoch]
    station_hour_counts : ndarray of int, shape (station,)
        The number of hours with a road temperature since each station was last renewed.
    has_surface_states : bool
        Whether any station reported a surface state.
    """

    hour_timestamps: Timestamps
    station_hour_counts: Timestamps
    has_surface_states: bool


@dataclass(frozen=True, eq=False)
class NeighbourSummaries:
    """Every station's neighbour summary at some issue times, so that each station's input can be built separately.

    Attributes
    ----------
    data_source : TrainingDataSource
        The stations and their readings.
    timestamps : ndarray of int, shape (time,)
        Ascending issue times. [s since the epoch]
    end : int
        The time up to which signals are loaded. [s since the epoch]
    neighbourhood : Neighbourhood
        The geometry of the stations.
    fields : ndarray, shape (station, time, field)
        The summaries.
    """

    data_source: TrainingDataSource
    timestamps: Timestamps
    end: int
    neighbourhood: Neighbourhood
    fields: Floats

    def build_station_input(self, station_index: int, time_slice: slice = slice(None)) -> tuple[Signals, ModelInput]:
        """Load one station's signals and build its model input.

        Parameters
        ----------
        station_index : int
            The index into `data_source.stations`.
        time_slice : slice, optional
            The part of `timestamps` to use; all by default.

        Returns
        -------
        signals : Signals
            From the longest lookback before the first issue time to `end`.
        inputs : ModelInput
            One row for each selected issue time.
        """
        station, timestamps = self.data_source.stations[station_index], self.timestamps[time_slice]
        signals = self.data_source.load_signals(station.id, int(self.timestamps[0]) - _SIGNAL_LOOKBACK_S, self.end)
        context = self.neighbourhood.compute_context_series(self.fields[:, time_slice], [station_index])[0]
        lag_features = compute_lag_features(signals, timestamps)
        stale_after_min = self.data_source.policy.stale_after_min
        return signals, build_model_input(station, lag_features, context, timestamps, stale_after_min)

    def build_sensor_inputs(self, station_index: int, signals: Signals, inputs: ModelInput) -> list[ModelInput]:
        """Build a model input for each road sensor of a station that has several.

        Parameters
        ----------
        station_index : int
            The index into `data_source.stations`.
        signals, inputs : Signals, ModelInput
            The result of `build_station_input` for all issue times.

        Returns
        -------
        list of ModelInput
            Empty if the station has only one road sensor.
        """
        sensor_indices = find_concurrent_sensors(inputs)
        if not len(sensor_indices):
            return []
        station, stale_after_min = self.data_source.stations[station_index], self.data_source.policy.stale_after_min
        context = self.neighbourhood.compute_context_series(self.fields, [station_index])[0]
        return [
            build_sensor_input(station, signals, sensor_index, context, self.timestamps, stale_after_min)
            for sensor_index in sensor_indices
        ]


def measure_coverage(data_source: TrainingDataSource, start: int, end: int, runner: TaskRunner) -> DataCoverage:
    """Find the hours for which a data source has road temperatures.

    Parameters
    ----------
    data_source : TrainingDataSource
        The stations and their readings.
    start, end : int
        The time range, with both ends included. [s since the epoch]
    runner : TaskRunner
        Runs one task for each partition of the stations.

    Returns
    -------
    DataCoverage
    """
    partitions = partition_stations(data_source, runner)
    results = runner.map(_measure_station_coverage, (data_source, start, end), partitions, "measuring coverage")
    coverages = list(chain.from_iterable(results))
    station_hours = [hours for hours, _ in coverages]
    all_hours, station_counts = np.unique(np.concatenate([np.zeros(0, np.int64), *station_hours]), return_counts=True)
    min_station_count = _MIN_REPORTING_FRACTION * np.median(station_counts) if len(station_counts) else 0
    hour_counts = [
        (hours >= (station.renewed_at or 0)).sum()
        for hours, station in zip(station_hours, data_source.stations, strict=True)
    ]
    return DataCoverage(
        all_hours[station_counts >= min_station_count],
        np.array(hour_counts, dtype=np.int64),
        any(has_states for _, has_states in coverages),
    )


def find_measured_hours(signals: Signals) -> Timestamps:
    """Find the hours that have a valid road temperature.

    Parameters
    ----------
    signals : Signals
        One station's signals.

    Returns
    -------
    ndarray of int, shape (hour,)
        The start of each such hour, ascending. [s since the epoch]
    """
    measured_times = signals.times[~np.isnan(signals.values[Signal.SURFACE])]
    return np.unique(measured_times // HOUR) * HOUR


def build_dataset(
    data_source: TrainingDataSource,
    timestamps: Timestamps,
    end: int,
    runner: TaskRunner,
    *,
    ice_derived: bool,
    station_indices: Sequence[int] | None = None,
    stride: int = 1,
) -> Dataset:
    """Build a case for each station and issue time at which the road temperature is measured or can be estimated.

    Parameters
    ----------
    data_source : TrainingDataSource
        The stations and their readings.
    timestamps : ndarray of int, shape (time,)
        Ascending issue times. [s since the epoch]
    end : int
        The time of the last reading that labels may use. [s since the epoch]
    runner : TaskRunner
        Runs one task for each partition of the stations.
    ice_derived : bool
        Whether to derive ice labels from temperature and moisture, for a network without state sensors.
    station_indices : sequence of int, optional
        The stations to build cases for, ascending; all by default. The others still serve as neighbours.
    stride : int
        Each station takes every `stride`-th issue time, from an offset that depends on its index.

    Returns
    -------
    Dataset
    """
    summaries = build_neighbour_summaries(data_source, timestamps, end, runner)
    partitions = partition_stations(data_source, runner, station_indices)
    return concatenate_rows(runner.map(_build_cases, (summaries, ice_derived, stride), partitions, "building cases"))


def build_neighbour_summaries(
    data_source: TrainingDataSource, timestamps: Timestamps, end: int, runner: TaskRunner
) -> NeighbourSummaries:
    """Compute every station's neighbour summary at each issue time.

    Parameters
    ----------
    data_source, timestamps, end, runner
        As in `build_dataset`.

    Returns
    -------
    NeighbourSummaries
    """
    partitions = partition_stations(data_source, runner)
    results = runner.map(_compute_summary_fields, (data_source, timestamps), partitions, "summarising")
    neighbourhood = Neighbourhood(data_source.stations)
    summary_fields = neighbourhood.limit_outliers(np.concatenate(results))
    return NeighbourSummaries(data_source, timestamps, end, neighbourhood, summary_fields)


def partition_stations(
    data_source: TrainingDataSource, runner: TaskRunner, station_indices: Sequence[int] | None = None
) -> list[list[int]]:
    """Split station indices into consecutive partitions, each of which is one task.

    Parameters
    ----------
    data_source : TrainingDataSource
        The stations.
    runner : TaskRunner
        Its worker count determines the number of partitions.
    station_indices : sequence of int, optional
        The indices to split; all by default.

    Returns
    -------
    list of list of int
        Non-empty partitions, in the original order.
    """
    indices = np.arange(len(data_source.stations)) if station_indices is None else np.array(station_indices)
    partitions = np.array_split(indices, _PARTITIONS_PER_WORKER * runner.worker_count)
    return [partition.tolist() for partition in partitions if len(partition)]


def _measure_station_coverage(
    shared: tuple[TrainingDataSource, int, int], station_indices: Sequence[int]
) -> list[tuple[Timestamps, bool]]:
    """Return each station's hours with a road temperature, and whether it reported a surface state."""
    data_source, start, end = shared
    coverages = []
    for index in station_indices:
        signals = data_source.load_signals(data_source.stations[index].id, start, end)
        coverages.append((find_measured_hours(signals), not np.isnan(signals.values[Signal.STATE]).all()))
    return coverages


def _compute_summary_fields(shared: tuple[TrainingDataSource, Timestamps], station_indices: Sequence[int]) -> Floats:
    data_source, timestamps = shared
    start, end = int(timestamps[0]) - _SIGNAL_LOOKBACK_S, int(timestamps[-1])
    summary_fields = []
    for index in station_indices:
        signals = data_source.load_signals(data_source.stations[index].id, start, end)
        summary = build_neighbour_summary(compute_lag_features(signals, timestamps))
        summary_fields.append(select_fresh_fields(summary, timestamps))
    return np.array(summary_fields)


def _build_cases(shared: tuple[NeighbourSummaries, bool, int], station_indices: Sequence[int]) -> Dataset:
    summaries, ice_derived, stride = shared
    data_source = summaries.data_source
    parts = []
    for index in station_indices:
        time_slice = slice(index % stride, None, stride)
        signals, inputs = summaries.build_station_input(index, time_slice)
        has_temperature = ~np.isnan(inputs.reference_temp_c)
        timestamps, inputs = summaries.timestamps[time_slice][has_temperature], inputs[has_temperature]
        treatments = data_source.treatments.get(data_source.stations[index].id, ())
        labels, onset_eligible = compute_event_labels(signals, timestamps, treatments, ice_derived=ice_derived)
        # Half precision halves the data that tasks share, and is far finer than any sensor's resolution.
        # The current values are dropped because only the safety rules read them.
        inputs = replace(
            inputs, features=inputs.features.astype(np.float16), current_values=inputs.current_values[:, :0]
        )
        observed_temp_c = interpolate_surface_temp_c(signals, timestamps[:, None] + _LABEL_OFFSETS_S)
        indices = np.full(len(timestamps), index)
        parts.append(Dataset(inputs, indices, timestamps, observed_temp_c, labels.astype(np.float16), onset_eligible))
    return concatenate_rows(parts)
