import pytest

from roadice.actors.fingerprint import serialize_fleet_settings
from roadice.cli.options import load_settings
from roadice.cluster.settings import Settings
from roadice.models.domain.station import Structure
from roadice.models.inference.safety_rules import AgencyRule

RULE = '[[rule]]\nname = "桥面潮湿"\nlevel = "red"\nstructure = "bridge"\nsurface_temp_below_c = 0\n'


def test_rules_reach_the_fleet_without_their_file(tmp_path, monkeypatch):
    path = tmp_path / "rules.toml"
    path.write_text(RULE, encoding="utf-8-sig", newline="\r\n")
    monkeypatch.setenv("ROADICE_RULES", str(path))
    settings_json = serialize_fleet_settings(Settings(stale_after_min=120))
    monkeypatch.delenv("ROADICE_RULES")
    path.unlink()
    policy = Settings.model_validate_json(settings_json).safety_policy
    assert policy.rules == (AgencyRule("桥面潮湿", "red", Structure.BRIDGE, surface_temp_below_c=0),)
    assert policy.stale_after_min == 120


@pytest.mark.parametrize("level", ["RED", " Red ", "ｒｅｄ"])
def test_levels_are_read_in_any_case_and_names_keep_their_characters(tmp_path, level):
    name = "Below 0\u00a0°C"
    (tmp_path / "rules.toml").write_text(RULE.replace("red", level).replace("桥面潮湿", name), encoding="utf-8")
    assert Settings(rules=tmp_path / "rules.toml").rules == (
        AgencyRule(name, "red", Structure.BRIDGE, surface_temp_below_c=0),
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (RULE + RULE + "surface_below = 1\n", "rule 2, surface_below"),
        (RULE.replace("red", "clear"), "rule 1, level: Input should be 'yellow', 'orange' or 'red'"),
        (RULE.replace("= 0", "= nan"), "rule 1, surface_temp_below_c"),
        (RULE.replace("桥面", "\\u001b"), "printable characters"),
        (RULE + "roads = []\n", "empty list"),
        (RULE.replace("surface_temp_below_c = 0", ""), "needs surface_temp_below_c"),
        (RULE.replace("[[rule]]", "[[rules]]"), r"must hold only \[\[rule\]\] tables, and has: rules"),
        ("name = ", "cannot read .* as UTF-8 TOML"),
        (RULE * 201, "the limit is 200"),
    ],
    ids=range(9),
)
def test_invalid_rule_is_refused_with_its_cause(tmp_path, text, expected):
    (tmp_path / "rules.toml").write_text(text, encoding="utf-8")
    with pytest.raises(ValueError, match=expected):
        load_settings(rules=tmp_path / "rules.toml")
