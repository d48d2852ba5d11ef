"""Logging as text, or as one JSON object per line.

Ray's processes always write JSON. A record therefore keeps its level, fields and traceback, whether it is collected
from a Ray node or forwarded by a gateway in that gateway's format.
"""

import json
import logging
import re
from contextlib import suppress
from datetime import datetime
from typing import Literal

from pythonjsonlogger.json import JsonFormatter

LogFormat = Literal["text", "json"]

_JSON_FIELD_NAMES = {"levelname": "level", "name": "logger", "process": "pid", "exc_info": "traceback"}
_ANSI_COLOUR_PATTERN = re.compile(r"\x1b\[[0-9;]*m")
_JSON_RECORD_PATTERN = re.compile(r"(?:\([^()]*\) )?(\{.*\})")  # Ray adds a prefix such as "(Actor pid=1) "


class _TextFormatter(logging.Formatter):
    """A formatter that appends the traceback of a forwarded record."""

    def format(self, record: logging.LogRecord) -> str:
        return "\n".join(filter(None, [super().format(record), getattr(record, "traceback", None)]))


def start_logging(level: int, log_format: LogFormat = "text", **fields: str) -> None:
    """Configure the root logger to write to standard error.

    Args:
        level: The minimum level of roadice's own records. Libraries log from WARNING.
        log_format: The output format.
        fields: Constant fields to add to each JSON record.
    """
    handler = logging.StreamHandler()
    handler.setFormatter(
        JsonFormatter(
            ["levelname", "name", "message", "process"],
            rename_fields=_JSON_FIELD_NAMES,
            static_fields=fields,
            timestamp="time",
        )
        if log_format == "json"
        else _TextFormatter("%(asctime)s %(levelname)s %(message)s")
    )
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    logging.getLogger("roadice").setLevel(level)


def start_worker_logging(worker: str) -> None:
    """Configure JSON logging in the Ray process named `worker`."""
    start_logging(logging.INFO, "json", worker=worker)


def forward_log_line(line: str) -> str:
    """Log a line of Ray's output in this process, and return its message. A line that is not JSON is INFO."""
    text = _ANSI_COLOUR_PATTERN.sub("", line).rstrip()
    fields = {"name": "roadice.ray", "msg": text, "levelname": "INFO", "levelno": logging.INFO}
    if match := _JSON_RECORD_PATTERN.fullmatch(text):
        with suppress(ValueError, KeyError, TypeError):
            payload = json.loads(match[1])
            fields = {
                "name": str(payload.pop("logger")),
                "msg": payload.pop("message"),
                "levelno": logging.getLevelNamesMapping()[payload["level"]],
                "levelname": payload.pop("level"),
                "process": payload.pop("pid"),
                "created": datetime.fromisoformat(payload.pop("time")).timestamp(),
                **payload,
            }
    record = logging.makeLogRecord(fields)
    logger = logging.getLogger(record.name)
    if text and logger.isEnabledFor(record.levelno):
        logger.handle(record)
    return record.getMessage()
