import pytest

from tests.support.redis_server import RedisServer


@pytest.fixture
def redis_server(tmp_path):
    with RedisServer(tmp_path / "redis") as server:
        yield server


@pytest.fixture(params=["sqlite", pytest.param("redis", marks=pytest.mark.slow)])
def backend_url(request, tmp_path):
    """The URL of an empty store, on each backend."""
    if request.param == "redis":
        return request.getfixturevalue("redis_server").url
    return f"sqlite://{tmp_path}/new/roadice.db"
