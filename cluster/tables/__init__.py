"""The schema: every kind of stored record and its codec."""
