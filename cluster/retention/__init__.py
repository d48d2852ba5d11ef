"""Retention: which records are deleted or archived, and when."""
