"""Reading and writing the archive's files, in a directory or in an S3-compatible object store."""

import hashlib
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from urllib.parse import quote, urlsplit

from pyarrow import fs

from roadice.cluster.archive.parquet_codec import decode_readings, decode_records
from roadice.cluster.archive.urls import S3_PREFIX, parse_s3_options
from roadice.cluster.store.interface import Record, RecordKey, Store
from roadice.cluster.store.migrations import migrate_record
from roadice.cluster.store.partitions import (
    ARCHIVE_LOCATION,
    LOCATION_KEY,
    MANIFEST_KIND_PREFIX,
    ArchiveLocation,
    Manifest,
)
from roadice.cluster.tables.reading_store.versions import ReadingVersions
from roadice.errors import UnavailableError

MARKER_PATH = "_roadice_archive"  # its absence reveals a volume that is not mounted, or another bucket
CONNECT_TIMEOUT_S = 3
REQUEST_TIMEOUT_S = 20
MAX_ATTEMPT_COUNT = 2
MAX_NAME_CHARS = 100


class Archive:
    """The files at a location. Every method raises UnavailableError if it fails."""

    def __init__(self, location: ArchiveLocation) -> None:
        self.location = location
        self._is_local = not location.url.startswith(S3_PREFIX)
        with self._translate_errors("be opened"):
            self._filesystem, root = _open_filesystem(location.url)
        self._root = f"{root.rstrip('/')}/{location.directory}"

    def read_records(self, manifest: Manifest) -> list[Record]:
        """Return the records of a partition, in the latest store format."""
        return [migrate_record(record, manifest.format_version) for record in decode_records(self.read_file(manifest))]

    def read_readings(self, manifest: Manifest) -> ReadingVersions:
        """Return the rows of a partition of readings. Its columns are named, so no migration applies to them."""
        return decode_readings(self.read_file(manifest))

    def read_file(self, manifest: Manifest) -> bytes:
        """Return the content of a partition's file, after verifying its checksum."""
        with (
            self._translate_errors(f"read {manifest.path}"),
            self._filesystem.open_input_stream(f"{self._root}/{manifest.path}", compression=None) as file,
        ):
            data: bytes = file.read()
        if hashlib.sha256(data).hexdigest() != manifest.sha256:
            raise UnavailableError(
                f"the archive's file {self._root}/{manifest.path} is damaged: its checksum does not match. "
                "Replace it with a copy"
            )
        return data

    def write_file(self, path: str, data: bytes) -> None:
        """Write a file durably."""
        full_path = f"{self._root}/{path}"
        with self._translate_errors(f"write {path}"):
            if self._is_local:
                _write_local_file(Path(full_path), data, Path(self._root).parent)
            else:
                with self._filesystem.open_output_stream(full_path, compression=None) as file:
                    file.write(data)

    def delete_file(self, path: str) -> None:
        """Delete a file, if it exists."""
        with self._translate_errors(f"delete {path}"), suppress(FileNotFoundError):
            self._filesystem.delete_file(f"{self._root}/{path}")

    def list_files(self) -> dict[str, int]:
        """Return the size of each file, by path."""
        with self._translate_errors("list its files"):
            entries = self._filesystem.get_file_info(fs.FileSelector(self._root, allow_not_found=True, recursive=True))
        return {entry.path.removeprefix(f"{self._root}/"): entry.size for entry in entries if entry.is_file}

    def check_marker(self) -> None:
        """Raise UnavailableError unless this is the store's archive."""
        with self._translate_errors("be reached"):
            if not self._filesystem.get_file_info(f"{self._root}/{MARKER_PATH}").is_file:
                raise FileNotFoundError(
                    f"{self._root}/{MARKER_PATH} is missing; is the volume mounted on this machine?"
                )

    @contextmanager
    def _translate_errors(self, action: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise UnavailableError(f"the archive at {self.location.url} cannot {action}: {error}") from error


def find_archive(store: Store) -> Archive | None:
    """Return the store's archive, or None if it has none."""
    location = ARCHIVE_LOCATION.get(store, LOCATION_KEY)
    return Archive(location) if location else None


def open_stored_archive(store: Store) -> Archive:
    """Return the archive of a store that has archived records."""
    if archive := find_archive(store):
        return archive
    raise UnavailableError("the store has archived records, but not the archive's location")


def create_archive(url: str) -> Archive:
    """Create an empty archive in a new directory below `url`. The caller stores its location."""
    archive = Archive(ArchiveLocation(url, secrets.token_hex(6)))
    archive.write_file(MARKER_PATH, b"A roadice store refers to these files. Do not change or delete them.\n")
    archive.check_marker()
    return archive


def generate_file_path(partition: RecordKey) -> str:
    """Return a new path for a partition, such as `readings/2026-01/5f0c1d2e3a4b-STATION.parquet`."""
    base_kind, _, station_id = partition[0].removeprefix(MANIFEST_KIND_PREFIX).partition("/")
    suffix = station_id and "-" + quote(station_id, safe="").replace("%", "")[:MAX_NAME_CHARS]
    return f"{base_kind}/{partition[1]}/{secrets.token_hex(6)}{suffix}.parquet"


@cache
def _open_filesystem(url: str) -> tuple[fs.FileSystem, str]:
    """Return the file system and the path within it."""
    if not url.startswith(S3_PREFIX):
        return fs.LocalFileSystem(), url
    # The AWS SDK would otherwise ask the instance metadata address for a region and for credentials.
    os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")
    parts, options = urlsplit(url), parse_s3_options(url)
    endpoint = urlsplit(options.get("endpoint", "https://"))
    filesystem = fs.S3FileSystem(
        region=options.get("region", "us-east-1"),
        scheme=endpoint.scheme,
        endpoint_override=endpoint.netloc or None,
        force_virtual_addressing=options.get("addressing") == "virtual",
        connect_timeout=CONNECT_TIMEOUT_S,
        request_timeout=REQUEST_TIMEOUT_S,
        retry_strategy=fs.AwsStandardS3RetryStrategy(MAX_ATTEMPT_COUNT),
        background_writes=False,
        allow_delayed_open=True,  # a small file is then one request instead of a multipart upload
    )
    return filesystem, parts.netloc + parts.path


def _write_local_file(path: Path, data: bytes, top_directory: Path) -> None:
    """Write `path`, and flush it and its directories up to `top_directory`, which pyarrow does not do."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    for entry in (path, *path.parents[: path.parents.index(top_directory) + 1]):
        descriptor = os.open(entry, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
