"""Score the live alert rules on a backtest's forecasts, beside the threshold rule that road agencies use.

    python benchmarks/alerts.py TABLE.parquet LOGS --stations stations.csv --mapping eismoinfo-log

Both go through `evaluate_alert_rules` at the table's issue times, so both are grouped by road and both alert on a road
that is observed to be slippery. The agency rule is scored with and without roadice's hysteresis. The observations are
the raw surface states. docs/alerts.md defines the columns.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
import typer
from support.agency_rule import MIN_WET_STATES, match_agency_rule

from roadice.cli.commands.forecasting.backtest import read_data_source
from roadice.cli.file_options import FileOptions, FilesArgument, add_file_options
from roadice.models.decisions.alert_evaluation import RoadInputs, evaluate_alert_rules
from roadice.models.decisions.alert_rules import (
    REQUIRES_ACKNOWLEDGEMENT,
    AlertPolicy,
    AlertType,
    RoadAlertState,
    StationAlertInput,
    get_road_key,
    normalise_road_key,
)
from roadice.models.domain.arrays import DAY, HOUR, MINUTE, Mask, Timestamps
from roadice.models.domain.forecast import STALE_AFTER_MIN
from roadice.models.domain.readings import SURFACE_STATES, Readings, SurfaceState
from roadice.models.domain.risk_level import DEFAULT_THRESHOLD, Level
from roadice.models.domain.station import Station
from roadice.models.features.labels import MAX_OBSERVATION_GAP_S, MIN_EVENT_FREE_S
from roadice.models.features.signals import Signal, derive_signals
from roadice.models.quality.checks import clean_readings
from roadice.models.training.data_source import TrainingDataSource

type Road = list[StationHistory]
type HourlyInputs = Sequence[Sequence[StationAlertInput]]  # by issue time, then by station

ROADICE = "roadice"
THRESHOLDS = sorted({0.02, 0.03, 0.05, 0.075, 0.1, 0.125, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.6, DEFAULT_THRESHOLD})
MIN_WARNING_TIME_S = HOUR
ALERT_HORIZON_S = 6 * HOUR
RULE_POLICIES = {"": AlertPolicy(clear_ratio=1, clear_delay_s=0), ", with hysteresis": AlertPolicy()}
HIT_RATE_COLUMNS = ("hit rate", "station hit rate")
FALSE_ALARM_COLUMNS = ("false alerts", "false nights", "false station-hours")


@dataclass(frozen=True)
class StationHistory:
    """One station's alert inputs at each issue time, by forecaster name, and its observations."""

    inputs: Mapping[str, Sequence[StationAlertInput]]
    slippery_times: Timestamps
    onset_times: Timestamps


@dataclass(frozen=True)
class AlertTimeline:
    """One road's ice alerts."""

    raised_at: Timestamps  # shape (time,): since when an alert or its successors have been open, or 0
    includes_station: Mask  # shape (time, station)
    renotification_count: int  # transitions that need an acknowledgement, while an alert was already open
    longest_alert_s: int


def find_slippery_times(readings: Readings) -> tuple[Timestamps, Timestamps]:
    """Return the times of the slippery readings, and those of them that are onsets."""
    states = np.fmax.reduce(readings.values[:, SURFACE_STATES], axis=1)
    has_state = ~np.isnan(states)
    times, is_slippery = readings.times[has_state], states[has_state] >= SurfaceState.SLUSH
    is_continuous = np.diff(times, prepend=0) <= MAX_OBSERVATION_GAP_S
    slippery_times = times[is_slippery]
    is_onset = (np.diff(slippery_times, prepend=0) > MIN_EVENT_FREE_S) & is_continuous[is_slippery]
    return slippery_times, slippery_times[is_onset]


def build_station_history(
    station: Station, readings: Readings, issue_times: Timestamps, table: pd.DataFrame
) -> StationHistory:
    """Combine a station's readings with its rows of the backtest table."""
    signals = derive_signals(clean_readings(readings, station=station))
    rows = signals.times.searchsorted(issue_times, side="right") - 1
    observed_at, values = signals.times[rows], signals.values[:, rows]
    probabilities = table.pivot(index="issue_time", columns="lead_min", values="p_slippery").reindex(issue_times)
    min_levels = table.groupby("issue_time").min_level.first().reindex(issue_times, fill_value="clear")
    is_unavailable = (issue_times - observed_at > STALE_AFTER_MIN * MINUTE) | probabilities[120].isna().to_numpy()
    observed = [
        StationAlertInput(station.id, timestamp, unavailable, is_slippery=slippery == 1)
        for timestamp, unavailable, slippery in zip(
            observed_at.tolist(), is_unavailable.tolist(), values[Signal.SLIPPERY].tolist(), strict=True
        )
    ]
    forecasts = zip(observed, probabilities[120], probabilities[360], min_levels, strict=True)
    inputs = {
        ROADICE: [
            replace(base, probability_2h=probability_2h, probability_6h=probability_6h, min_level=Level[level.upper()])
            for base, probability_2h, probability_6h, level in forecasts
        ]
    }
    for name, min_state in MIN_WET_STATES.items():
        matches = match_agency_rule(values, min_state).astype(float).tolist()
        inputs[name] = [
            replace(base, probability_2h=match, probability_6h=match)
            for base, match in zip(observed, matches, strict=True)
        ]
    slippery_times, onset_times = find_slippery_times(readings)
    is_scored = (onset_times >= issue_times[0] + MIN_WARNING_TIME_S) & (onset_times <= issue_times[-1])
    return StationHistory(inputs, slippery_times, onset_times[is_scored])


def load_roads(table_path: Path, data_source: TrainingDataSource) -> tuple[list[Road], Timestamps]:
    """Return the histories of the table's stations, grouped by road, and the issue times."""
    table = pd.read_parquet(table_path)
    table["issue_time"] = table.issued_at.dt.as_unit("s").astype("int64")
    if "min_level" not in table:  # a published method's table has no safety rules
        table["min_level"] = "clear"
    issue_times = np.arange(table.issue_time.min(), table.issue_time.max() + 1, HOUR)
    tables_by_station, roads = dict(iter(table.groupby("station_id"))), defaultdict(list)
    for station in data_source.stations:
        if station.id in tables_by_station:
            readings = data_source.load_readings(station.id, issue_times[0] - DAY, issue_times[-1] + DAY)
            history = build_station_history(station, readings, issue_times, tables_by_station[station.id])
            roads[normalise_road_key(get_road_key(station))].append(history)
    return list(roads.values()), issue_times


def replay_alerts(inputs: HourlyInputs, issue_times: Timestamps, policy: AlertPolicy) -> AlertTimeline:
    state, renotification_count, longest_alert_s, open_since = RoadAlertState(), 0, 0, 0
    station_ids = [station_input.station_id for station_input in inputs[0]]
    raised_at = np.zeros(len(issue_times), dtype=np.int64)
    includes_station = np.zeros((len(issue_times), len(station_ids)), dtype=bool)
    for index, now in enumerate(issue_times.tolist()):
        state, changes = evaluate_alert_rules(state, RoadInputs(inputs[index]), now, policy)
        if open_since:
            renotification_count += sum(transition in REQUIRES_ACKNOWLEDGEMENT for transition, _ in changes)
        alert = state.alerts.get(AlertType.ICE)
        raised_at[index] = open_since = (open_since or now) if alert else 0
        if alert:
            longest_alert_s = max(longest_alert_s, now - alert.raised_at)
            includes_station[index] = [station_id in alert.station_ids for station_id in station_ids]
    return AlertTimeline(raised_at, includes_station, renotification_count, longest_alert_s)


def has_time_between(times: Timestamps, starts: Timestamps, ends: Timestamps) -> Mask:
    """Return whether each closed interval contains one of the sorted `times`."""
    return times.searchsorted(ends, side="right") > times.searchsorted(starts)


def count_outcomes(road: Road, forecaster: str, issue_times: Timestamps, policy: AlertPolicy) -> Counter[str]:
    """Replay one road's alerts, and count the hits and false alarms."""
    inputs = list(zip(*(station.inputs[forecaster] for station in road), strict=True))
    timeline = replay_alerts(inputs, issue_times, policy)
    raised_at, counts = timeline.raised_at, Counter[str]()
    is_available = np.array([[not station_input.is_unavailable for station_input in row] for row in inputs])

    for station, is_included, available in zip(road, timeline.includes_station.T, is_available.T, strict=True):
        warning_rows = issue_times.searchsorted(station.onset_times - MIN_WARNING_TIME_S, side="right") - 1
        onset_rows = issue_times.searchsorted(station.onset_times) - 1
        alerted_times = issue_times[is_included & available]
        is_verified = has_time_between(station.slippery_times, alerted_times - HOUR, alerted_times + ALERT_HORIZON_S)
        counts["onsets"] += len(onset_rows)
        counts["hits"] += ((raised_at[warning_rows] > 0) & (raised_at[warning_rows] == raised_at[onset_rows])).sum()
        counts["station hits"] += (is_included[warning_rows] & is_included[onset_rows]).sum()
        counts["false station-hours"] += (~is_verified).sum()

    slippery_times = np.sort(np.concatenate([station.slippery_times for station in road]))
    is_road_available = is_available.any(axis=1)  # other hours cannot be verified
    alerted_times = issue_times[(raised_at > 0) & is_road_available]
    starts, durations_h = np.unique(raised_at[raised_at > 0], return_counts=True)
    noons = np.unique((alerted_times - DAY // 2) // DAY) * DAY + DAY // 2
    counts["alerts"] = len(starts)
    counts["notifications"] = len(starts) + timeline.renotification_count
    counts["predictive alerts"] = (~has_time_between(slippery_times, starts - HOUR, starts)).sum()
    counts["false alerts"] = (~has_time_between(slippery_times, starts - HOUR, starts + durations_h * HOUR)).sum()
    counts["false nights"] = (~has_time_between(slippery_times, noons, noons + DAY)).sum()
    counts["alerted hours"] = len(alerted_times)
    counts["longest alert h"] = timeline.longest_alert_s // HOUR
    counts["longest spell h"] = durations_h.max(initial=0)
    counts["available hours"] = is_road_available.sum()
    return counts


def score_policy(
    roads: Sequence[Road], forecaster: str, issue_times: Timestamps, policy: AlertPolicy
) -> dict[str, float]:
    outcomes = pd.DataFrame(count_outcomes(road, forecaster, issue_times, policy) for road in roads)
    totals = outcomes.sum()
    road_night_count = len(roads) * len(issue_times) * HOUR / DAY
    return {
        "hit rate": totals["hits"] / totals["onsets"],
        "station hit rate": totals["station hits"] / totals["onsets"],
        "precision": 1 - totals["false alerts"] / totals["predictive alerts"],
        "alerts/night": totals["alerts"] / road_night_count,
        "notifications/night": totals["notifications"] / road_night_count,
        "time under alert": totals["alerted hours"] / totals["available hours"],
        **{column: totals[column] for column in FALSE_ALARM_COLUMNS},
        **{column: outcomes[column].max() for column in ("longest alert h", "longest spell h")},
    }


def print_false_alarm_ratios(roadice_scores: pd.DataFrame, rule_scores: pd.DataFrame) -> None:
    """Print roadice's false alarms over each rule's, at the threshold that gives the rule's hit rate."""
    curve = roadice_scores[::-1]
    for rule_name, rule in rule_scores.iterrows():
        for hit_column in HIT_RATE_COLUMNS:
            hit_rate, hit_rates = rule[hit_column], curve[hit_column].cummax()
            ratios = ", ".join(
                f"{column} {np.interp(hit_rate, hit_rates, curve[column], np.nan, np.nan) / rule[column]:.2f}"
                for column in FALSE_ALARM_COLUMNS
            )
            threshold = np.interp(hit_rate, hit_rates, curve.index)
            print(f"roadice / {rule_name}, at its {hit_column} of {hit_rate:.1%} (threshold {threshold:.3f}): {ratios}")


@add_file_options
def main(
    table: Annotated[Path, typer.Argument(help="The Parquet output of `roadice backtest`.")],
    files: FilesArgument,
    *,
    options: FileOptions,
) -> None:
    """Score the live alert rules on a backtest's forecasts, beside the threshold rule that road agencies use."""
    roads, issue_times = load_roads(table, read_data_source(files, options))
    roadice_scores = pd.DataFrame(
        [score_policy(roads, ROADICE, issue_times, AlertPolicy(threshold)) for threshold in THRESHOLDS], THRESHOLDS
    )
    rule_scores = pd.DataFrame.from_dict(
        {
            rule_name + suffix: score_policy(roads, rule_name, issue_times, policy)
            for rule_name in MIN_WET_STATES
            for suffix, policy in RULE_POLICIES.items()
        },
        orient="index",
    )
    onset_count = sum(len(station.onset_times) for road in roads for station in road)
    print(f"{len(roads)} roads, {len(issue_times) * HOUR / DAY:.0f} nights, {onset_count} slippery onsets")
    print(pd.concat([rule_scores, roadice_scores]).round(3).to_string())
    print_false_alarm_ratios(roadice_scores, rule_scores)


if __name__ == "__main__":
    typer.run(main)
