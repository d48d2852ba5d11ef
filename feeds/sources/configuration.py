"""The TOML file that gives each watched directory and polled URL its own name, mapping, time zone and headers."""

import os
import re
import tomllib
import unicodedata
from collections import Counter
from pathlib import Path
from typing import Annotated

import msgspec

from roadice.feeds.errors import InputError, add_path_to_errors, quote_value
from roadice.feeds.schema.mapping import ImportMapping, load_mapping
from roadice.feeds.sources.base import FeedSource
from roadice.feeds.sources.directory_watcher import DirectoryWatcher
from roadice.feeds.sources.url_poller import UrlPoller
from roadice.models.domain.arrays import DAY
from roadice.models.domain.station import validate_station_id

MAX_FEED_COUNT = 1000
_VARIABLE_PATTERN = re.compile(r"\$\{(\w+)\}")
_MAPPING_SETTINGS = ("timezone", "date_order", "encoding", "state_codes", "precip_codes", "temperature_unit")

type _Seconds = Annotated[float, msgspec.Meta(ge=1, le=DAY)]


class _FeedEntry(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    name: Annotated[str, msgspec.Meta(min_length=1, max_length=100)]
    mapping: str | None = None
    station: str | int | None = None
    timezone: str | None = None
    date_order: str | None = None
    encoding: str | None = None
    state_codes: str | None = None
    precip_codes: str | None = None
    temperature_unit: str | None = None
    force: bool = False


class _WatchEntry(_FeedEntry, kw_only=True):
    directory: str
    every_s: _Seconds = 2


class _PollEntry(_FeedEntry, kw_only=True):
    url: str
    every_s: _Seconds = 60
    timeout_s: _Seconds = 30
    headers: dict[str, str] = msgspec.field(default_factory=dict)


class _FeedFile(msgspec.Struct, forbid_unknown_fields=True):
    watch: list[_WatchEntry] = msgspec.field(default_factory=list)
    poll: list[_PollEntry] = msgspec.field(default_factory=list)


def load_feed_sources(path: Path) -> list[FeedSource]:
    """Return the sources that the file `path` describes. Raise InputError, without quoting a secret, if it is invalid.

    Relative paths start at the file's directory. `${NAME}` in a URL or a header is that environment variable.
    """
    with add_path_to_errors(path):
        try:
            document = msgspec.convert(tomllib.loads(path.read_text(encoding="utf-8-sig")), _FeedFile, strict=False)
        except msgspec.ValidationError as error:
            raise InputError(str(error).replace("`$.", "`")) from None
        except (ValueError, RecursionError) as error:
            raise InputError(f"not TOML in UTF-8: {error}") from None
        entries: list[_WatchEntry | _PollEntry] = [*document.watch, *document.poll]
        if not 0 < len(entries) <= MAX_FEED_COUNT:
            raise InputError(f"it must have from 1 to {MAX_FEED_COUNT:,} [[watch]] and [[poll]] tables")
        [(name, count)] = Counter(entry.name for entry in entries).most_common(1)
        if count > 1:
            raise InputError(f"{count} feeds have the name {quote_value(name)}")
        sources = []
        for entry in entries:
            try:
                sources.append(_create_source(entry, path.parent))
            except ValueError as error:
                raise InputError(f"feed {quote_value(entry.name)}: {error}") from None
            sources[-1].force = entry.force
        return sources


def _create_source(entry: _WatchEntry | _PollEntry, base_directory: Path) -> FeedSource:
    if any(unicodedata.category(character) == "Cc" for character in entry.name):
        raise InputError("its name has a control character")
    mapping, station_id = (
        _load_entry_mapping(entry, base_directory),
        None if entry.station is None else str(entry.station),
    )
    if station_id is not None:
        validate_station_id(station_id)
    if isinstance(entry, _WatchEntry):
        directory = base_directory / Path(entry.directory).expanduser()
        return DirectoryWatcher(directory, mapping, entry.every_s, station_id, name=entry.name)
    secrets = []

    def substitute_variable(match: re.Match[str]) -> str:
        if not (value := os.environ.get(match[1], "").strip()):
            raise InputError(f"the environment variable {match[1]} is not set")
        secrets.append(value)
        return value

    url = _VARIABLE_PATTERN.sub(substitute_variable, entry.url.strip())
    headers = {key: _VARIABLE_PATTERN.sub(substitute_variable, value) for key, value in entry.headers.items()}
    return UrlPoller(
        url,
        mapping,
        entry.every_s,
        station_id,
        timeout_s=entry.timeout_s,
        name=entry.name,
        headers=headers,
        secrets=secrets,
    )


def _load_entry_mapping(entry: _FeedEntry, base_directory: Path) -> ImportMapping:
    name_or_path: str | Path | None = entry.mapping
    if entry.mapping and (entry.mapping.endswith(".toml") or (base_directory / entry.mapping).is_file()):
        name_or_path = base_directory / entry.mapping
    return load_mapping(name_or_path, **{name: getattr(entry, name) for name in _MAPPING_SETTINGS})
