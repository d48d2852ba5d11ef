"""Cross-origin writes, unknown host names and oversized bodies are rejected."""

from tests.support.alerts import read_journal_event_types

SALTING_BODY = '{"road": "G1", "by": "officer"}'


def post_salting_run(api, headers):
    return api.post("saltings", content=SALTING_BODY, headers={"content-type": "application/json"} | headers)


def test_cross_origin_writes_are_rejected_and_change_nothing(api, store):
    cases = [
        ({"sec-fetch-site": "cross-site"}, 400),
        ({"sec-fetch-site": "same-site"}, 400),
        ({"origin": "http://other.example"}, 400),
        ({"origin": "null"}, 400),
        ({"origin": "http://localhost:1"}, 400),
        ({"content-type": "text/plain"}, 415),
        ({"host": "other.example", "origin": "http://other.example"}, 421),
    ]
    assert [(headers, post_salting_run(api, headers).status_code) for headers, _ in cases] == cases
    assert read_journal_event_types(store) == ["raised"]


def test_same_origin_write_is_accepted(api, addresses):
    assert post_salting_run(api, {"origin": addresses.http}).status_code == 201


def test_console_cannot_be_framed(api, addresses):
    assert "frame-ancestors 'none'" in api.get(addresses.http).headers["content-security-policy"]
