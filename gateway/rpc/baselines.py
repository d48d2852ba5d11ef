"""The gRPC handlers that attach and detach baseline methods."""

from roadice.gateway.application import Gateway
from roadice.gateway.rpc.converters.baselines import baseline_to_proto, method_from_proto
from roadice.gateway.services.baselines import attach_baseline, detach_baseline, list_baselines
from roadice.protos import opinions_pb2 as pb


class BaselineHandlers:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway

    def attach_method(self, request: pb.MethodRequest) -> pb.SecondOpinions:
        self._gateway.apply_write(attach_baseline, request.station_id, method_from_proto(request.method))
        return self._list_baselines(request.station_id)

    def detach_method(self, request: pb.MethodRequest) -> pb.SecondOpinions:
        self._gateway.apply_write(detach_baseline, request.station_id, method_from_proto(request.method))
        return self._list_baselines(request.station_id)

    def _list_baselines(self, station_id: str) -> pb.SecondOpinions:
        statuses = list_baselines(self._gateway.cache, station_id, self._gateway.settings.stale_after_min)
        return pb.SecondOpinions(second_opinions=map(baseline_to_proto, statuses))
