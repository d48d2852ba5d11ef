import os
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import settings

from roadice.cluster.store.factory import open_store

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The directory of public data beside the checkout."""
    directory = Path(__file__).resolve().parents[2] / "shared"
    if not directory.is_dir():
        pytest.skip("needs the public data in ../shared")
    return directory


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """`make test` shares whole files among processes, the slowest first. The actors' tests share one fleet."""
    items.sort(key=lambda item: item.path.parent.name not in ("faults", "actors", "cli", "k8s"))
    for item in items:
        item.add_marker(pytest.mark.xdist_group("actors" if item.path.parent.name == "actors" else str(item.path)))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI has everything, so a skip there would hide a test that no longer runs."""
    report = yield
    if report.skipped and os.environ.get("CI") == "true":
        report.outcome = "failed"
        report.longrepr = f"skipped under CI=true: {report.longrepr}"
    return report


@pytest.fixture
def store_url(tmp_path):
    return f"sqlite://{tmp_path}/roadice.db"


@pytest.fixture
def store(store_url):
    with closing(open_store(store_url)) as connection:
        yield connection


@pytest.fixture
def gateway(store):
    """A gateway with no fleet behind it, whose clock stands at NOW."""
    from roadice.cluster.settings import Settings
    from roadice.gateway.application import Gateway
    from tests.support.gateway import NOW, publish_forecasts

    instance = Gateway(Settings(is_simulation=True, grpc_port=0, http_port=0, max_streams=2), store)
    publish_forecasts(instance, now=NOW)
    return instance


@pytest.fixture
def addresses(gateway):
    from roadice.gateway.server import run_servers

    with run_servers(gateway) as bound_addresses:
        yield bound_addresses


@pytest.fixture
def client(addresses):
    from roadice.client import Client

    with Client(addresses.grpc) as instance:
        yield instance
