"""Expand paths and directories into lists of data files."""

from collections.abc import Callable, Iterable
from pathlib import Path

from roadice.feeds.errors import InputError

DATA_FILE_SUFFIXES = (
    ".csv",
    ".tsv",
    ".txt",
    ".dat",
    ".xlsx",
    ".xls",
    ".parquet",
    ".xml",
    ".json",
    ".geojson",
    ".nc",
    ".cdf",
    ".gz",
)
_EXCLUDED_PREFIXES = (".", "~$", "__MACOSX")  # hidden files, Office lock files and macOS archive metadata


def list_files(paths: Iterable[str | Path]) -> list[Path]:
    """Return `paths` in order, with each directory replaced by its data files. Raise InputError if a path has none."""
    return expand_directories(
        paths, find_data_files, f"no file in this directory ends in {', '.join(DATA_FILE_SUFFIXES)}"
    )


def find_data_files(directory: Path) -> list[Path]:
    """Return the data files in `directory` and its subdirectories, sorted by path."""
    return find_visible_files(directory, lambda suffix: suffix in DATA_FILE_SUFFIXES)


def expand_directories(
    paths: Iterable[str | Path], find_files: Callable[[Path], list[Path]], empty_directory_message: str
) -> list[Path]:
    """Replace each directory in `paths` by the result of `find_files`. Raise InputError if a path yields no file."""
    file_paths = []
    for path in map(Path, paths):
        if not path.exists():
            raise InputError(f"{path}: no such file or directory")
        matching_paths = find_files(path) if path.is_dir() else [path]
        if not matching_paths:
            raise InputError(f"{path}: {empty_directory_message}")
        file_paths += matching_paths
    return file_paths


def find_visible_files(directory: Path, accepts_suffix: Callable[[str], bool]) -> list[Path]:
    """Return the files below `directory` whose lower-case suffix is accepted, sorted by path, without hidden ones."""
    return sorted(
        path
        for path in directory.rglob("*")
        if accepts_suffix(path.suffix.lower())
        and not any(part.startswith(_EXCLUDED_PREFIXES) for part in path.relative_to(directory).parts)
        and path.is_file()
    )
