import numpy as np
import pandas as pd
import pytest

from roadice.feeds.errors import InputError
from roadice.feeds.schema.mapping import ImportMapping
from roadice.feeds.weather.context import WeatherOptions
from roadice.feeds.weather.reader import read_weather_files
from roadice.models.domain.arrays import HOUR
from roadice.models.domain.weather import WeatherVariable as Variable
from tests.support.weather import RUN_AT, STATIONS

BEIJING = ImportMapping(timezone="Asia/Shanghai")
BUREAU_TABLE = """站号,起报时间,预报时间,气温(℃),相对湿度(%),风速(km/h),总云量(成),降水量(mm),天气现象
54511,2026-01-15 14:00,2026-01-15 17:00,-2,100,18,5,3,雨夹雪
54511,2026-01-15 14:00,2026-01-15 20:00,-5,100,18,5,6,雨夹雪
"""
EXPECTED_VALUES = pytest.approx([-4, -4, 5, 0.5, 2, 0.5, np.nan, np.nan], abs=0.01, nan_ok=True)


def read_text(directory, text, name="forecast.csv", encoding="utf-8", mapping=BEIJING, **options):
    (directory / name).write_text(text, encoding=encoding)
    return read_weather_files([directory / name], STATIONS, WeatherOptions(mapping, **options))


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet", "json"])
def test_a_bureau_table_in_each_format(tmp_path, suffix):
    [run], _ = read_text(tmp_path, BUREAU_TABLE, encoding="gbk")
    if suffix != "csv":
        frame, path = pd.read_csv(tmp_path / "forecast.csv", encoding="gbk"), tmp_path / f"forecast.{suffix}"
        writers = {"xlsx": frame.to_excel, "parquet": frame.to_parquet}
        writers[suffix](path, index=False) if suffix in writers else frame.to_json(path, orient="records")
        [run], _ = read_weather_files([path], STATIONS, WeatherOptions(BEIJING))
    assert (run.id.run_at, run.start, run.elevation_m[0]) == (RUN_AT, RUN_AT + 3 * HOUR, 300)
    assert run.values[0, :, 2] == EXPECTED_VALUES


@pytest.mark.parametrize(
    ("header", "values"),
    [("precip_mm_h", (2, 2)), ("3小时降水量", (3, 6)), ("累计降水量(mm)", (3, 9)), ("Precipitation (cm)", (0.3, 0.6))],
)
def test_the_header_states_the_period_of_precipitation(tmp_path, header, values):
    rows = [f"2026011506;{lead_h};51,3;-0,7;270,15;{value}" for lead_h, value in zip((3, 6), values, strict=True)]
    text = "\n".join([f"起报时间(UTC);预报时效;纬度;经度;温度(K);{header}", *rows])
    [run], _ = read_text(tmp_path, text)
    assert run.id.run_at == RUN_AT
    assert run.values[0, [Variable.AIR_TEMP_C, Variable.PRECIPITATION_MM_H], 2] == pytest.approx([-3, 2], abs=0.01)


@pytest.mark.parametrize("cell", ["54 511", '"54,511"', "54.511", "54511.0"])
def test_a_station_id_that_a_spreadsheet_has_formatted_as_a_number(tmp_path, cell):
    [run], _ = read_text(tmp_path, BUREAU_TABLE.replace("54511", cell))
    assert run.values[0, :, 2] == EXPECTED_VALUES


def test_available_at_comes_from_its_column_before_the_delay(tmp_path):
    text = "station,run_at,available_at,valid_at,air_temp_c\nB,2026-01-15T06:00Z,{},2026-01-15T09:00Z,1\n"
    assert read_text(tmp_path, text.format("2026-01-15T11:00Z"), delay_s=HOUR)[0][0].available_at == RUN_AT + 5 * HOUR
    assert read_text(tmp_path, text.format(""), delay_s=HOUR)[0][0].available_at == RUN_AT + HOUR


def test_a_simulated_run_is_labelled_by_option_name_or_column(tmp_path):
    labelled_table = BUREAU_TABLE.replace("站号", "simulated,站号").replace("54511", "True,54511")
    assert not read_text(tmp_path, BUREAU_TABLE)[0][0].id.simulated
    assert read_text(tmp_path, BUREAU_TABLE, simulated=True)[0][0].id.simulated
    assert read_text(tmp_path, BUREAU_TABLE, "simulated_weather.csv", source="other")[0][0].id.simulated
    assert read_text(tmp_path, labelled_table)[0][0].id.simulated


def test_unknown_headers_can_be_named(tmp_path):
    text = "Ort,Start,Ziel,Luft (°F)\nB,2026-01-15 14:00,2026-01-15 15:00,23\n"
    columns = {"station": "Ort", "run_at": "Start", "valid_at": "Ziel", "air_temp_c": "Luft (°F)"}
    assert read_text(tmp_path, text, columns=columns)[0][0].values[0, 0, 0] == pytest.approx(-5)


def test_bad_rows_are_reported_and_the_others_are_kept(tmp_path):
    bad_rows = [
        "X,2026-01-15 14:00,2026-01-15 17:00,1",
        "B,2026-01-15 14:00,soon,1",
        "B,2026-01-15 14:00,2026-01-15 17:00,9999",
    ]
    [run], report = read_text(tmp_path, BUREAU_TABLE + "\n".join(bad_rows) + "\n")
    assert run.values[0, :, 2] == EXPECTED_VALUES
    for expected in ("(first at line 4: 'X')", "(first at line 5: 'soon')", "1 values of air_temp_c are ignored"):
        assert expected in " ".join(report.warnings)


def test_cloud_cover_that_may_be_tenths_is_not_guessed(tmp_path):
    [run], report = read_text(tmp_path, BUREAU_TABLE.replace("(成)", "").replace(",5,3,", ",0,3,"))
    assert np.isnan(run.values[0, Variable.CLOUD_FRACTION]).all()
    assert "needs a unit" in report.warnings[0]


@pytest.mark.parametrize(
    ("text", "mapping", "expected"),
    [
        (BUREAU_TABLE, ImportMapping(), "pass --timezone"),
        (BUREAU_TABLE.replace("起报时间", "备注"), BEIJING, "no column holds the run time"),
        (BUREAU_TABLE.replace("气温(℃)", "路面温度"), BEIJING, "no air temperature"),
        (BUREAU_TABLE.replace("54511", "1"), BEIJING, "station is not registered"),
    ],
    ids=range(4),
)
def test_an_unusable_table_gets_its_reason(tmp_path, text, mapping, expected):
    with pytest.raises(InputError, match=expected):
        read_text(tmp_path, text, mapping=mapping)
