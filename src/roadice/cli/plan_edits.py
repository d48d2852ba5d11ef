"""The notation of an edit to a plan on the command line, such as "item=3 rate=20 material=dry_salt"."""

import re
import unicodedata
from collections.abc import Callable
from typing import Any

import typer

from roadice.cli.options import parse_timestamp
from roadice.client.connection import to_timestamp
from roadice.models.domain.stretch import parse_chainage
from roadice.protos import plans_pb2 as pb
from roadice.protos.enums import get_enum_numbers

_BOOLEANS = {"yes": True, "true": True, "no": False, "false": False}
_ACTIONS = get_enum_numbers(pb.PlanAction)
# By key: the field of PlanItemEdit, its parser, and the values that it takes.
_FIELDS: dict[str, tuple[str, Callable[[str], Any], str]] = {
    "item": ("item_number", int, "an item's number"),
    "action": ("action", lambda text: _ACTIONS[text.lower()], f"one of {', '.join(_ACTIONS)}"),
    "from": ("start_km", parse_chainage, "like 123.45 or K123+450"),
    "to": ("end_km", parse_chainage, "like 123.45 or K123+450"),
    "pass": ("pass_number", int, "a pass's number"),
    "remove": ("remove_pass", lambda text: _BOOLEANS[text.lower()], "yes or no"),
    "material": ("material", str, "a material's name"),
    "rate": ("rate_g_m2", float, "a number of g/m²"),
    "applications": ("application_count", int, "a whole number"),
    "plough": ("plough", lambda text: _BOOLEANS[text.lower()], "yes or no"),
    "start": ("start_by", lambda text: to_timestamp(parse_timestamp(text)), "an ISO 8601 time"),
}


def parse_edit(text: str) -> pb.PlanItemEdit:
    """Parse KEY=VALUE pairs, separated by spaces or commas. Raise a usage error that names an invalid one."""
    edit = pb.PlanItemEdit()
    for pair in re.split(r"[\s,]+(?=\w+=)", unicodedata.normalize("NFKC", text).strip()):
        key, _, value = pair.partition("=")
        if key not in _FIELDS:
            raise typer.BadParameter(f"{pair[:40]!r} must be KEY=VALUE, with one of the keys {', '.join(_FIELDS)}")
        field_name, parse_value, expected = _FIELDS[key]
        try:
            edit.MergeFrom(pb.PlanItemEdit(**{field_name: parse_value(value)}))
        except KeyError, ValueError:
            raise typer.BadParameter(f"in {pair[:40]!r}, {key} must be {expected}") from None
    if not edit.item_number:
        raise typer.BadParameter(f"{text[:40]!r} must name its item, as in item=3")
    return edit
