"""The gRPC and HTTP interfaces, which serve queries from an in-memory cache of the store."""
