"""Parsers for text, numbers, timestamps, units and codes, independent of file formats and mappings."""
