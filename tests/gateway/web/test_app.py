"""The error responses of the JSON API."""

from tests.support.alerts import read_journal_event_types

SALTING = {"road": "G1", "by": "officer"}
# The path, the body of a POST (None for a GET), the expected status, and a fragment of the expected message.
INVALID_REQUESTS = [
    ("risk?road=G9", None, 404, "G1, G2"),
    ("risk?bbox=1,2", None, 400, "bbox='1,2' must be four numbers"),
    ("risk?bbox=nan,1,2,3", None, 400, "west=nan"),
    ("risk?level=PINK", None, 422, "'RED'"),
    ("forecast?station=nowhere", None, 404, "no station"),
    ("opinions?station=nowhere", None, 404, "no station"),
    ("forecast?station=lake&at=2030-01-01", None, 400, "at=2030-01-01T00:00:00Z is later than the current time"),
    ("forecast?station=lake&at=2020-01-01", None, 404, "no archived forecast"),
    ("history?station=lake&start=0001-01-01", None, 400, "the year"),
    ("history.csv?station=lake&limit=3", None, 400, "too many readings"),
    ("journal?start=2020-01-02&end=2020-01-01", None, 400, "is after end"),
    ("cap/9-9", None, 404, "no message"),
    ("saltings", SALTING | {"road": "G9"}, 404, "no station is on"),
    ("saltings", SALTING | {"by": "  "}, 422, "at least 1"),
    ("saltings", SALTING | {"hours": 100}, 422, "12"),
    ("saltings", SALTING | {"from_km": 900}, 400, "stretch from_km=900"),
    ("saltings", SALTING | {"hour": 1}, 422, "Extra"),
    ("saltings", SALTING | {"note": "x" * 20_000}, 413, "16,384"),
    ("saltings/9-9/withdraw", {"by": "officer"}, 409, "no salting run"),
    ("roads/response", SALTING | {"minutes": -1}, 422, "0"),
]
MALFORMED_BODIES = ["{", '{"road": "G1", "by": "a", "hours": NaN}', '{"road": "G1", "by": "\\ud800"}']


def test_invalid_requests_report_the_cause_and_change_nothing(api, store):
    for path, body, expected_status, expected_message in INVALID_REQUESTS:
        response = api.post(path, json=body) if body else api.get(path)
        assert response.status_code == expected_status, (path, response.text)
        assert expected_message in response.text, path
    assert read_journal_event_types(store) == ["raised"]


def test_malformed_json_is_rejected_and_changes_nothing(api, store):
    for body in MALFORMED_BODIES:
        assert api.post("saltings", content=body, headers={"content-type": "application/json"}).status_code == 422
    assert read_journal_event_types(store) == ["raised"]
