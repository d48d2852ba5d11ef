"""The client's calls for the network's time zone and hourly forecasts."""

from roadice.client.connection import ClientConnection
from roadice.protos import network_pb2, risk_pb2
from roadice.protos.network_pb2_grpc import NetworkStub


class NetworkClient(ClientConnection):
    """The methods of `Client` for the network's time zone and hourly forecasts."""

    def get_hourly_forecasts(
        self, risk_filter: risk_pb2.RiskFilter | None = None, limit: int = 0
    ) -> network_pb2.HourlyForecasts:
        """Return the hourly forecast of each station that passes `risk_filter`, highest risk first."""
        request = risk_pb2.GetNetworkRiskRequest(filter=risk_filter, limit=limit)
        return self._call_rpc(NetworkStub(self._channel).GetHourlyForecasts, request)

    def get_timezone(self) -> str:
        """Return the name of the network's time zone, or "" if it has none."""
        return self._call_rpc(NetworkStub(self._channel).GetTimezone, network_pb2.GetTimezoneRequest()).name

    def set_timezone(self, name: str, *, keep_existing: bool = False) -> str:
        """Set the network's time zone, with `keep_existing` only if it has none. Return the zone that it then has."""
        request = network_pb2.SetTimezoneRequest(name=name, keep_existing=keep_existing)
        return self._call_rpc(NetworkStub(self._channel).SetTimezone, request).name
