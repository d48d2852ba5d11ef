"""Measure the CPU time and the memory of a plan, from the sections' forecasts to the JSON of every depot.

The forecasts are simulated: 48 hours on roads of 200 km, with depots of 100 km, frost that varies over about 10 km,
and snow on a quarter of the roads. A tenth of the depots have logged a run.
"""

import tracemalloc
from dataclasses import replace

import numpy as np
from pydantic import TypeAdapter
from scipy.ndimage import gaussian_filter1d
from support.measurement import create_parser, measure_cpu_s, print_markdown_table

from roadice.gateway.plans.payloads import DepotPlanPayload, compute_totals
from roadice.models.domain.arrays import HOUR
from roadice.models.domain.readings import SurfaceState
from roadice.models.domain.risk_level import DEFAULT_THRESHOLD
from roadice.models.planning.assessment import PlanningInput, SectionNeeds, assess_sections
from roadice.models.planning.dosing.past_runs import PastRun
from roadice.models.planning.invalidation import find_conflicts
from roadice.models.planning.items import PlanItem
from roadice.models.planning.planner import build_plan
from roadice.models.planning.section_input import select_hourly_forecast
from roadice.models.planning.table import load_default_table
from roadice.models.roads.forecasting import compute_section_forecasts
from roadice.models.roads.network import FeatureKind, Road, RoadFeature, RoadLine
from roadice.models.roads.section_forecasts import SectionForecasts
from roadice.models.roads.sectioning import build_section_table

NOW = 1_768_485_600  # 14:00 UTC
END = NOW + 19 * HOUR
ROAD_KM, DEPOT_KM, HOUR_COUNT = 200, 100, 48
REPEAT_COUNT = 3
DEPOT_LIST = TypeAdapter(list[DepotPlanPayload])


def simulate_forecasts(section_count: int) -> SectionForecasts:
    roads = [
        Road(
            f"G{index}",
            (RoadLine((30, 31.8), (100 + index / 50,) * 2, start_km=0, end_km=ROAD_KM),),
            tuple(RoadFeature(FeatureKind.DEPOT, km, km + DEPOT_KM, name=f"{index}/{km}") for km in (0, DEPOT_KM)),
        )
        for index in range(section_count // ROAD_KM)
    ]
    table, rng = build_section_table(roads, []), np.random.default_rng(0)
    site_c = 12 * gaussian_filter1d(rng.normal(size=len(table)), 10)
    temp_c = np.float32(site_c[:, None] + 2 + 4 * np.cos(np.arange(HOUR_COUNT + 1) * np.pi / 12))
    is_snowing = (table.road_index[:, None] % 4 == 0) & (np.arange(HOUR_COUNT) > 8) & (temp_c[:, 1:] < 0)
    probability = (0.8 / (1 + np.exp(2 * temp_c + 1)))[:, None].repeat(3, axis=1)
    cumulative, unknown = np.maximum.accumulate(probability, axis=2), compute_section_forecasts(table, [], {}, NOW)
    return replace(
        unknown,
        expires_at=np.full(len(table), END),
        surface_temp_c=temp_c[:, None] + np.float32([[-1], [0], [1]]),
        probability=cumulative,
        slippery_probability=cumulative[:, 0, : unknown.slippery_probability.shape[1]],
        hourly_probability=probability[..., 1:],
        surface_state=np.float32(np.where(is_snowing, SurfaceState.SNOW, SurfaceState.MOIST)),
        rain_mm=np.zeros(is_snowing.shape, np.float32),
        snow_mm=np.float32(0.5 * is_snowing),
        water_mm=np.full(is_snowing.shape, 0.05, np.float32),
    )


def make_plan(forecasts: SectionForecasts) -> tuple[SectionNeeds, dict[str, list[PlanItem]]]:
    table = forecasts.table
    stretches = (replace(table.get_stretch(road.rows.start), end_km=DEPOT_KM) for road in table.roads[::5])
    inputs = PlanningInput(
        now=NOW,
        sections=table,
        forecast=select_hourly_forecast(forecasts, NOW, DEFAULT_THRESHOLD),
        threshold=DEFAULT_THRESHOLD,
        precipitation_at=np.zeros(len(table), dtype=np.int64),
        response_s={road.name: HOUR for road in table.roads},
        runs=[PastRun(stretch, NOW - 2 * HOUR, "dry_salt", 10) for stretch in stretches],
    )
    needs = assess_sections(inputs, load_default_table(), END)
    return needs, build_plan(needs, END)


def encode_plan(forecasts: SectionForecasts) -> bytes:
    depots = [
        {"depot": depot, "revision": 0, "totals": compute_totals(items), "items": items, "accepted": None}
        for depot, items in make_plan(forecasts)[1].items()
    ]
    return DEPOT_LIST.dump_json(DEPOT_LIST.validate_python(depots))


def measure_network(section_count: int) -> list[float]:
    forecasts = simulate_forecasts(section_count)
    needs, plan = make_plan(forecasts)
    plan_s = measure_cpu_s(lambda: encode_plan(forecasts), REPEAT_COUNT)
    check_s = measure_cpu_s(
        lambda: [find_conflicts(needs, name, items, items, NOW, END) for name, items in plan.items()], REPEAT_COUNT
    )
    tracemalloc.start()
    encode_plan(forecasts)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return [section_count, sum(map(len, plan.values())), plan_s, peak_bytes / 2**20, check_s]


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--sections", type=int, nargs=2, default=[10_000, 100_000], metavar="N")
    small, large = map(measure_network, parser.parse_args().sections)
    formats = ",.0f", ",.0f", ".2f", ".0f", ".2f"
    print_markdown_table(
        ("Sections", "Stretches", "Plan, CPU s", "Peak memory, MiB", "Check of every depot's plan, CPU s"),
        [
            *([format(value, spec) for value, spec in zip(row, formats, strict=True)] for row in (small, large)),
            [f"{second / first:.1f} times" for first, second in zip(small, large, strict=True)],
        ],
    )


if __name__ == "__main__":
    main()
