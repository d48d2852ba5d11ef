"""The route that the console polls."""

from tests.support.alerts import EXPIRED_AT, STATIONS
from tests.support.gateway import create_step_forecast, publish_forecasts


def fetch_changes(api, cursor):
    """Return the new cursor, the ids of the changed stations, and the order of all stations."""
    payload = api.get("live", params={"cursor": cursor}).json()
    return payload["cursor"], [station["id"] for station in payload["stations"]], payload["order"]


def test_current_cursor_returns_no_stations(api):
    cursor, _, _ = fetch_changes(api, "")
    assert fetch_changes(api, cursor) == (cursor, [], None)


def test_cursor_of_another_gateway_returns_all_stations(api):
    _, all_ids, _ = fetch_changes(api, "")
    assert len(all_ids) == len(STATIONS)
    assert fetch_changes(api, "another.9")[1] == all_ids


def test_cursor_returns_new_forecasts_and_then_expired_ones(api, gateway):
    cursor, _, _ = fetch_changes(api, "")
    publish_forecasts(gateway, create_step_forecast("ridge", 30))
    cursor, changed_ids, order = fetch_changes(api, cursor)
    assert (changed_ids, order[0]) == (["ridge"], "ridge")
    publish_forecasts(gateway, now=EXPIRED_AT)
    assert fetch_changes(api, cursor)[1] == ["a/b?c", "lake", "ridge"]


def test_state_includes_the_level_order_and_window(api):
    payload = api.get("live").json()
    assert payload["levels"] == ["CLEAR", "YELLOW", "UNKNOWN", "ORANGE", "RED"]
    assert payload["level_window_min"] == 60 * len(payload["stations"][0]["outlook"]["hourly_level"])
