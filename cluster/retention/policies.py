"""The retention policy of every kind of record. A test fails for a kind that has none."""

from dataclasses import dataclass

from roadice.cluster.store.partitions import get_base_kind

TOMBSTONE_DAYS = 7  # a process that is cut off from the store for longer must be restarted
RECEIPT_DAYS = 400  # longer than a run can be backdated
LOOK_BACK_HOURS_IN_STORE = 2  # after the end of the hour
FORECAST_DAYS_IN_STORE = 8  # after the end of the week; online correction reads seven days


@dataclass(frozen=True)
class RetentionPolicy:
    """How long some kinds of record are kept. `partitions.ARCHIVABLE_KINDS` lists those that move to the archive."""

    name: str  # public
    kinds: tuple[str, ...]  # the part of each kind before its first slash
    setting: str | None = None  # the field of `Settings` that holds the number of days
    fixed_days: int = 0  # without a setting; 0 for no expiry by age


READINGS = RetentionPolicy("readings", ("readings",), "keep_readings_days")
JOURNAL = RetentionPolicy("journal", ("journal",), "keep_journal_days")
FORECASTS = RetentionPolicy("forecasts", ("record",), "keep_forecasts_days")
LOOK_BACK = RetentionPolicy("look_back", ("served_hour", "served_index", "served"), "keep_look_back_days")
EVIDENCE = RetentionPolicy("evidence", ("evidence",), "keep_evidence_days")
WEATHER = RetentionPolicy("weather", ("weather_run", "weather_values"), "keep_weather_days")
FEED_BATCHES = RetentionPolicy("feed_batches", ("import",), "keep_feed_batches_days")  # imports of files are permanent
RUN_RECEIPTS = RetentionPolicy("run_receipts", ("salting_receipt",), fixed_days=RECEIPT_DAYS)
MODELS = RetentionPolicy("models", ("model",))
PLANS = RetentionPolicy("plans", ("plan_revision",))
# Small records that accumulate, and are permanent.
HISTORY = RetentionPolicy(
    "history",
    (
        *("salting", "treatments", "outages", "run", "version", "outdated_model", "plan_last_revision"),
        *("station_history", "station_edits", "former_ids", "retired", "settings_history"),
        *("file_import", "audit_retraction", "backfill", "quarantined_day", "quarantined_record"),
    ),
)
# Records that their writer replaces or deletes, so that their number is bounded by the size of the network.
CURRENT_STATE = RetentionPolicy(
    "current_state",
    (
        *("format", "clock", "network", "tokens", "heartbeat", "actor", "maintenance"),
        *("archive", "archived", "archive_garbage"),
        *("station", "road_geometry", "span", "tail", "damaged_day", "damaged_record", "rollback", "audited"),
        *("forecast", "summary", "scorecard", "site", "current", "latest", "last-run"),
        *("attached", "fit", "opinions", "opinion_record"),
        *("route", "response", "salting_index", "plan"),
        *("outbox", "receiver", "audience", "webhooks"),  # the outbox deletes a delivery after at most three days
        *("watched", "weather_files", "feed_status", "import_counter", "pending_undo"),
    ),
)
TOMBSTONES = RetentionPolicy("tombstones", (), fixed_days=TOMBSTONE_DAYS)  # what a deletion of any kind leaves

POLICIES = (
    *(READINGS, JOURNAL, FORECASTS, LOOK_BACK, EVIDENCE, WEATHER, FEED_BATCHES, RUN_RECEIPTS),
    *(MODELS, PLANS, HISTORY, CURRENT_STATE, TOMBSTONES),
)
PERIOD_SETTINGS = ("archive_after_days", *(policy.setting for policy in POLICIES if policy.setting))
_POLICIES_BY_KIND = {kind: policy for policy in POLICIES for kind in policy.kinds}


def find_policy(kind: str) -> RetentionPolicy | None:
    """Return the policy of `kind`, or None. Records without a policy are kept."""
    return _POLICIES_BY_KIND.get(get_base_kind(kind))
