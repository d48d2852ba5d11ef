import httpx
import pytest

from tests.support.redis_server import RedisServer


@pytest.fixture
def api(addresses):
    with httpx.Client(base_url=f"{addresses.http}/api/v1/", trust_env=False) as http_client:
        yield http_client


@pytest.fixture(scope="module")
def redis_url(tmp_path_factory):
    with RedisServer(tmp_path_factory.mktemp("redis") / "data") as server:
        yield server.url
