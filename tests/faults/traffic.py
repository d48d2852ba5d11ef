"""Continuous queries and readings, and the statistics of their outcomes."""

import itertools
import threading
from contextlib import contextmanager

from roadice.cluster.tables.readings import load_readings
from roadice.cluster.tables.stations import RETIRED_STATIONS
from roadice.errors import RoadiceError, UnavailableError
from roadice.models.domain.forecast import STALE_AFTER_MIN
from roadice.models.domain.station import Station
from roadice.protos import readings_pb2, risk_pb2
from tests.support.gateway import wait_until

PROBE_ID = "probe"  # a retired station, so its readings are stored but change no forecast
REQUEST_INTERVAL_S = 0.05
QUERIES_PER_SECTION_QUERY = 5
RECOVERY_TIMEOUT_S = 300


class TrafficGenerator:
    def __init__(self, cluster, first_timestamp):
        self._cluster, self._timestamps = cluster, itertools.count(first_timestamp)
        RETIRED_STATIONS.commit_value(cluster.store, PROBE_ID, Station(PROBE_ID, 0, 0))
        self._stop_event = threading.Event()
        self._locks = [threading.Lock() for _ in cluster.clients]
        self.acknowledged_timestamps, self.query_count, self.query_errors, self.stale_count = [], 0, [], 0

    @contextmanager
    def run_threads(self):
        threads = [threading.Thread(target=self._send_readings)]
        threads += [threading.Thread(target=self._send_queries, args=[index]) for index in range(len(self._locks))]
        for thread in threads:
            thread.start()
        try:
            yield self
        finally:
            self._stop_event.set()
            for thread in threads:
                thread.join()

    @contextmanager
    def pause_queries(self, index):
        """Pause the queries to one gateway until it responds again. Readings still go to both gateways."""
        with self._locks[index]:
            yield
            wait_until(lambda: call_if_available(self._cluster.clients[index].status))

    def count_lost_readings(self):
        acknowledged = set(self.acknowledged_timestamps)
        return len(acknowledged - set(load_readings(self._cluster.store, PROBE_ID, 0, 1 << 40).times.tolist()))

    def _send_readings(self):
        for client in itertools.cycle(self._cluster.clients):
            if self._stop_event.wait(REQUEST_INTERVAL_S):
                return
            timestamp = next(self._timestamps)
            reading = readings_pb2.Reading(station_id=PROBE_ID, time={"seconds": timestamp}, air_temp_c=1)
            if (response := call_if_available(client.ingest, [reading])) and response.accepted:
                self.acknowledged_timestamps.append(timestamp)

    def _send_queries(self, index):
        client = self._cluster.clients[index]
        for query_index in itertools.count():
            if self._stop_event.wait(REQUEST_INTERVAL_S):
                return
            try:
                with self._locks[index]:
                    network = client.risk()
                    sections = None if query_index % QUERIES_PER_SECTION_QUERY else client.get_sections()
            except RoadiceError as error:
                self.query_errors.append(repr(error))
                continue
            self.query_count += 1
            self.stale_count += sum(
                network.as_of.seconds - min(risk.issued_at.seconds, risk.observed_at.seconds) > STALE_AFTER_MIN * 60
                for risk in network.stations
                if risk.level != risk_pb2.LEVEL_UNKNOWN
            )
            if sections and sections.as_of.seconds - sections.issued_at.seconds > STALE_AFTER_MIN * 60:
                self.stale_count += sum(section.level != risk_pb2.LEVEL_UNKNOWN for section in sections.sections)


def retry_until(condition):
    """Return the first true result of `condition`, ignoring UnavailableError."""
    return wait_until(lambda: call_if_available(condition), RECOVERY_TIMEOUT_S)


def call_if_available(function, *arguments, **options):
    """Return the result of `function`, or None if the gateway or the store is unavailable."""
    try:
        return function(*arguments, **options)
    except UnavailableError:
        return None
