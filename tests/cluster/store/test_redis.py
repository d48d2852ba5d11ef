"""Redis-specific behaviour. test_interface.py has the contract tests."""

from contextlib import closing

import pytest
import trustme

from roadice.cluster.settings import Settings
from roadice.cluster.store.factory import open_store
from roadice.cluster.store.interface import StoreIdentityError, Transaction
from roadice.errors import PreconditionError, UnavailableError
from tests.support.gateway import run_cli
from tests.support.redis_server import PASSWORD, RedisServer, find_free_port

pytestmark = pytest.mark.slow


@pytest.fixture
def store_url(redis_server):
    return redis_server.url


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("maxmemory-policy", "allkeys-lru"),
        ("appendonly", "no"),
        ("appendfsync", "everysec"),
        ("no-appendfsync-on-rewrite", "yes"),
    ],
)
def test_unsafe_server_setting_is_refused_by_name(redis_server, name, value):
    redis_server.client.config_set(name, value)
    with pytest.raises(PreconditionError, match=f"{name} is {value}"):
        open_store(redis_server.url)
    assert not redis_server.client.keys()


def test_server_without_config_get_is_refused(redis_server):
    redis_server.client.execute_command("ACL", "SETUSER", "default", "-config")
    with pytest.raises(PreconditionError, match="allow CONFIG GET"):
        open_store(redis_server.url)


def test_commit_survives_a_killed_server(store, redis_server):
    revision = store.commit(Transaction(writes={("a", "1"): b"kept"}))
    redis_server.kill()
    with pytest.raises(UnavailableError):
        store.commit(Transaction(writes={("a", "1"): b"refused"}))
    redis_server.start()
    assert store.get_changes(["a"]) == (revision, [("a", "1", revision, b"kept")])


def test_relative_ca_path_works_from_another_directory(tmp_path, monkeypatch):
    authority, port, directory, certificate_path = (
        trustme.CA(),
        find_free_port(),
        tmp_path / "R&D 1",
        tmp_path / "server.pem",
    )
    directory.mkdir()
    authority.cert_pem.write_to_path(directory / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(certificate_path)
    url = f"rediss://:{PASSWORD}@127.0.0.1:{port}/0"
    monkeypatch.chdir(directory)
    settings = Settings(store=url + "?ssl_ca_certs=ca.pem")
    monkeypatch.chdir("/")  # as in an actor
    tls_options = (
        "--tls-port",
        str(port),
        "--tls-cert-file",
        certificate_path,
        "--tls-key-file",
        certificate_path,
        "--tls-auth-clients",
        "no",
    )
    with RedisServer(tmp_path / "redis", *tls_options):
        with closing(open_store(settings.store_url)) as store:
            revision = store.commit(Transaction(writes={("a", "1"): b"kept"}))
            assert store.get_changes(["a"]).records == [("a", "1", revision, b"kept")]
        with pytest.raises(UnavailableError, match="certificate"):
            open_store(url)


def test_full_server_refuses_whole_transactions_and_stays_readable(store, redis_server):
    assert store.get_usage_ratio() is None
    redis_server.client.config_set("maxmemory", redis_server.client.info()["used_memory"] + 3_000_000)
    initial_usage = store.get_usage_ratio()
    large_writes = {("a", str(number)): bytes(100_000) for number in range(20)}
    store.commit(Transaction(writes=large_writes))
    assert initial_usage < 0.5 < store.get_usage_ratio() < 1
    with pytest.raises(UnavailableError, match="maxmemory"):
        store.commit(Transaction(writes={("b", key): value for (_, key), value in large_writes.items()}))
    redis_server.client.config_set("maxmemory", 1)
    with closing(open_store(redis_server.url)) as second:
        assert {record[:2]: record.value for record in second.get_changes(["a", "b"]).records} == large_writes


def test_server_that_lost_its_data_refuses_commits(store, redis_server):
    redis_server.client.flushall()
    open_store(redis_server.url).close()
    with pytest.raises(StoreIdentityError, match="lost its data"):
        store.commit(Transaction(writes={("a", "1"): b"1"}))


@pytest.mark.parametrize(
    "url",
    [
        "redis://:{password}@127.0.0.1:{closed}/0",
        "redis://:{password}x@127.0.0.1:{port}/0",
        "redis://:{password}/x@127.0.0.1:{port}/0",
        "redis://:{password}@127.0.0.1:{port}/one",
        "redis://:{password}@127.0.0.1:{port}/0?colour=red",
        "reddis://:{password}@127.0.0.1:{port}/0",
    ],
)
def test_errors_do_not_contain_the_password(redis_server, tmp_path, url):
    url = url.format(password=PASSWORD, port=redis_server.port, closed=find_free_port())
    error_output = run_cli("export", tmp_path / "backup", "--store", url, expect_success=False).stderr
    assert PASSWORD not in error_output
    assert "redis" in error_output.lower()
