"""Compare `roadice extract readings` with pyarrow's writing of the same table, in CPU time.

    python benchmarks/extract.py [--stations N] [--days N] [--data DIRECTORY]

The readings are simulated at one a minute, or with --data are the logs of a real network.
"""

import tempfile
from contextlib import closing
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.csv as pa_csv
import pyarrow.parquet as pq
from support.dataset import load_data_source
from support.measurement import create_parser, measure_cpu_s, print_markdown_table

from roadice.cluster.extract.datasets import extract_dataset
from roadice.cluster.extract.writer import write_extract
from roadice.cluster.retention.purge import purge_store
from roadice.cluster.settings import Settings
from roadice.cluster.store.factory import open_store
from roadice.cluster.store.interface import run_transaction
from roadice.cluster.tables.readings import add_readings
from roadice.feeds.simulator.network import simulate_network
from roadice.gateway.services.station_registry import ConflictPolicy, register_stations

REPEAT_COUNT = 3
FAR_FUTURE = 2**32


def extract_readings(store_url: str, path: Path) -> None:
    with closing(open_store(store_url)) as store:  # a new connection has no archived file in its cache
        write_extract(extract_dataset(store, "readings"), path)


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--stations", type=int, default=8)
    parser.add_argument("--days", type=int, default=30)
    parser.add_argument("--data", type=Path, help="a directory with logs/ and stations.csv")
    arguments = parser.parse_args()
    if arguments.data:
        source = load_data_source(arguments.data)
        stations = source.stations
        readings = {station.id: source.load_readings(station.id, 0, FAR_FUTURE) for station in stations}
    else:
        network = simulate_network(arguments.stations, days=arguments.days, step_min=1)
        stations, readings = network.stations, dict(network.readings)
    with tempfile.TemporaryDirectory() as name, closing(open_store(url := f"sqlite://{name}/roadice.db")) as store:
        directory = Path(name)
        register_stations(store, stations, ConflictPolicy.FAIL)
        run_transaction(store, partial(add_readings, store, batch=readings))
        table = pa.concat_tables(extract_dataset(store, "readings")).unify_dictionaries().combine_chunks()
        baselines_s = {
            "parquet": measure_cpu_s(
                partial(pq.write_table, table, directory / "bare.parquet", compression="zstd"), REPEAT_COUNT
            ),
            "csv": measure_cpu_s(partial(pa_csv.write_csv, table, directory / "bare.csv"), REPEAT_COUNT),
        }
        rows = []
        for location, suffix in (("store", "parquet"), ("store", "csv"), ("archive", "parquet")):
            if location == "archive":
                purge_store(store, Settings(archive=str(directory / "archive")), FAR_FUTURE)
            extract_s, bare_s = (
                measure_cpu_s(partial(extract_readings, url, directory / f"out.{suffix}"), REPEAT_COUNT),
                baselines_s[suffix],
            )
            rows.append((location, suffix, f"{extract_s:.2f}", f"{bare_s:.2f}", f"{extract_s / bare_s:.1f}"))
    print(f"{len(table):,} readings of {len(stations)} stations")
    print_markdown_table(("From", "To", "Extract, s", "pyarrow, s", "Ratio"), rows)


if __name__ == "__main__":
    main()
