"""Compare the published methods with roadice on a real network, and print the tables of docs/methods.md.

With --cache, the published methods' results and roadice's backtest are stored in a directory and reused. Delete that
directory when the code or the data changes.
"""

import pickle
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from score_forecasts import DEFAULT_END, DEFAULT_ONSET_MIN, DEFAULT_START
from sklearn.metrics import average_precision_score, mean_absolute_error, mean_squared_error
from support.dataset import add_data_argument, add_period_arguments, load_data_source, parse_timestamp
from support.measurement import create_parser, print_markdown_table
from support.paper_protocols import (
    COLD_ROAD_C,
    PROTOCOLS,
    ProtocolResult,
    compute_brier_skill,
    compute_cold_accuracy,
    evaluate_roughness,
)
from threadpoolctl import threadpool_limits

from roadice.models.baselines.features import read_inputs
from roadice.models.baselines.fitted_model import BASELINE_LEADS_MIN, OutputType, create_missing_outputs
from roadice.models.baselines.labels import build_observed_outputs
from roadice.models.baselines.methods import BaselineMethod
from roadice.models.domain.arrays import DAY, HOUR, Floats, Mask, Timestamps
from roadice.models.domain.forecast import ONSET_WINDOW_MIN, Event
from roadice.models.domain.readings import SURFACE_STATES, SURFACE_TEMPS, Quantity
from roadice.models.domain.station import Fault, Outage
from roadice.models.evaluation.backtest import BacktestResult, run_backtest
from roadice.models.evaluation.baseline_backtest import OUTPUT_COLUMNS, run_walk_forward
from roadice.models.features.model_input import find_concurrent_sensors
from roadice.models.inference.fallback import FALLBACK_FORECASTER
from roadice.models.inference.forecast_step import build_station_cases, complete_forecasts
from roadice.models.inference.forecaster import Forecaster, Prediction
from roadice.models.training.data_source import TrainingDataSource
from roadice.models.training.dataset import NeighbourSummaries, build_neighbour_summaries
from roadice.models.training.task_runners import ProcessRunner, SerialRunner

type Outputs = Floats  # shape (station, issue time, OutputType, lead of BASELINE_LEADS_MIN)

RETRAIN_DAYS = 7
HOURS_PER_WEEK = 7 * 24
MUTE_LEAD_S = 2 * HOUR  # sensors are muted this long before the first issue time
TRANSFER_MATRIX_SIZE = 4
NOW_INDEX, FIRST_LEAD_INDEX, MEDIAN_INDEX = 0, 1, 1
TEMPERATURE, ICE, ONSET = OutputType
FOREST, LSSVR, LOGISTIC, BP = BaselineMethod.FOREST, BaselineMethod.LSSVR, BaselineMethod.LOGISTIC, BaselineMethod.BP
METRICS = {
    "mae": mean_absolute_error,
    "mse": mean_squared_error,
    "cold_accuracy": compute_cold_accuracy,
    "brier_skill": compute_brier_skill,
    "average_precision": average_precision_score,
}


@dataclass(frozen=True)
class Comparison:
    """One row of the main table."""

    method: BaselineMethod
    task: str
    output_type: OutputType
    leads_min: tuple[int, ...]
    metric: str
    paper_result: str = ""
    number_format: str = ".2f"


_NOWCAST_TASK = "Surface temperature now, its sensor hidden for a week: MAE °C"
_FORECAST_TASK, _FORECAST_LEADS_MIN = "Surface temperature in 1 / 3 / 6 / 12 h: MAE °C", (60, 180, 360, 720)
COMPARISONS = (
    Comparison(FOREST, _NOWCAST_TASK, TEMPERATURE, (0,), "mae", "0.28-0.64"),
    Comparison(FOREST, "The same below 1 °C: share within 1 °C", TEMPERATURE, (0,), "cold_accuracy", "95-98%", ".0%"),
    Comparison(FOREST, _FORECAST_TASK, TEMPERATURE, _FORECAST_LEADS_MIN, "mae"),
    Comparison(LSSVR, "Surface temperature in 15 min: MAE °C", TEMPERATURE, (15,), "mae", number_format=".3f"),
    Comparison(LSSVR, _FORECAST_TASK, TEMPERATURE, _FORECAST_LEADS_MIN, "mae"),
    Comparison(LOGISTIC, "Ice now, the state hidden: Brier skill", ICE, (0,), "brier_skill"),
    Comparison(LOGISTIC, "The same: average precision", ICE, (0,), "average_precision"),
    Comparison(LOGISTIC, "Onset of ice in 2 / 6 h: Brier skill", ICE, (120, 360), "brier_skill"),
    Comparison(LOGISTIC, "The same: average precision", ICE, (120, 360), "average_precision"),
    Comparison(BP, "Minutes to ice that comes within 2 h: MAE", ONSET, (ONSET_WINDOW_MIN,), "mae", "9", ".1f"),
    Comparison(BP, "The same: MSE", ONSET, (ONSET_WINDOW_MIN,), "mse", "174", ",.0f"),
)


def load_or_compute[T](cache_directory: Path | None, name: str, compute_value: Callable[[], T]) -> T:
    """Return `compute_value()`, through a pickle file if there is a `cache_directory`."""
    if cache_directory is None:
        return compute_value()
    path = cache_directory / f"{name}.pickle"
    if not path.exists():
        cache_directory.mkdir(parents=True, exist_ok=True)
        path.write_bytes(pickle.dumps(compute_value()))
    return pickle.loads(path.read_bytes())


def allocate_outputs(data_source: TrainingDataSource, issue_times: Timestamps) -> Outputs:
    return np.stack([create_missing_outputs(len(issue_times)) for _ in data_source.stations])


def build_reference_outputs(data_source: TrainingDataSource, issue_times: Timestamps) -> tuple[Outputs, Outputs]:
    """Return the observations and the naive baseline. The latter's ice probability is a placeholder."""
    observed, naive = allocate_outputs(data_source, issue_times), allocate_outputs(data_source, issue_times)
    naive[:, :, ICE], naive[:, :, ONSET] = 0, DEFAULT_ONSET_MIN
    naive_inputs = ["surface" if lead_min else "air" for lead_min in BASELINE_LEADS_MIN]
    for index, station in enumerate(data_source.stations):
        signals = data_source.load_signals(station.id, int(issue_times[0]) - DAY, int(issue_times[-1]) + DAY)
        observed[index] = build_observed_outputs(signals, issue_times)
        naive[index, :, TEMPERATURE] = read_inputs(signals, naive_inputs, issue_times)
    return observed, naive


def run_method(
    method: BaselineMethod, data_source: TrainingDataSource, issue_times: Timestamps, stride: int
) -> Outputs:
    """Run a published method forward in time at every `stride`-th station."""
    outputs = allocate_outputs(data_source, issue_times)
    indices = range(0, len(outputs), stride)
    outputs[::stride] = run_walk_forward(method, data_source, indices, issue_times, SerialRunner(), RETRAIN_DAYS)
    return outputs


def forecast_with_muted_sensors(
    summaries: NeighbourSummaries, station_index: int, forecaster: Forecaster, quantities: Sequence[Quantity]
) -> Prediction:
    """Forecast one station with `quantities` muted, with the safety rules and without the online correction."""
    data_source = summaries.data_source
    station = data_source.stations[station_index]
    mutes = (Outage(quantity, Fault.MUTED, int(summaries.timestamps[0]) - MUTE_LEAD_S) for quantity in quantities)
    outages = {station.id: [*data_source.outages.get(station.id, ()), *mutes]}
    summaries = replace(summaries, data_source=replace(data_source, outages=outages))
    signals, inputs = summaries.build_station_input(station_index)
    sensor_inputs = summaries.build_sensor_inputs(station_index, signals, inputs)
    raw_prediction = forecaster.predict_raw(inputs)
    by_sensor = dict(zip(find_concurrent_sensors(inputs), sensor_inputs, strict=True))
    cases = build_station_cases(station, forecaster.site_physics, summaries.timestamps, signals, inputs, by_sensor)
    return complete_forecasts(cases, forecaster, data_source.policy, raw_prediction, None).prediction


def convert_table_to_outputs(backtest: BacktestResult) -> Outputs:
    table, outputs = backtest.table, allocate_outputs(backtest.data_source, backtest.issue_times)
    table = table[table.lead_min.isin(BASELINE_LEADS_MIN)]
    station_indices = pd.Index([station.id for station in backtest.data_source.stations]).get_indexer(table.station_id)
    time_indices = backtest.issue_times.searchsorted(table.issued_at.dt.as_unit("s").astype("int64"))
    lead_indices = np.searchsorted(BASELINE_LEADS_MIN, table.lead_min)
    for output_type, column in OUTPUT_COLUMNS.items():
        outputs[station_indices, time_indices, output_type, lead_indices] = table[column]
    return outputs


def build_roadice_outputs(backtest: BacktestResult, is_required: Mask) -> Outputs:
    """Return the backtest's forecasts, and its models' outputs for the papers' tasks at leads of 0 and 15 minutes.

    The latter are computed only where `is_required`, of shape (station, issue time, OutputType), is true.
    """
    outputs, issue_times = convert_table_to_outputs(backtest), backtest.issue_times
    summaries = build_neighbour_summaries(backtest.data_source, issue_times, int(issue_times[-1]), SerialRunner())
    for first_row in range(0, len(issue_times), HOURS_PER_WEEK):
        rows = slice(first_row, first_row + HOURS_PER_WEEK)
        week_times = issue_times[rows]
        week = replace(summaries, timestamps=week_times, end=int(week_times[-1]), fields=summaries.fields[:, rows])
        # The week's first model, which like the published methods was trained on no data from that week.
        model = [period.model for period in backtest.model_periods if period.start <= week_times[0]][-1]
        for index, station in enumerate(backtest.data_source.stations):
            forecaster = model.create_forecaster(station.id) if model else FALLBACK_FORECASTER
            forecast_without = partial(forecast_with_muted_sensors, week, index, forecaster)
            week_outputs = outputs[index, rows]
            if is_required[index, rows, TEMPERATURE].any():
                week_outputs[:, TEMPERATURE, NOW_INDEX] = forecast_without(list(Quantity)[SURFACE_TEMPS]).surface_now_c
                week_outputs[:, TEMPERATURE, FIRST_LEAD_INDEX] = forecast_without([]).surface_temp_c[:, MEDIAN_INDEX, 0]
            if is_required[index, rows, ICE].any():
                prediction = forecast_without(list(Quantity)[SURFACE_STATES])
                week_outputs[:, ICE, NOW_INDEX] = prediction.probability[:, Event.ICE, 0]
    return outputs


def format_comparison(comparison: Comparison, protocol: ProtocolResult, outputs: Sequence[Outputs]) -> list[str]:
    """Score one row on the cases that all of `outputs` have: observed, the method's, roadice's and the naive ones."""
    compute_score, number_format = METRICS[comparison.metric], f"z{comparison.number_format}"
    scores_by_lead, case_counts = [], []
    for lead_index in map(BASELINE_LEADS_MIN.index, comparison.leads_min):
        columns = np.array([array[..., comparison.output_type, lead_index].ravel() for array in outputs], dtype=float)
        observed, published, roadice, naive = columns[:, ~np.isnan(columns).any(axis=0)]
        if comparison.output_type is ICE:
            naive[:] = observed.mean()
        scores_by_lead.append(
            [format(compute_score(observed, predicted), number_format) for predicted in (published, roadice, naive)]
        )
        case_counts.append((observed < COLD_ROAD_C).sum() if comparison.metric == "cold_accuracy" else len(observed))
    return [
        f"`{comparison.method}`",
        comparison.task,
        comparison.paper_result,
        format(protocol.scores[comparison.metric], number_format) if len(comparison.leads_min) == 1 else "",
        *map(" / ".join, zip(*scores_by_lead, strict=True)),
        f"{min(case_counts):,}",
    ]


def format_variants(protocols: Mapping[BaselineMethod, ProtocolResult]) -> Iterator[tuple[str, str, str]]:
    for method, protocol in protocols.items():
        scores = "; ".join(f"{name} {score:#.3g}" for name, score in protocol.variant_scores.items())
        yield f"`{method}`", protocol.variant_metric, scores


def print_frame(index_header: str, frame: pd.DataFrame) -> None:
    print_markdown_table((index_header, *frame), frame.itertuples())


def main() -> None:
    parser = create_parser(__doc__)
    add_data_argument(parser)
    add_period_arguments(parser, DEFAULT_START, DEFAULT_END)
    parser.add_argument("--ltpp", type=Path, metavar="FILE", help="flexible_iri_clean.csv, for the roughness table")
    parser.add_argument("--cache", type=Path, metavar="DIRECTORY", help="store and reuse intermediate results")
    parser.add_argument("--every", type=int, default=3, help="the station stride of forest and lssvr (default: 3)")
    parser.add_argument("--effort", type=float, default=1.0, help="of roadice's training (default: %(default)s)")
    arguments = parser.parse_args()
    start, end = parse_timestamp(arguments.start), parse_timestamp(arguments.end)
    get_result = partial(load_or_compute, arguments.cache and arguments.cache / f"{arguments.start}-to-{arguments.end}")

    def backtest_roadice() -> BacktestResult:
        with ProcessRunner() as runner:
            data_source = load_data_source(arguments.data_directory)
            return run_backtest(data_source, start, end, runner, retrain_days=RETRAIN_DAYS, effort=arguments.effort)

    backtest = get_result(f"roadice-effort-{arguments.effort}", backtest_roadice)
    data_source, issue_times = backtest.data_source, backtest.issue_times
    published, protocols = {}, {}
    for method, evaluate_method in PROTOCOLS.items():
        stride = arguments.every if method in (FOREST, LSSVR) else 1
        compute_outputs = partial(run_method, method, data_source, issue_times, stride)
        published[method] = get_result(f"{method}-every-{stride}", compute_outputs)
        protocols[method] = get_result(f"{method}-protocol", partial(evaluate_method, data_source, start, end))
    is_required = ~np.isnan([outputs[..., : FIRST_LEAD_INDEX + 1] for outputs in published.values()]).all(axis=(0, -1))
    roadice = build_roadice_outputs(backtest, is_required)
    observed, naive = build_reference_outputs(data_source, issue_times)

    print_markdown_table(
        ("Method", "Task", "Paper reports", "Paper's protocol", "Forward", "roadice", "Naive baseline", "Cases"),
        (
            format_comparison(row, protocols[row.method], (observed, published[row.method], roadice, naive))
            for row in COMPARISONS
        ),
    )
    print_markdown_table(("Method", "Metric", "Variants and reference models"), format_variants(protocols))
    matrix = protocols[FOREST].transfer_matrix.iloc[:TRANSFER_MATRIX_SIZE, :TRANSFER_MATRIX_SIZE]
    print_frame("Trained at \\ tested at", matrix.map("{:.2f}".format))
    if arguments.ltpp:
        print_frame("IRI: R²", get_result("roughness", partial(evaluate_roughness, arguments.ltpp)))


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
