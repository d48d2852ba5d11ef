"""The Operations service: the health of the store, and the cancellation of training."""

from roadice.cluster.tables.training_runs import cancel_run
from roadice.gateway.application import Gateway
from roadice.gateway.rpc.converters.common import timestamp_to_proto
from roadice.gateway.rpc.method_table import Access, MethodBinding
from roadice.gateway.rpc.training import run_to_proto
from roadice.gateway.services.store_health import StoreHealthMonitor
from roadice.protos import operations_pb2 as pb
from roadice.protos.training_pb2 import TrainingRun

SERVICE = pb.DESCRIPTOR.services_by_name["Operations"]
MAX_LISTED_RECORDS = 20


def build_method_table(gateway: Gateway) -> dict[str, MethodBinding]:
    """Return the binding of each method, by its name in operations.proto."""
    monitor = gateway.get_component(StoreHealthMonitor)

    async def get_store_health(_: pb.GetStoreHealthRequest) -> pb.StoreHealth:
        descriptions = monitor.list_damaged_records()
        return pb.StoreHealth(
            damaged_count=len(descriptions),
            damaged_records=descriptions[:MAX_LISTED_RECORDS],
            write_error=monitor.get_write_error(),
            rolled_back_at=timestamp_to_proto(monitor.get_rollback_time()),
        )

    def cancel_training(request: pb.CancelTrainingRequest) -> TrainingRun:
        return run_to_proto(gateway.apply_write(cancel_run, request.number))

    return {
        "GetStoreHealth": MethodBinding(get_store_health, Access.READ),
        "CancelTraining": MethodBinding(cancel_training, Access.WRITE),
    }
