"""Extracts: stored records as Arrow tables, and as Parquet or CSV files."""
