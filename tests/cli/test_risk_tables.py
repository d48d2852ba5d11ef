import pytest

from roadice.cli.risk_tables import format_rule
from roadice.models.inference.safety_rules import SafetyPolicy


@pytest.mark.parametrize("rule", [name for name in SafetyPolicy().rule_names if name])
def test_every_built_in_rule_has_a_display_name(rule):
    assert "_" not in format_rule(rule)


@pytest.mark.parametrize(("rule", "expected"), [("low_grip", "low grip measured"), ("Wet bridge", "Wet bridge")])
def test_only_built_in_rule_names_are_translated(rule, expected):
    assert format_rule(rule) == expected
