import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from roadice.cluster.store.factory import open_store
from roadice.cluster.store.interface import run_transaction
from roadice.cluster.tables.reading_codec import from_chunk, from_rows, to_chunk, to_rows
from roadice.cluster.tables.readings import READING_RANGES, add_readings, load_changed_readings, load_readings
from roadice.models.domain.arrays import DAY, HOUR
from roadice.models.domain.readings import Quantity, Readings, merge_readings

START = 19_000 * DAY


@st.composite
def generate_readings(draw):
    """Generate unsorted readings over three days, with duplicates, gaps, suspect flags and extreme values."""
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    row_count = draw(st.sampled_from([1, 2, 5, 40]))
    readings = Readings.from_columns(START + HOUR * rng.integers(0, 72, row_count))
    for quantity in draw(st.sets(st.sampled_from(Quantity), max_size=4)) | {Quantity.SURFACE_TEMP_C}:
        readings.values[:, quantity] = rng.choice([np.nan, -0.1, rng.normal(), 3e38], row_count)
        readings.suspect[(rng.random(row_count) < 0.2) & ~np.isnan(readings.values[:, quantity])] |= 1 << quantity
    return readings


def store_readings(store, batch):
    run_transaction(store, lambda transaction: add_readings(store, transaction, batch))


@given(generate_readings())
def test_codecs_round_trip_exactly(readings):
    assert from_rows(to_rows(readings)) == readings
    assert from_chunk(to_chunk(merge_readings([readings]))) == merge_readings([readings])


@given(st.lists(generate_readings(), min_size=1, max_size=8))
@pytest.mark.slow
def test_stored_and_incrementally_loaded_readings_equal_the_merged_batches(tmp_path_factory, batches):
    store = open_store(f"sqlite://{tmp_path_factory.mktemp('history')}/db")
    since, accumulated = load_changed_readings(store, ["a", "b"], START, None)
    for readings in batches:
        store_readings(store, {"a": readings, "b": readings[:1]})
        since, changed = load_changed_readings(store, ["a", "b"], START, since)
        accumulated = {key: merge_readings([accumulated[key], changed[key]]) for key in changed}
    expected = merge_readings(batches)
    assert accumulated["a"] == expected == load_readings(store, "a", 0, 2**40)
    assert accumulated["b"] == merge_readings([readings[:1] for readings in batches])
    window = START + 20 * HOUR, START + 50 * HOUR
    assert load_readings(store, "a", *window) == expected.select_time_range(*window)
    time_range = READING_RANGES.get(store, "a")
    assert (time_range.first_timestamp, time_range.last_timestamp) == (expected.times[0], expected.times[-1])
    store.close()


def test_empty_batch_stores_nothing(store):
    store_readings(store, {"a": Readings.from_columns()})
    assert len(load_readings(store, "a", 0, 2**40)) == 0
    assert READING_RANGES.get_all(store) == {}
