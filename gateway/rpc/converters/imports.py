"""Conversion of imports, feeds and comparisons to and from protobuf messages."""

from collections.abc import Iterable
from dataclasses import asdict, fields

from roadice.cluster.tables.imports.records import ImportRecord, SourceKind
from roadice.errors import InvalidError
from roadice.gateway.imports.comparison import Comparison
from roadice.gateway.imports.feeds import DamagedDay, MonitoredFeed
from roadice.gateway.rpc.converters.common import enum_to_proto, timestamp_to_proto
from roadice.protos import imports_pb2 as pb

_KINDS_BY_NUMBER = {0: None} | {enum_to_proto(pb.ImportSourceKind, kind): kind for kind in SourceKind}


def source_kind_from_proto(number: int) -> SourceKind | None:
    if number not in _KINDS_BY_NUMBER:
        raise InvalidError(f"kind={number} is not a valid ImportSourceKind")
    return _KINDS_BY_NUMBER[number]


def import_to_proto(record: ImportRecord) -> pb.ImportInfo:
    return pb.ImportInfo(
        id=record.id,
        state=enum_to_proto(pb.ImportInfo.State, record.state),
        kind=enum_to_proto(pb.ImportSourceKind, record.source.kind),
        feed=record.source.name,
        description=record.source.description,
        user=record.source.user or "",
        started_at=timestamp_to_proto(record.started_at),
        batch_count=record.batch_count,
        reading_count=record.reading_count,
        changed_value_count=record.changed_value_count,
        first_reading_at=timestamp_to_proto(record.first_timestamp),
        last_reading_at=timestamp_to_proto(record.last_timestamp),
        station_ids=record.station_ids,
        undone_at=timestamp_to_proto(record.undone_at),
        undone_by=record.undone_by or "",
    )


def import_page_to_proto(records: Iterable[ImportRecord], next_before_id: int | None) -> pb.ListImportsResponse:
    return pb.ListImportsResponse(imports=map(import_to_proto, records), next_before_id=next_before_id or 0)


def feeds_to_proto(feeds: Iterable[MonitoredFeed], damaged_days: Iterable[DamagedDay]) -> pb.ListFeedsResponse:
    response = pb.ListFeedsResponse()
    for status, is_stopped in feeds:
        message = response.feeds.add(
            name=status.name,
            kind=enum_to_proto(pb.ImportSourceKind, status.kind),
            stopped=is_stopped,
            newest_reading_at=timestamp_to_proto(status.newest_reading_at),
            error=status.error,
            problems=status.problems,
            refused_file_count=status.refused_file_count,
        )
        for file in status.refused_files:
            message.refused_files.add(
                path=file.path,
                reason=file.reason,
                refused_at=timestamp_to_proto(file.refused_at),
                retry_at=timestamp_to_proto(file.retry_at),
            )
    for date, station_id in damaged_days:
        response.damaged_days.add(station_id=station_id, date=date)
    return response


def comparison_to_proto(comparison: Comparison) -> pb.ReadingComparison:
    return pb.ReadingComparison(**asdict(comparison), refusal=comparison.describe_refusal() or "")


def comparison_from_proto(message: pb.ReadingComparison) -> Comparison:
    values = {field.name: getattr(message, field.name) for field in fields(Comparison)}
    values |= {name: list(values[name]) for name in ("compared_counts", "contradicted_counts")}
    return Comparison(**values)
