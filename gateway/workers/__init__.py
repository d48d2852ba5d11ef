"""Modules with a context manager `run_workers(gateway)`, which is entered for as long as the gateway serves."""
