"""The routes for alerts and the journal."""

from tests.support.alerts import advance_scenario, parse_csv_response
from tests.support.gateway import scrape_metrics


def acknowledge_open_alert(api, officer):
    [alert] = api.get("alerts").json()
    return api.post(f"alerts/{alert['id']}/acknowledge", json={"by": officer, "asked_at": alert["asked_at"]}).json()


def test_acknowledgement_records_the_trimmed_officer_name(api):
    alert = acknowledge_open_alert(api, " 值班员 ")
    assert (alert["status"], alert["acknowledged_by"]) == ("acknowledged", "值班员")


def test_journal_lists_transitions_with_their_officers(api, gateway):
    acknowledge_open_alert(api, "值班员")
    advance_scenario(gateway, 30, lake=30)
    entries = api.get("journal?road=g1").json()
    assert [(entry["what"], entry["by"]) for entry in entries] == [
        ("raised", None),
        ("acknowledged", "值班员"),
        ("escalated", None),
    ]
    assert api.get("journal?limit=1").json() == entries[-1:]


def test_journal_csv_escapes_formulas(api):
    api.post("saltings", json={"road": "G1", "by": "+officer", "note": "=A1"})
    [row] = [row for row in parse_csv_response(api.get("journal.csv")) if row["what"] == "salted"]
    assert (row["by"], row["note"], row["station_ids"]) == ("'+officer", "'=A1", "lake | ridge")


def test_metrics_count_open_and_unacknowledged_alerts(addresses):
    samples = scrape_metrics(addresses.http)
    assert (samples["roadice_alerts_open", "ice"], samples["roadice_alerts_unacknowledged",]) == (1, 1)
