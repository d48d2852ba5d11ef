"""Answer GetNetworkRisk with a file's message from Ray Serve, and report the address. Arguments: FILE READY_FD.

Ray Serve's proxy listens on every address, so run this only in a network namespace.
"""

import os
import signal
import sys
from pathlib import Path

import ray
from ray import serve

PORT = 9000
LOGGING_CONFIG = {"enable_access_log": False}
SERVICER_FUNCTION = "roadice.protos.service_pb2_grpc.add_RoadiceServicer_to_server"


@serve.deployment(max_ongoing_requests=100, logging_config=LOGGING_CONFIG)
class RiskDeployment:
    def __init__(self, response: bytes) -> None:
        from roadice.protos.risk_pb2 import NetworkRisk  # here, so that Ray does not pickle the class

        self.message = NetworkRisk.FromString(response)

    async def GetNetworkRisk(self, request: object) -> object:
        return self.message


if __name__ == "__main__":
    response_path = Path(sys.argv[1])
    ray.init("local", include_dashboard=False, object_store_memory=1 << 27, _temp_dir=str(response_path.parent))
    grpc_options = {"port": PORT, "grpc_servicer_functions": [SERVICER_FUNCTION]}
    serve.start(grpc_options=grpc_options, logging_config=LOGGING_CONFIG)
    serve.run(RiskDeployment.bind(response_path.read_bytes()))
    os.write(int(sys.argv[2]), b"127.0.0.1:%d" % PORT)
    signal.pause()
