"""The walk-forward backtest, with the fleet's fault detection, training schedule and forecast steps."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from datetime import UTC, datetime

import numpy as np
import pandas as pd

from roadice.models.domain.arrays import HOUR, Timestamps
from roadice.models.evaluation.forecast_table import ModelPeriod, build_forecast_table
from roadice.models.inference.model import Model
from roadice.models.quality.fault_detection import FaultDetector
from roadice.models.training.data_source import TrainingDataSource, TruncatingLoader
from roadice.models.training.fine_tuning import adapt_model
from roadice.models.training.pipeline import TRAINING_WINDOW_S, train_model
from roadice.models.training.promotion import PromotionDecision, reevaluate_candidate
from roadice.models.training.schedule import RetrainingAttempt, TrainingTask, get_due_task
from roadice.models.training.task_runners import TaskRunner

type ProgressCallback = Callable[[int, int], None]


@dataclass(frozen=True, eq=False)
class BacktestResult:
    """The forecasts of a backtest, and how they were made.

    Attributes
    ----------
    data_source : TrainingDataSource
        The result of `prepare_data_source`.
    issue_times : ndarray of int, shape (time,)
        Consecutive whole hours. [s since the epoch]
    model_periods : list of ModelPeriod
        The serving model after each training run. Empty for a baseline.
    promotion_decisions : list of (int, PromotionDecision)
        The time and result of each retraining and each delayed promotion. Empty for a baseline.
    table : DataFrame
        One row for each station, issue time and lead.
    """

    data_source: TrainingDataSource
    issue_times: Timestamps
    model_periods: list[ModelPeriod]
    promotion_decisions: list[tuple[int, PromotionDecision]]
    table: pd.DataFrame


def prepare_data_source(
    data_source: TrainingDataSource, start: int, end: int, new_stations: Collection[str] = ()
) -> TrainingDataSource:
    """Sort the stations as the fleet does, remove the new stations' history, and run fault detection.

    Parameters
    ----------
    data_source : TrainingDataSource
        The stations and all their readings.
    start, end : int
        The period of the backtest. [s since the epoch]
    new_stations : collection of str
        The ids of stations to treat as installed at `start`.

    Returns
    -------
    TrainingDataSource
        With the outages that the fleet would have detected.

    Raises
    ------
    ValueError
        If `new_stations` has an unknown id.
    """
    if unknown_ids := sorted(set(new_stations) - {station.id for station in data_source.stations}):
        raise ValueError(f"these new stations are not in the list of stations: {', '.join(unknown_ids)}")
    stations = sorted(data_source.stations, key=lambda station: station.id)
    loader = TruncatingLoader(data_source.load_readings, dict.fromkeys(new_stations, start))
    reading_times = (loader(station.id, start - TRAINING_WINDOW_S, end).times for station in stations)
    first_time = int(min((times[0] for times in reading_times if len(times)), default=end))
    outages = FaultDetector(stations, loader).process_period(data_source.outages, first_time, end)
    return replace(data_source, stations=stations, load_readings=loader, outages={**data_source.outages, **outages})


def get_issue_times(start: int, end: int) -> Timestamps:
    """Return the whole hours in a period.

    Parameters
    ----------
    start, end : int
        The period, with `end` excluded. [s since the epoch]

    Returns
    -------
    ndarray of int, shape (time,)
        [s since the epoch]

    Raises
    ------
    ValueError
        If there is none.
    """
    issue_times = np.arange(-(-start // HOUR) * HOUR, end, HOUR)
    if not len(issue_times):
        start_time, end_time = (datetime.fromtimestamp(timestamp, UTC) for timestamp in (start, end))
        raise ValueError(f"there is no whole hour from start={start_time:%FT%TZ} to end={end_time:%FT%TZ}")
    return issue_times


def run_backtest(
    data_source: TrainingDataSource,
    start: int,
    end: int,
    runner: TaskRunner,
    *,
    retrain_days: float = 7,
    new_stations: Collection[str] = (),
    effort: float = 1.0,
    every_hour: bool = False,
    report_progress: ProgressCallback = lambda done, total: None,
) -> BacktestResult:
    """Forecast at each whole hour from earlier readings only.

    A model is trained at `start`. After that the fleet's training schedule is evaluated every hour.

    Parameters
    ----------
    data_source : TrainingDataSource
        The stations and all their readings.
    start, end : int
        The period, with `end` excluded. [s since the epoch]
    runner : TaskRunner
        Runs the parallel steps.
    retrain_days : float
        The regular retraining interval; 0 disables all runs after the first. [days]
    new_stations : collection of str
        The ids of stations to treat as installed at `start`.
    effort : float
        A multiplier on the length of each training.
    every_hour : bool
        Whether the table has every whole hour of lead, and not only those that are scored.
    report_progress : callable
        Called before each training run with the number of completed hours and their total.

    Returns
    -------
    BacktestResult
    """
    issue_times = get_issue_times(start, end)
    data_source = prepare_data_source(data_source, start, end, new_stations)
    registry = _SimulatedRegistry(data_source, runner, effort)
    check_times = np.arange(start, end, HOUR)
    histories_s = _compute_history_s(data_source, check_times)
    model_periods: list[ModelPeriod] = []
    last_attempt = None
    for index, (now, history_s) in enumerate(zip(check_times.tolist(), histories_s.tolist(), strict=True)):
        task: TrainingTask | None = TrainingTask.RETRAIN
        if model_periods:
            task = get_due_task(
                last_attempt,
                model_periods[-1].start,
                now,
                retrain_days=retrain_days,
                has_model=registry.current_model is not None,
                history_s=history_s,
            )
        if task is None:
            continue
        report_progress(index, len(check_times))
        if task is TrainingTask.RETRAIN:
            last_attempt = RetrainingAttempt(now, history_s=history_s)
            registry.run_retraining(now)
        else:
            registry.run_adaptation(now)
        model_periods.append(ModelPeriod(now, registry.current_model))
    table = build_forecast_table(data_source, issue_times, model_periods, runner, every_hour=every_hour)
    return BacktestResult(data_source, issue_times, model_periods, registry.decisions, table)


def run_physics_backtest(
    data_source: TrainingDataSource,
    start: int,
    end: int,
    runner: TaskRunner,
    *,
    new_stations: Collection[str] = (),
    every_hour: bool = False,
) -> BacktestResult:
    """Forecast at each whole hour with the heat balance alone, as a network with no trained model does.

    Parameters
    ----------
    data_source, start, end, runner, new_stations, every_hour
        As for `run_backtest`.

    Returns
    -------
    BacktestResult
    """
    issue_times, periods = get_issue_times(start, end), [ModelPeriod(start, None)]
    data_source = prepare_data_source(data_source, start, end, new_stations)
    table = build_forecast_table(data_source, issue_times, periods, runner, every_hour=every_hour)
    return BacktestResult(data_source, issue_times, periods, [], table)


class _SimulatedRegistry:
    """The current and candidate models, updated as the fleet's training runs update its model registry."""

    def __init__(self, data_source: TrainingDataSource, runner: TaskRunner, effort: float) -> None:
        self._data_source, self._runner, self._effort = data_source, runner, effort
        self._candidate: Model | None = None
        self._last_version = 0
        self.current_model: Model | None = None
        self.decisions: list[tuple[int, PromotionDecision]] = []

    def run_retraining(self, now: int) -> None:
        version = self._last_version + 1
        decision = train_model(self._data_source, now, self.current_model, version, self._runner, self._effort)
        if decision.model:
            self._candidate, self._last_version = decision.model, version
        self._apply_decision(now, decision)

    def run_adaptation(self, now: int) -> None:
        """Promote the candidate if it now wins, and otherwise adapt the current model's site parameters."""
        decision = self._candidate and reevaluate_candidate(
            self._data_source, now, self._candidate, self.current_model, self._runner
        )
        if decision:
            self._apply_decision(now, decision)
        elif self.current_model:
            self.current_model = adapt_model(self._data_source, now, self.current_model, self._runner)

    def _apply_decision(self, now: int, decision: PromotionDecision) -> None:
        self.decisions.append((now, decision))
        if decision.promoted:
            self.current_model, self._candidate = decision.model, None


def _compute_history_s(data_source: TrainingDataSource, timestamps: Timestamps) -> Timestamps:
    """Return the schedule's `history_s` at each timestamp, from the readings up to that time."""
    history_s = np.zeros_like(timestamps)
    for station in data_source.stations:
        reading_times = data_source.load_readings(station.id, 0, int(timestamps[-1])).times
        if station.has_position and len(reading_times):
            latest_indices = np.maximum(reading_times.searchsorted(timestamps, side="right") - 1, 0)
            history_s += reading_times[latest_indices] - reading_times[0]
    return history_s
