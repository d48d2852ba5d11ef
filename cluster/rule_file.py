"""The TOML file of an agency's own safety rules."""

import tomllib
import unicodedata
from pathlib import Path

MAX_RULE_COUNT = 200
MAX_FILE_BYTES = 1 << 20
_ENUM_KEYS = ("level", "structure", "min_surface_state")


def read_rule_tables(path: Path) -> list[object]:
    """Return the file's [[rule]] tables, for Settings to validate. Raise ValueError if it has none or anything else."""
    try:
        if (size := path.stat().st_size) > MAX_FILE_BYTES:
            raise ValueError(f"it has {size:,} bytes, and the limit is {MAX_FILE_BYTES:,}")
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError, RecursionError) as error:
        raise ValueError(f"cannot read {path} as UTF-8 TOML: {error}") from None
    tables = document.pop("rule", None)
    if document or not isinstance(tables, list):
        raise ValueError(f"{path} must hold only [[rule]] tables, and has: {', '.join(document) or 'none'}")
    if len(tables) > MAX_RULE_COUNT:
        raise ValueError(f"{path} has {len(tables)} rules, and the limit is {MAX_RULE_COUNT}")
    for table in tables:
        for key in _ENUM_KEYS:
            if isinstance(table, dict) and isinstance(table.get(key), str):
                # The console shows levels in upper case, and a Chinese input method types full-width letters.
                table[key] = unicodedata.normalize("NFKC", table[key]).strip().lower()
    return tables
