"""The writes, other than live readings, that precede each fault, and the checks that none of them is lost."""

from dataclasses import replace
from datetime import UTC, datetime

from roadice.cluster.tables.journal import read_journal
from roadice.cluster.tables.weather.runs import write_run
from roadice.feeds.roads.simulated_roads import simulate_roads
from roadice.gateway.roads.registry import import_roads
from roadice.gateway.weather.converters import run_to_requests
from roadice.models.domain.arrays import DAY
from roadice.models.weather.raw_run import set_availability
from roadice.protos.alerts_pb2 import NewSaltingRun
from tests.faults.cluster import RECEIVER_NAME
from tests.faults.traffic import retry_until

WEATHER_SOURCE = "reissued"


class Workload:
    """Sends weather runs and salting runs to the cluster and to the reference fleet."""

    def __init__(self, cluster, reference_client, network, stores, now):
        self._cluster, self._reference_client, self._network = cluster, reference_client, network
        self._weather_run_times, self._salting_run_ids = set(), set()
        self._weather_runs = [set_availability(run, None) for run in network.weather_runs]
        for store in stores:
            import_roads(store, simulate_roads(network.stations), now=now, user=None)
            for run in self._weather_runs:
                write_run(store, run)

    def send_writes(self, client, now):
        """Import the latest weather run again as another source's run of `now`, and log a salting run."""
        latest = max((run for run in self._weather_runs if run.available_at <= now), key=lambda run: run.id.run_at)
        weather_run = replace(latest, id=replace(latest.id, source=WEATHER_SOURCE, run_at=now), available_at=now)
        station = self._network.stations[0]
        salting_run = NewSaltingRun(
            road=station.road, start={"seconds": now}, hours=0.25, to_km=station.kilometre + 1, request_id=str(now)
        )
        for target in (self._reference_client, client):
            for request in run_to_requests(weather_run):
                retry_until(lambda target=target, request=request: target.import_weather_run(request))
            response = retry_until(lambda target=target: target.log_runs([salting_run], by="soak"))
        self._weather_run_times.add(now)
        self._salting_run_ids.add(response.runs[0].id)

    def count_lost_writes(self, client, now):
        weather_runs = retry_until(lambda: client.list_weather_runs(WEATHER_SOURCE)).runs
        start, end = (datetime.fromtimestamp(timestamp, UTC) for timestamp in (now - 30 * DAY, now + DAY))
        salting_runs = retry_until(lambda: client.list_runs(start, end)).runs
        lost_weather_runs = self._weather_run_times - {run.run_at.seconds for run in weather_runs}
        return len(lost_weather_runs) + len(self._salting_run_ids - {run.id for run in salting_runs})

    def has_reference_sections(self, client):
        actual, expected = (target.get_sections(include_hours=True) for target in (client, self._reference_client))
        return bool(expected.sections) and actual.sections == expected.sections

    def list_undelivered_transitions(self, now):
        """Return the ids of the journal's alert transitions that the webhook has not received."""
        entries = read_journal(self._cluster.store, now - 30 * DAY, now + DAY)
        delivered_ids = set(self._cluster.receivers.webhook_ids[RECEIVER_NAME])
        return [entry.id for entry in entries if entry.alert_details and entry.id not in delivered_ids]
