"""The operations behind the gRPC and HTTP interfaces."""
