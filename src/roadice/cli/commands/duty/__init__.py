"""Commands for the duty officer: alerts, plans, runs and the record."""
