import json
from datetime import UTC, datetime
from functools import partial

from google.protobuf.json_format import MessageToDict

from roadice.cli.history_output import print_history
from roadice.models.domain.arrays import DAY
from tests.support.gateway import NOW
from tests.support.history import create_readings, write_readings


def test_history_in_pages_is_the_json_of_one_response(store, client, capsys, monkeypatch):
    write_readings(store, {"a": create_readings(NOW - 5 * DAY, NOW)})
    start = datetime.fromtimestamp(NOW - 5 * DAY, UTC)
    response = client.history("a", start)
    assert response.flags[-1].index > 8
    monkeypatch.setattr(client, "history", partial(client.history, limit=8))
    print_history(client, "a", start, None, as_json=True)
    expected = MessageToDict(response, preserving_proto_field_name=True, always_print_fields_with_no_presence=True)
    assert json.loads(capsys.readouterr().out) == expected
