"""Compare onboarding's expected error at 3 hours with each station's error when it has only its donors' parameters.

A model is trained at --start and serves for three weeks. Each week's errors are predicted from the week before. The
global model has seen every station, and the donors' errors are those with transferred parameters too.
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.stats import spearmanr
from support.dataset import add_data_argument, load_data_source, parse_timestamp
from support.measurement import create_parser, print_markdown_table

from roadice.models.domain.arrays import DAY, HOUR, MINUTE
from roadice.models.evaluation.backtest import prepare_data_source
from roadice.models.evaluation.forecast_table import ModelPeriod, build_forecast_table
from roadice.models.features.signals import Signal
from roadice.models.inference.model import Model
from roadice.models.training.data_source import TrainingDataSource
from roadice.models.training.pipeline import train_model
from roadice.models.training.task_runners import ProcessRunner, TaskRunner
from roadice.models.transfer.donor_selection import initialise_site_parameters
from roadice.models.transfer.preview import preview_onboarding

WEEK_S, WEEK_COUNT = 7 * DAY, 3
LEAD_MIN, MIN_CASE_COUNT = 180, 48


def measure_weekly_errors(source: TrainingDataSource, model: Model, start: int, runner: TaskRunner) -> pd.DataFrame:
    """Return the MAE by week and station id."""
    end = start + WEEK_COUNT * WEEK_S
    sites = {station.id: initialise_site_parameters(model, station, source.stations, ()) for station in source.stations}
    periods = [ModelPeriod(start, replace(model, sites=sites))]
    table, maes_c = build_forecast_table(source, np.arange(start, end, HOUR), periods, runner), {}
    for station_id, rows in table[(table.lead_min == LEAD_MIN) & ~table.estimated].groupby("station_id"):
        valid_at = rows.issued_at.dt.as_unit("s").astype("int64").to_numpy() + LEAD_MIN * MINUTE
        observed_c = source.load_signals(str(station_id), start, end + DAY).get_last_values(Signal.SURFACE, valid_at)
        by_week = (rows.surface_temp_c - observed_c).abs().groupby((valid_at - start) // WEEK_S)
        maes_c[station_id] = by_week.mean()[by_week.count() >= MIN_CASE_COUNT]
    return pd.DataFrame(maes_c).dropna(how="all").sort_index()


def print_comparison(source: TrainingDataSource, model: Model, weekly_maes_c: pd.DataFrame) -> None:
    rows = []
    for (_, previous_c), (week, actual_c) in pairwise(weekly_maes_c.iterrows()):
        ratios = (previous_c / previous_c.mean()).dropna().to_dict()
        previews = {
            station.id: preview_onboarding(model, station, source.stations, (), ratios) for station in source.stations
        }
        expected_c = pd.Series({key: preview.expected_error_c.get(LEAD_MIN) for key, preview in previews.items()})
        pairs = pd.DataFrame({"expected": expected_c, "actual": actual_c}, dtype=float).dropna()
        values = *spearmanr(pairs.expected, pairs.actual), *pairs.mean()
        rows.append([f"{week}", str(len(pairs)), *(f"{value:.2f}" for value in values)])
    print_markdown_table(("Week", "Stations", "Rank correlation", "p", "Mean expected, °C", "Mean actual, °C"), rows)


def main() -> None:
    parser = create_parser(__doc__)
    add_data_argument(parser)
    parser.add_argument("--start", default="2021-11-22", help="the first day, UTC (default: %(default)s)")
    parser.add_argument("--effort", type=float, default=1, help="of the training (default: %(default)s)")
    arguments = parser.parse_args()
    start = parse_timestamp(arguments.start)
    source = prepare_data_source(load_data_source(arguments.data_directory), start, start + WEEK_COUNT * WEEK_S)
    with ProcessRunner() as runner:
        decision = train_model(source, start, None, 1, runner, arguments.effort)
        if decision.model is None:
            raise SystemExit(decision.reason)
        print_comparison(source, decision.model, measure_weekly_errors(source, decision.model, start, runner))


if __name__ == "__main__":
    main()
