import pytest

from roadice.gateway.roads.registry import import_roads
from roadice.gateway.services.station_registry import ConflictPolicy
from roadice.models.roads.network import FeatureKind, Road, RoadFeature
from tests.support.gateway import NOW, publish_forecasts
from tests.support.roads import create_flat_forecast, create_line, create_station


@pytest.fixture
def icy_road(gateway):
    """A road of 160 km. Its station at km 100.5 is slippery from 15:00 to 17:00 UTC, and the one at 0.5 never is."""
    gateway.register_stations([create_station(0.5), create_station(100.5)], ConflictPolicy.FAIL)
    road = Road("A1", (create_line(0, 160),), (RoadFeature(FeatureKind.BRIDGE, 95, 96, name="Neris"),))
    gateway.apply_write(import_roads, [road], now=NOW, user=None)
    publish_forecasts(gateway, create_flat_forecast("km0.5"), create_flat_forecast("km100.5", slippery_hours=(5, 6)))
