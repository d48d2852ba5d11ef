"""Verification of a backtest against the quality-controlled readings."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score

from roadice.models.domain.arrays import DAY, HOUR, MINUTE, Doubles, Timestamps
from roadice.models.domain.forecast import Basis, Event
from roadice.models.domain.risk_level import DEFAULT_THRESHOLD
from roadice.models.evaluation.backtest import BacktestResult
from roadice.models.evaluation.forecast_table import TABULATED_LEADS_MIN
from roadice.models.features.labels import (
    MAX_OBSERVATION_GAP_S,
    MIN_EVENT_FREE_S,
    compute_time_to_event_min,
    get_event_signals,
)
from roadice.models.features.signals import Signal, Signals
from roadice.models.inference.model import Model
from roadice.models.scorecard import (
    SCORED_LEADS_MIN,
    compute_brier_skill,
    get_verification_targets,
    sum_absolute_errors,
    sum_squared_errors,
)
from roadice.models.training.dataset import build_dataset
from roadice.models.training.holdout_evaluation import HoldoutEvaluation
from roadice.models.training.task_runners import TaskRunner

EVENT_NAMES = [event.name.lower() for event in Event]
STATION_AGES_DAYS = (1, 3, 7, 14, 28)
WARNING_LEAD_MIN = 360
COMPARISON_LEAD_MIN = 180  # the lead at which stations are compared with each other
_FORECAST_COLUMNS = [
    "minutes_to_ice",
    "surface_temp_c",
    "surface_temp_p10_c",
    "surface_temp_p90_c",
    *(f"p_{name}" for name in EVENT_NAMES),
    "min_level",
]
_OBSERVATION_COLUMNS = ["current_temp_c", "observed_minutes_to_ice", "observed_temp_c", *EVENT_NAMES]
_MAX_MATRIX_SIZE, _MAX_MATRIX_NEW_STATIONS, _MATRIX_DONORS_PER_STATION = 24, 16, 2


@dataclass(frozen=True, eq=False)
class VerificationResult:
    """The scores of a backtest.

    Attributes
    ----------
    backtest : BacktestResult
        The forecasts.
    cases, warning_times_min : DataFrame, list of float
        The results of `join_observations`.
    scores : DataFrame
        The result of `compute_lead_scores`, indexed by lead in minutes.
    learning_curve, transfer_matrix : DataFrame or None
        The results of `compute_learning_curve` and `compute_transfer_matrix`; None without new stations.
    """

    backtest: BacktestResult
    cases: pd.DataFrame
    scores: pd.DataFrame
    warning_times_min: list[float]
    learning_curve: pd.DataFrame | None
    transfer_matrix: pd.DataFrame | None


def verify_backtest(backtest: BacktestResult, new_stations: Collection[str], runner: TaskRunner) -> VerificationResult:
    """Score a backtest's forecasts.

    Parameters
    ----------
    backtest : BacktestResult
        The forecasts of the main model or of a baseline.
    new_stations : collection of str
        The ids of the stations that the backtest treated as new.
    runner : TaskRunner
        Runs the parallel steps.

    Returns
    -------
    VerificationResult
    """
    cases, warning_times_min = join_observations(backtest)
    leads_min = sorted({*SCORED_LEADS_MIN, *cases.lead_min.unique().tolist()})
    scores_by_lead = {lead_min: compute_lead_scores(cases[cases.lead_min == lead_min]) for lead_min in leads_min}
    final_model = backtest.model_periods[-1].model if backtest.model_periods else None
    return VerificationResult(
        backtest,
        cases,
        pd.DataFrame.from_dict(scores_by_lead, orient="index").dropna(axis=1, how="all"),
        warning_times_min,
        compute_learning_curve(cases, new_stations, int(backtest.issue_times[0])) if new_stations else None,
        compute_transfer_matrix(backtest, final_model, new_stations, runner) if new_stations and final_model else None,
    )


def join_observations(backtest: BacktestResult) -> tuple[pd.DataFrame, list[float]]:
    """Add the observations and errors to a backtest's table, and measure the warning time of each slippery onset.

    Parameters
    ----------
    backtest : BacktestResult
        The forecasts. Columns that a baseline does not predict are added as NaN.

    Returns
    -------
    cases : DataFrame
        The rows at the scored leads, with `current_temp_c`, `observed_temp_c`, `observed_minutes_to_ice`,
        `absolute_error_c`, `persistence_error_c`, `inside_interval`, and an onset label for each of `EVENT_NAMES`.
        Unknown values are NaN.
    warning_times_min : list of float
        For each slippery onset, how long a warning had been in force; 0 for a miss. [minutes]
    """
    issue_times = backtest.issue_times
    cases = backtest.table.reindex(columns=list(dict.fromkeys([*backtest.table.columns, *_FORECAST_COLUMNS])))
    cases = cases[cases.lead_min.isin(TABULATED_LEADS_MIN)].reset_index(drop=True)
    ice_derived = any(period.model.global_model.ice_derived for period in backtest.model_periods if period.model)
    event_signals = get_event_signals(ice_derived)
    case_times = cases.issued_at.dt.as_unit("s").astype("int64").to_numpy()
    is_likely_slippery = (cases.p_slippery >= DEFAULT_THRESHOLD) | cases.min_level.isin(["orange", "red"])
    is_warning = (is_likely_slippery & (cases.lead_min == WARNING_LEAD_MIN)).to_numpy()
    all_lead_indices = np.searchsorted(TABULATED_LEADS_MIN, cases.lead_min)

    observations, warning_times_min = np.full((len(cases), len(_OBSERVATION_COLUMNS)), np.nan), []
    start, end = int(issue_times[0]) - DAY, int(issue_times[-1]) + TABULATED_LEADS_MIN[-1] * MINUTE + DAY
    for station_id, rows in cases.groupby("station_id").indices.items():
        signals = backtest.data_source.load_signals(str(station_id), start, end)
        time_indices, lead_indices = issue_times.searchsorted(case_times[rows]), all_lead_indices[rows]
        observed_temp_c, onset_labels = get_verification_targets(
            signals, issue_times, ice_derived=ice_derived, leads_min=np.array(TABULATED_LEADS_MIN)
        )
        observations[rows] = np.c_[
            signals.get_last_values(Signal.SURFACE, issue_times)[time_indices],
            compute_time_to_event_min(signals, event_signals[Event.ICE], issue_times)[time_indices],
            observed_temp_c[time_indices, lead_indices],
            onset_labels[time_indices, :, lead_indices],
        ]
        warned_hours = set(case_times[rows][is_warning[rows]].tolist())
        warning_times_min += _measure_warning_times(signals, event_signals[Event.SLIPPERY], issue_times, warned_hours)
    cases[_OBSERVATION_COLUMNS] = observations
    return _add_error_columns(cases), warning_times_min


def compute_lead_scores(cases: pd.DataFrame) -> dict[str, float]:
    """Compute the scores of one lead. The keys are part of the command's JSON output.

    Parameters
    ----------
    cases : DataFrame
        The rows of `join_observations` for that lead.

    Returns
    -------
    dict of str to float
        Errors in °C or minutes, counts, and unitless ratios. An event has scores only if both outcomes occurred.
    """
    forecast_c, current_c, observed_c, forecast_onset_min, observed_onset_min = (
        cases[column].to_numpy(dtype=float)
        for column in (
            "surface_temp_c",
            "current_temp_c",
            "observed_temp_c",
            "minutes_to_ice",
            "observed_minutes_to_ice",
        )
    )
    is_verified, has_ice = cases.absolute_error_c.notna().to_numpy(), (cases.ice == 1).to_numpy()
    scores = {
        "cases": float(is_verified.sum() or np.nan),
        "mae_c": float(sum_absolute_errors(forecast_c, observed_c, where=is_verified).mean),
        "persistence_mae_c": float(sum_absolute_errors(current_c, observed_c, where=is_verified).mean),
        "in_80_band": cases.inside_interval.mean(),
        "minutes_to_ice_mae": float(sum_absolute_errors(forecast_onset_min[has_ice], observed_onset_min[has_ice]).mean),
    }
    for name in EVENT_NAMES:
        labels, probabilities = select_verified_events(cases, name)
        if len(labels) and 0 < (base_rate := labels.mean()) < 1:
            brier = sum_squared_errors(probabilities, labels).mean
            scores[f"{name}_events"] = labels.sum()
            scores[f"{name}_avg_precision"] = average_precision_score(labels, probabilities)
            scores[f"{name}_brier_skill"] = float(compute_brier_skill(brier, np.asarray(base_rate)))
            scores[f"{name}_forecast_over_observed"] = probabilities.mean() / base_rate
    return scores


def select_verified_events(cases: pd.DataFrame, event_name: str) -> tuple[Doubles, Doubles]:
    """Select the cases that have both a label and a probability for an event.

    Parameters
    ----------
    cases : DataFrame
        Rows of `join_observations`.
    event_name : str
        One of `EVENT_NAMES`.

    Returns
    -------
    labels, probabilities : ndarray, shape (case,)
    """
    labels, probabilities = cases[[event_name, f"p_{event_name}"]].dropna().to_numpy(dtype=float).T
    return labels, probabilities


def compute_learning_curve(cases: pd.DataFrame, new_stations: Collection[str], start: int) -> pd.DataFrame:
    """Compare the new stations' error at `COMPARISON_LEAD_MIN` with the other stations', by time since installation.

    Parameters
    ----------
    cases : DataFrame
        The result of `join_observations`.
    new_stations : collection of str
        The ids of the new stations.
    start : int
        Their installation time. [s since the epoch]

    Returns
    -------
    DataFrame
        One row for each interval of `STATION_AGES_DAYS`, with mean absolute errors in °C and fractions of cases.
    """
    cases = cases[cases.lead_min == COMPARISON_LEAD_MIN]
    age_days = (cases.issued_at - pd.Timestamp(start, unit="s", tz="UTC")) / pd.Timedelta(days=1)
    age_bins = pd.cut(age_days, [0, *STATION_AGES_DAYS], right=False, labels=STATION_AGES_DAYS).rename("up to day")
    is_new = cases.station_id.isin(list(new_stations))
    new_groups, other_groups = (cases[mask].groupby(age_bins[mask], observed=True) for mask in (is_new, ~is_new))
    columns = {
        "new stations": new_groups.absolute_error_c.mean(),
        "other stations": other_groups.absolute_error_c.mean(),
        "persistence at new stations": new_groups.persistence_error_c.mean(),
        "80% interval coverage": new_groups.inside_interval.mean(),
    }
    if "basis" in cases:
        columns["fraction fine-tuned"] = new_groups.basis.agg(lambda basis: (basis == Basis.OWN).mean())
    return pd.DataFrame(columns)


def compute_transfer_matrix(
    backtest: BacktestResult, model: Model, new_stations: Collection[str], runner: TaskRunner
) -> pd.DataFrame | None:
    """Evaluate the site parameters of the new stations and their main donors at each other's stations.

    Parameters
    ----------
    backtest : BacktestResult
        The backtest that produced `model`.
    model : Model
        Its final model. Only issue times after that model's training data are used.
    new_stations : collection of str
        The ids of the new stations.
    runner : TaskRunner
        Runs the parallel steps.

    Returns
    -------
    DataFrame or None
        The mean absolute error at 3 hours at each station (row) with each station's parameters (column), in °C.
        None if no station has a case.
    """
    stations = backtest.data_source.stations
    new_ids = sorted(new_stations)[:_MAX_MATRIX_NEW_STATIONS]
    first_model = next(period.model for period in backtest.model_periods if period.model)
    donor_ids = [
        donor.station_id
        for station_id in new_ids
        for donor in first_model.create_forecaster(station_id).site.donors[:_MATRIX_DONORS_PER_STATION]
    ]
    station_ids = list(dict.fromkeys([*new_ids, *donor_ids]))[:_MAX_MATRIX_SIZE]
    indices = [index for index, station in enumerate(stations) if station.id in station_ids]
    issue_times = backtest.issue_times[backtest.issue_times >= model.card.data_end]
    end = int(issue_times[-1]) + TABULATED_LEADS_MIN[-1] * MINUTE + DAY
    dataset = build_dataset(backtest.data_source, issue_times, end, runner, ice_derived=False, station_indices=indices)
    # No station has an empty id, so that forecaster has no site parameters.
    forecasters = [model.create_forecaster(station_id) for station_id in ["", *station_ids]]
    rows = {
        stations[index].id: [
            HoldoutEvaluation.from_site_model(cases, forecaster).mae_3h_c for forecaster in forecasters
        ]
        for index, cases in dataset[~dataset.inputs.is_estimated].group_by_station()
    }
    if not rows:
        return None
    matrix = pd.DataFrame.from_dict(rows, orient="index", columns=["global model", *station_ids], dtype=float)
    return matrix.reindex([station_id for station_id in station_ids if station_id in rows])


def _add_error_columns(cases: pd.DataFrame) -> pd.DataFrame:
    """Add the errors of the cases in which both the forecast and persistence can be verified."""
    absolute_error_c = (cases.surface_temp_c - cases.observed_temp_c).abs().where(cases.current_temp_c.notna())
    is_verified = absolute_error_c.notna()
    is_inside = cases.observed_temp_c.between(cases.surface_temp_p10_c, cases.surface_temp_p90_c)
    return cases.assign(
        absolute_error_c=absolute_error_c,
        persistence_error_c=(cases.current_temp_c - cases.observed_temp_c).abs().where(is_verified),
        inside_interval=is_inside.astype(float).where(is_verified & cases.surface_temp_p10_c.notna()),
    )


def _measure_warning_times(
    signals: Signals, event_signal: Signal, issue_times: Timestamps, warned_hours: set[int]
) -> list[float]:
    """Return the minutes to each onset from the first of the consecutive hourly warnings that precede it."""
    is_known = ~np.isnan(signals.values[event_signal])
    times, has_event = signals.times[is_known], signals.values[event_signal, is_known] == 1
    follows_reading = np.diff(times, prepend=0)[has_event] <= MAX_OBSERVATION_GAP_S
    follows_clear_road = np.diff(times[has_event], prepend=0) > MIN_EVENT_FREE_S
    onset_times = times[has_event][follows_reading & follows_clear_road]
    warning_times_min = []
    for onset_time in onset_times[(onset_times > issue_times[0]) & (onset_times <= issue_times[-1])].tolist():
        warned_since, hour = onset_time, (onset_time - 1) // HOUR * HOUR
        while hour in warned_hours:
            warned_since, hour = hour, hour - HOUR
        warning_times_min.append((onset_time - warned_since) / MINUTE)
    return warning_times_min
