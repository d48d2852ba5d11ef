"""`roadice train` and `roadice models`: train, list, activate, export and import model versions."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from roadice.cli.options import MAX_INTEGER_OPTION, JsonOption, ServerOption, create_client, is_group_invocation
from roadice.errors import LimitError
from roadice.protos import MAX_MESSAGE_BYTES

if TYPE_CHECKING:
    from roadice.protos.training_pb2 import ModelVersion

app = typer.Typer(help="List, roll back, export and import model versions.")

ModelPathArgument = Annotated[Path, typer.Argument(metavar="FILE", help="Model file.")]

_SECONDS_PER_DAY = 86400


@app.callback(invoke_without_command=True)
def list_models(context: typer.Context, as_json: JsonOption = False, server: ServerOption = None) -> None:
    """List the stored model versions."""
    if not is_group_invocation(context):
        return
    from roadice.cli.output import format_time, print_json, render_table, stdout_console

    with create_client(server) as client:
        response = client.models()
    if as_json:
        print_json(response)
        return
    rows = (
        (
            str(model.version),
            ("current", "bold green") if model.current else "",
            format_time(model.trained_at),
            f"{(model.data_end.seconds - model.data_start.seconds) / _SECONDS_PER_DAY:.0f}",
            f"{model.rows:,}",
            model.reason,
        )
        for model in response.models
    )
    stdout_console.print(render_table((">Version", "", "Trained", ">Days", ">Rows", "Evaluation"), rows))


@app.command("rollback")
def roll_back_model(as_json: JsonOption = False, server: ServerOption = None) -> None:
    """Reactivate the version that the current one replaced."""
    with create_client(server) as client:
        _print_activation(client.roll_back_model(), as_json=as_json)


@app.command("activate")
def activate_model(
    version: Annotated[int, typer.Argument(metavar="VERSION", min=1, max=MAX_INTEGER_OPTION)],
    as_json: JsonOption = False,
    server: ServerOption = None,
) -> None:
    """Make a stored version the current one."""
    with create_client(server) as client:
        _print_activation(client.activate_model(version), as_json=as_json)


@app.command("export")
def export_model(
    model_path: ModelPathArgument,
    version: Annotated[
        int, typer.Option("--version", min=0, max=MAX_INTEGER_OPTION, metavar="N", help="0 for the current one.")
    ] = 0,
    server: ServerOption = None,
) -> None:
    """Write a model as one safetensors file, which another network can import."""
    from roadice.cli.output import print_result

    with create_client(server) as client:
        size_bytes = model_path.write_bytes(client.export_model(version))
    print_result(f"Wrote {model_path} ({size_bytes / 1e6:.1f} MB).")


@app.command("import")
def import_model(model_path: ModelPathArgument, as_json: JsonOption = False, server: ServerOption = None) -> None:
    """Import another network's model, and make it the current version."""
    if model_path.stat().st_size > MAX_MESSAGE_BYTES:
        raise LimitError(f"{model_path} exceeds the limit of {MAX_MESSAGE_BYTES >> 20} MiB for a model file")
    with create_client(server) as client:
        _print_activation(client.import_model(model_path.read_bytes()), as_json=as_json)


def _print_activation(model: ModelVersion, *, as_json: bool) -> None:
    from roadice.cli.output import print_response

    print_response(model, f"Model {model.version} is now current.", as_json=as_json)


def run_training(
    fine_tune_only: Annotated[
        bool, typer.Option("--adapt", help="Only fine-tune the site parameters of new stations.")
    ] = False,
    wait: Annotated[bool, typer.Option("--wait/--no-wait", help="Wait until the run ends.")] = True,
    status_only: Annotated[bool, typer.Option("--status", help="Show the latest run, and start none.")] = False,
    cancel: Annotated[bool, typer.Option("--cancel", help="Cancel the run in progress, and start none.")] = False,
    as_json: JsonOption = False,
    server: ServerOption = None,
) -> None:
    """Retrain the network's model now, without interrupting the forecasts."""
    from roadice.cli.output import print_response
    from roadice.cli.training_progress import describe_training_run, wait_for_training

    if cancel and (status_only or fine_tune_only):
        raise ValueError("--cancel cannot be combined with --status or --adapt")
    with create_client(server) as client:
        if cancel:
            run = client.cancel_training()
        elif status_only:
            run = client.training()
        else:
            run = client.start_training(adapt=fine_tune_only)
            run = wait_for_training(client, run) if wait else run
    print_response(run, describe_training_run(run), as_json=as_json)


def register_commands(root: typer.Typer) -> None:
    root.command("train")(run_training)
    root.add_typer(app, name="models")
