import shutil

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.alerts import create_alert_gateway, load_alert_scenario

BROWSER_TIMEOUT_MS = 60_000


@pytest.fixture
def gateway(store):
    return load_alert_scenario(create_alert_gateway(store))


@pytest.fixture
def api(addresses):
    with httpx.Client(base_url=f"{addresses.http}/api/v1/", trust_env=False, timeout=60) as client:
        yield client


@pytest.fixture(scope="module")
def playwright():
    expect.set_options(timeout=BROWSER_TIMEOUT_MS)
    with sync_playwright() as instance:
        yield instance


@pytest.fixture(scope="module")
def browser(playwright):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    return playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def open_page(browser, addresses):
    """Yield a function that opens a page. Fail on a script error, a CSP violation or a request to another server."""
    contexts, errors = [], []

    def open_route(route="", width=1440, locale="en-GB", prepare_page=lambda page: None):
        size = {"width": width, "height": 900}
        contexts.append(browser.new_context(viewport=size, locale=locale, timezone_id="America/Denver"))
        page = contexts[-1].new_page()
        page.set_default_timeout(BROWSER_TIMEOUT_MS)
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda line: errors.append(line.text) if "Content Security" in line.text else None)
        page.on("request", lambda request: None if addresses.http in request.url else errors.append(request.url))
        prepare_page(page)
        page.goto(f"{addresses.http}/#{route}")
        return page

    yield open_route
    for context in contexts:
        context.close()
    assert errors == []
