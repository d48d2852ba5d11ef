import gzip
import io

import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

from roadice.models.domain.readings import SurfaceState
from tests.feeds.assertions import get_row_values, parse_utc


@pytest.mark.parametrize(("zone", "expected"), [(None, "10:00"), ("Europe/Oslo", "09:00")])
def test_parquet_index_and_typed_columns_are_parsed(read_batch, zone, expected):
    columns = {"station_id": [206.0], "surface_temp_c": [-1.5], "air_temp_c": [float("nan")], "tags": [[1, 2]]}
    frame = pd.DataFrame(columns, pd.DatetimeIndex(["2024-01-14 10:00"], tz=zone))
    readings = read_batch(frame.assign(surface_state=pd.Categorical(["ice"])).to_parquet()).readings["206"]
    assert readings.times == [parse_utc(f"2024-01-14 {expected}")]
    assert get_row_values(readings) == {"surface_temp_c": -1.5, "surface_state": SurfaceState.ICE}


@pytest.mark.parametrize("transform", [bytes, gzip.compress])
def test_int96_timestamps_are_utc(read_batch, transform):
    file = io.BytesIO()
    times = pa.array([parse_utc("2024-01-14 10:00")], pa.timestamp("s"))
    table = pa.table({"station": ["A"], "time": times, "road temp C": [-1.5]})
    pyarrow.parquet.write_table(table, file, use_deprecated_int96_timestamps=True)
    readings = read_batch(transform(file.getvalue()), timezone="Asia/Shanghai").readings["A"]
    assert readings.times.tolist() == [parse_utc("2024-01-14 10:00")]
