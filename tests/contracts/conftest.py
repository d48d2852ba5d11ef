import gzip
from contextlib import ExitStack, closing

import httpx
import pytest
import safetensors.numpy

from roadice.cluster.backup import restore_store
from roadice.cluster.settings import Settings
from roadice.cluster.store.factory import open_store
from roadice.gateway.application import Gateway
from tests.contracts.comparison import RELEASE_DIRECTORY
from tests.support.redis_server import RedisServer


@pytest.fixture
def database_path(tmp_path):
    """A copy of the SQLite file that release 1 wrote."""
    path = tmp_path / "released.db"
    path.write_bytes(gzip.decompress((RELEASE_DIRECTORY / "roadice.db.gz").read_bytes()))
    return path


@pytest.fixture
def store(request, database_path, tmp_path):
    """Release 1's data, by default in its own SQLite file. The parameter selects a restored export instead."""
    source = getattr(request, "param", "sqlite-file")
    url = f"sqlite://{database_path if source == 'sqlite-file' else tmp_path / 'restored.db'}"
    with ExitStack() as stack:
        if source == "redis-export":
            url = stack.enter_context(RedisServer(tmp_path / "redis")).url
        opened = stack.enter_context(closing(open_store(url)))
        if source != "sqlite-file":
            restore_store(opened, RELEASE_DIRECTORY / "export.roadice")
        yield opened


@pytest.fixture
def gateway(store):
    gateway = Gateway(Settings(is_simulation=True, grpc_port=0, http_port=0, network_timezone="Asia/Shanghai"), store)
    gateway.cache.refresh_from_store()
    return gateway


@pytest.fixture
def api(addresses):
    with httpx.Client(base_url=f"{addresses.http}/api/v1/", trust_env=False, timeout=60) as client:
        yield client


@pytest.fixture(scope="session")
def released_outputs():
    """The arrays that release 1 computed from the fixtures, and their inputs."""
    return safetensors.numpy.load_file(RELEASE_DIRECTORY / "outputs.safetensors")
