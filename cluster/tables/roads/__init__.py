"""The stored roads."""
