import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from roadice.gateway.rpc.converters import merged_readings
from roadice.gateway.rpc.converters.readings import ENUM_COLUMNS, QUANTITY_FIELDS, reading_batch_from_proto
from roadice.models.domain.readings import Quantity
from roadice.protos.readings_pb2 import IngestRequest, Reading

MARKER = merged_readings.DEFAULT_MARKER
VALUES = {
    name: st.integers(-1, 12) | st.just(MARKER) if column in ENUM_COLUMNS else st.floats(width=32)
    for column, name in enumerate(QUANTITY_FIELDS)
}
FIELDS = st.fixed_dictionaries(
    {},
    optional={
        "station_id": st.sampled_from(["", "A", "站"]),
        "time": st.fixed_dictionaries({"seconds": st.sampled_from([0, -5, 2**40, MARKER]), "nanos": st.just(7)}),
        "suspect": st.lists(st.integers(1, len(Quantity)), max_size=2),
        **VALUES,
    },
)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(FIELDS, min_size=1, max_size=5))
def test_each_field_reaches_its_row_and_column(rows):
    batch = reading_batch_from_proto(IngestRequest(readings=rows))
    expected = np.array([[row.get(name, np.nan) for name in QUANTITY_FIELDS] for row in rows], dtype=np.float32)
    expected[:, ENUM_COLUMNS] = np.where(expected[:, ENUM_COLUMNS] == 0, np.nan, expected[:, ENUM_COLUMNS] - 1)
    np.testing.assert_array_equal(batch.readings.values, expected)
    assert batch.readings.times.tolist() == [row.get("time", {}).get("seconds", 0) for row in rows]
    assert [batch.station_ids[index] for index in batch.station_indices] == [row.get("station_id", "") for row in rows]
    assert batch.readings.suspect.tolist() == [
        sum(1 << quantity - 1 for quantity in set(row.get("suspect", ()))) for row in rows
    ]


def test_marker_as_a_float_and_a_packed_field_do_not_shift_later_rows():
    number = Reading.SURFACE_TEMP_C_FIELD_NUMBER
    with_marker = Reading.FromString(bytes([number << 3 | 5]) + MARKER.to_bytes(4, "little"))
    with_packed_field = Reading.FromString(bytes([number << 3 | 2, 8]) + bytes(8))
    request = IngestRequest(readings=[with_marker, with_packed_field, Reading(surface_temp_c=1.5)])
    values = reading_batch_from_proto(request).readings.values
    np.testing.assert_array_equal(values[:, Quantity.SURFACE_TEMP_C], [np.nan, np.nan, 1.5])
