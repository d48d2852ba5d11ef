"""Inject faults into a real network's sensors, and measure the detection rate and the false-positive rate.

Sections:
  unmodified  the values that are excluded when no fault is injected
  checks      spikes and stuck sensors, which the single-station checks must flag
  drift       drifts, biases and stuck state sensors, which the comparison with neighbours must detect
  mountains   biases in simulated mountain networks
  forecast    the effect of one false reading on the forecast
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from score_forecasts import AIR_TEMP_RANGE_C, CASE_INDEX, MAX_DAILY_DEFICIT_C
from support.dataset import DEFAULT_MAPPING, add_data_argument, load_data_source
from support.measurement import create_parser

from roadice.feeds.simulator.network import simulate_network
from roadice.models.domain.arrays import DAY, HOUR, Doubles, Floats, Indices, Mask
from roadice.models.domain.readings import Quantity, Readings, SurfaceState
from roadice.models.domain.station import Outage, Station
from roadice.models.evaluation.backtest import get_issue_times
from roadice.models.evaluation.forecast_table import ModelPeriod, build_forecast_table
from roadice.models.quality.checks import QUALITY_LOOKBACK_S, QualityFlag, clean_readings
from roadice.models.quality.fault_detection import FaultDetector
from roadice.models.training.data_source import InMemoryLoader, TrainingDataSource
from roadice.models.training.pipeline import train_model
from roadice.models.training.task_runners import SerialRunner

type FaultInjector = Callable[[Floats, Doubles], ArrayLike]  # (values, days since the onset) -> faulty values

ROAD, AIR, STATE = Quantity.SURFACE_TEMP_C, Quantity.AIR_TEMP_C, Quantity.SURFACE_STATE
SPIKE_STRIDE, STUCK_STRIDE, FALSE_READING_STRIDE, FAULTY_STATION_STRIDE = 50, 200, 25, 6
STUCK_DURATION_S = 6 * HOUR
DRIFT_ROUND_COUNT = 2
MIN_DRIFT_ONSET_S = 7 * DAY
MIN_FAULTY_FRACTION = 0.3  # of a station's readings, for an injected fault to count as a trial
MOUNTAIN_SEEDS = range(100, 106)
FALSE_READING_ERROR_C = 15
FORECAST_PERIOD_S = 14 * DAY
MAX_FORECAST_CHANGE_C = 0.5


@dataclass(frozen=True)
class SensorNetwork:
    """Stations, and their readings by station id."""

    stations: Sequence[Station]
    readings: Mapping[str, Readings]

    @cached_property
    def outages(self) -> dict[str, tuple[Outage, ...]]:
        """The outages that fault detection finds in the readings."""
        times = np.concatenate([readings.times for readings in self.readings.values()])
        detector = FaultDetector(self.stations, InMemoryLoader(self.readings))
        return detector.process_period({}, int(times.min()), int(times.max()))

    def get_outages(self, station_id: str, quantity: Quantity) -> list[Outage]:
        return [outage for outage in self.outages.get(station_id, ()) if outage.quantity is quantity]

    def replace_readings(self, readings: Mapping[str, Readings]) -> SensorNetwork:
        return SensorNetwork(self.stations, {**self.readings, **readings})


def replace_values(
    readings: Readings, rows: Indices | Mask | slice, new_values: ArrayLike, quantity: Quantity = ROAD
) -> Readings:
    values = readings.values.copy()
    values[rows, quantity] = new_values
    return replace(readings, values=values)


def find_valid_rows(readings: Readings) -> Indices:
    """Return the rows whose road temperature passes the single-station checks."""
    return np.flatnonzero(~np.isnan(clean_readings(readings).values[:, ROAD]))


def print_rate(label: str, outcomes: Iterable[bool], note: str = "") -> None:
    samples = np.fromiter(outcomes, dtype=bool)
    rate = f"{samples.mean():.2%}" if len(samples) else "n/a"
    print(f"{label:72} {rate:>7} of {len(samples):>10,}  {note}".rstrip(), flush=True)


def run_spike_trials(network: SensorNetwork, rng: np.random.Generator, min_c: float, max_c: float) -> Iterator[bool]:
    """Raise or lower one reading in SPIKE_STRIDE, and yield whether that reading is flagged."""
    for readings in network.readings.values():
        rows = find_valid_rows(readings)[rng.integers(SPIKE_STRIDE) :: SPIKE_STRIDE]
        spikes_c = rng.uniform(min_c, max_c, len(rows)) * rng.choice([-1, 1], len(rows))
        faulty = replace_values(readings, rows, readings.values[rows, ROAD] + spikes_c)
        yield from clean_readings(faulty).flags[rows, ROAD] != QualityFlag.GOOD


def run_stuck_trials(network: SensorNetwork, rng: np.random.Generator) -> Iterator[bool]:
    """Hold a sensor at its value, and yield whether it is flagged. Skip a trial with no reading in its last hour."""
    for readings in network.readings.values():
        for onset in readings.times[find_valid_rows(readings)[rng.integers(STUCK_STRIDE) :: STUCK_STRIDE]]:
            window = readings.select_time_range(onset - QUALITY_LOOKBACK_S, onset + STUCK_DURATION_S)
            rows = np.flatnonzero((window.times >= onset) & ~np.isnan(window.values[:, ROAD]))
            if window.times[rows[-1]] > onset + STUCK_DURATION_S - HOUR:
                yield clean_readings(replace_values(window, rows, window.values[rows[0], ROAD])).flags[rows, ROAD].any()


def run_drift_trials(
    network: SensorNetwork, rng: np.random.Generator, drift_c: float, ramp_days: int, deadline_days: int
) -> Iterator[bool]:
    """Drift every road sensor from a random onset, and yield whether an outage starts within `deadline_days`."""
    for _ in range(DRIFT_ROUND_COUNT):
        faulty_readings, onsets = {}, {}
        for station_id, readings in network.readings.items():
            times = readings.times[find_valid_rows(readings)]
            if len(times):
                times = times[(times > times[0] + MIN_DRIFT_ONSET_S) & (times < times[-1] - deadline_days * DAY)]
            if not len(times):
                continue
            onset = rng.choice(times)
            if any(outage.start <= onset < (outage.end or np.inf) for outage in network.get_outages(station_id, ROAD)):
                continue
            age_days = (readings.times - onset) / DAY
            offsets_c = drift_c * np.clip(age_days / ramp_days, 0, 1) * (age_days <= deadline_days)
            faulty_readings[station_id] = replace_values(readings, slice(None), readings.values[:, ROAD] + offsets_c)
            onsets[station_id] = onset
        faulty = network.replace_readings(faulty_readings)
        for station_id, onset in onsets.items():
            yield any(
                0 < outage.start - onset <= deadline_days * DAY for outage in faulty.get_outages(station_id, ROAD)
            )


def measure_detection_days(
    network: SensorNetwork, quantity: Quantity, inject_fault: FaultInjector, onset_days: int
) -> Doubles:
    """Return the days from a fault's onset to its outage (infinity if none), at one station in FAULTY_STATION_STRIDE.

    The onset is `onset_days` after the station's first reading.
    """
    faulty_readings, onsets = {}, {}
    for station_id, readings in list(network.readings.items())[::FAULTY_STATION_STRIDE]:
        onset = readings.times[0] + onset_days * DAY
        rows = (readings.times >= onset) & ~np.isnan(readings.values[:, quantity])
        if rows.mean() > MIN_FAULTY_FRACTION:
            values = inject_fault(readings.values[rows, quantity], (readings.times[rows] - onset) / DAY)
            faulty_readings[station_id], onsets[station_id] = replace_values(readings, rows, values, quantity), onset
    faulty, delays_s = network.replace_readings(faulty_readings), []
    for station_id, onset in onsets.items():
        starts = [outage.start for outage in faulty.get_outages(station_id, quantity) if (outage.end or np.inf) > onset]
        delays_s.append(max(min(starts, default=np.inf) - onset, 0))
    return np.array(delays_s) / DAY


def create_bias_injector(bias_c: float) -> FaultInjector:
    return lambda values, _age_days: values + bias_c


def find_healthy_rows(readings: Readings, station: Station) -> Mask:
    """Return the road temperatures that pass the daily rule of score_forecasts.py, applied to solar days."""
    road_c, air_c = readings.values[:, ROAD], pd.Series(readings.values[:, AIR])
    solar_days = (readings.times + station.longitude / 360 * DAY) // DAY
    deficits_c = air_c.where(air_c.between(*AIR_TEMP_RANGE_C)) - road_c
    has_failed_sensor = deficits_c.groupby(solar_days).transform("median") > MAX_DAILY_DEFICIT_C
    return ~np.isnan(road_c) & ~has_failed_sensor.to_numpy()


def print_exclusion_rates(network: SensorNetwork, _rng: np.random.Generator) -> None:
    pairs = [(network.readings[station.id], station) for station in network.stations if station.id in network.readings]
    flags = np.vstack(
        [clean_readings(readings, network.outages.get(station.id, ()), station).flags for readings, station in pairs]
    )
    is_measured = ~np.isnan(np.vstack([readings.values for readings, _ in pairs]))
    is_healthy = np.concatenate([find_healthy_rows(readings, station) for readings, station in pairs])
    is_flagged = flags != QualityFlag.GOOD
    by_neighbours = np.isin(flags[:, ROAD], (QualityFlag.NEIGHBOURS, QualityFlag.DRIFT))
    by_checks = is_flagged[:, ROAD] & ~by_neighbours
    print_rate("unmodified values excluded", is_flagged[is_measured])
    print_rate("unmodified road temperatures excluded by single-station checks", by_checks[is_measured[:, ROAD]])
    print_rate("unmodified road temperatures excluded by neighbour comparison", by_neighbours[is_measured[:, ROAD]])
    print_rate("healthy road temperatures excluded by neighbour comparison", by_neighbours[is_healthy])
    print_rate("healthy road temperatures excluded in total", is_flagged[is_healthy, ROAD])
    print_rate("unmodified surface states excluded as stuck", flags[is_measured[:, STATE], STATE] == QualityFlag.STUCK)
    for station_id in network.outages:
        if outages := network.get_outages(station_id, ROAD):
            durations = (f"{(outage.end - outage.start) / DAY:.1f} d" if outage.end else "open" for outage in outages)
            print(f"  road sensor outages at station {station_id}: {', '.join(durations)}")


def print_check_rates(network: SensorNetwork, rng: np.random.Generator) -> None:
    print_rate("spikes of 8 to 20 °C flagged immediately", run_spike_trials(network, rng, 8, 20))
    print_rate("spikes of 8 °C flagged immediately", run_spike_trials(network, rng, 8, 8))
    print_rate(f"stuck sensors flagged within {STUCK_DURATION_S // HOUR} h", run_stuck_trials(network, rng))


def print_drift_rates(network: SensorNetwork, rng: np.random.Generator) -> None:
    for drift_c, ramp_days, deadline_days in ((2, 1, 3), (2, 3, 6), (2, 14, 17), (-2, 1, 3), (-4, 1, 3)):
        label = f"drifts of {drift_c:+} °C over {ramp_days} d detected within {deadline_days} d of onset"
        print_rate(label, run_drift_trials(network, rng, drift_c, ramp_days, deadline_days))
    for label, quantity, inject_fault, onset_days, deadline_days in (
        ("drifts of +0.05 °C a day", ROAD, lambda values, age_days: values + 0.05 * age_days, 21, 70),
        ("biases of +5 °C since installation", ROAD, create_bias_injector(5), 0, 7),
        ("state sensors stuck on dry", STATE, lambda *_: SurfaceState.DRY, 45, 7),
    ):
        delays_days = measure_detection_days(network, quantity, inject_fault, onset_days)
        note = f"median {np.median(delays_days):.1f} d"
        print_rate(f"{label} detected within {deadline_days} d", delays_days <= deadline_days, note)


def print_mountain_rates(_network: SensorNetwork, _rng: np.random.Generator) -> None:
    """Use simulated mountain networks of 20 stations over 60 days. With an odd seed, the heights are unknown."""
    networks = []
    for seed in MOUNTAIN_SEEDS:
        simulation = simulate_network(20, seed, days=60, step_min=30, faults=False, terrain="mountain")
        stations = [replace(station, height_m=None) if seed % 2 else station for station in simulation.stations]
        networks.append(SensorNetwork(stations, simulation.readings))
    outage_counts = [sum(map(len, network.outages.values())) for network in networks]
    print(f"simulated mountains, outages with no injected fault, by seed: {outage_counts}")
    for quantity, bias_c in ((ROAD, 3), (ROAD, 5), (ROAD, -5), (AIR, 6), (AIR, 15)):
        delays_days = np.concatenate(
            [measure_detection_days(network, quantity, create_bias_injector(bias_c), 30) for network in networks]
        )
        print_rate(f"simulated mountains, {quantity.name.lower()} {bias_c:+} °C detected within 5 d", delays_days <= 5)


def measure_forecast_changes_c(network: SensorNetwork, rng: np.random.Generator) -> Doubles:
    """Falsify the latest reading at one issue time in FALSE_READING_STRIDE, and return the 1 h forecast's changes."""
    data_source = TrainingDataSource(network.stations, InMemoryLoader(network.readings), network.outages)
    end = int(np.median([readings.times[-1] for readings in network.readings.values()]))
    issue_times = get_issue_times(end - FORECAST_PERIOD_S, end)
    model = train_model(data_source, end - FORECAST_PERIOD_S, None, 1, SerialRunner(), effort=0.2).model
    faulty_readings, case_keys = {}, []
    for station in network.stations:
        readings = data_source.load_readings(station.id, 0, int(issue_times[-1]))
        if not len(readings):
            continue
        trial_times = issue_times[rng.integers(FALSE_READING_STRIDE) :: FALSE_READING_STRIDE]
        rows = readings.times.searchsorted(trial_times, side="right") - 1
        is_usable = np.isin(rows, find_valid_rows(readings)) & (trial_times - readings.times[rows] < HOUR)
        rows = rows[is_usable]
        errors_c = FALSE_READING_ERROR_C * rng.choice([-1, 1], len(rows))
        faulty_readings[station.id] = replace_values(readings, rows, readings.values[rows, ROAD] + errors_c)
        case_keys += [(station.id, time, 60) for time in pd.to_datetime(trial_times[is_usable], unit="s", utc=True)]
    original_c, faulty_c = (
        build_forecast_table(source, issue_times, [ModelPeriod(int(issue_times[0]), model)], SerialRunner())
        .set_index(CASE_INDEX)
        .surface_temp_c.reindex(case_keys)
        for source in (data_source, replace(data_source, load_readings=InMemoryLoader(faulty_readings)))
    )
    return (original_c - faulty_c).abs().dropna().to_numpy()


def print_forecast_changes(network: SensorNetwork, rng: np.random.Generator) -> None:
    changes_c = measure_forecast_changes_c(network, rng)
    print_rate(
        f"errors of {FALSE_READING_ERROR_C} °C that change the 1 h forecast by under {MAX_FORECAST_CHANGE_C} °C",
        changes_c < MAX_FORECAST_CHANGE_C,
        f"mean {changes_c.mean():.2f} °C, maximum {changes_c.max():.2f} °C",
    )


SECTIONS = {
    "unmodified": print_exclusion_rates,
    "checks": print_check_rates,
    "drift": print_drift_rates,
    "mountains": print_mountain_rates,
    "forecast": print_forecast_changes,
}


def main() -> None:
    parser = create_parser(__doc__)
    add_data_argument(parser)
    parser.add_argument("--mapping", default=DEFAULT_MAPPING, help="the logs' import mapping (default: %(default)s)")
    parser.add_argument("--sections", nargs="+", choices=SECTIONS, default=SECTIONS, help="(default: all)")
    arguments = parser.parse_args()
    data_source = load_data_source(arguments.data_directory, arguments.mapping)
    network = SensorNetwork(data_source.stations, data_source.load_readings.readings)
    for name in arguments.sections:
        SECTIONS[name](network, np.random.default_rng(0))  # reseeded, so that no section depends on another


if __name__ == "__main__":
    main()
