"""Split a message's header into what describes its field and what describes its times.

ecCodes derives keys such as `shortName`, `stepType` and `validityDate` by searching tables and evaluating rules, which
takes longer than decoding a small grid. The reader therefore asks for them once for each distinct signature. Octets
are numbered from 1 within each section, as in the WMO's Manual on Codes.
"""

from typing import NamedTuple

_GRIB1_INDICATOR_LENGTH, _GRIB2_INDICATOR_LENGTH = 8, 16
_GRIB1_HAS_GRID_SECTION = 0x80
_GRIB1_TIME_OCTETS = ((13, 20),)  # the reference time without its century, the unit of time, P1 and P2
_REFERENCE_TIME_OCTETS = ((13, 19),)  # of section 1
# Of section 4, by its template: the forecast time, then the end and the length of a statistical period, with units.
_PRODUCT_TIME_OCTETS = {
    0: ((18, 22),),
    1: ((18, 22),),
    8: ((18, 22), (35, 41), (49, 53)),
    11: ((18, 22), (38, 44), (52, 56)),
}


class Signatures(NamedTuple):
    """Equal `field` means the same parameter, level, statistic, producer and grid."""

    field: tuple[bytes, ...]
    times: tuple[bytes, ...]  # of two messages with one step type, equal only if their times are


def build_signatures(message: bytes) -> Signatures:
    """Return the signatures of a GRIB `message` that has one field."""
    if message[7] == 1:
        product = _get_section(message, _GRIB1_INDICATOR_LENGTH, 3)
        has_grid = int.from_bytes(product[7:8]) & _GRIB1_HAS_GRID_SECTION
        grid = _get_section(message, _GRIB1_INDICATOR_LENGTH + len(product), 3) if has_grid else b""
        # The times also depend on the time range indicator and the century, and may on a local extension.
        return Signatures((_split_section(product, _GRIB1_TIME_OCTETS)[0], grid), (product[12:25], product[28:]))
    field, times, offset = [message[6:8]], [], _GRIB2_INDICATOR_LENGTH  # with the discipline and the edition
    while (number := int.from_bytes(message[offset + 4 : offset + 5])) in (1, 2, 3, 4):
        section = _get_section(message, offset, 4)
        offset += max(len(section), 1)  # a corrupt length of 0 must not loop forever
        if number == 1:
            times.append(section)
            section = _split_section(section, _REFERENCE_TIME_OCTETS)[0]
        elif number == 4:
            section, time_octets = _split_section(section, _PRODUCT_TIME_OCTETS.get(int.from_bytes(section[7:9]), ()))
            times.append(time_octets)
        field.append(section)
    return Signatures(tuple(field), tuple(times))


def _get_section(message: bytes, offset: int, length_octet_count: int) -> bytes:
    return message[offset : offset + int.from_bytes(message[offset : offset + length_octet_count])]


def _split_section(section: bytes, octet_ranges: tuple[tuple[int, int], ...]) -> tuple[bytes, bytes]:
    """Return the octets outside `octet_ranges`, which are inclusive and ascending, and the octets inside them."""
    inside = b""
    for first, last in reversed(octet_ranges):
        section, inside = section[: first - 1] + section[last:], section[first - 1 : last] + inside
    return section, inside
