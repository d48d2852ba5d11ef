"""JSON and CSV responses."""

import codecs
import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from functools import lru_cache
from zoneinfo import ZoneInfo

import msgspec
from fastapi import Response

from roadice.gateway.application import Gateway
from roadice.gateway.notifications.payloads import to_datetime
from roadice.models.reporting.csv_escaping import escape_formulas

_PLAIN_TYPES = frozenset({int, float, bool, type(None)})


class CsvResponse(Response):
    media_type = "text/csv"


def build_network_metadata(gateway: Gateway) -> dict[str, object]:
    """Return the keys that accompany a list of station risks."""
    return {
        "as_of": to_datetime(gateway.cache.get_current_time()),
        "exercise": gateway.settings.is_simulation,
        "threshold": gateway.settings.threshold,
    }


def create_json_response(payload: object, status_code: int = 200, media_type: str = "application/json") -> Response:
    """Encode `payload` with msgspec. This skips FastAPI's response validation, which typed payloads do not need."""
    return Response(msgspec.json.encode(payload), status_code, media_type=media_type)


def create_csv_response(
    file_stem: str, columns: Sequence[str], rows: Iterable[Mapping[str, object]], zone: ZoneInfo
) -> CsvResponse:
    """Return a CSV attachment with times in `zone`."""
    return join_csv_lines(file_stem, columns, (encode_csv_line(map(row.get, columns), zone) for row in rows))


def join_csv_lines(file_stem: str, columns: Sequence[str], lines: Iterable[bytes]) -> CsvResponse:
    """Return a CSV attachment of encoded `lines`. It has a byte-order mark, which Excel needs to detect UTF-8."""
    headers = {"content-disposition": f'attachment; filename="{file_stem}.csv"'}
    return CsvResponse(b"".join([codecs.BOM_UTF8, _encode_cells(columns), *lines]), headers=headers)


def encode_csv_line(values: Iterable[object], zone: ZoneInfo) -> bytes:
    return _encode_cells([value if type(value) in _PLAIN_TYPES else _format_cell(value, zone) for value in values])


def _encode_cells(cells: Sequence[object]) -> bytes:
    buffer = io.StringIO()
    csv.writer(buffer).writerow(cells)
    return buffer.getvalue().encode()


@lru_cache(maxsize=4096)  # the stations of one round share most of their times
def _format_time(value: datetime, zone: ZoneInfo) -> str:
    return value.astimezone(zone).isoformat(sep=" ")


@lru_cache(maxsize=4096)
def _format_text(text: str) -> str:
    return escape_formulas(" ".join(text.split()))


def _format_cell(value: object, zone: ZoneInfo) -> object:
    if isinstance(value, datetime):
        return _format_time(value, zone)
    if isinstance(value, dict):
        value = [f"{key}: {item}" for key, item in value.items()]
    if isinstance(value, list | tuple):
        value = " | ".join(value)
    if isinstance(value, str):
        return _format_text(value)
    return value
