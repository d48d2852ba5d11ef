"""A four-station scenario and helpers for the tests of alerts, the JSON API and the console."""

import codecs
import csv
import io
import time
from dataclasses import replace

import numpy as np

from roadice.cluster.settings import Settings
from roadice.cluster.store.interface import Transaction
from roadice.cluster.tables.clock import CLOCK_KEY, SIMULATED_TIME
from roadice.cluster.tables.fleet import COORDINATOR_NAME, HEARTBEATS, Heartbeat
from roadice.cluster.tables.forecasts import FORECASTS
from roadice.cluster.tables.journal import read_journal
from roadice.gateway.application import Gateway
from roadice.gateway.services.ingestion import build_ingest_batch
from roadice.gateway.services.station_registry import ConflictPolicy
from roadice.models.domain.arrays import DAY, MINUTE
from roadice.models.domain.forecast import STALE_AFTER_MIN, Cause, Conditions
from roadice.models.domain.readings import Quantity, Readings, SurfaceState
from roadice.models.domain.station import Station
from tests.support.gateway import NOW, create_step_forecast

EXPIRED_AT = NOW + (STALE_AFTER_MIN + 1) * MINUTE  # the forecasts that were issued at NOW have expired
CLEARED_AFTER_MIN = 200  # longer than the delay before an alert clears
MARKUP_STATION_NAME = "<img src=x>桥 & </b>"
STATIONS = [
    Station("lake", 38.0, 116.0, "Lake", "G1", 10),
    Station("ridge", 38.3, 116.4, "Rokiškis", "G1", 60),
    Station("a/b?c", 38.6, 116.0, MARKUP_STATION_NAME, "G2", 5),
    Station("moor", 38.6, 116.8, "=1+1", "G2", 80),
]


def create_alert_gateway(store, **settings):
    """Return a gateway with a simulated clock, free ports and the time zone UTC+8."""
    defaults = {"exercise": True, "grpc_port": 0, "http_port": 0, "network_timezone": "Asia/Shanghai", "threshold": 0.2}
    gateway = Gateway(Settings(**defaults | settings), store)
    gateway.cache.refresh_from_store()
    return gateway


def load_alert_scenario(gateway):
    """Set the local time to 18:00. G1 is likely to be slippery from 20:49. On G2, "moor" has never reported."""
    gateway.register_stations(STATIONS, ConflictPolicy.FAIL)
    HEARTBEATS.commit_value(gateway.store, COORDINATOR_NAME, Heartbeat(time.time() + DAY, 0, 10_000, 4, 4, 1))
    advance_scenario(gateway, 0, lake=180, ridge=600)
    timestamps = NOW - 15 * MINUTE * np.arange(24)[::-1]
    surface_temps_c = np.linspace(4.8, 2.5, len(timestamps))
    surface_temps_c[-3] = 99  # out of range
    columns = {Quantity.SURFACE_TEMP_C: surface_temps_c, Quantity.SURFACE_STATE: SurfaceState.WET}
    gateway.ingest_readings(build_ingest_batch({"lake": Readings.from_columns(timestamps, columns)}))
    gateway.cache.refresh_from_store()
    return gateway


def advance_scenario(gateway, elapsed_min, conditions=None, **slippery_leads_min):
    """Set the clock to `elapsed_min` after NOW, publish forecasts for all stations but "moor", and evaluate alerts.

    `slippery_leads_min` maps a station id to the lead time of a slippery road. `conditions` are observed at "lake".
    """
    now = NOW + elapsed_min * MINUTE
    forecasts = [create_step_forecast(station.id, slippery_leads_min.get(station.id), now) for station in STATIONS[:3]]
    forecasts[0] = replace(forecasts[0], conditions=Conditions(2.5, **conditions or {}), cause=Cause.WET_FREEZING)
    transaction = Transaction()  # atomic like a forecast round, since an alert service may be running concurrently
    for forecast in forecasts:
        FORECASTS.put(transaction, forecast.station_id, forecast)
    SIMULATED_TIME.put(transaction, CLOCK_KEY, now)
    gateway.store.commit(transaction)
    gateway.alert_service.evaluate_alerts()


def read_journal_event_types(store):
    return [entry.event_type for entry in read_journal(store, NOW - DAY, NOW + 9 * DAY)]


def parse_csv_response(response):
    """Return the rows as dictionaries, and check that the body starts with a byte-order mark."""
    assert response.content.startswith(codecs.BOM_UTF8)
    return list(csv.DictReader(io.StringIO(response.content.decode("utf-8-sig"))))
