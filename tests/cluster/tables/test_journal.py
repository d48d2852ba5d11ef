import pytest

from roadice.cluster.store.interface import Transaction
from roadice.cluster.tables.journal import (
    JournalAction,
    JournalEntry,
    add_journal_entry,
    find_journal_entry,
    read_journal,
)
from tests.support.gateway import NOW


@pytest.fixture
def store_url(backend_url):
    return backend_url


def test_journal_keeps_the_write_order_within_and_across_commits(store):
    entries = [JournalEntry(f"{NOW}-{suffix}", NOW, JournalAction.RESPONSE_SET.value, "A1") for suffix in "ecfbda"]
    for batch in (entries[:4], entries[4:]):
        transaction = Transaction()
        for entry in batch:
            add_journal_entry(transaction, entry)
        store.commit(transaction)
    assert read_journal(store, NOW, NOW) == entries
    assert find_journal_entry(store, entries[2].id) == entries[2]
