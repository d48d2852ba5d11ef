"""The archive returns the bytes that the forecast table held at any time."""

from contextlib import closing

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from roadice.cluster.store.factory import open_store
from roadice.cluster.store.interface import ConflictError, Transaction
from roadice.cluster.tables.clock import CLOCK_KEY, SIMULATED_TIME
from roadice.cluster.tables.forecasts import FORECASTS
from roadice.cluster.tables.record.recording_store import RecordingStore
from roadice.cluster.tables.record.served_forecasts import (
    BLOCK_SIZE,
    HOURS_KIND,
    find_served_forecast,
    list_archived_hours,
)
from roadice.models.domain.arrays import DAY, HOUR
from tests.support.gateway import NOW, create_step_forecast

arrays = st.sampled_from([0, 7, 16]).flatmap(lambda size: st.binary(min_size=size, max_size=size))
headers = st.fixed_dictionaries({"rule": st.sampled_from(["", '"hourly":"x'])}, optional={"hourly": arrays})
encoded_forecasts = st.none() | st.builds(
    lambda header, body: msgspec.json.encode(header) + b"\n" + body, headers, arrays
)
commits = st.tuples(
    st.sampled_from([0, 1, 60, 1700, 3 * DAY]),
    st.integers(0, 1),
    st.dictionaries(st.sampled_from(["a", "b/桥", "c"]), encoded_forecasts, min_size=1),
)


def commit_forecasts(store, now, forecasts, **transaction_fields):
    transaction = Transaction(**transaction_fields)
    SIMULATED_TIME.put(transaction, CLOCK_KEY, now)
    transaction.writes |= {(FORECASTS.kind, station_id): data for station_id, data in forecasts.items()}
    store.commit(transaction)


def encode_random_forecasts(station_count, seed):
    rng = np.random.default_rng(seed)
    return {f"s{index}": b'{"index":%d}\n' % index + rng.bytes(400) for index in range(station_count)}


@given(st.lists(commits, min_size=1, max_size=12))
def test_archive_mirrors_the_table_with_two_writers(tmp_path_factory, steps):
    with closing(open_store(f"sqlite://{tmp_path_factory.mktemp('store')}/roadice.db")) as store:
        writers = [RecordingStore(store, is_simulation=True) for _ in range(2)]
        now, table, tables_by_time = NOW, {}, {}
        for elapsed_s, writer_index, forecasts in steps:
            if elapsed_s:
                tables_by_time[now + elapsed_s - 1] = table
            now += elapsed_s
            commit_forecasts(writers[writer_index], now, forecasts)
            table = tables_by_time[now] = table | {key: (now, data) for key, data in forecasts.items()}
        for timestamp, expected in tables_by_time.items():
            for station_id in table:
                assert find_served_forecast(store, station_id, timestamp) == expected.get(station_id)


@pytest.fixture
def backend_store(backend_url):
    with closing(open_store(backend_url)) as store:
        yield store


def test_round_of_several_blocks_is_deleted_with_its_hour(backend_store):
    store = backend_store
    writer, station_count = RecordingStore(store, is_simulation=True), 2 * BLOCK_SIZE + 1
    rounds = {NOW + offset_s: encode_random_forecasts(station_count, offset_s) for offset_s in (0, 60, HOUR, HOUR + 60)}
    for now, forecasts in rounds.items():
        commit_forecasts(writer, now, forecasts)
    assert list_archived_hours(store) == [NOW // HOUR, NOW // HOUR + 1]

    kinds = [kind for kind in store.list_kinds() if kind.endswith(f"/{NOW // HOUR}")]
    keys = [(record.kind, record.key) for record in store.get_changes(kinds).records]
    store.commit(Transaction(writes=dict.fromkeys([*keys, (HOURS_KIND, str(NOW // HOUR))])))
    assert find_served_forecast(store, "s0", NOW + 60) is None
    for station_id, data in rounds[NOW + HOUR + 60].items():
        assert find_served_forecast(store, station_id, NOW + DAY).data == data


def test_failed_commit_is_no_base_for_the_next(store):
    writer = RecordingStore(store, is_simulation=True)
    commit_forecasts(writer, NOW, encode_random_forecasts(1, 0))
    with pytest.raises(ConflictError):
        commit_forecasts(writer, NOW + 1, encode_random_forecasts(1, 1), expected_revisions={("other", "key"): 7})
    commit_forecasts(writer, NOW + 2, encode_random_forecasts(1, 2))
    assert find_served_forecast(store, "s0", NOW + 1).data == encode_random_forecasts(1, 0)["s0"]
    assert find_served_forecast(store, "s0", NOW + 2).data == encode_random_forecasts(1, 2)["s0"]


def test_forecast_counts_from_its_commit_and_not_from_its_issue_time(store):
    writer = RecordingStore(store, is_simulation=True)
    first, second = (create_step_forecast("a", lead_min).to_bytes() for lead_min in (600, 60))
    commit_forecasts(writer, NOW, {"a": first})
    commit_forecasts(writer, NOW + 9, {"a": second})
    assert [find_served_forecast(store, "a", NOW + offset_s).data for offset_s in (8, 9)] == [first, second]
