"""The syntax of an archive's URL."""

from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from roadice.errors import InvalidError

S3_PREFIX = "s3://"
S3_OPTIONS = frozenset({"endpoint", "region", "addressing"})


def normalise_archive_url(url: str) -> str:
    """Return an absolute path or a valid S3 URL. An error never quotes `url`, which may contain a secret."""
    url = url.strip()
    if "://" not in url.removeprefix("file://"):
        return str(Path(url.removeprefix("file://")).expanduser().absolute())
    if not url.startswith(S3_PREFIX) or not urlsplit(url).netloc:
        raise InvalidError("an archive is a directory, or s3://BUCKET/PREFIX?endpoint=https://HOST:PORT&region=REGION")
    options = parse_s3_options(url)
    if "@" in url or "@" in options.get("endpoint", "") or not options.keys() <= S3_OPTIONS:
        raise InvalidError(
            "an archive's URL takes only the options endpoint, region and addressing. It is stored, so give "
            "credentials in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
        )
    if not options.get("endpoint", "https://").startswith(("http://", "https://")):
        raise InvalidError("the archive's endpoint must start with https:// or http://")
    if options.get("addressing", "path") not in ("path", "virtual"):
        raise InvalidError("the archive's addressing must be path or virtual")
    if not options.keys() & {"endpoint", "region"}:
        raise InvalidError("the archive's URL needs ?endpoint=https://HOST:PORT or, for Amazon S3, ?region=REGION")
    return url


def parse_s3_options(url: str) -> dict[str, str]:
    return dict(parse_qsl(urlsplit(url).query))
