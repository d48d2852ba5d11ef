"""The command line. Commands import their dependencies inside their functions, which keeps the start-up time short."""

import io
import os
import sys

import typer

from roadice.cli import commands
from roadice.cli.startup import tune_process
from roadice.discovery import find_modules
from roadice.errors import RoadiceError
from roadice.interrupts import install_signal_handlers

app = typer.Typer(
    help="Forecast where and when a highway network's roads will ice.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for module in find_modules(commands, "register_commands"):
    module.register_commands(app)


def main() -> None:
    """Run the command line. An expected error prints its message without a traceback, and exits with status 1."""
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # gRPC's log would repeat the errors that it raises
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a locale may lack "°" or a station's name
    tune_process(app, sys.argv[1:])
    install_signal_handlers()
    try:
        app()
    except (RoadiceError, ValueError, OSError) as error:
        from roadice.cli.output import strip_control_characters

        sys.exit("\n".join(map(strip_control_characters, f"roadice: {error}".splitlines())))
