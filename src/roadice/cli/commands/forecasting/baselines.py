"""`roadice opinions`: assign baseline methods to live stations."""

from typing import Annotated

import typer

from roadice.cli.options import JsonOption, ServerOption, StationArgument, create_client
from roadice.models.baselines.methods import BaselineMethod

app = typer.Typer(help="Run a published baseline method at a station, as a second opinion.", no_args_is_help=True)

MethodArgument = Annotated[
    BaselineMethod, typer.Argument(metavar="METHOD", case_sensitive=False, help=f"One of {', '.join(BaselineMethod)}.")
]


@app.command("attach")
def attach_baseline(
    station_id: StationArgument, method: MethodArgument, as_json: JsonOption = False, server: ServerOption = None
) -> None:
    """Train a baseline for a station, now and at each retraining. It never changes the risk level."""
    from roadice.cli.output import print_response

    with create_client(server) as client:
        response = client.attach(station_id, method)
    text = f"Training {method}. It will appear in `roadice risk {station_id}` and on the scorecard."
    print_response(response, text, as_json=as_json)


@app.command("detach")
def detach_baseline(
    station_id: StationArgument, method: MethodArgument, as_json: JsonOption = False, server: ServerOption = None
) -> None:
    """Remove a baseline from a station, and delete its model and scores."""
    from roadice.cli.output import print_response

    with create_client(server) as client:
        response = client.detach(station_id, method)
    print_response(response, f"Detached {method} from {station_id}.", as_json=as_json)


def register_commands(root: typer.Typer) -> None:
    root.add_typer(app, name="opinions")
