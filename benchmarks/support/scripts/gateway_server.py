"""Run a gateway with no fleet, and report its gRPC and HTTP addresses. Arguments: STORE_URL READY_FD."""

import os
import signal
import sys

from roadice.cluster.settings import Settings
from roadice.cluster.store.factory import open_store
from roadice.gateway.application import Gateway
from roadice.gateway.server import run_servers

if __name__ == "__main__":
    store_url, ready_fd = sys.argv[1:]
    settings = Settings(is_simulation=True, grpc_port=0, http_port=0, webhooks=())
    with run_servers(Gateway(settings, open_store(store_url))) as addresses:
        os.write(int(ready_fd), f"{addresses.grpc} {addresses.http}".encode())
        signal.pause()
