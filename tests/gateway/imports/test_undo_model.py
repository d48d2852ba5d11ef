"""Random imports, live batches, renames and undos, against a reference that replays the imports that remain."""

from contextlib import closing, suppress

import numpy as np
import pytest
import redis
from hypothesis import given, settings
from hypothesis import strategies as st

from roadice.cluster.store.factory import open_store
from roadice.cluster.tables.imports.records import PENDING_UNDO_IDS
from roadice.cluster.tables.reading_store import tails
from roadice.cluster.tables.readings import READING_RANGES
from roadice.cluster.tables.stations import STATIONS
from roadice.errors import UnavailableError
from roadice.gateway.imports.station_changes import rename_station
from roadice.gateway.imports.undo import undo_import
from roadice.gateway.services.ingestion import IngestOptions, build_ingest_batch, ingest_batch
from roadice.gateway.services.station_registry import ConflictPolicy, register_stations
from roadice.models.domain.arrays import DAY
from roadice.models.domain.readings import Quantity, Readings, SurfaceState
from roadice.models.domain.station import Station
from tests.gateway.imports.builders import load_all_readings
from tests.support.gateway import NOW

STATION_IDS = ("a", "b", "h2")
TIMES = [NOW - 40 * DAY, NOW - DAY, NOW - 60, NOW]
QUANTITIES = (Quantity.SURFACE_TEMP_C, Quantity.SURFACE_STATE)

rows = st.tuples(
    st.sampled_from(STATION_IDS),
    st.sampled_from(TIMES),
    st.sampled_from([None, -1.0, 2.5]),
    st.sampled_from([None, SurfaceState.WET, SurfaceState.SNOW, SurfaceState.ICE]),
    st.booleans(),  # whether its values are suspect
).filter(lambda row: row[2:4] != (None, None))
writes = st.tuples(st.just("write"), st.lists(rows, min_size=1, max_size=4), st.booleans(), st.booleans())
undos = st.tuples(st.just("undo"), st.integers(0, 20), st.integers(0, 8))
renames = st.tuples(st.just("rename"), st.sampled_from(STATION_IDS))
operation_lists = st.lists(st.one_of(writes, writes, undos, renames), min_size=4, max_size=14)


def replay_imports(imports):
    """Return (value, is suspect) by station, time and quantity."""
    cells = {}
    for import_rows, keeps_frozen_states in imports.values():
        for station_id, timestamp, *values, is_suspect in import_rows:
            for quantity, value in zip(QUANTITIES, values, strict=True):
                old_value, was_suspect = cells.get((station_id, timestamp, quantity), (0, True))
                is_frozen = quantity is Quantity.SURFACE_STATE and old_value >= SurfaceState.SLUSH and not was_suspect
                if value is not None and not (keeps_frozen_states and is_frozen and (is_suspect or value < old_value)):
                    cells[station_id, timestamp, quantity] = value, is_suspect
    return cells


def read_cells(store):
    cells = {}
    for station_id, readings in load_all_readings(store).items():
        time_range = READING_RANGES.get(store, station_id)
        assert (time_range.first_timestamp, time_range.last_timestamp) == (readings.times[0], readings.times[-1])
        assert not np.isnan(readings.values).all(axis=1).any()
        for row, column in np.argwhere(~np.isnan(readings.values)).tolist():
            key = station_id.rstrip("+"), readings.times[row], column
            cells[key] = readings.values[row, column], bool(readings.suspect[row] >> column & 1)
    return cells


def build_readings(import_rows):
    readings = {}
    for station_id in dict.fromkeys(row[0] for row in import_rows):
        _, times, *columns, is_suspect = zip(*(row for row in import_rows if row[0] == station_id), strict=True)
        series = Readings.from_columns(times, dict(zip(QUANTITIES, np.array(columns, dtype=float), strict=True)))
        for quantity in QUANTITIES:
            series.suspect[np.array(is_suspect) & ~np.isnan(series.values[:, quantity])] |= 1 << quantity
        readings[station_id] = series
    return readings


class InterruptedStore:
    """Fails once `commit_count` commits have succeeded."""

    def __init__(self, store, commit_count):
        self._store, self._commit_count = store, commit_count

    def __getattr__(self, name):
        return getattr(self._store, name)

    def commit(self, transaction):
        self._commit_count -= 1
        if self._commit_count < 0:
            raise UnavailableError("interrupted")
        return self._store.commit(transaction)


def check_operations(store, operations):
    register_stations(store, [Station(key, 54, 23) for key in STATION_IDS], ConflictPolicy.FAIL)
    imports, current_ids = {}, {key: key for key in STATION_IDS}
    for name, *arguments in operations:
        if name == "write":  # always under the first id, as a logger that was not reconfigured would
            import_rows, keeps_frozen_states, compact = arguments
            options = IngestOptions(keep_frozen_states=keeps_frozen_states, compact=compact)
            import_id = ingest_batch(store, build_ingest_batch(build_readings(import_rows), options), NOW).import_id
            imports[import_id] = import_rows, keeps_frozen_states
        elif name == "rename":
            [key] = arguments
            current_ids[key] = rename_station(store, current_ids[key], current_ids[key] + "+", NOW, None).id
        elif imports:
            import_id = list(imports)[arguments[0] % len(imports)]
            with suppress(UnavailableError):
                undo_import(InterruptedStore(store, arguments[1]), import_id, NOW, None)
            undo_import(store, import_id, NOW, None)
            del imports[import_id]
        assert read_cells(store) == replay_imports(imports)
    assert (STATIONS.get_all(store).keys(), PENDING_UNDO_IDS.get_all(store)) == (set(current_ids.values()), {})


@pytest.fixture(scope="module", autouse=True)
def _compact_tails_often():
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(tails, "MAX_TAIL_ROW_COUNT", 4)
        yield


@given(operation_lists)
def test_sqlite_equals_the_reference(tmp_path_factory, operations):
    with closing(open_store(f"sqlite://{tmp_path_factory.mktemp('undo')}/db")) as store:
        check_operations(store, operations)


@pytest.mark.slow
@settings(max_examples=15)
@given(operation_lists)
def test_redis_equals_the_reference(redis_url, operations):
    with redis.Redis.from_url(redis_url) as connection:
        connection.flushall()
    with closing(open_store(redis_url)) as store:
        check_operations(store, operations)
