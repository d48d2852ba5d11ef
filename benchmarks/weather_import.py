"""Measure the import of a GRIB run against ecCodes' own decoding, and its peak memory at ten times the size.

The runs are synthetic: smooth fields with noise, on the grids and with the packing of published models.
"""

import re
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from functools import partial
from pathlib import Path

import eccodes
import numpy as np
from support.measurement import create_parser, measure_cpu_s, print_markdown_table

from roadice.cluster.store.factory import open_store
from roadice.cluster.store.interface import Transaction
from roadice.cluster.tables.stations import STATIONS
from roadice.feeds.weather.reader import read_weather_files
from roadice.models.domain.station import Station

POINT_COUNT = 1000
LEADS_H = range(0, 49, 3)
MIN_REPEAT_COUNT, MIN_TOTAL_CPU_S = 3, 4  # of each case, so that a short one is repeated more often
# The mean and the amplitude of each field. Totals are in metres and joules.
FIELDS = {"2t": (270, 9), "2d": (262, 6), "10u": (0, 6), "10v": (0, 6), "tcc": (0.5, 0.3)}
TOTALS = {"tp": (0.002, 0.001), "ssrd": (1e6, 5e5)}


def build_box(north: float, south: float, west: float, east: float, step_deg: float) -> dict[str, float]:
    return {
        "Ni": round((east - west) / step_deg) + 1,
        "Nj": round((north - south) / step_deg) + 1,
        "latitudeOfFirstGridPointInDegrees": north,
        "latitudeOfLastGridPointInDegrees": south,
        "longitudeOfFirstGridPointInDegrees": west,
        "longitudeOfLastGridPointInDegrees": east,
        "iDirectionIncrementInDegrees": step_deg,
        "jDirectionIncrementInDegrees": step_deg,
    }


LAMBERT_GRID = {
    "gridDefinitionTemplateNumber": 30,
    "shapeOfTheEarth": 6,
    "Ni": 1799,
    "Nj": 1059,
    "numberOfDataPoints": 1799 * 1059,
    "latitudeOfFirstGridPointInDegrees": 21,
    "longitudeOfFirstGridPointInDegrees": 85,
    **dict.fromkeys(("LaDInDegrees", "Latin1InDegrees", "Latin2InDegrees"), 38.5),
    "LoVInDegrees": 110,
    "DxInMetres": 3000,
    "DyInMetres": 3000,
    "jScansPositively": 1,
}
CASES = {
    "global 0.25°, CCSDS": (build_box(90, -90, 0, 359.75, 0.25), "grid_ccsds"),
    "Lambert 3 km, complex packing": (LAMBERT_GRID, "grid_complex_spatial_differencing"),
    "cut-out of 81 × 81 nodes, simple packing": (build_box(45, 25, 100, 120, 0.25), "grid_simple"),
}


def write_runs(path: Path, grid: dict[str, float], packing: str, run_count: int) -> None:
    rows, columns = np.mgrid[: int(grid["Nj"]), : int(grid["Ni"])]
    pattern = (np.sin(rows / 40) * np.cos(columns / 50) + np.random.default_rng(0).normal(0, 0.02, rows.shape)).ravel()
    with path.open("wb") as file:
        for name, (mean, amplitude) in (FIELDS | TOTALS).items():
            handle = eccodes.codes_grib_new_from_samples("regular_ll_sfc_grib2")
            for key, value in (grid | ({"stepType": "accum"} if name in TOTALS else {}) | {"shortName": name}).items():
                eccodes.codes_set(handle, key, value)
            eccodes.codes_set(handle, "bitsPerValue", 12)
            eccodes.codes_set_values(handle, mean + amplitude * pattern)
            eccodes.codes_set(handle, "packingType", packing)
            for day in range(run_count):
                eccodes.codes_set(handle, "dataDate", 20260101 + day)
                for lead_h in LEADS_H[name in TOTALS :]:
                    eccodes.codes_set(handle, "stepRange", f"0-{lead_h}" if name in TOTALS else str(lead_h))
                    eccodes.codes_write(handle, file)
            eccodes.codes_release(handle)


def decode_all_messages(path: Path) -> None:
    with path.open("rb") as file:
        while (handle := eccodes.codes_grib_new_from_file(file)) is not None:
            eccodes.codes_get_values(handle)
            eccodes.codes_release(handle)


def measure_import_memory_mb(path: Path, stations: list[Station]) -> float:
    """Return the peak resident memory of `roadice weather import` into a new store."""
    store_url = f"sqlite://{path.with_suffix('.db')}"
    with closing(open_store(store_url)) as store:
        transaction = Transaction()
        for station in stations:
            STATIONS.put(transaction, station.id, station)
        store.commit(transaction)
    command = [sys.executable, "-m", "roadice", "weather", "import", str(path), "--store", store_url]
    peak_mb = 0.0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        # The peak that `wait4` reports would include this process's own, from before the child's exec.
        while process.poll() is None:
            if match := re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text()):
                peak_mb = int(match[1]) / 1024
            time.sleep(0.02)
    if process.returncode:
        raise RuntimeError(f"{command} failed")
    return peak_mb


def main() -> None:
    create_parser(__doc__).parse_args()
    positions = np.random.default_rng(0).uniform((33, 108), (39, 116), (POINT_COUNT, 2)).tolist()
    stations = [Station(str(index), *position) for index, position in enumerate(positions)]
    with tempfile.TemporaryDirectory() as directory:
        rows = []
        for name, (grid, packing) in CASES.items():
            write_runs(path := Path(directory, "run.grib"), grid, packing, 1)
            operations = partial(decode_all_messages, path), partial(read_weather_files, [path], stations)
            timings: list[list[float]] = []
            while len(timings) < MIN_REPEAT_COUNT or np.sum(timings) < MIN_TOTAL_CPU_S:
                timings.append([measure_cpu_s(operation) for operation in operations])
            decode_s, import_s = np.min(timings, axis=0)
            size_mb = path.stat().st_size / 1e6
            rows.append([name, f"{size_mb:.0f}", f"{decode_s:.2f}", f"{import_s:.2f}", f"{import_s / decode_s:.2f}"])
        print_markdown_table(["Grid", "MB", "ecCodes, CPU s", f"{POINT_COUNT:,} points, CPU s", "Ratio"], rows)
        rows = []
        for run_count in (1, 10):
            path = Path(directory, f"{run_count}.grib")
            write_runs(path, build_box(90, -90, 0, 359.5, 0.5), "grid_simple", run_count)
            rows.append([f"{path.stat().st_size / 1e6:.0f}", f"{measure_import_memory_mb(path, stations):.0f}"])
        print_markdown_table(["File, MB", "Peak memory, MB"], rows)


if __name__ == "__main__":
    main()
