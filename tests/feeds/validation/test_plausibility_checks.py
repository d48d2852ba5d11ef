import numpy as np
import pandas as pd
import pytest

from roadice.feeds.errors import InputError
from roadice.feeds.simulator.network import simulate_network
from roadice.models.domain.readings import Quantity
from roadice.models.quality.checks import clean_readings

TEMPERATURE_COLUMNS = ["surface_temp_c", "air_temp_c", "dew_point_c"]
NETWORK = simulate_network(station_count=8, days=8, step_min=30, faults=False)


def convert_to_fahrenheit(frame):
    return frame.assign(**{column: frame[column] * 1.8 + 32 for column in TEMPERATURE_COLUMNS})


def swap_air_and_surface(frame):
    return frame.rename(columns={"surface_temp_c": "air_temp_c", "air_temp_c": "surface_temp_c"})


def shift_clock_back(frame):
    return frame.assign(time=frame.time - 8 * 3600)


def build_export(transform=None, affected_id=None):
    frames = []
    for station_id, readings in NETWORK.readings.items():
        columns = {column: readings.values[:, Quantity[column.upper()]] for column in TEMPERATURE_COLUMNS}
        frame = pd.DataFrame({"station": station_id, "time": readings.times, **columns})
        frames.append(transform(frame) if transform and affected_id in (None, station_id) else frame)
    return pd.concat(frames).to_csv(index=False)


def test_correct_export_produces_no_notes(read_batch):
    assert not read_batch(build_export(), stations=NETWORK.stations).report.notes


@pytest.mark.parametrize(
    ("transform", "check", "message"),
    [
        (convert_to_fahrenheit, "units", "Fahrenheit"),
        (swap_air_and_surface, "swap", "swapped"),
        (shift_clock_back, "clock", "hours slow"),
    ],
)
def test_error_in_all_stations_raises_unless_check_is_skipped(read_batch, transform, check, message):
    with pytest.raises(InputError, match=f'{message}.*skip_checks = \\["{check}"\\]'):
        read_batch(build_export(transform), stations=NETWORK.stations)
    batch = read_batch(build_export(transform), stations=NETWORK.stations, toml=f'skip_checks = ["{check}"]')
    assert batch.readings.keys() == NETWORK.readings.keys()


@pytest.mark.parametrize("transform", [convert_to_fahrenheit, swap_air_and_surface, shift_clock_back])
def test_error_in_one_station_marks_its_values_suspect(read_batch, transform):
    batch = read_batch(build_export(transform, affected_id="SIM03"), stations=NETWORK.stations)
    assert [note.partition(":")[0] for note in batch.report.notes] == ["station SIM03"]
    assert not np.isnan(batch.readings["SIM03"].values[:, 0]).any()
    assert [
        station_id
        for station_id, readings in batch.readings.items()
        if np.isnan(clean_readings(readings).values[:, 0]).all()
    ] == ["SIM03"]


def test_fahrenheit_in_one_column_raises(read_batch):
    with pytest.raises(InputError, match=r"the road is \d+ degrees warmer than the air"):
        read_batch(build_export(lambda frame: frame.assign(surface_temp_c=frame.surface_temp_c * 1.8 + 32)))


def test_fahrenheit_in_one_file_raises(read_batch):
    with pytest.raises(InputError, match=r"export1\.csv: .*Fahrenheit"):
        read_batch(build_export(), "station,time,road temp\nSIM01,2026-01-16 12:00,28.4\n")


def test_american_time_zone_requires_temperature_unit(read_batch):
    with pytest.raises(InputError, match="temperature_unit"):
        read_batch("station,time,road temp\nA,2024-01-14 10:00,8\n", timezone="America/Chicago")


@pytest.mark.parametrize(
    "rows",
    [
        ["2024-07-14 14:00,58,38", "2024-07-14 15:00,57,39"],  # a heat wave
        ["2024-01-14 14:00,100.1,-2", "2024-01-14 15:00,100.1,-3"],  # a dead road sensor
        ["2024-01-14 14:00,100.1,", "2024-01-14 15:00,100.1,"],
    ],
)
def test_heat_wave_and_dead_sensor_pass_unit_check(read_batch, rows):
    assert len(read_batch("\n".join(["time,road temp C,air temp C", *rows]), station_id="A").readings["A"]) == 2


@pytest.mark.parametrize("units", ["CCCCCFFF", "FFCCCCCC", "CCFFCCCC", "CCCCCCCC"])
def test_rows_that_switch_to_fahrenheit_are_suspect(read_batch, units):
    cells = {"C": "-10.5,-9", "F": "13.1,15.8"}
    rows = "".join(f"A,2024-01-14 10:0{minute},{cells[unit]}\n" for minute, unit in enumerate(units))
    readings = read_batch("station,time,road temp °C,air temp °C\n" + rows).readings["A"]
    assert (readings.suspect != 0).tolist() == [unit == "F" for unit in units]
