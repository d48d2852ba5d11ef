"""Limits on input size, and the block sizes that bound memory use during an import."""

MB = 1 << 20

MAX_FILE_BYTES = 20_000 * MB  # for streamed formats, before and after decompression
MAX_DOCUMENT_BYTES = 128 * MB  # for XML, JSON, a workbook's shared strings and an HTTP response
MAX_IN_MEMORY_BYTES = 1024 * MB  # for NetCDF, and for gzipped Parquet and workbooks
MAX_NETCDF_ROWS = 5_000_000
MAX_COMPRESSION_RATIO = 200  # station logs reach about 10, or 50 where few values change
ALWAYS_ALLOWED_UNCOMPRESSED_BYTES = 16 * MB
MAX_LINE_CHARS = MB
MAX_COLUMNS = 2000
MAX_NESTING = 64
MAX_TITLE_ROWS = 100  # rows that are searched for the header row
MAX_CONCATENATED_FILES = 10_000  # in one file without a station column
MAX_STATIONS = 100_000
MAX_ROAD_SENSORS = 4  # per station
MAX_UNKNOWN_WORDS = 100  # reported individually per column and table; the rest share one count

BLOCK_CHARS = 2 * MB
TABLE_ROWS = 20_000
MAX_CONTEXT_ROWS = 5000  # parsed again before the new lines of a growing file
BATCH_ROWS = 200_000


def get_max_uncompressed_bytes(compressed_bytes: int) -> int:
    """Return the size to which a file of `compressed_bytes` may decompress."""
    return min(MAX_FILE_BYTES, max(ALWAYS_ALLOWED_UNCOMPRESSED_BYTES, MAX_COMPRESSION_RATIO * compressed_bytes))
