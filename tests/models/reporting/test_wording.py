import json
import re
from importlib.resources import files
from zoneinfo import ZoneInfo

import pytest

from roadice.models.reporting.wording import ReportLanguage, ReportWording, ValueFormat


def test_languages_have_the_same_keys_and_placeholders():
    english, chinese = (
        {
            key: set(re.findall(r"{\w+}", text))
            for key, text in json.loads(
                (files("roadice.models.reporting") / f"locales/{language}.json").read_bytes()
            ).items()
            if not key.endswith(".one")
        }
        for language in ReportLanguage
    )
    assert english == chinese


@pytest.mark.parametrize(
    ("value", "value_format", "expected"),
    [
        (0.99996, ValueFormat.PERCENT, "99.9%"),
        (1, ValueFormat.PERCENT, "100%"),
        (119.6, ValueFormat.MINUTES, "2 h"),
        (0, ValueFormat.MINUTES, "0 min"),
        (12345, ValueFormat.COUNT, "12,345"),
    ],
)
def test_value_is_formatted(value, value_format, expected):
    assert ReportWording(ReportLanguage.EN, ZoneInfo("UTC")).format_value(value, value_format) == expected
