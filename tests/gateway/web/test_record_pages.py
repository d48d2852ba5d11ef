"""The Journal and Report pages in a real browser."""

import csv

import pytest
from playwright.sync_api import expect

from roadice.cluster.store.interface import Transaction
from roadice.cluster.tables.journal import add_journal_event
from roadice.models.domain.arrays import DAY
from tests.support.alerts import MARKUP_STATION_NAME, advance_scenario
from tests.support.gateway import NOW

pytestmark = pytest.mark.slow


def add_notes(store, road, timestamps, **details):
    transaction = Transaction()
    for timestamp in timestamps:
        add_journal_event(transaction, "note", timestamp, user="engineer", road=road, details=details)
    store.commit(transaction)


def test_journal_filters_live_in_the_url_and_select_the_csv(open_page, gateway, store):
    add_notes(store, "S9 Valley", [NOW + 18 * 60 + 40, NOW + 19 * 60], text=MARKUP_STATION_NAME)
    advance_scenario(gateway, 20, lake=160)
    page = open_page("journal")
    rows = page.locator("tbody tr")
    page.get_by_label("Road", exact=True).fill("s9")
    expect(rows).to_have_count(2)
    page.get_by_label("Until").fill("2026-01-15T18:18")
    expect(rows).to_have_count(1)
    expect(rows).to_contain_text(MARKUP_STATION_NAME)
    with page.expect_download() as download:
        page.get_by_role("button", name="CSV").click()
    exported = csv.DictReader(download.value.path().read_text(encoding="utf-8-sig").splitlines())
    assert [(row["at"], row["user"]) for row in exported] == [("2026-01-15 18:18:40+08:00", "engineer")]

    page.get_by_role("link", name="Handover").click()
    page.go_back()
    page.reload()
    expect(page.get_by_label("Until")).to_have_value("2026-01-15T18:18")
    expect(rows).to_have_count(1)
    page.go_back()
    expect(page.get_by_label("Road", exact=True)).to_have_value("s9")
    expect(rows).to_have_count(2)


def test_journal_translates_roles_and_channels(open_page, store):
    add_notes(store, "S9", [NOW], role="officer", channel="wecom")
    expect(open_page("journal?road=S9", locale="zh-CN").locator("tbody dd")).to_have_text(["值班员", "企业微信"])


def test_journal_pages_through_a_long_period(open_page, store):
    add_notes(store, "S9", [NOW - index * DAY for index in range(230)])
    page = open_page("journal?road=S9")
    page.get_by_label("From").fill("2025-01-01T00:00")
    expect(page.locator("tbody tr")).to_have_count(200)
    page.get_by_role("button", name="Older entries").click()
    expect(page.locator("tbody tr")).to_have_count(30)
    expect(page.get_by_role("button", name="Older entries")).to_have_count(0)


def test_report_follows_the_language_and_the_period(open_page):
    page = open_page("report", width=390, locale="zh-CN")
    expect(page.locator(".report-summary")).to_contain_text("共发出结冰告警 1 次")
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    with page.expect_download() as download:
        page.get_by_role("button", name="Excel").click()
    assert download.value.suggested_filename == "report-2026-01-01-2026-01-15.xlsx"
    page.get_by_label("起始日期").fill("2026-02-01")
    page.get_by_role("button", name="查询").click()
    expect(page.locator("main")).to_contain_text("结束时间早于开始时间")
    page.get_by_role("button", name="上月").click()
    expect(page.locator(".report-summary")).to_contain_text("2025年12月1日至2025年12月31日")
