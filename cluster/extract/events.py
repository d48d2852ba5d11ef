"""Alert transitions, with a row for each stretch, and salting runs."""

from collections.abc import Iterator
from itertools import batched

import pyarrow as pa

from roadice.cluster.extract.columns import TIME
from roadice.cluster.extract.selection import ExtractSelection
from roadice.cluster.store.interface import Store
from roadice.cluster.tables.alerting.details import AlertDetails
from roadice.cluster.tables.alerting.runs import index_journalled_runs, read_runs_of_days
from roadice.cluster.tables.journal import JournalEntry, iterate_journal
from roadice.models.decisions.alert_rules import AlertStretch
from roadice.models.domain.arrays import DAY

ROWS_PER_TABLE = 4096
LIST_SEPARATOR = " | "

ALERT_SCHEMA = pa.schema(
    {"time": TIME}
    | dict.fromkeys(("event_id", "event", "alert_id", "road", "kind", "stage", "cause", "rule"), pa.string())
    | dict.fromkeys(("raised_at", "likely_at", "acknowledged_at"), TIME)
    | {"acknowledged_by": pa.string(), "suppressed": pa.bool_(), "threshold": pa.float64()}
    | {"station_id": pa.string(), "direction": pa.string(), "from_km": pa.float64(), "to_km": pa.float64()}
    | {"depots": pa.string(), "stretch_stage": pa.string()}
    | dict.fromkeys(("stretch_likely_at", "ice_seen_at", "treated_until"), TIME)
)
RUN_SCHEMA = pa.schema(
    {"id": pa.string(), "start": TIME, "end": TIME, "road": pa.string(), "direction": pa.string()}
    | {"from_km": pa.float64(), "to_km": pa.float64(), "station_ids": pa.string(), "material": pa.string()}
    | {"rate_g_m2": pa.float64(), "tonnes": pa.float64()}
    | dict.fromkeys(("vehicle", "plan_id", "by", "note"), pa.string())
    | dict.fromkeys(("logged_at", "cut_short_at", "withdrawn_at"), TIME)
    | {"withdrawn_by": pa.string()}
)


def extract_alerts(store: Store, selection: ExtractSelection) -> Iterator[pa.Table]:
    """Yield the transitions in the journal's order, with one day of the journal in memory."""
    rows = (
        row
        for entry in iterate_journal(store, selection.first_time, selection.last_time)
        if entry.alert_details
        for row in _build_alert_rows(entry, entry.alert_details)
        if not selection.has_station_filter or row["station_id"] in selection.all_ids
    )
    return (pa.Table.from_pylist(list(batch), ALERT_SCHEMA) for batch in batched(rows, ROWS_PER_TABLE, strict=False))


def extract_runs(store: Store, selection: ExtractSelection) -> Iterator[pa.Table]:
    """Yield the runs, withdrawn ones too, in the order of their starts, with one day in memory."""
    index_journalled_runs(store)  # no gateway of this release may have opened the store yet
    first_time, last_time = selection.first_time, selection.last_time
    kinds = (kind.partition("/") for kind in store.get_backend().list_kinds())
    days = sorted(int(day) for base_kind, _, day in kinds if base_kind == "salting")
    rows = (
        vars(run) | {"station_ids": LIST_SEPARATOR.join(run.station_ids)}
        for day in days
        if first_time // DAY <= day <= last_time // DAY
        for run in sorted(read_runs_of_days(store, [day]), key=lambda run: (run.start, run.id))
        if first_time <= run.start <= last_time
        and not (selection.has_station_filter and selection.all_ids.isdisjoint(run.station_ids))
    )
    return (pa.Table.from_pylist(list(batch), RUN_SCHEMA) for batch in batched(rows, ROWS_PER_TABLE, strict=False))


def _build_alert_rows(entry: JournalEntry, details: AlertDetails) -> Iterator[dict[str, object]]:
    alert = details.alert
    shared_values: dict[str, object] = {
        "time": entry.timestamp,
        "event_id": entry.id,
        "event": entry.event_type,
        "alert_id": details.message_chain.id,
        "road": details.road,
        "kind": alert.kind,
        "stage": alert.severity.name.lower(),
        "cause": details.cause,
        "rule": details.rule,
        "raised_at": alert.raised_at,
        "likely_at": alert.likely_at,
        "acknowledged_at": alert.acknowledged_at,
        "acknowledged_by": alert.acknowledged_by,
        "suppressed": alert.is_suppressed,
        "threshold": details.threshold,
    }
    for stretch in alert.stretches:
        yield shared_values | _describe_stretch(stretch)
    if not alert.stretches:  # an alert of format 1 or 2 has only stations
        for station_id in alert.station_ids or (None,):
            yield shared_values | {"station_id": station_id}


def _describe_stretch(stretch: AlertStretch) -> dict[str, object]:
    return {
        "station_id": stretch.station_id,
        "direction": stretch.direction,
        "from_km": stretch.start_km,
        "to_km": stretch.end_km,
        "depots": LIST_SEPARATOR.join(stretch.depots),
        "stretch_stage": stretch.severity.name.lower(),
        "stretch_likely_at": stretch.likely_at,
        "ice_seen_at": stretch.ice_seen_at,
        "treated_until": stretch.treated_until,
    }
