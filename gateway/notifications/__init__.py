"""Outgoing alert messages and their delivery."""
