"""Conversion of journal entries, past forecasts and reports to protobuf messages."""

from dataclasses import asdict

from roadice.gateway.record.journal_payloads import JournalEntryPayload
from roadice.gateway.record.look_back import PastRisk
from roadice.gateway.rpc.converters.alerts import alert_to_proto, run_to_proto
from roadice.gateway.rpc.converters.common import timestamp_to_proto
from roadice.gateway.rpc.converters.risk import (
    compute_data_age_min,
    hourly_forecast_to_proto,
    risk_to_proto,
    steps_to_proto,
)
from roadice.gateway.rpc.converters.stations import station_to_proto
from roadice.models.reporting.report import Report, ReportFigures
from roadice.protos import record_pb2 as pb
from roadice.protos import risk_pb2


def journal_entry_to_proto(entry: JournalEntryPayload) -> pb.JournalEntry:
    message = pb.JournalEntry(
        id=entry.id,
        at=timestamp_to_proto(entry.at.timestamp()),
        event_type=entry.what,
        road=entry.road,
        author=entry.by or "",
        user=entry.user or "",
        station_ids=entry.station_ids,
        alert=alert_to_proto(entry.alert) if entry.alert else None,
        run=run_to_proto(entry.run) if entry.run else None,
        cancellation_reason=entry.spoiled_by or "",
        detail=entry.detail,
    )
    message.details.update(entry.details)
    message.previous.update(entry.previous)
    return message


def past_risk_to_proto(past: PastRisk, timestamp: int) -> pb.PastForecast:
    risk, forecast = past.risk, past.risk.forecast
    message = risk_pb2.StationForecast(
        risk=risk_to_proto(risk),
        steps=steps_to_proto(forecast) if forecast and risk.summary else (),
        hourly=hourly_forecast_to_proto(risk),
        as_of=timestamp_to_proto(timestamp),
        exercise=past.settings.is_simulation,
    )
    if forecast and forecast.observed_at is not None:
        message.risk.data_age_min = compute_data_age_min(forecast.observed_at, timestamp)
    return pb.PastForecast(
        forecast=message,
        threshold=past.settings.threshold,
        stale_after_min=past.settings.stale_after_min,
        served_at=timestamp_to_proto(past.served_at),
        exact=past.is_exact,
    )


def report_to_proto(report: Report) -> pb.Report:
    period = report.period
    stations = (
        pb.StationFigures(
            station=station_to_proto(row.station),
            depot=row.depot,
            onset_count=len(row.onsets),
            hit_count=row.hit_count,
            availability=row.availability,
            monthly_availability={
                month: availability
                for month, availability in zip(period.months, row.monthly_availability, strict=True)
                if availability is not None
            },
        )
        for row in report.stations
    )
    return pb.Report(
        from_date=period.first_date.isoformat(),
        to_date=period.last_date.isoformat(),
        timezone=period.zone.key,
        generated_at=timestamp_to_proto(report.generated_at),
        scored_from=timestamp_to_proto(report.scored_from),
        exercise=report.is_simulation,
        total=_figures_to_proto(report.total),
        roads=map(_figures_to_proto, report.roads),
        depots=map(_figures_to_proto, report.depots),
        months=map(_figures_to_proto, report.months),
        stations=stations,
    )


def _figures_to_proto(figures: ReportFigures) -> pb.ReportFigures:
    return pb.ReportFigures(**asdict(figures))
