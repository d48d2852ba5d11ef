"""The servers' ports, health checks, reflection, method table and message limits."""

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase

from roadice.errors import LimitError, PreconditionError
from roadice.gateway.application import Gateway
from roadice.gateway.rpc.services.core import SERVICE, build_method_table
from roadice.gateway.server import run_servers
from roadice.protos import MAX_MESSAGE_BYTES


def test_health_check_and_reflection_are_served_on_loopback(addresses):
    assert addresses.grpc.startswith("127.0.0.1:")
    with grpc.insecure_channel(addresses.grpc) as channel:
        response = health_pb2_grpc.HealthStub(channel).Check(
            health_pb2.HealthCheckRequest(service="roadice.v1.Roadice")
        )
        assert response.status == response.SERVING
        descriptor = ProtoReflectionDescriptorDatabase(channel).FindFileContainingSymbol("roadice.v1.Roadice")
        assert descriptor.service[0].method[0].name == "GetNetworkRisk"


@pytest.mark.parametrize("protocol", ["grpc", "http"])
def test_port_in_use_is_rejected(gateway, addresses, protocol):
    settings = gateway.settings.model_copy(
        update={f"{protocol}_port": int(getattr(addresses, protocol).rpartition(":")[2])}
    )
    with pytest.raises(PreconditionError, match=f"--{protocol}-port"), run_servers(Gateway(settings, gateway.store)):
        pass


def test_malformed_and_oversized_messages_are_rejected(addresses, client):
    with grpc.insecure_channel(addresses.grpc) as channel, pytest.raises(grpc.RpcError) as error:
        channel.unary_unary("/roadice.v1.Roadice/Ingest")(b"\xff\xff")
    assert error.value.code() is grpc.StatusCode.INVALID_ARGUMENT
    with pytest.raises(LimitError):
        client.import_model(bytes(MAX_MESSAGE_BYTES + 1))


def test_method_table_has_exactly_the_methods_of_the_service(gateway):
    assert set(build_method_table(gateway)) == set(SERVICE.methods_by_name)
