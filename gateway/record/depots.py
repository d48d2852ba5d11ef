"""Finds the depot that is responsible for a station or a run, from the imported roads."""

import numpy as np

from roadice.cluster.store.interface import Store
from roadice.cluster.tables.roads.network import ROADS
from roadice.cluster.tables.stations import RETIRED_STATIONS, STATIONS
from roadice.models.decisions.salting import SaltingRun
from roadice.models.domain.station import Station
from roadice.models.domain.stretch import MAX_CHAINAGE_KM, Stretch
from roadice.models.roads.sectioning import build_section_table


class DepotLocator:
    """Each method returns an empty name where no imported section has a depot."""

    def __init__(self, store: Store) -> None:
        stations = RETIRED_STATIONS.get_all(store) | STATIONS.get_all(store)
        self._table = build_section_table(ROADS.get_all(store).values(), stations.values())

    def find_station_depot(self, station: Station) -> str:
        """Return the depot of the section in which `station` lies."""
        rows = self._table.station_sections.get(station.id, ())
        return next(filter(None, (self._table.depots[self._table.depot_index[row]] for row in rows)), "")

    def find_run_depot(self, run: SaltingRun) -> str:
        """Return the depot that has most of the length of `run`."""
        table = self._table
        if len(table.depots) == 1:
            return ""
        start_km, end_km = (min(max(chainage_km, -MAX_CHAINAGE_KM), MAX_CHAINAGE_KM) for chainage_km in run.range_km)
        rows = table.select_rows(Stretch(run.road, run.direction, start_km, end_km))
        if not len(rows):
            return ""
        lengths_km = np.bincount(table.depot_index[rows], table.end_km[rows] - table.start_km[rows])
        return table.depots[int(lengths_km.argmax())]
