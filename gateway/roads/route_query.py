"""Answers what a route will be like for a departure time, in the form that gRPC and JSON serialise."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import numpy as np

from roadice.errors import InvalidError
from roadice.gateway.roads.section_payloads import STRUCTURE_NAMES, get_state_name, round_probabilities, to_rounded_list
from roadice.gateway.roads.section_snapshot import SectionQuery, SectionSnapshot
from roadice.gateway.state.risk_filter import RiskFilter
from roadice.models.domain.arrays import HOUR, MINUTE
from roadice.models.domain.stretch import parse_chainage
from roadice.models.roads.route import RouteCondition, RouteForecast, RouteLeg, RoutePath, forecast_route, trace_route

DEFAULT_SPEED_KMH = 70
SPEED_RANGE_KMH = (5, 200)
MAX_LEG_COUNT = 50
MAX_ROUTE_LENGTH_KM = 10_000
MAX_DEPARTURE_AGE_S = 15 * MINUTE
MAX_DEPARTURE_LEAD_S = 240 * HOUR


@dataclass(frozen=True)
class RouteStretchPayload:
    """Consecutive sections with one condition and structure. The values are those of its worst section."""

    road: str
    from_km: float
    to_km: float
    enter_at: datetime
    condition: str
    structure: str
    name: str
    slippery: float | None
    surface_temp_c: float | None
    surface_temp_p10_c: float | None
    surface_temp_p90_c: float | None
    surface_state: str | None


@dataclass(frozen=True)
class DeparturePayload:
    depart_at: datetime
    slippery_km: float
    unknown_km: float


@dataclass(frozen=True)
class RoutePayload:
    """`alternatives` are the departures at each whole hour of the forecast. No salting is taken into account."""

    as_of: datetime
    exercise: bool
    threshold: float
    depart_at: datetime
    arrive_at: datetime
    length_km: float
    slippery_km: float
    unknown_km: float
    stretches: list[RouteStretchPayload]
    alternatives: list[DeparturePayload]


def parse_leg(text: str, snapshot: SectionSnapshot) -> RouteLeg:
    """Parse "ROAD:FROM:TO", or "ROAD" for all of it by increasing chainage. Raise InvalidError or NotFoundError."""
    name, *chainages = [text] if snapshot.table.find_road(text) else text.replace("：", ":").rsplit(":", 2)
    road = snapshot.get_road(name)
    if not chainages:
        return RouteLeg(
            road.name,
            *(float(km) for km in (snapshot.table.start_km[road.rows].min(), snapshot.table.end_km[road.rows].max())),
        )
    prefix = f"invalid leg {text[:80]!r}"
    if len(chainages) == 1:
        raise InvalidError(f"{prefix}: it must be ROAD or ROAD:FROM:TO, such as G1:K10+500:K85+000")
    kilometres = []
    for chainage in chainages:
        try:
            kilometres.append(parse_chainage(chainage))
        except ValueError as error:
            raise InvalidError(f"{prefix}: {error}", code="invalid_kilometre", values={"text": chainage[:40]}) from None
    return RouteLeg(road.name, *kilometres)


def parse_departure(text: str, now: int, zone: ZoneInfo) -> int:
    """Parse "" as now, "05:00" as the next such time in `zone`, or an ISO 8601 time, which is UTC without an offset."""
    text = text.strip().replace("：", ":")
    if not text:
        return now
    try:
        if ":" in text[:3]:
            clock_time = time.fromisoformat(text.zfill(len("00:00")))
            today = datetime.fromtimestamp(now, clock_time.tzinfo or zone)
            dates = (today.date() + timedelta(days) for days in (0, 1))
            times = (int(datetime.combine(date, clock_time, today.tzinfo).timestamp()) for date in dates)
            return next(timestamp for timestamp in times if timestamp >= now - MAX_DEPARTURE_AGE_S)
        parsed = datetime.fromisoformat(text)
        return int(parsed.replace(tzinfo=parsed.tzinfo or UTC).timestamp())
    except ValueError:
        raise InvalidError(f"depart={text[:40]!r} must be a time such as 05:00 or 2026-01-16T05:00+08:00") from None


def build_route_payload(
    snapshot: SectionSnapshot, legs: Sequence[str], departure: int, speed_kmh: float | None, *, is_simulation: bool
) -> RoutePayload:
    """Forecast the route of `legs`, which `parse_leg` reads. Raise InvalidError or NotFoundError for a bad request."""
    now, speed = snapshot.as_of, DEFAULT_SPEED_KMH if speed_kmh is None else speed_kmh
    if not 1 <= len(legs) <= MAX_LEG_COUNT:
        raise InvalidError(f"a route has 1 to {MAX_LEG_COUNT} legs, not {len(legs)}")
    if not SPEED_RANGE_KMH[0] <= speed <= SPEED_RANGE_KMH[1]:
        raise InvalidError(f"speed_kmh={speed:g} must be from {SPEED_RANGE_KMH[0]} to {SPEED_RANGE_KMH[1]}")
    if not now - MAX_DEPARTURE_AGE_S <= departure <= now + MAX_DEPARTURE_LEAD_S:
        limits = f"from the current time {_to_datetime(now):%FT%TZ} to {MAX_DEPARTURE_LEAD_S // HOUR} hours later"
        raise InvalidError(f"the departure must be {limits}")
    parsed_legs = [parse_leg(leg, snapshot) for leg in legs]
    if (length_km := sum(abs(leg.to_km - leg.from_km) for leg in parsed_legs)) > MAX_ROUTE_LENGTH_KM:
        raise InvalidError(f"the route has {length_km:,.0f} km; the limit is {MAX_ROUTE_LENGTH_KM:,} km")
    for leg in parsed_legs:  # raises for a leg that is wholly off its road
        snapshot.select_rows(SectionQuery(RiskFilter((leg.road,)), leg.from_km, leg.to_km))
    try:
        path = trace_route(snapshot.table, parsed_legs)
    except ValueError as error:
        is_empty = any(leg.from_km == leg.to_km for leg in parsed_legs)
        raise InvalidError(str(error), code="range_empty" if is_empty else None) from None

    def forecast_departure(timestamp: int) -> tuple[RouteForecast, DeparturePayload]:
        options = {"departure": timestamp, "now": now}
        route = forecast_route(
            snapshot.forecasts, snapshot.likely_times, path, speed_kmh=speed, threshold=snapshot.threshold, **options
        )
        lengths_km = np.bincount(route.condition, path.length_km, len(RouteCondition)).round(3).tolist()
        totals_km = lengths_km[RouteCondition.SLIPPERY], lengths_km[RouteCondition.UNKNOWN]
        return route, DeparturePayload(_to_datetime(timestamp), *totals_km)

    route, totals = forecast_departure(departure)
    end = snapshot.forecasts.issued_at + snapshot.forecasts.hour_count * HOUR
    return RoutePayload(
        as_of=_to_datetime(now),
        exercise=is_simulation,
        threshold=snapshot.threshold,
        depart_at=totals.depart_at,
        arrive_at=_to_datetime(route.times[-1]),
        length_km=round(length_km, 3),
        slippery_km=totals.slippery_km,
        unknown_km=totals.unknown_km,
        stretches=_merge_steps(snapshot, parsed_legs, path, route),
        alternatives=[forecast_departure(timestamp)[1] for timestamp in range(-(-now // HOUR) * HOUR, end, HOUR)],
    )


def _to_datetime(timestamp: float) -> datetime:
    return datetime.fromtimestamp(int(timestamp), UTC)


def _merge_steps(
    snapshot: SectionSnapshot, legs: Sequence[RouteLeg], path: RoutePath, route: RouteForecast
) -> list[RouteStretchPayload]:
    table = snapshot.table
    # A structure is listed apart only where it is slippery.
    is_listed = (path.rows >= 0) & (route.condition == RouteCondition.SLIPPERY)
    structure, name_index = table.structure[path.rows] * is_listed, table.name_index[path.rows] * is_listed
    keys = np.stack([path.leg_index, route.condition, structure, name_index])
    boundaries = np.flatnonzero(np.diff(keys, prepend=-1, append=-1).any(axis=0)).tolist()
    stretches = []
    for start, stop in pairwise(boundaries):
        coldest = start + np.nan_to_num(route.surface_temp_c[start:stop, 1], nan=np.inf).argmin()
        likeliest = start + np.nan_to_num(route.slippery[start:stop], nan=-1).argmax()
        lower_c, median_c, upper_c = to_rounded_list(route.surface_temp_c[coldest])
        stretches.append(
            RouteStretchPayload(
                road=legs[path.leg_index[start]].road,
                from_km=path.from_km.item(start),
                to_km=path.to_km.item(stop - 1),
                enter_at=_to_datetime(route.times[start]),
                condition=RouteCondition(route.condition[start]).name.lower(),
                structure=STRUCTURE_NAMES[structure[start]],
                name=table.feature_names[name_index[start]],
                slippery=round_probabilities(route.slippery[[likeliest]], snapshot.threshold)[0],
                surface_temp_c=median_c,
                surface_temp_p10_c=lower_c,
                surface_temp_p90_c=upper_c,
                surface_state=get_state_name(to_rounded_list(route.surface_state[[likeliest]])[0]),
            )
        )
    return stretches
