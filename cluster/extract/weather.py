"""Weather runs at the stations: a row for each run, station and hour."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from roadice.cluster.extract.columns import LABEL, TIME, build_float_column, repeat_labels
from roadice.cluster.extract.selection import ExtractSelection
from roadice.cluster.store.interface import Store
from roadice.cluster.tables.record.station_versions import find_site, load_former_sites
from roadice.cluster.tables.weather.runs import WEATHER_RUNS, WEATHER_VALUES
from roadice.models.domain.arrays import HOUR
from roadice.models.domain.weather import WeatherVariable
from roadice.models.weather.hourly import build_hourly_run
from roadice.models.weather.sampling import Positions, sample_run

WEATHER_SCHEMA = pa.schema(
    {"source": LABEL, "run_at": TIME, "available_at": TIME, "simulated": pa.bool_()}
    | {"station_id": LABEL, "valid_at": TIME}
    | {variable.name.lower(): pa.float32() for variable in WeatherVariable}
)


def extract_weather(store: Store, selection: ExtractSelection) -> Iterator[pa.Table]:
    """Yield the runs by run time, sampled as for a forecast, with one run in memory."""
    stations = [station for station in selection.stations.values() if station and station.has_position]
    former_sites = load_former_sites(store, stations)
    summaries = WEATHER_RUNS.get_all(store) if stations else {}
    for run_at, key in sorted((summary.run_at, key) for key, summary in summaries.items()):
        raw = WEATHER_VALUES.get(store, key) if selection.first_time <= run_at <= selection.last_time else None
        if raw is None or (run := build_hourly_run(raw)) is None:
            continue
        hour_count = run.values.shape[2]
        positions = Positions.from_stations([find_site(station, former_sites, run_at) for station in stations])
        values = sample_run(run, positions).transpose(1, 0, 2).reshape(len(WeatherVariable), -1)
        row_count = values.shape[1]
        columns = [
            repeat_labels([run.id.source], row_count),
            pa.repeat(pa.scalar(run_at, TIME), row_count),
            pa.repeat(pa.scalar(run.available_at, TIME), row_count),
            pa.repeat(run.id.simulated, row_count),
            repeat_labels([station.id for station in stations], hour_count),
            pa.array(np.tile(run.start + np.arange(hour_count) * HOUR, len(stations)), TIME),
            *map(build_float_column, values),
        ]
        yield pa.table(columns, schema=WEATHER_SCHEMA).filter(~np.isnan(values).all(axis=0))
