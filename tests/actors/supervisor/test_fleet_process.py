import time
from types import SimpleNamespace

import pytest

from roadice.actors.supervisor import fleet_process
from roadice.cluster.settings import Settings
from roadice.cluster.tables.fleet import COORDINATOR_NAME, HEARTBEATS, Heartbeat
from roadice.errors import PreconditionError


def test_embedded_ray_refuses_a_store_that_has_a_running_fleet(store, store_url, tmp_path, monkeypatch):
    def write_heartbeat(_duration_s=None):
        HEARTBEATS.commit_value(store, COORDINATOR_NAME, Heartbeat(time.time(), 0, 1, 0, 0, 1))

    write_heartbeat()
    monkeypatch.setattr(fleet_process, "time", SimpleNamespace(time=time.time, sleep=write_heartbeat))
    settings = Settings(store=store_url, data_dir=tmp_path / "other")
    with pytest.raises(PreconditionError, match="another fleet"), fleet_process.FleetProcess(settings):
        pass
