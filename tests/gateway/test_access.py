"""Named tokens, roles, and the user header of a sign-in proxy."""

import logging
from contextlib import ExitStack

import httpx
import pytest
from pydantic import ValidationError
from typer.testing import CliRunner

from roadice.cli import app
from roadice.client import Client
from roadice.cluster.settings import Settings
from roadice.cluster.tables.journal import read_journal
from roadice.errors import (
    AlreadyExistsError,
    ForbiddenError,
    InvalidError,
    NotFoundError,
    PreconditionError,
    UnauthenticatedError,
)
from roadice.gateway.auth import check_listener_security
from roadice.gateway.server import run_servers
from tests.support.alerts import create_alert_gateway, load_alert_scenario
from tests.support.gateway import NOW, wait_until

SHARED_TOKEN = "a-shared-write-token"


class RunningServer:
    def __init__(self, stack, gateway):
        self._stack, self.gateway = stack, gateway
        self.addresses = stack.enter_context(run_servers(gateway))
        self.http = stack.enter_context(httpx.Client(base_url=f"{self.addresses.http}/api/v1", trust_env=False))

    def connect_client(self, token=""):
        return self._stack.enter_context(Client(self.addresses.grpc, token=token))


@pytest.fixture
def start_server(store):
    load_alert_scenario(create_alert_gateway(store))
    with ExitStack() as stack:
        yield lambda **settings: RunningServer(stack, create_alert_gateway(store, **settings))


def build_headers(token):
    return {"authorization": f"Bearer {token}"}


def test_first_token_needs_confirmation_and_the_last_administrator_remains(start_server):
    server = start_server()
    anonymous = server.connect_client()
    for role, is_confirmed in (("administrator", False), ("officer", True)):
        with pytest.raises(PreconditionError, match="--require-tokens"):
            anonymous.create_token("first", role, require_tokens=is_confirmed)
    assert server.http.get("/me").json() == {"name": None, "role": "administrator"}
    administrator = server.connect_client(anonymous.create_token("first", "administrator", require_tokens=True).secret)
    assert server.http.get("/me").status_code == 401
    with pytest.raises(PreconditionError, match="last administrator"):
        administrator.revoke_token("first")
    successor = server.connect_client(administrator.create_token("second", "administrator").secret)
    successor.revoke_token("FIRST")
    assert [(token.name, token.created_by) for token in successor.list_tokens().tokens] == [("second", "first")]
    for client in (anonymous, administrator):
        with pytest.raises(UnauthenticatedError):
            client.risk()


def test_revoking_every_token_does_not_open_the_server(start_server):
    shared = start_server(write_tokens=SHARED_TOKEN).connect_client(SHARED_TOKEN)
    shared.create_token("only", "administrator")
    shared.revoke_token("only")
    assert start_server().http.get("/me").status_code == 401


def test_roles_limit_grpc_and_http_and_the_journal_names_the_user(start_server, store):
    server = start_server(write_tokens=SHARED_TOKEN)
    shared = server.connect_client(SHARED_TOKEN)
    tokens = {role: shared.create_token(f"值班 {role}", role).secret for role in ("reader", "officer", "administrator")}
    alert_id = server.gateway.alert_service.list_open_alerts()[0].message_chain.id

    def collect_statuses(path, body):
        return [
            server.http.post(path, json=body, headers=build_headers(token)).status_code for token in tokens.values()
        ]

    assert collect_statuses(f"/alerts/{alert_id}/acknowledge", {"by": "another name"}) == [403, 200, 200]
    assert collect_statuses("/tokens", {"name": "feed", "role": "reader"}) == [403, 403, 201]
    with pytest.raises(ForbiddenError, match="requires the role administrator"):
        server.connect_client(tokens["officer"]).retire("lake")
    assert server.connect_client(tokens["officer"]).drop_deliveries(all_failed=True) == 0
    with pytest.raises(ForbiddenError, match="requires the role officer"):
        server.connect_client(tokens["reader"]).drop_deliveries(all_failed=True)
    assert server.connect_client(tokens["reader"]).get_caller().name == "值班 reader"
    server.connect_client(tokens["administrator"]).revoke_token("feed")
    users = {entry.event_type: entry.user for entry in read_journal(store, NOW, NOW)}
    assert users["acknowledged"] == "值班 officer"
    assert users["token_created"] == users["token_revoked"] == "值班 administrator"


def test_revocation_ends_an_idle_stream_on_another_gateway(start_server):
    first, second = start_server(write_tokens=SHARED_TOKEN), start_server(write_tokens=SHARED_TOKEN)
    administrator = first.connect_client(SHARED_TOKEN)
    token = administrator.create_token("screen", "reader").secret
    wait_until(lambda: second.gateway.authenticator.has_named_tokens)
    stream = second.connect_client(token).watch()
    assert next(stream).stations
    administrator.revoke_token("screen")
    with pytest.raises(UnauthenticatedError):
        list(stream)


def test_token_is_not_stored_or_logged_and_invalid_requests_are_rejected(start_server, store, caplog):
    caplog.set_level(logging.DEBUG, "roadice")
    server = start_server(write_tokens=SHARED_TOKEN)
    options, environment = ["--server", server.addresses.grpc], {"ROADICE_TOKEN": SHARED_TOKEN}
    result = CliRunner().invoke(app, ["tokens", "create", "Li Wei", "--role", "Officer", *options], env=environment)
    token = result.stdout.strip()
    assert server.http.get("/me", headers=build_headers(token)).json() == {"name": "Li Wei", "role": "officer"}
    listing = CliRunner().invoke(app, ["tokens", *options], env=environment).stdout
    assert "Li Wei" in listing
    assert token not in str(store.get_changes(store.list_kinds())) + caplog.text + listing
    client = server.connect_client(SHARED_TOKEN)
    with pytest.raises(AlreadyExistsError):
        client.create_token(" li\N{NO-BREAK SPACE}wei", "reader")
    for name, role in (
        ("", "reader"),
        ("x" * 81, "reader"),
        ("a\x1b", "reader"),
        ("os:root", "reader"),
        ("a", "chief"),
    ):
        with pytest.raises(InvalidError):
            client.create_token(name, role)
    with pytest.raises(NotFoundError):
        client.revoke_token("nobody")


def test_trusted_proxy_names_the_user(start_server):
    http = start_server(trusted_proxies="127.0.0.1", proxy_officers="李伟, Ann Lee", proxy_administrators="root").http

    def get_caller(*names):
        headers = [("x-forwarded-for", "192.0.2.7"), *(("x-forwarded-user", name.encode()) for name in names)]
        response = http.get("/me", headers=headers)
        return response.json() if response.is_success else response.status_code

    assert get_caller("李伟") == {"name": "李伟", "role": "officer"}
    assert [get_caller(name)["role"] for name in ("ann lee", "root", "guest")] == ["officer", "administrator", "reader"]
    assert get_caller() == get_caller("") == get_caller("root", "guest") == get_caller("x" * 81) == 401


def test_user_header_is_ignored_from_any_other_address(start_server):
    http = start_server(trusted_proxies="192.0.2.0/24", proxy_administrators="*").http
    assert http.get("/me", headers={"x-forwarded-user": "root", "x-forwarded-for": "192.0.2.7"}).status_code == 401
    with pytest.raises(ValidationError, match="every client"):
        Settings(trusted_proxies="0.0.0.0/0")


def test_named_tokens_allow_a_non_loopback_host(caplog):
    check_listener_security(Settings(host="gateway.example"), has_named_tokens=True)
    assert "sent in plaintext" in caplog.text
