"""Thin or mask every second station's readings, train on the result, and score it against the unmodified logs."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from score_forecasts import DEFAULT_END, EVENT_NAMES, build_cases, load_observations, score_forecasts
from support.dataset import add_data_argument, add_period_arguments, load_data_source, parse_timestamp, sort_stations
from support.measurement import create_parser

from roadice.models.domain.arrays import HOUR
from roadice.models.domain.readings import SURFACE_STATES, Quantity, Readings
from roadice.models.evaluation.backtest import run_backtest
from roadice.models.physics.humidity import MAGNUS_FACTOR, MAGNUS_TEMP_C
from roadice.models.training.data_source import InMemoryLoader, TrainingDataSource
from roadice.models.training.task_runners import ProcessRunner, SerialRunner

DEGREES_PER_HOUR = 15
MAX_ABSOLUTE_TEMP_C = 60  # keeps sensor error codes away from the pole of the Magnus formula
ISOLATED_STATION_STRIDE = 4
NO_RETRAINING_DAYS = 400
UNMODIFIED, ISOLATED = "unmodified", "each station alone"


@dataclass(frozen=True)
class Variant:
    """A modification of the network."""

    transform_readings: Callable[[Readings], Readings] = replace  # by default, a copy
    westward_shift_h: int = 0  # of solar time: the stations move west and their readings later
    isolates_stations: bool = False


def keep_hourly_readings(readings: Readings) -> Readings:
    return readings[np.diff(readings.times // HOUR, append=-1) != 0]


def mask_quantities(readings: Readings, quantities: tuple[Quantity | slice, ...]) -> Readings:
    values = readings.values.copy()
    for quantity in quantities:
        values[:, quantity] = np.nan
    return replace(readings, values=values)


def convert_dew_point_to_humidity(readings: Readings) -> Readings:
    """Replace the dew point by relative humidity in whole percent, by the Magnus formula."""
    temps_c = readings.values[:, [Quantity.AIR_TEMP_C, Quantity.DEW_POINT_C]]
    temps_c = temps_c.clip(-MAX_ABSOLUTE_TEMP_C, MAX_ABSOLUTE_TEMP_C)
    air_term, dew_point_term = (temps_c / (MAGNUS_TEMP_C + temps_c)).T
    humidity_pct = 100 * np.exp(MAGNUS_FACTOR * (dew_point_term - air_term))
    converted = mask_quantities(readings, (Quantity.DEW_POINT_C,))
    converted.values[:, Quantity.HUMIDITY_PCT] = humidity_pct.clip(max=100).round()
    return converted


VARIANTS = {
    UNMODIFIED: Variant(),
    "hourly readings": Variant(keep_hourly_readings),
    "humidity, 150° west": Variant(convert_dew_point_to_humidity, westward_shift_h=10),
    "no surface state or grip": Variant(partial(mask_quantities, quantities=(SURFACE_STATES, Quantity.GRIP))),
    "road, air and state only": Variant(partial(mask_quantities, quantities=(slice(Quantity.DEW_POINT_C, None),))),
    ISOLATED: Variant(isolates_stations=True),
}


def backtest_variant(shared: tuple[TrainingDataSource, int, int, float], variant_name: str) -> pd.DataFrame:
    """Return a variant's backtest table, with the issue times of the unmodified network."""
    data_source, start, end, effort = shared
    variant = VARIANTS[variant_name]
    shift_s, shift_deg = variant.westward_shift_h * HOUR, variant.westward_shift_h * DEGREES_PER_HOUR
    stations = [replace(station, longitude=station.longitude - shift_deg) for station in data_source.stations]
    loader = InMemoryLoader(
        {
            station_id: variant.transform_readings(replace(readings, times=readings.times + shift_s))
            for station_id, readings in data_source.load_readings.readings.items()
        }
    )
    networks = (
        [[station] for station in stations[::ISOLATED_STATION_STRIDE]] if variant.isolates_stations else [stations]
    )
    table = pd.concat(
        run_backtest(
            TrainingDataSource(network, loader),
            start + shift_s,
            end + shift_s,
            SerialRunner(),
            retrain_days=NO_RETRAINING_DAYS,
            effort=effort,
        ).table
        for network in networks
    )
    return table.assign(issued_at=table.issued_at - pd.Timedelta(seconds=shift_s))


def summarise_scores(table: pd.DataFrame, cases: pd.DataFrame) -> dict[str, float]:
    scores = score_forecasts(table, cases[cases.station_id.isin(table.station_id)])
    temperature = scores["surface_temp"]
    return {
        **{f"MAE {lead_min // 60} h": temperature[lead_min]["mae_c"] for lead_min in (60, 180, 720)},
        "persistence MAE 3 h": temperature[180]["persistence_mae_c"],
        "coverage 3 h": temperature[180]["interval_coverage"],
        **{f"{event} AP 2 h": scores[event][120].get("average_precision", np.nan) for event in EVENT_NAMES},
        "ice derived": table.ice_derived.mean(),
    }


def main() -> None:
    parser = create_parser(__doc__)
    add_data_argument(parser)
    add_period_arguments(parser, "2021-12-27", DEFAULT_END)
    parser.add_argument("--effort", type=float, default=0.5, help="of each training (default: %(default)s)")
    arguments = parser.parse_args()
    data_source = sort_stations(load_data_source(arguments.data_directory), stride=2)
    cases = build_cases(load_observations([arguments.data_directory / "logs"]), arguments.start, arguments.end)
    shared = data_source, parse_timestamp(arguments.start), parse_timestamp(arguments.end), arguments.effort
    with ProcessRunner() as runner:
        tables = dict(zip(VARIANTS, runner.map(backtest_variant, shared, VARIANTS, "backtesting"), strict=True))
    is_isolated = tables[UNMODIFIED].station_id.isin(tables[ISOLATED].station_id)
    tables["the same stations in the network"] = tables[UNMODIFIED][is_isolated]
    scores = pd.DataFrame({name: summarise_scores(table, cases) for name, table in tables.items()})
    print(scores.T.round(3).to_string())


if __name__ == "__main__":
    main()
