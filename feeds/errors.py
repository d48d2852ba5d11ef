"""The exception that import raises, and helpers for its messages."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

_MAX_QUOTED_CHARS = 60
_MAX_LISTED_HEADERS = 40


class InputError(ValueError):
    """A file, feed or mapping is invalid. The message names the cause and, where there is one, the remedy."""


def format_setting_hint(name: str, value: str) -> str:
    """Return the instruction to set `name` to `value`, for a mapping setting that is also a command-line option."""
    return f'set {name} = "{value}" in the mapping, or pass --{name.replace("_", "-")} {value}'


def quote_value(text: str) -> str:
    """Quote user-supplied `text` for a message, truncating it and escaping control characters."""
    return repr(text if len(text) <= _MAX_QUOTED_CHARS else text[: _MAX_QUOTED_CHARS - 3] + "...")


def quote_headers(headers: Sequence[str]) -> str:
    """Return the first `headers` as a quoted, comma-separated list for a message."""
    return ", ".join(map(quote_value, headers[:_MAX_LISTED_HEADERS]))


@contextmanager
def add_path_to_errors(path: Path) -> Iterator[None]:
    """Re-raise an InputError or OSError as an InputError whose message starts with `path`."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from error
