"""Corrupt SQLite pages, an empty file, and the lock that keeps checkpoints apart from writes."""

import os
import sqlite3
from contextlib import closing

import pytest

from roadice.cluster.store import write_lock
from roadice.cluster.store.damage import DAMAGE_MARKER_KIND, LOST_VALUE, parse_marker_key
from roadice.cluster.store.factory import open_store
from roadice.cluster.store.interface import Transaction
from roadice.cluster.store.sqlite import get_corruption_marker, repair_database
from roadice.errors import PreconditionError, UnavailableError

PAGE_BYTES = 4096
VALUES = {("a", f"{index:04}"): bytes([index % 250 + 1]) * 150 for index in range(400)}


@pytest.fixture
def path(tmp_path, store_url):
    with closing(open_store(store_url)) as store:
        store.commit(Transaction(writes=dict(VALUES)))
    return tmp_path / "roadice.db"


def zero_page(path, page_index):
    with path.open("r+b") as file:
        file.seek(page_index * PAGE_BYTES)
        file.write(bytes(PAGE_BYTES))


def find_page(path, key):
    return path.read_bytes().index(VALUES["a", key]) // PAGE_BYTES


def test_any_zeroed_page_loses_only_its_own_records(path, store_url):
    original, refused_pages = path.read_bytes(), []
    for page_index in range(len(original) // PAGE_BYTES):
        path.write_bytes(original)
        zero_page(path, page_index)
        try:
            store = open_store(store_url)
        except UnavailableError as error:
            refused_pages.append(str(error))
            continue
        with closing(store):
            store.commit(Transaction(writes={("b", "new"): b"1"}))
            values = {record[:2]: record.value for record in store.get(list(VALUES))}
            assert {record[:2]: record.value for record in store.get_changes(["a"]).records} == values
            lost_keys = {key for key, value in values.items() if value != VALUES[key]}
            markers = store.get_changes([DAMAGE_MARKER_KIND]).records
        page = original[page_index * PAGE_BYTES :][:PAGE_BYTES]
        assert all(VALUES[key] in page and values[key] == LOST_VALUE for key in lost_keys)
        assert {parse_marker_key(marker.key) for marker in markers} == lost_keys
    # The file's header, the table's root, and the page with the format record.
    assert ["restore a backup" in message for message in refused_pages] == [True] * 3


def test_actor_leaves_the_repair_to_a_gateway_and_then_continues(path, store_url):
    zero_page(path, find_page(path, "0200"))
    with closing(open_store(store_url, can_repair=False)) as store:
        revision = store.get_changes([]).revision
        with pytest.raises(UnavailableError, match="malformed"):
            store.get(list(VALUES))
        assert get_corruption_marker(path).exists()
        assert repair_database(path)
        assert not get_corruption_marker(path).exists()
        assert {record.value for record in store.get_changes(["a"], revision).records} == {LOST_VALUE}
        store.commit(Transaction(writes={("a", "0200"): b"resent"}))
        assert store.get([("a", "0200")])[0].value == b"resent"
    assert not repair_database(path)
    [copy_path] = path.parent.glob("roadice.db.damaged-*")
    assert copy_path.stat().st_size


def test_empty_file_is_refused_and_its_wal_is_kept(path, store_url):
    os.truncate(path, 0)
    path.with_name("roadice.db-wal").write_bytes(b"commits")
    with pytest.raises(PreconditionError, match="length 0"):
        open_store(store_url)
    assert path.with_name("roadice.db-wal").read_bytes() == b"commits"


def test_no_writer_starts_until_a_commit_and_its_checkpoint_have_returned(store_url, monkeypatch):
    monkeypatch.setattr(write_lock, "LOCK_TIMEOUT_S", 0)
    refusals = []

    class ObservedConnection(sqlite3.Connection):
        def __exit__(self, *arguments):
            result = super().__exit__(*arguments)
            if self.total_changes:  # SQLite's own write lock is free again
                with pytest.raises(UnavailableError, match="locked by another writer") as refusal:
                    other_store.commit(Transaction())
                refusals.append(refusal)
            return result

    with closing(open_store(store_url)) as other_store:
        connect = sqlite3.connect
        monkeypatch.setattr(sqlite3, "connect", lambda *args, **kw: connect(*args, factory=ObservedConnection, **kw))
        with closing(open_store(store_url)) as store:
            store.commit(Transaction(writes={("a", "1"): b"1"}))
        assert len(refusals) == 1
        assert other_store.commit(Transaction())
