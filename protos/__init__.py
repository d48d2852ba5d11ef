"""The gRPC contract, package roadice.v1, and its generated code (`make protos`)."""

DEFAULT_ADDRESS = "127.0.0.1:50051"
MAX_MESSAGE_BYTES = 32 << 20
MAX_READINGS_PER_BATCH = 100_000
MAX_STATIONS_PER_BATCH = 10_000
