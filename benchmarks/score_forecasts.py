"""Score a backtest table against the raw Lithuanian station logs.

    python benchmarks/score_forecasts.py forecasts.parquet --logs logs --start 2021-12-13 --end 2022-01-10

This script imports nothing from roadice. The logs alone determine the cases and the observations, so the scores do not
depend on roadice's quality control or on which forecasts it issued.

Cases. A case is a station, a whole UTC hour and a lead time, where the station has a road temperature from the last
30 minutes. The observed temperature is the reading nearest to the valid time, within 8 minutes. A day's road
temperatures are discarded as a sensor failure if their median lies more than 5 °C below the air temperature.

Events. Only onsets are scored: the event was not reported in the last 3 hours, its sensor reported in the last 30
minutes, and no gap between that sensor's readings exceeds 45 minutes up to the valid time.

Missing forecasts. A missing temperature is replaced by persistence and counts as outside the prediction interval.
A missing probability is replaced by the base rate, and a missing onset time by 60 minutes.

Input. A Parquet or CSV file with station_id, issued_at and lead_min, and any of surface_temp_c, surface_temp_p10_c with
surface_temp_p90_c, p_freeze, p_ice, p_slippery and minutes_to_ice.
"""

import argparse
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn import metrics

type Array = NDArray[np.float64]
type LeadScores = dict[str, float]
type Scores = dict[str, dict[int, LeadScores]]

DEFAULT_START, DEFAULT_END = "2021-12-13", "2022-01-10"
STANDARD_LEADS_MIN = (60, 120, 180, 360, 720)
OPTIONAL_LEADS_MIN = (1080, 1440, 2880)  # scored only if the table has them
EVENT_NAMES = ("freeze", "ice", "slippery")
CASE_INDEX = ["station_id", "issued_at", "lead_min"]

LOG_TIME_ZONE = "Europe/Vilnius"
LOG_COLUMNS = {
    "station_UID": "station_id",
    "timestamp": "local_time",
    "road_temp_C": "surface_temp_c",
    "air_temp_C": "air_temp_c",
    "road_surface": "surface_code",
}
SURFACE_CODES = (0, 1, 2, 3, 4, 5)
ICE_CODES = (4,)
SLIPPERY_CODES = (3, 4, 5)  # snow, ice, slush
SURFACE_TEMP_RANGE_C = (-40, 65)
AIR_TEMP_RANGE_C = (-40, 40)
MAX_DAILY_DEFICIT_C = 5

MAX_READING_AGE_S = 30 * 60
MATCH_TOLERANCE_S = 8 * 60
MAX_GAP_S = 45 * 60
EVENT_FREE_PERIOD_S = 3 * 3600

NEAR_ZERO_C = 3
MIN_PRECISION = 0.25
ONSET_LEAD_MIN = 120
DEFAULT_ONSET_MIN = 60


@dataclass(frozen=True)
class SensorSeries:
    """One sensor's valid readings. Timestamps are ascending seconds since the epoch.

    NaN values at minus and plus infinity enclose the readings, so that every search finds an element on each side.
    """

    timestamps: Array
    values: Array

    @classmethod
    def from_log(cls, station_log: pd.DataFrame, column: str) -> SensorSeries:
        readings = station_log[station_log[column].notna()]
        return cls(np.r_[-np.inf, readings.timestamp, np.inf], np.r_[np.nan, readings[column], np.nan])

    def find_latest_indices(self, query_times: Array) -> NDArray[np.intp]:
        """Return the index of the last reading at or before each time."""
        return self.timestamps.searchsorted(query_times, side="right") - 1

    def get_current_values(self, query_times: Array) -> Array:
        """Return the latest value at each time, or NaN if it is older than MAX_READING_AGE_S."""
        latest = self.find_latest_indices(query_times)
        return np.where(query_times - self.timestamps[latest] <= MAX_READING_AGE_S, self.values[latest], np.nan)

    def get_nearest_values(self, query_times: Array) -> Array:
        """Return the nearest value within MATCH_TOLERANCE_S of each time, or NaN. A tie selects the later one."""
        before = self.find_latest_indices(query_times)
        nearest = before + (self.timestamps[before + 1] - query_times <= query_times - self.timestamps[before])
        return np.where(abs(self.timestamps[nearest] - query_times) <= MATCH_TOLERANCE_S, self.values[nearest], np.nan)

    def get_coverage_ends(self, query_times: Array) -> Array:
        """Return the time of the last reading before the next gap longer than MAX_GAP_S."""
        gap_indices = np.flatnonzero(np.diff(self.timestamps) > MAX_GAP_S)
        return self.timestamps[gap_indices[gap_indices.searchsorted(self.find_latest_indices(query_times))]]

    def select_readings(self, mask: NDArray[np.bool_]) -> SensorSeries:
        """Return the series of the readings where `mask` is true."""
        selected = mask | np.isinf(self.timestamps)
        return SensorSeries(self.timestamps[selected], self.values[selected])


def load_observations(directories: Iterable[Path]) -> pd.DataFrame:
    """Read the daily logs into station_id, timestamp, surface_temp_c and surface_code, with invalid values as NaN.

    Local times that a clock change makes ambiguous are dropped. Of duplicate rows, the first is kept.
    """
    frames = []
    for directory in directories:
        if not (paths := sorted(directory.glob("*.csv*"))):
            raise FileNotFoundError(f"the log directory {directory} contains no CSV files")
        frames += [pd.read_csv(path, usecols=list(LOG_COLUMNS), dtype=str) for path in paths]
    log = pd.concat(frames, ignore_index=True).rename(columns=LOG_COLUMNS)
    for column in ("surface_temp_c", "air_temp_c", "surface_code"):
        log[column] = pd.to_numeric(log[column], errors="coerce")
    local_times = pd.DatetimeIndex(log.local_time)
    log["date"] = local_times.normalize()
    log["timestamp"] = to_epoch_seconds(local_times.tz_localize(LOG_TIME_ZONE, ambiguous="NaT", nonexistent="NaT"))

    log.loc[~log.air_temp_c.between(*AIR_TEMP_RANGE_C), "air_temp_c"] = np.nan
    log["deficit_c"] = log.air_temp_c - log.surface_temp_c
    has_failed_sensor = log.groupby(["station_id", "date"]).deficit_c.transform("median") > MAX_DAILY_DEFICIT_C
    log.loc[has_failed_sensor | ~log.surface_temp_c.between(*SURFACE_TEMP_RANGE_C), "surface_temp_c"] = np.nan
    log.loc[~log.surface_code.isin(SURFACE_CODES), "surface_code"] = np.nan

    key = ["station_id", "timestamp"]
    log = log[log.timestamp.notna() & ~log.duplicated(key)]
    return log.sort_values(key, ignore_index=True)[[*key, "surface_temp_c", "surface_code"]]


def to_epoch_seconds(times: pd.DatetimeIndex) -> Array:
    return (times - pd.Timestamp("1970-01-01T00:00Z")).total_seconds().to_numpy()


def build_cases(
    observations: pd.DataFrame, start: str, end: str, leads_min: Sequence[int] = STANDARD_LEADS_MIN
) -> pd.DataFrame:
    """Return one row for each case issued from `start` up to `end` (UTC, `end` excluded).

    The columns are those of CASE_INDEX, current_temp_c, observed_temp_c, observed_minutes_to_ice, and a label for each
    of EVENT_NAMES: 1 if it began within the lead time, 0 if not, and NaN if the case does not count for that event.
    """
    hours = pd.date_range(start, end, freq="1h", inclusive="left", tz="UTC")
    grid = pd.MultiIndex.from_product([hours, leads_min], names=CASE_INDEX[1:]).to_frame(index=False)
    issue_times = to_epoch_seconds(pd.DatetimeIndex(grid.issued_at))
    valid_times = issue_times + 60 * grid.lead_min.to_numpy()
    frames = [
        grid.assign(station_id=str(station_id), **observe_station(station_log, issue_times, valid_times))
        for station_id, station_log in observations.groupby("station_id")
    ]
    return pd.concat(frames).dropna(subset="current_temp_c").reset_index(drop=True)


def observe_station(station_log: pd.DataFrame, issue_times: Array, valid_times: Array) -> dict[str, Array]:
    """Return the observed columns of `build_cases` for one station."""
    temperature = SensorSeries.from_log(station_log, "surface_temp_c")
    state = SensorSeries.from_log(station_log, "surface_code")
    columns = {
        "current_temp_c": temperature.get_current_values(issue_times),
        "observed_temp_c": temperature.get_nearest_values(valid_times),
    }
    for name, sensor, shows_event in (
        ("freeze", temperature, temperature.values <= 0),
        ("ice", state, np.isin(state.values, ICE_CODES)),
        ("slippery", state, np.isin(state.values, SLIPPERY_CODES)),
    ):
        occurrences = sensor.select_readings(shows_event)
        latest = occurrences.find_latest_indices(issue_times)
        previous_times, next_times = occurrences.timestamps[latest], occurrences.timestamps[latest + 1]
        is_eligible = (
            np.isfinite(sensor.get_current_values(issue_times))
            & (previous_times < issue_times - EVENT_FREE_PERIOD_S)
            & (sensor.get_coverage_ends(issue_times) >= valid_times)
        )
        columns[name] = np.where(is_eligible, next_times <= valid_times, np.nan)
        if name == "ice":
            columns["observed_minutes_to_ice"] = (next_times - issue_times) / 60
    return columns


def score_forecasts(forecasts: pd.DataFrame, cases: pd.DataFrame) -> Scores:
    """Return `scores[target][lead_min][score_name]`, for each of "surface_temp" and EVENT_NAMES that is forecast."""
    values = forecasts.filter(regex="^(surface_temp_|p_|minutes_to_ice$)").astype(float)
    values.index = pd.MultiIndex.from_arrays(
        [forecasts.station_id.astype(str), pd.to_datetime(forecasts.issued_at, utc=True), forecasts.lead_min]
    )
    if values.index.has_duplicates:
        raise ValueError(f"the table has several forecasts for {values.index[values.index.duplicated()][0]}")
    scores: Scores = {}
    joined = cases.join(values, on=CASE_INDEX)
    for lead_min in sorted(joined.lead_min.unique().tolist()):
        rows = joined[joined.lead_min == lead_min]
        if "surface_temp_c" in rows:
            scores.setdefault("surface_temp", {})[lead_min] = score_temperatures(rows[rows.observed_temp_c.notna()])
        for name in EVENT_NAMES:
            if f"p_{name}" in rows:
                scores.setdefault(name, {})[lead_min] = score_probabilities(rows[f"p_{name}"], rows[name])
        if lead_min == ONSET_LEAD_MIN and "minutes_to_ice" in rows and scores.get("ice", {}).get(lead_min):
            scores["ice"][lead_min]["onset_mae_min"] = score_onset_times(rows[rows.ice == 1])
    return scores


def score_temperatures(rows: pd.DataFrame) -> LeadScores:
    """Score cases that have an observed temperature."""
    persistence_errors = abs(rows.current_temp_c - rows.observed_temp_c)
    errors = abs(rows.surface_temp_c - rows.observed_temp_c).fillna(persistence_errors)
    scores = {
        "case_count": float(len(rows)),
        "answered_fraction": rows.surface_temp_c.notna().mean(),
        "mae_c": errors.mean(),
        "near_zero_mae_c": errors[rows.current_temp_c.between(-NEAR_ZERO_C, NEAR_ZERO_C)].mean(),
        "persistence_mae_c": persistence_errors.mean(),
    }
    if "surface_temp_p10_c" in rows:
        is_inside = (rows.surface_temp_p10_c <= rows.observed_temp_c) & (
            rows.observed_temp_c <= rows.surface_temp_p90_c
        )
        scores["interval_coverage"] = is_inside.mean()
    return scores


def score_probabilities(probabilities: pd.Series, labels: pd.Series) -> LeadScores:
    """Score the cases that have a label. The result is empty unless both outcomes occur."""
    probabilities, labels = probabilities[labels.notna()], labels.dropna()
    if labels.nunique() < 2:
        return {}
    base_rate = labels.mean()
    probabilities = probabilities.fillna(base_rate)
    precisions, recalls, _ = metrics.precision_recall_curve(labels, probabilities)
    return {
        "event_count": labels.sum(),
        "base_rate": base_rate,
        "average_precision": float(metrics.average_precision_score(labels, probabilities)),
        "brier_skill": float(1 - metrics.mean_squared_error(labels, probabilities) / labels.var(ddof=0)),
        "frequency_bias": probabilities.sum() / labels.sum(),
        "recall_at_precision_25": np.max(recalls, where=precisions >= MIN_PRECISION, initial=0),
    }


def score_onset_times(ice_rows: pd.DataFrame) -> float:
    """Return the mean absolute error of minutes_to_ice, over cases in which ice began."""
    predicted_min = ice_rows.minutes_to_ice.fillna(DEFAULT_ONSET_MIN)
    return float(metrics.mean_absolute_error(ice_rows.observed_minutes_to_ice, predicted_min))


def parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("table", type=Path, help="the forecasts, as .parquet or CSV")
    parser.add_argument("--logs", type=Path, nargs="+", required=True, metavar="DIRECTORY", help="the daily logs")
    parser.add_argument("--start", default=DEFAULT_START, help="the first issue time, UTC (default: %(default)s)")
    parser.add_argument("--end", default=DEFAULT_END, help="the issue time to stop before (default: %(default)s)")
    parser.add_argument("--stations", metavar="ID,ID", help="restrict the cases to these stations")
    parser.add_argument("--json", action="store_true", help="print JSON instead of tables")
    return parser.parse_args(argv)


def score_table_file(arguments: argparse.Namespace) -> Scores:
    """Score the table that the command line names."""
    path = arguments.table
    forecasts = pd.read_parquet(path) if path.suffix == ".parquet" else pd.read_csv(path, dtype={"station_id": str})
    if missing_columns := [name for name in CASE_INDEX if name not in forecasts]:
        raise ValueError(f"{path} lacks the columns {', '.join(missing_columns)}")
    observations = load_observations(arguments.logs)
    if arguments.stations:
        station_ids = {station_id.strip() for station_id in arguments.stations.split(",")}
        if unknown_ids := station_ids - set(observations.station_id.unique()):
            raise ValueError(f"--stations has ids that are not in the logs: {', '.join(sorted(unknown_ids))}")
        observations = observations[observations.station_id.isin(station_ids)]
    leads_min = [*STANDARD_LEADS_MIN, *sorted(set(OPTIONAL_LEADS_MIN) & set(forecasts.lead_min))]
    cases = build_cases(observations, arguments.start, arguments.end, leads_min)
    if cases.empty:
        raise ValueError(f"the logs have no road temperatures from --start {arguments.start} to --end {arguments.end}")
    return score_forecasts(forecasts, cases)


def main(argv: Sequence[str] | None = None) -> None:
    arguments = parse_arguments(argv)
    try:
        scores = score_table_file(arguments)
    except (OSError, ValueError) as error:
        raise SystemExit(f"error: {error}") from error
    if arguments.json:
        print(json.dumps(scores, indent=2))
    else:
        for target, scores_by_lead in scores.items():
            frame = pd.DataFrame(scores_by_lead).rename_axis(columns="lead_min")
            print(target, frame.to_string(float_format="{:.3f}".format, na_rep=""), sep="\n", end="\n\n")


if __name__ == "__main__":
    main()
