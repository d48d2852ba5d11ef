"""Records each change of the settings, for the journal and for look back."""

import hashlib
from pathlib import Path

from pydantic import SecretStr
from pydantic_core import to_json

from roadice.cluster.settings import Settings
from roadice.cluster.store.interface import Store, Transaction, run_transaction
from roadice.cluster.tables.journal import DetailValue, JournalAction, add_journal_event, get_local_user
from roadice.cluster.tables.record.history import SETTINGS_HISTORY, SETTINGS_KEY, SettingsVersion

# They locate one process, and differ between the gateways of one store.
PROCESS_SETTINGS = frozenset({"data_dir", "store", "ray", "host", "grpc_port", "http_port", "tls_cert", "tls_key"})
# Any other text might hold a credential, such as the key in a URL.
PUBLIC_TEXT_SETTINGS = frozenset(
    {"network_timezone", "alert_sender", "log_format", "map_credit", "proxy_officers", "proxy_administrators"}
)
FINGERPRINT_BYTES = 3  # enough to reveal a change, and too few to identify a secret


def record_settings(store: Store, settings: Settings, now: int) -> None:
    """Store `settings` if they differ from the last ones, and journal the difference. A store's first has no entry."""
    values = describe_settings(settings)

    def prepare_transaction(transaction: Transaction) -> None:
        versions = SETTINGS_HISTORY.get(store, SETTINGS_KEY, transaction) or ()
        previous = versions[-1].values if versions else {}
        if values == previous:
            return
        SETTINGS_HISTORY.put(transaction, SETTINGS_KEY, (*versions, SettingsVersion(now, values)))
        # A setting that an upgrade has introduced was changed by nobody.
        if names := [name for name in values if name in previous and values[name] != previous[name]]:
            add_journal_event(
                transaction,
                JournalAction.SETTINGS_CHANGED,
                now,
                user=get_local_user(),
                details={name: values[name] for name in names},
                previous={name: previous[name] for name in names},
            )

    run_transaction(store, prepare_transaction)


def describe_settings(settings: Settings) -> dict[str, DetailValue]:
    """Return each setting by its external name, in a form that any reader may see."""
    return {
        external_name: _describe_value(external_name, getattr(settings, name))
        for name, field in type(settings).model_fields.items()
        if (external_name := field.alias or name) not in PROCESS_SETTINGS
    }


def _describe_value(name: str, value: object) -> DetailValue:
    """Return a number or a public text itself, and a fingerprint of anything else and of a file's content."""
    if value is None or isinstance(value, int | float):
        return value
    if not value:
        return None
    if isinstance(value, Path):
        path = value.expanduser()
        return f"{value} {_compute_fingerprint(name, path.read_bytes())}" if path.is_file() else str(value)
    items = value if isinstance(value, tuple) else (value,)
    if name in PUBLIC_TEXT_SETTINGS:
        return " ".join(map(str, items))
    revealed = [item.get_secret_value() if isinstance(item, SecretStr) else item for item in items]
    names = ", ".join(item.name for item in items) if name == "rules" else ""
    return f"{names} {_compute_fingerprint(name, to_json(revealed, fallback=repr))}".strip()


def _compute_fingerprint(name: str, data: bytes) -> str:
    """Use a slow hash, so that a reader cannot test guesses of a secret cheaply."""
    return "#" + hashlib.scrypt(data, salt=name.encode(), n=2**14, r=8, p=1, dklen=FINGERPRINT_BYTES).hex()
