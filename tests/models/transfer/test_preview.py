"""A new station's expected error and physical parameters."""

from dataclasses import replace

import pytest

from roadice.models.domain.forecast import Basis
from roadice.models.domain.station import Station, Structure
from roadice.models.inference.learnt_forecaster import SiteParameters
from roadice.models.inference.model import Model
from roadice.models.physics.site import DEFAULT_SITE_PHYSICS, SitePhysics
from roadice.models.scorecard import Scorecard
from roadice.models.transfer.donor_selection import initialise_site_parameters, strip_site_parameters
from roadice.models.transfer.preview import compute_relative_errors, preview_onboarding
from roadice.protos import stations_pb2
from tests.contracts.comparison import RELEASE_DIRECTORY
from tests.support.outlook import build_readings, build_weather, get_hourly_temps_c, issue_forecast

ROAD, NEW = Station("road", 55, 24.05, height_m=100), Station("new", 55, 24, height_m=100)
BRIDGE = Station("bridge", 55, 24.3, height_m=100, structure=Structure.BRIDGE)
RELEASED = Model.from_bytes((RELEASE_DIRECTORY / "model.safetensors").read_bytes())


def build_model():
    site = SiteParameters(Basis.OWN, RELEASED.global_model.create_zero_embedding())
    sites = {
        ROAD.id: replace(site, physics=SitePhysics(0.95, 0.6, 1.8)),
        BRIDGE.id: replace(site, physics=SitePhysics(0.95, 1, 0.6)),
    }
    card = replace(RELEASED.card, is_imported=False, scores={"mae_c_3h": 0.5, "mae_c_12h": 1.5})
    return replace(RELEASED, sites=sites, card=card)


def get_expected_errors_c(station, **relative_errors):
    return preview_onboarding(build_model(), station, [ROAD], (), relative_errors).expected_error_c


def test_error_beside_one_typical_donor_is_a_third_above_the_holdout_error():
    assert get_expected_errors_c(NEW) == get_expected_errors_c(NEW, road=1) == {180: 0.67, 720: 2.0}


def test_relative_errors_need_two_days_of_verified_forecasts():
    ones = Scorecard().case_count + 1
    cards = {
        station_id: Scorecard(case_count * ones, case_count * mae_c * ones)
        for station_id, case_count, mae_c in (("a", 48, 0.25), ("b", 160, 0.75), ("young", 47, 5), ("stuck", 99, 0))
    }
    assert compute_relative_errors(cards) == {"a": 0.5, "b": 1.5}
    assert compute_relative_errors({"new": Scorecard()}) == {}


def test_error_follows_the_donors_error():
    low, typical, high = (get_expected_errors_c(NEW, road=ratio)[180] for ratio in (0.5, 1, 2))
    assert 0.25 < low < typical < high < 1


@pytest.mark.parametrize("changes", [{"latitude": 56}, {"height_m": 400}, {"structure": Structure.BRIDGE}])
def test_error_grows_as_the_station_differs_from_its_donors(changes):
    assert get_expected_errors_c(replace(NEW, **changes))[180] > 1.05 * get_expected_errors_c(NEW)[180]


@pytest.mark.parametrize("changes", [{"latitude": 57}, {"height_m": 800}, {"has_position": False}])
def test_error_is_unknown_with_no_donor_in_reach(changes):
    assert get_expected_errors_c(replace(NEW, **changes)) == {}


def test_error_is_unknown_with_an_unhealthy_donor_or_an_imported_model():
    assert preview_onboarding(build_model(), NEW, [ROAD], {ROAD.id}, {}).expected_error_c == {}
    assert preview_onboarding(strip_site_parameters(build_model()), NEW, [ROAD], (), {}).expected_error_c == {}


def test_new_bridge_takes_the_parameters_of_a_bridge_over_those_of_a_nearer_road():
    road, bridge = (
        preview_onboarding(build_model(), replace(NEW, structure=structure), [ROAD, BRIDGE], (), {}).physics
        for structure in (Structure.ROAD, Structure.BRIDGE)
    )
    assert bridge.inertia < DEFAULT_SITE_PHYSICS.inertia < road.inertia
    assert bridge.sky_view > DEFAULT_SITE_PHYSICS.sky_view > road.sky_view


def test_first_bridge_of_a_network_cools_as_a_deck_from_its_first_reading():
    temps_c = {}
    for structure in (Structure.ROAD, Structure.BRIDGE):
        station, model = replace(NEW, structure=structure), build_model()
        model.sites[station.id] = initialise_site_parameters(model, station, [ROAD], ())
        readings, weather = build_readings(3, hour_count=0), build_weather(air_temp_c=-5)
        temps_c[structure] = get_hourly_temps_c(issue_forecast(readings, weather, station=station, model=model))
    assert temps_c[Structure.BRIDGE][35] < temps_c[Structure.ROAD][35] - 0.5


def test_api_shows_the_default_physics_without_a_model(client):
    [preview] = client.onboard([stations_pb2.Station(id="new", latitude=55, longitude=24)]).previews
    [status] = client.stations().stations
    assert preview.physics == status.physics == stations_pb2.SitePhysics(**DEFAULT_SITE_PHYSICS._asdict())
    assert not preview.expected_errors
