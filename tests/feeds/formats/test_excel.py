from datetime import date, datetime, time, timedelta

from tests.feeds.assertions import parse_utc
from tests.feeds.builders import (
    build_workbook,
)


def test_workbook_with_title_rows_several_sheets_and_typed_cells(read_batch):
    almost_ten = datetime.fromisoformat("2024-01-14 09:59:59.998")
    batch = read_batch(
        build_workbook(
            about=[["Made by the depot"]],
            one=[["January"], [], [None, "Station", "Time", "Road temp °C"], [None, 206, almost_ten, -1.5]],
            two=[
                ["站号", "日期", "时间", "路面温度"],
                ["206", date(2024, 1, 15), time(10, 15), "-2,5"],
                [206.0, date(2024, 1, 15), timedelta(hours=24), -3],
            ],
        )
    )
    times = [parse_utc("2024-01-14 10:00"), parse_utc("2024-01-15 10:15"), parse_utc("2024-01-16 00:00")]
    assert batch.readings["206"].times.tolist() == times
    assert batch.readings["206"].values[:, 0].tolist() == [-1.5, -2.5, -3]
    assert list(batch.report.notes) == ["sheet 'about' has no known headers"]
