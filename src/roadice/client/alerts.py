"""The client's calls for alerts and salting runs."""

from collections.abc import Iterable
from datetime import datetime

from roadice.client.connection import ClientConnection, to_timestamp
from roadice.protos import alerts_pb2 as pb
from roadice.protos.alerts_pb2_grpc import AlertsStub


class AlertClient(ClientConnection):
    """The methods of `Client` for alerts and salting runs. `by` is the officer's name, unless the token has one."""

    def list_alerts(self, road: str = "") -> pb.ListAlertsResponse:
        """Return the open alerts of one road or, by default, of all, most urgent first."""
        return self._call_rpc(AlertsStub(self._channel).ListAlerts, pb.ListAlertsRequest(road=road))

    def acknowledge_alert(self, alert: pb.Alert | str, *, by: str = "") -> pb.Alert:
        """Acknowledge an alert or an alert id. An `Alert` that has escalated since it was read raises an error."""
        if isinstance(alert, str):
            request = pb.AcknowledgeAlertRequest(alert_id=alert, by=by)
        else:
            request = pb.AcknowledgeAlertRequest(alert_id=alert.id, by=by, asked_at=alert.asked_at)
        return self._call_rpc(AlertsStub(self._channel).AcknowledgeAlert, request)

    def list_runs(
        self, start: datetime | None = None, end: datetime | None = None, road: str = ""
    ) -> pb.ListSaltingRunsResponse:
        """Return the active salting runs or, given `start` or `end`, all that started in that period."""
        request = pb.ListSaltingRunsRequest(road=road, start=to_timestamp(start), end=to_timestamp(end))
        return self._call_rpc(AlertsStub(self._channel).ListSaltingRuns, request)

    def log_runs(self, runs: Iterable[pb.NewSaltingRun], *, by: str = "") -> pb.LogSaltingRunsResponse:
        """Log all of `runs` or none. The call is safe to retry: a run that is already logged is only returned."""
        return self._call_rpc(AlertsStub(self._channel).LogSaltingRuns, pb.LogSaltingRunsRequest(runs=runs, by=by))

    def withdraw_run(self, run_id: str, *, by: str = "") -> pb.SaltingRun:
        """Withdraw an active or a past salting run that was logged by mistake."""
        request = pb.WithdrawSaltingRunRequest(run_id=run_id, by=by)
        return self._call_rpc(AlertsStub(self._channel).WithdrawSaltingRun, request)

    def set_response_time(self, road: str, minutes: int, *, by: str = "") -> pb.RoadResponseTime:
        """Set the minutes from the decision to salt a road until it is salted."""
        request = pb.RoadResponseTime(road=road, minutes=minutes, by=by)
        return self._call_rpc(AlertsStub(self._channel).SetResponseTime, request)
