import pytest

from tests.support.alerts import create_alert_gateway, load_alert_scenario


@pytest.fixture
def gateway(store):
    return load_alert_scenario(create_alert_gateway(store))
