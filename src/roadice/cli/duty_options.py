"""Options of the commands for alerts and salting runs."""

from enum import StrEnum
from typing import Annotated

import typer
from typer.models import OptionInfo

from roadice.cli.options import declare_option

OfficerOption = Annotated[
    str,
    typer.Option(
        "--by", envvar="ROADICE_OFFICER", metavar="NAME", help="Your name for the journal, unless your token has one."
    ),
]
RoadArgument = Annotated[str, typer.Argument(metavar="ROAD", help="Road name, in any spelling.")]
RoadFilterOption = Annotated[str, declare_option("--road", "ROAD", "Only this road.")]


class DirectionChoice(StrEnum):
    BOTH = "both"
    INCREASING = "increasing"
    DECREASING = "decreasing"


def _parse_kilometre(text: str) -> float:
    from roadice.models.domain.stretch import parse_chainage

    try:
        return parse_chainage(text)
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None


def declare_kilometre_option(flag: str, description: str) -> OptionInfo:
    """Return a Typer option that takes a chainage."""
    option: OptionInfo = typer.Option(
        flag, parser=_parse_kilometre, metavar="KM", help=f"{description}, as 123.45 or K123+450."
    )
    return option
