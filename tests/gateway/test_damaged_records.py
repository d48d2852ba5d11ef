"""A released store with one damaged record of each kind in turn."""

import gzip
from contextlib import closing
from pathlib import Path

import pytest

from roadice.actors.coordinator.control_loop import Coordinator
from roadice.cluster.settings import Settings
from roadice.cluster.store.damage import LOST_VALUE
from roadice.cluster.store.factory import open_store
from roadice.cluster.store.interface import Transaction
from roadice.cluster.store.partitions import get_base_kind
from roadice.cluster.store_check import check_store, remove_damaged_record
from roadice.cluster.tables.readings import READING_RANGES
from roadice.gateway.application import Gateway
from tests.actors.fake_runtime import FakeRuntime

RELEASED_STORE = Path(__file__).parents[1] / "contracts/release-1/roadice.db.gz"


@pytest.mark.slow
def test_gateway_and_coordinator_work_whichever_kind_is_damaged(tmp_path, store_url, subtests):
    (tmp_path / "roadice.db").write_bytes(gzip.decompress(RELEASED_STORE.read_bytes()))
    settings = Settings(is_simulation=True, retrain_days=0)

    def run_components():
        gateway, coordinator = Gateway(settings, store), Coordinator(settings, store, FakeRuntime(store))
        for _ in range(3):
            coordinator.run_iteration()
        gateway.cache.refresh_from_store()
        gateway.alert_service.evaluate_alerts()
        assert gateway.cache.get_risk_snapshot().risks

    with closing(open_store(store_url)) as store:
        run_components()
        kinds = {get_base_kind(kind): kind for kind in sorted(store.list_kinds() - {"format"})}
        for kind in kinds.values():
            with subtests.test(kind):
                record = [record for record in store.get_changes([kind]).records if record.value is not None][-1]
                store.commit(Transaction(writes={record[:2]: LOST_VALUE}))
                try:
                    run_components()
                finally:
                    store.commit(Transaction(writes={record[:2]: record.value}))
        assert not check_store(store.get_backend()).damaged_records


def test_damaged_time_range_is_recomputed_from_the_readings(tmp_path, store_url):
    def get_period():
        time_range = READING_RANGES.get(store, "SIM04")
        return time_range.first_timestamp, time_range.last_timestamp

    (tmp_path / "roadice.db").write_bytes(gzip.decompress(RELEASED_STORE.read_bytes()))
    with closing(open_store(store_url)) as store:
        expected = get_period()
        store.commit(Transaction(writes={(READING_RANGES.kind, "SIM04"): LOST_VALUE}))
        assert get_period() == expected
        [record] = check_store(store.get_backend()).damaged_records
        assert remove_damaged_record(store.get_backend(), record)
        assert get_period() == expected
        assert not check_store(store.get_backend()).damaged_records
