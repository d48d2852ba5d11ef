from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

from roadice.models.html_report import ChartSeries, render_chart, render_page, render_section, render_table


class ParsedHtml(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(str(html))

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)

    def handle_data(self, data):
        if data.strip():
            self.texts.append(data)


def render_report_with_text(text):
    chart = render_chart(text, text, text, [ChartSeries(text, [1, 2], [3, 4])])
    table = render_table(pd.DataFrame({text: [text]}, index=[text]))
    return render_page(text, text, [render_section(text, text, chart, table)])


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("text", ['"></svg><b>A & B</b>', r"$\frac{$ and $x$", "_A1", "{{ 1 + 1 }}", "京哈高速 K12"])
def test_user_text_is_displayed_literally(text):
    page = ParsedHtml(render_report_with_text(text))
    page_count, section_count, chart_count, table_count = 3, 2, 4, 3
    assert page.texts.count(text) == page_count + section_count + chart_count + table_count
    assert "b" not in page.tags


def test_report_is_reproducible_and_self_contained():
    html = render_report_with_text("A1")
    assert html == render_report_with_text("A1")
    assert not any(reference in html for reference in ("http", "<script", "<link"))


@pytest.mark.parametrize("values", [[], [np.nan], [np.inf, 1]])
def test_chart_skips_non_finite_points(values):
    html = render_chart("title", "x", "y", [ChartSeries("", values, values)])
    assert "svg" in ParsedHtml(html).tags
    assert "nan" not in html


def test_all_zero_chart_has_no_negative_ticks():
    assert "\N{MINUS SIGN}" not in render_chart("title", "x", "y", [ChartSeries("", [0, 1], [0, 0])])


def test_table_formats_counts_rates_and_missing_values():
    html = render_table(pd.DataFrame([[12345.0, 0.12345, np.nan]], index=["row"], columns=["a", "b", "c"]))
    assert ParsedHtml(html).texts == ["a", "b", "c", "row", "12,345", "0.123"]


def test_shading_is_relative_to_row_minimum():
    html = render_table(pd.DataFrame([[0.4, 0.5, 4.0]]), shaded=True)
    assert html.count("background") == 2
    assert "0, 0.25)" in html
    assert "0, 0.7)" in html
