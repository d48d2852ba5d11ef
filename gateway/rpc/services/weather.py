"""The Weather service."""

from roadice.cluster.tables.stations import STATIONS
from roadice.gateway.application import Gateway
from roadice.gateway.identity import get_current_user
from roadice.gateway.rpc.converters.common import enum_to_proto
from roadice.gateway.rpc.method_table import Access, MethodBinding
from roadice.gateway.weather.converters import network_to_proto, result_to_proto, run_from_request, summary_to_proto
from roadice.gateway.weather.ingestion import load_network, store_run
from roadice.gateway.weather.monitor import WeatherMonitor
from roadice.protos import weather_pb2 as pb

SERVICE = pb.DESCRIPTOR.services_by_name["Weather"]


class WeatherHandlers:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway, self._monitor = gateway, gateway.get_component(WeatherMonitor)

    def import_run(self, request: pb.ImportWeatherRunRequest) -> pb.ImportWeatherRunResponse:
        gateway = self._gateway
        run, now = run_from_request(request, gateway.cache[STATIONS]), gateway.cache.get_current_time()
        return result_to_proto(gateway.apply_write(store_run, run, now, is_manual=True, user=get_current_user()))

    def list_points(self, _: pb.ListWeatherPointsRequest) -> pb.ListWeatherPointsResponse:
        return network_to_proto(*load_network(self._gateway.store))

    def list_runs(self, request: pb.ListWeatherRunsRequest) -> pb.ListWeatherRunsResponse:
        runs = self._monitor.list_runs(request.source)[: request.limit or None]
        return pb.ListWeatherRunsResponse(runs=map(summary_to_proto, runs))

    def get_status(self, _: pb.GetWeatherStatusRequest) -> pb.WeatherStatus:
        return pb.WeatherStatus(
            sources=[
                pb.WeatherStatus.Source(
                    state=enum_to_proto(pb.WeatherStatus.State, source.state),
                    age_s=source.age_s,
                    run=summary_to_proto(source.run),
                )
                for source in self._monitor.list_sources()
            ],
            feeds=[
                pb.WeatherStatus.Feed(name=feed.name, error=feed.error, failure_count=feed.failure_count)
                for feed in self._monitor.feeds
            ],
        )


def build_method_table(gateway: Gateway) -> dict[str, MethodBinding]:
    """Return the binding of each method, by its name in weather.proto."""
    handlers = WeatherHandlers(gateway)
    return {
        "ImportWeatherRun": MethodBinding(handlers.import_run, Access.WRITE),
        "ListWeatherPoints": MethodBinding(handlers.list_points, Access.READ),
        "ListWeatherRuns": MethodBinding(handlers.list_runs, Access.READ),
        "GetWeatherStatus": MethodBinding(handlers.get_status, Access.READ),
    }
