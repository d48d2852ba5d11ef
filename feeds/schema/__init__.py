"""Import mappings and the recognition of column headers."""
