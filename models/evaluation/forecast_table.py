"""The table of a backtest: every station's hourly forecasts, computed by the same steps as in serving."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from roadice.models.domain.arrays import HOUR, Indices, Timestamps
from roadice.models.domain.forecast import ONSET_WINDOW_MIN, Event, compute_onset_quantile_min
from roadice.models.domain.horizon import LONG_HORIZON
from roadice.models.domain.readings import SurfaceState
from roadice.models.domain.risk_level import DEFAULT_THRESHOLD, Level, compute_risk_levels
from roadice.models.domain.weather import WeatherRunId
from roadice.models.features.model_input import find_concurrent_sensors
from roadice.models.inference.bias_correction import PastForecasts, compute_recent_errors
from roadice.models.inference.fallback import FALLBACK_FORECASTER
from roadice.models.inference.forecast_step import (
    CompletedForecasts,
    ForecastCases,
    build_station_cases,
    complete_forecasts,
)
from roadice.models.inference.forecaster import Forecaster
from roadice.models.inference.model import Model
from roadice.models.inference.safety_rules import SafetyPolicy
from roadice.models.outlook.weather_axis import SHORT_HOUR_COUNT, WeatherSeries, count_covered_hours
from roadice.models.scorecard import SCORED_LEADS_MIN
from roadice.models.training.data_source import TrainingDataSource
from roadice.models.training.dataset import NeighbourSummaries, build_neighbour_summaries, partition_stations
from roadice.models.training.task_runners import TaskRunner
from roadice.models.weather.history import build_weather_history
from roadice.models.weather.sampling import Positions

TABULATED_LEADS_MIN = (*SCORED_LEADS_MIN, 1080, 1440, 2880)  # the last three only where a weather run reaches them
_STATE_NAMES = [*(state.name.lower() for state in SurfaceState), None]
_LEVEL_NAMES = np.array([level.name.lower() for level in Level])


@dataclass(frozen=True)
class ModelPeriod:
    """The model, with its site parameters, that serves from `start` until the next period. None is the fallback."""

    start: int
    model: Model | None


def build_forecast_table(
    data_source: TrainingDataSource,
    issue_times: Timestamps,
    model_periods: Sequence[ModelPeriod],
    runner: TaskRunner,
    *,
    every_hour: bool = False,
) -> pd.DataFrame:
    """Forecast at every station and issue time, with the model that serves at that time.

    Parameters
    ----------
    data_source : TrainingDataSource
        The stations, their readings and the safety rules.
    issue_times : ndarray of int, shape (time,)
        Consecutive whole hours. [s since the epoch]
    model_periods : sequence of ModelPeriod
        In time order. The first starts no later than the first issue time.
    runner : TaskRunner
        Runs one task for each partition of the stations.

    Returns
    -------
    DataFrame
        One row for each station, issue time and scored lead that has a forecast. `level` is the risk level at the
        issue time, with the default threshold.
    """
    summaries = build_neighbour_summaries(data_source, issue_times, int(issue_times[-1]), runner)
    leads_min: tuple[int, ...] = TABULATED_LEADS_MIN
    if every_hour:
        leads_min = tuple(range(60, LONG_HORIZON.end_min + 1, 60))
    partitions = partition_stations(data_source, runner)
    tables = runner.map(forecast_stations, (summaries, model_periods, leads_min), partitions, "forecasting")
    return pd.concat(tables, ignore_index=True)


def forecast_stations(
    shared: tuple[NeighbourSummaries, Sequence[ModelPeriod], tuple[int, ...]], station_indices: Sequence[int]
) -> pd.DataFrame:
    """Compute the rows of `build_forecast_table` for some stations. This is the body of one task.

    Parameters
    ----------
    shared : tuple of NeighbourSummaries and a sequence of ModelPeriod
        All stations' summaries at the issue times, and the models.
    station_indices : sequence of int
        The stations to forecast.

    Returns
    -------
    DataFrame
    """
    return pd.concat([_forecast_station(*shared, index) for index in station_indices], ignore_index=True)


def _forecast_station(
    summaries: NeighbourSummaries, model_periods: Sequence[ModelPeriod], leads_min: tuple[int, ...], station_index: int
) -> pd.DataFrame:
    data_source, issue_times = summaries.data_source, summaries.timestamps
    station, policy = data_source.stations[station_index], data_source.policy
    signals, inputs = summaries.build_station_input(station_index)
    sensor_inputs = dict(
        zip(find_concurrent_sensors(inputs), summaries.build_sensor_inputs(station_index, signals, inputs), strict=True)
    )
    runs = data_source.load_weather(int(issue_times[0]), int(issue_times[-1])) if data_source.load_weather else ()
    history = build_weather_history(runs, Positions.from_stations([station]), issue_times)
    weather = WeatherSeries(history.starts, history.values)
    hour_counts = count_covered_hours(weather, issue_times) * ~np.isnan(inputs.reference_temp_c)
    periods = _assign_forecasters(station.id, issue_times, model_periods)
    raw_predictions = [forecaster.predict_raw(inputs[rows]) for rows, forecaster in periods]

    past_forecasts = PastForecasts.from_raw_predictions(issue_times, raw_predictions, ~inputs.is_estimated)
    treatments = data_source.treatments.get(station.id, ())
    label_types = {forecaster.uses_derived_labels for _, forecaster in periods if forecaster.uses_online_correction}
    errors_by_label_type = {
        is_derived: compute_recent_errors(station, signals, past_forecasts, issue_times // HOUR, treatments, is_derived)
        for is_derived in label_types
    }

    tables = []
    for (rows, forecaster), raw_prediction in zip(periods, raw_predictions, strict=True):
        period_rows = np.arange(rows.start, rows.stop)
        for has_weather in np.unique(hour_counts[rows] > 0).tolist():
            is_selected = (hour_counts[rows] > 0) == has_weather
            selected = period_rows[is_selected]
            errors = None
            if forecaster.uses_online_correction:
                errors = errors_by_label_type[forecaster.uses_derived_labels].select_rows(selected)
            cases = build_station_cases(
                station,
                forecaster.site_physics,
                issue_times[selected],
                signals,
                inputs[selected],
                {index: sensor_input[selected] for index, sensor_input in sensor_inputs.items()},
                weather.select_rows(selected) if has_weather else None,
                treatments,
            )
            forecasts = complete_forecasts(cases, forecaster, policy, raw_prediction.select_rows(is_selected), errors)
            run_ids = [history.runs[row] if has_weather else None for row in selected]
            by_issue = _tabulate_issues(cases, forecaster, forecasts, policy, run_ids)
            end_min = 60 * np.maximum(hour_counts[selected], SHORT_HOUR_COUNT)
            tables.append(_tabulate_leads(by_issue, forecasts, np.array(leads_min), end_min))
    table = pd.concat(tables).sort_values(["issued_at", "lead_min"], ignore_index=True)
    return table[table.surface_temp_c.notna() | table.p_slippery.notna()]


def _assign_forecasters(
    station_id: str, issue_times: Timestamps, model_periods: Sequence[ModelPeriod]
) -> list[tuple[slice, Forecaster]]:
    """Return the slice of `issue_times` and the station's forecaster, for each period that has an issue time."""
    boundaries = issue_times.searchsorted([*(period.start for period in model_periods), issue_times[-1] + 1])
    return [
        (slice(start, end), period.model.create_forecaster(station_id) if period.model else FALLBACK_FORECASTER)
        for (start, end), period in zip(pairwise(boundaries), model_periods, strict=True)
        if start < end
    ]


def _tabulate_issues(
    cases: ForecastCases,
    forecaster: Forecaster,
    forecasts: CompletedForecasts,
    policy: SafetyPolicy,
    run_ids: Sequence[WeatherRunId | None],
) -> pd.DataFrame:
    """Return the columns that do not depend on the lead, with one row for each issue time."""
    prediction, floors, _ = forecasts
    levels = [
        compute_risk_levels(slippery_probability, DEFAULT_THRESHOLD, Level(min_level))[0]
        for slippery_probability, min_level in zip(prediction.probability[:, Event.SLIPPERY], floors.level, strict=True)
    ]
    return pd.DataFrame(
        {
            "station_id": cases.stations[0].id,
            "issued_at": pd.to_datetime(cases.timestamps, unit="s", utc=True),
            "surface_now_c": prediction.surface_now_c,
            "ice_derived": prediction.ice_derived,
            "estimated": cases.sample.inputs.is_estimated,
            "basis": str(forecaster.basis),
            "model_version": forecaster.version,
            "min_level": _LEVEL_NAMES[floors.level],
            "rule": pd.array(policy.rule_names, dtype="str")[floors.rule_index],
            "level": _LEVEL_NAMES[levels],
            "weather_source": pd.array([run.source if run else None for run in run_ids], dtype="str"),
            "weather_run_at": pd.to_datetime(
                [run.run_at if run else np.nan for run in run_ids], unit="s", utc=True
            ).as_unit("s"),
            "weather_simulated": [bool(run and run.simulated) for run in run_ids],
        }
    )


def _tabulate_leads(
    by_issue: pd.DataFrame, forecasts: CompletedForecasts, leads_min: Indices, end_min: Indices
) -> pd.DataFrame:
    """Return one row for each issue time and each of `leads_min` up to that issue time's `end_min`."""
    prediction, _, hourly = forecasts
    rows, lead_numbers = np.nonzero(leads_min <= end_min[:, None])
    leads, hours = LONG_HORIZON.get_indices(leads_min)[lead_numbers], leads_min[lead_numbers] // 60 - 1
    lower_c, median_c, upper_c = prediction.surface_temp_c[rows, :, leads].T
    ice_probability = prediction.probability[:, Event.ICE]
    onset_min = np.where(
        ice_probability[:, 0] == 1, 0, compute_onset_quantile_min(ice_probability, 0.5, ONSET_WINDOW_MIN)
    )
    state_indices = np.fmin(hourly.surface_state[rows, hours], len(SurfaceState)).astype(np.intp)
    by_lead = pd.DataFrame(
        {
            "lead_min": leads_min[lead_numbers],
            "surface_temp_c": median_c,
            "surface_temp_p10_c": lower_c,
            "surface_temp_p90_c": upper_c,
            **{f"p_{event.name.lower()}": prediction.probability[rows, event, leads] for event in Event},
            "minutes_to_ice": np.where(leads_min[lead_numbers] == ONSET_WINDOW_MIN, onset_min[rows], np.nan),
            **{f"hourly_p_{event.name.lower()}": hourly.probability[rows, event, hours] for event in Event},
            "likeliest_state": pd.array(_STATE_NAMES, dtype="str")[state_indices],
            "rain_mm": hourly.rain_mm[rows, hours],
            "snow_mm": hourly.snow_mm[rows, hours],
            "water_mm": hourly.water_mm[rows, hours],
        }
    )
    issues = by_issue.iloc[rows].reset_index(drop=True)
    return pd.concat([issues.iloc[:, :2], by_lead, issues.iloc[:, 2:]], axis=1)
