"""The datasets that can be extracted."""

from collections.abc import Iterator, Sequence

import pyarrow as pa

from roadice.cluster.extract.events import ALERT_SCHEMA, RUN_SCHEMA, extract_alerts, extract_runs
from roadice.cluster.extract.forecasts import FORECAST_SCHEMA, extract_forecasts
from roadice.cluster.extract.readings import READING_SCHEMA, extract_readings
from roadice.cluster.extract.selection import build_selection
from roadice.cluster.extract.weather import WEATHER_SCHEMA, extract_weather
from roadice.cluster.store.interface import Store
from roadice.errors import InvalidError

_DATASETS = {
    "readings": (READING_SCHEMA, extract_readings),
    "forecasts": (FORECAST_SCHEMA, extract_forecasts),
    "weather": (WEATHER_SCHEMA, extract_weather),
    "alerts": (ALERT_SCHEMA, extract_alerts),
    "runs": (RUN_SCHEMA, extract_runs),
}


def extract_dataset(
    store: Store, dataset: str, station_ids: Sequence[str] = (), start: int | None = None, end: int | None = None
) -> Iterator[pa.Table]:
    """Yield tables of bounded size and one schema. The first is empty, so that there is always a schema.

    See `build_selection` for the other arguments.
    """
    if dataset not in _DATASETS:
        raise InvalidError(f"dataset={dataset[:40]!r} must be one of {', '.join(_DATASETS)}")
    schema, extract_tables = _DATASETS[dataset]
    selection = build_selection(store, station_ids, start, end)
    yield schema.empty_table()
    yield from extract_tables(store, selection)
