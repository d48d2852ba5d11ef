"""The Alerts service: alerts, acknowledgements, salting runs and response times."""

from roadice.gateway.application import Gateway
from roadice.gateway.identity import resolve_author
from roadice.gateway.notifications.payloads import build_alert_payload, build_salting_run_payload
from roadice.gateway.rpc.converters.alerts import alert_to_proto, run_request_from_proto, run_to_proto
from roadice.gateway.rpc.converters.common import get_timestamp_field, timestamp_to_proto
from roadice.gateway.rpc.method_table import Access, MethodBinding
from roadice.models.decisions.salting import SaltingRun
from roadice.protos import alerts_pb2 as pb

SERVICE = pb.DESCRIPTOR.services_by_name["Alerts"]


class AlertHandlers:
    def __init__(self, gateway: Gateway) -> None:
        self._service, self._cache, self._settings = gateway.alert_service, gateway.cache, gateway.settings

    def list_alerts(self, request: pb.ListAlertsRequest) -> pb.ListAlertsResponse:
        now, alerts = self._cache.get_current_time(), self._service.list_open_alerts(request.road)
        return pb.ListAlertsResponse(
            alerts=(alert_to_proto(build_alert_payload(details, now, self._settings)) for details in alerts),
            as_of=timestamp_to_proto(now),
            exercise=self._settings.is_simulation,
        )

    def acknowledge_alert(self, request: pb.AcknowledgeAlertRequest) -> pb.Alert:
        notified_at = get_timestamp_field(request, "asked_at")
        details = self._service.acknowledge_alert(request.alert_id, resolve_author(request.by), notified_at)
        return alert_to_proto(build_alert_payload(details, self._cache.get_current_time(), self._settings))

    def list_runs(self, request: pb.ListSaltingRunsRequest) -> pb.ListSaltingRunsResponse:
        start, end = get_timestamp_field(request, "start"), get_timestamp_field(request, "end")
        return pb.ListSaltingRunsResponse(
            runs=map(self._convert_run, self._service.list_runs(start, end, request.road))
        )

    def log_runs(self, request: pb.LogSaltingRunsRequest) -> pb.LogSaltingRunsResponse:
        results = self._service.log_runs(list(map(run_request_from_proto, request.runs)), resolve_author(request.by))
        return pb.LogSaltingRunsResponse(
            runs=(self._convert_run(result.run) for result in results),
            repeated_count=sum(not result.is_new for result in results),
        )

    def withdraw_run(self, request: pb.WithdrawSaltingRunRequest) -> pb.SaltingRun:
        return self._convert_run(self._service.withdraw_salting_run(request.run_id, resolve_author(request.by)))

    def set_response_time(self, request: pb.RoadResponseTime) -> pb.RoadResponseTime:
        road, officer = self._service.resolve_road_name(request.road), resolve_author(request.by)
        self._service.set_response_time(road, request.minutes, officer)
        return pb.RoadResponseTime(road=road, minutes=request.minutes, by=officer)

    def _convert_run(self, run: SaltingRun) -> pb.SaltingRun:
        return run_to_proto(build_salting_run_payload(run.road, run, self._cache.get_current_time()))


def build_method_table(gateway: Gateway) -> dict[str, MethodBinding]:
    """Return the binding of each method, by its name in alerts.proto."""
    handlers = AlertHandlers(gateway)
    return {
        "ListAlerts": MethodBinding(handlers.list_alerts, Access.READ),
        "AcknowledgeAlert": MethodBinding(handlers.acknowledge_alert, Access.OPERATE),
        "ListSaltingRuns": MethodBinding(handlers.list_runs, Access.READ),
        "LogSaltingRuns": MethodBinding(handlers.log_runs, Access.OPERATE),
        "WithdrawSaltingRun": MethodBinding(handlers.withdraw_run, Access.OPERATE),
        "SetResponseTime": MethodBinding(handlers.set_response_time, Access.OPERATE),
    }
