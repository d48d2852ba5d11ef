"""The Network service: the time zone, and the hourly forecasts of all stations."""

from roadice.cluster.tables.network import set_network_timezone
from roadice.gateway.application import Gateway
from roadice.gateway.identity import get_current_user
from roadice.gateway.rpc.converters.common import timestamp_to_proto
from roadice.gateway.rpc.converters.risk import hourly_forecast_to_proto, risk_filter_from_proto
from roadice.gateway.rpc.method_table import Access, MethodBinding
from roadice.protos import network_pb2 as pb
from roadice.protos.risk_pb2 import GetNetworkRiskRequest

SERVICE = pb.DESCRIPTOR.services_by_name["Network"]


class NetworkHandlers:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway, self._cache, self._settings = gateway, gateway.cache, gateway.settings

    def get_hourly_forecasts(self, request: GetNetworkRiskRequest) -> pb.HourlyForecasts:
        """This reads only memory, but runs in a thread because its time grows with the number of stations."""
        snapshot, risk_filter = self._cache.get_risk_snapshot(), risk_filter_from_proto(request.filter)
        snapshot.validate_filter(risk_filter)
        response = pb.HourlyForecasts(
            as_of=timestamp_to_proto(self._cache.get_current_time()),
            exercise=self._settings.is_simulation,
            threshold=self._settings.threshold,
        )
        for risk in snapshot.select_risks(risk_filter)[: request.limit or None]:
            response.stations.add(station_id=risk.station.id, hourly=hourly_forecast_to_proto(risk))
        return response

    async def get_timezone(self, _: pb.GetTimezoneRequest) -> pb.NetworkTimezone:
        return pb.NetworkTimezone(name=self._cache.timezone_name or "")

    def set_timezone(self, request: pb.SetTimezoneRequest) -> pb.NetworkTimezone:
        name = self._gateway.apply_write(
            set_network_timezone,
            request.name,
            keep_existing=request.keep_existing,
            now=self._cache.get_current_time(),
            user=get_current_user(),
        )
        return pb.NetworkTimezone(name=name)


def build_method_table(gateway: Gateway) -> dict[str, MethodBinding]:
    """Return the binding of each method, by its name in network.proto."""
    handlers = NetworkHandlers(gateway)
    return {
        "GetHourlyForecasts": MethodBinding(handlers.get_hourly_forecasts, Access.READ),
        "GetTimezone": MethodBinding(handlers.get_timezone, Access.READ),
        "SetTimezone": MethodBinding(handlers.set_timezone, Access.WRITE),
    }
