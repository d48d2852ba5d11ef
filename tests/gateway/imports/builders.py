"""Readings and imports for the tests of this package."""

import numpy as np

from roadice.cluster.tables.readings import READING_RANGES, load_readings
from roadice.feeds.reader.batch_builder import ImportBatch
from roadice.importer import StoreDestination, import_batches
from roadice.models.domain.arrays import HOUR, MINUTE
from roadice.models.domain.readings import Quantity, Readings
from tests.support.gateway import NOW


def build_weather(seed, hours=30, end=NOW - 20 * HOUR):
    """Return readings every 10 minutes, with a daily cycle and noise."""
    rng, times = np.random.default_rng(seed), np.arange(end - hours * HOUR, end, 10 * MINUTE)
    surface_c = 5 * np.sin(times / (24 * HOUR) * 2 * np.pi) + rng.normal(0, 0.3, len(times)).cumsum()
    columns = {
        Quantity.SURFACE_TEMP_C: surface_c.round(1),
        Quantity.AIR_TEMP_C: (surface_c + 2 + rng.normal(0, 0.5, len(times))).round(1),
        Quantity.WIND_SPEED_MS: rng.uniform(1, 9, len(times)).round(1),
    }
    return Readings.from_columns(times, columns)


def shift_readings(readings, shift_s):
    return Readings(readings.times + shift_s, readings.values, readings.suspect)


def run_import(store, readings, stations=(), **options):
    return import_batches(StoreDestination(store, NOW), stations, [ImportBatch(readings)], "log.csv", **options)


def load_all_readings(store):
    return {station_id: load_readings(store, station_id, 0, NOW) for station_id in READING_RANGES.get_all(store)}
