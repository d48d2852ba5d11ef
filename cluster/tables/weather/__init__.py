"""Stored weather runs."""
