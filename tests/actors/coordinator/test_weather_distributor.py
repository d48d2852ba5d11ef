"""Stored weather runs reach the stations through the coordinator."""

from roadice.actors.coordinator.control_loop import Coordinator
from roadice.cluster.tables.forecasts import FORECASTS
from roadice.cluster.tables.stations import STATIONS
from roadice.cluster.tables.weather.runs import write_run
from roadice.models.domain.arrays import HOUR
from roadice.models.domain.station import Station
from roadice.models.weather.timeline import STALE_AFTER_S
from tests.actors.coordinator.test_control_loop import SETTINGS, add_reading, process_changes, set_time
from tests.support.gateway import NOW
from tests.support.weather import RUN_AT, build_raw_run


def test_new_run_gives_48_hours_from_its_arrival_until_it_is_stale(store, runtime):
    def get_horizon_at(now):
        set_time(store, now)
        add_reading(store, "near", now)
        process_changes(coordinator, store)
        forecast = FORECASTS.get(store, "near")
        assert forecast.issued_at == now
        return len(forecast.get_hourly_outlook()), forecast.weather_run

    for station in (Station("near", 51.3, -0.7), Station("far", 40, 20)):
        STATIONS.commit_value(store, station.id, station)
        add_reading(store, station.id, NOW)
    coordinator = Coordinator(SETTINGS, store, runtime)
    assert get_horizon_at(NOW) == (12, None)

    run = build_raw_run(dict.fromkeys(range(96), -5), available_at=NOW)
    write_run(store, run)
    assert "near" in process_changes(coordinator, store)  # without a new reading
    assert FORECASTS.get(store, "near").horizon.end_min == 48 * 60
    assert FORECASTS.get(store, "far").weather_run is None

    later_run = build_raw_run(dict.fromkeys(range(96), -5), run_at=RUN_AT + HOUR, available_at=NOW + 2 * HOUR)
    write_run(store, later_run)
    assert get_horizon_at(NOW + HOUR) == (48, run.id)
    assert get_horizon_at(NOW + 2 * HOUR) == (48, later_run.id)
    assert get_horizon_at(later_run.id.run_at + STALE_AFTER_S + HOUR) == (12, None)
