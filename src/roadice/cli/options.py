"""Options that several commands share, and their conversion to a client or settings."""

from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer.models import OptionInfo

from roadice.cli.network_zone import describe_utc_times, queried_address, times_without_offset
from roadice.protos import DEFAULT_ADDRESS

if TYPE_CHECKING:
    from roadice.client import Client
    from roadice.cluster.settings import Settings

MAX_INTEGER_OPTION = 10**9  # fits protobuf's 32-bit fields


def declare_option(flag: str, metavar: str, description: str) -> OptionInfo:
    """Return a Typer option that takes one value."""
    option: OptionInfo = typer.Option(flag, metavar=metavar, help=description)
    return option


def declare_time_option(flag: str, description: str) -> OptionInfo:
    """Return a Typer option that takes an ISO 8601 date or time."""
    option: OptionInfo = typer.Option(
        flag, parser=parse_timestamp, metavar="TIME", help=f"{description} UTC unless it has an offset."
    )
    return option


JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
ServerOption = Annotated[
    str | None,
    typer.Option(
        "--server",
        envvar="ROADICE_SERVER",
        metavar="HOST:PORT",
        help=f"Gateway address; tls://HOST:PORT for TLS. Set ROADICE_TOKEN for a token.  [default: {DEFAULT_ADDRESS}]",
    ),
]
StationArgument = Annotated[str, typer.Argument(metavar="STATION", help="Station id.")]
DataDirectoryOption = Annotated[
    Path | None, declare_option("--data-dir", "DIR", "Data directory.  [default: roadice-data]")
]
StoreOption = Annotated[
    str | None,
    declare_option("--store", "URL", "sqlite://PATH or redis://HOST.  [default: SQLite in the data directory]"),
]
StationsPerActorOption = Annotated[
    int | None,
    declare_option("--stations-per-actor", "N", "Stations per Ray actor; more use less memory.  [default: 1]"),
]
GrpcPortOption = Annotated[
    int | None, declare_option("--grpc-port", "PORT", "gRPC port; 0 for any free port.  [default: 50051]")
]
HttpPortOption = Annotated[
    int | None, declare_option("--http-port", "PORT", "HTTP port; 0 for any free port.  [default: 8451]")
]
NetworkTimezoneOption = Annotated[
    str | None,
    declare_option(
        "--network-timezone", "ZONE", "Time zone to store and display.  [default: the mapping's, or the stored one]"
    ),
]
RuleFileOption = Annotated[
    Path | None, declare_option("--rules", "FILE", "TOML file of the agency's own safety rules.")
]
WebhooksOption = Annotated[
    list[str] | None, declare_option("--webhook", "URL", "Send alerts to this URL. Requires ROADICE_WEBHOOK_SECRET.")
]


def parse_timestamp(text: str) -> datetime:
    """Parse an ISO 8601 date or time. One without an offset is UTC."""
    try:
        parsed = datetime.fromisoformat(text.strip())
    except ValueError:
        raise typer.BadParameter(
            f"{text!r} is not an ISO 8601 time such as 2021-12-13, 2021-12-13T18:00 or 2021-12-13T18:00+02:00"
        ) from None
    if parsed.tzinfo is None:
        parsed = parsed.replace(tzinfo=UTC)
        times_without_offset.append(parsed)
    return parsed


def check_time_range(start: datetime, end: datetime) -> None:
    """Raise a usage error unless --end is at least a second after --start."""
    if int(end.timestamp()) <= int(start.timestamp()):
        raise typer.BadParameter(f"{end.isoformat()} must be after --start, {start.isoformat()}", param_hint="--end")


def is_group_invocation(context: typer.Context) -> bool:
    """Return whether a group was called without a subcommand.

    A subcommand would ignore options that precede it, such as --server, so those raise a usage error.
    """
    sources = (context.get_parameter_source(name) for name in context.params)
    if context.invoked_subcommand and any(source and source.name == "COMMANDLINE" for source in sources):
        raise typer.BadParameter(f"put the options after `{context.invoked_subcommand}`")
    return not context.invoked_subcommand


def create_client(server: str | None) -> Client:
    """Return a client for the address `server`, or for the default address. Times then print in its zone."""
    from roadice.client import Client

    queried_address.set(server or DEFAULT_ADDRESS)
    for description in describe_utc_times():
        typer.echo(description, err=True)
    return Client(server or DEFAULT_ADDRESS)


def load_settings(**options: object) -> Settings:
    """Build the settings from `options`, by their external names. None defers to the environment or the default.

    An invalid value raises a `ValueError` that names its option or environment variable.
    """
    from pydantic import ValidationError

    from roadice.cluster.settings import Settings

    try:
        return Settings(**{name: value for name, value in options.items() if value is not None})  # type: ignore[arg-type]
    except ValidationError as error:
        first_error = error.errors()[0]
        name = str(first_error["loc"][0])
        source = f"--{name.replace('_', '-')}" if options.get(name) is not None else f"ROADICE_{name.upper()}"
        # The rest of the location is an index into a list, then a key: "rule 2, level".
        location = [
            f"{name.removesuffix('s')} {part + 1}" if isinstance(part, int) else part for part in first_error["loc"][1:]
        ]
        raise ValueError(f"{', '.join([source, *location])}: {first_error['msg']}") from None
