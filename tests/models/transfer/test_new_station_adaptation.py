"""A new station's progress from its donors' parameters to its own."""

from dataclasses import replace

import numpy as np
import pytest

from roadice.models.domain.arrays import DAY, HOUR
from roadice.models.domain.forecast import Basis
from roadice.models.domain.readings import Quantity
from roadice.models.domain.station import Fault, Outage
from roadice.models.training.data_source import InMemoryLoader, TrainingDataSource
from roadice.models.training.fine_tuning import adapt_site_parameters
from roadice.models.training.task_runners import SerialRunner

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def station(simulated_network):
    return simulated_network.stations[0]


@pytest.fixture(scope="module")
def installed_at(trained):
    return trained.card.trained_at


@pytest.fixture(scope="module")
def model(trained, station):
    """The trained model without `station`."""
    return replace(trained, sites={key: site for key, site in trained.sites.items() if key != station.id})


@pytest.fixture(scope="module")
def data_source(simulated_network, station, installed_at):
    """The network with `station` newly installed and unlike any donor, and with an outage at another station."""
    readings = simulated_network.readings[station.id]
    readings = readings[np.flatnonzero(readings.times >= installed_at)]
    readings.values[:, Quantity.SURFACE_TEMP_C] -= 2 + 2 * np.sin(readings.times * 2 * np.pi / DAY)
    outages = {simulated_network.stations[1].id: [Outage(Quantity.SURFACE_TEMP_C, Fault.DRIFT, installed_at)]}
    loader = InMemoryLoader(simulated_network.readings | {station.id: readings})
    return TrainingDataSource(simulated_network.stations, loader, outages)


@pytest.fixture(scope="module")
def sites_by_age(data_source, installed_at, model):
    return {
        age_s: adapt_site_parameters(data_source, installed_at + age_s, model, SerialRunner())
        for age_s in (HOUR, DAY, 5 * DAY)
    }


@pytest.mark.parametrize(
    ("age_s", "expected"), [(HOUR, Basis.TRANSFERRED), (DAY, Basis.ADAPTING), (5 * DAY, Basis.OWN)]
)
def test_basis_advances_with_the_station_age(sites_by_age, station, age_s, expected):
    assert {key: site.basis for key, site in sites_by_age[age_s].items()} == {station.id: expected}


def test_station_with_an_outage_is_never_a_donor(sites_by_age, station, data_source):
    donor_ids = {donor.station_id for sites in sites_by_age.values() for donor in sites[station.id].donors}
    assert not donor_ids & data_source.outages.keys()


def test_own_parameters_are_refitted_until_joint_training(sites_by_age, station, data_source, installed_at, model):
    adapted = replace(model, sites={**model.sites, **sites_by_age[5 * DAY]})
    refitted = adapt_site_parameters(data_source, installed_at + 6 * DAY, adapted, SerialRunner())[station.id]
    assert refitted.basis is Basis.OWN
    assert not np.array_equal(refitted.embedding, adapted.sites[station.id].embedding)


def test_renewed_station_starts_again_from_donors(station, data_source, installed_at, model):
    now = installed_at + 5 * DAY
    stations = [replace(station, renewed_at=now - HOUR), *data_source.stations[1:]]
    sites = adapt_site_parameters(replace(data_source, stations=stations), now, model, SerialRunner())
    assert sites[station.id].basis is Basis.TRANSFERRED
