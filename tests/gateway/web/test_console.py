"""The console in a real browser, whose time zone differs from the network's."""

import csv
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from playwright.sync_api import expect

from roadice.cluster.store.interface import Transaction
from roadice.cluster.tables.baselines import BASELINE_ASSIGNMENTS, BASELINE_PREDICTIONS, BaselineAssignment
from roadice.cluster.tables.fleet import COORDINATOR_NAME, HEARTBEATS
from roadice.cluster.tables.forecasts import FORECASTS, SCORECARDS
from roadice.cluster.tables.model_registry import SITE_ASSIGNMENTS, SiteAssignment
from roadice.cluster.tables.stations import TREATMENTS
from roadice.gateway.server import run_servers
from roadice.gateway.services.station_registry import ConflictPolicy, register_unpositioned_stations
from roadice.models.baselines.fitted_model import BASELINE_LEADS_MIN, OutputType
from roadice.models.baselines.live_runner import BaselinePredictions
from roadice.models.baselines.methods import BaselineMethod
from roadice.models.domain.arrays import HOUR
from roadice.models.domain.forecast import Basis
from roadice.models.domain.readings import Quantity
from roadice.models.domain.risk_level import Level
from roadice.models.domain.station import Fault, Station
from roadice.models.inference.learnt_forecaster import Donor, SiteParameters
from roadice.models.scorecard import Scorecard
from tests.support.alerts import (
    MARKUP_STATION_NAME,
    advance_scenario,
    create_alert_gateway,
    load_alert_scenario,
    read_journal_event_types,
)
from tests.support.gateway import NOW, create_step_forecast, publish_forecasts, wait_until

pytestmark = pytest.mark.slow

# Returns a viewport position inside a marker of the level's colour, or null if the map has none.
FIND_MARKER_SCRIPT = """level => {
  const canvas = document.querySelector("canvas.network"), box = canvas?.getBoundingClientRect();
  if (!canvas) return null;
  const colour = parseInt(getComputedStyle(canvas).getPropertyValue("--" + level).trim().slice(1), 16);
  const { data, width } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  const hasColour = (pixel) => (data[4 * pixel] << 16 | data[4 * pixel + 1] << 8 | data[4 * pixel + 2]) === colour;
  for (let pixel = 0; pixel < data.length / 4; pixel++) {
    if ([0, 6, 6 * width, 6 * width + 6].every((offset) => hasColour(pixel + offset))) {
      return { x: box.left + pixel % width + 3, y: box.top + Math.floor(pixel / width) + 3 };
    }
  }
  return null;
}"""


class TileHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("content-type", "image/svg+xml")
        self.end_headers()
        self.wfile.write(b'<svg xmlns="http://www.w3.org/2000/svg"/>')


def wait_for_marker(page, level):
    return wait_until(lambda: page.evaluate(FIND_MARKER_SCRIPT, level))


def submit_dialog(page, name="night shift"):
    page.get_by_label("Your name").fill(name)
    page.get_by_role("button", name="Confirm").click()
    expect(page.locator("dialog")).to_have_count(0)


def test_map_draws_levels_follows_the_slider_and_links_to_stations(open_page):
    page = open_page()
    positions = {level: wait_for_marker(page, level) for level in ("ORANGE", "YELLOW", "CLEAR")}
    assert positions["CLEAR"]["y"] < positions["YELLOW"]["y"] < positions["ORANGE"]["y"]
    assert page.evaluate(FIND_MARKER_SCRIPT, "RED") is None
    expect(page.locator(".tile b")).to_have_text(["0", "1", "1", "1", "1"])
    page.get_by_role("slider").fill("5")
    expect(page.locator(".slider output")).to_contain_text("23:00")
    expect(page.locator(".tile b")).to_have_text(["1", "1", "0", "1", "1"])
    page.mouse.move(**positions["CLEAR"])
    expect(page.locator(".tooltip")).to_contain_text(MARKUP_STATION_NAME)
    page.mouse.click(**positions["ORANGE"])
    expect(page.locator("h1")).to_have_text("Lake")


def test_safety_rules_and_unpositioned_stations_are_listed(open_page, gateway):
    register_unpositioned_stations(gateway.store, ["unlisted"])
    publish_forecasts(
        gateway,
        replace(create_step_forecast("unlisted"), min_level=Level.RED, rule="freezing_precipitation"),
        replace(create_step_forecast("ridge"), min_level=Level.ORANGE, rule=MARKUP_STATION_NAME),
    )
    page = open_page()
    expect(page.locator(".stations .rule")).to_have_text(
        ["Safety rule: Freezing rain or drizzle", f"Safety rule: {MARKUP_STATION_NAME}"]
    )
    expect(page.locator(".stations tr.RED")).to_contain_text("No position")
    expect(page.locator(".alert.RED")).to_contain_text("Safety rule: Freezing rain or drizzle")
    expect(page.locator(".unpositioned")).to_have_text("Not on the map (no position): 1")
    wait_for_marker(page, "ORANGE")
    assert page.evaluate(FIND_MARKER_SCRIPT, "RED") is None
    page.get_by_role("slider").fill("5")
    expect(page.locator(".tile b")).to_have_text(["2", "1", "0", "1", "1"])
    expect(open_page("handover", locale="zh-CN").locator(".rule").first).to_contain_text("冻雨或冻毛毛雨")
    expect(open_page("station?id=unlisted").locator(".risk-summary h2")).to_have_text(
        "Safety rule: Freezing rain or drizzle"
    )


def test_configured_map_tiles_are_loaded(browser, store):
    with ThreadingHTTPServer(("127.0.0.1", 0), TileHandler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        tile_url = f"http://127.0.0.1:{server.server_port}/{{z}}/{{x}}/{{y}}.svg"
        gateway = load_alert_scenario(create_alert_gateway(store, map_tiles=tile_url, map_credit=MARKUP_STATION_NAME))
        with run_servers(gateway) as addresses, browser.new_page() as page:
            page.goto(addresses.http)
            expect(page.locator(".leaflet-tile-loaded").first).to_be_visible()
            expect(page.locator(".credit")).to_have_text(MARKUP_STATION_NAME)
        server.shutdown()


def test_station_table_is_sorted_filtered_and_updated(open_page, gateway):
    page = open_page()
    names = page.locator(".stations td a")
    expect(names).to_have_text(["Lake", "=1+1", "Rokiškis", MARKUP_STATION_NAME])
    page.get_by_role("searchbox").fill("g1 ROKISK")
    expect(names).to_have_text(["Rokiškis"])
    page.get_by_role("searchbox").fill("")
    advance_scenario(gateway, 15, lake=180, ridge=30)
    expect(names.first).to_have_text("Rokiškis")
    page.locator(".tile.UNKNOWN").click()
    expect(names).to_have_text(["=1+1"])
    with page.expect_download() as download:
        page.get_by_role("button", name="CSV").click()
    [row] = csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines())
    assert (row["name"], row["level"], row["time"]) == ("'=1+1", "UNKNOWN", "2026-01-15 18:15:00+08:00")


def test_station_page_shows_the_current_forecast(open_page):
    page = open_page("station?id=lake")
    for text in ("Risk of a slippery road from 20:49", "water on the road freezing", "60%"):
        expect(page.locator(".risk-summary")).to_contain_text(text)
    expect(page.locator(".plot canvas")).to_have_count(2)
    expect(page.locator(".readings")).to_contain_text("Surface temperature: Out of range")


def test_station_page_updates_and_shows_an_archived_forecast(open_page, gateway):
    page = open_page("station?id=lake")
    expect(page.locator(".risk-summary .badge")).to_have_text("Orange")
    advance_scenario(gateway, 60, lake=30)
    expect(page.locator(".risk-summary .badge")).to_have_text("Red")
    page.get_by_label("Show past forecast").fill("2026-01-15T18:10")
    page.get_by_role("button", name="Show past forecast").click()
    expect(page.locator(".risk-summary .badge")).to_have_text("Orange")
    expect(page.locator(".archive-banner")).to_contain_text("15 Jan, 18:10")


def test_station_page_explains_missing_data(open_page):
    page = open_page("station?id=moor")
    expect(page.locator(".risk-summary")).to_contain_text("No usable reading")


def test_roads_page_links_to_stations(open_page):
    page = open_page("roads")
    page.locator(".road-stations a", has_text=MARKUP_STATION_NAME).locator(".shape").click()
    expect(page.locator("h1")).to_have_text(MARKUP_STATION_NAME)


def test_station_page_shows_sensors_donors_scores_and_baselines(open_page, gateway, store):
    lake = replace(create_step_forecast("lake", 180), sensors_out=((Quantity.AIR_TEMP_C, Fault.DRIFT),))
    site_parameters = SiteParameters(Basis.TRANSFERRED, np.zeros((1, 1), np.float32), (Donor("ridge", 0.75),))
    predictions = np.full((len(OutputType), len(BASELINE_LEADS_MIN)), np.nan, np.float32)
    predictions[OutputType.SURFACE_TEMP_C, 0] = -1.5
    transaction = Transaction()
    FORECASTS.put(transaction, "lake", lake)
    SITE_ASSIGNMENTS.put(transaction, "lake", SiteAssignment(0, None, site_parameters.to_bytes()))
    SCORECARDS.put(transaction, "lake", Scorecard(*np.outer([10, 3, 5, 8], np.ones(5))))
    BASELINE_ASSIGNMENTS.put(
        transaction,
        "lake",
        {
            BaselineMethod.FOREST: BaselineAssignment(BaselineMethod.FOREST, NOW),
            BaselineMethod.BP: BaselineAssignment(BaselineMethod.BP),
        },
    )
    BASELINE_PREDICTIONS.put(
        transaction,
        "lake",
        BaselinePredictions(
            NOW,
            NOW,
            {BaselineMethod.FOREST: predictions},
            {BaselineMethod.FOREST: np.zeros((3, *predictions.shape), np.float32)},
        ),
    )
    store.commit(transaction)
    gateway.cache.refresh_from_store()
    page = open_page("station?id=lake")
    expect(page.locator(".sensors")).to_contain_text("Air temperatureDrifting")
    expect(page.locator(".provenance")).to_contain_text("Rokiškis75%")
    expect(page.locator(".scores tbody tr").first.locator("td")).to_have_text(["1 h", "0.30", "0.50", "80%", "10"])
    expect(page.locator(".baselines")).to_contain_text("Training…Random forestSurface 18:00−1.5°")


def test_acknowledgement_is_shown_in_other_sessions(open_page):
    page, other_page = open_page(), open_page("journal")
    expect(page.locator(".alert")).to_contain_text("Start salting by 19:49")
    expect(page).to_have_title("(1) roadice")
    page.get_by_role("button", name="Acknowledge").click()
    submit_dialog(page, MARKUP_STATION_NAME)
    expect(page.locator(".alert")).to_contain_text(f"Acknowledged by {MARKUP_STATION_NAME}, 18:00")
    expect(other_page.locator("tbody tr").first).to_contain_text(MARKUP_STATION_NAME)
    expect(other_page).to_have_title("roadice")


def test_response_time_moves_the_salting_deadline(open_page, store):
    page = open_page("roads")
    page.get_by_role("button", name="Response time 60 min").first.click()
    page.get_by_label("Minutes").fill("90")
    submit_dialog(page)
    page.get_by_role("link", name="Overview").click()
    expect(page.locator(".alert")).to_contain_text("Start salting by 19:19")
    assert read_journal_event_types(store) == ["raised", "response_set", "updated"]


def test_salting_run_is_validated_recorded_and_withdrawn(open_page, gateway, store):
    page = open_page()
    page.locator(".alert").get_by_role("button", name="Log salting").click()
    page.get_by_label("Started").fill("2026-01-15T17:30")
    page.get_by_label("From km").fill("500")
    page.get_by_label("Your name").fill("night shift")
    page.get_by_role("button", name="Confirm").click()
    expect(page.locator("dialog .error")).to_contain_text("500")
    page.get_by_label("From km").fill("")
    advance_scenario(gateway, 15, lake=165)  # the form must keep its input across a state update
    expect(page.locator("time b")).to_have_text("18:15")
    submit_dialog(page)
    expect(page.locator(".alert")).to_contain_text("Salted: alert suppressed until 23:30")
    assert TREATMENTS.get(store, "ridge")[0].start == NOW - HOUR // 2
    page.get_by_role("button", name="Withdraw").click()
    submit_dialog(page)
    assert read_journal_event_types(store) == ["raised", "salted", "quieted", "withdrawn", "resumed"]


def test_disconnection_shows_a_warning_and_expires_forecasts(open_page, store):
    page = open_page(prepare_page=lambda page: page.clock.install())
    expect(page.locator(".connection")).to_have_text("Live")
    page.context.set_offline(True)
    expect(page.locator(".banner")).to_contain_text("Connection lost. Nothing here has been updated since 18:00")
    page.clock.fast_forward("01:31:00")
    expect(page.locator(".tile b")).to_have_text(["0", "0", "0", "4", "0"])
    HEARTBEATS.commit_value(store, COORDINATOR_NAME, None)
    page.context.set_offline(False)
    expect(page.locator(".banner")).to_contain_text("Forecasting is not running")


def test_large_network_is_paginated_and_rendered_lazily(open_page, gateway, store):
    stations = [
        Station(
            f"n{index}", 36 + index % 40 / 10, 114 + index // 40 / 5, f"Post {index}", f"S{index // 40}", index % 40
        )
        for index in range(996)
    ]
    gateway.register_stations(stations, ConflictPolicy.FAIL)
    transaction = Transaction()
    for index, station in enumerate(stations):
        FORECASTS.put(transaction, station.id, create_step_forecast(station.id, 60 if index < 100 else None))
    store.commit(transaction)
    page = open_page()
    expect(page.locator(".tile b")).to_have_text(["100", "1", "1", "1", "897"])
    expect(page.locator(".stations tbody tr")).to_have_count(50)
    page.get_by_role("searchbox").fill("post 995")
    expect(page.locator(".stations td a")).to_have_text(["Post 995"])
    page.get_by_role("link", name="Roads").click()
    expect(page.locator(".road")).to_have_count(20)
    page.get_by_role("button", name="Show all 27 roads").click()
    expect(page.locator(".road")).to_have_count(27)
    page.locator(".road").last.scroll_into_view_if_needed()
    expect(page.locator(".road").last.locator(".road-stations a")).to_have_count(36)
