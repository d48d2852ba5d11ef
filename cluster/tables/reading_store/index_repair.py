"""Rebuilding a damaged shard from the records that it indexes."""

import time

from roadice.cluster.store.interface import Store, Transaction
from roadice.cluster.tables.imports.station_edits import RENAMED_STATIONS
from roadice.cluster.tables.reading_store.days import READINGS_KIND_PREFIX, STATION_TAIL_KEY, decode_records
from roadice.cluster.tables.reading_store.editing import find_outermost_time
from roadice.cluster.tables.reading_store.shards import Shard, get_shard_index
from roadice.cluster.tables.reading_store.tails import decode_segments, get_tail_kind
from roadice.cluster.tables.stations import RETIRED_STATIONS, STATIONS


def rebuild_shard(store: Store, index: int) -> Shard:
    """Return the shard `index` as its tail, its stations' days and the renames imply. The next writer stores it."""
    segments = [record for record in store.get_changes([get_tail_kind(index)]).records if record.value]
    tails = decode_segments(segments)
    shard = Shard(
        segment_count=max((int(record.key) + 1 for record in segments), default=0),
        tail_row_count=sum(map(len, tails.values())),
    )
    times = {station_id: versions.readings.times.tolist() for station_id, versions in tails.items()}
    for kind in store.list_kinds():
        station_id = kind.removeprefix(READINGS_KIND_PREFIX)
        if station_id != kind and get_shard_index(station_id) == index:
            times[station_id] = [*times.get(station_id, ()), *_list_outermost_times(store, kind)]
    for station_id, timestamps in times.items():
        shard.ranges[station_id] = (min(timestamps), max(timestamps), time.time()) if timestamps else None
    reused_ids = STATIONS.get_all(store).keys() | RETIRED_STATIONS.get_all(store).keys()
    for station_id, former_ids in RENAMED_STATIONS.get_all(store).items():
        shard.new_ids |= {key: station_id for key in set(former_ids) - reused_ids if get_shard_index(key) == index}
    return shard


def _list_outermost_times(store: Store, kind: str) -> list[int]:
    """Return the first and the last timestamp of a station's days, and those of its tail of an earlier format."""
    records = store.get_changes([kind]).records
    tails = decode_records(store, [record for record in records if record.key == STATION_TAIL_KEY])
    times = [timestamp for versions in tails for timestamp in versions.readings.times.tolist()]
    if days := [int(record.key) for record in records if record.key != STATION_TAIL_KEY]:
        ascending = range(min(days), max(days) + 1)
        times += filter(
            None, (find_outermost_time(store, Transaction(), kind, order) for order in (ascending, ascending[::-1]))
        )
    return times
