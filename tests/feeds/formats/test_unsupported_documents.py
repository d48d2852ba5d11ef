import json

import pytest

from roadice.feeds.errors import InputError
from tests.feeds.builders import build_datex_document

XSI = 'xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"'


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('<d2LogicalModel xmlns="http://datex2.eu/schema/1_0/1_0"/>', "version 1"),
        (f'<d2LogicalModel {XSI}><payloadPublication xsi:type="SituationPublication"/></d2LogicalModel>', "Situation"),
        (build_datex_document("<denyReason>wrongPartner</denyReason>"), "error message: 'wrongPartner'"),
        ("<Envelope><Body><Fault><faultstring>No access</faultstring></Fault></Body></Envelope>", "'No access'"),
        ("<error>Quota exceeded</error>", "'Quota exceeded'"),
        ('{"answer": {"sites": [{"id": 1}]}}', "nested JSON is not read, as under 'answer'"),
        ('{"error": {"code": 403, "message": "Bad key"}}', "'403; Bad key'"),
        ('{"errors": [{"title": "Bad key"}]}', "'Bad key'"),
        ('{"code": 401, "msg": "密钥无效", "data": []}', "'密钥无效'"),
        ('{"message": "Rate limit", "timestamp": "2024-01-14T10:00Z"}', "'Rate limit'"),
    ],
)
def test_error_names_the_cause(read_batch, content, message):
    with pytest.raises(InputError, match=message):
        read_batch(content)


def test_message_beside_records_is_no_error(read_batch):
    record = {"station": "A", "time": "2024-01-14T10:00Z", "road temp C": -1, "wind": {"speed": 3}}
    batch = read_batch(json.dumps({"message": "1 record", "data": [record]}))
    assert (list(batch.readings), list(batch.report.notes)) == (["A"], ["nested JSON is not read, as under 'wind'"])


@pytest.mark.parametrize(("paging", "note_count"), [({"next": "?page=2"}, 1), ({"total": 9}, 1), ({"next": None}, 0)])
def test_saved_page_of_several_is_reported(read_batch, paging, note_count):
    record = {"station": "A", "time": "2024-01-14T10:00Z", "road temp C": -1}
    notes = read_batch(json.dumps({"data": [record]} | paging)).report.notes
    assert ["one page of several" in note for note in notes] == [True] * note_count
