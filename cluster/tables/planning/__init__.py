"""The stored treatment plans."""
