"""Giving a store its archive, and following an archive that the operator has copied elsewhere."""

from collections.abc import Iterator

from roadice.cluster.archive.files import Archive, create_archive
from roadice.cluster.store.interface import Record, StoreBackend, Transaction, run_transaction
from roadice.cluster.store.partitions import (
    ARCHIVE_LOCATION,
    LOCATION_KEY,
    MANIFEST_KIND_PREFIX,
    ArchiveLocation,
    decode_manifest,
)
from roadice.errors import PreconditionError


def set_archive_url(backend: StoreBackend, url: str) -> None:
    """Store `url` as the archive's location.

    Raises:
        PreconditionError: The store has archived files, and they are not all at `url`.
        UnavailableError: `url` cannot be reached.
    """

    def prepare_transaction(transaction: Transaction) -> None:
        stored = ARCHIVE_LOCATION.get(backend, LOCATION_KEY, transaction)
        if stored and stored.url == url:
            return
        manifests = [decode_manifest(record.value or b"") for record in iterate_manifests(backend)]
        if stored and manifests:
            archive = Archive(ArchiveLocation(url, stored.directory))
            sizes = archive.list_files()
            if missing := [manifest.path for manifest in manifests if sizes.get(manifest.path) != manifest.byte_count]:
                raise PreconditionError(
                    f"the store's archive is at {stored.url}, and {len(missing):,} of its {len(manifests):,} files are "
                    f"missing or incomplete at {url}, such as {missing[0]}. Copy the directory {stored.directory} first"
                )
            archive.check_marker()
        else:
            archive = create_archive(url)
        transaction.ignores_capacity = True
        ARCHIVE_LOCATION.put(transaction, LOCATION_KEY, archive.location)

    run_transaction(backend, prepare_transaction)


def iterate_manifests(backend: StoreBackend) -> Iterator[Record]:
    """Yield the record of each archived partition's manifest."""
    for kind in sorted(kind for kind in backend.list_kinds() if kind.startswith(MANIFEST_KIND_PREFIX)):
        yield from (record for record in backend.get_changes([kind]).records if record.value)
