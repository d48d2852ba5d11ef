"""Compare the kilometre-nights that the plan treats with those of two rules that treat whole roads.

The usual rule treats a road as soon as a reading of any of its stations is slippery, or shows a surface at or below
1 °C that is wet or below the dew point. The plan's kilometres are interpolated between --thresholds to the rule's
fraction of onsets treated in time. The forecast rule treats a road when roadice forecasts any of its stations at or
below a margin, which is the lowest that treats as many onsets in time as the plan does.

The plan and the forecast rule decide at the first of --hours, for the time until 09:00 or the end of the forecast. With
more hours, both review the night at each, and commit only to what cannot wait for the next. An onset is a station's
first report of ice, snow or slush in a night, after 3 hours without one, and at least the response time after the first
decision. A rule treats it in time if it was decided a response time before. The plan must also have reached its start
window by the onset. None is charged for repeats.

Onsets are observed only at stations. So the stations are left out a fifth at a time, and scored on sections that are
forecast from the others. A road that is left without a station uses the one nearest to it. With --withheld, each fold
has its own backtest, as in withheld_stations.py. Without it, the fold's rows are dropped from TABLE, so its stations
have still influenced the training and their neighbours' forecasts.

A gap in the logs hides onsets, while the kilometres still count. So the completely logged nights are also scored alone.
Two references treat sections at the first decision, with no planner: those whose probability for the night reaches the
threshold, and those on which an oracle knows the fraction of the network's stations with an onset to reach it.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle
from pathlib import Path

import numpy as np
import pandas as pd
from score_forecasts import EVENT_FREE_PERIOD_S, LOG_TIME_ZONE, MAX_GAP_S, SLIPPERY_CODES, load_observations
from support.agency_rule import MIN_WET_STATES
from support.dataset import DEFAULT_MAPPING, add_period_arguments
from support.measurement import create_parser, print_markdown_table
from support.whole_road_rules import (
    MARGINS_C,
    RESPONSE_S,
    find_forecast_rule_starts,
    find_match_times,
    find_usual_rule_starts,
)
from withheld_stations import list_folds

from roadice.feeds.reader.station_list import read_stations
from roadice.feeds.roads.options import RoadFileOptions
from roadice.feeds.roads.road_files import read_road_files
from roadice.feeds.schema.mapping import load_mapping
from roadice.models.domain.arrays import DAY, HOUR, Doubles, Floats, Indices
from roadice.models.domain.forecast import Basis, Conditions, Event, Forecast
from roadice.models.domain.horizon import DEFAULT_HORIZON
from roadice.models.domain.hourly_outlook import HourlyOutlook
from roadice.models.domain.readings import SurfaceState
from roadice.models.domain.risk_level import Level
from roadice.models.domain.station import Station, normalise_road_name
from roadice.models.evaluation.withheld_stations import SECTION_BASIS
from roadice.models.planning.assessment import PlanningInput, assess_sections
from roadice.models.planning.layout import find_covered_rows
from roadice.models.planning.planner import build_plan
from roadice.models.planning.section_input import select_hourly_forecast
from roadice.models.planning.table import load_default_table
from roadice.models.roads.forecasting import compute_section_forecasts
from roadice.models.roads.section_forecasts import SectionForecasts
from roadice.models.roads.section_table import SectionTable
from roadice.models.roads.sectioning import build_section_table

RULE_SPREADING_S = HOUR
MORNING_HOUR = 9
MIN_REPORTING_FRACTION = 0.5  # of the stations; with fewer, the logger was off and no decision is made
MIN_LOGGED_FRACTION = 0.9  # of a night's hours, for it to count as completely logged
BOOTSTRAP_COUNT = 2000
INTERVAL = (0.05, 0.95)
THRESHOLDS = (0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.7, 0.9)
MAX_LEAD_MIN = 30 * 60  # a night and the plan's lookahead
TEMP_COLUMNS = ["surface_temp_p10_c", "surface_temp_c", "surface_temp_p90_c"]
PROBABILITY_COLUMNS = ["p_freeze", "p_ice", "p_slippery"]

FORECAST_RULE, REVIEWED_FORECAST_RULE = "forecast rule", "reviewed forecast rule"
METHODS = ("Plan, as the window opens", "Plan, as it closes", "Probability alone", "Oracle of each night")

# The kilometres treated and the onsets treated in time, with shape [2, setting] or [night, 2, setting].
type Scores = Doubles
type Totals = Mapping[str, Scores]  # of some nights, by method or rule
type Decisions = dict[int, dict[str, Forecast]]  # by decision time and station id


def build_forecast(station_id: str, issued_at: int, rows: pd.DataFrame) -> Forecast:
    """Rebuild a forecast from its rows of a backtest table, interpolating between their leads."""
    first, leads_min = rows.iloc[0], rows.lead_min.to_numpy()
    horizon = DEFAULT_HORIZON.extend_hourly(int(leads_min[-1]))
    hours_min = np.arange(60, horizon.end_min + 1, 60)

    def interpolate_columns(names: Sequence[str], at_min: np.ndarray) -> Floats:
        return np.float32([np.interp(at_min, leads_min, rows[name].to_numpy()) for name in names])

    probability = interpolate_columns(PROBABILITY_COLUMNS, horizon.lead_array_min)
    # A probability of 1 at the first lead marks an event that is present. Any other rises from 0.
    probability *= np.where(probability[:, :1] == 1, 1, np.minimum(horizon.lead_array_min / leads_min[0], 1))
    hourly = None
    if "hourly_p_slippery" in rows:
        states = [SurfaceState[name.upper()] if isinstance(name, str) else np.nan for name in rows.likeliest_state]
        hourly = HourlyOutlook(
            interpolate_columns([f"hourly_{name}" for name in PROBABILITY_COLUMNS], hours_min),
            np.float32(states)[leads_min.searchsorted(hours_min)],
            *interpolate_columns(["rain_mm", "snow_mm", "water_mm"], hours_min),
        )
    return Forecast(
        *(station_id, issued_at, issued_at, 1, Basis.OWN, Conditions(), float(first.surface_now_c)),
        surface_temp_c=interpolate_columns(TEMP_COLUMNS, horizon.lead_array_min),
        probability=probability,
        correction=np.zeros((2, len(horizon)), dtype=np.float32),
        estimated=bool(first.estimated),
        min_level=Level[first.min_level.upper()],
        horizon=horizon,
        hourly=hourly,
    )


def find_onsets(observations: pd.DataFrame) -> pd.DataFrame:
    """Return the station_id and timestamp of each slippery reading that follows an observed clear period."""
    states = observations[observations.surface_code.notna()]
    is_slippery, stations = states.surface_code.isin(SLIPPERY_CODES), states.station_id
    last_slippery_at = states.timestamp.where(is_slippery).groupby(stations).ffill().groupby(stations).shift()
    was_observed = states.timestamp.groupby(stations).diff() <= MAX_GAP_S
    return states[is_slippery & was_observed & ~(states.timestamp - last_slippery_at <= EVENT_FREE_PERIOD_S)]


def read_decision_rows(path: Path, hours: Sequence[int]) -> pd.DataFrame:
    table = pd.read_parquet(path, filters=[("lead_min", "<=", MAX_LEAD_MIN)]).dropna(subset=["surface_temp_c"])
    return table[table.issued_at.dt.tz_convert(LOG_TIME_ZONE).dt.hour.isin(hours)]


def build_forecasts(rows: pd.DataFrame, now: int) -> dict[str, Forecast]:
    return {str(key): build_forecast(str(key), now, group) for key, group in rows.groupby("station_id")}


def generate_nights(table: pd.DataFrame, start: str, end: str, hours: Sequence[int]) -> Iterator[tuple[list[int], int]]:
    """Yield the decision times and the end of each night that has a first decision."""
    issues, min_count = table.groupby("issued_at"), MIN_REPORTING_FRACTION * table.station_id.nunique()
    station_counts, horizons_min = issues.station_id.nunique(), issues.lead_min.max()
    for day in pd.date_range(start, end, inclusive="left", tz=LOG_TIME_ZONE):
        times = [day + pd.Timedelta(hours=hour + 24 * (hour < MORNING_HOUR)) for hour in hours]
        usable = [time for time in times if station_counts.get(time, 0) >= min_count]
        if times[0] in usable:
            morning = int(day.timestamp()) + DAY + MORNING_HOUR * HOUR
            decision_times = [int(time.timestamp()) for time in usable]
            yield decision_times, min(morning, decision_times[-1] + 60 * int(horizons_min[usable[-1]]))


def find_planned_starts(forecasts: SectionForecasts, now: int, end: int, next_review: int, threshold: float) -> Doubles:
    """Return the earliest and the latest start of each section's first pass, or infinity if that can wait."""
    sections = forecasts.table
    inputs = PlanningInput(
        now=now,
        sections=sections,
        forecast=select_hourly_forecast(forecasts, now, threshold),
        threshold=threshold,
        precipitation_at=np.zeros(len(sections), dtype=np.int64),
        response_s={road.name: RESPONSE_S for road in sections.roads},
    )
    starts = np.full((len(sections), 2), np.inf)
    for items in build_plan(assess_sections(inputs, load_default_table(), end), end).values():
        for item in filter(lambda item: item.passes and item.passes[0].leave_by < next_review, items):
            starts[find_covered_rows(sections, item.stretch)] = item.passes[0].start_from, item.passes[0].start_by
    return starts


def find_starts(
    sections: SectionTable, stations: Sequence[Station], decisions: Decisions, end: int, thresholds: Sequence[float]
) -> dict[str, Doubles]:
    """Return, by method, when each section is first treated with each setting, or infinity."""
    first, plan_starts, rule_starts = min(decisions), [], []
    starts = {FORECAST_RULE: find_forecast_rule_starts(sections, stations, decisions[first], first, end)}
    for (now, forecasts), next_review in zip(decisions.items(), [*list(decisions)[1:], end], strict=True):
        section_forecasts = compute_section_forecasts(sections, stations, forecasts, now)
        plan_starts.append([find_planned_starts(section_forecasts, now, end, next_review, p) for p in thresholds])
        rule_end = min(end, next_review + RESPONSE_S + RULE_SPREADING_S)
        rule_starts.append(find_forecast_rule_starts(sections, stations, forecasts, now, rule_end))
        if now == first:
            probability = section_forecasts.probability[:, Event.SLIPPERY, : (end - now) // HOUR + 1]
            starts[METHODS[2]] = np.where(probability[:, -1:] >= thresholds, now + RESPONSE_S, np.inf)
    starts[METHODS[0]], starts[METHODS[1]] = np.min(plan_starts, axis=0).T
    return starts | {REVIEWED_FORECAST_RULE: np.min(rule_starts, axis=0)}


def score_starts(starts: Doubles, sections: SectionTable, onsets: pd.Series, weight: float) -> Scores:
    """Score `starts` [section, setting], with `weight` on the kilometres. `onsets` are times by station id."""
    rows = [sections.station_sections[station_id][0] for station_id in onsets.index]
    timely_counts = (starts[rows] <= onsets.to_numpy()[:, None]).sum(axis=0)
    return np.array([weight * (sections.end_km - sections.start_km) @ np.isfinite(starts), timely_counts])


def compute_usual_rule_ratio(method: Scores, rule: Scores) -> float:
    """Return the method's kilometres over the rule's at equal timeliness, or NaN if no thresholds enclose that."""
    kilometres, timely_counts = method[:, method[0].argsort()]
    return np.interp(rule[1, 0], np.maximum.accumulate(timely_counts), kilometres, np.nan, np.nan) / rule[0, 0]


def compute_forecast_rule_ratios(method: Scores, rule: Scores) -> tuple[Doubles, Doubles]:
    """Return each setting's kilometres over the rule's at the lowest margin that is as timely, and that margin."""
    indices = rule[1].searchsorted(method[1]).clip(max=len(MARGINS_C) - 1)
    return method[0] / np.where(rule[0, indices] > 0, rule[0, indices], np.nan), MARGINS_C[indices]


def resample_nights(scores: Mapping[str, Scores]) -> list[dict[str, Scores]]:
    """Return the totals of BOOTSTRAP_COUNT samples of the nights."""
    night_count = len(scores[FORECAST_RULE])
    samples = np.random.default_rng(0).integers(night_count, size=(BOOTSTRAP_COUNT, night_count))
    return [{name: nightly[nights].sum(axis=0) for name, nightly in scores.items()} for nights in samples]


def print_usual_rule_scores(totals: Totals, samples: Sequence[Totals], onset_count: int) -> None:
    rows = []
    for rule in MIN_WET_STATES:
        (kilometres,), (timely_count,) = totals[rule]
        rows.append([f"Usual {rule}", f"{timely_count / onset_count:.0%}", f"{kilometres:,.0f}"])
        for name in METHODS:
            low, high = np.nanquantile(
                [compute_usual_rule_ratio(sample[name], sample[rule]) for sample in samples], INTERVAL
            )
            rows[-1].append(f"{compute_usual_rule_ratio(totals[name], totals[rule]):.2f} ({low:.2f} to {high:.2f})")
    print_markdown_table(("Kilometres over those of", "In time", "Kilometre-nights", *METHODS), rows)


def print_method_scores(
    totals: Totals, samples: Sequence[Totals], onset_count: int, thresholds: Sequence[float]
) -> None:
    rule_km, rule_count = totals[FORECAST_RULE][:, np.abs(MARGINS_C).argmin()]
    print(f"\nThe forecast rule at 0 °C: {rule_km:,.0f} kilometre-nights, {rule_count / onset_count:.0%} in time\n")
    rows = []
    for name in METHODS:
        resampled = [compute_forecast_rule_ratios(sample[name], sample[FORECAST_RULE])[0] for sample in samples]
        columns = (
            *(thresholds, totals[name][1] / onset_count, totals[name][0]),
            *compute_forecast_rule_ratios(totals[name], totals[FORECAST_RULE]),
            *np.nanquantile(resampled, INTERVAL, axis=0),
            compute_forecast_rule_ratios(totals[name], totals[REVIEWED_FORECAST_RULE])[0],
        )
        formats = ("g", ".0%", ",.0f", ".2f", "+.1f", ".2f", ".2f", ".2f")
        rows += [[name, *map(format, row, formats, strict=True)] for row in zip(*columns, strict=True)]
    headers = ("Method", "Threshold", "In time", "Kilometre-nights", "Over the forecast rule's", "Its margin, °C")
    print_markdown_table((*headers, "5%", "95%", "If that rule is reviewed"), rows)


def print_scores(scores: Mapping[str, Scores], onset_counts: Indices, thresholds: Sequence[float]) -> None:
    """Print the totals of the nights, with 90% intervals from resampling them."""
    totals, samples = {name: nightly.sum(axis=0) for name, nightly in scores.items()}, resample_nights(scores)
    print(f"{len(onset_counts)} nights, {onset_counts.sum()} onsets\n")
    print_usual_rule_scores(totals, samples, onset_counts.sum())
    print_method_scores(totals, samples, onset_counts.sum(), thresholds)


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("table", type=Path, metavar="TABLE", help="a backtest of all stations")
    parser.add_argument("--stations", type=Path, required=True, help="the station list")
    parser.add_argument("--roads", type=Path, required=True, help="the roads' lines")
    parser.add_argument("--logs", type=Path, nargs="+", required=True, metavar="DIRECTORY", help="the daily logs")
    parser.add_argument("--hours", type=int, nargs="+", default=[14], help="local, in the night's order (default: 14)")
    parser.add_argument("--thresholds", type=float, nargs="+", default=THRESHOLDS, metavar="P")
    parser.add_argument("--withheld", type=Path, nargs="+", default=[], metavar="TABLE", help="one for each fold")
    add_period_arguments(parser, "2022-01-10", "2022-02-01")
    arguments = parser.parse_args()
    table, thresholds = read_decision_rows(arguments.table, arguments.hours), arguments.thresholds
    stations = read_stations(arguments.stations, load_mapping(DEFAULT_MAPPING))
    stations = [station for station in stations if station.id in set(table.station_id.unique())]
    road_keys = {normalise_road_name(station.road) for station in stations}
    roads = read_road_files([arguments.roads], RoadFileOptions()).roads
    sections = build_section_table([road for road in roads if normalise_road_name(road.name) in road_keys], stations)
    observations = load_observations(arguments.logs).dropna(subset=["surface_code"])
    onsets = find_onsets(observations[observations.station_id.isin(list(sections.station_sections))])
    hourly_counts = observations.groupby(observations.timestamp // HOUR).station_id.nunique()
    logged_hours = hourly_counts.index[hourly_counts >= MIN_REPORTING_FRACTION * len(stations)]
    fold_tables = [read_decision_rows(path, arguments.hours) for path in arguments.withheld]
    folds = [set(rows.station_id[rows.basis == SECTION_BASIS]) for rows in fold_tables] or list_folds(stations)

    def build_decisions(rows: pd.DataFrame, times: Sequence[int]) -> Decisions:
        return {
            now: build_forecasts(rows[rows.issued_at == pd.Timestamp(now, unit="s", tz="UTC")], now) for now in times
        }

    match_times = find_match_times(arguments.logs, arguments.stations)
    fold_scores, onset_counts, is_logged = defaultdict(list), [], []
    for times, end in generate_nights(table, arguments.start, arguments.end, arguments.hours):
        tonight = onsets[onsets.timestamp.between(times[0] + RESPONSE_S, end)].groupby("station_id").timestamp.min()
        onset_counts.append(tonight.index.isin(set().union(*folds)).sum())
        is_logged.append(np.isin(range(times[0] // HOUR, end // HOUR), logged_hours).mean() >= MIN_LOGGED_FRACTION)
        is_eventful = len(tonight) / len(sections.station_sections) >= np.tile(thresholds, (len(sections), 1))
        decisions = [build_decisions(rows[rows.basis != SECTION_BASIS], times) for rows in fold_tables or [table]]
        for fold, fold_decisions in zip(folds, cycle(decisions)):
            retained = [station for station in stations if station.id not in fold]
            starts = find_starts(sections, retained, fold_decisions, end, thresholds)
            starts[METHODS[3]] = np.where(is_eventful, times[0] + RESPONSE_S, np.inf)
            for name, station_times in match_times.items():
                starts[name] = find_usual_rule_starts(sections, retained, station_times, times[0], end)
            for name, values in starts.items():
                fold_scores[name].append(
                    score_starts(values, sections, tonight[tonight.index.isin(fold)], 1 / len(folds))
                )

    scores = {
        name: np.reshape(values, (len(onset_counts), len(folds), 2, -1)).sum(axis=1)
        for name, values in fold_scores.items()
    }
    print(f"{len(sections.roads)} roads, {(sections.end_km - sections.start_km).sum():,.0f} km")
    for title, nights in (("All nights", slice(None)), ("Completely logged nights", np.array(is_logged))):
        print(title, end=": ")
        print_scores(
            {name: values[nights] for name, values in scores.items()}, np.array(onset_counts)[nights], thresholds
        )


if __name__ == "__main__":
    main()
