"""The first forecast of each hour: a row for each station, issue time and lead."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from roadice.cluster.extract.columns import CATEGORY, LABEL, TIME, build_code_column, build_float_column, repeat_labels
from roadice.cluster.extract.selection import ExtractSelection
from roadice.cluster.store.interface import Store
from roadice.cluster.store.partitions import HOURS_PER_WEEK, MANIFEST_KIND_PREFIX
from roadice.cluster.tables.forecasts import FORECASTS, HISTORY_KIND_PREFIX, RING_HOUR_COUNT, load_hourly_forecasts
from roadice.models.domain.arrays import HOUR, MINUTE, Floats
from roadice.models.domain.forecast import QUANTILES, Event, Forecast
from roadice.models.domain.readings import SurfaceState

WEEK_S = HOURS_PER_WEEK * HOUR
_FLOAT_COLUMNS = (
    *(f"surface_temp_p{quantile * 100:.0f}_c" for quantile in QUANTILES),
    *(f"{event.name.lower()}_probability" for event in Event),
    *(f"hourly_{event.name.lower()}_probability" for event in Event),
    *("rain_mm", "snow_mm", "water_mm"),
)
FORECAST_SCHEMA = pa.schema(
    {"station_id": LABEL, "issued_at": TIME, "lead_min": pa.int32(), "valid_at": TIME}
    | dict.fromkeys(_FLOAT_COLUMNS, pa.float32())
    | {"surface_state": CATEGORY, "observed_at": TIME, "estimated": pa.bool_(), "model_version": pa.int32()}
    | {"basis": LABEL, "min_level": LABEL, "rule": LABEL}
    | {"weather_source": LABEL, "weather_run_at": TIME, "weather_simulated": pa.bool_()}
)


def extract_forecasts(store: Store, selection: ExtractSelection) -> Iterator[pa.Table]:
    """Yield the forecasts by station and issue time, with one week of one station in memory."""
    first_time, last_time = selection.first_time, selection.last_time
    for station_id in selection.stations:
        for week in _list_weeks(store, station_id):
            start, end = max(week * WEEK_S, first_time), min((week + 1) * WEEK_S - 1, last_time)
            forecasts = load_hourly_forecasts(store, station_id, start, end) if start <= end else ()
            if forecasts := [forecast for forecast in forecasts if start <= forecast.issued_at <= end]:
                yield _build_table(station_id, forecasts)


def _list_weeks(store: Store, station_id: str) -> list[int]:
    """Return the weeks since the epoch in which the station has forecasts."""
    backend, kind = store.get_backend(), HISTORY_KIND_PREFIX + station_id
    hours = [int(record.key) for record in backend.list_records(kind)]
    weeks = {hour // HOURS_PER_WEEK for hour in hours if hour >= RING_HOUR_COUNT}
    ring_entries = backend.get([(kind, str(hour)) for hour in hours if hour < RING_HOUR_COUNT])
    weeks.update(forecast.issued_at // WEEK_S for _, forecast in FORECASTS.decode_records(ring_entries))
    return sorted(weeks.union(int(record.key) for record in backend.list_records(MANIFEST_KIND_PREFIX + kind)))


def _build_table(station_id: str, forecasts: Sequence[Forecast]) -> pa.Table:
    lead_counts = [len(forecast.horizon) for forecast in forecasts]
    forecast_indices = np.repeat(np.arange(len(forecasts)), lead_counts)

    def repeat_values(values: Sequence[object], data_type: pa.DataType) -> pa.Array:
        return pa.array(values, data_type).take(forecast_indices)

    issued_at = np.repeat([forecast.issued_at for forecast in forecasts], lead_counts)
    leads_min = np.concatenate([forecast.horizon.lead_array_min for forecast in forecasts])
    *float_rows, states = np.hstack([_stack_lead_values(forecast) for forecast in forecasts])
    runs = [forecast.weather_run for forecast in forecasts]
    columns = [
        repeat_labels([station_id], len(leads_min)),
        pa.array(issued_at, TIME),
        pa.array(leads_min, pa.int32()),
        pa.array(issued_at + leads_min * MINUTE, TIME),
        *map(build_float_column, float_rows),
        build_code_column(SurfaceState, states),
        repeat_values([forecast.observed_at for forecast in forecasts], TIME),
        repeat_values([forecast.estimated for forecast in forecasts], pa.bool_()),
        repeat_values([forecast.model_version for forecast in forecasts], pa.int32()),
        repeat_labels([forecast.basis for forecast in forecasts], lead_counts),
        repeat_labels([forecast.min_level.name for forecast in forecasts], lead_counts),
        repeat_labels([forecast.rule for forecast in forecasts], lead_counts),
        repeat_labels([run.source if run else None for run in runs], lead_counts),
        repeat_values([run and run.run_at for run in runs], TIME),
        repeat_values([run and run.simulated for run in runs], pa.bool_()),
    ]
    return pa.table(columns, schema=FORECAST_SCHEMA)


def _stack_lead_values(forecast: Forecast) -> Floats:
    """Return [_FLOAT_COLUMNS and the surface state, lead]. An hour's values are at the lead at which it ends."""
    leads_min, cumulative = forecast.horizon.lead_array_min, np.vstack([forecast.surface_temp_c, forecast.probability])
    values: Floats = np.full((len(_FLOAT_COLUMNS) + 1, len(leads_min)), np.nan, dtype=np.float32)
    values[: len(cumulative)] = cumulative
    if (hourly := forecast.hourly) is not None:
        rows = np.vstack([hourly.probability, hourly.rain_mm, hourly.snow_mm, hourly.water_mm, hourly.surface_state])
        is_whole_hour = (leads_min % 60 == 0) & (leads_min <= 60 * len(hourly))
        values[len(cumulative) :, is_whole_hour] = rows[:, leads_min[is_whole_hour] // 60 - 1]
    return values
