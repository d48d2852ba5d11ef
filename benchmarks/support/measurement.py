"""Argument parsing, timing and table output."""

import argparse
import time
from collections.abc import Callable, Iterable, Sequence
from statistics import median


def create_parser(description: str | None) -> argparse.ArgumentParser:
    return argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)


def add_fleet_arguments(parser: argparse.ArgumentParser, station_count: int) -> None:
    parser.add_argument("--stations", type=int, default=station_count, help="the station count (default: %(default)s)")
    parser.add_argument("--stations-per-actor", type=int, default=1, help="(default: %(default)s)")


def measure_cpu_s(
    operation: Callable[[], object], repeat_count: int = 1, summarise: Callable[[list[float]], float] = min
) -> float:
    """Return this process's CPU time for one call of `operation`, summarised over `repeat_count` calls."""
    durations_s = []
    for _ in range(repeat_count):
        started_at = time.process_time()
        operation()
        durations_s.append(time.process_time() - started_at)
    return summarise(durations_s)


def measure_duration_s(operation: Callable[..., object], *arguments: object) -> float:
    """Return the wall-clock duration of `operation(*arguments)`."""
    started_at = time.perf_counter()
    operation(*arguments)
    return time.perf_counter() - started_at


def measure_median_ms(operation: Callable[[], object], repeat_count: int) -> float:
    return 1000 * median(measure_duration_s(operation) for _ in range(repeat_count))


def print_markdown_table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    for row in (headers, ["---"] * len(headers), *rows):
        print("|", " | ".join(row), "|")
    print(flush=True)
