"""Finding the next page of a JSON response."""

from typing import Any

import msgspec

from roadice.feeds.errors import InputError

PAGED_NOTE = "the JSON is one page of several; import the other pages too"
# Keys are compared in lower case and without punctuation.
_CONTAINER_KEYS = {"links", "paging", "pagination", "meta", "metadata", "page", "pageinfo", "data", "result"}
_LINK_KEYS = {"next", "nexturl", "nextlink", "nextpage", "nextpageurl", "odatanextlink", "iotnextlink"}
_CURSOR_KEYS = {"nextcursor", "nexttoken", "nextpagetoken", "continuationtoken", "nextoffset"}
_FLAG_KEYS = {"hasmore", "hasnext", "hasnextpage", "exceededtransferlimit"}
_PAGE_KEYS = ("page", "currentpage", "pagenumber", "pagenum", "pageno", "current")
_PAGE_COUNT_KEYS = ("totalpages", "pagecount", "lastpage", "pages")
_TOTAL_KEYS = ("total", "totalcount", "totalelements", "totalrecords", "numbermatched")


def find_next_link(body: bytes) -> str | None:
    """Return the URL, which may be relative, of the page after the JSON object `body`. None if there is none.

    Raises:
        InputError: The document says that there is more, but has no link to it.
    """
    try:
        document = msgspec.json.decode(body.removeprefix(b"\xef\xbb\xbf"), type=dict[str, Any])
    except msgspec.DecodeError, UnicodeDecodeError, RecursionError:
        return None  # another format, or invalid, which the file reader reports
    fields = _collect_fields(document)
    for key in _LINK_KEYS & fields.keys():
        link = fields[key].get("href") if isinstance(fields[key], dict) else fields[key]
        if isinstance(link, str) and ("/" in link or "?" in link):
            return link
    evidence = [key for key in sorted(_LINK_KEYS | _CURSOR_KEYS) if fields.get(key)]
    evidence += [key for key in sorted(_FLAG_KEYS) if fields.get(key) is True]
    page, page_count = _find_count(fields, _PAGE_KEYS), _find_count(fields, _PAGE_COUNT_KEYS)
    is_first_page = (page or 0) <= 1 and not (fields.get("previous") or fields.get("prev") or fields.get("offset"))
    has_link_key = not _LINK_KEYS.isdisjoint(fields)  # an empty link marks the last page
    record_count = max((len(value) for value in fields.values() if isinstance(value, list)), default=0)
    if page_count and (page or 1) < page_count and not has_link_key:
        evidence.append(f"{page_count} pages")
    elif is_first_page and not has_link_key and (total := _find_count(fields, _TOTAL_KEYS) or 0) > record_count > 0:
        evidence.append(f"{record_count} of {total} records")
    if evidence:
        raise MissingPagesError(
            f"the response is only one page ({evidence[0]}) and has no link to the next, so the others are not read. "
            "Ask for a larger page in the URL, or poll each page as a feed"
        )
    return None


class MissingPagesError(InputError):
    """A response is valid, but has further pages that cannot be requested."""


def _collect_fields(document: dict[str, Any]) -> dict[str, Any]:
    """Return the top-level fields and those of the usual containers of paging details, by normalised key."""
    fields = {_normalise_key(key): value for key, value in document.items()}
    for key in _CONTAINER_KEYS & fields.keys():
        container = fields[key]
        if isinstance(container, dict):
            fields |= {_normalise_key(inner_key): value for inner_key, value in container.items()}
        elif key == "links" and isinstance(container, list):  # as in OGC API Features
            links = [link for link in fields.pop(key) if isinstance(link, dict)]
            fields |= {"next": None} | {link["rel"]: link.get("href") for link in links if link.get("rel") == "next"}
    return fields


def _normalise_key(key: str) -> str:
    return "".join(filter(str.isalnum, key.lower()))


def _find_count(fields: dict[str, Any], keys: tuple[str, ...]) -> int | None:
    return next((fields[key] for key in keys if type(fields.get(key)) is int), None)


def has_more_pages(body: bytes) -> bool:
    """Return whether the JSON object `body` says that further pages exist, with or without a link."""
    try:
        return find_next_link(body) is not None
    except MissingPagesError:
        return True
