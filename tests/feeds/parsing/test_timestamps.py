from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from roadice.feeds.errors import InputError
from roadice.feeds.parsing.timestamps import to_utc
from tests.feeds.assertions import parse_utc


def build_timed_csv(*times):
    return "station;time;road temp °C\n" + "".join(f"A;{time};{index}\n" for index, time in enumerate(times))


@pytest.mark.parametrize(
    "text",
    [
        *("2024-01-14 00:00", "2024-01-14T00:00:00.000", "2024/1/14 0:00", "2024.01.14 00:00", "2024-01-13 24:00"),
        *("14.01.2024 00:00", "14.1.2024 0.00", "14/01/2024 00:00:00", "1/14/2024 12:00 AM", "1/14/24 12:00:00 a.m."),
        *("14 Jan 2024 00:00", "14-JAN-24 00:00", "Sunday, January 14th, 2024 at 12 AM", "2024年1月14日 0时00分"),
        *("2024/1/14 上午12:00", "202401140000", "20240114000000", "2024011400", "20240114T000000", "45305"),
        *("2024-01-13T16:00Z", "2024-01-13 11:00 -05:00", "2024-01-13 17:00 CET", "Sat, 13 Jan 2024 16:00:00 GMT"),
        *("1705161600", "1705161600000", "２０２４－０１－１４ ００：００"),
    ],
)
def test_timestamp_formats_give_same_time(read_batch, text):
    batch = read_batch(build_timed_csv(text, "2024-01-15 09:30"), timezone="Asia/Shanghai")
    assert batch.readings["A"].times.tolist() == [parse_utc("2024-01-13 16:00"), parse_utc("2024-01-15 01:30")]


@pytest.mark.parametrize(
    ("headers", "cells"),
    [
        ("Date,Time", "14/01/2024,1:05 PM"),
        ("日期,时间", "2024-01-14 00:00:00,13:05"),
        ("年,月,日,时,分", "2024,1,14,13,5"),
        ("Date,Timestamp", "2024-01-14,2024-01-14 13:05"),
        ("Date,Time", "20240114,1305"),
        ("Time (EST),Time (UTC)", "2024-01-14 08:05,2024-01-14 13:05"),
        ("Time (UTC+8)", "2024-01-14 21:05"),
        ("观测时间(北京时)", "2024-01-14 21:05"),
    ],
)
def test_split_time_columns_and_header_zones_are_parsed(read_batch, headers, cells):
    assert read_batch(f"station,{headers},road temp\nA,{cells},1\n").readings["A"].times == [
        parse_utc("2024-01-14 13:05")
    ]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.integers(1_000_000_000, 1_700_000_000),
    st.sampled_from([("%d/%m/%Y %H:%M:%S", "dmy"), ("%m-%d-%y %I:%M:%S %p", "mdy"), ("%y%%%m%%%d %X", "ymd")]),
)
@pytest.mark.slow
def test_formatted_timestamp_round_trips(read_batch, timestamp, format_and_order):
    text = datetime.fromtimestamp(timestamp, UTC).strftime(format_and_order[0]).replace("%", "/")
    assert read_batch(build_timed_csv(text), date_order=format_and_order[1]).readings["A"].times == [timestamp]


def test_ambiguous_date_order_raises(read_batch):
    with pytest.raises(InputError, match=r"'01/02/2024 10:00'.*dmy or mdy.*date_order"):
        read_batch(build_timed_csv("01/02/2024 10:00"))


def test_mixed_date_orders_raise(read_batch):
    with pytest.raises(InputError, match="some dates have the day first and some the month"):
        read_batch(build_timed_csv("13/02/2024 10:00", "02/14/2024 10:00", "02/15/2024 10:00"))


def test_date_order_is_inferred_from_other_rows_or_files(read_batch):
    assert read_batch(build_timed_csv("01/02/2024 10:00", "13/02/2024 10:00")).readings["A"].times[0] == parse_utc(
        "2024-02-01 10:00"
    )
    batch = read_batch(build_timed_csv("01/02/2024 10:00"), build_timed_csv("01/13/2024 10:00"))
    assert batch.readings["A"].times[0] == parse_utc("2024-01-02 10:00")
    assert batch.report.inferred_settings == {"date_order": "mdy"}


def test_time_zone_is_required_only_without_offset(read_batch):
    assert read_batch(build_timed_csv("2024-01-14T10:00+02:00"), timezone=None).readings["A"].times == [
        parse_utc("2024-01-14 08:00")
    ]
    with pytest.raises(InputError, match=r"no time zone.*--timezone"):
        read_batch(build_timed_csv("2024-01-14 10:00"), timezone=None)


def test_numeric_times_without_leading_zeros_are_parsed(read_batch):
    batch = read_batch(
        "station,date,time,road temp\n" + "".join(f"A,2024-01-14,{time},1\n" for time in ("15", "130", ""))
    )
    assert batch.readings["A"].times.tolist() == [parse_utc("2024-01-14 00:15"), parse_utc("2024-01-14 01:30")]
    assert batch.report.rejected_row_count == 1


def test_dates_without_time_of_day_raise(read_batch):
    with pytest.raises(InputError, match="no time of day"):
        read_batch("station,date,clock,road temp\nA,2024-01-14,10:00,1\n")


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("skip", ["02:00"]),
        ("first", ["00:00", "00:30", "02:00"]),
        ("second", ["01:00", "01:30", "02:00"]),
        ("order", ["00:00", "00:30", "01:00", "01:30", "02:00"]),
    ],
)
def test_repeated_hour_setting_selects_pass(read_batch, rule, expected):
    times = [f"2021-10-31 {time}" for time in ("03:00", "03:30", "03:00", "03:30", "04:00")]
    batch = read_batch(build_timed_csv(*times), timezone="Europe/Vilnius", toml=f'repeated_hour = "{rule}"')
    assert batch.readings["A"].times.tolist() == [parse_utc(f"2021-10-31 {time}") for time in expected]
    assert any("4 rows" in line and "repeated_hour" in line for line in batch.report.list_problems()) == (
        rule == "skip"
    )


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("2022-03-27 03:30", "skipped in spring"),
        ("2022-04-27 10:00", "future"),
        ("1970-01-01 00:10", "no readable time"),
        ("2022-02-30 10:00", "no readable time"),
        ("2022-03-01 24:30", "no readable time"),
        ("9999-12-31 23:59", "no readable time"),
    ],
)
def test_impossible_times_are_rejected(read_batch, text, reason):
    batch = read_batch(
        build_timed_csv("2022-03-28 10:00", text), timezone="Europe/Vilnius", now=parse_utc("2022-04-01")
    )
    assert batch.readings["A"].times.tolist() == [parse_utc("2022-03-28 07:00")]
    assert [reason in actual_reason for actual_reason in batch.report.rejections] == [True]


@pytest.mark.parametrize("zone_name", ["Europe/Vilnius", "America/Santiago", "Australia/Lord_Howe", "America/Havana"])
def test_conversion_to_utc_agrees_with_pandas(zone_name):
    index = pd.date_range("2022-01-01", "2023-01-01", freq="1790s", unit="s")
    passes = [
        index.tz_localize(zone_name, ambiguous=np.full(len(index), is_dst), nonexistent="NaT")
        for is_dst in (True, False)
    ]
    expected = [(times - pd.Timestamp(0, tz="UTC")).total_seconds() for times in passes]
    np.testing.assert_array_equal(to_utc(index.asi8.astype(float), ZoneInfo(zone_name)), expected)
