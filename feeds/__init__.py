"""Import of readings from files and live feeds, and a simulator of road weather stations."""
