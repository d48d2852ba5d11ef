"""Check the untrained heat balance against NORTRIP's year of one street and METRo's test cases, and time it.

No constant of the heat balance was chosen on these data. NORTRIP's observed weather stands in for a run, so its
scores exclude the error of a weather forecast.
"""

import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from plan_nortrip import MIN_WET_MV, read_hourly_table
from support.measurement import create_parser, print_markdown_table
from support.metro_cases import MetroCase, read_metro_case

from roadice.models.domain.arrays import HOUR, Doubles
from roadice.models.domain.readings import Quantity, Readings, SurfaceState
from roadice.models.domain.station import Station, Treatment
from roadice.models.domain.weather import PointWeather, WeatherRunId, WeatherVariable
from roadice.models.features.neighbour_features import Neighbourhood
from roadice.models.inference.fallback import FallbackForecaster
from roadice.models.inference.station_forecaster import StationForecaster
from roadice.models.physics.heat_balance import run_heat_balance
from roadice.models.physics.humidity import compute_dew_point_c
from roadice.models.physics.site import DEFAULT_SITE_PHYSICS, SitePhysics
from roadice.models.physics.surface_balance import EMISSIVITY, SurfaceStores
from roadice.models.physics.timeline import FUTURE_HOURS, OFFSETS_S, PAST, PAST_HOURS, RecentConditions

STREET = Station("street", 59.17, 18.3)
STREET_UTC_OFFSET_S = HOUR
# A canyon 23 m wide and 27.5 m deep sees 0.36 of the sky. Its asphalt has an albedo of 0.15.
STREET_SITES = {"default": DEFAULT_SITE_PHYSICS, "canyon": SitePhysics(absorptivity=0.85 * 0.36, sky_view=0.36)}
WINTER_MONTHS = (11, 12, 1, 2, 3)
LEADS_H = np.array([1, 3, 6, 12, 24, 48])
ISSUE_INTERVAL_H = 13  # so that the issue times cover the day
FREE_STEP_H, TREATMENT_H = 12, 6
MIN_WET_MM, FULLY_WET_MM = 0.02, 0.3
MIN_VERIFIED_HOURS = 6
BATCH_SIZE = 1000
WEATHER_COLUMNS = [variable.name.lower() for variable in WeatherVariable]


def read_street(directory: Path) -> pd.DataFrame:
    """Return NORTRIP's hours by UTC timestamp, with the columns of WEATHER_COLUMNS and of the road."""
    hours = read_hourly_table(directory / "meteorology.txt")
    hours["salt_g_m2"] = read_hourly_table(directory / "activity.txt").salt_g_m2.groupby(level=0).sum()
    hours.index -= STREET_UTC_OFFSET_S
    precipitation = hours.rain_mm + hours.snow_mm
    return hours.assign(
        air_temp_c=hours.air_c,
        dew_point_c=compute_dew_point_c(hours.air_c.to_numpy(), hours.humidity_pct.to_numpy()),
        wind_speed_m_s=hours["FF (m/s)"],
        cloud_fraction=hours["Cloud cover (fraction)"],
        precipitation_mm_h=precipitation,
        snow_fraction=hours.snow_mm / precipitation,
        shortwave_w_m2=hours["Global radiation (W/m^2)"].clip(lower=0),
        longwave_w_m2=hours["Longwave radiation (W/m^2)"],
        salt_g_m2=hours.salt_g_m2.fillna(0),
        is_winter=hours.Month.isin(WINTER_MONTHS),
    )


def forecast_road(
    station: Station,
    road: pd.DataFrame,
    weather: pd.DataFrame | None,
    issue_times: Sequence[int],
    site: SitePhysics = DEFAULT_SITE_PHYSICS,
    treatments: Sequence[Treatment] = (),
) -> Doubles:
    """Return the medians [issue time, 48 hours] that a station with no trained model issues; NaN past its horizon."""
    columns = {Quantity[name.upper()]: values.to_numpy() for name, values in road.items()}
    forecaster = StationForecaster(station, Readings.from_columns(road.index, columns), treatments=treatments)
    forecaster.model, neighbourhood = FallbackForecaster(site_physics=site), Neighbourhood([station])
    medians_c = np.full((len(issue_times), 48), np.nan)
    for row, now in zip(medians_c, issue_times, strict=True):
        point_weather, times = None, now // HOUR * HOUR + OFFSETS_S
        if weather is not None:
            values = weather.reindex(index=times, columns=WEATHER_COLUMNS).to_numpy(np.float32).T
            point_weather = PointWeather(WeatherRunId("benchmark", now), int(times[0]), values)
        [context] = neighbourhood.compute_current_context(forecaster.build_summary(now)[None], now)
        forecast = forecaster.issue_forecast(now, context, point_weather)
        if not forecast.estimated:
            hourly_c = forecast.surface_temp_c[1, forecast.horizon.lead_array_min % 60 == 0]
            row[: len(hourly_c)] = hourly_c
    return medians_c


def build_conditions(anchor: int, weather: Doubles, surface_c: Doubles, stores: Doubles) -> RecentConditions:
    """Return conditions from `weather` [row, variable, hour], `surface_c` [row, PAST] and `stores` [4, row, PAST]."""
    air_c, dew_c = weather[:, WeatherVariable.AIR_TEMP_C, PAST], weather[:, WeatherVariable.DEW_POINT_C, PAST]
    is_measured, wetness = np.ones(surface_c.shape, dtype=bool), np.minimum(stores[:3].sum(axis=0) / FULLY_WET_MM, 1)
    anchors, last_stores = np.full(len(weather), anchor), SurfaceStores(*stores[..., -1])
    return RecentConditions(anchors, surface_c, air_c, dew_c, *[is_measured] * 3, wetness, last_stores)


def run_free(hours: pd.DataFrame, site: SitePhysics, salt_g_m2: Doubles) -> pd.DataFrame:
    """Run through the year on the model's own temperatures and stores, so that it sees no road sensor."""
    filled = hours[["air_temp_c", "dew_point_c"]].interpolate(limit_direction="both")
    weather = hours.assign(**filled)[WEATHER_COLUMNS].to_numpy().T
    surface_c, stores = filled.air_temp_c.to_numpy(copy=True), np.zeros((len(SurfaceStores._fields), len(hours)))
    end = len(hours) - FUTURE_HOURS - 1
    anchors = np.union1d(np.arange(PAST_HOURS, end, FREE_STEP_H), np.flatnonzero(salt_g_m2)).tolist()
    for anchor in anchors:
        stores[-1, anchor] += salt_g_m2[anchor]
        past, future = slice(anchor - PAST_HOURS, anchor + 1), slice(anchor + 1, anchor + 1 + FREE_STEP_H)
        window = weather[None, :, past.start : past.stop + FUTURE_HOURS]
        conditions = build_conditions(hours.index[anchor], window, surface_c[None, past], stores[:, None, past])
        surface = run_heat_balance(STREET, conditions, window, site, FREE_STEP_H).surface
        surface_c[future], stores[:, future] = surface.temp_c[0], np.array(surface.stores)[:, 0]
    modelled = hours.assign(error_c=surface_c - hours.surface_c, water_mm=stores[0])
    return modelled.iloc[7 * 24 : end]  # after a week of spin-up


def print_free_runs(hours: pd.DataFrame) -> None:
    salt_g_m2, air_error_c = hours.salt_g_m2.to_numpy(), hours.air_temp_c - hours.surface_c
    runs = {f"Heat balance, {name} site": run_free(hours, site, salt_g_m2) for name, site in STREET_SITES.items()}
    runs["The same without the saltings"] = run_free(hours, STREET_SITES["canyon"], 0 * salt_g_m2)
    runs["Air temperature; wet for 6 h after precipitation"] = hours.assign(
        error_c=air_error_c, water_mm=hours.precipitation_mm_h.rolling(7, min_periods=1).sum()
    ).iloc[7 * 24 : -FUTURE_HOURS - 1]
    rows = []
    for name, run in runs.items():
        winter_c, sensed = run.error_c[run.is_winter], run.dropna(subset="wetness_mv")
        is_wet, is_frozen = sensed.wetness_mv >= MIN_WET_MV, sensed.surface_c < 0
        is_correct = (sensed.water_mm > MIN_WET_MM) == is_wet
        errors_c = run.error_c.abs().mean(), run.error_c.mean(), winter_c.abs().mean(), winter_c.mean()
        fractions = is_correct[is_wet].mean(), is_correct[~is_wet].mean(), is_correct[is_wet & is_frozen].mean()
        rows.append([name, *(f"{value:.2f}" for value in errors_c), *(f"{value:.0%}" for value in fractions)])
    headers = "MAE", "Bias", "Winter MAE", "Winter bias", "Wet hours found", "Dry hours found", "Wet below 0 °C found"
    print_markdown_table(("Free-running", *headers), rows)


def print_coupled_runs(hours: pd.DataFrame) -> None:
    state = np.where(hours.wetness_mv >= MIN_WET_MV, SurfaceState.WET, SurfaceState.DRY) + 0 * hours.wetness_mv
    road = hours[["air_temp_c", "dew_point_c"]].assign(surface_temp_c=hours.surface_c, surface_state=state)
    saltings = hours.salt_g_m2[hours.salt_g_m2 > 0]
    treatments = [Treatment(start, start + TREATMENT_H * HOUR, amount) for start, amount in saltings.items()]
    indices = np.arange(PAST_HOURS, len(hours) - FUTURE_HOURS, ISSUE_INTERVAL_H)
    issue_times, surface_c = hours.index[indices].tolist(), hours.surface_c.to_numpy()
    forecasts_c = {"Persistence": surface_c[indices, None].repeat(48, axis=1)}
    forecasts_c["No weather, default site"] = forecast_road(STREET, road, None, issue_times, treatments=treatments)
    for name, site in STREET_SITES.items():
        forecasts_c[f"Observed weather, {name} site"] = forecast_road(
            STREET, road, hours, issue_times, site, treatments
        )
    errors_c = np.array(list(forecasts_c.values()))[..., LEADS_H - 1] - surface_c[indices[:, None] + LEADS_H]
    is_complete = ~np.isnan(errors_c[0] + errors_c[-1]).any(axis=1)
    for period, is_scored in (("Year", is_complete), ("Winter", is_complete & hours.is_winter.to_numpy()[indices])):
        maes_c = abs(errors_c[:, is_scored]).mean(axis=1)
        rows = ([name, *map(format_celsius, row)] for name, row in zip(forecasts_c, maes_c, strict=True))
        print_markdown_table((f"{period}, MAE of {is_scored.sum()} forecasts", *(f"{h} h" for h in LEADS_H)), rows)


def format_celsius(value: float) -> str:
    return "" if np.isnan(value) else f"{value:.2f}"


def interpolate_series(series: pd.Series, now: int) -> Doubles:
    """Return the values at the 48 hours after `now`; NaN outside the series."""
    known = series.dropna()
    return np.interp(now + HOUR * np.arange(1, 49), known.index, known, left=np.nan, right=np.nan)


def compare_with_metro(case: MetroCase, roadcast: pd.DataFrame) -> list[str]:
    """Forecast from the last reading, with our radiation and then with the radiation that METRo absorbed."""
    now = int(case.road.surface_temp_c.last_valid_index())
    metro_c, is_day = interpolate_series(roadcast.st, now), interpolate_series(roadcast.sf, now) > 0
    hourly_sun = roadcast.sf.groupby(-(-roadcast.index // HOUR) * HOUR).mean()
    same_radiation = case.weather.assign(shortwave_w_m2=hourly_sun, longwave_w_m2=roadcast.ir / EMISSIVITY)
    open_site = DEFAULT_SITE_PHYSICS._replace(absorptivity=1, sky_view=1)
    [difference_c] = forecast_road(case.station, case.road, case.weather, [now]) - metro_c
    [residual_c] = forecast_road(case.station, case.road, same_radiation, [now], open_site) - metro_c
    values_c = abs(difference_c[:6]), abs(difference_c), difference_c[is_day], difference_c[~is_day], abs(residual_c)
    means = [format_celsius(pd.Series(values).mean()) for values in values_c]
    hour_count = np.count_nonzero(~np.isnan(difference_c))
    return [case.station.id, case.station.structure, str(hour_count), *means]


def verify_metro_case(case: MetroCase) -> list[str] | None:
    """Forecast from the first reading within the weather forecast, if later readings can verify that."""
    observed_c = case.road.surface_temp_c.dropna()
    if (covered_c := observed_c.loc[case.weather.index[0] :]).empty:
        return None
    now = int(covered_c.index[0])
    future_c = interpolate_series(observed_c, now)
    [error_c] = forecast_road(case.station, case.road, case.weather, [now]) - future_c
    if (is_known := ~np.isnan(error_c)).sum() < MIN_VERIFIED_HOURS:
        return None
    values_c = abs(error_c), error_c, abs(future_c - covered_c.iloc[0])
    history_h = (now - observed_c.index[0]) / HOUR
    return [case.station.id, f"{history_h:.0f}", str(is_known.sum()), *(f"{x[is_known].mean():.1f}" for x in values_c)]


def print_metro_cases(directory: Path) -> None:
    cases = [read_metro_case(path.parent) for path in sorted(directory.glob("*/station.xml"))]
    print_markdown_table(
        ("Case", "Structure", "Hours", "First 6 h", "All hours", "Mean by day", "Mean at night", "With its radiation"),
        [compare_with_metro(case, case.roadcast) for case in cases if case.roadcast is not None],
    )
    print_markdown_table(
        ("Case", "Hours of history", "Hours verified", "MAE", "Bias", "MAE of persistence"),
        filter(None, map(verify_metro_case, cases)),
    )


def print_cpu_times(hours: pd.DataFrame) -> None:
    complete = hours[hours.is_winter].dropna(subset=["air_temp_c", "dew_point_c", "surface_c"])
    indices = np.arange(BATCH_SIZE)[:, None] + np.arange(len(OFFSETS_S))
    weather = complete[WEATHER_COLUMNS].to_numpy()[indices].swapaxes(1, 2)
    surface_c, rows = complete.surface_c.to_numpy()[indices[:, PAST]], []
    for point_count, repeat_count in ((BATCH_SIZE, 5), (1, 200)):
        stores = np.zeros((len(SurfaceStores._fields), point_count, PAST_HOURS + 1))
        conditions = build_conditions(complete.index[0], weather[:point_count], surface_c[:point_count], stores)
        durations_s = []
        for _ in range(repeat_count):
            started_at = time.process_time()
            run_heat_balance(STREET, conditions, weather[:point_count])
            durations_s.append(time.process_time() - started_at)
        rows.append([str(point_count), f"{1000 * np.median(durations_s) / point_count:.3f}"])
    print_markdown_table(("Points in the batch", "CPU for each point, ms"), rows)


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("data_directory", type=Path, help="the directory that contains nortrip/ and metro/")
    directory = parser.parse_args().data_directory
    hours = read_street(directory / "nortrip")
    print_metro_cases(directory / "metro")
    print_cpu_times(hours)
    print_free_runs(hours)
    print_coupled_runs(hours)


if __name__ == "__main__":
    main()
