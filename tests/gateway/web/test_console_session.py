"""Tokens, dialogs and translated errors in the console."""

import pytest
from playwright.sync_api import expect

from tests.support.alerts import create_alert_gateway, load_alert_scenario, read_journal_event_types

pytestmark = pytest.mark.slow

READ_TOKEN, WRITE_TOKEN = "r" * 16, "w" * 16


@pytest.fixture
def gateway(store):
    return load_alert_scenario(create_alert_gateway(store, read_tokens=[READ_TOKEN], write_tokens=[WRITE_TOKEN]))


def submit_token(page, token):
    dialog = page.get_by_role("dialog", name="Access token")
    dialog.get_by_label("Token", exact=True).fill(token)
    dialog.get_by_role("button", name="Confirm").click()
    return dialog


def test_tokens_are_checked_before_they_are_kept(open_page, store):
    page = open_page()
    expect(submit_token(page, "wrong")).to_contain_text("does not accept this token")
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator("main")).to_contain_text("needs a valid token")
    expect(page.locator(".banner")).to_have_count(0)
    page.get_by_role("button", name="Sign in").click()
    expect(submit_token(page, READ_TOKEN)).to_have_count(0)

    page.get_by_role("button", name="Acknowledge").click()  # a reader is told before filling in the form
    expect(submit_token(page, "密码")).to_contain_text("does not accept this token")
    assert page.evaluate("sessionStorage.token") == READ_TOKEN
    expect(submit_token(page, WRITE_TOKEN)).to_have_count(0)
    page.get_by_label("Your name").fill("night shift")
    page.get_by_role("button", name="Confirm").click()
    expect(page.locator("dialog")).to_have_count(0)
    assert read_journal_event_types(store) == ["raised", "acknowledged"]

    page.get_by_role("button", name="Account").click()
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("dialog")).to_contain_text("needs a valid token")
    expect(page.locator(".stations")).to_have_count(0)


def test_back_closes_a_dialog_and_errors_are_translated(open_page):
    def store_token(page):
        page.add_init_script(f"sessionStorage.token = '{WRITE_TOKEN}'")

    page = open_page("station?id=nowhere", locale="zh-CN", prepare_page=store_token)
    expect(page.locator("main")).to_contain_text("没有站点“nowhere”")
    page.get_by_role("navigation").get_by_role("link").first.click()
    page.locator(".alert .primary").click()
    page.locator("dialog [name=by]").fill(" ")
    page.locator("dialog .primary").click()
    expect(page.locator("dialog .error")).to_contain_text("。")
    assert not any(char.isascii() and char.isalpha() for char in page.locator("dialog .error").inner_text())
    page.go_back()
    expect(page.locator("dialog")).to_have_count(0)
    expect(page.locator(".overview")).to_be_visible()
    page.go_back()
    expect(page.locator("main")).to_contain_text("nowhere")
