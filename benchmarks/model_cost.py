"""Measure the cost of one station update, of retraining on one and two cores, and of training on larger networks."""

import resource
import time
from dataclasses import replace
from pathlib import Path
from statistics import fmean, median

import numpy as np
from score_forecasts import DEFAULT_START
from support.dataset import add_data_argument, load_data_source, parse_timestamp, sort_stations
from support.fixtures import READING_INTERVAL_S, train_simulated_model
from support.measurement import create_parser, measure_duration_s

from roadice.feeds.simulator.network import simulate_network
from roadice.feeds.weather.reader import read_weather_files
from roadice.models.domain.arrays import DAY, HOUR
from roadice.models.features.neighbour_features import Neighbourhood
from roadice.models.inference.model import Model
from roadice.models.inference.station_forecaster import READING_HISTORY_S, StationForecaster, issue_forecasts
from roadice.models.training.data_source import InMemoryWeatherLoader, TrainingDataSource
from roadice.models.training.pipeline import train_model
from roadice.models.training.task_runners import ProcessRunner
from roadice.models.weather.sampling import Positions
from roadice.models.weather.timeline import WeatherTimeline

UPDATE_STATION_COUNT = 20
WARM_UP_S = 7 * DAY
GROWTH_SIZES = ((30, 20), (300, 20), (30, 200))  # stations and days; the first is the reference
GROWTH_EFFORT = 0.3
MIN_EFFORT = 0.05


def measure_update_ms(shared: tuple[TrainingDataSource, Model, int], batch_size: int) -> float:
    """Return the mean CPU time to add a station's readings, and to summarise, forecast and serialise.

    `batch_size` stations are forecast in each call, as by an actor that holds that many. The mean is over one day
    of updates every 15 minutes, after WARM_UP_S of hourly forecasts from `start`.
    """
    data_source, model, start = shared
    stations = data_source.stations[:UPDATE_STATION_COUNT]
    forecasters = [
        StationForecaster(station, data_source.load_readings(station.id, start - READING_HISTORY_S, start))
        for station in stations
    ]
    for forecaster in forecasters:
        forecaster.model = model.create_forecaster(forecaster.station.id)
    measured_times = range(start + WARM_UP_S, start + WARM_UP_S + DAY, READING_INTERVAL_S)
    runs = data_source.load_weather(start, measured_times[-1]) if data_source.load_weather else ()
    timeline = WeatherTimeline(runs, Positions.from_stations(stations))
    neighbourhood, previous_time, durations_s = Neighbourhood(stations), start, []
    for now in (*range(start, start + WARM_UP_S, HOUR), *measured_times):
        batches = [data_source.load_readings(station.id, previous_time + 1, now) for station in stations]
        started_at = time.process_time()
        for forecaster, readings in zip(forecasters, batches, strict=True):
            forecaster.add_readings(readings)
        summaries = np.array([forecaster.build_summary(now) for forecaster in forecasters])
        contexts, weather = neighbourhood.compute_current_context(summaries, now), timeline.get_weather(now)
        points = [weather.get_point(index) for index in range(len(stations))]
        for first in range(0, len(stations), batch_size):
            rows = slice(first, first + batch_size)
            for forecast in issue_forecasts(forecasters[rows], now, contexts[rows], points[rows]):
                forecast.to_bytes()
        durations_s.append(time.process_time() - started_at)
        previous_time = now
    return 1000 * fmean(durations_s[-len(measured_times) :]) / len(stations)


def print_update_cost(data_source: TrainingDataSource, start: int) -> None:
    with ProcessRunner() as runner:
        model = train_model(data_source, start, None, 1, runner, MIN_EFFORT).model
    with ProcessRunner(1) as runner:
        alone_ms, batched_ms = runner.map(
            measure_update_ms, (data_source, model, start), [1, UPDATE_STATION_COUNT], "updating"
        )
    print(f"one station's update: {alone_ms:.2f} ms of CPU alone, {batched_ms:.2f} ms among {UPDATE_STATION_COUNT}")


def print_training_cost(data_source: TrainingDataSource, start: int, repeat_count: int) -> None:
    durations_s: dict[int, list[float]] = {1: [], 2: []}
    for worker_count in list(durations_s) * repeat_count:
        with ProcessRunner(worker_count) as runner:
            durations_s[worker_count].append(measure_duration_s(train_model, data_source, start, None, 1, runner))
    speedups = ", ".join(f"{speedup:.2f}" for speedup in np.divide(durations_s[1], durations_s[2]))
    print(f"retraining: {median(durations_s[2]):.0f} s on 2 cores; speed-up over 1 core: {speedups}")


def measure_simulated_training(_shared: None, size: tuple[int, int]) -> tuple[float, float]:
    """Return the CPU seconds of one training, and this process's peak memory in MiB."""
    station_count, days = size
    network = simulate_network(station_count, days=days)
    started_at = time.process_time()
    train_simulated_model(network, GROWTH_EFFORT)
    return time.process_time() - started_at, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def print_training_growth() -> None:
    costs = []
    for station_count, days in GROWTH_SIZES:
        with ProcessRunner(1) as runner:  # a new process, so that the peak is this training's
            costs += runner.map(measure_simulated_training, None, [(station_count, days)], "training")
        (reference_s, reference_mib), (cpu_s, peak_mib) = costs[0], costs[-1]
        print(
            f"{station_count} simulated stations, {days} days: {cpu_s:.0f} s ({cpu_s / reference_s:.1f}x), "
            f"{peak_mib:.0f} MiB ({peak_mib / reference_mib:.1f}x)",
            flush=True,
        )


def main() -> None:
    parser = create_parser(__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    update = commands.add_parser("update", help="one station's update and forecast")
    training = commands.add_parser("training", help="retraining on one core and on two")
    commands.add_parser("growth", help="training on simulated networks of three sizes")
    for command in (update, training):
        add_data_argument(command)
        command.add_argument("--start", default=DEFAULT_START, help="train before this day (default: %(default)s)")
        command.add_argument("--weather", type=Path, nargs="+", metavar="FILE", help="weather runs, for 48 hours")
    training.add_argument("--repeats", type=int, default=3, help="for each core count (default: %(default)s)")
    arguments = parser.parse_args()
    if arguments.command == "growth":
        print_training_growth()
        return
    data_source, start = sort_stations(load_data_source(arguments.data_directory)), parse_timestamp(arguments.start)
    if arguments.weather:
        runs, _ = read_weather_files(arguments.weather, data_source.stations)
        data_source = replace(data_source, load_weather=InMemoryWeatherLoader(runs))
    if arguments.command == "update":
        print_update_cost(data_source, start)
    else:
        print_training_cost(data_source, start, arguments.repeats)


if __name__ == "__main__":
    main()
