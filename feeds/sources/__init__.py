"""Live sources of readings: watched directories and polled URLs."""
