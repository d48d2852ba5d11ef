"""The limit on pending ingest batches."""

import threading
from concurrent.futures import ThreadPoolExecutor, as_completed

import pytest

from roadice.errors import LimitError
from roadice.gateway.application import MAX_PENDING_BATCHES
from roadice.protos import readings_pb2
from tests.support.gateway import NOW, add_test_stations


def test_batches_beyond_the_pending_limit_are_rejected_while_queries_continue(gateway, client, monkeypatch):
    def commit_when_released(transaction):
        released.wait()
        return commit(transaction)

    add_test_stations(gateway)
    released, commit = threading.Event(), gateway.store.commit
    monkeypatch.setattr(gateway.store, "commit", commit_when_released)
    batch = [readings_pb2.Reading(station_id="red", time={"seconds": NOW}, grip=0.5)]
    with ThreadPoolExecutor(MAX_PENDING_BATCHES + 1) as executor:
        futures = as_completed([executor.submit(client.ingest, batch) for _ in range(MAX_PENDING_BATCHES + 1)], 120)
        try:
            with pytest.raises(LimitError, match="waiting to be stored"):
                next(futures).result()
            assert len(client.risk().stations) == 5
            assert client.history("red").readings == []
        finally:
            released.set()
        assert [future.result().accepted for future in futures] == [1] * MAX_PENDING_BATCHES
