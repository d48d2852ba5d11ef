"""A source that polls an HTTP or HTTPS URL."""

import logging
import re
import tempfile
import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import IO

import httpx

from roadice.feeds.errors import InputError
from roadice.feeds.formats.pagination import MissingPagesError, find_next_link
from roadice.feeds.limits import MAX_DOCUMENT_BYTES, MB
from roadice.feeds.reader.batch_builder import ImportBatch
from roadice.feeds.schema.mapping import ImportMapping
from roadice.feeds.sources.base import FeedSource, compute_file_digest
from roadice.models.domain.arrays import HOUR

logging.getLogger("httpx").setLevel(logging.WARNING)  # at INFO it logs each URL, including any API key

MAX_PAGE_COUNT = 100
MAX_RETRY_AFTER_S = HOUR
SECRET_PREFIX_CHARS = 6  # a message may quote only the start of a secret
_VALIDATOR_HEADERS = {"ETag": "If-None-Match", "Last-Modified": "If-Modified-Since"}
_HEADER_NAME_PATTERN = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
_GZIP_WINDOW_BITS = 16 + zlib.MAX_WBITS


class UrlPoller(FeedSource):
    """Downloads a document in any supported file format, with all of its pages.

    A response that is identical to the previous one is skipped. Redirects, and links to another server, are not
    followed, since the headers may contain a key.

    Args:
        name: The public name. By default it is `url` without its user, password and query.
        headers: Sent with each request.
        secrets: Text that no message may contain, in addition to the password, the query and the headers.
    """

    def __init__(
        self,
        url: str,
        mapping: ImportMapping,
        interval_s: float = 60,
        station_id: str | None = None,
        clock: Callable[[], float] = time.time,
        timeout_s: float = 30,
        *,
        name: str = "",
        headers: Mapping[str, str] | None = None,
        secrets: Iterable[str] = (),
    ) -> None:
        try:
            self._url = httpx.URL(url)
        except httpx.InvalidURL:
            self._url = httpx.URL()
        if self._url.scheme not in ("http", "https") or not self._url.host:
            raise InputError("a feed's URL must be like https://host/path")  # `url` may contain a secret
        # The omitted parts may contain a password or an API key.
        name = name or str(self._url.copy_with(userinfo=b"", query=None, fragment=None))
        super().__init__(name, mapping, interval_s, station_id, clock)
        headers = {key: value.strip() for key, value in (headers or {}).items()}
        for number, (key, value) in enumerate(headers.items(), 1):  # httpx's own error would quote the value
            if not (_HEADER_NAME_PATTERN.fullmatch(key) and value.isascii() and value.isprintable()):
                raise InputError(f"header {number} needs a name without spaces, and a value of printable ASCII")
        self._headers = httpx.Headers({"User-Agent": "roadice", "Accept-Encoding": "gzip"})
        self._headers.update(headers)
        words = [*self._url.params.values(), *(word for value in headers.values() for word in value.split())]
        self._secrets = [*(word for word in words if len(word) >= SECRET_PREFIX_CHARS), *secrets, self._url.password]
        self._timeout_s = timeout_s
        self._previous_digests: list[str] = []
        self._validators: dict[str, str] = {}  # the headers of a conditional request
        self._retry_after_s = 0.0

    def poll_batches(self) -> Iterator[ImportBatch]:
        self._retry_after_s = 0
        yield from super().poll_batches()
        self.delay_s = max(self.delay_s, min(self._retry_after_s, MAX_RETRY_AFTER_S))

    def _redact_text(self, text: str) -> str:
        for secret in filter(None, self._secrets):
            text = re.sub(rf"{re.escape(secret[:SECRET_PREFIX_CHARS])}[^\s'\"]*", "***", text.replace(secret, "***"))
        return super()._redact_text(text)

    def _fetch_batches(self) -> Iterator[ImportBatch]:
        with tempfile.TemporaryDirectory(prefix="roadice-feed-") as directory:
            paths, validators, paging_error = self._download_pages(Path(directory))
            digests = [compute_file_digest(path, path.stat().st_size) for path in paths]
            if paths and digests != self._previous_digests:
                try:
                    yield from self._read_pages(paths)
                except InputError as error:
                    message = str(error).removeprefix(f"{directory}/response: ").replace(f"{directory}/", "")
                    raise InputError(message) from error
                self._previous_digests = digests
        self._validators, self.last_error = validators, None
        if paging_error:  # the pages that were read are stored, and the next poll is not delayed
            self._record_failure(paging_error)

    def _read_pages(self, paths: list[Path]) -> Iterator[ImportBatch]:
        has_content = False
        for batch in self._read_input(paths, ""):
            has_content = has_content or bool(batch.report.row_count or batch.stations)
            yield batch
        if not has_content:
            raise InputError("the response contains no readings: " + ("; ".join(self.problems) or "it is empty"))

    def _download_pages(self, directory: Path) -> tuple[list[Path], dict[str, str], str | None]:
        """Return the pages' files, the next request's validators, and why some pages are missing, if they are."""
        paths: list[Path] = []
        urls, free_bytes = [self._url], MAX_DOCUMENT_BYTES
        while True:
            path = directory / (f"page {len(urls)}" if paths else "response")
            with path.open("wb") as file:
                response = self._download_document(urls[-1], {} if paths else self._validators, file, free_bytes)
            if response.status_code != httpx.codes.OK:
                return paths, {} if paths else self._validators, None
            paths.append(path)
            free_bytes -= path.stat().st_size
            try:
                if (next_url := self._find_next_url(response, path, urls)) is None:
                    break
            except MissingPagesError as error:
                return paths, {}, str(error)
            urls.append(next_url)
        if len(paths) > 1:  # the first page's validators say nothing about the others
            return paths, {}, None
        values = {request_key: response.headers.get(key, "") for key, request_key in _VALIDATOR_HEADERS.items()}
        return paths, {key: value for key, value in values.items() if value and value.isascii()}, None

    def _find_next_url(self, response: httpx.Response, path: Path, urls: list[httpx.URL]) -> httpx.URL | None:
        link = response.links.get("next", {}).get("url")
        if not link:
            try:
                link = find_next_link(path.read_bytes())
            except MissingPagesError:
                if len(urls) == 1:  # on a later page, a total that exceeds its own rows is expected
                    raise
        if not link:
            return None
        try:
            url = urls[-1].join(link).copy_with(userinfo=self._url.userinfo)
        except httpx.InvalidURL, ValueError:
            raise MissingPagesError("the link to the next page is not a valid URL") from None
        if (url.scheme, url.netloc) != (self._url.scheme, self._url.netloc):
            raise MissingPagesError("the link to the next page leads to another server, so it is not followed")
        if len(urls) >= MAX_PAGE_COUNT:
            raise MissingPagesError(f"the response has more pages than the limit of {MAX_PAGE_COUNT}")
        return None if url in urls else url

    def _download_document(
        self, url: httpx.URL, validators: Mapping[str, str], file: IO[bytes], max_bytes: int
    ) -> httpx.Response:
        """Write the decoded body to `file`, within `max_bytes` and the total timeout. 204 and 304 have no body."""
        deadline, headers = time.monotonic() + self._timeout_s, self._headers.copy()
        headers.update(validators)
        try:
            with httpx.stream("GET", url, headers=headers, timeout=self._timeout_s) as response:
                if response.status_code in (httpx.codes.NO_CONTENT, httpx.codes.NOT_MODIFIED):
                    return response
                if response.status_code != httpx.codes.OK:
                    self._retry_after_s = _parse_retry_after_s(response.headers.get("Retry-After", ""), self._clock())
                    hint = "; redirects are not followed, so give the final URL" if response.is_redirect else ""
                    raise InputError(f"the server returned HTTP status {response.status_code}{hint}")
                for chunk in _iterate_body(response, max_bytes):
                    file.write(chunk)
                    if file.tell() > max_bytes:
                        raise InputError(f"the response is over the limit of {MAX_DOCUMENT_BYTES // MB} MB")
                    if time.monotonic() > deadline:
                        raise httpx.ReadTimeout("")
                return response
        except httpx.TimeoutException:
            raise InputError(f"no complete response within the timeout of {self._timeout_s:g} s") from None
        except (httpx.HTTPError, zlib.error) as error:
            raise InputError(f"the request failed: {error}") from None


def _iterate_body(response: httpx.Response, max_bytes: int) -> Iterator[bytes]:
    """Yield the body without its gzip encoding. Unlike httpx, this limits what one chunk decompresses to."""
    if "gzip" not in response.headers.get("Content-Encoding", "").lower():
        yield from response.iter_raw()
        return
    decompressor = zlib.decompressobj(_GZIP_WINDOW_BITS)
    for chunk in response.iter_raw():
        data = chunk
        while data:
            if decompressor.eof:  # a gzip stream may have several members
                decompressor = zlib.decompressobj(_GZIP_WINDOW_BITS)
            yield decompressor.decompress(data, max_bytes + 1)
            data = decompressor.unused_data
    if not decompressor.eof:
        raise InputError("the response is truncated")


def _parse_retry_after_s(value: str, now: float) -> float:
    """Return the delay of a Retry-After header, which has seconds or a date. 0 if it has neither."""
    with suppress(ValueError, OverflowError):
        return float(int(value)) if value.isdecimal() else parsedate_to_datetime(value).timestamp() - now
    return 0
