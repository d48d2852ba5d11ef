"""The archive: old records as Parquet files, in a directory or an object store."""
