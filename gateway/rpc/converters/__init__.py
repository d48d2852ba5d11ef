"""Conversion between domain types and protobuf messages."""
