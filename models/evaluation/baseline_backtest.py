"""The walk-forward backtest of a baseline, with the quality control and issue times of the main backtest."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from roadice.models.baselines.features import BASELINE_LOOKBACK_S
from roadice.models.baselines.fitted_model import BASELINE_LEADS_MIN, BaselineModel, OutputType
from roadice.models.baselines.methods import BaselineMethod
from roadice.models.baselines.training import train_baseline
from roadice.models.domain.arrays import Floats, Timestamps
from roadice.models.evaluation.backtest import BacktestResult, ProgressCallback, get_issue_times, prepare_data_source
from roadice.models.training.data_source import TrainingDataSource
from roadice.models.training.schedule import BASELINE_RETRY_INTERVAL_S, RetrainingAttempt, is_retraining_due
from roadice.models.training.task_runners import TaskRunner

OUTPUT_COLUMNS = {
    OutputType.SURFACE_TEMP_C: "surface_temp_c",
    OutputType.ICE_CHANCE: "p_ice",
    OutputType.MINUTES_TO_ICE: "minutes_to_ice",
}


def run_baseline_backtest(
    method: str,
    data_source: TrainingDataSource,
    start: int,
    end: int,
    runner: TaskRunner,
    *,
    retrain_days: float = 7,
    new_stations: Collection[str] = (),
    report_progress: ProgressCallback = lambda done, total: None,
) -> BacktestResult:
    """Forecast with a baseline at each whole hour, from earlier readings only.

    Parameters
    ----------
    method : str
        The value of a `BaselineMethod`.
    data_source, start, end, runner, retrain_days, new_stations, report_progress
        As in `run_backtest`.

    Returns
    -------
    BacktestResult
        Its table has the scored leads and the one that the method's paper uses: 0 minutes for `forest` and
        `logistic`, and 15 for `lssvr`.
    """
    issue_times = get_issue_times(start, end)
    data_source = prepare_data_source(data_source, start, end, new_stations)
    all_indices = range(len(data_source.stations))
    predictions = run_walk_forward(
        BaselineMethod(method), data_source, all_indices, issue_times, runner, retrain_days, report_progress
    )
    station_indices, time_indices, lead_indices = np.nonzero(~np.isnan(predictions).all(axis=2))
    outputs = predictions[station_indices, time_indices, :, lead_indices]
    table = pd.DataFrame(
        {
            "station_id": np.array([station.id for station in data_source.stations])[station_indices],
            "issued_at": pd.to_datetime(issue_times[time_indices], unit="s", utc=True),
            "lead_min": np.array(BASELINE_LEADS_MIN)[lead_indices],
            **{column: outputs[:, output_type] for output_type, column in OUTPUT_COLUMNS.items()},
        }
    ).dropna(axis=1, how="all")
    if method == BaselineMethod.BP:  # it predicts no probability, but the scorer needs this column to score onsets
        table["p_ice"] = np.nan
    return BacktestResult(data_source, issue_times, [], [], table)


def run_walk_forward(
    method: BaselineMethod,
    data_source: TrainingDataSource,
    station_indices: Sequence[int],
    issue_times: Timestamps,
    runner: TaskRunner,
    retrain_days: float,
    report_progress: ProgressCallback = lambda done, total: None,
) -> Floats:
    """Train a baseline on the fleet's schedule, and predict at each issue time with the latest model.

    As in the fleet, a station whose training fails keeps its previous model and is retried after
    `BASELINE_RETRY_INTERVAL_S`.

    Parameters
    ----------
    method : BaselineMethod
        The baseline.
    data_source : TrainingDataSource
        The result of `prepare_data_source`.
    station_indices : sequence of int
        The stations to forecast.
    issue_times : ndarray of int, shape (time,)
        Consecutive whole hours. [s since the epoch]
    runner, retrain_days, report_progress
        As in `run_backtest`.

    Returns
    -------
    ndarray, shape (station, time, OutputType, BASELINE_LEADS_MIN)
        In °C, probabilities and minutes, by output type; NaN where there is no prediction.

    Raises
    ------
    ValueError
        If there is no prediction at all.
    """
    shape = len(issue_times), len(OutputType), len(BASELINE_LEADS_MIN)
    predictions = {index: np.full(shape, np.nan, dtype=np.float32) for index in station_indices}
    attempts: dict[int, RetrainingAttempt] = {}
    serving: dict[int, tuple[BaselineModel, int]] = {}  # each station's model and the index of its first issue time

    def predict_period(station_index: int, end_index: int) -> None:
        model, start_index = serving[station_index]
        times, station_id = issue_times[start_index:end_index], data_source.stations[station_index].id
        signals = data_source.load_signals(station_id, int(times[0]) - BASELINE_LOOKBACK_S, int(times[-1]))
        predictions[station_index][start_index:end_index] = model.predict_outputs(signals, times)

    failure_reason = "the stations had no readings"
    for time_index, now in enumerate(issue_times.tolist()):
        due_indices = [index for index in station_indices if _is_training_due(attempts.get(index), now, retrain_days)]
        if not due_indices:
            continue
        report_progress(time_index, len(issue_times))
        results = train_baseline(method, data_source, due_indices, now, runner)
        for index, result in zip(due_indices, results, strict=True):
            attempts[index] = RetrainingAttempt(now, failed=isinstance(result, str))
            if isinstance(result, str):
                failure_reason = result
                continue
            if index in serving:
                predict_period(index, time_index)
            serving[index] = result, time_index
    for index in serving:
        predict_period(index, len(issue_times))
    stacked = np.array(list(predictions.values()))
    if np.isnan(stacked).all():
        raise ValueError(f"{method} made no forecast at any station: {failure_reason}")
    return stacked


def _is_training_due(last_attempt: RetrainingAttempt | None, now: int, retrain_days: float) -> bool:
    return last_attempt is None or is_retraining_due(
        last_attempt, now, retrain_days=retrain_days, retry_interval_s=BASELINE_RETRY_INTERVAL_S
    )
