"""The client's calls for notifications."""

from roadice.client.connection import ClientConnection
from roadice.protos import notifications_pb2 as pb
from roadice.protos.notifications_pb2_grpc import NotificationsStub


class NotificationClient(ClientConnection):
    """The methods of `Client` for notifications."""

    def list_deliveries(self) -> pb.ListDeliveriesResponse:
        """Return the receivers, and the messages that have not been delivered."""
        return self._call_rpc(NotificationsStub(self._channel).ListDeliveries, pb.ListDeliveriesRequest())

    def retry_deliveries(self, *ids: str, all_failed: bool = False, receiver: str = "", by: str = "") -> int:
        """Attempt deliveries again now, for `receiver` if it is given, and return their number."""
        request = pb.RetryDeliveriesRequest(ids=ids, all=all_failed, receiver=receiver, by=by)
        return self._call_rpc(NotificationsStub(self._channel).RetryDeliveries, request).count

    def drop_deliveries(self, *ids: str, all_failed: bool = False, by: str = "") -> int:
        """Delete deliveries without sending them, and return their number. `by` is required without a named token."""
        request = pb.DropDeliveriesRequest(ids=ids, all=all_failed, by=by)
        return self._call_rpc(NotificationsStub(self._channel).DropDeliveries, request).count

    def test_receivers(self, *receivers: str) -> pb.TestReceiversResponse:
        """Send a test message to each of `receivers`, by default to all, and return the results."""
        request = pb.TestReceiversRequest(receivers=receivers)
        return self._call_rpc(NotificationsStub(self._channel).TestReceivers, request)
