"""The live scorecards, and their one projection for gRPC and HTTP.

Each station's actor computes its scorecard every hour. The network's scorecard is their sum.
"""

import math
from typing import NamedTuple

from roadice.cluster.tables.forecasts import SCORECARDS
from roadice.cluster.tables.stations import STATIONS
from roadice.gateway.state.store_cache import StoreCache
from roadice.models.domain.arrays import Doubles
from roadice.models.domain.forecast import Event
from roadice.models.scorecard import SCORED_LEADS_MIN, Scorecard


class TemperatureScore(NamedTuple):
    """The surface temperature scores at one lead time. The rates are None if `case_count` is 0."""

    lead_min: int
    case_count: int
    mae_c: float | None
    persistence_mae_c: float | None
    interval_coverage: float | None


class OnsetScore(NamedTuple):
    """The scores of one event's onsets at one lead time. An undefined rate is None."""

    event: Event
    lead_min: int
    case_count: int
    observed_count: int
    expected_count: float
    brier: float | None
    persistence_brier: float | None
    brier_skill: float | None


def get_station_scorecards(cache: StoreCache) -> dict[str, Scorecard]:
    """Return the scorecard of each registered station that has one, by station id."""
    stations = cache[STATIONS]
    return {station_id: card for station_id, card in cache[SCORECARDS].items() if station_id in stations}


def get_scorecard(cache: StoreCache, station_id: str | None = None) -> Scorecard:
    """Return the scorecard of a station or, by default, of the network. Raise NotFoundError for an unknown id."""
    if not station_id:
        return sum(get_station_scorecards(cache).values(), Scorecard())
    cache.get_risk_snapshot().get_station_risk(station_id)
    return cache[SCORECARDS].get(station_id) or Scorecard()


def list_temperature_scores(card: Scorecard) -> list[TemperatureScore]:
    """Return one score for each scored lead time, including those without cases."""
    rates = map(_to_optional_floats, (card.mae_c, card.persistence_mae_c, card.interval_coverage))
    return list(map(TemperatureScore, SCORED_LEADS_MIN, _to_counts(card.case_count), *rates, strict=True))


def list_onset_scores(card: Scorecard, event: Event) -> list[OnsetScore]:
    """Return one score of `event` for each scored lead time, including those without cases."""
    rows = zip(
        SCORED_LEADS_MIN,
        _to_counts(card.event_case_count[event]),
        _to_counts(card.observed_event_count[event]),
        card.expected_event_count[event].tolist(),
        _to_optional_floats(card.brier[event]),
        _to_optional_floats(card.persistence_brier[event]),
        _to_optional_floats(card.brier_skill[event]),
        strict=True,
    )
    return [OnsetScore(event, *row) for row in rows]


def _to_counts(values: Doubles) -> list[int]:
    return list(map(int, values.tolist()))


def _to_optional_floats(values: Doubles) -> list[float | None]:
    return [None if math.isnan(value) else value for value in values.tolist()]
