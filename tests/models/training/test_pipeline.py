import numpy as np
import pytest

from roadice.models.domain.arrays import DAY, HOUR, MINUTE
from roadice.models.domain.forecast import Basis, Event
from roadice.models.domain.readings import SURFACE_STATES, Quantity, Readings, SurfaceState
from roadice.models.domain.risk_level import Level
from roadice.models.features.neighbour_features import CONTEXT_SIZE
from roadice.models.inference.station_forecaster import StationForecaster
from roadice.models.training.data_source import InMemoryLoader, TrainingDataSource
from roadice.models.training.pipeline import train_model
from roadice.models.training.task_runners import SerialRunner

NO_NEIGHBOURS = np.full(CONTEXT_SIZE, np.nan, dtype="f4")
TEMPERATURES = [Quantity.SURFACE_TEMP_C, Quantity.AIR_TEMP_C, Quantity.DEW_POINT_C]
READING_INTERVAL_S = 15 * MINUTE


def train_on_modified_readings(network, modify_values, effort):
    """Train on a copy of the network's readings, each of whose value arrays `modify_values` changes in place."""
    copies = {station_id: readings[np.arange(len(readings))] for station_id, readings in network.readings.items()}
    for readings in copies.values():
        modify_values(readings.values)
    data_source = TrainingDataSource(network.stations, InMemoryLoader(copies))
    return train_model(data_source, network.start_time, None, 1, SerialRunner(), effort=effort).model


def issue_forecast(network, model, columns, reading_count):
    """Forecast at the first station, from `reading_count` readings that end at the network's start time."""
    station, now = network.stations[0], network.start_time
    times = now - READING_INTERVAL_S * np.arange(reading_count)[::-1]
    forecaster = StationForecaster(station, Readings.from_columns(times, columns))
    forecaster.model = model.create_forecaster(station.id)
    return forecaster.issue_forecast(now, NO_NEIGHBOURS)


@pytest.mark.slow
def test_first_model_beats_persistence_on_the_holdout(trained):
    card = trained.card
    assert card.trained_at - card.data_end == pytest.approx(2 * DAY, abs=HOUR)
    for lead_h in (1, 3, 6, 12):
        assert card.scores[f"mae_c_{lead_h}h"] < card.scores[f"persistence_mae_c_{lead_h}h"]
    assert {site.basis for site in trained.sites.values()} == {Basis.OWN}


@pytest.mark.parametrize("history_hours", [0, 30])
def test_insufficient_history_trains_no_model(simulated_network, simulated_data_source, history_hours):
    first_time = int(min(readings.times[0] for readings in simulated_network.readings.values()))
    decision = train_model(simulated_data_source, first_time + history_hours * HOUR - 1, None, 1, SerialRunner())
    assert (decision.model, decision.promoted) == (None, False)
    assert "needs 72 hours" in decision.reason


@pytest.mark.slow
def test_ice_is_derived_without_surface_states(simulated_network):
    def remove_states(values):
        values[:, SURFACE_STATES] = np.nan

    model = train_on_modified_readings(simulated_network, remove_states, effort=0.1)
    columns = {Quantity.SURFACE_TEMP_C: [-3], Quantity.DEW_POINT_C: [-2]}
    forecast = issue_forecast(simulated_network, model, columns, reading_count=1)
    assert forecast.ice_derived
    assert forecast.probability[Event.ICE, 0] == 1


@pytest.mark.slow
def test_model_trained_without_frost_warns_of_the_first_frost(simulated_network):
    def remove_frost(values):
        values[:, TEMPERATURES] += 25
        values[:, SURFACE_STATES] = np.minimum(values[:, SURFACE_STATES], SurfaceState.WET)

    model = train_on_modified_readings(simulated_network, remove_frost, effort=0.3)
    assert not model.global_model.event_model_weight.any()
    surface_temp_c = np.linspace(4, 0.3, 13)
    columns = {
        Quantity.SURFACE_TEMP_C: surface_temp_c,
        Quantity.AIR_TEMP_C: surface_temp_c - 1,
        Quantity.SURFACE_STATE: SurfaceState.WET,
    }
    forecast = issue_forecast(simulated_network, model, columns, reading_count=len(surface_temp_c))
    assert forecast.interpolate_probability(Event.FREEZE, 180) > 0.5
    assert forecast.compute_level(forecast.issued_at) >= Level.ORANGE
    assert forecast.ice_derived


@pytest.mark.slow
def test_model_trained_without_ice_reports_warns_of_a_moist_frozen_road(simulated_network):
    def report_only_moisture(values):
        values[:, TEMPERATURES] -= 3
        values[:, SURFACE_STATES] = np.clip(values[:, SURFACE_STATES], SurfaceState.MOIST, SurfaceState.WET)

    model = train_on_modified_readings(simulated_network, report_only_moisture, effort=0.1)
    columns = {Quantity.SURFACE_TEMP_C: -1, Quantity.AIR_TEMP_C: -1, Quantity.SURFACE_STATE: SurfaceState.MOIST}
    forecast = issue_forecast(simulated_network, model, columns, reading_count=5)
    assert forecast.compute_level(forecast.issued_at) >= Level.ORANGE
