"""What holds for every page: WCAG AA, both languages, a phone's width, and Firefox."""

import re
import shutil

import pytest
from axe_playwright_python.base import AXE_SCRIPT
from playwright.sync_api import expect

from tests.support.firefox import run_firefox
from tests.support.gateway import publish_forecasts, wait_until
from tests.support.hourly import create_long_forecast

pytestmark = pytest.mark.slow

ROUTES = ["overview", "roads", "plan", "handover", "journal", "report", "sources", "deliveries", "station?id=lake"]
UNRENDERED_TEXT = re.compile(
    r"undefined|NaN|null|false(?! [a-z])|\b[a-z]{3,}\.[a-z_]{4,}"
)  # a JavaScript value or a catalog key
FIND_VIOLATIONS_SCRIPT = """async () => {
  const runOnly = ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa"];
  const { violations } = await axe.run({ runOnly, resultTypes: ["violations"], preload: false });
  return violations.flatMap(({ id, nodes }) => nodes.map((node) => `${id} at ${node.target}: ${node.failureSummary}`));
}"""


def navigate_to(page, route):
    """Open a page, and wait until none of its parts is loading."""
    page.evaluate("route => (location.hash = route)", route)
    expect(page.locator(f"main.{route.partition('?')[0]}")).to_be_visible()
    expect(page.locator("[aria-busy=true]")).to_have_count(0)


@pytest.mark.parametrize(("width", "locale", "theme"), [(1280, "en-GB", "dark"), (360, "zh-CN", "light")])
def test_pages_pass_wcag_aa_and_fit_the_screen(open_page, gateway, width, locale, theme):
    publish_forecasts(gateway, create_long_forecast("ridge", range(1, 18)))
    page = open_page("", width, locale, lambda page: page.add_init_script(f"localStorage.theme = '{theme}'"))
    expect(page.locator("html")).to_have_attribute("lang", locale)
    page.evaluate(AXE_SCRIPT)
    problems = []
    for route in [*ROUTES, "overview?lead=15"]:
        navigate_to(page, route)
        problems += [f"{route}: {violation}" for violation in page.evaluate(FIND_VIOLATIONS_SCRIPT)]
        problems += [f"{route}: shows {text}" for text in UNRENDERED_TEXT.findall(page.locator("body").inner_text())]
        if page.evaluate("document.documentElement.scrollWidth") > width:
            problems.append(f"{route}: is wider than the screen")
    page.locator(".alerts header button").first.click()
    expect(page.locator("dialog")).to_be_visible()
    problems += [f"dialog: {violation}" for violation in page.evaluate(FIND_VIOLATIONS_SCRIPT)]
    assert not problems, "\n".join(problems)


def test_every_page_is_reachable_on_a_phone(open_page):
    page = open_page(width=390)
    navigation = page.get_by_role("navigation")
    for index, route in enumerate(ROUTES[:-1]):
        if index >= 4:
            navigation.get_by_role("button", name="More").click()
        navigation.get_by_role("link", name=route).click()
        expect(page.locator(f"main.{route}")).to_be_visible()


def test_main_paths_work_in_firefox(gateway, addresses, tmp_path):
    if not (executable := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("needs firefox")
    publish_forecasts(gateway, create_long_forecast("ridge", range(24, 28)))
    with run_firefox(executable, tmp_path / "profile") as tab:
        tab.open_url(addresses.http)
        tab.click_element("input[type=range]")
        tab.wait_for_text(".slider output", "In 24 h")
        tab.wait_for_text(".stations tr.RED", "Rokiškis")
        tab.click_element(".alert .primary")
        tab.wait_for_text("dialog")
        tab.evaluate_script("history.back()")
        wait_until(lambda: tab.evaluate_script("!document.querySelector('dialog')"))
        tab.click_element(".alert .primary")
        tab.click_element("dialog [name=by]")
        tab.type_text("night shift")
        tab.click_element("dialog .primary")
        tab.wait_for_text(".alert", "Acknowledged by night shift, 18:00")
        wait_until(lambda: tab.evaluate_script("!document.querySelector('dialog') && history.state === null"))
        for route in ROUTES:
            tab.evaluate_script(f"location.hash = '{route}'")
            tab.wait_for_text(f"main.{route.partition('?')[0]}:not(:has([aria-busy=true]))")
        tab.wait_for_text(".plot canvas")
        tab.wait_for_text(".risk-summary", "Risk of a slippery road from 20:49")
