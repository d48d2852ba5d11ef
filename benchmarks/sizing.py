"""Estimate the size of Redis and of the archive after one and five years, from measured bytes for each record.

    python benchmarks/sizing.py --redis redis://127.0.0.1:PORT/0 [--stations N] [--interval-min N]

Redis must be empty. Two simulated stations and two months are written to it and then archived, and the sizes are scaled
under the default retention. Look back's bytes for each forecast come from benchmarks/look_back.py.
"""

import tempfile
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

import pyarrow.parquet as pq
from support.fixtures import create_mixed_forecasts
from support.long_forecasts import extend_to_48_hours
from support.measurement import create_parser, print_markdown_table

from roadice.cluster.archive.location import iterate_manifests
from roadice.cluster.retention.policies import FORECAST_DAYS_IN_STORE, LOOK_BACK_HOURS_IN_STORE
from roadice.cluster.retention.purge import purge_store
from roadice.cluster.settings import Settings
from roadice.cluster.store.factory import open_store
from roadice.cluster.store.interface import Store, Transaction, run_transaction
from roadice.cluster.tables.forecasts import put_hourly_forecast
from roadice.cluster.tables.readings import add_readings
from roadice.feeds.simulator.network import simulate_network
from roadice.models.domain.arrays import DAY, HOUR

SAMPLE_COUNT = 2000
MANIFEST_SAMPLE_KIND = "archived/sample"


def measure_growth_bytes(store: Store, write: Callable[[], object]) -> int:
    size_bytes = store.get_backend().get_size_bytes()
    write()
    return store.get_backend().get_size_bytes() - size_bytes


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--redis", required=True, help="the URL of an empty Redis database")
    parser.add_argument("--stations", type=int, default=400)
    parser.add_argument("--interval-min", type=int, default=1)
    parser.add_argument("--look-back-bytes", type=int, default=1140, help="for each forecast")
    arguments = parser.parse_args()
    network = simulate_network(2, days=62, step_min=arguments.interval_min, faults=False)
    daily_count = 24 * 60 // arguments.interval_min
    with tempfile.TemporaryDirectory() as directory, closing(open_store(arguments.redis)) as store:
        if store.list_kinds() != {"format"}:
            parser.error("--redis must be empty")
        growth_bytes = measure_growth_bytes(
            store, partial(run_transaction, store, partial(add_readings, store, batch=network.readings))
        )
        reading_bytes = growth_bytes / sum(map(len, network.readings.values()))
        purge_store(store, Settings(archive=directory), network.start_time + 100 * DAY)
        paths = list(Path(directory).rglob("*.parquet"))
        parquet_bytes = sum(path.stat().st_size for path in paths) / sum(pq.read_metadata(p).num_rows for p in paths)
        manifest = next(iterate_manifests(store.get_backend())).value
        manifests = Transaction({(MANIFEST_SAMPLE_KIND, str(index)): manifest for index in range(SAMPLE_COUNT)})
        manifest_bytes = measure_growth_bytes(store, partial(store.commit, manifests)) / SAMPLE_COUNT
        forecasts, data = Transaction(), extend_to_48_hours(create_mixed_forecasts(network)[0]).to_bytes()
        for hour in range(SAMPLE_COUNT):
            put_hourly_forecast(forecasts, "sample", network.start_time + hour * HOUR, data)
        forecast_bytes = measure_growth_bytes(store, partial(store.commit, forecasts)) / SAMPLE_COUNT
    print(f"Bytes in Redis: reading {reading_bytes:.1f}, forecast {forecast_bytes:,.0f}, manifest {manifest_bytes:.0f}")
    print(f"Bytes in the archive: reading {parquet_bytes:.1f}, forecast at most {len(data):,}")

    settings, count = Settings(), arguments.stations
    look_back_day = count * daily_count * arguments.look_back_bytes
    columns = []
    for days in (365, 1826):
        forecast_days, look_back_days = min(days, settings.keep_forecasts_days), min(days, settings.keep_look_back_days)
        recent = [
            count * daily_count * reading_bytes * (settings.archive_after_days + 32),
            count * 24 * forecast_bytes * (FORECAST_DAYS_IN_STORE + 8),
            look_back_day * (LOOK_BACK_HOURS_IN_STORE + 2) / 24,
            manifest_bytes * (count * (days / 30.4 + forecast_days / 7) + 2 * 24 * look_back_days + 3 * days),
        ]
        readings, hourly, look_back = (
            count * daily_count * days,
            count * 24 * forecast_days,
            look_back_day * look_back_days,
        )
        archived = [readings * parquet_bytes, hourly * len(data), look_back, 0]
        unarchived = [readings * reading_bytes, hourly * forecast_bytes, look_back, 0]
        columns += [[*column, sum(column)] for column in (recent, archived, unarchived)]
    labels = ("Readings", "Hourly forecasts", "Look back", "Manifests", "Total")
    headers = [f"{period}: {tier}" for period in ("1 year", "5 years") for tier in ("Redis", "archive", "no archive")]
    rows = ([label, *(f"{size / 1e9:,.2f}" for size in sizes)] for label, *sizes in zip(labels, *columns, strict=True))
    print_markdown_table(("GB", *headers), rows)


if __name__ == "__main__":
    main()
