"""Read weather files in a child process, so that a decoder can neither crash nor stall the gateway."""

import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec
import numpy as np

from roadice.cluster.tables.weather.codec import decode_raw_run, encode_raw_run
from roadice.models.domain.station import Station
from roadice.models.weather.raw_run import RawRun
from roadice.models.weather.sampling import Positions

READ_TIMEOUT_S = 1800
_POLL_INTERVAL_S = 0.1


class ReadRequest(msgspec.Struct):
    """The child's input. Paths are bytes, since a file name need not be valid Unicode."""

    paths: list[bytes]
    mapping: str | None
    stations: list[Station]
    road_positions: list[list[float]]  # latitudes, longitudes and heights, or empty


class ReadResponse(msgspec.Struct):
    """The child's report. Its runs are files in the same directory."""

    errors: dict[int, str]  # by index into the paths
    warnings: list[str]


class ReaderCrashError(Exception):
    """The child process failed, timed out or was stopped."""


def read_in_subprocess(
    paths: Sequence[Path],
    mapping: str | None,
    network: tuple[list[Station], Positions | None],
    handle_run: Callable[[RawRun], object],
    stop_event: threading.Event,
) -> ReadResponse:
    """Read `paths`, and pass each run to `handle_run`."""
    stations, roads = network
    road_positions = [] if roads is None else np.array([roads.latitude, roads.longitude, roads.elevation_m]).tolist()
    request = ReadRequest([bytes(path) for path in paths], mapping, stations, road_positions)
    with tempfile.TemporaryDirectory(prefix="roadice-weather-") as directory_name:
        directory, deadline = Path(directory_name), time.monotonic() + READ_TIMEOUT_S
        (directory / "request").write_bytes(msgspec.msgpack.encode(request))
        with subprocess.Popen([sys.executable, "-P", "-m", __name__, directory], stdin=subprocess.DEVNULL) as process:
            while process.poll() is None:
                if stop_event.wait(_POLL_INTERVAL_S) or time.monotonic() > deadline:
                    process.kill()
                    raise ReaderCrashError(f"the reader was stopped, or exceeded the timeout of {READ_TIMEOUT_S} s")
        if process.returncode:
            raise ReaderCrashError(f"the reader failed with exit status {process.returncode}; the file may be corrupt")
        for run_path in sorted(directory.glob("*.run")):
            handle_run(decode_raw_run(run_path.read_bytes()))
        return msgspec.msgpack.decode((directory / "response").read_bytes(), type=ReadResponse)


def _serve_request(directory: Path) -> None:
    from roadice.feeds.schema.mapping import load_mapping
    from roadice.feeds.weather.context import ReadContext, WeatherOptions
    from roadice.feeds.weather.reader import read_raw_runs

    request = msgspec.msgpack.decode((directory / "request").read_bytes(), type=ReadRequest)
    paths = [Path(os.fsdecode(path)) for path in request.paths]
    roads = Positions(*np.array(request.road_positions)) if request.road_positions else None
    context = ReadContext(request.stations, WeatherOptions(load_mapping(request.mapping)), roads)
    for index, run in enumerate(read_raw_runs(paths, context)):
        (directory / f"{index:09}.run").write_bytes(encode_raw_run(run))
    errors = context.report.errors
    response = ReadResponse(
        {index: escape_surrogates(errors[str(path)]) for index, path in enumerate(paths) if str(path) in errors},
        [escape_surrogates(warning) for warning in context.report.warnings],
    )
    (directory / "response").write_bytes(msgspec.msgpack.encode(response))


def escape_surrogates(text: str) -> str:
    """Make `text` encodable, although it may contain a file name that is not valid Unicode."""
    return text.encode(errors="backslashreplace").decode()


if __name__ == "__main__":
    _serve_request(Path(sys.argv[1]))
