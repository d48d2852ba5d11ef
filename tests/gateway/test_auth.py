"""Token authorisation, TLS, and the checks on the listening address."""

import logging
import ssl

import grpc
import httpx
import pytest
import trustme
from grpc_health.v1 import health_pb2, health_pb2_grpc

from roadice.client import Client
from roadice.cluster.settings import Settings
from roadice.errors import ForbiddenError, PreconditionError, UnauthenticatedError, UnavailableError
from roadice.gateway.application import Gateway
from roadice.gateway.auth import check_listener_security
from roadice.gateway.rpc.services.core import SERVICE
from roadice.gateway.server import run_servers
from tests.support.gateway import NOW, add_test_stations, publish_forecasts, run_cli

READ_TOKEN, WRITE_TOKEN, ROTATED_WRITE_TOKEN = "a-token-that-reads", "a-token-that-writes", "the-next-that-writes"
SECRET_FRAGMENT = "that-"  # a substring of every token
READ_METHODS = {
    *("GetNetworkRisk", "WatchRisk", "GetForecast", "GetHistory", "GetScorecard", "ListStations"),
    *("GetTraining", "ListModels", "ExportModel", "GetStatus"),
}


def build_auth_headers(token):
    return {"authorization": f"Bearer {token}"} if token else {}


@pytest.fixture
def gateway(store):
    instance = Gateway(
        Settings(
            is_simulation=True,
            grpc_port=0,
            http_port=0,
            read_tokens=READ_TOKEN,
            write_tokens=f"{WRITE_TOKEN} {ROTATED_WRITE_TOKEN}\n",
        ),
        store,
    )
    publish_forecasts(instance, now=NOW)
    add_test_stations(instance)
    return instance


@pytest.fixture
def tls_settings(tmp_path):
    authority = trustme.CA()
    server_certificate = authority.issue_cert("127.0.0.1")
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    server_certificate.cert_chain_pems[0].write_to_path(tmp_path / "cert.pem")
    server_certificate.private_key_pem.write_to_path(tmp_path / "key.pem")
    return {"tls_cert": tmp_path / "cert.pem", "tls_key": tmp_path / "key.pem"}


def test_every_grpc_method_requires_a_token_and_no_token_is_logged(addresses, caplog):
    def collect_auth_errors(token):
        """Return the status code of each method that rejects `token`."""
        codes = {}
        for method in SERVICE.methods:
            call = channel.unary_stream(f"/{SERVICE.full_name}/{method.name}")
            responses = call(b"", metadata=list(build_auth_headers(token).items()))
            try:
                next(responses)
            except grpc.RpcError as error:
                if error.code().name in ("UNAUTHENTICATED", "PERMISSION_DENIED"):
                    codes[method.name] = error.code().name
            responses.cancel()
        return codes

    caplog.set_level(logging.DEBUG, "roadice")
    method_names = set(SERVICE.methods_by_name)
    with grpc.insecure_channel(addresses.grpc) as channel:
        assert (
            collect_auth_errors(None)
            == collect_auth_errors(WRITE_TOKEN[:-1])
            == dict.fromkeys(method_names, "UNAUTHENTICATED")
        )
        assert collect_auth_errors(READ_TOKEN) == dict.fromkeys(method_names - READ_METHODS, "PERMISSION_DENIED")
        assert collect_auth_errors(WRITE_TOKEN) == collect_auth_errors(ROTATED_WRITE_TOKEN) == {}
        response = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest())
        assert response.status == response.SERVING
    assert SECRET_FRAGMENT not in caplog.text


def test_client_sends_its_token(addresses):
    with Client(addresses.grpc) as anonymous, pytest.raises(UnauthenticatedError, match="ROADICE_TOKEN"):
        anonymous.import_model(bytes(20 << 20))
    with Client(addresses.grpc, token=f"{READ_TOKEN}\n") as reader:
        assert len(reader.risk().stations) == len(next(reader.watch()).stations) == 5
        with pytest.raises(ForbiddenError, match="write token"):
            reader.retire("red")


def test_every_http_route_with_data_requires_a_token(addresses):
    with httpx.Client(base_url=addresses.http, trust_env=False) as http:
        routes = http.get("/api/v1/openapi.json", headers=build_auth_headers(READ_TOKEN)).json()["paths"]
        requests = [("get", "/metrics"), *((method, path) for path in routes for method in routes[path])]
        assert len(requests) > 10
        for method, path in requests:
            tokens = None, "wrong", READ_TOKEN, WRITE_TOKEN
            codes = [
                http.request(method, path, headers=build_auth_headers(token), json={}).status_code for token in tokens
            ]
            expected = [401, 401, None if method == "get" else 403, None]
            assert [code if code in (401, 403) else None for code in codes] == expected, path
        assert {http.get(path).status_code for path in ("/", "/static/icon.svg", "/healthz", "/readyz")} == {200}
        assert http.get("/static/%2e%2e/metrics").status_code == 404


@pytest.mark.slow
def test_both_ports_accept_only_tls(gateway, tls_settings, tmp_path):
    with run_servers(Gateway(gateway.settings.model_copy(update=tls_settings), gateway.store)) as addresses:
        environment = {"ROADICE_TOKEN": READ_TOKEN, "ROADICE_TLS_CA": str(tmp_path / "ca.pem")}
        assert "Ridge" in run_cli("risk", "--server", addresses.grpc, env=environment).stdout
        ssl_context = ssl.create_default_context(cafile=tmp_path / "ca.pem")
        assert httpx.get(f"{addresses.http}/readyz", verify=ssl_context, trust_env=False).status_code == 200
        for address in (
            addresses.grpc,
            addresses.grpc.removeprefix("tls://"),
        ):  # an untrusted certificate, then plaintext
            with Client(address, token=READ_TOKEN) as client, pytest.raises(UnavailableError, match=addresses.grpc):
                client.risk()
        with pytest.raises(httpx.TransportError):
            httpx.get(f"{addresses.http.replace('https', 'http')}/readyz", trust_env=False)


def test_invalid_certificate_settings_are_rejected(tls_settings, tmp_path):
    for invalid in ({"tls_key": None}, {"tls_key": tmp_path / "none"}, {"tls_cert": tmp_path / "ca.pem"}):
        with pytest.raises(PreconditionError, match="ROADICE_TLS_KEY"):
            check_listener_security(Settings(**tls_settings | invalid))


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "gateway.example"])
def test_non_loopback_host_requires_a_write_token(host, caplog):
    for tokens in ({}, {"read_tokens": READ_TOKEN}):
        with pytest.raises(PreconditionError, match="ROADICE_WRITE_TOKENS"):
            check_listener_security(Settings(host=host, **tokens))
    check_listener_security(Settings(host=host, write_tokens=WRITE_TOKEN))
    assert "sent in plaintext" in caplog.text


@pytest.mark.slow
def test_serve_rejects_a_non_loopback_host_without_a_write_token(tmp_path):
    assert "ROADICE_WRITE_TOKENS" in run_cli("serve", "--host", "0.0.0.0", expect_success=False, cwd=tmp_path).stderr


@pytest.mark.slow
def test_serve_rejects_a_short_token_without_printing_it(tmp_path):
    stderr = run_cli("serve", env={"ROADICE_WRITE_TOKENS": "hunter2"}, expect_success=False, cwd=tmp_path).stderr
    assert "16 or more" in stderr
    assert "hunter2" not in stderr


def test_settings_repr_contains_no_secret():
    assert SECRET_FRAGMENT not in repr(
        Settings(store=f"redis://:{ROTATED_WRITE_TOKEN}@localhost", read_tokens=READ_TOKEN, write_tokens=WRITE_TOKEN)
    )
