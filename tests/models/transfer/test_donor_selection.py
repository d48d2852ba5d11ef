from dataclasses import replace

import numpy as np
import pytest

from roadice.models.domain.forecast import Basis
from roadice.models.domain.station import Station, Structure
from roadice.models.inference.learnt_forecaster import SiteParameters
from roadice.models.inference.model import Model
from roadice.models.transfer.donor_selection import initialise_site_parameters, strip_site_parameters
from tests.contracts.comparison import RELEASE_DIRECTORY

NEAR, FAR = Station("near", 55, 24.1, height_m=100), Station("far", 55, 26, height_m=100)
BRIDGE, HILL = Station("bridge", 55, 24.8, structure=Structure.BRIDGE), Station("hill", 55.01, 24, height_m=700)
STATIONS = [NEAR, FAR, BRIDGE, HILL]
NEW = Station("new", 55, 24, height_m=120)


@pytest.fixture
def model():
    """A model in which each of STATIONS has its own, distinct embedding."""
    stored = Model.from_bytes((RELEASE_DIRECTORY / "model.safetensors").read_bytes())
    zeros = stored.global_model.create_zero_embedding()
    sites = {station.id: SiteParameters(Basis.OWN, zeros + number) for number, station in enumerate(STATIONS, 1)}
    return replace(stored, sites=sites, card=replace(stored.card, is_imported=False))


def list_donor_ids(model, station, stations=STATIONS, unhealthy_ids=()):
    return [donor.station_id for donor in initialise_site_parameters(model, station, stations, unhealthy_ids).donors]


def test_donors_are_ranked_by_distance_height_and_structure(model):
    assert list_donor_ids(model, NEW) == ["near", "far", "hill", "bridge"]
    assert list_donor_ids(model, replace(NEW, structure=Structure.BRIDGE))[0] == "bridge"


def test_new_station_has_transferred_parameters_with_a_wider_interval(model):
    site = initialise_site_parameters(model, NEW, STATIONS, set())
    assert site.basis is Basis.TRANSFERRED
    assert site.interval_factor > 1


def test_only_the_temperature_embeddings_are_averaged(model):
    site = initialise_site_parameters(model, NEW, STATIONS, set())
    expected = sum(donor.weight * model.sites[donor.station_id].embedding for donor in site.donors)
    row_count = model.global_model.temperature.member_count + model.global_model.virtual.member_count
    np.testing.assert_allclose(site.embedding[:row_count], expected[:row_count], 1e-6)
    assert not site.embedding[row_count:].any()


def test_unhealthy_and_adapting_stations_are_not_donors(model):
    model.sites["far"] = replace(model.sites["far"], basis=Basis.ADAPTING)
    assert set(list_donor_ids(model, NEW, unhealthy_ids={"near"})) == {"hill", "bridge"}


def test_station_without_a_position_has_no_donors_and_is_no_donor(model):
    assert list_donor_ids(model, replace(NEW, has_position=False)) == []
    assert list_donor_ids(model, NEW, [replace(NEAR, has_position=False), FAR]) == ["far"]


def test_exported_model_contains_no_station_ids(model):
    assert b"bridge" not in Model.from_bytes(strip_site_parameters(model).to_bytes()).to_bytes()


def test_imported_model_starts_a_station_without_donors_and_with_a_wider_interval(model):
    imported = Model.from_bytes(strip_site_parameters(model).to_bytes())
    site = initialise_site_parameters(imported, NEW, [NEW], set())
    assert (site.donors, site.embedding.any()) == ((), False)
    assert site.interval_factor > initialise_site_parameters(model, NEW, STATIONS, set()).interval_factor
