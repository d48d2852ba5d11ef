"""The route that the console polls."""

import time
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from roadice.cluster.tables.stations import STATIONS
from roadice.gateway.application import Gateway
from roadice.gateway.notifications.payloads import (
    AlertPayload,
    SaltingRunPayload,
    build_alert_payload,
    build_salting_run_payload,
)
from roadice.gateway.web.dependencies import GatewayDependency, get_cached_risks
from roadice.gateway.web.hourly_payloads import ConsoleHoursPayload
from roadice.gateway.web.responses import build_network_metadata, create_json_response
from roadice.gateway.web.schemas import RiskPayload
from roadice.models.domain.risk_level import LEVEL_WINDOW_MIN, Level

router = APIRouter(tags=["risk"])

DEGRADED_AFTER_S = 60
_LEVEL_NAMES = [level.name for level in sorted(Level)]


@dataclass(frozen=True)
class ConsoleStatePayload:
    """`stations` are those that changed since the cursor. `order` is every id, highest risk first, or null if none did.

    `trouble` lists the degraded components: store (this gateway cannot read it), fleet (no forecasts are being made),
    alerts (they are not being evaluated) and webhooks (deliveries are delayed), among others. `levels` are the level
    names in ascending order of severity, and `level_window_min` is how far ahead levels extend.
    """

    cursor: str
    as_of: datetime
    exercise: bool
    threshold: float
    levels: list[str]
    level_window_min: int
    network_timezone: str | None
    salt_hours: float
    map_tiles: str | None
    map_credit: str
    trouble: list[str]
    order: list[str] | None
    stations: list[RiskPayload]
    hours: list[ConsoleHoursPayload]
    alerts: list[AlertPayload]
    runs: list[SaltingRunPayload]


@router.get("/live", name="live", response_model=ConsoleStatePayload)
def get_console_state(
    request: Request,
    gateway: GatewayDependency,
    cursor: Annotated[str, Query(max_length=40)] = "",
    hours: Annotated[bool, Query(description="Also return the hourly series of new forecasts.")] = False,
) -> Response:
    """Return the console's state. Pass the previous response's `cursor` to get only the stations that have changed."""
    settings, alert_service, risks = gateway.settings, gateway.alert_service, get_cached_risks(request)
    now = gateway.cache.get_current_time()
    payload = {  # a dictionary, because the stations are already encoded
        **build_network_metadata(gateway),
        "levels": _LEVEL_NAMES,
        "level_window_min": LEVEL_WINDOW_MIN,
        "network_timezone": gateway.cache.timezone_name,
        "salt_hours": settings.salt_hours,
        "map_tiles": settings.map_tiles,
        "map_credit": settings.map_credit,
        "cursor": risks.cursor,
        "trouble": _list_degraded_components(gateway),
        "order": None if cursor == risks.cursor else list(risks.stations),
        "stations": [entry.json for entry in risks.get_changes_since(cursor)],
        "hours": [entry.json for entry in risks.get_hours_since(cursor)] if hours else [],
        "alerts": [build_alert_payload(details, now, settings) for details in alert_service.list_open_alerts()],
        "runs": [build_salting_run_payload(road, run) for road, run in alert_service.list_active_salting_runs()],
    }
    return create_json_response(payload)


def _list_degraded_components(gateway: Gateway) -> list[str]:
    heartbeat, wall_time = gateway.cache.heartbeat, time.time()
    delays_s = {
        "store": wall_time - gateway.cache.refreshed_at,
        "fleet": wall_time - (heartbeat.sent_at if heartbeat else 0) if gateway.cache[STATIONS] else 0,
        "alerts": wall_time - gateway.alert_service.evaluated_at,
        "webhooks": max(gateway.alert_service.outbox.get_pending_ages_s(), default=0),
    }
    degraded = [component for component, delay_s in delays_s.items() if delay_s > DEGRADED_AFTER_S]
    return degraded + [key for key, is_active in gateway.warning_providers.items() if is_active()]
