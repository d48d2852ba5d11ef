"""Answer GetNetworkRisk with a file's bytes from grpc.aio, and report the address. Arguments: FILE READY_FD."""

import asyncio
import os
import sys
from pathlib import Path

import grpc


async def serve_response(response: bytes, ready_fd: int) -> None:
    async def get_network_risk(_request: bytes, _context: object) -> bytes:
        return response

    handlers = {"GetNetworkRisk": grpc.unary_unary_rpc_method_handler(get_network_risk)}
    server = grpc.aio.server(handlers=[grpc.method_handlers_generic_handler("roadice.v1.Roadice", handlers)])
    port = server.add_insecure_port("127.0.0.1:0")
    await server.start()
    os.write(ready_fd, b"127.0.0.1:%d" % port)
    await server.wait_for_termination()


if __name__ == "__main__":
    asyncio.run(serve_response(Path(sys.argv[1]).read_bytes(), int(sys.argv[2])))
