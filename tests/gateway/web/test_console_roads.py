"""Road sections on the map and on the Roads page."""

from dataclasses import replace

import pytest
from playwright.sync_api import expect

from roadice.gateway.roads.registry import import_roads
from roadice.gateway.services.station_registry import ConflictPolicy
from roadice.models.domain.station import Structure
from roadice.models.roads.network import FeatureKind, Road, RoadFeature
from tests.support.alerts import create_alert_gateway
from tests.support.gateway import NOW, publish_forecasts
from tests.support.roads import create_flat_forecast, create_line, create_station

pytestmark = pytest.mark.slow

LONG_NAME = "京哈高速永定河特大桥气象监测站（下行）"
LIST_CHART_CLASSES_SCRIPT = """(canvas) => {
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  const colours = new Set(Array.from({ length: data.length / 4 }, (_, i) => data.slice(4 * i, 4 * i + 3).join(", ")));
  const getColour = (name) => getComputedStyle(document.querySelector(`.chart-legend .${name}`)).backgroundColor;
  return ["possible", "likely", "very-likely"].filter((name) => colours.has(getColour(name).slice(4, -1)));
}"""


@pytest.fixture
def gateway(store):
    """A bridge station that is slippery from 23:00 to 01:00 local time, 0.8 km from a clear station."""
    instance = create_alert_gateway(store)
    publish_forecasts(instance, now=NOW)
    bridge = create_station(50.5, name=LONG_NAME, structure=Structure.BRIDGE)
    instance.register_stations([create_station(0.5), bridge, create_station(51.3, road="a 1")], ConflictPolicy.FAIL)
    road = Road("A1", (create_line(0, 120),), (RoadFeature(FeatureKind.BRIDGE, 50, 51, name="<b>Neris</b>"),))
    instance.apply_write(import_roads, [road], now=NOW, user=None)
    bridge_forecast = replace(create_flat_forecast("km50.5", -2, slippery_hours=(5, 6)), estimated=True)
    publish_forecasts(instance, create_flat_forecast("km0.5"), bridge_forecast, create_flat_forecast("km51.3"))
    return instance


def test_a_phone_shows_each_station_whole_and_the_worst_marker_on_top(open_page):
    page = open_page("roads", width=390)
    expect(page.locator(".road")).to_have_count(1)
    expect(page.locator(".road-stations a").nth(1)).to_have_text(f"Orange{LONG_NAME} K50+500≈−2.0°")
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    box = page.locator(".road-chart .ORANGE").bounding_box()
    centre = [box["x"] + box["width"] / 2, box["y"] + box["height"] / 2]
    assert page.evaluate("([x, y]) => document.elementFromPoint(x, y).closest('svg').matches('.ORANGE')", centre)


def test_a_stretch_opens_its_section_and_follows_the_slider(open_page):
    page = open_page("roads")
    expect(page.locator(".road-stretches button").last).to_contain_text("Unknown")
    page.locator(".road-stretches button", has_text="K50+000").click()
    detail = page.locator(".section-detail")
    expect(detail).to_contain_text("Bridge · <b>Neris</b>")
    page.get_by_role("slider").fill("6")
    expect(detail).to_contain_text("60%")
    page.get_by_role("slider").fill("9")
    page.wait_for_url("**lead=9*")
    page.reload()
    expect(detail.locator(".badge")).to_have_text("Clear")


def test_a_stretch_is_at_risk_until_its_last_section_thaws(open_page, gateway):
    hours_by_station = {"km0.5": (3, 4), "km50.5": (4, 5), "km51.3": (4, 5, 6, 7, 8)}
    forecasts = (create_flat_forecast(name, -2, slippery_hours=hours) for name, hours in hours_by_station.items())
    publish_forecasts(gateway, *forecasts)
    expect(open_page("roads").locator(".road-stretches button").first).to_contain_text("03:00")


def test_the_chart_shades_a_risk_period_by_its_hourly_probability(open_page, gateway):
    for station_id in ("km0.5", "km50.5", "km51.3"):
        forecast = create_flat_forecast(station_id, -2, slippery_hours=range(3, 9))
        hourly = replace(forecast.hourly, probability=forecast.hourly.probability / 8)
        publish_forecasts(gateway, replace(forecast, hourly=hourly))
    page = open_page("roads")
    expect(page.locator(".road-stretches button").first).to_contain_text("Orange")
    assert page.locator(".road-chart canvas").evaluate(LIST_CHART_CLASSES_SCRIPT) == ["possible"]


def test_the_time_to_leave_follows_another_officer_and_a_partial_run(open_page, api):
    page = open_page("roads")
    expect(page.locator(".inline")).to_contain_text("Risk from23:19Leave by22:19")
    api.post("roads/response", json={"road": "A1", "minutes": 90, "by": "other"}).raise_for_status()
    expect(page.locator(".inline")).to_contain_text("Leave by21:49")
    api.post("saltings", json={"road": "A1", "from_km": 0, "to_km": 10, "by": "other"}).raise_for_status()
    expect(page.locator(".road-runs")).to_contain_text("K10+000")
    expect(page.locator(".inline")).to_contain_text("Leave by21:49")


def test_a_route_is_forecast_for_its_departure_time(open_page):
    page = open_page("roads?route=A1&from=40&to=60")
    expect(page.locator(".route tbody .badge")).to_have_text(["Clear"])
    page.get_by_label("Leave at").fill("23:00")
    page.get_by_role("button", name="Show").click()
    expect(page.locator(".route tbody tr", has_text="Neris")).to_contain_text("Slippery")


def test_the_map_finds_a_kilometre_and_links_its_section(open_page):
    page = open_page("?search=A1+km+20")
    network_map = page.locator(".map")
    expect(page.locator(".leaflet-control-scale-line")).to_have_text("2 km")
    network_map.hover()
    expect(page.locator(".tooltip")).to_contain_text("K20+000")
    page.locator(".leaflet-control-zoom-out").click()
    page.wait_for_url("**map=*")
    network_map.click()
    expect(page.locator(".section-detail")).to_contain_text("K20+000")


def test_sections_expire_without_a_connection(open_page):
    page = open_page("roads", prepare_page=lambda page: page.clock.install())
    expect(page.locator(".road-stretches .badge").first).to_have_text("Orange")
    page.context.set_offline(True)
    page.clock.fast_forward("02:00:00")
    expect(page.locator(".road-stretches button")).to_have_text(["UnknownK0+000 – K120+000"])
