"""The files of each watched weather directory that have been stored, so that a restart does not read them again."""

from roadice.cluster.store.table import create_json_table

type FileVersion = tuple[int, int]  # the modification time in nanoseconds, and the size in bytes

# The key is the directory, and each value maps a relative file path to the version that was stored.
WATCHED_WEATHER_FILES = create_json_table("weather_files", dict[str, FileVersion])
