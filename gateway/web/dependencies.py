"""The dependencies and query parameters that several routes share."""

from datetime import UTC, datetime
from typing import Annotated

from fastapi import Depends, Query, Request

from roadice.errors import InvalidError
from roadice.gateway.application import Gateway
from roadice.gateway.web.risk_cache import JsonRiskCache, RiskCacheVersion

MIN_YEAR, MAX_YEAR = 1971, 2999


async def _get_gateway(request: Request) -> Gateway:
    gateway: Gateway = request.app.state.gateway
    return gateway


GatewayDependency = Annotated[Gateway, Depends(_get_gateway)]
# A query parameter rather than a path segment, because an id may contain a slash or be "..".
StationIdQuery = Annotated[str, Query(alias="station", description="The station id.")]
DatetimeQuery = Annotated[datetime | None, Query(description="ISO 8601. UTC unless it has an offset.")]


def get_cached_risks(request: Request) -> RiskCacheVersion:
    """Return the current version of the JSON risk cache. It may have to be rebuilt, so call this from a thread."""
    risk_cache: JsonRiskCache = request.app.state.risk_cache
    return risk_cache.get_latest_version()


def to_epoch_seconds(time: datetime | None) -> int | None:
    """Convert a request's time to a timestamp. A time without an offset is UTC."""
    if time is None:
        return None
    if not MIN_YEAR <= time.year <= MAX_YEAR:
        raise InvalidError(f"the year of {time.isoformat()} must be from {MIN_YEAR} to {MAX_YEAR}")
    return int((time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp())
