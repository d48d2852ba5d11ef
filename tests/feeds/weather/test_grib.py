import bz2
import sys
from functools import partial
from itertools import product

import numpy as np
import pytest

from roadice.feeds.errors import InputError
from roadice.feeds.weather import reader
from roadice.feeds.weather.context import ReadContext
from roadice.feeds.weather.grib import GribReader
from roadice.feeds.weather.reader import read_raw_runs, read_weather_files
from roadice.models.domain.arrays import HOUR
from roadice.models.domain.station import Station
from roadice.models.domain.weather import WeatherVariable as Variable
from roadice.models.weather.sampling import Positions, sample_run
from tests.support.weather import GRIDS, RUN_AT, STATIONS, encode_grib


def write_file(directory, *messages, name="run"):
    (directory / name).write_bytes(b"".join(messages))
    return directory / name


def compute_plane_k(latitude, longitude):
    return 273.15 + 2 * (latitude - 50) + np.clip(longitude, -9, 9)


@pytest.mark.parametrize("grid", sorted(GRIDS.keys() - {"elsewhere"}))
def test_a_plane_is_reproduced_on_every_grid(tmp_path, grid):
    path = write_file(tmp_path, encode_grib("2t", 3, compute_plane_k, grid))
    [run], report = read_weather_files([path], STATIONS)
    assert (run.id.run_at, run.start, run.available_at) == (RUN_AT, RUN_AT + 3 * HOUR, RUN_AT + 6 * HOUR)
    assert run.values[:, Variable.AIR_TEMP_C, 0] == pytest.approx([1.9, 5.4], abs=0.03)
    assert not report.warnings


@pytest.mark.parametrize("grid", ["regional", "edition1"])
def test_the_files_of_one_run_merge_and_their_units_are_converted(tmp_path, grid):
    for lead_h in (0, 3, 6):
        constants = {"2t": 268.15, "2d": 266.15, "10u": 3, "10v": 4, "tcc": 0.5}
        totals = {"tp": 0.002, "sf": 0.001, "strd": 250 * HOUR}  # in metres and joules, for each hour
        messages = [encode_grib(name, lead_h, value, grid) for name, value in constants.items()]
        messages += [encode_grib(name, lead_h, value * lead_h, grid, start_h=0) for name, value in totals.items()]
        write_file(tmp_path, bz2.compress(b"".join(messages)), name=f"f{lead_h:03}.bz2")
    write_file(tmp_path, b"1:0:d=2026011506", name="f000.idx")
    [run], _ = read_weather_files([tmp_path], STATIONS)
    assert run.values[0, :, 5] == pytest.approx([-5, -7, 5, 0.5, 2, 0.5, np.nan, 250], abs=0.01, nan_ok=True)


@pytest.mark.parametrize("grid", ["regional", "edition1"])
def test_messages_read_together_equal_those_read_separately(tmp_path, grid):
    """The reader caches keys by signature, so no message may take those of a similar one."""
    messages = []
    for run_at, lead_h in product((RUN_AT, RUN_AT + 6 * HOUR), (3, 6)):
        encode = partial(encode_grib, lead_h=lead_h, grid=grid, run_at=run_at)
        messages += [encode("2t", values=270), encode("2d", values=265), encode("2t", values=271, grid="global")]
        messages += [encode("tp", values=0.001, start_h=start_h) for start_h in (0, lead_h - 1)]
        messages += [encode("2t", values=272, centre=7), encode("t", values=250, typeOfLevel="isobaricInhPa")]

    def describe_parts(*contents):
        parts = GribReader(ReadContext(STATIONS)).read_file(write_file(tmp_path, *contents, messages[0]))
        return [(part.id, {key: values.tolist() for key, values in part.fields.items()}) for part in parts][:-1]

    expected = [part for message in messages for part in describe_parts(message)]
    assert len(expected) == 24
    assert describe_parts(*messages, *messages) == 2 * expected


def test_the_terrain_height_corrects_the_temperature_of_a_station_with_a_height(tmp_path):
    path = write_file(tmp_path, encode_grib("2t", 0, 273.15), encode_grib("orog", 0, 100))
    [run], _ = read_weather_files([path], STATIONS)
    assert sample_run(run, Positions.from_stations(STATIONS))[:, 0, 0] == pytest.approx([-1.3, 0], abs=0.01)


def test_a_masked_node_is_left_out(tmp_path):
    def compute_masked_k(latitude, _):
        return np.where(latitude == 51.5, 9999, 270.15)

    [run], _ = read_weather_files(
        [write_file(tmp_path, encode_grib("2t", 0, compute_masked_k, bitmapPresent=1))], STATIONS
    )
    assert run.values[:, 0, 0] == pytest.approx([-3, -3], abs=0.01)


def test_the_second_field_of_a_message_is_read(tmp_path):
    first, second = encode_grib("10u", 0, 3), encode_grib("10v", 0, 4)
    offset = 16
    while second[offset + 4] != 4:  # the product definition section
        offset += int.from_bytes(second[offset : offset + 4])
    body = first[16:-4] + second[offset:]
    path = write_file(tmp_path, first[:8], (16 + len(body)).to_bytes(8), body, encode_grib("2t", 0, 270))
    [run], _ = read_weather_files([path], STATIONS)
    assert run.values[0, Variable.WIND_SPEED_M_S, 0] == pytest.approx(5)


@pytest.mark.parametrize("grid", ["regional", "lambert", "rotated"])
def test_a_station_outside_the_grid_is_reported_and_gets_no_point(tmp_path, grid):
    path = write_file(tmp_path, encode_grib("2t", 0, 270, grid))
    [run], report = read_weather_files([path], [*STATIONS, Station("outside", 46.5, 0)])
    assert len(run.latitude) == 2
    assert report.warnings[0].startswith("1 of 3 stations are outside the grid")


def test_each_bad_file_gets_its_reason_and_the_rest_is_kept(tmp_path):
    import eccodes

    spectral = eccodes.codes_grib_new_from_samples("sh_sfc_grib2")
    eccodes.codes_set(spectral, "shortName", "2t")
    contents = {
        "misses the network (latitude 51.30 to 52.10": encode_grib("2t", 0, 270, "elsewhere"),
        "grid type sh is not supported": eccodes.codes_get_message(spectral),
        "The first are: msl": encode_grib("msl", 0, 101_000),
        "message 2 is corrupt or truncated": encode_grib("2t", 0, 270) + encode_grib("2t", 1, compute_plane_k)[:-90],
        "is empty": b"",
    }
    paths = [write_file(tmp_path, content, name=str(index)) for index, content in enumerate(contents.values())]
    context = ReadContext(STATIONS)
    [run] = read_raw_runs([*paths, write_file(tmp_path, encode_grib("2t", 2, 271))], context)
    assert [key.end - RUN_AT for key in run.fields] == [0, 2 * HOUR]
    for path, expected in zip(paths, contents, strict=True):
        assert expected in context.report.errors[str(path)]


def test_a_large_input_is_yielded_in_parts_that_give_the_same_run(tmp_path, monkeypatch):
    path = write_file(tmp_path, *(encode_grib("2t", lead_h, 270 + lead_h) for lead_h in range(6)))
    [expected], _ = read_weather_files([path], STATIONS)
    monkeypatch.setattr(reader, "MAX_BUFFERED_BYTES", 1000)
    assert len(list(read_raw_runs([path], ReadContext(STATIONS)))) > 1
    np.testing.assert_array_equal(read_weather_files([path], STATIONS)[0][0].values, expected.values)


def test_a_missing_library_names_the_extra(tmp_path, monkeypatch):
    path = write_file(tmp_path, encode_grib("2t", 0, 270))
    monkeypatch.setitem(sys.modules, "eccodes", None)
    with pytest.raises(InputError, match=r"roadice\[weather\]"):
        read_weather_files([path], STATIONS)
