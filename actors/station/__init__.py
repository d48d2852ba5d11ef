"""The station actor."""
