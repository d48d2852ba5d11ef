"""The route for the state of the weather sources."""

from dataclasses import dataclass
from datetime import UTC, datetime

from fastapi import APIRouter, Response

from roadice.gateway.weather.monitor import SourceState, SourceStatus, WeatherFeedStatus, WeatherMonitor
from roadice.gateway.web.dependencies import GatewayDependency
from roadice.gateway.web.responses import create_json_response

router = APIRouter(tags=["weather"])


@dataclass(frozen=True)
class WeatherSourcePayload:
    """A source and its newest run. Forecasts use a source that is current or late."""

    source: str
    state: SourceState
    age_s: int
    run_at: datetime
    available_at: datetime
    valid_until: datetime | None
    simulated: bool
    point_count: int
    variables: list[str]
    gap_hours: int


@dataclass(frozen=True)
class WeatherStatusPayload:
    """The sources in the store, and this gateway's watched directory and polled endpoints."""

    sources: list[WeatherSourcePayload]
    feeds: list[WeatherFeedStatus]


@router.get("/weather", name="weather", response_model=WeatherStatusPayload)
def get_weather_status(gateway: GatewayDependency) -> Response:
    """Return the age of each weather source."""
    monitor = gateway.get_component(WeatherMonitor)
    sources = [_build_source_payload(status) for status in monitor.list_sources()]
    return create_json_response(WeatherStatusPayload(sources, monitor.feeds))


def _build_source_payload(status: SourceStatus) -> WeatherSourcePayload:
    run = status.run
    return WeatherSourcePayload(
        source=run.source,
        state=status.state,
        age_s=status.age_s,
        run_at=datetime.fromtimestamp(run.run_at, UTC),
        available_at=datetime.fromtimestamp(run.available_at, UTC),
        valid_until=None if run.valid_until is None else datetime.fromtimestamp(run.valid_until, UTC),
        simulated=run.simulated,
        point_count=run.point_count,
        variables=list(run.variables),
        gap_hours=run.gap_hours,
    )
