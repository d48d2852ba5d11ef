"""Score section forecasts at stations that are withheld a fifth at a time, beside inverse-distance weighting.

TABLE is a backtest of all stations. With --withheld, each of those tables is a backtest with --withhold-stations of
one fold, which --list-folds prints. Without it, each fold's rows are dropped from TABLE instead. That is quick, but
the dropped stations have still influenced the training and their neighbours' forecasts.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from score_forecasts import CASE_INDEX, STANDARD_LEADS_MIN, build_cases, load_observations, score_forecasts
from support.dataset import DEFAULT_MAPPING, add_period_arguments
from support.measurement import create_parser, print_markdown_table

from roadice.feeds.reader.station_list import read_stations
from roadice.feeds.schema.mapping import load_mapping
from roadice.models.domain.station import Station
from roadice.models.evaluation.withheld_stations import (
    SECTION_BASIS,
    forecast_withheld_stations,
    split_withheld_stations,
)
from roadice.models.roads.alignment import get_station_points

FOLD_COUNT = 5
MIN_DISTANCE_KM = 0.1  # two stations can share a position


def read_table(path: Path) -> pd.DataFrame:
    return pd.read_parquet(path, filters=[("lead_min", "in", STANDARD_LEADS_MIN)])


def list_folds(stations: Sequence[Station]) -> list[list[str]]:
    station_ids = sorted(station.id for station in stations)
    return [station_ids[fold::FOLD_COUNT] for fold in range(FOLD_COUNT)]


def weight_by_distance(table: pd.DataFrame, retained: Sequence[Station], withheld: Sequence[Station]) -> pd.DataFrame:
    """Return the means of all retained stations' forecasts, weighted by the inverse square of their distance."""
    distances_km = np.linalg.norm(get_station_points(retained)[:, None] - get_station_points(withheld), axis=-1)
    weights = pd.DataFrame(
        distances_km.clip(min=MIN_DISTANCE_KM) ** -2,
        index=[station.id for station in retained],
        columns=pd.Index([station.id for station in withheld], name="station_id"),
    )
    means = {}
    for name in ("surface_temp_c", "surface_temp_p10_c", "surface_temp_p90_c", "p_slippery"):
        values = table.pivot_table(name, ["issued_at", "lead_min"], "station_id").reindex(columns=weights.index)
        means[name] = (values.fillna(0) @ weights / (values.notna().astype(float) @ weights)).stack()
    return pd.DataFrame(means).reset_index()


def generate_folds(
    table: pd.DataFrame, stations: Sequence[Station], paths: Sequence[Path]
) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    """Yield each fold's section forecasts and inverse-distance forecasts."""
    for fold_table in map(read_table, paths):
        sections = fold_table[fold_table.basis == SECTION_BASIS]
        yield sections, weight_by_distance(fold_table, *split_withheld_stations(stations, set(sections.station_id)))
    for fold in [] if paths else list_folds(stations):
        split = split_withheld_stations(stations, fold)
        yield forecast_withheld_stations(table, *split), weight_by_distance(table, *split)


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("table", type=Path, nargs="?", metavar="TABLE")
    parser.add_argument("--stations", type=Path, required=True, help="the station list")
    parser.add_argument("--logs", type=Path, nargs="+", default=[], metavar="DIRECTORY", help="the daily logs")
    parser.add_argument("--withheld", type=Path, nargs="+", default=[], metavar="TABLE")
    parser.add_argument("--list-folds", action="store_true")
    add_period_arguments(parser, "2022-01-10", "2022-02-01")
    arguments = parser.parse_args()
    stations = read_stations(arguments.stations, load_mapping(DEFAULT_MAPPING))
    if arguments.list_folds:
        print(*map(",".join, list_folds(stations)), sep="\n")
        return
    if not (arguments.table and arguments.logs):
        parser.error("TABLE and --logs are required")

    table = read_table(arguments.table)
    sections, weighted = map(pd.concat, zip(*generate_folds(table, stations, arguments.withheld), strict=True))
    cases = build_cases(load_observations(arguments.logs), arguments.start, arguments.end)
    all_count = cases.station_id.isin(set(sections.station_id)).sum()
    # Every method is scored on the same cases, since an unanswered one would be scored with the withheld readings.
    cases = cases.merge(sections[list(CASE_INDEX)])
    methods = {
        "Sections": sections,
        "Sections, including that it is slippery already": sections.assign(p_slippery=sections.p_slippery_total),
        "Inverse-distance weighting": weighted,
        "The station's own readings": table,
    }
    scores = {name: score_forecasts(forecasts, cases) for name, forecasts in methods.items()}
    reference_mae_c = scores["Inverse-distance weighting"]["surface_temp"][180]["mae_c"]
    own_skill = scores["The station's own readings"]["slippery"][360]["brier_skill"]
    rows = []
    for name, score in scores.items():
        mae_c, skill = score["surface_temp"][180]["mae_c"], score["slippery"][360]["brier_skill"]
        coverages = [lead_scores["interval_coverage"] for lead_scores in score["surface_temp"].values()]
        temperature = f"{mae_c:.3f}", f"{mae_c / reference_mae_c:.3f}", f"{min(coverages):.3f} to {max(coverages):.3f}"
        rows.append([name, *temperature, f"{skill:.3f}", f"{skill / own_skill:.2f}"])
    method = (
        "withheld from the backtest" if arguments.withheld else "dropped from the table, NOT withheld from training"
    )
    print(f"{sections.station_id.nunique()} stations, {method}; {len(cases) / all_count:.1%} of cases answered\n")
    headers = (
        "",
        "3 h error, °C",
        "Ratio",
        "Inside the 80% interval, 1 to 12 h",
        "Slippery in 6 h, Brier skill",
        "Ratio",
    )
    print_markdown_table(headers, rows)


if __name__ == "__main__":
    main()
