"""The route for a station's baseline methods, which the API calls opinions."""

from dataclasses import dataclass
from datetime import datetime

from fastapi import APIRouter, Response

from roadice.gateway.notifications.payloads import to_datetime
from roadice.gateway.services.baselines import (
    BaselineForecast,
    BaselineScore,
    BaselineStatus,
    compute_baseline_scores,
    list_baselines,
)
from roadice.gateway.web.dependencies import GatewayDependency, StationIdQuery
from roadice.gateway.web.responses import create_json_response
from roadice.models.domain.arrays import MINUTE

router = APIRouter(tags=["stations"])


@dataclass(frozen=True)
class BaselineStepPayload:
    """A prediction at one lead time. `ice` is a probability. A value that the method does not predict is null."""

    at: datetime
    lead_min: int
    surface_temp_c: float | None
    ice: float | None


@dataclass(frozen=True)
class BaselineScorePayload:
    """A method's mean error, and that of the main forecast on the same cases.

    `measure` is surface_temp_c, ice_chance or minutes_to_ice.
    """

    measure: str
    lead_min: int
    cases: int
    error: float
    main_error: float | None


@dataclass(frozen=True)
class BaselinePayload:
    """A baseline method, which never affects a level. `minutes_to_ice` is conditional on ice within 2 hours."""

    method: str
    trained: bool
    note: str
    steps: list[BaselineStepPayload]
    minutes_to_ice: float | None
    scores: list[BaselineScorePayload]


@router.get("/opinions", name="opinions", response_model=list[BaselinePayload])
async def get_baselines(gateway: GatewayDependency, station_id: StationIdQuery) -> Response:
    """Return the predictions and scores of the baseline methods that are attached to a station."""
    gateway.cache.get_risk_snapshot().get_station_risk(station_id)  # raises NotFoundError for an unknown id
    scores = compute_baseline_scores(gateway.cache, station_id)
    baselines = list_baselines(gateway.cache, station_id, gateway.settings.stale_after_min)
    return create_json_response([_build_baseline_payload(baseline, scores) for baseline in baselines])


def _build_baseline_payload(baseline: BaselineStatus, scores: list[BaselineScore]) -> BaselinePayload:
    forecast = baseline.forecast
    return BaselinePayload(
        method=baseline.method.value,
        trained=baseline.trained_at is not None,
        note=baseline.note,
        steps=_build_step_payloads(forecast) if forecast else [],
        minutes_to_ice=_round_optional(forecast.minutes_to_ice) if forecast else None,
        scores=[_build_score_payload(score) for score in scores if score.method is baseline.method],
    )


def _build_step_payloads(forecast: BaselineForecast) -> list[BaselineStepPayload]:
    return [
        BaselineStepPayload(
            at=to_datetime(forecast.issued_at + step.lead_min * MINUTE),
            lead_min=step.lead_min,
            surface_temp_c=_round_optional(step.surface_temp_c, 2),
            ice=_round_optional(step.ice_probability, 3),
        )
        for step in forecast.steps
    ]


def _build_score_payload(score: BaselineScore) -> BaselineScorePayload:
    return BaselineScorePayload(
        measure=score.output_type.name.lower(),
        lead_min=score.lead_min,
        cases=score.case_count,
        error=round(score.error, 4),
        main_error=_round_optional(score.main_error, 4),
    )


def _round_optional(value: float | None, digits: int | None = None) -> float | None:
    return None if value is None else round(value, digits)
