"""The properties of the network as a whole. They are stored with its data, so an export carries them."""

from zoneinfo import ZoneInfo, available_timezones

from roadice.cluster.store.interface import Store, Transaction, run_transaction
from roadice.cluster.store.table import create_json_table
from roadice.cluster.tables.journal import add_journal_event
from roadice.errors import InvalidError

NETWORK_PROPERTIES = create_json_table("network", str)
TIMEZONE_KEY = "timezone"


def get_network_zone(store: Store) -> ZoneInfo:
    """Return the network's time zone, or UTC if it has none."""
    return ZoneInfo(NETWORK_PROPERTIES.get(store, TIMEZONE_KEY) or "UTC")


def set_network_timezone(
    store: Store, name: str, *, keep_existing: bool = False, now: int | None = None, user: str | None = None
) -> str:
    """Store the time zone `name`, in any letter case, and return the zone that the network then has.

    With `now`, a change is journalled as made by `user`.
    """
    canonical_name = {zone.lower(): zone for zone in available_timezones()}.get(name.strip().lower())
    if canonical_name is None:
        raise InvalidError(f"{name[:80]!r} is not a time zone such as Asia/Shanghai or Europe/Vilnius")

    def write_timezone(transaction: Transaction) -> str:
        stored_name = NETWORK_PROPERTIES.get(store, TIMEZONE_KEY, transaction)
        if stored_name and (keep_existing or stored_name == canonical_name):
            return stored_name
        NETWORK_PROPERTIES.put(transaction, TIMEZONE_KEY, canonical_name)
        if now is not None:
            details, previous = {"network_timezone": canonical_name}, {"network_timezone": stored_name or "UTC"}
            add_journal_event(transaction, "settings_changed", now, user=user, details=details, previous=previous)
        return canonical_name

    return run_transaction(store, write_timezone)
