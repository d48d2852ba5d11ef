"""Modules and child-process scripts that the benchmarks share."""
