import gzip
import itertools
import subprocess
import sys
from contextlib import closing, contextmanager

import pytest

from roadice.cluster.backup import EXCLUDED_KINDS, export_store, restore_store
from roadice.cluster.store import migrations
from roadice.cluster.store.factory import open_store
from roadice.cluster.store.interface import Record, Transaction
from roadice.cluster.store.migrations import (
    CURSOR_KEY,
    FORMAT_KEY,
    MIGRATIONS,
    Migration,
    get_latest_version,
    read_format_state,
)
from roadice.cluster.store.redis import RedisStore
from roadice.cluster.store.sqlite import SqliteStore
from roadice.errors import PreconditionError, UnavailableError
from tests.contracts.comparison import RELEASE_DIRECTORY
from tests.support.gateway import run_cli

FORMAT_1_EXPORT = RELEASE_DIRECTORY / "export.roadice"
RELEASED_VERSION = get_latest_version()
RELEASED_COMMIT_COUNT = sum(1 + bool(item.converters) for item in MIGRATIONS.values())  # a start, and an empty batch
COMMIT_COUNT = RELEASED_COMMIT_COUNT + 4 + 2  # the test migrations: a start and 3 batches, a start and 1 batch
# Revisions run against key order, as in the journal.
RECORDS = [
    *(Record(kind, str(index), 100 - index, b"v") for kind in ("journal/1", "journal/2") for index in range(3)),
    Record("span", "", 50, b""),
    Record("span", "deleted", 51, None),
    Record("span", "桥", 52, b"v"),
    Record("spans", "other kind", 53, b"v"),
]


class InterruptionError(Exception):
    pass


@pytest.fixture(params=["sqlite", pytest.param("redis", marks=pytest.mark.slow)])
def create_store_url(request, tmp_path):
    """A function that returns the URL of an empty store. It erases the Redis store of the call before."""
    indices = itertools.count()

    def create_url():
        if request.param == "sqlite":
            return f"sqlite://{tmp_path}/{next(indices)}.db"
        server = request.getfixturevalue("redis_server")
        server.client.flushall()
        return server.url

    return create_url


@pytest.fixture
def store_url(create_store_url):
    return create_store_url()


@pytest.fixture
def add_migrations(monkeypatch):
    """A function that registers two migrations. They append, so a repeated or reordered conversion shows."""

    def register_migrations():
        monkeypatch.setattr(migrations, "BATCH_RECORDS", 3)
        first = Migration(dict.fromkeys(["journal", "span"], lambda record: record.value + b"+1"))
        monkeypatch.setitem(MIGRATIONS, RELEASED_VERSION + 1, first)
        monkeypatch.setitem(MIGRATIONS, RELEASED_VERSION + 2, Migration({"span": lambda record: record.value + b"+2"}))

    return register_migrations


def append_suffixes(records):
    """Return what the two test migrations must make of `records`."""
    suffixes = {"journal": b"+1", "span": b"+1+2"}
    return sorted(
        record._replace(value=record.value + suffixes.get(record.kind.split("/")[0], b""))
        if record.value is not None
        else record
        for record in records
    )


def write_format_1_store(url, records=RECORDS):
    with closing(open_store(url)) as store:
        store.import_records([*records, Record(*FORMAT_KEY, 1, b"1"), Record(*CURSOR_KEY, 0, None)])
    return url


def read_records(url, **options):
    with closing(open_store(url, **options)) as store:
        return sorted(store.get_changes(store.list_kinds() - EXCLUDED_KINDS).records)


def read_version(url):
    with closing(open_store(url, migrate=False)) as store:
        return read_format_state(store).version


@contextmanager
def intercept_write(index, callback, *, after=False):
    """Call `callback` before or after the `commit` or `import_records` call with this index, on either store."""
    indices = itertools.count()

    def wrap_method(method):
        def call_method(store, argument):
            is_selected = next(indices) == index
            if is_selected and not after:
                callback()
            result = method(store, argument)
            if is_selected and after:
                callback()
            return result

        return call_method

    with pytest.MonkeyPatch.context() as patch:
        for store_type, name in itertools.product([SqliteStore, RedisStore], ["commit", "import_records"]):
            patch.setattr(store_type, name, wrap_method(getattr(store_type, name)))
        yield


def raise_interruption():
    raise InterruptionError


def test_versions_are_consecutive():
    assert list(MIGRATIONS) == list(range(2, RELEASED_VERSION + 1))


def test_opening_format_1_adds_has_position_to_stations(store_url):
    def create_stations(value):
        return [Record(kind, "A", 7, value) for kind in ("retired", "station")]

    write_format_1_store(store_url, [*RECORDS, *create_stations(b'{"id":"A","latitude":38.12345}')])
    assert read_version(store_url) == 1
    expected = create_stations(b'{"id":"A","latitude":38.12345,"has_position":true}')
    assert read_records(store_url) == sorted([*RECORDS, *expected])
    assert read_version(store_url) == RELEASED_VERSION


def test_opening_a_new_or_current_store_migrates_nothing(store_url, add_migrations):
    add_migrations()
    with closing(open_store(store_url)) as store:
        store.import_records(RECORDS)
    with intercept_write(0, raise_interruption):
        assert read_records(store_url) == sorted(RECORDS)


@pytest.mark.parametrize("after", [False, True], ids=["commit lost", "reply lost"])
@pytest.mark.slow
def test_migration_resumes_after_an_interruption_at_every_commit(create_store_url, add_migrations, after):
    add_migrations()
    for index in range(COMMIT_COUNT):
        url = write_format_1_store(create_store_url())
        with intercept_write(index, raise_interruption, after=after), pytest.raises(InterruptionError):
            open_store(url)
        assert read_records(url) == append_suffixes(RECORDS), index
        assert read_version(url) == RELEASED_VERSION + 2
    url = write_format_1_store(create_store_url())
    with intercept_write(COMMIT_COUNT, raise_interruption):  # the loop has covered the last commit
        open_store(url).close()


@pytest.mark.slow
def test_second_connection_may_overtake_at_every_commit(create_store_url, add_migrations):
    add_migrations()
    for index in range(COMMIT_COUNT):
        url = write_format_1_store(create_store_url())
        with intercept_write(index, lambda url=url: open_store(url).close()):
            assert read_records(url) == append_suffixes(RECORDS), index


@pytest.mark.slow
def test_concurrent_processes_convert_each_record_once(store_url, add_migrations):
    records = [Record("journal/1", str(index), index + 2, b"v") for index in range(300)]
    write_format_1_store(store_url, records)
    script = """
import sys
from roadice.cluster.store import factory, migrations
migrations.BATCH_RECORDS = 3
migrations.MIGRATIONS[max(migrations.MIGRATIONS) + 1] = migrations.Migration({"journal": lambda r: r.value + b"+1"})
print(flush=True)
sys.stdin.read()
factory.open_store(sys.argv[1])
"""
    command = [sys.executable, "-c", script, store_url]
    processes = [subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) for _ in range(3)]
    for process in processes:
        with process.stdout:
            process.stdout.readline()
    for process in processes:
        process.stdin.close()
    assert [process.wait(120) for process in processes] == [0, 0, 0]
    add_migrations()
    assert read_records(store_url, migrate=False) == append_suffixes(records)


def test_write_between_reading_and_committing_a_batch_is_kept(store_url, add_migrations):
    add_migrations()
    write_format_1_store(store_url)
    with closing(open_store(store_url, migrate=False)) as writer:
        transaction = Transaction(writes={("journal/1", "0"): b"edited"})
        with intercept_write(RELEASED_COMMIT_COUNT + 1, lambda: writer.commit(transaction)):
            assert read_records(store_url)[0].value == b"edited+1"


def test_converter_error_names_the_record_and_loses_nothing(store_url, monkeypatch, add_migrations):
    write_format_1_store(store_url)
    monkeypatch.setitem(MIGRATIONS, RELEASED_VERSION + 1, Migration({"journal": lambda record: int(record.value)}))
    with pytest.raises(PreconditionError, match="record '0' of kind 'journal/1' cannot be migrated"):
        open_store(store_url)
    add_migrations()
    assert read_records(store_url) == append_suffixes(RECORDS)


def test_earlier_release_is_refused_from_the_first_commit(store, store_url, monkeypatch, add_migrations, tmp_path):
    store.import_records(RECORDS)
    revision = store.get_changes([]).revision
    add_migrations()
    with intercept_write(1, raise_interruption), pytest.raises(InterruptionError):
        open_store(store_url)
    with closing(open_store(store_url, migrate=False)) as other, pytest.raises(PreconditionError, match="unfinished"):
        export_store(other, tmp_path / "export")
    monkeypatch.undo()

    message = f"format version {RELEASED_VERSION + 1}.*upgrade roadice"
    with pytest.raises(PreconditionError, match=message):
        open_store(store_url)
    with pytest.raises(UnavailableError, match=message):
        store.commit(Transaction(writes={("span", "late"): b"v"}))
    with pytest.raises(UnavailableError, match=message):
        store.get_changes(["span"], revision)
    assert store.get([("span", "late")])[0].value is None


@pytest.mark.parametrize("after", [False, True], ids=["write lost", "reply lost"])
@pytest.mark.slow
def test_restore_migrates_format_1_after_an_interruption(create_store_url, add_migrations, after):
    with closing(open_store(url := create_store_url())) as store:
        restore_store(store, FORMAT_1_EXPORT)
    expected = append_suffixes(read_records(url))
    add_migrations()
    for index in range(2 if after else 3):  # the start, the only frame, and the end, after which it is complete
        url = write_format_1_store(create_store_url(), [])
        with closing(open_store(url, restoring=True)) as store:
            with intercept_write(index, raise_interruption, after=after), pytest.raises(InterruptionError):
                restore_store(store, FORMAT_1_EXPORT)
            restore_store(store, FORMAT_1_EXPORT)
        assert read_version(url) == RELEASED_VERSION + 2
        assert read_records(url) == expected, index


@pytest.mark.slow
def test_export_and_a_refused_restore_leave_format_1_unchanged(store_url, tmp_path):
    """A backup that is taken before an upgrade must be usable for a rollback, whichever release takes it."""
    write_format_1_store(store_url)
    run_cli("export", tmp_path / "export", "--accept-damage", env={"ROADICE_STORE": store_url})
    assert gzip.decompress((tmp_path / "export").read_bytes()).startswith(b"roadice export 1\n")
    assert (
        "holds data"
        in run_cli("restore", FORMAT_1_EXPORT, env={"ROADICE_STORE": store_url}, expect_success=False).stderr
    )
    assert read_version(store_url) == 1


def test_export_that_overlaps_a_migration_is_discarded(store_url, add_migrations, monkeypatch, tmp_path):
    def migrate_then_read(kind):
        if kind == "span":
            open_store(store_url).close()
        return list_records(kind)

    add_migrations()
    with closing(open_store(write_format_1_store(store_url), migrate=False)) as store:
        list_records = store.get_backend().list_records
        monkeypatch.setattr(store.get_backend(), "list_records", migrate_then_read)
        with pytest.raises(PreconditionError, match="migrated during the export"):
            export_store(store, tmp_path / "export")
    assert not (tmp_path / "export").exists()
