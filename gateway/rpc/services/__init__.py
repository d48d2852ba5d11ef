"""One module for each gRPC service, with its descriptor `SERVICE` and a function `build_method_table`."""
