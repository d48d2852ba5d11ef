"""Normalisation of cell text and of the keys by which headers, units and words are compared."""

import re
import unicodedata
from functools import lru_cache

_INSIGNIFICANT_CHARACTERS = re.compile(r"[^\w%/.]|_|(?<!\d)\.|\.(?!\d)")
# ANSI colour sequences, control characters, zero-width characters and direction marks.
_INVISIBLE_CHARACTERS = re.compile(
    r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\u200b\u200e\u200f\u202a-\u202e\ufeff]"
)


@lru_cache(maxsize=4096)
def normalise_key(text: str) -> str:
    """Reduce `text` to lower-case letters, digits, decimal points, % and /: 'Road Temp. (℃)' becomes 'roadtempc'."""
    return _INSIGNIFICANT_CHARACTERS.sub("", unicodedata.normalize("NFKD", text.replace("º", "°")).casefold())


@lru_cache(maxsize=4096)
def clean_cell(text: str) -> str:
    """Remove invisible characters, redundant whitespace and a spreadsheet's text markers (`'...` and `="..."`)."""
    text = unicodedata.normalize("NFC", _INVISIBLE_CHARACTERS.sub("", text))
    return re.sub(r"""^="(.*)"$|^'(.*)'$|^'""", r"\1\2", " ".join(text.split()))
