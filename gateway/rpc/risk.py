"""The gRPC handlers for risk queries. All respond from memory, on the event loop."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from itertools import compress, islice

from roadice.gateway.application import Gateway
from roadice.gateway.rpc.converters.baselines import baseline_to_proto
from roadice.gateway.rpc.converters.common import timestamp_to_proto
from roadice.gateway.rpc.converters.risk import (
    compute_data_age_min,
    hourly_forecast_to_proto,
    risk_filter_from_proto,
    risk_to_proto,
    steps_to_proto,
)
from roadice.gateway.rpc.converters.stations import donors_to_proto
from roadice.gateway.rpc.risk_cache import ProtoRiskCache
from roadice.gateway.services.baselines import list_baselines
from roadice.gateway.state.risk_snapshot import RiskSnapshot
from roadice.models.domain.risk_level import Level
from roadice.protos import risk_pb2 as pb

MAX_CACHED_RESPONSES = 64


class RiskHandlers:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway, self._cache, self._settings = gateway, gateway.cache, gateway.settings
        self._proto_cache = ProtoRiskCache()
        self._cache.listeners.append(self._proto_cache.prepare_entries)
        # The next two hold for one snapshot and one second, which are the cache key.
        self._cache_key: tuple[RiskSnapshot, int] | None = None
        self._responses: dict[bytes, bytes] = {}  # by serialised request
        self._serialised_risks: list[bytes] = []  # in the order of the snapshot

    async def get_network_risk(self, request: pb.GetNetworkRiskRequest) -> bytes:
        """Return the serialised response. It is cached by request until the snapshot or the second changes."""
        snapshot, now = cache_key = self._cache.get_risk_snapshot(), self._cache.get_current_time()
        if cache_key != self._cache_key or len(self._responses) >= MAX_CACHED_RESPONSES:
            self._serialised_risks = self._proto_cache.serialise_risks(snapshot.risks.values(), now)
            self._responses, self._cache_key = {}, cache_key
        request_key = request.SerializeToString()
        if request_key not in self._responses:
            risk_filter = risk_filter_from_proto(request.filter)
            snapshot.validate_filter(risk_filter)
            matching = compress(self._serialised_risks, snapshot.get_filter_mask(risk_filter))
            trailer = pb.NetworkRisk(
                as_of=timestamp_to_proto(now), exercise=self._settings.is_simulation, threshold=self._settings.threshold
            )
            parts = [*islice(matching, request.limit or None), trailer.SerializeToString()]
            self._responses[request_key] = b"".join(parts)
        return self._responses[request_key]

    async def watch_risk(self, request: pb.WatchRiskRequest) -> AsyncGenerator[bytes]:
        risk_filter = risk_filter_from_proto(request.filter)
        async with aclosing(self._gateway.subscriptions.stream_updates(risk_filter)) as updates:
            async for risks, removed_ids in updates:
                now = self._cache.get_current_time()
                trailer = pb.RiskChanges(
                    as_of=timestamp_to_proto(now), exercise=self._settings.is_simulation, removed_ids=removed_ids
                )
                yield b"".join([*self._proto_cache.serialise_risks(risks, now), trailer.SerializeToString()])

    async def get_forecast(self, request: pb.GetForecastRequest) -> pb.StationForecast:
        risk = self._cache.get_risk_snapshot().get_station_risk(request.station_id)
        now, forecast = self._cache.get_current_time(), risk.forecast
        site_parameters = self._gateway.get_site_parameters(risk.station)
        baselines = list_baselines(self._cache, request.station_id, self._settings.stale_after_min)
        response = pb.StationForecast(
            risk=risk_to_proto(risk),
            steps=steps_to_proto(forecast) if forecast and risk.level is not Level.UNKNOWN else (),
            hourly=hourly_forecast_to_proto(risk),
            donors=donors_to_proto(site_parameters.donors if site_parameters else ()),
            second_opinions=map(baseline_to_proto, baselines),
            as_of=timestamp_to_proto(now),
            exercise=self._settings.is_simulation,
        )
        if forecast and forecast.observed_at is not None:
            response.risk.data_age_min = compute_data_age_min(forecast.observed_at, now)
        return response
