"""The details that the API, the journal and notifications report with an alert."""

from roadice.cluster.tables.alerting.details import AlertDetails, MessageChain
from roadice.cluster.tables.alerts import RoadAlertRecord
from roadice.gateway.alerts.rule_inputs import RuleInputBuilder
from roadice.gateway.notifications.payloads import LEVEL_BY_SEVERITY
from roadice.gateway.state.risk_snapshot import StationRisk
from roadice.models.decisions.alert_rules import Alert, AlertType


class AlertDetailsBuilder:
    """Combines one road's alerts with its stations' current risks. It does not access the store."""

    def __init__(self, road: str, inputs: RuleInputBuilder, response_min: int, timezone: str) -> None:
        self._road, self._inputs, self._timezone = road, inputs, timezone
        self.response_min = response_min

    def list_open_alerts(self, record: RoadAlertRecord) -> list[AlertDetails]:
        return [
            self.build_details(record, alert, record.message_chains[alert_type])
            for alert_type, alert in record.state.alerts.items()
        ]

    def build_details(self, record: RoadAlertRecord, alert: Alert, chain: MessageChain) -> AlertDetails:
        """Return the details of `alert`. Its cause and rule are those of the highest-risk station that has one."""
        risks, level = self.select_risks(alert), LEVEL_BY_SEVERITY[alert.present_severity]
        has_ice_risk = alert.kind is AlertType.ICE and bool(alert.present_severity)
        causes = (risk.forecast.cause for risk in risks if risk.forecast and has_ice_risk)
        rules = (risk.summary.rule for risk in risks if risk.summary and risk.level is level and has_ice_risk)
        stations = sorted((risk.station for risk in risks), key=lambda station: (station.kilometre or 0, station.id))
        treated_ids = {stretch.station_id for stretch in alert.stretches}.difference(alert.station_ids)
        road_stations = (risk.station for risk in self._inputs.get_risks(self._road))
        return AlertDetails(
            message_chain=chain,
            road=self._road,
            alert=alert,
            stations=tuple(stations),
            threshold=self._inputs.threshold,
            response_min=self.response_min,
            cause=next(filter(None, causes), None),
            suppressed_until=self._find_suppression_end(record, alert),
            rule=next(filter(None, rules), None),
            is_fallback=alert.kind is AlertType.ICE and self._is_fallback(alert),
            earliest_deadline=alert.notified_at,
            timezone=self._timezone,
            treated_station_names={
                item.id: item.name for item in road_stations if item.id in treated_ids and item.name
            },
        )

    def select_risks(self, alert: Alert) -> list[StationRisk]:
        """Return the risks of the alert's stations, highest first."""
        station_ids = set(alert.station_ids)
        return [risk for risk in self._inputs.get_risks(self._road) if risk.station.id in station_ids]

    def select_source_risks(self, alert: Alert) -> list[StationRisk]:
        """Return the risks of the alert's stations or, if it has none, of those nearest to its worst stretch."""
        if alert.station_ids or not alert.stretches:
            return self.select_risks(alert)
        worst = alert.stretches[0]
        station_ids = self._inputs.find_nearby_station_ids(self._road, worst.start_km or 0, worst.end_km or 0)
        return [self._inputs.snapshot.risks[station_id] for station_id in station_ids]

    def _is_fallback(self, alert: Alert) -> bool:
        return any(risk.forecast.model_version == 0 for risk in self.select_source_risks(alert) if risk.forecast)

    def _find_suppression_end(self, record: RoadAlertRecord, alert: Alert) -> int | None:
        """Return the first time at which a part of the alert is not covered by any salting run."""
        if not alert.is_suppressed:
            return None
        ends = [stretch.treated_until or 0 for stretch in alert.stretches] or [
            max((run.end for run in record.salting_runs if station_id in run.station_ids), default=0)
            for station_id in alert.station_ids  # an alert of format 1 or 2 has stretches after its next evaluation
        ]
        return min(ends) if min(ends) > self._inputs.now else None
