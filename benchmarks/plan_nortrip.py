"""Set the plan beside the real saltings of NORTRIP's Stockholm street, from July 2010 to June 2011.

A plan is made at 14:00 each day for 24 hours, with the default table, and its passes are carried out at their latest
start. The observations stand in for the forecast, so this tests the planning and not the forecasting. The data has no
ice sensor. An hour counts as slippery if the surface is at or below 0 °C and the road is wet by its sensor,
precipitation falls, or the surface is below the dew point. The real salt itself keeps that sensor wet.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import cohen_kappa_score
from support.measurement import create_parser, print_markdown_table

from roadice.models.domain.arrays import DAY, HOUR
from roadice.models.domain.readings import SurfaceState
from roadice.models.physics.humidity import compute_dew_point_c
from roadice.models.planning.assessment import PlanningInput, assess_sections
from roadice.models.planning.dosing.conditions import MIN_PRECIPITATION_MM, NOT_DUE, HourlyForecast
from roadice.models.planning.dosing.past_runs import PastRun
from roadice.models.planning.planner import build_plan
from roadice.models.planning.table import load_default_table
from roadice.models.roads.network import Road, RoadLine
from roadice.models.roads.sectioning import build_section_table

DECISION_HOUR = 14
FORECAST_HOURS = 32
MIN_WET_MV = 1.5  # the sensor reads about 0 or about 3
COLUMNS = {
    "T2m (deg C)": "air_c",
    "RH (%)": "humidity_pct",
    "Rain (mm/hr)": "rain_mm",
    "Snow (mm/hr)": "snow_mm",
    "Road wetness (mV)": "wetness_mv",
    "Road surface temperature (deg C)": "surface_c",
    "M_salting(na) (g/m^2)": "salt_g_m2",
}


def read_hourly_table(path: Path) -> pd.DataFrame:
    """Read a NORTRIP table, indexed by the seconds of its own clock."""
    table = pd.read_csv(path, sep="\t", na_values=[-99], skipinitialspace=True).rename(
        columns=lambda name: COLUMNS.get(name.strip(), name)
    )
    return table.set_index(pd.to_datetime(table[["Year", "Month", "Day", "Hour"]]).dt.as_unit("s").astype("int64"))


def build_forecast(hours: pd.DataFrame, now: int) -> HourlyForecast:
    dew_point_c = compute_dew_point_c(hours.air_c.to_numpy(), hours.humidity_pct.to_numpy())
    is_moist = (hours.wetness_mv >= MIN_WET_MV) | (hours.surface_c < dew_point_c)
    is_slippery = (hours.surface_c <= 0) & (is_moist | (hours.rain_mm + hours.snow_mm >= MIN_PRECIPITATION_MM))
    state = np.where(is_moist, SurfaceState.MOIST, SurfaceState.DRY)
    temps_c = hours.surface_c, hours.surface_c
    columns = is_slippery, is_slippery, *temps_c, state, hours.rain_mm, hours.snow_mm, state * np.nan
    not_due = np.array([NOT_DUE])
    return HourlyForecast(now, not_due, not_due, *(np.float32([column]) for column in columns))


def simulate_passes(weather: pd.DataFrame, days: range) -> tuple[pd.DataFrame, list[int]]:
    """Return the planned passes, and the decision times whose 24 hours all have a surface temperature."""
    line = RoadLine((59.17, 59.179), (18.3, 18.3), start_km=0, end_km=1)
    sections, table = build_section_table([Road("street", (line,))], []), load_default_table()
    wet_times = weather.index[weather.rain_mm + weather.snow_mm >= MIN_PRECIPITATION_MM].to_numpy()
    runs, rows, complete_days = [], [], []
    for now in days:
        inputs = PlanningInput(
            now=now,
            sections=sections,
            forecast=build_forecast(weather.loc[now : now + (FORECAST_HOURS - 1) * HOUR], now),
            threshold=0.5,
            precipitation_at=np.array([wet_times[wet_times < now].max(initial=0)]),
            response_s={"street": HOUR},
            runs=runs,
        )
        [[item]] = build_plan(assess_sections(inputs, table, now + DAY), now + DAY).values()
        complete_days += [now] * bool(weather.surface_c.loc[now : now + DAY - HOUR].notna().all())
        for planned in item.passes:
            rate_g_m2 = planned.rate_g_m2 * planned.application_count
            runs.append(PastRun(item.stretch, planned.start_by, planned.material, rate_g_m2))
            salt_g_m2 = rate_g_m2 * table.materials_by_name[planned.material].salt_fraction
            rows.append({"day": now, "time": planned.start_by, "from": planned.start_from, "salt_g_m2": salt_g_m2})
    return pd.DataFrame(rows), complete_days


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("directory", type=Path, help="the directory with meteorology.txt and activity.txt")
    directory = parser.parse_args().directory
    weather, activity = (read_hourly_table(directory / name) for name in ("meteorology.txt", "activity.txt"))
    first_day = int(weather.index[0]) + DECISION_HOUR * HOUR
    planned, days = simulate_passes(weather, range(first_day, int(weather.index[-1]) - DAY, DAY))
    real = activity[activity.salt_g_m2 > 0].salt_g_m2.rename_axis("time").reset_index()
    real["day"] = first_day + (real.time - first_day) // DAY * DAY
    print(f"{len(real)} real saltings, of which {real.day.isin(days).sum()} are on days with complete readings\n")
    days = [day for day in days if real.day.min() <= day <= real.day.max() or day in set(planned.day)]
    real, planned = real[real.day.isin(days)], planned[planned.day.isin(days)]
    is_real, is_planned = np.isin(days, real.day), np.isin(days, planned.day)
    shared = real[real.day.isin(planned.day)].merge(planned, on="day", suffixes=("", "_planned"))
    shared["offset_h"] = (shared.time - shared.time.clip(shared["from"], shared.time_planned)) / HOUR
    offsets_h = shared.loc[shared.offset_h.abs().groupby(shared.time).idxmin()].offset_h
    daily_g_m2 = pd.concat([table.groupby("day").salt_g_m2.sum() for table in (real, planned)], axis=1, join="inner")
    hour_counts = (real.time % DAY // HOUR).value_counts()
    rows = {
        "Days from the first to the last salting, and others with a plan": len(days),
        "Days salted by both": (is_real & is_planned).sum(),
        "Only by the city": (is_real & ~is_planned).sum(),
        "Only by the plan": (~is_real & is_planned).sum(),
        "Cohen's kappa": f"{cohen_kappa_score(is_real, is_planned):.2f}",
        "Real saltings on shared days": len(offsets_h),
        "Of those, within 1 h of a start window": (offsets_h.abs() <= 1).sum(),
        "Median distance from the nearest window, h": f"{offsets_h.abs().median():.1f}",
        f"Real saltings at {hour_counts.idxmax():02}:00": hour_counts.max(),
        "Passes: city, plan": f"{len(real)}, {len(planned)}",
        "Median salt of a pass in g/m²: city, plan": f"{real.salt_g_m2.median():.0f}, {planned.salt_g_m2.median():.0f}",
        "Salt of the winter in g/m²: city, plan": f"{real.salt_g_m2.sum():.0f}, {planned.salt_g_m2.sum():.0f}",
        "Rank correlation of the salt on shared days": f"{daily_g_m2.corr('spearman').iloc[0, 1]:.2f}",
    }
    print_markdown_table(("", ""), ([name, str(value)] for name, value in rows.items()))


if __name__ == "__main__":
    main()
