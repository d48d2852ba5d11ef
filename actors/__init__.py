"""The fleet on Ray: station actors, the coordinator, training tasks, and their supervision."""
