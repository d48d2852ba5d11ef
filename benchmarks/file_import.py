"""Measure `roadice import` and the file readers against pandas, the store's size, and the readers' peak memory."""

import gzip
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from statistics import median

import pandas as pd
from support.dataset import DEFAULT_MAPPING, add_data_argument
from support.harness import SCRIPT_DIRECTORY, run_cli
from support.measurement import create_parser, measure_duration_s

from roadice.feeds.reader.file_reader import read_files
from roadice.feeds.schema.mapping import load_mapping

PARQUET_LOG_COUNT = 20
COPY_COUNTS = (1, 10)


def read_with_pandas(paths: Sequence[Path], read_file: Callable[[Path], pd.DataFrame]) -> None:
    for path in paths:
        read_file(path)


def read_with_roadice(paths: Sequence[Path]) -> None:
    for _ in read_files(paths, load_mapping(DEFAULT_MAPPING)):
        pass


def get_cpu_time_s() -> float:
    """Return the user and system time of this process and its finished children."""
    return sum(os.times()[:4])


def print_import_cost(data_directory: Path, log_paths: Sequence[Path], repeat_count: int) -> None:
    """Print the duration of the whole import command, and the store's size for each reading."""
    command = ["import", data_directory / "logs", "--stations", data_directory / "stations.csv", "--json"]
    outputs, import_durations_s, pandas_durations_s = [], [], []

    def import_logs(store_directory: str) -> None:
        outputs.append(run_cli(*command, "--mapping", DEFAULT_MAPPING, "--data-dir", store_directory))

    cpu_ratios = []
    for _ in range(repeat_count):
        start_cpu_s = get_cpu_time_s()
        pandas_durations_s.append(
            measure_duration_s(read_with_pandas, log_paths, partial(pd.read_csv, low_memory=False))
        )
        pandas_cpu_s = get_cpu_time_s() - start_cpu_s
        with tempfile.TemporaryDirectory() as store_directory:
            import_durations_s.append(measure_duration_s(import_logs, store_directory))
            cpu_ratios.append((get_cpu_time_s() - start_cpu_s) / pandas_cpu_s - 1)
            store_bytes = sum(path.stat().st_size for path in Path(store_directory).iterdir())
    import_s = min(import_durations_s)
    print(f"roadice import: {import_s:.2f} s, {import_s / min(pandas_durations_s):.2f} times pandas.read_csv")
    print(f"its CPU time on all cores: {median(cpu_ratios):.2f} times that of pandas.read_csv")
    print(f"store size: {store_bytes / json.loads(outputs[-1].stdout)['stored']:.1f} bytes per reading", flush=True)


def compare_readers(log_paths: Sequence[Path], directory: Path, repeat_count: int) -> None:
    """Print the duration of reading each format without storing it."""
    parquet_path, workbook_path = directory / "logs.parquet", directory / "log.xlsx"
    log = pd.concat(map(pd.read_csv, log_paths[:PARQUET_LOG_COUNT])).set_index("timestamp")
    log.apply(pd.to_numeric, errors="coerce").to_parquet(parquet_path)
    pd.read_csv(log_paths[1]).to_excel(workbook_path, index=False)
    for label, paths, read_file in (
        ("CSV", log_paths, pd.read_csv),
        ("Parquet", [parquet_path], pd.read_parquet),
        ("Excel", [workbook_path], pd.read_excel),
    ):
        roadice_s = min(measure_duration_s(read_with_roadice, paths) for _ in range(repeat_count))
        pandas_s = min(measure_duration_s(read_with_pandas, paths, read_file) for _ in range(repeat_count))
        print(f"{label}: {roadice_s:.2f} s, {roadice_s / pandas_s:.2f} times pandas.{read_file.__name__}", flush=True)


def print_peak_memory(log_paths: Sequence[Path], directory: Path) -> None:
    """Print the peak memory of reading one file that holds all the logs, once and ten times."""
    contents = (gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes() for path in log_paths)
    headers, bodies = zip(*(content.split(b"\n", 1) for content in contents), strict=True)
    path = directory / "concatenated.csv"
    for copy_count in COPY_COUNTS:
        with path.open("wb") as file:
            file.writelines([headers[0], b"\n", *bodies * copy_count])
        command = [sys.executable, SCRIPT_DIRECTORY / "reader_memory.py", path, DEFAULT_MAPPING]
        row_count, peak_kib = map(int, subprocess.check_output(command).split())
        print(f"one file of {row_count:,} rows: peak memory {peak_kib / 1024:.0f} MiB", flush=True)


def main() -> None:
    parser = create_parser(__doc__)
    add_data_argument(parser)
    parser.add_argument("--repeats", type=int, default=3, help="the fastest is reported (default: %(default)s)")
    arguments = parser.parse_args()
    log_paths = sorted((arguments.data_directory / "logs").iterdir())
    print_import_cost(arguments.data_directory, log_paths, arguments.repeats)
    with tempfile.TemporaryDirectory() as directory:
        compare_readers(log_paths, Path(directory), arguments.repeats)
        print_peak_memory(log_paths, Path(directory))


if __name__ == "__main__":
    main()
