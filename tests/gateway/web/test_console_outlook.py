"""The console's view of the next 48 hours: the slider, the handover sheet and the station page."""

import csv
import re
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect

from roadice.gateway.services.station_registry import retire_station
from roadice.models.domain.arrays import HOUR, MINUTE
from roadice.models.domain.forecast import Conditions
from roadice.models.domain.readings import SurfaceState
from tests.support.alerts import MARKUP_STATION_NAME, advance_scenario
from tests.support.gateway import NOW, create_step_forecast, publish_forecasts
from tests.support.hourly import create_long_forecast

pytestmark = pytest.mark.slow


@pytest.fixture
def long_forecasts(gateway):
    """At 18:00, G1 has a weather run: "lake" is icy from 21:00 to 01:00, and "ridge" from 08:00 to 12:00."""
    publish_forecasts(gateway, create_long_forecast("lake", range(3, 7)), create_long_forecast("ridge", range(14, 18)))


def get_road_cells(page, road):
    return page.locator(".sheet section").first.locator("tbody tr", has_text=road).locator("td")


def test_slider_shows_a_thaw_and_the_end_of_each_forecast(open_page, long_forecasts):
    page = open_page()
    rows, counts = page.locator(".stations tbody tr"), page.locator(".tile b")
    expect(page.locator(".weather-note")).to_contain_text("model-a, 15 Jan, 14:00 (simulated)")
    expect(page.locator(".weather-note")).to_contain_text("only 12 hours: 1")
    expect(rows.filter(has_text="Rokiškis")).to_contain_text("Fri 08:00")
    page.get_by_role("slider").fill("5")
    expect(counts).to_have_text(["1", "0", "1", "1", "1"])
    expect(rows.first).to_contain_text(re.compile(r"Lake.*−2.0°Ice60%"))
    page.get_by_role("slider").fill("15")
    expect(counts).to_have_text(["1", "0", "0", "2", "1"])
    expect(rows.first).to_contain_text("Rokiškis")
    expect(rows.filter(has_text=MARKUP_STATION_NAME)).to_contain_text("Beyond this station's forecast")
    page.get_by_role("slider").fill("48")
    expect(counts).to_have_text(["0", "0", "0", "2", "2"])


def test_risk_that_is_spread_over_many_hours_shows_no_false_thaw(open_page, gateway):
    forecast = create_long_forecast("lake", [3])
    hourly_probability = np.float32([0.01] * 3 + [0.12] * 2 + [0.09] * 10 + [0.02] * 33)
    publish_forecasts(
        gateway, replace(forecast, hourly=replace(forecast.hourly, probability=np.stack([hourly_probability] * 3)))
    )
    expect(open_page("station?id=lake").locator(".risk-summary")).to_contain_text("eases after Fri 09:00")


def test_url_holds_one_selection_for_counts_table_and_csv(open_page, long_forecasts):
    page = open_page()
    names = page.locator(".stations td a")
    page.get_by_role("searchbox").fill("g1 K30+500")
    page.get_by_role("slider").fill("15")
    page.locator(".tile.RED").click()
    names.click()
    expect(page.locator("h1")).to_have_text("Rokiškis")
    for restore_view in (page.go_back, page.reload):
        restore_view()
        expect(names).to_have_text(["Rokiškis"])
        expect(page.locator(".tile b")).to_have_text(["1", "0", "0", "0", "1"])
    with page.expect_download() as download:
        page.get_by_role("button", name="CSV").click()
    [row] = csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines())
    assert (row["id"], row["time"], row["slippery_during_hour"]) == ("ridge", "2026-01-16 09:00:00+08:00", "0.6")


def test_handover_covers_the_morning_and_prints_without_a_connection(open_page, long_forecasts):
    page = open_page()
    expect(page.locator(".tile b").first).to_be_visible()
    with page.expect_request_finished(lambda request: "sections/geometry" in request.url):
        page.reload()
    page.context.set_offline(True)
    expect(page.locator(".banner")).to_contain_text("Connection lost")
    page.get_by_role("link", name="Handover").click()
    expect(page.locator(".sheet header")).to_contain_text("from 15 Jan, 18:00 to 16 Jan, 10:00")
    expect(get_road_cells(page, "G1")).to_have_text(
        [
            "G1",
            "Orange",
            "21:19 – 01:00, Fri 08:00 – Fri 12:00",
            re.compile(r"^K9\+500–\S+ Lake: from 21:19.*–K60\+500 Rokiškis: from Fri 08:00"),
            "−2.0° 22:00Lake",
        ]
    )
    expect(get_road_cells(page, "G2").nth(2)).to_contain_text(re.compile("Partly unknown after 06:00.*1 of 2"))
    expect(page.locator(".sheet")).to_contain_text("the first at 16 Jan, 06:00 (stations: 1)")
    expect(page.locator("section", has_text="Open alerts")).to_contain_text("Not acknowledged")
    expect(page.locator(".sheet section").last).to_contain_text("=1+1")
    assert len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) == 1


def test_handover_without_a_weather_run_says_where_the_forecast_ends(open_page, gateway):
    advance_scenario(gateway, 0)
    expect(get_road_cells(open_page("handover"), "G1").nth(2)).to_have_text(
        "Not expected until 06:00Unknown after 06:00"
    )


def test_handover_after_midnight_names_the_observed_ice(open_page, gateway):
    advance_scenario(gateway, 8 * 60)
    forecast = create_step_forecast("ridge", issued_at=NOW + 8 * HOUR)
    observed = {"probability": np.ones_like(forecast.probability), "conditions": Conditions(-1, SurfaceState.ICE)}
    publish_forecasts(gateway, replace(forecast, **observed))
    page = open_page("handover")
    expect(get_road_cells(page, "G1").nth(3)).to_have_text("K60+000 Rokiškis: Ice observed at 02:00")
    expect(page.locator(".sheet header")).to_contain_text("to 16 Jan, 14:00")
    expect(page.locator(".sheet .notice")).to_have_count(0)


def test_station_page_gives_one_answer_and_hovers_over_one_time(open_page, gateway, long_forecasts):
    page = open_page("station?id=ridge")
    expect(page.locator(".risk-summary")).to_contain_text("risk from Fri 08:00The risk eases after Fri 12:00.")
    expect(page.locator(".hours tbody tr")).to_have_count(48)
    page = open_page("station?id=lake")
    expect(page.locator(".readings tbody tr").first).to_be_visible()
    plot = page.locator(".plot").first
    plot.locator(".u-over").hover()  # the middle of 12 hours of readings and 48 of forecast
    expect(plot.locator(".u-value")).to_have_text(["Fri 12:00", "", "", "", "3.0°", "4.0°", "2.0°"])


def test_overdue_station_does_not_look_live(open_page, gateway):
    publish_forecasts(gateway, now=NOW + 85 * MINUTE)
    page = open_page()
    expect(page.locator(".stations tbody tr").first).to_contain_text("Last reading 1 h 25 min ago")
    page.locator(".stations td a").first.click()
    expect(page.locator(".risk-summary .notice")).to_contain_text("overdue")
    expect(page.locator(".sensors")).to_contain_text("Surface temperatureNothing since 18:00")
    expect(page.locator(".sensors")).not_to_contain_text("Healthy")


def test_station_page_survives_failed_requests(open_page, gateway):
    page = open_page(
        "station?id=lake", prepare_page=lambda page: page.route("**/history?*", lambda route: route.abort())
    )
    expect(page.locator(".readings")).to_contain_text("cannot be reached")
    expect(page.locator(".plot canvas")).to_have_count(2)
    page.unroute("**/history?*")
    page.context.set_offline(True)
    expect(page.locator("main > .notice")).to_contain_text("These data are from 18:00")
    expect(page.locator(".plot canvas")).to_have_count(2)
    page.context.set_offline(False)
    expect(page.locator(".readings")).to_contain_text("Out of range")
    gateway.apply_write(retire_station, "lake")
    expect(page.locator("main")).to_contain_text("Lake has been retired")
