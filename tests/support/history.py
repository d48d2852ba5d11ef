"""Stored history of every kind that retention handles."""

import numpy as np

from roadice.cluster.retention.purge import purge_store
from roadice.cluster.settings import Settings
from roadice.cluster.store.interface import Transaction, run_transaction
from roadice.cluster.tables.forecasts import put_hourly_forecast
from roadice.cluster.tables.journal import add_journal_event
from roadice.cluster.tables.readings import add_batch, build_reading_batch
from roadice.cluster.tables.record.evidence import store_evidence
from roadice.cluster.tables.record.served_forecasts import ForecastArchiveWriter
from roadice.models.domain.arrays import DAY, HOUR
from roadice.models.domain.readings import Quantity, Readings
from tests.support.gateway import NOW, create_step_forecast


def create_readings(start, end, step_s=6 * HOUR, offset_c=0.0):
    times = np.arange(start, end + 1, step_s)
    temperatures_c = np.round(5 * np.sin(times / 40_000), 1) + offset_c
    columns = {Quantity.SURFACE_TEMP_C: temperatures_c, Quantity.SURFACE_STATE: times // DAY % 9}
    readings = Readings.from_columns(times, columns)
    readings.values[::3, Quantity.AIR_TEMP_C] = 1.5
    readings.suspect[::7] = 1
    return readings


def write_readings(store, readings_by_station, origin=0):
    batch = build_reading_batch(readings_by_station)
    run_transaction(store, lambda transaction: add_batch(store, transaction, batch, origin))


def write_forecast_records(store, timestamp, station_id="a"):
    """Write an hourly forecast, its look-back entry, its evidence and a journal entry."""
    transaction, forecast = Transaction(), create_step_forecast(station_id, issued_at=timestamp)
    put_hourly_forecast(transaction, station_id, timestamp, forecast.to_bytes())
    ForecastArchiveWriter().put_forecasts(transaction, {station_id: forecast.to_bytes()}, timestamp)
    store_evidence(transaction, [forecast])
    for event_type in ("second", "first"):
        add_journal_event(transaction, event_type, timestamp, user=None)
    store.commit(transaction)


def run_purge(store, archive=None, now=NOW, *, dry_run=False, **settings):
    return purge_store(store, Settings(archive=archive and str(archive), **settings), now, dry_run=dry_run)
