"""Train a baseline method for a set of stations. The backtest and the fleet share this code."""

from collections.abc import Sequence

from roadice.models.baselines.fitted_model import BaselineModel
from roadice.models.baselines.methods import BaselineMethod, InsufficientDataError
from roadice.models.domain.station import Station
from roadice.models.training.data_source import TrainingDataSource
from roadice.models.training.dataset import partition_stations
from roadice.models.training.pipeline import TRAINING_WINDOW_S
from roadice.models.training.task_runners import TaskRunner


def train_baseline(
    method: BaselineMethod,
    data_source: TrainingDataSource,
    station_indices: Sequence[int],
    now: int,
    runner: TaskRunner,
) -> list[BaselineModel | str]:
    """Train a method on the readings up to `now`.

    Parameters
    ----------
    method : BaselineMethod
        `BP` trains one model on all stations of `data_source`. The others train one for each station.
    data_source : TrainingDataSource
        The stations and their readings.
    station_indices : sequence of int
        The indices in `data_source.stations` of the stations that need a model.
    now : int
        The end of the training data, in seconds since 1970.
    runner : TaskRunner
        Runs the per-station fits.

    Returns
    -------
    list of BaselineModel or str
        For each of `station_indices`, the model, or the reason why the data are insufficient.
    """
    if method is BaselineMethod.BP:
        return [_fit_pooled_model(data_source, now)] * len(station_indices)
    partitions = partition_stations(data_source, runner, station_indices)
    results = runner.map(_fit_partition, (method, data_source, now), partitions, f"fitting {method}")
    return [result for partition_results in results for result in partition_results]


def _fit_pooled_model(data_source: TrainingDataSource, now: int) -> BaselineModel | str:
    from roadice.models.baselines import bp  # imports torch

    episodes = [
        bp.extract_episodes(data_source.load_signals(station.id, now - TRAINING_WINDOW_S, now))
        for station in data_source.stations
    ]
    try:
        return bp.fit_model(bp.concatenate_episodes(episodes))
    except InsufficientDataError as error:
        return str(error)


def _fit_partition(
    shared_arguments: tuple[BaselineMethod, TrainingDataSource, int], station_indices: Sequence[int]
) -> list[BaselineModel | str]:
    method, data_source, now = shared_arguments
    return [_fit_station_model(method, data_source, data_source.stations[index], now) for index in station_indices]


def _fit_station_model(
    method: BaselineMethod, data_source: TrainingDataSource, station: Station, now: int
) -> BaselineModel | str:
    """Fit on the readings since the station's renewal, unless that lies after `now`, as it may in a backtest."""
    from roadice.models.baselines import forest, logistic, lssvr  # import scikit-learn, SciPy and pandas

    renewed_at = station.renewed_at or 0
    start = max(now - TRAINING_WINDOW_S, renewed_at if renewed_at <= now else 0)
    signals = data_source.load_signals(station.id, start, now)
    try:
        if method is BaselineMethod.LOGISTIC:
            return logistic.fit_model(signals, data_source.treatments.get(station.id, ()))
        return forest.fit_model(signals) if method is BaselineMethod.FOREST else lssvr.fit_model(signals)
    except InsufficientDataError as error:
        return str(error)
