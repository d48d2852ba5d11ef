import pytest

from tests.support.plans import add_depot_roads


@pytest.fixture
def gateway(gateway):
    return add_depot_roads(gateway)
