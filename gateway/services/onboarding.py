"""The preview of new stations: validation warnings for their metadata, and their donors and expected error."""

from collections.abc import Sequence
from typing import NamedTuple

from roadice.cluster.store.interface import Store
from roadice.cluster.tables.forecasts import SCORECARDS, find_unhealthy_stations
from roadice.cluster.tables.model_registry import load_serving_model
from roadice.cluster.tables.stations import RETIRED_STATIONS, STATIONS
from roadice.errors import InvalidError, LimitError
from roadice.models.domain.geo import compute_distances_km, get_coordinates
from roadice.models.domain.station import Station
from roadice.models.transfer.preview import OnboardingPreview, compute_relative_errors, preview_onboarding
from roadice.models.transfer.station_validation import find_station_warnings

MAX_ONBOARDED_STATIONS_PER_CALL = 1000
MAX_RELOCATION_KM = 1.0  # a retired id that is reused further away than this is probably another station


class OnboardingCandidate(NamedTuple):
    station: Station
    validation_warnings: list[str]
    preview: OnboardingPreview


class OnboardingResult(NamedTuple):
    candidates: list[OnboardingCandidate]
    added: bool


def preview_stations(
    store: Store, stations: Sequence[Station], now: int, stale_after_min: int
) -> list[OnboardingCandidate]:
    """Validate each of `stations`, and preview the donors that the coordinator will select once it is registered."""
    if not stations:
        raise InvalidError("stations is empty: give at least one station to onboard")
    if len(stations) > MAX_ONBOARDED_STATIONS_PER_CALL:
        raise LimitError(
            f"one call onboards at most {MAX_ONBOARDED_STATIONS_PER_CALL:,} stations, not {len(stations):,}"
        )
    registry, retired = STATIONS.get_all(store), RETIRED_STATIONS.get_all(store)
    model = load_serving_model(store, registry)
    unhealthy_ids = find_unhealthy_stations(store, now, stale_after_min)
    relative_errors = compute_relative_errors(SCORECARDS.get_all(store))
    registered = list(registry.values())
    candidates = []
    for index, station in enumerate(stations):
        # Validate against the registry alone too, since a whole list may have its coordinate columns swapped.
        other_stations = [*registered, *stations[:index], *stations[index + 1 :]]
        warnings = find_station_warnings(station, registered) + find_station_warnings(station, other_stations)
        if station.id in retired and _is_relocated(station, retired[station.id]):
            warnings.append("a retired station at another position had this id; its readings would count as this one's")
        preview = (
            preview_onboarding(model, station, registered, unhealthy_ids, relative_errors)
            if model
            else OnboardingPreview()
        )
        candidates.append(OnboardingCandidate(station, list(dict.fromkeys(warnings)), preview))
    return candidates


def _is_relocated(station: Station, retired_station: Station) -> bool:
    """Return whether the two are more than `MAX_RELOCATION_KM` apart; False if `retired_station` has no position."""
    [distance_km] = compute_distances_km(station, *get_coordinates([retired_station]))
    return bool(distance_km > MAX_RELOCATION_KM)
