"""Measure the CPU time of alert evaluation on a simulated network of road sections.

    python benchmarks/alert_evaluation.py --sections 10000

Each road is 200 km long with a station every 25 km, and each station has a random onset or none, so nearly every road
is under an alert with many stretches. The comparator is the computation of the sections' forecasts in the same run.
"""

import tempfile
import time
from collections.abc import Callable

import numpy as np
import typer

from roadice.cluster.settings import Settings
from roadice.cluster.store.factory import open_store
from roadice.cluster.store.interface import Transaction
from roadice.cluster.tables.clock import CLOCK_KEY, SIMULATED_TIME
from roadice.cluster.tables.forecasts import FORECASTS
from roadice.gateway.application import Gateway
from roadice.gateway.notifications.payloads import build_alert_payload
from roadice.gateway.roads.section_service import SectionService
from roadice.gateway.services.station_registry import ConflictPolicy
from roadice.models.domain.arrays import MINUTE
from roadice.models.domain.forecast import Basis, Conditions, Forecast
from roadice.models.domain.horizon import LEADS_MIN
from roadice.models.domain.station import Station

START = 1_768_471_200
ROAD_LENGTH_KM = 200
STATION_SPACING_KM = 25


def create_forecast(station_id: str, now: int, onset_min: float) -> Forecast:
    probability = (0.8 / (1 + np.exp((onset_min - LEADS_MIN) / 40))).astype(np.float32)
    temps_c = np.array([[-1], [0], [1]], np.float32) + np.linspace(2, -2, len(LEADS_MIN), dtype=np.float32)
    correction = np.zeros((2, len(LEADS_MIN)), dtype=np.float32)
    probabilities = np.stack([probability] * 3)
    return Forecast(station_id, now, now, 1, Basis.OWN, Conditions(2.5), 2.5, temps_c, probabilities, correction)


def print_cpu_time(label: str, function: Callable[[], object]) -> None:
    started_at = time.process_time()
    function()
    print(f"{label:<45}{1000 * (time.process_time() - started_at):9.1f} ms")


def main(sections: int = 10_000) -> None:
    """Measure the CPU time of alert evaluation."""
    stations = [
        Station(f"{road}/{km}", 30 + road % 50 / 5, 100 + road // 50 * 3 + km / 90, road=f"G{road}", kilometre=km)
        for road in range(sections // ROAD_LENGTH_KM)
        for km in range(0, ROAD_LENGTH_KM + 1, STATION_SPACING_KM)
    ]
    onsets_min = np.random.default_rng(0).uniform(60, 900, len(stations))
    with tempfile.TemporaryDirectory() as directory:
        gateway = Gateway(Settings(is_simulation=True), open_store(f"sqlite://{directory}/roadice.db"))
        gateway.register_stations(stations, ConflictPolicy.FAIL)
        service, section_service = gateway.alert_service, gateway.get_component(SectionService)
        print(f"{len(section_service.get_table()):,} sections, {len(stations):,} stations")

        def advance_clock(elapsed_min: int, *, has_forecasts: bool) -> None:
            now, transaction = START + elapsed_min * MINUTE, Transaction()
            SIMULATED_TIME.put(transaction, CLOCK_KEY, now)
            for station, onset_min in zip(stations, onsets_min, strict=True) if has_forecasts else ():
                FORECASTS.put(transaction, station.id, create_forecast(station.id, now, onset_min - elapsed_min))
            gateway.store.commit(transaction)
            gateway.cache.refresh_from_store()

        def list_payloads() -> list[object]:
            return [build_alert_payload(details, START, gateway.settings) for details in service.list_open_alerts()]

        for elapsed_min, label in ((0, "raising every alert"), (15, "after the next round")):
            advance_clock(elapsed_min, has_forecasts=True)
            print_cpu_time("section forecasts (comparator)", section_service.get_forecasts)
            print_cpu_time(f"evaluation, {label}", service.evaluate_alerts)
        advance_clock(16, has_forecasts=False)
        print_cpu_time("evaluation, at the next minute", service.evaluate_alerts)
        service.evaluate_alerts()
        print_cpu_time("evaluation, with nothing changed", service.evaluate_alerts)
        alerts = service.list_open_alerts()
        stretch_count = sum(len(details.alert.stretches) for details in alerts)
        print_cpu_time(f"listing {len(alerts)} alerts with {stretch_count} stretches", list_payloads)
        print_cpu_time("logging a run", lambda: service.record_salting_run("G0", "officer", from_km=10, to_km=90))
        gateway.store.close()


if __name__ == "__main__":
    typer.run(main)
