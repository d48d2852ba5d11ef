"""Hold out a fifth of the stations at a time as new stations, and compare them with the same stations at full history.

The cases and observations are those of score_forecasts.py. A case is excluded from every row if either of the two
backtests had no valid road temperature for it.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from score_forecasts import (
    CASE_INDEX,
    DEFAULT_END,
    DEFAULT_START,
    build_cases,
    load_observations,
    score_probabilities,
    score_temperatures,
)
from sklearn.linear_model import RidgeCV
from support.dataset import add_data_argument, add_period_arguments, load_data_source, parse_timestamp
from support.measurement import create_parser

from roadice.models.domain.arrays import DAY, MINUTE
from roadice.models.domain.forecast import Basis
from roadice.models.domain.geo import compute_distances_km, get_coordinates
from roadice.models.domain.station import Station
from roadice.models.evaluation.backtest import BacktestResult, run_backtest
from roadice.models.evaluation.forecast_table import ModelPeriod, forecast_stations
from roadice.models.evaluation.verification import STATION_AGES_DAYS
from roadice.models.features.labels import interpolate_surface_temp_c
from roadice.models.inference.learnt_forecaster import SiteParameters
from roadice.models.inference.model import Model
from roadice.models.training.dataset import NeighbourSummaries, build_neighbour_summaries, partition_stations
from roadice.models.training.task_runners import ProcessRunner, TaskRunner
from roadice.models.transfer.donor_selection import initialise_site_parameters

type SiteInitialiser = Callable[[Model, Station, Sequence[Station]], SiteParameters]

FULL_HISTORY, NEW_STATION, RIDGE = "full history", "new station", "ridge regression on own data"
FOLD_COUNT = 5
TEMPERATURE_LEAD_MIN, ICE_LEAD_MIN = 180, 120
HOURS_PER_DAY = 24
RIDGE_ALPHAS = (300, 1000, 3000)
RIDGE_MIN_SAMPLE_COUNT = 12
RIDGE_LABEL_DELAY_H = 4  # so that every label is observed before the fit
RIDGE_STD_OFFSET, RIDGE_MAX_Z_SCORE = 0.05, 4


def split_into_folds(stations: Sequence[Station]) -> list[set[str]]:
    """Return the station ids of each fold. Stations with the same coordinates are in the same fold."""
    positions = sorted({(station.latitude, station.longitude) for station in stations})
    fold_indices = np.random.default_rng(0).permutation(len(positions)) % FOLD_COUNT
    folds = defaultdict(set)
    for station in stations:
        folds[fold_indices[positions.index((station.latitude, station.longitude))]].add(station.id)
    return list(folds.values())


def create_neutral_parameters(model: Model, _station: Station, _stations: Sequence[Station]) -> SiteParameters:
    return SiteParameters(Basis.TRANSFERRED, model.global_model.create_zero_embedding())


def copy_nearest_parameters(model: Model, station: Station, stations: Sequence[Station]) -> SiteParameters:
    donors = [donor for donor in stations if donor.id in model.sites]
    return model.sites[donors[compute_distances_km(station, *get_coordinates(donors)).argmin()].id]


SITE_INITIALISERS: dict[str, SiteInitialiser] = {
    "global model only": create_neutral_parameters,
    "initial donors, no adaptation": partial(initialise_site_parameters, unhealthy_ids=()),
    "nearest station's parameters": copy_nearest_parameters,
}


def replace_site_parameters(
    backtest: BacktestResult, new_ids: Collection[str], initialise_site: SiteInitialiser
) -> list[ModelPeriod]:
    """Return one period for each model version, in which `initialise_site` sets the new stations' parameters."""
    periods, stations = {}, backtest.data_source.stations
    for period in backtest.model_periods:
        if period.model.version not in periods:
            donor_sites = {key: site for key, site in period.model.sites.items() if key not in new_ids}
            model = replace(period.model, sites=donor_sites)
            sites = {
                station.id: initialise_site(model, station, stations) for station in stations if station.id in new_ids
            }
            periods[model.version] = ModelPeriod(period.start, replace(model, sites=sites))
    return list(periods.values())


def forecast_with_ridge(summaries: NeighbourSummaries, station_index: int) -> pd.DataFrame:
    """Fit ridge regression daily to one station's 3-hour temperature changes. The first day uses persistence."""
    signals, inputs = summaries.build_station_input(station_index)
    issue_times = summaries.timestamps
    changes_c = interpolate_surface_temp_c(signals, issue_times + TEMPERATURE_LEAD_MIN * MINUTE) - inputs.surface_c
    forecasts_c = inputs.surface_c.copy()
    for first_row in range(HOURS_PER_DAY, len(issue_times), HOURS_PER_DAY):
        training_rows = np.flatnonzero(~np.isnan(changes_c[: first_row - RIDGE_LABEL_DELAY_H]))
        if len(training_rows) >= RIDGE_MIN_SAMPLE_COUNT:
            training_features = np.ma.masked_invalid(inputs.features[training_rows])
            mean, std = training_features.mean(0).filled(0), training_features.std(0).filled(0)
            z_scores = np.nan_to_num((inputs.features - mean) / (std + RIDGE_STD_OFFSET))
            z_scores = z_scores.clip(-RIDGE_MAX_Z_SCORE, RIDGE_MAX_Z_SCORE)
            ridge = RidgeCV(RIDGE_ALPHAS).fit(z_scores[training_rows], changes_c[training_rows])
            rows = slice(first_row, first_row + HOURS_PER_DAY)
            forecasts_c[rows] += ridge.predict(z_scores[rows])
    return pd.DataFrame(
        {
            "station_id": summaries.data_source.stations[station_index].id,
            "issued_at": pd.to_datetime(issue_times, unit="s", utc=True),
            "lead_min": TEMPERATURE_LEAD_MIN,
            "surface_temp_c": forecasts_c,
        }
    )


def forecast_fold(
    backtest: BacktestResult, new_ids: Collection[str], end: int, runner: TaskRunner
) -> dict[str, pd.DataFrame]:
    """Return the forecasts for a backtest's new stations, from roadice and from each alternative."""
    data_source = backtest.data_source
    summaries = build_neighbour_summaries(data_source, backtest.issue_times, end + DAY, runner)
    indices = [index for index, station in enumerate(data_source.stations) if station.id in new_ids]
    tables = {NEW_STATION: backtest.table[backtest.table.station_id.isin(new_ids)]}
    for name, initialise_site in SITE_INITIALISERS.items():
        shared = summaries, replace_site_parameters(backtest, new_ids, initialise_site)
        partitions = partition_stations(data_source, runner, indices)
        tables[name] = pd.concat(runner.map(forecast_stations, shared, partitions, name))
    tables[RIDGE] = pd.concat(forecast_with_ridge(summaries, index) for index in indices)
    return tables


def print_scores(tables: Mapping[str, pd.DataFrame], cases: pd.DataFrame, start: str) -> None:
    for name in (FULL_HISTORY, NEW_STATION):
        cases = cases.merge(tables[name].loc[~tables[name].estimated, CASE_INDEX], on=CASE_INDEX)
    age_days = (cases.issued_at - pd.Timestamp(start, tz="UTC")) / pd.Timedelta(days=1)
    age_labels = [f"to day {day}" for day in STATION_AGES_DAYS]
    age_bins = pd.cut(age_days, [0, *STATION_AGES_DAYS], right=False, labels=age_labels)
    cases = cases.assign(age_days=age_days, age=age_bins)
    scores = {}
    for name, table in tables.items():
        joined = cases.merge(table, on=CASE_INDEX)
        rows = joined[(joined.lead_min == TEMPERATURE_LEAD_MIN) & joined.observed_temp_c.notna()]
        errors_c = (rows.surface_temp_c - rows.observed_temp_c).abs()
        scores[name] = {**errors_c.groupby(rows.age).mean(), "after day 7": errors_c[rows.age_days >= 7].mean()}
        if "p_ice" in joined:
            ice_rows = joined[joined.lead_min == ICE_LEAD_MIN]
            scores[name]["ice AP"] = score_probabilities(ice_rows.p_ice, ice_rows.ice).get("average_precision", np.nan)
            scores[name]["coverage"] = score_temperatures(rows)["interval_coverage"]
        if name == NEW_STATION:
            own_fractions = (rows.basis == Basis.OWN).groupby(rows.age).mean()
            print("Fraction of forecasts with basis `own`", own_fractions.round(2).to_string(), sep="\n")
    frame = pd.DataFrame(scores).T
    print("\n3 h MAE in °C by station age, 2 h average precision for ice, and coverage of the 3 h prediction interval")
    print(frame.round(3).to_string())
    print("\nRatios to full history")
    print((frame / frame.loc[FULL_HISTORY]).drop(columns="coverage").round(3).to_string())


def main() -> None:
    parser = create_parser(__doc__)
    add_data_argument(parser)
    add_period_arguments(parser, DEFAULT_START, DEFAULT_END)
    parser.add_argument("--retrain-days", type=float, default=7, help="the retraining interval (default: %(default)s)")
    parser.add_argument("--effort", type=float, default=1, help="of each training (default: %(default)s)")
    arguments = parser.parse_args()
    data_source = load_data_source(arguments.data_directory)
    start, end = parse_timestamp(arguments.start), parse_timestamp(arguments.end)
    with ProcessRunner() as runner:
        backtest_network = partial(
            run_backtest, data_source, start, end, runner, retrain_days=arguments.retrain_days, effort=arguments.effort
        )
        tables = {FULL_HISTORY: backtest_network().table}
        folds = [
            forecast_fold(backtest_network(new_stations=new_ids), new_ids, end, runner)
            for new_ids in split_into_folds(data_source.stations)
        ]
    tables |= {name: pd.concat(fold[name] for fold in folds) for name in folds[0]}
    cases = build_cases(load_observations([arguments.data_directory / "logs"]), arguments.start, arguments.end)
    print_scores(tables, cases, arguments.start)


if __name__ == "__main__":
    main()
