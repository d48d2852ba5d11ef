"""Renaming a station of release 1's store, which has every kind of record."""

import gzip
from contextlib import closing

from roadice.cluster.store.factory import open_store
from roadice.cluster.tables.model_registry import load_serving_model
from roadice.cluster.tables.readings import load_readings
from roadice.cluster.tables.stations import STATIONS
from roadice.gateway.imports.station_changes import rename_station
from tests.contracts.comparison import RELEASE_DIRECTORY
from tests.support.gateway import NOW

END = 2**40


def list_record_names(store, station_id):
    records = store.get_changes(store.list_kinds()).records
    names = (f"/{record.kind}/{record.key}/" for record in records if record.value and record.kind != "span")
    return {name.replace(f"/{station_id}/", "/ID/") for name in names if f"/{station_id}/" in name}


def test_every_record_and_the_model_follow_the_new_id(tmp_path):
    (tmp_path / "db").write_bytes(gzip.decompress((RELEASE_DIRECTORY / "roadice.db.gz").read_bytes()))
    with closing(open_store(f"sqlite://{tmp_path}/db")) as store:
        names, readings = list_record_names(store, "SIM01"), load_readings(store, "SIM01", 0, END)
        site = load_serving_model(store, STATIONS.get_all(store)).sites["SIM01"]
        rename_station(store, "SIM01", "K1", NOW, None)
        sites = load_serving_model(store, STATIONS.get_all(store)).sites
        assert ("SIM01" in sites, sites["K1"].to_bytes()) == (False, site.to_bytes())
        assert load_readings(store, "K1", 0, END) == readings
        assert names - list_record_names(store, "K1") <= {"/readings/ID/tail/"}
        assert {name.split("/")[1] for name in list_record_names(store, "SIM01")} <= {"evidence"}
