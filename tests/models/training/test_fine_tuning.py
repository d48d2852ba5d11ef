from dataclasses import replace

import pytest

from roadice.models.domain.arrays import HOUR
from roadice.models.domain.readings import Quantity
from roadice.models.domain.station import Fault, Outage
from roadice.models.training.data_source import InMemoryLoader
from roadice.models.training.fine_tuning import adapt_site_parameters
from roadice.models.training.task_runners import SerialRunner

pytestmark = pytest.mark.slow


@pytest.fixture
def now(trained):
    return trained.card.trained_at


@pytest.fixture
def select_donor_ids(simulated_network, simulated_data_source, trained, now):
    """A function that returns the donors of a just-renewed station, given changes to the data source."""
    new_station, *other_stations = simulated_network.stations
    model = replace(trained, sites={station.id: trained.sites[station.id] for station in other_stations})
    stations = [replace(new_station, renewed_at=now), *other_stations]

    def select_with_changes(**changes):
        data_source = replace(simulated_data_source, stations=stations, **changes)
        site = adapt_site_parameters(data_source, now, model, SerialRunner())[new_station.id]
        return [donor.station_id for donor in site.donors]

    return select_with_changes


@pytest.mark.parametrize(
    ("quantity", "end_offset_s", "is_donor"),
    [(Quantity.SURFACE_STATE, HOUR, False), (Quantity.SURFACE_STATE, 0, True), (Quantity.GRIP, HOUR, True)],
)
def test_only_a_current_outage_of_a_primary_sensor_excludes_a_donor(
    select_donor_ids, now, quantity, end_offset_s, is_donor
):
    donor_id = select_donor_ids()[0]
    outage = Outage(quantity, Fault.MUTED, now - HOUR, now + end_offset_s)
    assert (donor_id in select_donor_ids(outages={donor_id: [outage]})) is is_donor


def test_silent_station_is_no_donor(simulated_network, select_donor_ids, now):
    donor_id, readings = select_donor_ids()[0], simulated_network.readings
    loader = InMemoryLoader(readings | {donor_id: readings[donor_id].select_time_range(0, now - 6 * HOUR)})
    assert donor_id not in select_donor_ids(load_readings=loader)
