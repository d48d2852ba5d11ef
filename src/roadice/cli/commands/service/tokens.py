"""`roadice tokens`: list, create and revoke named tokens."""

from typing import Annotated

import typer

from roadice.cli.options import JsonOption, ServerOption, create_client, declare_option, is_group_invocation

app = typer.Typer(help="List, create and revoke named tokens.")

NameArgument = Annotated[str, typer.Argument(metavar="NAME", help="The person or system, as the journal names it.")]


@app.callback(invoke_without_command=True)
def list_tokens(context: typer.Context, as_json: JsonOption = False, server: ServerOption = None) -> None:
    """List the named tokens."""
    if not is_group_invocation(context):
        return
    from roadice.cli.output import format_enum, format_time, print_json, render_table, stdout_console
    from roadice.protos.access_pb2 import Role

    with create_client(server) as client:
        response = client.list_tokens()
        if as_json:
            print_json(response)
            return
        rows = [
            (token.name, format_enum(Role, token.role), format_time(token.created_at), token.created_by)
            for token in response.tokens
        ]
    stdout_console.print(render_table(("Name", "Role", "Created", "By"), rows))


@app.command("create")
def create_token(
    name: NameArgument,
    role: Annotated[str, declare_option("--role", "ROLE", "reader, officer or administrator.")],
    require_tokens: Annotated[
        bool, typer.Option("--require-tokens", help="Confirm that an open server's first token ends anonymous access.")
    ] = False,
    as_json: JsonOption = False,
    server: ServerOption = None,
) -> None:
    """Create a token, and print it. It cannot be shown again."""
    from roadice.cli.output import print_response, print_status

    with create_client(server) as client:
        response = client.create_token(name, role, require_tokens=require_tokens)
    print_status(f"Created the token of {response.token.name}. Store it now: it cannot be shown again.")
    print_response(response, response.secret, as_json=as_json)


@app.command("revoke")
def revoke_token(name: NameArgument, as_json: JsonOption = False, server: ServerOption = None) -> None:
    """Revoke a token on every gateway, and end its open streams."""
    from roadice.cli.output import print_response

    with create_client(server) as client:
        token = client.revoke_token(name)
    print_response(token, f"Revoked the token of {token.name}.", as_json=as_json)


@app.command("whoami")
def show_caller(as_json: JsonOption = False, server: ServerOption = None) -> None:
    """Show the name and the role of ROADICE_TOKEN."""
    from roadice.cli.output import format_enum, print_response
    from roadice.protos.access_pb2 import Role

    with create_client(server) as client:
        caller = client.get_caller()
    print_response(caller, f"{caller.name or '(no name)'}: {format_enum(Role, caller.role)}", as_json=as_json)


def register_commands(root: typer.Typer) -> None:
    root.add_typer(app, name="tokens")
