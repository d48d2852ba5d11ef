"""A simulated road network, for the demo and for tests."""
