from roadice.gateway.roads.section_service import SectionService
from roadice.gateway.services.station_registry import ConflictPolicy
from roadice.models.domain.risk_level import Level
from roadice.models.domain.station import Station
from tests.support.gateway import NOW, create_step_forecast, publish_forecasts


def test_an_empty_network_has_no_sections(gateway):
    forecasts = gateway.get_component(SectionService).get_forecasts()
    assert len(forecasts.table) == len(forecasts.compute_levels(NOW, 0.2)) == 0


def test_sections_follow_the_stations_and_their_forecasts(gateway):
    service = gateway.get_component(SectionService)
    stations = [
        Station("south", 54, 23, road="A1", kilometre=10),
        Station("north", 54.18, 23, road="a 1", kilometre=30),
    ]
    gateway.register_stations(stations, ConflictPolicy.FAIL)
    assert service.get_forecasts().compute_levels(NOW, 0.2).tolist() == [Level.UNKNOWN] * 22

    publish_forecasts(gateway, create_step_forecast("south"), create_step_forecast("north", 60))
    forecasts = service.get_forecasts()
    assert forecasts.compute_levels(NOW, 0.2)[[1, -1]].tolist() == [Level.CLEAR, Level.RED]
    assert service.get_forecasts() is forecasts

    publish_forecasts(gateway, now=NOW + 7200)
    assert set(forecasts.compute_levels(NOW + 7200, 0.2)) == {Level.UNKNOWN}
    assert service.get_forecasts().station_ids == ()
