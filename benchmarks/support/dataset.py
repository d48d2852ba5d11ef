"""Command-line arguments and loaders for a real network's logs. docs/scores.md describes the data directory."""

import argparse
from dataclasses import replace
from pathlib import Path

import pandas as pd

from roadice.cli.commands.forecasting.backtest import read_data_source
from roadice.cli.file_options import FileOptions
from roadice.models.training.data_source import TrainingDataSource

DEFAULT_MAPPING = "eismoinfo-log"


def add_data_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data_directory", type=Path, help="the directory that contains logs/ and stations.csv")


def add_period_arguments(parser: argparse.ArgumentParser, start: str, end: str) -> None:
    parser.add_argument("--start", default=start, help="the first day, UTC (default: %(default)s)")
    parser.add_argument("--end", default=end, help="the day to stop before, UTC (default: %(default)s)")


def parse_timestamp(date: str) -> int:
    """Convert a UTC date to seconds since the epoch."""
    return int(pd.Timestamp(date, tz="UTC").timestamp())


def load_data_source(data_directory: Path, mapping: str = DEFAULT_MAPPING) -> TrainingDataSource:
    """Read the logs and the station list, as `roadice backtest` does."""
    options = FileOptions(stations=data_directory / "stations.csv", mapping=mapping)
    return read_data_source([data_directory / "logs"], options)


def sort_stations(data_source: TrainingDataSource, stride: int = 1) -> TrainingDataSource:
    """Sort the stations by id, and keep every `stride`-th."""
    return replace(data_source, stations=sorted(data_source.stations, key=lambda station: station.id)[::stride])
