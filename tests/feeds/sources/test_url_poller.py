import gzip

import pytest

from roadice.feeds.errors import InputError
from roadice.feeds.schema.mapping import load_mapping
from roadice.feeds.sources import url_poller
from roadice.feeds.sources.url_poller import UrlPoller
from tests.feeds.builders import (
    CURRENT_TIME,
    build_single_reading,
    poll_surface_temps,
)


def test_repeated_or_future_data_does_not_reset_data_age(feed_server):
    clock = [CURRENT_TIME]
    poller = UrlPoller(feed_server.url, load_mapping(), clock=lambda: clock[0])
    feed_server.response = 200, gzip.compress(build_single_reading(-1))
    assert (poll_surface_temps(poller), poller.get_data_age_s()) == ([-1], 300)
    clock[0] += 3600
    assert (poll_surface_temps(poller), poller.get_data_age_s()) == ([], 3900)
    feed_server.response = 200, build_single_reading(-2, "18:00")
    assert (poll_surface_temps(poller), poller.get_data_age_s(), poller.failure_count) == ([], 3900, 0)


def test_failures_increase_delay_and_success_resets_it(feed_server, caplog):
    caplog.set_level("INFO")
    poller = UrlPoller(feed_server.url, load_mapping(), interval_s=200)
    results = []
    for feed_server.response in [
        (503, b""),
        (302, b""),
        (200, b"<html>Sign in</html>"),
        (200, build_single_reading(1)),
    ]:
        results.append((poll_surface_temps(poller), poller.delay_s, poller.last_error))
    assert results == [
        ([], 400, "the server returned HTTP status 503"),
        ([], 800, "the server returned HTTP status 302; redirects are not followed, so give the final URL"),
        ([], 900, "the content is an HTML page, not data"),
        ([1], 200, None),
    ]
    assert "secret" not in poller.name + caplog.text


def test_response_timeout_and_size_limit_are_enforced(feed_server, monkeypatch):
    feed_server.response, feed_server.streams_forever = (200, build_single_reading(1)), True
    poller = UrlPoller(feed_server.url, load_mapping(), timeout_s=0.2)
    assert (poll_surface_temps(poller), poller.last_error) == ([], "no complete response within the timeout of 0.2 s")
    monkeypatch.setattr(url_poller, "MAX_DOCUMENT_BYTES", 10)
    poller = UrlPoller(feed_server.url, load_mapping())
    assert (poll_surface_temps(poller), "over the limit" in poller.last_error) == ([], True)


@pytest.mark.parametrize("url", ["feed.json", "ftp://127.0.0.1/feed", "http://"])
def test_non_http_url_raises(url):
    with pytest.raises(InputError, match="must be like"):
        UrlPoller(url, load_mapping())
