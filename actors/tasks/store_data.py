"""The training data in a store."""

from roadice.cluster.store.interface import Store
from roadice.cluster.tables.record.station_versions import load_former_sites
from roadice.cluster.tables.stations import OUTAGES, STATIONS, TREATMENTS
from roadice.models.training.data_source import ReadingLoader, TrainingDataSource, TruncatingLoader, WeatherLoader


def build_data_source(
    store: Store, load_readings: ReadingLoader, load_weather: WeatherLoader | None = None
) -> TrainingDataSource:
    """Return the registered stations in order of id. Readings from before a dated move are of another site."""
    stations = [station for _, station in sorted(STATIONS.get_all(store).items())]
    move_times = {station_id: max(sites) for station_id, sites in load_former_sites(store, stations).items()}
    loader = TruncatingLoader(load_readings, move_times)
    return TrainingDataSource(
        stations, loader, OUTAGES.get_all(store), TREATMENTS.get_all(store), load_weather=load_weather
    )
