"""Station and network scorecards over gRPC, on the command line and as metrics."""

import pytest

from roadice.cluster.tables.forecasts import SCORECARDS
from roadice.errors import NotFoundError
from roadice.models.domain.forecast import Event
from roadice.models.scorecard import SCORED_LEADS_MIN, Scorecard
from tests.support.gateway import add_test_stations, run_cli, scrape_metrics

LEAD_INDEX = SCORED_LEADS_MIN.index(180)


def create_scorecard(case_count, error_sum_c):
    """Return a scorecard with cases at the 3-hour lead only, where persistence has an error of 1 °C."""
    card = Scorecard()
    card.case_count[LEAD_INDEX] = case_count
    card.error_sum_c[LEAD_INDEX] = error_sum_c
    card.persistence_error_sum_c[LEAD_INDEX] = case_count
    card.inside_interval_count[LEAD_INDEX] = 8
    card.event_case_count[Event.ICE, LEAD_INDEX] = 10
    card.observed_event_count[Event.ICE, LEAD_INDEX] = 2
    card.expected_event_count[Event.ICE, LEAD_INDEX] = 1.5
    card.squared_error_sum[Event.ICE, LEAD_INDEX] = 0.8
    return card


@pytest.fixture
def scorecards(gateway):
    """The stored scorecards of two registered stations and an unregistered one."""
    add_test_stations(gateway)
    cards = {"clear": create_scorecard(10, 2), "red": create_scorecard(30, 18), "retired": create_scorecard(99, 99)}
    for station_id, card in cards.items():
        SCORECARDS.commit_value(gateway.store, station_id, card)
    gateway.cache.refresh_from_store()
    return cards


def test_station_scorecard_lists_only_leads_with_cases(scorecards, client):
    [score] = client.scorecard("clear").scorecard.temperature
    assert (score.lead_min, score.cases, score.mae_c, score.band_share) == pytest.approx((180, 10, 0.2, 0.8))
    assert not client.scorecard("yellow").scorecard.temperature
    with pytest.raises(NotFoundError):
        client.scorecard("retired")


@pytest.mark.slow
def test_cli_reports_that_no_forecast_is_verified(gateway, addresses):
    add_test_stations(gateway)
    assert "No forecast has been verified" in run_cli("scorecard", "--server", addresses.grpc).stdout


@pytest.mark.slow
def test_cli_sums_the_registered_stations(scorecards, addresses):
    lines = run_cli("scorecard", "--each", "--server", addresses.grpc).stdout.splitlines()
    assert [" ".join(line.split()) for line in lines if " 3 h" in line] == [
        "3 h 40 0.50 1.00 40%",
        "ice 3 h 20 4 3.0 0.0800 0.2000 0.50",
        "red 3 h 30 0.60 1.00 27%",
        "clear 3 h 10 0.20 1.00 80%",
    ]


def test_metrics_sum_the_registered_stations(scorecards, addresses):
    metrics = scrape_metrics(addresses.http)
    assert metrics["roadice_temperature_error_celsius", "model", "180"] == 0.5
    assert metrics["roadice_station_error_celsius", "model", "red"] == 0.6
    assert metrics["roadice_brier_score", "ice", "persistence", "180"] == 0.2
    assert ("roadice_temperature_error_celsius", "model", "60") not in metrics
