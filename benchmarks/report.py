"""Time the report of a simulated season, and its files.

    python benchmarks/report.py [--stations 400] [--days 182] [--step-min 10] [--output-directory DIR]

The stations repeat the readings of a few simulated ones, which costs the report as much as distinct readings. Each
road has an alert of ten journal entries on most nights, and a run on half. The figures are no evidence of accuracy.
"""

import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from datetime import date, timedelta
from functools import partial
from itertools import batched, cycle
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
from support.measurement import create_parser, print_markdown_table

from roadice.cluster.store.factory import open_store
from roadice.cluster.store.interface import Store, Transaction, run_transaction
from roadice.cluster.tables.alerting.details import AlertDetails, MessageChain
from roadice.cluster.tables.alerting.runs import generate_run_id, put_run
from roadice.cluster.tables.journal import JournalEntry, add_journal_entry, generate_entry_id
from roadice.cluster.tables.readings import add_readings
from roadice.cluster.tables.stations import STATIONS
from roadice.feeds.simulator.network import simulate_network
from roadice.gateway.record.report_builder import build_report
from roadice.models.decisions.alert_rules import Alert, AlertSeverity, AlertStretch, AlertType
from roadice.models.decisions.salting import SaltingRun
from roadice.models.domain.arrays import HOUR, MINUTE
from roadice.models.domain.station import Station
from roadice.models.reporting.files import ReportFormat, render_report
from roadice.models.reporting.period import ReportPeriod
from roadice.models.reporting.wording import ReportLanguage

FIRST_DATE = date(2025, 10, 15)
STATIONS_PER_ROAD = 8
ALERT_PROBABILITY, RUN_PROBABILITY = 0.7, 0.5
STEP_INTERVAL_S = 90 * MINUTE
TRANSITIONS = ("raised", "acknowledged", "updated", "escalated", "acknowledged", *["updated"] * 4, "cleared")


def write_season(store: Store, period: ReportPeriod, station_count: int, step_min: int) -> None:
    end, rng = period.night_edges[-1], np.random.default_rng(0)
    network = simulate_network(24, days=len(period.night_edges), end=end, step_min=step_min)
    for road_index, indices in enumerate(batched(range(station_count), STATIONS_PER_ROAD, strict=False)):
        templates = {f"S{index}": network.stations[index % len(network.stations)] for index in indices}
        stations = [
            replace(template, id=station_id, road=f"G{road_index + 1}", kilometre=kilometre)
            for (station_id, template), kilometre in zip(templates.items(), cycle(range(5, 200, 20)), strict=False)
        ]
        batch = {station_id: network.readings[template.id] for station_id, template in templates.items()}
        run_transaction(store, partial(add_readings, store, batch=batch))
        transaction = Transaction()
        for station in stations:
            STATIONS.put(transaction, station.id, station)
        for noon in period.night_edges[:-1]:
            if rng.random() < ALERT_PROBABILITY:
                put_alert(transaction, stations, noon + int(rng.integers(4 * HOUR, 10 * HOUR)), rng)
        store.commit(transaction)


def put_alert(transaction: Transaction, stations: Sequence[Station], raised_at: int, rng: np.random.Generator) -> None:
    road, station_ids = stations[0].road, tuple(station.id for station in stations)
    stretches = tuple(AlertStretch(AlertSeverity.EARLY, station_id=station_id) for station_id in station_ids)
    alert = Alert(AlertType.ICE, AlertSeverity.EARLY, station_ids, raised_at, raised_at, stretches=stretches)
    details = AlertDetails(
        MessageChain(generate_entry_id(raised_at)), road, alert, tuple(stations), 0.2, 60, None, None
    )
    timestamp = raised_at
    for transition in TRANSITIONS:
        timestamp += int(rng.integers(20 * MINUTE)) if transition == "acknowledged" else STEP_INTERVAL_S
        entry = JournalEntry(generate_entry_id(timestamp), timestamp, transition, road, alert_details=details)
        add_journal_entry(transaction, entry)
    if rng.random() < RUN_PROBABILITY:
        start, tonnes = raised_at + 2 * HOUR, float(rng.uniform(2, 12))
        run = SaltingRun(
            generate_run_id(start), "officer", start, start + 6 * HOUR, station_ids, road=road, tonnes=tonnes
        )
        put_run(transaction, run)


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--stations", type=int, default=400, help="(default: %(default)s)")
    parser.add_argument("--days", type=int, default=182, help="(default: %(default)s)")
    parser.add_argument("--step-min", type=int, default=10, help="between readings (default: %(default)s)")
    parser.add_argument("--output-directory", type=Path, help="keep the report's files there")
    arguments = parser.parse_args()
    period = ReportPeriod(FIRST_DATE, FIRST_DATE + timedelta(arguments.days - 1), ZoneInfo("Asia/Shanghai"))
    rows = []

    def measure_step[T](name: str, operation: Callable[[], T]) -> T:
        started_at, cpu_started_at = time.perf_counter(), time.process_time()
        result = operation()
        rows.append((name, f"{time.process_time() - cpu_started_at:.1f}", f"{time.perf_counter() - started_at:.1f}"))
        return result

    with tempfile.TemporaryDirectory() as directory, closing(open_store(f"sqlite://{directory}/roadice.db")) as store:
        write_season(store, period, arguments.stations, arguments.step_min)
        report = measure_step(
            "Figures", partial(build_report, store, period, period.night_edges[-1], is_simulation=True)
        )
    for file_format in ReportFormat:
        for language in ReportLanguage if arguments.output_directory else [ReportLanguage.EN]:
            data = measure_step(f"{file_format}, {language}", partial(render_report, report, file_format, language))
            if arguments.output_directory:
                (arguments.output_directory / f"report-{language}.{file_format}").write_bytes(data)
    total = report.total
    print(f"{len(report.stations)} stations, {total.onset_count:,} onsets, {total.ice_alert_count:,} alerts")
    print_markdown_table(("Step", "CPU s", "Elapsed s"), rows)


if __name__ == "__main__":
    main()
