"""The options of every command that reads files."""

import inspect
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from roadice.cli.options import declare_option

if TYPE_CHECKING:
    from roadice.feeds.reader.batch_builder import ImportBatch
    from roadice.feeds.reader.station_list import StationList
    from roadice.feeds.schema.mapping import ImportMapping
    from roadice.models.domain.station import Station

FilesArgument = Annotated[list[Path], typer.Argument(metavar="FILES", help="Files or directories.")]
EncodingOption = Annotated[str | None, declare_option("--encoding", "NAME", "Text encoding, such as gbk.")]
DateOrderOption = Annotated[
    str | None, declare_option("--date-order", "ORDER", "Field order of ambiguous dates such as 01/02/2024.")
]


@dataclass(frozen=True)
class FileOptions:
    """How to parse input files. `add_file_options` turns each field into a command-line option."""

    stations: Annotated[Path | None, declare_option("--stations", "FILE", "List of station ids and positions.")] = None
    mapping: Annotated[str | None, declare_option("--mapping", "NAME", "A built-in mapping, or a TOML file.")] = None
    station_id: Annotated[
        str | None, declare_option("--station", "ID", "Station id, for files that have no station column.")
    ] = None
    timezone: Annotated[
        str | None, declare_option("--timezone", "ZONE", "Time zone of times without an offset, such as Asia/Shanghai.")
    ] = None
    date_order: DateOrderOption = None
    encoding: EncodingOption = None
    state_codes: Annotated[
        str | None, declare_option("--state-codes", "LIST", "Code list of numeric surface states.")
    ] = None
    precip_codes: Annotated[
        str | None, declare_option("--precip-codes", "LIST", "Code list of numeric precipitation types.")
    ] = None
    temperature_unit: Annotated[
        str | None, declare_option("--temperature-unit", "UNIT", "Unit of temperatures whose header states none.")
    ] = None

    @cached_property
    def loaded_mapping(self) -> ImportMapping:
        """The mapping, with its settings overridden by the other options."""
        from roadice.feeds.schema.mapping import load_mapping

        return load_mapping(
            self.mapping,
            timezone=self.timezone,
            date_order=self.date_order,
            encoding=self.encoding,
            state_codes=self.state_codes,
            precip_codes=self.precip_codes,
            temperature_unit=self.temperature_unit,
        )

    @cached_property
    def station_list(self) -> StationList:
        """The content of the --stations file, if there is one."""
        from roadice.feeds.reader.station_list import StationList, read_station_list

        return read_station_list(self.stations, self.loaded_mapping) if self.stations else StationList([], set())

    @property
    def listed_stations(self) -> list[Station]:
        return self.station_list.stations

    def resolve_network_timezone(self, option_value: str | None) -> str | None:
        """Return `option_value` or, if the environment sets no zone either, the mapping's zone if it is regional."""
        from roadice.feeds.schema.mapping import parse_time_zone

        if option_value or os.environ.get("ROADICE_NETWORK_TIMEZONE"):
            return option_value
        zone_name = str(parse_time_zone(self.loaded_mapping.timezone or "UTC"))
        return zone_name if "/" in zone_name else None

    def read_batches(self, files: Sequence[Path], registered_stations: Sequence[Station] = ()) -> Iterator[ImportBatch]:
        """Parse `files` while showing a progress bar."""
        from roadice.cli.output import show_progress
        from roadice.feeds.reader.file_reader import read_files

        stations = [*registered_stations, *self.listed_stations]
        with show_progress("Reading") as report_progress:
            yield from read_files(
                files, self.loaded_mapping, self.station_id, progress=report_progress, stations=stations
            )


def add_file_options(command: Callable[..., None]) -> Callable[..., None]:
    """Decorate `command` so that Typer sees the fields of `FileOptions` in place of its parameter `options`."""
    field_parameters = inspect.signature(FileOptions).parameters
    command_parameters = dict(inspect.signature(command).parameters)
    del command_parameters["options"]

    @wraps(command)
    def invoke_command(**values: Any) -> None:
        command(options=FileOptions(**{name: values.pop(name) for name in field_parameters}), **values)

    parameters = [
        parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for parameter in (*command_parameters.values(), *field_parameters.values())
    ]
    invoke_command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    invoke_command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return invoke_command
