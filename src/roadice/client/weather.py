"""The client's calls for weather runs."""

from roadice.client.connection import ClientConnection
from roadice.protos import weather_pb2 as pb
from roadice.protos.weather_pb2_grpc import WeatherStub


class WeatherClient(ClientConnection):
    """The methods of `Client` for weather runs."""

    def import_weather_run(self, run: pb.ImportWeatherRunRequest) -> pb.ImportWeatherRunResponse:
        """Store a weather run, or merge a part into the stored run with the same source and run time."""
        return self._call_rpc(WeatherStub(self._channel).ImportWeatherRun, run)

    def list_weather_points(self) -> pb.ListWeatherPointsResponse:
        """Return the points at which to sample a grid: the stations, and a lattice along the roads."""
        return self._call_rpc(WeatherStub(self._channel).ListWeatherPoints, pb.ListWeatherPointsRequest())

    def list_weather_runs(self, source: str = "", limit: int = 0) -> pb.ListWeatherRunsResponse:
        """Return the stored runs of one source or, by default, of all, newest first. A `limit` of 0 is none."""
        request = pb.ListWeatherRunsRequest(source=source, limit=limit)
        return self._call_rpc(WeatherStub(self._channel).ListWeatherRuns, request)

    def get_weather_status(self) -> pb.WeatherStatus:
        """Return each source's age, and the state of the gateway's watched directory and polled endpoints."""
        return self._call_rpc(WeatherStub(self._channel).GetWeatherStatus, pb.GetWeatherStatusRequest())
