"""Conversion of a purge's result to protobuf."""

from roadice.cluster.retention.purge import PurgeResult
from roadice.protos import data_pb2 as pb


def purge_result_to_proto(result: PurgeResult, *, dry_run: bool) -> pb.PurgeResponse:
    response = pb.PurgeResponse(dry_run=dry_run, archive=result.archive_url or "")
    for name, counts in result.counts.items():
        response.policies.add(
            name=name,
            keep_days=result.retention_days[name],
            deleted_records=counts.deleted_count,
            deleted_bytes=counts.deleted_bytes,
            archived_records=counts.archived_count,
            archived_bytes=counts.archived_bytes,
        )
    return response
