"""The client's calls for the store's health and for cancelling training."""

from roadice.client.connection import ClientConnection
from roadice.protos import operations_pb2, training_pb2
from roadice.protos.operations_pb2_grpc import OperationsStub


class OperationsClient(ClientConnection):
    """The methods of `Client` for the store's health and for cancelling training."""

    def get_store_health(self) -> operations_pb2.StoreHealth:
        """Return the damaged records, refused writes and rollback that the gateway knows of."""
        return self._call_rpc(OperationsStub(self._channel).GetStoreHealth, operations_pb2.GetStoreHealthRequest())

    def cancel_training(self, number: int = 0) -> training_pb2.TrainingRun:
        """Cancel run `number`, or by default the earliest run that is queued or running, and return it."""
        request = operations_pb2.CancelTrainingRequest(number=number)
        return self._call_rpc(OperationsStub(self._channel).CancelTraining, request)
