"""The contract tests that every `Store` must pass."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from roadice.cluster.store.factory import open_store
from roadice.cluster.store.interface import ConflictError, Record, Transaction, run_transaction
from roadice.cluster.store.migrations import FORMAT_KEY
from roadice.cluster.store.table import create_json_table
from roadice.errors import InvalidError, PreconditionError, UnavailableError


@pytest.fixture
def store_url(backend_url):
    return backend_url


def test_get_returns_a_record_for_each_key_in_order(store):
    revision = store.commit(Transaction(writes={("a", "1"): b"\0one", ("b", "1"): b""}))
    assert store.get([("b", "1"), ("a", "2"), ("a", "1"), ("b", "1")]) == [
        Record("b", "1", revision, b""),
        Record("a", "2", 0, None),
        Record("a", "1", revision, b"\0one"),
        Record("b", "1", revision, b""),
    ]
    assert store.get([]) == []


@pytest.mark.parametrize("name", ["007", "1e3", "a:b/c", "*", "{x}", "'\"\\; --", "京哈 G1", "🧊", "null", ""])
def test_any_text_is_a_valid_kind_or_key(store, name):
    store.commit(Transaction(writes={(name, name): b"value", ("7", "7"): b"other"}))
    assert [(record.kind, record.key, record.value) for record in store.get_changes([name]).records] == [
        (name, name, b"value")
    ]
    assert store.get([(name, name)]) == store.get_changes([name]).records
    assert store.list_kinds() == {name, "7", "format"}


def test_changes_contain_each_latest_state_including_deletions(store):
    store.commit(Transaction(writes={("a", "kept"): b"1", ("a", "deleted"): b"1", ("b", "twice"): b"1"}))
    since = store.get_changes([]).revision
    store.commit(Transaction(writes={("b", "twice"): b"2", ("other", "x"): b"2"}))
    deleted = store.commit(Transaction(writes={("a", "deleted"): None}))
    last = store.commit(Transaction(writes={("b", "twice"): b"3"}))
    assert store.get_changes(["b", "a"], since) == (last, [("a", "deleted", deleted, None), ("b", "twice", last, b"3")])
    assert store.get_changes(["a", "b"], last) == (last, [])


def test_changes_of_one_commit_are_ordered_by_kind_and_key(store):
    record_keys = [("b", "1"), ("a", "桥"), ("a", "9"), ("c", ""), ("a", "10")]
    store.commit(Transaction(dict.fromkeys(record_keys, b"")))
    store.commit(Transaction({("a", "0"): b""}))
    assert [record[:2] for record in store.get_changes(["c", "b", "a"]).records] == [*sorted(record_keys), ("a", "0")]


def test_conflicting_commit_writes_nothing(store):
    first = store.commit(Transaction(writes={("a", "1"): b"1"}))
    transaction = Transaction({("a", "2"): b"2"}, {("a", "1"): 0})
    with pytest.raises(ConflictError):
        store.commit(transaction)
    assert store.get_changes(["a"]) == (first, [("a", "1", first, b"1")])
    transaction.expected_revisions = {("a", "1"): first, ("a", "2"): 0}
    assert store.commit(transaction) > first


def test_imported_records_keep_their_revisions(store):
    records = [Record("a", "deleted", 70, None), Record("a", "kept", 9_000_000_000, b"")]
    store.import_records(records[::-1])
    assert store.get_changes(["a"]) == (9_000_000_000, records)
    assert (
        store.commit(Transaction(writes={("a", "kept"): b"1"}, expected_revisions={("a", "kept"): 9_000_000_000}))
        == 9_000_000_001
    )
    assert store.get_changes(["a"], 9_000_000_000).records == [("a", "kept", 9_000_000_001, b"1")]


def test_rewrite_is_atomic_and_keeps_the_revision(store):
    first = store.commit(Transaction(writes={("a", "1"): b"old"}))
    transaction = Transaction(
        writes={("a", "2"): b"added"}, expected_revisions={("a", "1"): 0}, rewrites={("a", "1"): b"new"}
    )
    with pytest.raises(ConflictError):
        store.commit(transaction)
    assert store.get_changes(["a"]).records == [("a", "1", first, b"old")]
    transaction.expected_revisions = {("a", "1"): first}
    second = store.commit(transaction)
    assert store.get_changes(["a"]).records == [("a", "1", first, b"new"), ("a", "2", second, b"added")]


@pytest.mark.slow
def test_large_transactions_and_values_are_supported(store):
    writes = {("many", str(number)): b"%d" % number for number in range(40_000)}
    store.commit(
        Transaction(writes=writes | {("big", "one"): bytes(20 << 20)}, expected_revisions=dict.fromkeys(writes, 0))
    )
    assert [record.value for record in store.get(list(writes))] == list(writes.values())
    assert len(store.get([("big", "one")])[0].value) == 20 << 20


@pytest.mark.slow
def test_concurrent_transactions_lose_no_update(store, store_url):
    counter = create_json_table("counter", int)
    second = open_store(store_url)

    def increment_counter(connection):
        for _ in range(15):
            run_transaction(
                connection,
                lambda transaction: counter.put(
                    transaction, "n", (counter.get(connection, "n", transaction=transaction) or 0) + 1
                ),
            )

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(increment_counter, [store, store, second, second]))
    second.close()
    assert counter.get_all(store) == {"n": 60}


@pytest.mark.slow
def test_commit_survives_a_killed_writer(store, store_url):
    script = (
        "import os, sys; from roadice.cluster.store.interface import Transaction;"
        "from roadice.cluster.store.factory import open_store;"
        "open_store(sys.argv[1]).commit(Transaction(writes={('a', '1'): b'kept'})); os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", script, store_url]).returncode == -9
    assert store.get([("a", "1")])[0].value == b"kept"


def test_later_format_is_refused(store, store_url):
    store.commit(Transaction(writes={FORMAT_KEY: b"99"}))
    with pytest.raises(PreconditionError, match="format version 99"):
        open_store(store_url)


def test_invalid_url_and_invalid_file_are_named(tmp_path):
    with pytest.raises(InvalidError, match="sqlite://PATH"):
        open_store("roadice.db")
    (tmp_path / "notes").write_text("not a database, and long enough to have a header")
    with pytest.raises(UnavailableError, match="notes"):
        open_store(f"sqlite://{tmp_path}/notes")
