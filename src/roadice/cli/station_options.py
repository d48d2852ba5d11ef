"""The options that describe a station, shared by `onboard` and `stations update`."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from roadice.cli.duty_options import declare_kilometre_option

if TYPE_CHECKING:
    from roadice.protos.stations_pb2 import Station


class StructureChoice(StrEnum):
    ROAD = "road"
    BRIDGE = "bridge"


NameOption = Annotated[str | None, typer.Option("--name", metavar="TEXT", help="Station name.")]
RoadOption = Annotated[str | None, typer.Option("--road", metavar="TEXT", help="Road name.")]
LatitudeOption = Annotated[float | None, typer.Option("--latitude", metavar="DEGREES", help="Degrees north.")]
LongitudeOption = Annotated[float | None, typer.Option("--longitude", metavar="DEGREES", help="Degrees east.")]
KilometreOption = Annotated[float | None, declare_kilometre_option("--kilometre", "Position along the road")]
HeightOption = Annotated[float | None, typer.Option("--height-m", metavar="METRES", help="Elevation.")]
PortalOption = Annotated[bool | None, typer.Option("--portal/--no-portal", help="Whether it is at a tunnel's portal.")]
DirectionOption = Annotated[str | None, typer.Option("--direction", metavar="TEXT", help="Carriageway.")]
DepotOption = Annotated[str | None, typer.Option("--depot", metavar="TEXT", help="Unit that maintains the road.")]
StructureOption = Annotated[
    StructureChoice | None,
    typer.Option("--structure", case_sensitive=False, help="Type of structure under the sensor."),
]


def build_station_message(
    station_id: str, structure: StructureChoice | None = None, **fields: str | float | None
) -> Station:
    """Return a `Station` message. `fields` are its field names; those that are None stay unset."""
    from roadice.protos.stations_pb2 import Station

    return Station(id=station_id, structure=structure and f"STRUCTURE_{structure.name}", **fields)  # type: ignore[arg-type]
