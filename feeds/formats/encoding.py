"""Select one of the documented text encodings: UTF-8, UTF-16 with a byte-order mark, GBK or Windows-1252."""

import re

# The codec that reads a whole file, by the encoding that the library reports for its sample.
_CODECS = {"utf-16le": "utf-16", "utf-16be": "utf-16", "gb2312": "gb18030", "gb18030": "gb18030", "cp1252": "cp1252"}
_NON_ASCII_BYTES = bytes(range(0x80, 0x100))
_TWO_CHINESE_CHARACTERS = re.compile(rb"[\xa1-\xfe]{4}")
_MIN_BOM_SAMPLE_BYTES = 4  # the library ignores a byte-order mark in a shorter sample
_MAX_CORRUPT_FRACTION = 0.1


def detect_encoding(sample: bytes, is_truncated: bool) -> str:
    """Return the codec for a file that starts with `sample`. If none fits, return "utf-8", whose decoder will raise."""
    if _is_utf8(sample):
        return "utf-8"
    from bs4 import UnicodeDammit  # slow to import

    if is_truncated:
        sample = sample.rstrip(_NON_ASCII_BYTES)  # it may end within a character
    # GB 18030 has the rare characters of place names, but also decodes the °F of Windows-1252 as one character.
    chinese_encoding = "gb18030" if _TWO_CHINESE_CHARACTERS.search(sample) else "gb2312"
    result = UnicodeDammit(sample.ljust(_MIN_BOM_SAMPLE_BYTES), user_encodings=["utf-8", chinese_encoding, "cp1252"])
    return _CODECS.get(result.detector.sniffed_encoding or result.original_encoding or "", "utf-8")


def _is_utf8(sample: bytes) -> bool:
    """Return whether `sample` is UTF-8. It may have a few invalid bytes, which another encoding would misread."""
    text = sample.decode("utf-8", errors="replace")
    return text.count("\ufffd") <= _MAX_CORRUPT_FRACTION * (len(sample) - len(text))
